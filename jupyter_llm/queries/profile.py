"""What a table's columns hold, as far as a question needs to know."""

from dataclasses import replace
from datetime import datetime
from typing import Any

import narwhals as nw
import regex

from jupyter_llm.queries.plan import Column
from jupyter_llm.queries.reading.names import is_identifier
from jupyter_llm.queries.sources import Source

_MOST_VALUES = 2000
_LONGEST_VALUE = 8
"""In words, for a column with more than `_MOST_VALUES`."""
_DAYS = (
    "%Y-%m-%d",
    "%Y/%m/%d",
    "%d/%m/%Y",
    "%m/%d/%Y",
    "%d-%m-%Y",
    "%m-%d-%Y",
    "%d.%m.%Y",
    "%d %b %Y",
    "%d-%b-%Y",
    "%d %B %Y",
    "%b %d, %Y",
    "%B %d, %Y",
)
_TIMES = ("", " %H:%M", " %H:%M:%S", "T%H:%M:%S", "T%H:%M:%SZ")
_PATTERNS = (*(day + time for day in _DAYS for time in _TIMES), "%Y-%m")


def profile(source: Source, question: str) -> list[Column]:
    """The columns, with their ranges and values. A text column of dates becomes one of dates, in `source` too."""
    usable = [column for column in source.columns if column.kind != "other"]
    figures = {"rows": nw.len()} | {f"{column.key} filled": nw.col(column.key).count() for column in usable}
    for column in usable:
        if column.kind == "number":
            figures |= {f"{column.key} low": nw.col(column.key).min(), f"{column.key} high": nw.col(column.key).max()}
    found = dict(zip(figures, source.collect(source.typed.select(**figures))[0], strict=True))
    schema, columns = source.typed.collect_schema(), list(source.columns)
    for column in usable:
        key, filled = column.key, found[f"{column.key} filled"]
        column = replace(column, has_nulls=filled < found["rows"])
        if column.kind == "number" and filled:
            low, high = float(found[f"{key} low"]), float(found[f"{key} high"])
            column = replace(column, low=low, high=high, is_integer=schema[key].is_integer())
            if (low, high) == (0, 1):  # Beside a null, pandas holds a flag as floats.
                column = replace(column, is_integer=_count(source, nw.col(key).is_between(0, 1, "none")) == 0)
            if is_identifier(column):
                column = replace(column, is_unique=_count_distinct(source, key) == filled)
        elif column.kind == "text":
            column = _with_values(source, column, filled, question)
        columns[column.position] = column
    return columns


def _with_values(source: Source, column: Column, filled: int, question: str) -> Column:
    distinct = source.typed.select(column.key).drop_nulls().unique()
    values = sorted(value for (value,) in source.collect(distinct.head(_MOST_VALUES + 1)))
    if dates := _as_dates(source, column, values, filled):
        return dates
    if len(values) <= _MOST_VALUES:
        return replace(column, values=tuple(values), has_all_values=True, is_unique=len(values) == filled)
    named = distinct.filter(nw.col(column.key).cast(nw.String).str.to_lowercase().is_in(_phrases(question)))
    is_unique = source.collect(distinct.select(nw.len()))[0][0] == filled
    return replace(column, values=tuple(sorted(value for (value,) in source.collect(named))), is_unique=is_unique)


def _as_dates(source: Source, column: Column, values: list[str], filled: int) -> Column | None:
    """None unless one pattern reads every text. Days and months that could be either way round stay text."""
    if not values or not regex.search(r"\d{4}", values[0]):
        return None
    patterns = [pattern for pattern in _PATTERNS if all(_fits(value, pattern) for value in values)]
    if len({tuple(datetime.strptime(value, pattern) for value in values) for pattern in patterns}) != 1:
        return None
    typed = source.with_dates(column.key, patterns[0])
    if source.collect(typed.select(nw.col(column.key).count()))[0][0] != filled:
        return None
    source.typed = typed
    return replace(column, kind="date", conversion=f'pd.to_datetime({{}}.astype(object), format="{patterns[0]}")')


def _fits(text: str, pattern: str) -> bool:
    try:
        datetime.strptime(text, pattern)
    except ValueError:
        return False
    return True


def _phrases(question: str) -> list[str]:
    text = question.lower()
    words = list(regex.finditer(r"\w+|\S", text))
    return sorted(
        {text[first.start() : last.end()] for at, first in enumerate(words) for last in words[at : at + _LONGEST_VALUE]}
    )


def _count(source: Source, condition: Any) -> int:
    return int(source.collect(source.typed.filter(condition).select(nw.len()))[0][0])


def _count_distinct(source: Source, key: str) -> int:
    return int(source.collect(source.typed.select(key).drop_nulls().unique().select(nw.len()))[0][0])
