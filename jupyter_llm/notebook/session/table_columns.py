"""Naming the columns of the tables that some code mentions. No row is read."""

import difflib
import inspect
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from typing import Any

from jupyter_llm.common.objects import is_a

_MOST_TABLES, _MOST_COLUMNS = 4, 40
_DOTTED_NAME = re.compile(r"(?<![\w.])[^\W\d]\w*(?:\.[^\W\d]\w*)*")


def describe_tables(places: Iterable[tuple[str, Mapping[str, Any]]], words: Sequence[str]) -> list[str]:
    """A sentence for each table. A place is some code with its variables; of many columns, those like `words` stay."""
    sentences: dict[int, str] = {}
    for code, variables in places:
        for name, value in _named_in(code, variables):
            if id(value) not in sentences and (table := _kind_and_columns(value)):
                kind, columns = table
                sentences[id(value)] = f"{name} is a {kind} with {_listed(columns, words)}."
    return list(sentences.values())[:_MOST_TABLES]


def _named_in(code: str, variables: Mapping[str, Any]) -> Iterator[tuple[str, Any]]:
    for dotted in dict.fromkeys(_DOTTED_NAME.findall(code)):
        name, *attributes = dotted.split(".")
        value = variables.get(name)
        yield name, value
        for attribute in attributes:  # As in self.df. Looked up so that no property runs.
            name, value = f"{name}.{attribute}", inspect.getattr_static(value, attribute, None)
            yield name, value


def _kind_and_columns(value: Any) -> tuple[str, list[tuple[object, object]]] | None:
    """The columns are names and types. None is for what is no table."""
    with suppress(Exception):  # A lazy table's plan may be the very fault.
        if is_a(value, "pandas", "DataFrame"):
            return "pandas DataFrame", list(value.dtypes.items())
        for kind in ("DataFrame", "LazyFrame"):
            if is_a(value, "polars", kind):
                return f"polars {kind}", list(value.collect_schema().items())
        if is_a(value, "pyspark.sql", "DataFrame") or is_a(value, "pyspark.sql.connect.dataframe", "DataFrame"):
            return "pyspark DataFrame", list(value.dtypes)
    return None


def _listed(columns: list[tuple[object, object]], words: Sequence[str]) -> str:
    if not columns:
        return "no columns"
    lead = "the columns"
    if len(columns) > _MOST_COLUMNS:
        lead, names = f"{len(columns):,} columns, among them", [str(name).lower() for name, _ in columns]
        likely = {name for word in words for name in difflib.get_close_matches(word.lower(), names)}
        columns = sorted(columns, key=lambda column: str(column[0]).lower() not in likely)[:_MOST_COLUMNS]
    return f"{lead} {', '.join(f'{name!r} ({kind})' for name, kind in columns)}"
