"""Reading a user's column of texts: a list, an array, or a pandas or Polars Series."""

import math
import reprlib
import sys
from collections.abc import Iterable, Mapping
from typing import Any

from jupyter_llm.errors import PromptError, SettingError

Texts = tuple[str, ...]
"""What one row of a table gives a model: one text, or a text for each field of a template."""


def is_null(value: object) -> bool:
    pandas = sys.modules.get("pandas")
    is_pandas_null = pandas is not None and (value is pandas.NA or value is pandas.NaT)
    return value is None or is_pandas_null or (isinstance(value, float) and math.isnan(value))


def as_list(values: Any, wanted: str) -> list[Any]:
    """The items of something that has an order. `wanted` says what it should have been."""
    if hasattr(values, "collect_schema") and not hasattr(values, "height"):
        raise PromptError(f"This is a LazyFrame, not {wanted}. Call collect() on it, and give one column.")
    if hasattr(values, "columns"):
        first = next(iter(values.columns), "text")
        raise PromptError(f"This is a whole table, not {wanted}. Give one column, as in df[{first!r}].")
    if (
        isinstance(values, str | bytes | Mapping | set | frozenset)
        or not isinstance(values, Iterable)
        or getattr(values, "ndim", 1) != 1
    ):
        raise PromptError(
            f"{reprlib.repr(values)} is a {type(values).__name__}, not {wanted}. Give a list or a Series."
        )
    return list(values.tolist() if hasattr(values, "tolist") else values)


def as_texts(values: Any) -> list[str]:
    texts = as_list(values, "a text or a list of texts")
    for position, text in enumerate(texts):
        check_text(text, position)
    return texts


def check_text(text: object, position: int) -> None:
    if is_null(text):
        raise PromptError(f"The text at position {position} is null. Drop the nulls or fill them first.")
    if not isinstance(text, str):
        raise PromptError(
            f"The item at position {position} is {reprlib.repr(text)} ({type(text).__name__}), not text. Convert it."
        )


def in_order_of(values: Any, rows: Any, name: str) -> Any:
    """A pandas Series, matched by index to the Series or frame `rows`. Anything else is paired by position."""
    if not hasattr(values, "reindex") or not hasattr(rows, "reindex") or values.index.equals(rows.index):
        return values
    shares_labels = values.index.isin(rows.index).all() or rows.index.isin(values.index).all()
    if not values.index.is_unique or not shares_labels:
        raise SettingError(
            f"The index of {name} does not match that of the rows. To pair them by position, give it as a list."
        )
    return values.astype(object).reindex(rows.index)


def shortened(text: str, length: int = 100) -> str:
    line = " ".join(text.split())
    return line if len(line) <= length else line[:length] + "…"
