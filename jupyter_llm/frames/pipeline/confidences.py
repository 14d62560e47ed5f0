"""Reading the confidence column that stands beside a column of labels."""

from collections.abc import Mapping
from typing import Any

from jupyter_llm.common.texts import is_null
from jupyter_llm.frames.pipeline.tables import Table
from jupyter_llm.labelling.labels import plain_label


def confidences_of(table: Table, column: Any) -> list[float | None]:
    """The confidence of each of a column's labels, or None where it has none."""
    name = f"{column}_confidence"
    cells = table.values(name) if name in table.columns else [None] * len(table.frame)
    return [cell if isinstance(cell, int | float) and not is_null(cell) else None for cell in cells]


def claim_threshold(table: Table, column: Any, arguments: Mapping[str, Any]) -> float | None:
    """The threshold of a column that `verify` made, or None for any other. `arguments` are its provenance's.

    Such a column's confidence is the probability that the claim holds, so it is low where the value is False.
    That gives it away without provenance, as the likelier of two labels never has less than 0.5.
    """
    if "claim" in arguments:
        return float(arguments.get("threshold", 0.5))
    values = table.values(column)
    if "labels" in arguments or not all(is_null(each) or isinstance(plain_label(each), bool) for each in values):
        return None
    return 0.5 if any(each is not None and each < 0.5 for each in confidences_of(table, column)) else None
