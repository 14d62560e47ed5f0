"""How often `classify` and `verify` are right on the labelled sets, and how fast. It uses the answer cache."""

import argparse
import tempfile
import time
import tracemalloc
from pathlib import Path

import numpy as np
import pandas as pd
from figures import machine_line, table
from labelled import labels_of, read_set
from sklearn.metrics import f1_score

import jupyter_llm
import jupyter_llm.frames
from jupyter_llm.common.reporting import BufferedReporter, reporting_to

SETS = ("news", "questions", "emotions", "banking", "reviews")
ASPECTS = ("food", "service", "price", "ambience")
CLAIMS = {
    "{text} complains about the service": lambda rows: rows.service == "negative",
    "{text} complains about the food": lambda rows: rows.food == "negative",
    "{text} praises the food": lambda rows: rows.food == "positive",
    "{text} mentions the price": lambda rows: rows.price.notna(),
}


def labelled(rows, labels, model=None, **options):
    return rows.llm.classify("text", labels, into="found", model=model, **options)


def accuracy(result):
    return result.llm.evaluate("found", "label").accuracy


def lopsided(result):
    """The mean accuracy where one label has nine rows in ten. It follows from the recalls, as each row stands alone."""
    recalls = result.llm.evaluate("found", "label").per_label.recall.dropna()
    return np.mean([0.9 * recall + 0.1 * recalls.drop(label).mean() for label, recall in recalls.items()])


def reviewed(rows, labels, count, seed=0):
    """The true labels stand in for a person's verdicts."""
    file = Path(tempfile.mkdtemp()) / "review.json"
    review = rows.llm.review("text", "found", count, pick="diverse", labels=labels, file=file, seed=seed)
    review.record(rows.label[review.rows.index])
    return review


def timed(work):
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def claims(given, ways):
    rows = read_set(given.data, "aspects", given.rows)
    truths = {claim: holds(rows) for claim, holds in CLAIMS.items()}
    yield "models", *(f"{claim[7:]} ({truth.mean():.0%})" for claim, truth in truths.items()), "mean F1", "worst share"
    for way, model in ways.items():
        if way in ("embeddings", "encoders") or way in given.without:
            continue
        found = {claim: rows.llm.verify(claim, model=model).match.astype(bool) for claim in CLAIMS}
        scores = [f1_score(truths[claim], found[claim]) for claim in CLAIMS]
        errors = [abs(found[claim].mean() - truths[claim].mean()) for claim in CLAIMS]
        cells = (f"{score:.2f} ({each.mean():.0%})" for score, each in zip(scores, found.values(), strict=True))
        yield way, *cells, f"**{np.mean(scores):.2f}**", f"{100 * max(errors):.0f} points off"


def top(given, ways):
    rows = read_set(given.data, "reviews")
    yield "budget", "negative reviews, of the first 20"
    for budget in (None, 100):
        best = rows.llm.top("{text} is a complaint", k=20, budget=budget, model=ways["default"])
        yield str(budget or "none"), str((best.label == "negative").sum())


def labels(given, ways):
    yield "models", *SETS, "mean", "lopsided"
    for way, model in ways.items():
        if way != "NLI":  # Alone, it would read every row once for each label.
            found = [
                labelled(read_set(given.data, name, given.rows), labels_of(given.data, name), model) for name in SETS
            ]
            scores = list(map(accuracy, found))
            means = f"**{np.mean(scores):.3f}**", f"{np.mean(list(map(lopsided, found))):.3f}"
            yield way, *(f"{each:.3f}" for each in scores), *means


def verdicts(given, ways):
    """Diverse rows are picked from the whole table, and accuracy is that of the other rows among those scored."""
    yield "models", "verdicts", *SETS, "calibration error, mean and worst"
    tables = {name: read_set(given.data, name) for name in SETS}
    for count in (50, 100):
        reviews = {name: reviewed(rows, labels_of(given.data, name), count) for name, rows in tables.items()}
        for way in ("encoders", "default"):
            results = [
                labelled(rows[: given.rows], labels_of(given.data, name), ways[way], examples=reviews[name])
                for name, rows in tables.items()
            ]
            found = [each.llm.evaluate("found", "label") for each in results]
            errors = [each.calibration_error for each in found]
            yield (
                way,
                str(count),
                *(f"{each.accuracy:.3f}" for each in found),
                f"{np.mean(errors):.3f}, {max(errors):.3f}",
            )


