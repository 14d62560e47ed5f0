"""`top`: how right it is."""

import argparse
from pathlib import Path

from figures import machine_line, table
from labelled import read_set

import jupyter_llm
import jupyter_llm.frames
from jupyter_llm.common.reporting import BufferedReporter, reporting_to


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


PARTS = {part.__name__: part for part in (top,)}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder of the labelled sets")
    parser.add_argument("--parts", nargs="+", choices=PARTS, default=list(PARTS))
    parser.add_argument("--model", default="smollm2-360m")
    given = parser.parse_args()
    print(f"{given.model}, on {machine_line()}")
    for part in given.parts:
        with reporting_to(BufferedReporter()):
            heads, *lines = PARTS[part](given)
        print(f"\n{table(heads, lines)}", flush=True)
