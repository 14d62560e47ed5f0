"""`join` and `dedupe`: how right they are, and what a large join takes."""

import argparse
import random
import threading
import time
from pathlib import Path

import pandas as pd
import psutil
from figures import machine_line, table

import jupyter_llm
import jupyter_llm.frames
from jupyter_llm.common.reporting import BufferedReporter, reporting_to

SAME = "{left} and {right} are the same product"
NAME = ["given_name", "surname"]
ADDRESS = ["street_number", "address_1", "suburb", "postcode"]


def products(arguments):
    return [pd.read_csv(arguments.data / f"products_{side}.csv") for side in "ab"]


def people(arguments):
    return pd.read_csv(arguments.data / "people.csv", dtype=str).astype({"id": int})


def without_half(left, right):
    """The right table, less the partners of a random half of the left rows."""
    return right[~right.id.isin(left.id.drop_duplicates().sample(frac=0.5, random_state=0))]


def precision_and_recall(left, right, joined):
    is_right = joined.id == joined.id_right
    return f"{is_right.mean():.3f}", f"{is_right.sum() / left.id.isin(right.id).sum():.3f}"


def join(arguments):
    """Rules and thresholds were chosen on the even ids, so the odd ones are shown apart."""
    (shop, maker), everyone = products(arguments), people(arguments)
    first = everyone.drop_duplicates("id")
    half, second = without_half(shop, maker), without_half(first, everyone.drop(first.index))
    yield "rows", "options", "precision", "recall", "precision, odd ids", "recall, odd ids"
    for name, left, right, on, options in (
        ("Products", shop, half, "name", {}),
        ("Products", shop, half, "name", {"one_to_one": True}),
        ("Products", shop, half, "name", {"check_numbers": False}),
        ("Products", shop, half, "name", {"condition": SAME}),
        ("Products, all with a partner", shop, maker, "name", {}),
        ("People, by name and address", first, second, NAME + ADDRESS, {}),
        ("People, by name", first, second, NAME, {}),
        ("People, by name", first, second, NAME, {"one_to_one": True}),
    ):
        joined = left.llm.join(right, on, **options).dropna(subset="similarity")
        odd = precision_and_recall(left[left.id % 2 == 1], right, joined[joined.id % 2 == 1])
        yield name, " ".join(options), *precision_and_recall(left, right, joined), *odd


def judges(arguments):
    """A sample of the odd ids, as a chat model reads up to three pairs for each row."""
    shop, maker = products(arguments)
    left, right = shop[shop.id % 2 == 1].sample(arguments.judged, random_state=0), without_half(shop, maker)
    yield "judge", "rows", "with a partner", "precision", "recall"
    for name in (None, "minilm-nli", arguments.model):
        joined = left.llm.join(right, "name", **({"condition": SAME, "model": jupyter_llm.load(name)} if name else {}))
        yield str(name), str(len(left)), str(left.id.isin(right.id).sum()), *precision_and_recall(left, right, joined)


def pairwise(marked, is_counted):
    """Over the pairs that begin at a counted row."""
    right, found, true = (
        (marked.groupby(columns).id.transform("size") - 1)[is_counted].sum()
        for columns in (["id", "duplicate_group"], "duplicate_group", "id")
    )
    return [f"{each:.3f}" for each in (right / found, right / true, 2 * right / (found + true))]


def dedupe(arguments):
    everyone = people(arguments)
    yield "rows", "precision", "recall", "F1", "F1, odd ids"
    for name, rows, columns in (
        ("Both product tables, stacked", pd.concat(products(arguments), ignore_index=True), "name"),
        ("People, by name", everyone, NAME),
        ("People, by name and street", everyone, [*NAME, "address_1"]),
        ("People, by name and address", everyone, NAME + ADDRESS),
        ("The same, as one text", everyone, " ".join(f"{{{column}}}" for column in NAME + ADDRESS)),
        ("People, by all ten columns", everyone, list(everyone.columns[1:])),
    ):
        marked = rows.llm.dedupe(columns)
        yield name, *pairwise(marked, marked.id >= 0), pairwise(marked, marked.id % 2 == 1)[2]


def scale(arguments):
    """Made-up names of two words and a code, in shops of 1,000 rows. The right side spells the code otherwise.

    With fewer `--names` than rows, the shops share names. That saves embedding, but every row still has its own vector.
    """
    draw, words = random.Random(0), sorted({word for name in products(arguments)[0].name for word in name.split()[:2]})
    names = [(*draw.choices(words, k=2), draw.randrange(10**6)) for _ in range(arguments.names or arguments.rows)]
    rows = range(arguments.rows)
    left, right = (
        pd.DataFrame([(form.format(*names[row % len(names)]), row // 1000) for row in rows], columns=["name", "shop"])
        for form in ("{} {} K-{}", "{1} {0} K{2}")
    )
    embedder, process, is_done = jupyter_llm.load("minilm", quant="int8"), psutil.Process(), threading.Event()
    sizes, start = [process.memory_info().rss], time.process_time()

    def watch():
        while not is_done.wait(0.05):
            sizes.append(process.memory_info().rss)

    threading.Thread(target=watch, daemon=True).start()
    joined = left.llm.join(right.reset_index(), "name", by="shop", model=embedder, cache=False)
    is_done.set()
    yield "rows on each side", "names", "CPU seconds", "the process's peak, MB", "before, MB", "right partner"
    figures = len(left), len(names), time.process_time() - start, max(sizes) / 1e6, sizes[0] / 1e6
    yield *(f"{each:,.0f}" for each in figures), f"{(joined.index == joined['index']).sum() / len(left):.3f}"


PARTS = {part.__name__: part for part in (scale, join, dedupe, judges)}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder of the labelled sets")
    parser.add_argument("--parts", nargs="+", choices=PARTS, default=list(PARTS))
    parser.add_argument("--model", default="smollm2-360m", help="the chat model that judges")
    parser.add_argument("--judged", type=int, default=30, help="the rows whose candidates it judges")
    parser.add_argument("--rows", type=int, default=200_000, help="on each side of the large join")
    parser.add_argument("--names", type=int, help="how many of those rows have different names; by default, all")
    given = parser.parse_args()
    print(machine_line())
    for part in given.parts:
        with reporting_to(BufferedReporter()):
            heads, *lines = PARTS[part](given)
        print(f"\n{table(heads, lines)}", flush=True)
