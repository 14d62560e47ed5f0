"""The value of a name, an attribute or a column, where reading it runs none of the user's code."""

import ast
import builtins
import inspect
from collections.abc import Mapping
from typing import Any

from jupyter_llm.notebook.fixing.source import text_of
from jupyter_llm.templating.tables import column_names, is_frame, is_lazy, table_kind

UNKNOWN: Any = object()


def look_up(node: ast.AST, variables: Mapping[str, Any]) -> Any:
    """`UNKNOWN` for whatever would have to be computed."""
    match node:
        case ast.Constant(value):
            return value
        case ast.Name(name):
            return variables.get(name, vars(builtins).get(name, UNKNOWN))
        case ast.Attribute(parent, name) if (owner := look_up(parent, variables)) is not UNKNOWN:
            found = inspect.getattr_static(owner, name, UNKNOWN)
            if found is UNKNOWN:
                return column_of(owner, name)
            is_computed = hasattr(type(found), "__get__") and not inspect.isfunction(found)
            return UNKNOWN if is_computed else found
        case ast.Subscript(parent, key):
            owner, name = look_up(parent, variables), text_of(key) or look_up(key, variables)
            if type(name) is str:
                return owner.get(name, UNKNOWN) if type(owner) is dict else column_of(owner, name)
    return UNKNOWN


def column_of(table: Any, name: str) -> Any:
    return table[name] if is_frame(table) and not is_lazy(table) and name in table.columns else UNKNOWN


def columns_of(table: Any) -> list[str] | None:
    """Those that a string selects. None for what is no table, or has a broken plan."""
    if not is_frame(table):
        return None
    try:
        names = column_names(table)
    except Exception:  # A lazy table's library decides what a broken plan raises.
        return None
    firsts = (name[0] if isinstance(name, tuple) and name else name for name in names)
    return list(dict.fromkeys(name for name in firsts if isinstance(name, str)))


def index_names(table: Any) -> list[str]:
    return [name for name in table.index.names if name] if str(table_kind(table)).startswith("pandas") else []
