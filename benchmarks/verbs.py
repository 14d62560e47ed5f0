"""`join`, `dedupe` and `top`: how right they are, and what a large join takes."""

import argparse
import random
import threading
import time
from pathlib import Path

import numpy as np
import pandas as pd
import psutil
from figures import machine_line, table
from labelled import read_set

import jupyter_llm
import jupyter_llm.frames
from jupyter_llm.common.reporting import BufferedReporter, reporting_to
from jupyter_llm.matching.spelling import trigrams_of

SAME = "{left} and {right} are the same product"


def timed(work):
    start = time.perf_counter()
    return work(), time.perf_counter() - start


def products(arguments):
    return [pd.read_csv(arguments.data / f"products_{side}.csv") for side in "ab"]


def join(arguments):
    """The weights and thresholds were chosen on the even ids, so the odd ones are shown apart."""
    (left, right), embedder = products(arguments), jupyter_llm.load("minilm")
    _, embedding = timed(lambda: [embedder.embed(each.name) for each in (left, right)])
    first, seconds = timed(lambda: left.llm.join(right, "name", threshold=0, cache=False))
    trigrams = trigrams_of([*left.name, *right.name])
    found = {
        "vectors alone": right.id.to_numpy()[(embedder.embed(left.name) @ embedder.embed(right.name).T).argmax(axis=1)],
        "trigrams alone": right.id.to_numpy()[
            (trigrams[: len(left)] @ trigrams[len(left) :].T).toarray().argmax(axis=1)
        ],
        "`join`, `threshold=0`": first.id_right,
        "`join`": left.llm.join(right, "name", how="left").id_right.fillna(-1),
    }
    yield "way", "right partner first", "odd ids alone", "time, against embedding"
    for name, ids in found.items():
        is_right = left.id == np.asarray(ids, int)
        ratio = f"{seconds / embedding:.2f}" if "threshold" in name else ""
        yield name, f"{is_right.mean():.3f}", f"{is_right[left.id % 2 == 1].mean():.3f}", ratio


def unmatched(arguments):
    """Half of the rows have no partner."""
    left, right = products(arguments)
    left, right = left[left.id % 2 == 1].sample(arguments.pairs // 3, random_state=0), right[right.id % 4 != 1]
    model, _ = jupyter_llm.load(arguments.model), jupyter_llm.load("minilm")
    yield "way", "rows", "pairs that are right", "partners found"
    for name, options in {
        "`join`": {},
        "`threshold=0.65`": {"threshold": 0.65},
        f"`condition=`, {arguments.model}": {"condition": SAME, "model": model},
    }.items():
        joined = left.llm.join(right, "name", **options)
        is_right = joined.id == joined.id_right
        yield name, str(len(left)), f"{is_right.mean():.2f}", f"{is_right.sum() / left.id.isin(right.id).sum():.2f}"


def dedupe(arguments):
    def pairs(rows, *columns):
        sizes = rows.value_counts(list(columns))
        return (sizes * (sizes - 1) / 2).sum()

    marked = pd.concat(products(arguments)).llm.dedupe("name", model=jupyter_llm.load("minilm"))
    yield "ids", "pairwise precision", "recall", "F1"
    for name, rows in (("all", marked), ("odd", marked[marked.id % 2 == 1])):
        right, found, true = pairs(rows, "id", "duplicate_group"), pairs(rows, "duplicate_group"), pairs(rows, "id")
        yield name, *(f"{each:.2f}" for each in (right / found, right / true, 2 * right / (found + true)))


def scale(arguments):
    """Made-up names of a maker, a word and a code. The right side spells the code otherwise."""
    draw, words = random.Random(0), sorted({word for name in products(arguments)[0].name for word in name.split()[:2]})
    parts = [(*draw.choices(words, k=2), draw.randrange(10**6)) for _ in range(arguments.rows)]
    left, right = (
        pd.DataFrame({"name": [form.format(*each) for each in parts]}) for form in ("{} {} K-{}", "{1} {0} K{2}")
    )
    embedder, process, is_done = jupyter_llm.load("minilm", quant="int8"), psutil.Process(), threading.Event()
    sizes = [process.memory_info().rss]

    def watch():
        while not is_done.wait(0.05):
            sizes.append(process.memory_info().rss)

    threading.Thread(target=watch, daemon=True).start()
    joined, seconds = timed(lambda: left.llm.join(right.reset_index(), "name", model=embedder, cache=False))
    is_done.set()
    right_share = (joined.index == joined["index"]).sum() / len(left)
    yield "rows on each side", "seconds", "extra memory, MB", "right partner first"
    yield f"{len(left):,}", f"{seconds:.0f}", f"{(max(sizes) - sizes[0]) / 1e6:,.0f}", f"{right_share:.3f}"


def top(arguments):
    reviews, model, _ = (
        read_set(arguments.data, "reviews"),
        jupyter_llm.load(arguments.model),
        jupyter_llm.load("minilm"),
    )
    yield "budget", "negative, of the first 20"
    for budget in (None, 100):
        best = reviews.llm.top("{text} is a complaint", k=20, budget=budget, model=model)
        yield str(budget or "none"), str((best.label == "negative").sum())


PARTS = {part.__name__: part for part in (join, unmatched, dedupe, scale, top)}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder of the labelled sets")
    parser.add_argument("--parts", nargs="+", choices=PARTS, default=list(PARTS))
    parser.add_argument("--model", default="smollm2-360m")
    parser.add_argument("--pairs", type=int, default=240, help="how many the chat model judges")
    parser.add_argument("--rows", type=int, default=50_000, help="on each side of the large join")
    given = parser.parse_args()
    print(f"{given.model}, on {machine_line()}")
    for part in given.parts:
        with reporting_to(BufferedReporter()):
            heads, *lines = PARTS[part](given)
        print(f"\n{table(heads, lines)}", flush=True)
