"""Following tables through code, to find the columns that it asks for in vain.

A table is followed only through steps that keep its columns. After any other, nothing is said of it.
"""

import ast
import builtins
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

from jupyter_llm.common.objects import is_a
from jupyter_llm.common.reporting import listed
from jupyter_llm.notebook.fixing.lookup import columns_of, index_names
from jupyter_llm.notebook.fixing.scopes import bound_in
from jupyter_llm.notebook.fixing.source import called_name, literals_in, text_of
from jupyter_llm.notebook.fixing.spelling import nearest
from jupyter_llm.templating.tables import shown_columns, table_kind

_KEEP_COLUMNS = {
    *("astype", "copy", "drop_duplicates", "drop_nulls", "dropna", "fillna", "filter", "head", "limit"),
    *("nlargest", "nsmallest", "orderBy", "query", "sample", "sort", "sort_index", "sort_values", "tail", "where"),
}
_GROUPING = {"groupby", "group_by", "groupBy"}
_SORTING = {"orderBy", "sort", "sort_values"}
_NAME_COLUMNS_FIRST = {*_GROUPING, *_SORTING, "drop_duplicates", "explode", "select", "set_index"}
_COLUMN_KEYWORDS = {"by", "subset", "on", "left_on", "id_vars", "value_vars", "x", "y"}
_MORE_KEYWORDS = {"drop": {"columns"}, "nlargest": {"columns"}, "nsmallest": {"columns"}}
_MORE_KEYWORDS |= {name: {"index", "columns", "values"} for name in ("pivot", "pivot_table")}
_TAKE_EXPRESSIONS = {"agg", "filter", "select", "sort", "where", "with_columns", "withColumn", *_GROUPING}


class _Table(NamedTuple):
    name: str
    value: Any
    columns: list[str]
    is_grouped: bool = False


