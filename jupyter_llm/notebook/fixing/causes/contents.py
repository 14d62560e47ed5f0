"""Cells whose values or types do not suit what was done with them."""

import ast
import re
from collections.abc import Iterator
from itertools import permutations
from typing import Any

from jupyter_llm.common.objects import is_a
from jupyter_llm.common.reporting import listed
from jupyter_llm.notebook.fixing.causes.text_columns import MOST_ROWS, TextColumn
from jupyter_llm.notebook.fixing.failure import Cause, Failure
from jupyter_llm.notebook.fixing.lookup import UNKNOWN, column_of, columns_of
from jupyter_llm.notebook.fixing.source import literals_in, text_of
from jupyter_llm.templating.samples import brief
from jupyter_llm.templating.tables import MOST_COLUMNS, is_series

_NO_NUMBER = re.compile(
    r"[Cc]ould not convert string|invalid literal for int|Unable to parse string|conversion from `str` to `[fiu]\d"
)
_NO_DATE = re.compile(
    r"time data |DateParseError|datetime string format|unconverted data|out of range for month|from `str` to `date"
)
_NULLS = re.compile(r"NaN|non-finite|\bNA\b|NAType|NoneType|'float' object")
_WRONG_TYPE = re.compile(r"TypeError|UFunc|\.(dt|str) accessor|InvalidOperationError|SchemaError|ComputeError")
_KEYS_DIFFER = re.compile(r"trying to merge on|incompatible merge keys|datatypes of join keys")
_SHOWN = 3


def merge_keys(failure: Failure) -> Iterator[Cause]:
    if not _KEYS_DIFFER.search(failure.message):
        return
    words = re.findall(r"for key '(.*?)'", failure.message) or [str(each.value) for each in literals_in(failure.node)]
    found = ((name, word, column_of(table, word)) for name, table in failure.tables.items() for word in words)
    keys = [(name, word, key) for name, word, key in found if key is not UNKNOWN]
    named = {f"{name}[{word!r}]": key for name, word, key in keys} if len(keys) > 1 else _columns(failure)
    described = [f"{name} is {key.dtype} ({_some(key.head(_SHOWN).to_list())})" for name, key in named.items()]
    advice = "Convert one of them to the other's type, before the merge."
    for (name, word, key), (_, _, other) in permutations(keys, 2):
        if is_a(key, "pandas", "Series") and other.dtype.kind in "iufM" and TextColumn(name, key).converts_whole():
            advice = f"Write {name}.astype({{{word!r}: {str(other.dtype)!r}}}) in place of {name}."
    yield Cause(f"The keys' types differ: {'; '.join(described)}.", advice)


def unconverted_cells(failure: Failure) -> Iterator[Cause]:
    wants_dates = bool(_NO_DATE.search(failure.message))
    if not wants_dates and not _NO_NUMBER.search(failure.message):
        return
    for name, column in _columns(failure, or_all=True).items():
        texts = TextColumn(name, column)
        bad = texts.no_dates(_date_format(failure)) if wants_dates else texts.no_numbers()
        different = list(dict.fromkeys(bad))
        if any(each.strip()[:100] in failure.message for each in different[:1000]):
            among = f"its first {MOST_ROWS:,}" if len(column) > MOST_ROWS else f"its {len(column):,}"
            kind = "a date in the expected format" if wants_dates else "a number"
            advice = texts.date_advice(bad) if wants_dates else texts.number_advice()
            fact = f"In {name}, {len(bad):,} of {among} values cannot be read as {kind}: {_some(different)}."
            yield Cause(fact, advice if is_a(column, "pandas", "Series") else "")
        elif "for int" in failure.message and texts.kind == "numbers" and not bad:
            yield Cause(f"{name} holds text with decimals, which int cannot read.", texts.number_advice())


def nulls(failure: Failure) -> Iterator[Cause]:
    if not _NULLS.search(failure.message):
        return
    advice = "Fill them with .fillna(), or drop them with .dropna(), first."
    if re.search("to integer|int\\(\\) argument", failure.message):
        advice = 'The type "Int64" can hold them: use .astype("Int64").'
    elif "mask" in failure.message:
        advice = "Give na=False to the .str method."
    for name, column in _columns(failure, or_all=True).items():
        if is_a(column, "pandas", "Series") and (count := int(column.isna().sum())):
            yield Cause(f"{name} has missing values: {count:,} of {len(column):,}.", advice)


def wrong_types(failure: Failure) -> Iterator[Cause]:
    if not _WRONG_TYPE.search(failure.message):
        return
    columns = {name: each for name, each in _columns(failure).items() if is_a(each, "pandas", "Series")}
    operands = {ast.unparse(each) for each in ast.walk(failure.node) if isinstance(each, ast.expr)}
    columns = {name: each for name, each in columns.items() if name in operands} or columns
    texts = {name: TextColumn(name, column) for name, column in columns.items()}
    added = [each for each in ast.walk(failure.node) if isinstance(each, ast.BinOp) and isinstance(each.op, ast.Add)]
    has_literal = any(text_of(each.left) or text_of(each.right) for each in added)
    joins_text = has_literal or (failure.node in added and any(each.kind == "words" for each in texts.values()))
    for name, column in columns.items():
        holds, text = f"{name} is {column.dtype} ({_some(column.head(_SHOWN).to_list())})", texts[name]
        if (".str accessor" in failure.message or joins_text) and column.dtype.kind != "O":
            yield Cause(f"{holds}, not text.", f"Write {name}.astype(str) in its place.")
        elif text.kind in ("dates", "numbers") and not joins_text:
            advice = text.date_advice(text.no_dates()) if text.kind == "dates" else text.number_advice()
            yield Cause(f"{holds}: its {text.kind} are still text.", advice)


def text_in_a_statistic(failure: Failure) -> Iterator[Cause]:
    match failure.node:
        case ast.Call(ast.Attribute(_, method)) if isinstance(failure.error, TypeError | ValueError):
            table = failure.receiver
            takes_numbers = method in ("mean", "median", "std", "var", "sem", "quantile", "corr", "cov", "sum", "skew")
            if takes_numbers and is_a(table, "pandas", "DataFrame"):
                others = [repr(name) for name, dtype in table.dtypes.items() if dtype.kind not in "biufc"]
                fact = f"{method} needs numbers, and these columns hold none: {listed(others)}."
                yield from [Cause(fact, f"Add numeric_only=True to the call of {method}.")] if others else []


def _columns(failure: Failure, or_all: bool = False) -> dict[str, Any]:
    """The columns that the statement names. Where it names none, `or_all` gives those of its tables."""
    found = {name: value for name, value in failure.values.items() if is_series(value)}
    if found or not or_all:
        return found
    tables = failure.tables.items()
    every = {
        f"{name}[{each!r}]": column_of(it, each)
        for name, it in tables
        for each in (columns_of(it) or [])[:MOST_COLUMNS]
    }
    return {name: column for name, column in every.items() if is_series(column)}


def _date_format(failure: Failure) -> str | None:
    found = re.search(r"format ['\"](.*?)['\"]", failure.message)
    return found[1] if found else None


def _some(values: list[Any]) -> str:
    return ", ".join(map(brief, values[:_SHOWN])) + " and others" * (len(values) > _SHOWN)


FINDERS = (merge_keys, text_in_a_statistic, unconverted_cells, nulls, wrong_types)
