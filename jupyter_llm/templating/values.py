"""How a notebook's objects read inside a prompt. Nothing is shortened without a notice."""

import inspect
import sys
from pathlib import Path
from typing import Any

from jupyter_llm.common.objects import is_a
from jupyter_llm.errors import PromptError
from jupyter_llm.pictures.marks import stand_in
from jupyter_llm.pictures.picture import is_picture
from jupyter_llm.readers.files import text_for_prompt
from jupyter_llm.templating import tables
from jupyter_llm.templating.descriptions import description


def variable_text(value: Any, name: str, question: str = "") -> str:
    """A variable as a prompt's `{name}` gives it. Of a wide table, the columns that `question` names are kept."""
    return described(value, name, question) or as_text(value, "", name)


def described(value: Any, name: str, question: str = "") -> str | None:
    """The description of a table, an array or a large container. None for anything else."""
    return None if is_picture(value) else description(value, name, question)


def as_text(value: Any, spec: str, name: str) -> str:
    """A cell's or a tool's value. `spec` is a format spec, "csv" or "all", and `name` is what the user called it."""
    if tables.table_kind(value) and spec in ("", "csv", "all"):
        return _csv(value, name) if spec else variable_text(value, name)
    if spec not in ("", "all"):
        return format(value, spec)
    if is_picture(value):
        return stand_in(value, name)
    if isinstance(value, Path):
        return text_for_prompt(value)
    if inspect.isfunction(value) or inspect.ismethod(value):
        return _source(value, name)
    if numpy := sys.modules.get("numpy"):
        with numpy.printoptions(threshold=sys.maxsize):
            # These shorten themselves, whatever NumPy is told.
            is_long = is_a(value, "pandas", "Index") or is_a(value, "pandas.api.extensions", "ExtensionArray")
            return str(value.tolist() if is_long else value)
    return str(value)


def _csv(table: Any, name: str) -> str:
    if tables.is_lazy(table):
        collect = "collect" if is_a(table, "polars", "LazyFrame") else "toPandas"
        raise PromptError(
            f"{name} is a {tables.table_kind(table)}, which has no rows yet. Run {name} = {name}.{collect}() first."
        )
    return tables.as_csv(table.to_frame() if tables.is_series(table) else table)


def _source(function: Any, name: str) -> str:
    try:
        return inspect.getsource(function).rstrip("\n")
    except OSError as error:
        raise PromptError(f"The source of {name} is not available. Run the cell that defines it again.") from error
