"""`df.llm.ask`: how often it is right, wrong or declines, on model-written questions about generated tables."""

import argparse
import collections
import math
import numbers
import time

import pandas as pd
import query_tables
from figures import machine_line, table
from query_questions import HELD_OUT, TUNING

import jupyter_llm
import jupyter_llm.frames

OUTCOMES = ("right value", "rightly declined", "declined", "wrong value")


def is_same(found, truth):
    if isinstance(found, numbers.Number) and isinstance(truth, numbers.Number):
        return math.isclose(found, truth, rel_tol=1e-9)
    return not isinstance(found, pd.DataFrame) and found == truth


def is_right(value, truth):
    if isinstance(truth, list):
        columns = [list(value[name]) for name in value] if isinstance(value, pd.DataFrame) else [[value]]
        return any(collections.Counter(each) == collections.Counter(truth) for each in columns)
    if not isinstance(truth, pd.Series):
        return is_same(value, truth)
    if not isinstance(value, pd.DataFrame) or value.shape != (len(truth), 2):
        return False
    return all(key in truth.index and is_same(figure, truth[key]) for key, figure in value.itertuples(index=False))


def outcome_of(answer, truth, frame):
    if not answer.answered:
        return "declined" if truth else "rightly declined"
    return "right value" if truth and is_right(answer.value, truth(frame)) else "wrong value"


def measure(model, tables, arguments):
    counts = collections.Counter()
    for name, questions in tables.items():
        frame = getattr(query_tables, name)()
        for question, truth in questions.items():
            answer = frame.llm.ask(question, model=model, cache=arguments.cache)
            counts[outcome := outcome_of(answer, truth, frame)] += 1
            if not outcome.startswith("right"):
                print(f"{outcome}: {question}\n    {answer.description}", flush=True)
    total = counts.total()
    right, wrong = counts["right value"] + counts["rightly declined"], counts["wrong value"]
    return str(total), *(str(counts[each]) for each in OUTCOMES), f"{right / total:.0%}", f"{wrong / total:.0%}"


def scale(model):
    """A question about a million rows, beside pandas' own summary of the same frame."""
    frame = query_tables.orders(1_000_000)
    for name, work in (
        ("describe", lambda: frame.describe(include="all")),
        ("ask", lambda: frame.llm.ask("Total revenue by month in Spain", model=model)),
    ):
        work()
        start = time.process_time()
        work()
        print(f"{name}: {time.process_time() - start:.2f} CPU seconds")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", help="such as smollm2-1.7b")
    parser.add_argument("--part", choices=("tuning", "held-out", "scale"), help="by default, all three")
    parser.add_argument("--cache", action="store_true", help="keep the chosen queries, so that a run can resume")
    arguments = parser.parse_args()
    print(machine_line())
    with jupyter_llm.load(arguments.model) as model:
        parts = {"tuning": TUNING, "held-out": HELD_OUT}
        rows = [(name, *measure(model, parts[name], arguments)) for name in parts if arguments.part in (None, name)]
        print(table(["tables", "questions", *OUTCOMES, "right", "wrong"], rows))
        if arguments.part in (None, "scale"):
            scale(model)


if __name__ == "__main__":
    main()
