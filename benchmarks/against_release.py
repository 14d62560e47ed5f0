"""This checkout against another, such as the last release: the same table methods on the same rows, in turns."""

import argparse
import json
import os
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
from figures import machine_line, spread, table
from labelled import labels_of, read_set

ROOT = Path(__file__).parents[1]


def work(given):
    """In a process of one checkout: each job's labels, confidences and seconds."""
    import jupyter_llm.frames

    chat, embedder = jupyter_llm.load(given.model), jupyter_llm.load("minilm")
    rows, labels = read_set(given.data, "questions", given.rows)[["text"]], labels_of(given.data, "questions")
    jobs = {
        "a chat model": {"model": chat},
        "an embedding model": {"model": embedder},
        "`budget=100`": {"model": chat, "embedder": embedder, "budget": 100},
    }
    results = {}
    for name, options in jobs.items():
        rows[:12].llm.classify("text", labels, cache=False, **options)  # Imports and first steps are not timed.
        start = time.perf_counter()
        found = rows.llm.classify("text", labels, cache=False, progress=False, **options)
        results[name] = found.label.tolist(), found.label_confidence.tolist(), time.perf_counter() - start
    print(json.dumps(results))


def run_in(checkout):
    command = [sys.executable, "-W", "ignore", __file__, *sys.argv[1:], "--work"]
    return json.loads(subprocess.check_output(command, env=os.environ | {"PYTHONPATH": str(checkout)}))


def compare(given):
    runs, other = [], given.other.resolve()
    for number in range(given.runs):
        # The sides take turns to go first, as a shared machine's speed drifts.
        results = {checkout: run_in(checkout) for checkout in ((other, ROOT) if number % 2 else (ROOT, other))}
        runs.append((results[ROOT], results[other]))
    for name, (labels, confidences, _) in runs[0][0].items():
        other_labels, other_confidences, _ = runs[0][1][name]
        yield (
            name,
            f"{np.sum(np.array(labels) == other_labels):,} of {len(labels):,}",
            f"{np.abs(np.subtract(confidences, other_confidences)).max():.1g}",
            spread([theirs[name][2] / ours[name][2] for ours, theirs in runs]),
        )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder of the labelled sets")
    parser.add_argument("other", type=Path, help="the other checkout")
    parser.add_argument("--model", default="smollm2-135m")
    parser.add_argument("--rows", type=int, default=1000)
    parser.add_argument("--runs", type=int, default=6)
    parser.add_argument("--work", action="store_true", help=argparse.SUPPRESS)
    arguments = parser.parse_args()
    if arguments.work:
        work(arguments)
    else:
        heads = ["`classify` with", "equal labels", "largest gap in confidence", "speed, times the other's"]
        print(f"{arguments.model} and minilm, on {machine_line()}\n\n{table(heads, list(compare(arguments)))}")
