"""A student that the default models teach: its speed, its accuracy for each budget, and its audit."""

import argparse
import time
from pathlib import Path

import numpy as np
from figures import machine_line, table
from labelled import labels_of, read_set

import jupyter_llm
import jupyter_llm.frames
from jupyter_llm.common.reporting import BufferedReporter, reporting_to
from jupyter_llm.labelling.distillation.active_learning import ActiveLearner
from jupyter_llm.labelling.labels import read_labels

SCORED_ROWS = 300
BUDGETS = (100, 400)


def timed(work):
    start = time.perf_counter()
    return work(), time.perf_counter() - start


def labelled(rows, labels, **options):
    return rows.llm.classify("text", labels, into="found", **options)


def accuracy(result):
    return f"{(result.found == result.label).mean():.3f}"


def speed(arguments, model, embedder):
    news, labels = read_set(arguments.data, "news"), labels_of(arguments.data, "news")
    taught, seconds = timed(lambda: labelled(news, labels, budget=400, model=model, embedder=embedder, cache=False))
    alone, alone_seconds = timed(lambda: labelled(news[:SCORED_ROWS], labels, model=model, cache=False))
    yield "way", "rows", "rows a second", "accuracy"
    yield "`budget=400`", f"{len(news):,}", f"{len(news) / seconds:.1f}", accuracy(taught)
    yield "the teacher alone", str(SCORED_ROWS), f"{SCORED_ROWS / alone_seconds:.1f}", accuracy(alone)


def curve(arguments, _model, embedder):
    yield "data", "embedding model alone", *(f"`budget={budget}`" for budget in BUDGETS), "teacher alone"
    for name, scored in (("news", 600), ("reviews", 600)):
        rows, labels = read_set(arguments.data, name), labels_of(arguments.data, name)
        taught = [labelled(rows, labels, budget=budget) for budget in BUDGETS]
        alone = labelled(rows[:scored], labels)
        print(name, [each.llm.provenance["found"]["arguments"]["report"]["warning"] for each in taught])
        yield name, *map(accuracy, [labelled(rows, labels, model=embedder), *taught, alone])


def examples(arguments, _model, embedder):
    yield "data", "model", "examples", "rows", "accuracy, or micro-F1", "time, against embedding"
    banking, labels = read_set(arguments.data, "banking_large"), labels_of(arguments.data, "banking_large")
    shown = banking.groupby("label").head(10)
    rest = banking.drop(shown.index)
    _, embedding = timed(lambda: embedder.embed(banking.text))
    result, seconds = timed(lambda: labelled(rest, labels, examples=shown, model=embedder, cache=False))
    figures = str(len(shown)), f"{len(rest):,}", accuracy(result), f"{seconds / embedding:.2f}"
    yield "banking_large", embedder.info.source, *figures
    hotels, labels = read_set(arguments.data, "hotels"), labels_of(arguments.data, "hotels")
    for shown in (None, hotels[:300]):
        result = labelled(hotels[300:], labels, examples=shown, multi=True, model=embedder).llm.evaluate(
            "found", "label"
        )
        yield (
            "hotels",
            embedder.info.source,
            "0" if shown is None else "300",
            str(result.rows),
            f"{result.micro_f1:.2f}",
            "",
        )


def coverage(arguments, model, embedder):
    """The teacher labels every review once. Each seed then teaches from those, and its student meets all the rest."""
    rows, labels = read_set(arguments.data, "reviews").drop_duplicates("text"), read_labels(["positive", "negative"])
    recorded = labelled(rows, labels.values, probabilities=True, model=model)
    probs = recorded[[f"found_{name}" for name in labels.names]].to_numpy()
    vectors, words = embedder.embed(rows.text), embedder.embed(labels.names)
    held, widths = [], []
    for seed in range(arguments.seeds):
        teaching = ActiveLearner(labels, words, vectors, lambda numbers: list(probs[numbers]), seed=seed)
        teaching.spend(200)
        rest = np.setdiff1d(np.arange(len(rows)), list(teaching.answers))
        truth = labels.agree(teaching.head.predict_proba(vectors[rest]), probs[rest]).mean()
        low, high = teaching.audit.interval
        held.append(low <= truth <= high)
        widths.append(high - low)
    yield "seeds", "intervals that hold the true agreement", "mean width"
    yield str(arguments.seeds), f"{np.mean(held):.1%}", f"{np.mean(widths):.2f}"


PARTS = {part.__name__: part for part in (speed, curve, examples, coverage)}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder of the labelled sets")
    parser.add_argument("--parts", nargs="+", choices=PARTS, default=list(PARTS))
    parser.add_argument("--model", default="smollm2-360m")
    parser.add_argument("--engine", default="onnx")
    parser.add_argument("--embedder-quant", default="f32")
    parser.add_argument("--seeds", type=int, default=200)
    given = parser.parse_args()
    print(f"{given.model} and minilm at {given.embedder_quant}, on {machine_line()}")
    teacher = jupyter_llm.load(given.model, engine=given.engine)
    student = jupyter_llm.load("minilm", quant=given.embedder_quant)
    for part in given.parts:
        with reporting_to(BufferedReporter()):
            heads, *lines = PARTS[part](given, teacher, student)
        print(f"\n{table(heads, lines)}", flush=True)
