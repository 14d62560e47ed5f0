"""How often `estimate`'s intervals hold, how wide they are, and how long it takes.

    python benchmarks/estimates.py coverage     made-up tables, and samples of them
    python benchmarks/estimates.py news DATA    MiniLM's labels of DATA/news.csv
    python benchmarks/estimates.py alpha        the interval of Krippendorff's alpha, for made-up coders
    python benchmarks/estimates.py speed        a million rows, against a pandas groupby

The interval's form and its one constant were chosen on other made-up tables, and on news.csv's first two labels.
"""

import argparse
import itertools
import statistics
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
from figures import machine_line, table
from labelled import read_set

import jupyter_llm
import jupyter_llm.frames
from jupyter_llm.labelling.reviews.review import COLUMN_NOTE, PICK_NOTE
from jupyter_llm.statistics.agreement import agreement_of
from jupyter_llm.statistics.estimation import Checked, Population, estimate_shares
from jupyter_llm.statistics.shares import wilson_interval

SIZES = (50, 100, 200)
LABELS = np.array(["a", "b", "c"])
GROUPS = {"large": 0.7, "medium": 0.22, "small": 0.08}


def made_up(shares=(0.5, 0.3, 0.2), skill=2.0, bias=0.0, small_bias=0.0, blind=0.0, rows=5000):
    """The model adds `bias` to the last label's score, and is sure of a wrong label in a `blind` share of rows."""
    random = np.random.default_rng(0)
    truth, group = random.choice(3, rows, p=shares), random.choice(list(GROUPS), rows, p=list(GROUPS.values()))
    truth = np.where((group == "medium") & (random.random(rows) < 0.2), 1, truth)
    seen = np.where(random.random(rows) < blind, (truth + 1) % 3, truth)
    scores = skill * np.eye(3)[seen] + random.normal(size=(rows, 3))
    scores[:, 2] += bias + small_bias * (group == "small")
    probabilities = np.exp(2 * scores) / np.exp(2 * scores).sum(axis=1, keepdims=True)
    columns = {"text": [f"text {row}" for row in range(rows)], "group": group, "truth": LABELS[truth]}
    columns |= {"label": LABELS[scores.argmax(axis=1)], "label_confidence": probabilities.max(axis=1)}
    return pd.DataFrame(columns | {f"label_{name}": each for name, each in zip(LABELS, probabilities.T, strict=True)})


def with_copies(rows):
    """The nth text stands in 1/n as many rows as the first, in any group."""
    copies = rows.sample(len(rows), replace=True, weights=1 / np.arange(1, len(rows) + 1), random_state=0)
    return copies.reset_index(drop=True).assign(group=rows.group)


def by_the_verb(rows, drawn, by, within):
    """The intervals for a sample, which is given as `review.sample` would be. A real review would write a file."""
    sample = rows.iloc[drawn][["text", "truth", *within]].rename(columns={"truth": "label"})
    sample.attrs = {COLUMN_NOTE: "text", PICK_NOTE: {"random": True, "by": within}}
    found = rows.llm.estimate("label", sample, by)
    return found[["low", "high"]].to_numpy().T


def estimator_for(rows, groups, weights):
    """A function that gives the verb's intervals fifty times as fast, for a table with no duplicates."""
    names = sorted(set(rows.truth))
    truths = pd.get_dummies(rows.truth, dtype=float).to_numpy()
    if f"label_{names[0]}" in rows:
        predictions = rows[[f"label_{name}" for name in names]].to_numpy()
    else:
        confidences = rows[["label_confidence"]].to_numpy()
        predictions = np.where(pd.get_dummies(rows.label), confidences, (1 - confidences) / (len(names) - 1))
    populations = [
        Population(
            each.sum(),
            predictions[each].mean(axis=0),
            predictions[each].var(axis=0, ddof=1),
            weights[each].mean() if np.ptp(weights[each]) else 0,
        )
        for each in groups
    ]

    def intervals(drawn):
        found = []
        for population, is_in in zip(populations, groups, strict=True):
            checked = Checked(truths[own := drawn[is_in[drawn]]], predictions[own], weights[own])
            found.append(estimate_shares(population, checked)[1:3] if len(own) else np.full((2, len(names)), np.nan))
        return np.hstack(found)

    return intervals


