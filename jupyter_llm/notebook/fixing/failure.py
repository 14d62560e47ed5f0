"""What a traceback still holds: the expression that failed, and the values that it worked on."""

import ast
import linecache
import re
import traceback
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from itertools import islice
from types import TracebackType
from typing import Any

from jupyter_llm.notebook.fixing.lookup import UNKNOWN, column_of, columns_of, look_up
from jupyter_llm.notebook.fixing.source import Node, edited, literals_in, parse_cell
from jupyter_llm.notebook.fixing.steps import Step, own_places, own_steps, places_from
from jupyter_llm.templating.tables import is_frame, table_kind

# A library's message may hold a whole column or a query's plan.
_LONGEST_MESSAGE = 500


@dataclass(frozen=True)
class Cause:
    fact: str
    advice: str = ""
    fix: str | None = None
    """The corrected cell, where the cause leaves no choice."""


class Failure:
    def __init__(self, code: str, error: BaseException, namespace: Mapping[str, Any]) -> None:
        self.code, self.error, self.namespace = code.strip(), error, namespace
        message = "".join(traceback.format_exception_only(error)).strip()
        self.message = message if len(message) <= _LONGEST_MESSAGE else f"{message[:_LONGEST_MESSAGE]}…"
        self.steps = own_steps(error, namespace)
        places = list(own_places(error, namespace))
        self._step = Step(places[-1]) if places else None
        self.variables = self._step.variables if self._step else namespace
        lines = linecache.getlines(places[-1].tb_frame.f_code.co_filename) if places else []
        self._source = "".join(lines) or self.code
        self.tree = parse_cell(self._source) or ast.Module([], [])
        """Of the cell or the file in which it failed."""
        around = _nodes_around(self.tree, places[-1]) if places else []
        self.node: ast.AST = around[-1] if around else self.tree
        """The very call, look-up or operation."""
        self.statement: ast.AST = next((each for each in around if not _has_block(each)), self.node)
        """The statement that holds it, or the expression in the first line of an `if` or a loop."""

    def source_of(self, node: ast.AST) -> str:
        return ast.get_source_segment(self._source, node) or ast.unparse(node)

    def look_up(self, node: ast.AST) -> Any:
        return look_up(node, self.variables)

    @cached_property
    def values(self) -> dict[str, Any]:
        """By their code: what the statement names, with the columns that it names by a string."""
        nodes = [each for each in ast.walk(self.statement) if isinstance(getattr(each, "ctx", None), ast.Load)]
        nodes.sort(key=lambda each: (getattr(each, "lineno", 0), getattr(each, "col_offset", 0)))
        found = {ast.unparse(each): value for each in nodes if (value := self.look_up(each)) is not UNKNOWN}
        for name, table in list(found.items()):
            for word in (str(literal.value) for literal in literals_in(self.statement)):
                if f"{name}.{word}" not in found and (column := column_of(table, word)) is not UNKNOWN:
                    found[f"{name}[{word!r}]"] = column
        return found

    @cached_property
    def receiver(self) -> Any:
        """The table or Series whose method failed, which may be a step of a chain that no variable holds."""
        places = places_from(self._step.place.tb_next if self._step else None)
        owners = (place.tb_frame.f_locals.get("self") for place in islice(places, 3))
        return next((each for each in map(_table_behind, owners) if table_kind(each)), UNKNOWN)

    @cached_property
    def tables(self) -> dict[str, Any]:
        """By name: the `receiver`, and the other tables that the statement names."""
        named = {name: value for name, value in self.values.items() if is_frame(value)}
        if not is_frame(self.receiver):
            return named
        return {next((name for name in named if named[name] is self.receiver), "The table"): self.receiver} | named

    @cached_property
    def all_columns(self) -> set[str]:
        """Those of every table that the statement or the cell names."""
        named = map(self.namespace.get, re.findall(r"\w+", self.code))
        return {name for table in (*self.tables.values(), *named) for name in columns_of(table) or ()}

    def rewritten(self, edits: Mapping[Node, str]) -> str | None:
        """The cell with new text for some nodes. A function from an earlier cell is defined again above it."""
        first = min(node.lineno for node in edits) - 1
        last = max(node.end_lineno or node.lineno for node in edits)
        old, new = self._source.split("\n"), edited(self._source, edits).split("\n")
        before, after = "\n".join(old[first:last]), "\n".join(new[first : last + len(new) - len(old)])
        for code in self._editable():
            # Only whole lines are matched, and the cell's last one has lost its trailing spaces.
            fixed, count = re.subn(rf"(?m)^{re.escape(before.rstrip())} *$", lambda _: after.rstrip(), code)
            if count:
                return fixed
        return None

    def _editable(self) -> Iterator[str]:
        yield self.code
        if self._step and self._step.source and self._step.place.tb_frame.f_globals is self.namespace:
            code = self._step.place.tb_frame.f_code
            if code.co_qualname == code.co_name:
                yield f"{self._step.source}\n\n{self.code}"


def _nodes_around(tree: ast.Module, place: TracebackType) -> list[ast.AST]:
    """From the outermost statement down to the node of the instruction that failed."""
    line, end_line, column, end_column = next(islice(place.tb_frame.f_code.co_positions(), place.tb_lasti // 2, None))
    if line is None or end_line is None or column is None or end_column is None:
        return []
    return [
        node
        for node in ast.walk(tree)
        if isinstance(node, ast.expr | ast.stmt)
        and (node.lineno, node.col_offset) <= (line, column)
        and (node.end_lineno or 0, node.end_col_offset or 0) >= (end_line, end_column)
    ]


def _table_behind(owner: Any) -> Any:
    """pandas' groupby and `.loc` keep their table as `obj`."""
    is_helper = type(owner).__module__.startswith("pandas.") and not table_kind(owner)
    return getattr(owner, "obj", None) if is_helper else owner


def _has_block(node: ast.AST) -> bool:
    return isinstance(node, ast.stmt) and (hasattr(node, "body") or hasattr(node, "cases"))
