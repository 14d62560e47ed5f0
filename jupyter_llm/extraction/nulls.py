"""Telling a user which fields the texts did not give."""

from collections.abc import Mapping
from typing import Any

from jupyter_llm.common.reporting import listed, reporter

_NEARLY_ALL, _FEWEST_ROWS = 0.9, 5


def report_nulls(columns: Mapping[str, list[Any]], required: list[str]) -> None:
    """`columns` has the values of each field that is not inferred, in the rows that have no error."""
    rows = len(next(iter(columns.values()), ()))
    nulls = {name: sum(value is None for value in values) for name, values in columns.items()}
    counts = [f"{name} in {nulls[name]:,}" for name in required if nulls.get(name)]
    rare = [
        name
        for name, count in nulls.items()
        if count and count >= _NEARLY_ALL * rows and (rows >= _FEWEST_ROWS or name in required)
    ]
    told = []
    if counts:
        told.append(f"A required field is null where its text does not give it: {listed(counts)} of {rows:,} rows.")
    if rare:
        told.append(
            f"Nearly no row gives {listed(rare)}. For a judgement that need not stand in the text, use infer={rare}."
        )
    if told:
        reporter().notice(" ".join(told))
