"""The labelled data sets, and the prompt that a peer gets for them."""

import pandas as pd


def read_set(folder, name, rows=None):
    """In a fixed shuffled order, from its end. Our prompts were chosen on rows from the start of that order."""
    table = pd.read_csv(folder / f"{name}.csv").sample(frac=1, random_state=1)
    if "labels" in table:
        table["label"] = [each.split("|") if isinstance(each, str) else [] for each in table.pop("labels")]
    return table[::-1][:rows].reset_index(drop=True)


def labels_of(folder, name):
    return sorted(read_set(folder, name).label.explode().dropna().unique())


def read_data(folder):
    banking, examples, reviews = (
        pd.read_csv(folder / f"{name}.csv") for name in ("banking", "banking_examples", "reviews")
    )
    return banking, examples.sample(frac=1, random_state=0), reviews


def two_of_each(examples):
    return examples.groupby("label").head(2)


def usual_system(labels):
    """The prompt that one would write for any chat model."""
    return f"Classify the text with one of these labels: {', '.join(labels)}. Answer with the label alone."