class ColumnCheck:
    def __init__(self, variables: Mapping[str, Any]) -> None:
        self._variables = variables
        self._tables: dict[str, _Table | None] = {}
        self._made: set[str] = set()
        """Columns that the code has added to any table, as two names may hold the same one."""

    def problems(self, tree: ast.Module) -> Iterator[str]:
        for statement in tree.body:
            is_plain = isinstance(statement, ast.Assign | ast.AugAssign | ast.Expr)
            value = getattr(statement, "value", None) if is_plain else None
            # A comprehension's or a function's own variables hide the notebook's.
            self._tables |= dict.fromkeys(bound_in(value or statement))
            if not is_plain:
                self._note_changes(statement)
            if not any(isinstance(each, ast.Try) for each in ast.walk(statement)):
                yield from self._problems_in(statement)
            if is_plain:
                result = self._table(value) if isinstance(statement, ast.Assign) else None
                self._note_changes(statement)
                self._tables |= dict.fromkeys(bound_in(statement))
                targets = getattr(statement, "targets", ())
                self._tables |= {each.id: result for each in targets if isinstance(each, ast.Name)}

    def _problems_in(self, statement: ast.stmt) -> Iterator[str]:
        tests = [each for each in ast.walk(statement) if isinstance(each, ast.Compare)]
        guarded = {text_of(each.left) for each in tests if isinstance(each.ops[0], ast.In | ast.NotIn)}
        for node in ast.walk(statement):
            for table, name, noun in self._asked_for(node):
                if not self._has(table, name) and name not in guarded:
                    yield _lacks(table, name, noun)

    def _has(self, table: _Table, name: str) -> bool:
        if table_kind(table.value) == "Spark DataFrame":  # It ignores case, and reads a.b and *.
            known = [each.lower() for each in (*table.columns, *self._made)]
            return "*" in name or not {name.lower(), name.lower().strip("`").partition(".")[0]}.isdisjoint(known)
        return name in table.columns or name in self._made or name == "*" or name.startswith("^")

    def _asked_for(self, node: ast.AST) -> Iterator[tuple[_Table, str, str]]:
        match node:
            case ast.Subscript(ast.Attribute(owner, "loc" | "at"), ast.Tuple([_, key]), ast.Load()):
                table = self._table(owner)
                # With several levels, the second key may be a row's too.
                if table and is_a(table.value, "pandas", "DataFrame") and table.value.index.nlevels == 1:
                    yield from ((table, name, "column") for name in _names(key))
            case ast.Subscript(owner, key, ast.Load()) if table := self._table(owner):
                yield from ((table, name, "column") for name in _names(key))
            case ast.Attribute(owner, name, ast.Load()) if (table := self._table(owner)) and not table.is_grouped:
                if not hasattr(type(table.value), name) and name not in getattr(table.value, "__dict__", ()):
                    yield table, name, "column or method"
            case ast.Call(ast.Attribute(owner, method)) if table := self._table(owner):
                names = _named_by(node, method, table.is_grouped)
                yield from ((table, name, "column") for name in names if name not in index_names(table.value))

    def _table(self, node: ast.AST | None) -> _Table | None:
        match node:
            case ast.Name(name):
                if name not in self._tables:
                    columns = columns_of(value := self._variables.get(name))
                    self._tables[name] = None if columns is None else _Table(name, value, columns)
                return self._tables[name]
            case ast.Subscript(ast.Attribute(owner, "loc") | owner, key) if _is_mask(key):
                return self._table(owner)
            case ast.Call(ast.Attribute(owner, method)) if (table := self._table(owner)) and not table.is_grouped:
                if method in _GROUPING:
                    return table._replace(is_grouped=True)
                return table if method in _KEEP_COLUMNS else None
        return None

    def _note_changes(self, statement: ast.stmt) -> None:
        for node in ast.walk(statement):
            match node:
                case ast.Subscript(owner, key, ast.Store()):
                    column = key.elts[-1] if isinstance(key, ast.Tuple) and key.elts else key
                    self._made.update(names := _names(column))
                    if not names:
                        self._lose(owner)
                case ast.Attribute(owner, _, ast.Store()):
                    self._lose(owner)
                case ast.Call(ast.Attribute(owner, method), _, keywords):
                    if method in ("insert", "insert_column", "pipe") or any(each.arg == "inplace" for each in keywords):
                        self._lose(owner)
                case ast.Call(ast.Name(function)) if function not in vars(builtins):  # It may add columns.
                    self._lose(node)

    def _lose(self, node: ast.AST) -> None:
        """The tables in it may have any columns from now on, under whatever names."""
        lost = [table.value for each in ast.walk(node) if isinstance(each, ast.Name) and (table := self._table(each))]
        for name, table in self._tables.items():
            self._tables[name] = None if table and any(table.value is each for each in lost) else table


def _is_mask(node: ast.expr) -> bool:
    return isinstance(node, ast.Compare) or isinstance(getattr(node, "op", None), ast.BitAnd | ast.BitOr | ast.Invert)


def _names(node: ast.AST) -> list[str]:
    items = node.elts if isinstance(node, ast.List) else [node]
    return [name for item in items if (name := text_of(item)) is not None]


def _named_by(call: ast.Call, method: str, is_grouped: bool) -> Iterator[str]:
    if any(each.arg in ("errors", "axis") for each in call.keywords):
        return
    if method in _TAKE_EXPRESSIONS:
        for node in (each for part in (*call.args, *call.keywords) for each in ast.walk(part)):
            if called_name(node) == "col":
                yield from (str(literal.value) for literal in literals_in(node))
    if is_grouped:
        return
    if method in _NAME_COLUMNS_FIRST or method in ("nlargest", "nsmallest"):
        yield from (name for argument in call.args[: 2 if method[0] == "n" else 1] for name in _names(argument))
    if method not in ("assign", "with_columns", "select", "apply", "pipe", "join"):
        wanted = _COLUMN_KEYWORDS | _MORE_KEYWORDS.get(method, set())
        yield from (name for each in call.keywords if each.arg in wanted for name in _names(each.value))


def _lacks(table: _Table, name: str, noun: str) -> str:
    methods = dir(type(table.value)) if noun != "column" else []
    if near := nearest(name, [*table.columns, *methods]):
        return f"{table.name} has no {noun} {name!r}. The nearest is {near.name!r}."
    columns = [repr(table.columns[place]) for place in shown_columns(table.columns, name)]
    return f"{table.name} has no {noun} {name!r}. Its columns are {listed(columns, 20)}."
