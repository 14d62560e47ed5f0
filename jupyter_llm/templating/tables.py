"""The kind, the columns and the first rows of a pandas, Polars or Spark table."""

import re
from collections.abc import Callable, Sequence
from typing import Any

from jupyter_llm.common.objects import is_a
from jupyter_llm.common.texts import is_null
from jupyter_llm.templating.samples import brief

MOST_COLUMNS = 40
_KINDS = {
    ("pandas", "DataFrame"): "pandas DataFrame",
    ("pandas", "Series"): "pandas Series",
    ("polars", "DataFrame"): "Polars DataFrame",
    ("polars", "Series"): "Polars Series",
    ("polars", "LazyFrame"): "Polars LazyFrame",
    ("pyspark.sql", "DataFrame"): "Spark DataFrame",
    ("pyspark.sql.connect.dataframe", "DataFrame"): "Spark DataFrame",
}
# The long texts of the first rows share these characters.
_CHARACTERS, _SHORTEST_CUT = 8000, 60
_LONGEST_QUESTION = 1000


def table_kind(value: object) -> str | None:
    """Such as "pandas DataFrame", or None for what is no table or Series."""
    return next((kind for place, kind in _KINDS.items() if is_a(value, *place)), None)


def is_lazy(table: object) -> bool:
    """Whether it is a plan, whose rows would have to be computed."""
    return table_kind(table) in ("Polars LazyFrame", "Spark DataFrame")


def is_series(value: object) -> bool:
    return table_kind(value) in ("pandas Series", "Polars Series")


def is_frame(value: object) -> bool:
    return table_kind(value) is not None and not is_series(value)


def column_names(table: Any) -> list[Any]:
    return list(table.collect_schema() if is_a(table, "polars", "LazyFrame") else table.columns)


def column_types(table: Any, places: Sequence[int]) -> list[str]:
    if is_a(table, "polars", "LazyFrame"):
        types = table.collect_schema().dtypes()
    elif is_lazy(table):
        types = [kind for _, kind in table.dtypes]
    else:
        types = list(table.dtypes)
    return [str(types[place]) for place in places]


def shown_columns(names: Sequence[Any], question: str = "") -> list[int]:
    """The positions of the columns to show. Of a wide table, those that `question` nearly names are among them."""
    if len(names) <= MOST_COLUMNS:
        return list(range(len(names)))
    from rapidfuzz import fuzz, process

    lowered, question = [str(name).lower() for name in names], question[:_LONGEST_QUESTION].lower()
    words = set(re.findall(r"\w+", question))
    close = {process.extractOne(word, lowered, scorer=fuzz.ratio, score_cutoff=75) for word in words}
    near = {found[0] for found in close if found}
    ranks = [(name not in words and not (" " in name and name in question), name not in near) for name in lowered]
    return sorted(sorted(range(len(names)), key=ranks.__getitem__)[:MOST_COLUMNS])


def first_rows(table: Any, count: int, places: Sequence[int]) -> Any:
    """A pandas or Polars DataFrame. Only these rows of a lazy table are computed."""
    if is_a(table, "pandas", "DataFrame"):
        return table.iloc[:count, list(places)]
    if table_kind(table) == "Spark DataFrame":
        import pandas as pd

        names = table.columns
        rows = [[row[place] for place in places] for row in table.take(count)]
        return pd.DataFrame(rows, columns=[names[place] for place in places], dtype=object)
    head = table.head(count)
    return (head.collect() if is_lazy(head) else head)[:, list(places)]


def as_csv(table: Any) -> str:
    if is_a(table, "polars", "DataFrame"):
        # Its writer takes no nested values.
        text: str = _with_texts(table, str, lambda dtype: dtype.is_nested()).write_csv()
    else:
        only_row_numbers = table.index.names == [None] and table.index.dtype.kind == "i"
        text = table.to_csv(index=not only_row_numbers, lineterminator="\n")
    return text.removesuffix("\n")


def as_short_csv(head: Any) -> tuple[str, bool]:
    """A few rows as CSV of a bounded length, and whether any cell had to be shortened."""
    texts: list[str] = []

    def text_of(cell: Any) -> str:
        has_items = not isinstance(cell, str) and hasattr(cell, "__len__")
        texts.append(brief(cell) if has_items else str(cell))
        return texts[-1]

    head = _with_texts(head, text_of, _may_be_long)
    longest = max(_SHORTEST_CUT, _CHARACTERS // max(1, sum(len(text) > _SHORTEST_CUT for text in texts)))
    is_cut = any(len(text) > longest or text.endswith(("...]", "...}", "...)")) for text in texts)
    head = _with_texts(head, lambda text: text if len(text) <= longest else f"{text[:longest]}…", _may_be_long)
    return as_csv(head), is_cut


def _may_be_long(dtype: Any) -> bool:
    if hasattr(dtype, "kind"):
        return dtype.kind not in "biufcmM"
    return not (dtype.is_numeric() or dtype.is_temporal() or str(dtype) == "Boolean")


def _with_texts(table: Any, text_of: Callable[[Any], str], is_wanted: Callable[[Any], bool]) -> Any:
    """A copy in which the columns of the wanted types hold text."""

    def texts(column: Any) -> list[str | None]:
        return [None if is_null(cell) else text_of(cell) for cell in column.to_list()]

    if is_a(table, "polars", "DataFrame"):
        return table.with_columns([type(each)(each.name, texts(each)) for each in table if is_wanted(each.dtype)])
    table = table.copy()
    for place, dtype in enumerate(table.dtypes):
        if is_wanted(dtype):
            table.isetitem(place, texts(table.iloc[:, place]))
    return table
