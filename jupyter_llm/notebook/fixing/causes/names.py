"""Variables, attributes, arguments and files that are not there."""

import ast
import builtins
import inspect
import re
import sys
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import Any

from jupyter_llm.common.objects import is_a
from jupyter_llm.notebook.fixing.causes.columns import in_the_index, respelt
from jupyter_llm.notebook.fixing.failure import Cause, Failure
from jupyter_llm.notebook.fixing.lookup import UNKNOWN, columns_of, index_names
from jupyter_llm.notebook.fixing.scopes import bound_in
from jupyter_llm.notebook.fixing.spelling import nearest
from jupyter_llm.templating.tables import table_kind

_IMPORTS = {
    **{"pd": "import pandas as pd", "np": "import numpy as np", "pl": "import polars as pl"},
    **{"plt": "import matplotlib.pyplot as plt", "sns": "import seaborn as sns", "px": "import plotly.express as px"},
    **{"Path": "from pathlib import Path", "Counter": "from collections import Counter"},
    **{name: f"import {name}" for name in ("csv", "itertools", "json", "math", "os", "random", "re", "sys")},
}
_REMOVED_FROM_PANDAS = {
    "append": "Use pd.concat([first, second], ignore_index=True), where both are DataFrames or both Series.",
    "as_matrix": "Use .to_numpy().",
    "iteritems": "Use .items().",
    "applymap": "Use .map().",
    "ix": "Use .loc for labels, or .iloc for positions.",
    "sort": "Use .sort_values().",
}
_MOST_FILES = 10_000


def missing_name(failure: Failure) -> Iterator[Cause]:
    if not isinstance(failure.error, NameError) or not (name := failure.error.name):
        return
    uses = [each for each in ast.walk(failure.tree) if isinstance(each, ast.Name) and each.id == name]
    is_module = any(isinstance(each, ast.Attribute) and each.value in uses for each in ast.walk(failure.statement))
    if name in _IMPORTS and (is_module or name[0].isupper()):
        head, code = re.split(r"(?<=\n)", failure.code, maxsplit=1) if failure.code[:2] == "%%" else ("", failure.code)
        yield Cause(f"{name} has not been imported.", fix=f"{head}{_IMPORTS[name]}\n{code}")
    elif not is_module and any(name in (columns_of(table) or ()) for table in failure.tables.values()):
        yield Cause(f"There is no variable {name}, but there is such a column.", f"Put it in quotes: {name!r}.")
    elif near := nearest(name, [each for each in (*failure.variables, *vars(builtins)) if isinstance(each, str)]):
        is_plain = near.is_plain and uses and name not in bound_in(failure.tree)
        fix = failure.rewritten(dict.fromkeys(uses, near.name)) if is_plain else None
        yield Cause(f"There is no variable {name}. The nearest is {near.name}.", fix=fix)


def missing_attribute(failure: Failure) -> Iterator[Cause]:
    error, node = failure.error, failure.node
    if not isinstance(error, AttributeError) or not isinstance(node, ast.Attribute) or error.name != node.attr:
        return
    if "accessor" in failure.message:  # It exists, but does not suit the values.
        return
    owner, name, subject = error.obj, node.attr, ast.unparse(node.value)
    lead = failure.source_of(node).removesuffix(name)
    table = lead.rstrip()[:-1]
    kind = table_kind(owner) or ("module" if inspect.ismodule(owner) else type(owner).__name__)
    lacks, columns = f"{subject} is a {kind}, which has no {name}.", columns_of(owner) or []
    if owner is None:
        yield Cause(f"{subject} is None.", "A method that works in place returns None: leave out any inplace=True.")
    elif name in index_names(owner):
        yield in_the_index(name, subject)
    elif name in columns:
        yield Cause(f"A {kind} gives a column only in brackets.", fix=failure.rewritten({node: f"{table}[{name!r}]"}))
    elif kind.startswith("pandas") and name in _REMOVED_FROM_PANDAS:
        yield Cause(f"pandas no longer has {name}.", _REMOVED_FROM_PANDAS[name])
    elif accessor := _accessor_with(owner, name):
        fix = failure.rewritten({node: f"{lead}{accessor}.{name}"})
        yield Cause(f"{subject} is a whole column, so its values' {name} is .{accessor}.{name}.", fix=fix)
    elif is_a(owner, "pandas", "Series") and hasattr(sys.modules["pandas"].DatetimeIndex, name):
        yield Cause(lacks, f"Write pd.to_datetime({subject}).dt.{name}.")
    elif near := nearest(name, [*columns, *_attributes(owner)]):
        is_column = near.name in columns and (not near.name.isidentifier() or kind.startswith("Polars"))
        meant = f"{table}[{near.name!r}]" if is_column else lead + near.name
        yield Cause(
            f"{lacks} The nearest is {near.name}.", fix=failure.rewritten({node: meant}) if near.is_plain else None
        )