def simulate(rows, n, draws, by=(), within=()):
    """How often the interval holds, and its mean width against Wilson's; each for the worst label and group."""
    by, within, random = list(by), list(within), np.random.default_rng(n)
    groups, strata = (masks_of(rows, names) for names in (by, within))
    places, each = list(map(np.flatnonzero, strata)), n // len(strata)
    samples = [np.concatenate([random.choice(part, each, replace=False) for part in places]) for _ in range(draws)]
    if rows.text.is_unique:
        intervals = estimator_for(rows, groups, sum(is_in * is_in.sum() / each for is_in in strata))
        np.testing.assert_allclose(intervals(samples[0]), by_the_verb(rows, samples[0], by, within), atol=1e-9)
        found = [intervals(drawn) for drawn in samples]
    else:
        found = [by_the_verb(rows, drawn, by, within) for drawn in samples[: draws // 4]]
    truths = pd.get_dummies(rows.truth, dtype=float).to_numpy()
    true, (low, high) = np.concatenate([truths[is_in].mean(axis=0) for is_in in groups]), np.swapaxes(found, 0, 1)
    held = ((low <= true) & (true <= high)).sum(axis=0) / np.isfinite(low).sum(axis=0)
    if by or within:
        return f"{held.min():.1%}"
    wilson = np.diff([wilson_interval(hits, n) for hits in range(n + 1)]).ravel()
    plain = np.mean([wilson[truths[drawn].sum(axis=0).astype(int)] for drawn in samples], axis=0)
    return f"{held.min():.1%}; {np.max(np.mean(high - low, axis=0) / plain):.2f}"


def masks_of(rows, names):
    numbers = rows.groupby(names).ngroup().to_numpy() if names else np.zeros(len(rows), int)
    return [numbers == number for number in range(numbers.max() + 1)]


def print_rows(scenarios, draws):
    print(table(["table", *(f"{n} checked" for n in SIZES)], []))
    for name, (rows, options) in scenarios.items():
        print("|", " | ".join([name, *(simulate(rows, n, draws, **options) for n in SIZES)]), "|", flush=True)


def coverage(arguments):
    by, within = {"by": ["group"]}, {"within": ["group"]}
    biased = made_up(small_bias=3)
    scenarios = {
        "A label at 3%, which the model gives to 15%": (made_up((0.6, 0.37, 0.03), bias=0.5), {}),
        "A useless model": (made_up(skill=0), {}),
        "A model that is sure and wrong on 4% of rows": (made_up(skill=6, blind=0.04), {}),
        "A model that is wrong on 0.5% of rows": (made_up(skill=6, blind=0.005), {}),
        "Duplicates: one text is 11% of the rows": (with_copies(made_up()), {}),
        "Groups of 70%, 22% and 8%, with a label at 3%": (made_up((0.6, 0.37, 0.03), bias=0.5), by),
        "Those groups, with a model that is biased in the smallest": (biased, by),
        "That, drawn within the groups, for the whole table": (biased, within),
        "That, drawn within the groups, by another column": (
            biased.assign(day=biased.index % 3),
            within | {"by": ["day"]},
        ),
    }
    print_rows({name: each for name, each in scenarios.items() if arguments.only in name}, arguments.draws)


def news(arguments):
    rows = read_set(arguments.data, "news", 3100)
    examples, rows = rows[3000:], rows[:3000].rename(columns={"label": "truth"})
    with jupyter_llm.load("minilm") as model:
        rows = rows.llm.classify("text", sorted(set(rows.truth)), examples, model=model, probabilities=True)
    name = f"news.csv, {(rows.label == rows.truth).mean():.2f} right"
    fewer = rows.drop(columns=[f"label_{label}" for label in set(rows.truth)])
    scenarios = {f"{name}, with probabilities": rows, "That, with its confidence alone": fewer}
    print_rows({name: (each, {}) for name, each in scenarios.items()}, arguments.draws)


def alpha_holds(shares, coders, true, n, draws):
    """A coder gives a row's own label or else a random one, so often that alpha is `true`."""
    random = np.random.default_rng([n, coders])
    labels = random.choice(len(shares), (draws, n, coders + 1), p=shares)
    tables = np.where(random.random((draws, n, coders)) < true**0.5, labels[..., :1], labels[..., 1:])
    low, high = np.transpose([agreement_of(pd.DataFrame(each)).interval for each in tables])
    return np.sum((low <= true) & (true <= high)) / np.isfinite(low).sum()


def alpha(arguments):
    lines, cases = [], list(itertools.product((2, 3), (0.6, 0.8, 0.95)))
    for name, shares in {"Four, equally common": [0.25] * 4, "Two, one at 3%": [0.97, 0.03]}.items():
        worst = [min(alpha_holds(shares, *case, n, arguments.draws // 4) for case in cases) for n in SIZES]
        lines.append([name, *(f"{each:.1%}" for each in worst)])
    print(table(["labels", *(f"{n} rows" for n in SIZES)], lines))


def cpu_seconds(call):
    times = []
    for _ in range(5):
        start = time.process_time()
        call()
        times.append(time.process_time() - start)
    return statistics.median(times)


def speed(_arguments):
    rows = made_up(rows=1_000_000)
    rows["checked"] = rows.truth.sample(200, random_state=0)
    polars, lines = pl.from_pandas(rows), []
    with tempfile.TemporaryDirectory() as folder:
        review = rows.llm.review("text", n=200, file=Path(folder, "review.json"))
        review.record(rows.truth[review.rows.index])
        for by in ([], ["group"]):
            peer = cpu_seconds(lambda by=by: rows.groupby([*by, "label"]).size())
            calls = [(rows, "checked"), (rows, review), (polars, "checked")]
            ours = [cpu_seconds(lambda each=each, by=by: each[0].llm.estimate("label", each[1], by)) for each in calls]
            lines.append([", ".join(by) or "none", f"{peer * 1000:.0f} ms", *(f"{each / peer:.1f}" for each in ours)])
    print(machine_line())
    print(table(["by", "groupby.size()", "a column of truths", "a review", "a column, on Polars"], lines))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("part", choices=["coverage", "news", "alpha", "speed"])
    parser.add_argument("data", type=Path, nargs="?")
    parser.add_argument("--draws", type=int, default=4000)
    parser.add_argument("--only", default="", help="the tables whose name has these words")
    given = parser.parse_args()
    {"coverage": coverage, "news": news, "alpha": alpha, "speed": speed}[given.part](given)
