"""Lengths and shapes that do not agree."""

import ast
import re
from collections.abc import Iterator
from typing import Any

from jupyter_llm.common.objects import is_a
from jupyter_llm.common.reporting import counted
from jupyter_llm.notebook.fixing.failure import Cause, Failure
from jupyter_llm.templating.tables import is_lazy, table_kind

_SIZES = re.compile(
    r"[Ll]ength|[Ss]hape|dimension|out.of.(bounds|range)|values to unpack|numbers of samples|same size|"
    r"columns passed|identically-labeled|Bin labels"
)
_MOST_SIZES = 6


def sizes(failure: Failure) -> Iterator[Cause]:
    if not isinstance(failure.error, ValueError | IndexError) and "ShapeError" not in failure.message:
        return
    if not _SIZES.search(failure.message):
        return
    found = {name: size for name, value in failure.values.items() if (size := _size(value))}
    for node in ast.walk(failure.statement):
        if isinstance(node, ast.List) and not any(isinstance(each, ast.Starred) for each in node.elts):
            found[ast.unparse(node)[:60]] = counted(len(node.elts), "item")
    if found:
        fact = "; ".join(f"{name} has {size}" for name, size in list(found.items())[:_MOST_SIZES])
        yield Cause(f"{fact}.", _advice(failure))


def _size(value: Any) -> str | None:
    if is_a(value, "numpy", "ndarray"):
        return f"the shape {value.shape}"
    if table_kind(value) and not is_lazy(value):
        rows, *columns = value.shape
        return " and ".join([counted(rows, "row"), *(counted(count, "column") for count in columns)])
    return counted(len(value), "item") if type(value) in (list, tuple) else None


def _advice(failure: Failure) -> str:
    if isinstance(failure.error, IndexError):
        return "Positions count from 0, so the last is one less than the length, or -1."
    arrays = {name: value.shape for name, value in failure.values.items() if is_a(value, "numpy", "ndarray")}
    rows = {shape[0] for shape in arrays.values() if len(shape) == 2}
    if "broadcast" in failure.message and (flat := [name for name in arrays if arrays[name] in zip(rows)]):
        return f"For one value to each row, write {flat[0]}[:, None]."
    return ""


FINDERS = (sizes,)