def called_attribute(failure: Failure) -> Iterator[Cause]:
    match failure.node:
        case ast.Call(ast.Attribute(_, name) as function, [], []) as call if "is not callable" in failure.message:
            fix = failure.rewritten({call: failure.source_of(function)})
            yield Cause(f"{name} is a value, not a method, so it takes no parentheses.", fix=fix)
        case ast.Subscript(ast.Attribute(_, name)) if re.search(
            "'(method|function)' object is not sub", failure.message
        ):
            yield Cause(f"{name} is a method.", "Call it with parentheses, not square brackets.")


def unknown_argument(failure: Failure) -> Iterator[Cause]:
    found = re.search(r"unexpected keyword argument '(\w+)'", failure.message)
    if not found or not isinstance(call := failure.node, ast.Call):
        return
    given = next((each for each in call.keywords if each.arg == found[1]), None)
    if given is None or (function := _function_of(failure, call)) is UNKNOWN:
        return
    parameters = inspect.signature(function).parameters.values()
    names = [each.name for each in parameters if each.name != "self" and "VAR" not in each.kind.name]
    lacks = f"{function.__name__} has no argument {given.arg}."
    if near := nearest(found[1], names):
        meant = failure.source_of(given).replace(found[1], near.name, 1)
        yield Cause(
            f"{lacks} The nearest is {near.name}.", fix=failure.rewritten({given: meant}) if near.is_plain else None
        )
    else:
        yield Cause(f"{lacks} It takes {', '.join(names)}.")


def missing_file(failure: Failure) -> Iterator[Cause]:
    if not isinstance(failure.error, FileNotFoundError) or not isinstance(given := failure.error.filename, str):
        return
    path = Path(given)
    if not path.parent.is_dir():
        yield Cause(f"There is no folder {path.parent.resolve()}.")
    elif near := nearest(path.name, (each.name for each in islice(path.parent.iterdir(), _MOST_FILES))):
        meant = given.removesuffix(path.name) + near.name
        fix = respelt(failure, {given: meant}) if near.is_plain else None
        yield Cause(f"There is no file {given!r}. The nearest is {meant!r}.", fix=fix)


def _attributes(owner: Any) -> list[str]:
    """As `dir` lists them, but without an object's own `__dir__`."""
    classes = type(owner).__mro__ + (owner.__mro__ if isinstance(owner, type) else ())
    return list(dict.fromkeys([*object.__dir__(owner), *(name for each in classes for name in vars(each))]))


def _accessor_with(owner: Any, name: str) -> str | None:
    """pandas refuses an accessor that does not suit a Series' values."""
    accessors = ("str", "dt", "cat") if is_a(owner, "pandas", "Series") else ()
    return next((each for each in accessors if hasattr(getattr(owner, each, None), name)), None)


def _function_of(failure: Failure, call: ast.Call) -> Any:
    """For a method in a chain, the error's message names the class."""
    named = re.search(r"(\w+)\.(\w+)\(\) got an", failure.message)
    if (function := failure.look_up(call.func)) is UNKNOWN and named:
        classes = (kind for value in failure.values.values() for kind in type(value).__mro__)
        return next((vars(kind).get(named[2], UNKNOWN) for kind in classes if kind.__name__ == named[1]), UNKNOWN)
    return function


FINDERS = (missing_name, missing_attribute, called_attribute, unknown_argument, missing_file)
