"""Made-up tables with a model's labels and their truth, and reviews of them."""

import numpy as np
import pandas as pd

LABELS = ["food", "price", "service"]


def study(rows=2000, shares=(0.6, 0.3, 0.1), skill=2.5, seed=0):
    """The model favours the last label, so its plain count is biased. `truth` is known for every row."""
    random = np.random.default_rng(seed)
    truth = random.choice(len(LABELS), rows, p=shares)
    scores = np.exp(skill * np.eye(len(LABELS))[truth] + random.normal(size=(rows, len(LABELS))) + [0, 0, 1])
    probabilities = scores / scores.sum(axis=1, keepdims=True)
    return pd.DataFrame(
        {
            "text": [f"text {number}" for number in range(rows)],
            "month": random.choice(["Jan", "Feb", "Mar"], rows, p=[0.8, 0.15, 0.05]),
            "truth": np.array(LABELS)[truth],
            "label": np.array(LABELS)[probabilities.argmax(axis=1)],
            "label_confidence": probabilities.max(axis=1),
            **{f"label_{name}": column for name, column in zip(LABELS, probabilities.T, strict=True)},
        }
    )


def with_sample(table, n, seed=0):
    """`checked` has the truth of n random rows."""
    return table.assign(checked=table.truth.sample(n, random_state=seed))


def reviewed(table, file, n=60, **options):
    """A review in which every row has been given its truth."""
    review = table.llm.review("text", n=n, file=file, **options)
    review.record(table.truth[review.rows.index])
    return review


def in_library(frame, table):
    return frame({name: [None if each != each else each for each in table[name].tolist()] for name in table})


def as_pandas(result):
    return pd.DataFrame({name: result[name].to_list() for name in result.columns})
