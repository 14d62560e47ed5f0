"""A variable as a model should know it: its name, type, shape, columns and a few values."""

import datetime
from collections.abc import Sequence
from contextlib import suppress
from itertools import islice
from types import FunctionType, ModuleType
from typing import Any

from jupyter_llm.common.objects import is_a
from jupyter_llm.common.reporting import counted, reporter
from jupyter_llm.common.texts import shortened
from jupyter_llm.templating import tables
from jupyter_llm.templating.samples import CONTAINERS, FIRST_VALUES, brief, corner_of, fits

_MOST_ROWS, _FEWEST_ROWS, _MOST_CELLS = 10, 3, 200
_MOST_NUMBERS, _MOST_ARRAY_TEXTS = 100, 1000
# A list is often the very material of a prompt, so it is whole unless few contexts could hold it.
_MOST_ITEMS, _MOST_CHARACTERS = 10_000, 1_000_000
_SCALARS = (str, bytes, bool, int, float, complex, type(None), range, datetime.date, datetime.datetime)
# Their objects tell their shape without computing anything, and shorten their own text.
_ARRAY_LIBRARIES = {"numpy": "NumPy", "scipy": "SciPy", "torch": "PyTorch", "pyarrow": "Arrow", "jaxlib": "JAX"}
_ARRAY_LIBRARIES |= {"pandas": "pandas", "xarray": "xarray", "tensorflow": "TensorFlow"}


def headline(value: Any, name: str, question: str = "", *, resolves_plans: bool = False) -> str:
    """One sentence about any variable. It runs none of the user's code, reads no row and never raises.

    Args:
        question: Of a wide table's columns, those that this text names, or nearly names, are listed.
        resolves_plans: Whether to name a lazy table's columns too, for which Spark or Polars may open files.

    Example:
        >>> headline([1, 2, 3], "sizes")
        'sizes is a list of 3 items.'
    """
    kind = tables.table_kind(value) or type(value).__name__
    with suppress(Exception):  # A lazy table's plan may be broken, and another thread may be changing the value.
        if resolves_plans or not tables.is_lazy(value):
            return f"{name} is {_what(value, question)}."
    return f"{name} is {_a(kind)}."


def description(value: Any, name: str, question: str = "") -> str | None:
    """The `headline` and some values, with a notice of what is left out. None if the value's own text will do."""
    if tables.table_kind(value):
        values = _rows(value, name, question)
    elif _array_kind(value):
        values = _array_values(value, name)
    elif isinstance(value, CONTAINERS) and not fits(value, _MOST_ITEMS, _MOST_CHARACTERS):
        reporter().notice(f"{name} is large, so the model sees only how it begins. {{{name}:all}} sends it all.")
        values = f"It begins:\n{brief(value)}"
    else:
        return None
    return f"{headline(value, name, question, resolves_plans=True)}\n{values}"


def _what(value: Any, question: str) -> str:
    kind = tables.table_kind(value)
    if tables.is_series(value):
        named = "" if value.name in (None, "") else f" named {brief(value.name)}"
        return f"a {kind}{named} of {counted(len(value), 'value')} ({value.dtype})"
    if kind:
        names = tables.column_names(value)
        places = tables.shown_columns(names, question)
        types = tables.column_types(value, places)
        columns = ", ".join(f"{brief(names[at])} ({shortened(of, 40)})" for at, of in zip(places, types, strict=True))
        rows = "" if tables.is_lazy(value) else f"{counted(len(value), 'row')} and "
        lead = ", among them " if len(places) < len(names) else ": " if names else ""
        return f"a {kind} with {rows}{counted(len(names), 'column')}{lead}{columns}{_index(value)}"
    if kind := _array_kind(value):
        dtype = f" ({shortened(str(value.dtype), 40)})" if hasattr(value, "dtype") else ""
        return f"{_a(kind)} of shape {tuple(value.shape)}{dtype}"
    if type(value) in _SCALARS or is_a(value, "numpy", "generic"):
        return f"the {type(value).__name__} {brief(value)}" if value is not None else "None"
    if type(value) is dict and (keys := [key for key in islice(value, FIRST_VALUES + 1) if type(key) in _SCALARS]):
        return f"a dict of {counted(len(value), 'item')}, with the keys {brief(keys)[1:-1]}"
    if type(value) in CONTAINERS:
        return f"{_a(type(value).__name__)} of {counted(len(value), 'item')}"
    if type(value) is ModuleType:
        return f"the module {value.__name__}"
    if type(value) is FunctionType:
        code = value.__code__
        return f"a function of ({', '.join(code.co_varnames[: code.co_argcount + code.co_kwonlyargcount])})"
    return "a class" if issubclass(type(value), type) else _a(type(value).__name__)


def _index(table: Any) -> str:
    names = (
        [brief(name) for name in table.index.names if name is not None] if is_a(table, "pandas", "DataFrame") else []
    )
    return f"; its index is {', '.join(names)}" if names else ""


def _a(noun: str) -> str:
    return f"{'an' if noun[:1].lower() in 'aeiou' else 'a'} {noun}"


def _array_kind(value: Any) -> str | None:
    for kind in type(value).__mro__:
        library = _ARRAY_LIBRARIES.get(str(kind.__module__).partition(".")[0])
        if library and hasattr(kind, "shape") and isinstance(value.shape, Sequence) and len(value.shape):
            return f"{library} {'array' if kind.__name__ == 'ndarray' else kind.__name__}"
    return None


def _rows(value: Any, name: str, question: str) -> str:
    is_series, is_lazy = tables.is_series(value), tables.is_lazy(value)
    table = value.head(_MOST_ROWS + 1).to_frame() if is_series else value
    names = tables.column_names(table)
    places = tables.shown_columns(names, question)
    count = min(_MOST_ROWS, max(_FEWEST_ROWS, _MOST_CELLS // max(1, len(places))))
    head = tables.first_rows(table, count + 1, places)
    has_more = len(head) > count
    text, is_cut = tables.as_short_csv(head.head(count))
    parts = [
        has_more and (f"the first {count} rows" if is_lazy else f"the first {count} of {len(value):,} rows"),
        len(places) < len(names) and f"{len(places)} of {len(names):,} columns",
        is_cut and "the start of each long cell",
    ]
    if seen := " and ".join(part for part in parts if part):
        compute = "" if is_series else f" To compute an answer over all rows, use %%llm --table {name}."
        send = "" if is_lazy else f" {{{name}:csv}} sends it all."
        reporter().notice(f"Of {name}, the model sees only {seen}.{compute}{send}")
    return f"Its {f'first {count} ' if has_more else ''}rows:\n{text}"


def _array_values(array: Any, name: str) -> str:
    is_numpy = is_a(array, "numpy", "ndarray")
    if not (is_numpy or is_a(array, "pandas", "Index") or is_a(array, "pandas.api.extensions", "ExtensionArray")):
        reporter().notice(f"Of {name}, the model sees only what print({name}) shows.")
        return f"It prints as:\n{array}"
    most = _MOST_NUMBERS if array.dtype.kind in "biufc" else _MOST_ARRAY_TEXTS
    if array.size <= most and fits(array if is_numpy else array.tolist(), _MOST_ITEMS, _MOST_CHARACTERS):
        return f"Its values:\n{array if is_numpy else array.tolist()}"
    which, text = corner_of(array)
    reporter().notice(f"Of {name}, the model sees only the {which}. {{{name}:all}} sends it all.")
    return f"Its {which}:\n{text}"