def skewed(given, ways):
    """Real tables in which one label has nine rows in ten: the mean over the labels, and in brackets the worst."""
    yield "data", "no examples", "50 verdicts"
    for name in ("news", "reviews"):
        rows, its_labels, found = read_set(given.data, name), labels_of(given.data, name), []
        for label in its_labels:
            common, others = rows[rows.label == label], rows[rows.label != label]
            mixed = pd.concat([common, others[: len(common) // 9]]).sample(frac=1, random_state=0, ignore_index=True)
            both = None, reviewed(mixed, its_labels, 50)
            found.append(
                [accuracy(labelled(mixed[: given.rows], its_labels, ways["encoders"], examples=each)) for each in both]
            )
        yield name, *(f"{np.mean(each):.2f} ({min(each):.2f})" for each in zip(*found, strict=True))


def unfair(given, ways):
    """The change in accuracy on one half of the rows, for examples from the other that are right but no fair sample."""
    picks = {
        "least sure": lambda out: out.nsmallest(20, "found_confidence"),
        "mistakes": lambda out: out[out.found != out.label][:20],
        "one label": lambda out: out[out.label == out.label[0]][:20],
    }
    yield "models", "20 examples", *SETS
    for way in sorted({"encoders", "default", "chat"} - set(given.without)):
        for name, pick in picks.items():
            changes = []
            for each in SETS:
                rows, its_labels = read_set(given.data, each, given.rows), labels_of(given.data, each)
                before, half = labelled(rows, its_labels, ways[way]), len(rows) // 2
                after = labelled(rows[half:], its_labels, ways[way], examples=pick(before[:half])[["text", "label"]])
                changes.append(f"{accuracy(after) - accuracy(before[half:]):+.3f}")
            yield way, name, *changes


def codes(given, ways):
    """Labels that mix topic and tone, a label for the rest, and several labels in a row."""
    rows = read_set(given.data, "aspects", given.rows)
    is_complaint = rows[list(ASPECTS)].isin(["negative", "conflict"])
    rows["label"] = ("complaint about " + is_complaint.idxmax(axis=1)).where(is_complaint.any(axis=1), "no complaint")
    news, hotels = read_set(given.data, "news", given.rows), read_set(given.data, "hotels", given.rows)
    news["label"] = news.label.where(news.label.isin(["sports", "business"]), "other")
    yield (
        "models",
        f"complaint codes ({is_complaint.any(axis=1).mean():.0%} complain)",
        "`other=`",
        "`multi=`, micro-F1",
    )
    for way, model in ways.items():
        if way != "NLI":
            coded = labelled(rows, sorted(set(rows.label)), model)
            several = labelled(hotels, labels_of(given.data, "hotels"), model, multi=True)
            yield (
                way,
                f"{accuracy(coded):.2f} ({(coded.found != 'no complaint').mean():.0%})",
                f"{accuracy(labelled(news, ['sports', 'business'], model, other='other')):.2f}",
                f"{several.llm.evaluate('found', 'label').micro_f1:.2f}",
            )


def speed(given, ways):
    rows, claim = read_set(given.data, "aspects", given.rows), next(iter(CLAIMS))
    ours, chat = (
        timed(lambda way=way: rows.llm.verify(claim, model=ways[way], cache=False)) for way in ("default", "chat")
    )
    yield "work", "against", "seconds", "times as fast"
    yield "`verify`", "the chat model alone", f"{ours:.1f} and {chat:.1f}", f"{chat / ours:.1f}"
    # A number that no earlier run had keeps the first run's rows out of the cache.
    rows = pd.concat([read_set(given.data, name) for name in ("banking_large", "banking", "reviews")])[:10_000]
    rows = rows.assign(text=rows.text + f" ({time.time_ns() % 10**5})").reset_index(drop=True)
    its_labels = labels_of(given.data, "banking")
    rows["label"] = rows.label.where(rows.label.isin(its_labels), its_labels[0])
    first = timed(lambda: labelled(rows, its_labels, ways["encoders"]))
    review = reviewed(rows, its_labels, 50)
    again = timed(lambda: labelled(rows, its_labels, ways["encoders"], examples=review))
    yield "10,000 rows after 50 verdicts", "the first run", f"{again:.1f} and {first:.1f}", f"{first / again:.0f}"


def memory(given, ways):
    """The texts are pairs of words."""
    words = sorted(set(" ".join(read_set(given.data, "reviews").text).split()))
    yield "rows", "different texts", "Python's peak, MB"
    for count, different in ((20_000, 20_000), (80_000, 80_000), (1_000_000, 20_000)):
        texts = [" ".join(pair) for pair in np.random.default_rng(0).choice(words, (different, 2))]
        rows = pd.DataFrame({"text": texts * (count // different), "label": ["food", "staff"] * (count // 2)})
        review = reviewed(rows[:different].drop_duplicates("text"), ["food", "staff"], 50)
        tracemalloc.start()
        labelled(rows, ["food", "staff"], ways["embeddings"], examples=review)
        yield f"{count:,}", f"{different:,}", f"{tracemalloc.get_traced_memory()[1] / 1e6:,.0f}"
        tracemalloc.stop()


PARTS = {part.__name__: part for part in (claims, top, labels, verdicts, skewed, unfair, codes, speed, memory)}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder of the labelled sets")
    parser.add_argument("--parts", nargs="+", choices=PARTS, default=list(PARTS))
    parser.add_argument("--model", default="smollm2-360m", help="the chat model")
    parser.add_argument("--rows", type=int, default=600, help="how many of each set are scored")
    parser.add_argument("--without", nargs="+", default=[], help="models to leave out of claims and unfair")
    arguments = parser.parse_args()
    print(f"{arguments.model} on ONNX, on {machine_line()}")
    with reporting_to(BufferedReporter()):
        embedder, nli, chat = (
            jupyter_llm.load(name, engine="onnx") for name in ("minilm", "minilm-nli", arguments.model)
        )
        all_ways = {"embeddings": embedder, "NLI": nli, "chat": chat, "encoders": [embedder, nli], "default": None}
        for part in arguments.parts:
            heads, *lines = PARTS[part](arguments, all_ways)
            print(f"\n{table(heads, lines)}", flush=True)
