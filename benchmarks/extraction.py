"""`extract`: how often it fills a field that the text lacks, how right its values are, and how fast it is."""

import argparse
import os
import re
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pandas as pd
from figures import machine_line, table

import jupyter_llm
import jupyter_llm.frames
from jupyter_llm.common.reporting import BufferedReporter, reporting_to

SETS = ("bookings", "music", "venues")
TUNED_ON = 100
"""The questions and thresholds were chosen on so many rows at the start of each set."""
TIMED_ROWS = 12
SPEED = """
import sys, time, pandas as pd, jupyter_llm, jupyter_llm.frames
model, rows = jupyter_llm.load(sys.argv[1]), pd.read_json(sys.stdin)
rows[:1].llm.extract("text", rows.schema[0], quotes=True, model=model, cache=False)
started = time.process_time()
for schema, some in rows.groupby("schema"):
    some.llm.extract("text", schema, quotes=True, model=model, cache=False)
print(time.process_time() - started)
"""


def read_sets(folder, count):
    return [pd.read_csv(folder / f"fields_{name}.csv", dtype=str)[:count] for name in SETS]


def schema_of(truth):
    return ", ".join(f"{name} bool?" if name == "family_friendly" else f"{name}?" for name in truth.columns[1:])


def is_right(value, truth):
    """A value is right if it and the truth each have half of their words in the other."""
    value = {True: "yes", False: "no"}.get(value, value)
    ours, theirs = (set(re.findall(r"\w+", each.lower())) for each in (value, truth))
    return 2 * len(ours & theirs) >= max(len(ours), len(theirs))


def counts_of(truth, **how):
    """Absent fields, those that got a value, given fields, values, and right values."""
    found = truth[["text"]].llm.extract("text", schema_of(truth), **how)
    pairs = [pair for name in truth.columns[1:] for pair in zip(found[name].tolist(), truth[name], strict=True)]
    has_value, is_given = pd.notna(np.array(pairs, object)).T
    right = sum(is_right(*pair) for pair, both in zip(pairs, has_value & is_given, strict=True) if both)
    return np.array([sum(~is_given), sum(has_value & ~is_given), sum(is_given), sum(has_value), right])


def figures(absent, invented, given, values, right):
    return f"{invented / absent:.1%}; {2 * right / (given + values):.2f}"


def accuracy(arguments):
    """Each cell has the share of absent fields that get a value, and F1."""
    sets, chat = read_sets(arguments.data, TUNED_ON), jupyter_llm.load(arguments.model)
    unseen = read_sets(arguments.data, TUNED_ON + arguments.rows)[-1][TUNED_ON:]
    encoders = [jupyter_llm.load("roberta-qa"), jupyter_llm.load("minilm-nli")]
    yield "models", *SETS, "those three", "unseen venues"
    for name, model in (("All three, the default", None), ("No chat model", encoders), ("The chat model alone", chat)):
        counts = [counts_of(truth, model=model) for truth in sets]
        yield name, *(figures(*each) for each in (*counts, sum(counts), counts_of(unseen, model=model)))


def speed(arguments):
    """In CPU time, against `quotes=True` with the chat model in another checkout, such as the last release."""
    sets = read_sets(arguments.data, TIMED_ROWS)
    encoders = [jupyter_llm.load("roberta-qa"), jupyter_llm.load("minilm-nli")]
    rows = pd.concat([each[["text"]].assign(schema=schema_of(each)) for each in sets], ignore_index=True)
    rows[:1].llm.extract("text", rows.schema[0], model=encoders, cache=False)
    started = time.process_time()
    for schema, some in rows.groupby("schema"):
        some.llm.extract("text", schema, model=encoders, cache=False)
    ours = time.process_time() - started
    command = [sys.executable, "-c", SPEED, arguments.model]
    run = subprocess.run(
        command,
        env=os.environ | {"PYTHONPATH": str(arguments.other)},
        input=rows.to_json(),
        cwd=arguments.other,
        capture_output=True,
        text=True,
        check=True,
    )
    yield "rows a CPU second, with no chat model", "in the other checkout", "ratio"
    yield f"{len(rows) / ours:.1f}", f"{len(rows) / float(run.stdout):.1f}", f"{float(run.stdout) / ours:.1f}"


def parity(arguments):
    """`roberta-qa` against transformers, whose answer is its best pair of a start and an end."""
    import torch
    import transformers

    sets = read_sets(arguments.data, 10)
    pairs = [
        (f"What {name}?".replace("_", " "), text) for each in sets for name in each.columns[1:] for text in each.text
    ]
    tokenizer = transformers.AutoTokenizer.from_pretrained("deepset/roberta-base-squad2")
    model, theirs = transformers.AutoModelForQuestionAnswering.from_pretrained("deepset/roberta-base-squad2"), []
    for question, text in pairs:
        tokens = tokenizer(question, text, return_tensors="pt")
        places = [0, *(at for at, side in enumerate(tokens.sequence_ids()) if side == 1)]
        with torch.no_grad():
            starts, ends = (each[0, places].softmax(-1) for each in model(**tokens).to_tuple())
        probs = torch.outer(starts, ends).triu()
        probs[0, 1:] = 0
        first, last = divmod(int(probs.argmax()), len(places))
        span = first and (tokens.token_to_chars(places[first]).start, tokens.token_to_chars(places[last]).end)
        theirs.append((span or None, float(probs.max())))
    yield "precision", f"same span or none, of {len(pairs)}", "largest gap in score"
    for quant in ("f32", "int8"):
        with jupyter_llm.load("roberta-qa", quant=quant) as reader:
            ours = [reader.answer(*pair) for pair in pairs]
        same = [(our, score) for our, (span, score) in zip(ours, theirs, strict=True) if (our and our[1:3]) == span]
        yield quant, str(len(same)), f"{max(abs(our.score - score) for our, score in same if our):.1g}"


PARTS = {part.__name__: part for part in (accuracy, speed, parity)}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder of the labelled sets")
    parser.add_argument("other", type=Path, help="a checkout in which the chat model writes the quotes")
    parser.add_argument("--parts", nargs="+", choices=PARTS, default=list(PARTS))
    parser.add_argument("--model", default="smollm2-360m")
    parser.add_argument("--rows", type=int, default=60, help="of the venues that nothing was chosen on")
    given = parser.parse_args()
    print(f"{given.model}, on {machine_line()}")
    for part in given.parts:
        with reporting_to(BufferedReporter()):
            heads, *lines = PARTS[part](given)
        print(f"\n{table(heads, lines)}", flush=True)
