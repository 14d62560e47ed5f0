"""Whether proposed code parses, and whether its names and columns exist."""

import ast
import builtins
import warnings
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from jupyter_llm.notebook.fixing.column_checks import ColumnCheck
from jupyter_llm.notebook.fixing.scopes import bound_in, set_by
from jupyter_llm.notebook.fixing.source import called_name, parse_cell, without_magics
from jupyter_llm.notebook.fixing.spelling import nearest

_FUNCTIONS = (ast.FunctionDef, ast.AsyncFunctionDef, ast.Lambda)


@dataclass(frozen=True)
class CodeCheck:
    variables: Mapping[str, Any]
    kept: Collection[str] = ()
    """The tables that the code is to work on, and so must not make anew."""
    failed: str | None = None
    """The cell that the code is to replace."""

    def problems(self, code: str) -> list[str]:
        """A sentence for each, which suits the model and the user alike. What cannot be told passes."""
        if problem := _syntax_problem(code):
            return [problem]
        if (tree := parse_cell(code)) is None:
            return []
        try:
            found = [*self._unchanged(code, tree), *self._undefined(tree)]
            return list(dict.fromkeys([*found, *ColumnCheck(self.variables).problems(tree)]))
        except RecursionError:  # The tree is too deep to walk.
            return []

    def without_made_up_data(self, code: str) -> tuple[str, list[str]]:
        """The code less the lines that would replace a `kept` table, as small models like to, and those tables."""
        tree, old, lines = parse_cell(code), parse_cell(self.failed or ""), code.split("\n")
        own = {name for each in (old.body if old else ()) if _makes_a_table(each) for name in set_by(each)}
        replaced: list[str] = []
        for each in reversed(tree.body if tree else ()):
            read = {node.id for node in ast.walk(each) if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Load)}
            names = [name for name in set_by(each) - own - read if name in self.kept]
            first, last = each.lineno - 1, each.end_lineno or each.lineno
            if names and _makes_a_table(each) and ";" not in lines[first] + lines[last - 1]:
                has_comment = first > 0 and lines[first - 1].startswith("#")
                del lines[first - has_comment : last]
                replaced[:0] = names
        return "\n".join(lines).strip("\n"), replaced

    def repeats_failure(self, code: str) -> bool:
        """But for comments, layout, prints, and imports of what is imported already."""
        if self.failed is None:
            return False
        one, other = parse_cell(code), parse_cell(self.failed)
        return self._gist(one) == self._gist(other) != [] if one and other else code.strip() == self.failed.strip()

    def _gist(self, tree: ast.Module) -> list[str]:
        def is_idle(each: ast.stmt) -> bool:
            match each:
                case ast.Import() | ast.ImportFrom():
                    return bound_in(each) <= self.variables.keys()
                case ast.Expr(ast.Call(ast.Name("print"), [ast.Name()])):
                    return True
            return False

        return [ast.dump(each) for each in tree.body if not is_idle(each)]

    def _unchanged(self, code: str, tree: ast.Module) -> Iterator[str]:
        if self.repeats_failure(code):
            yield "It is the same as the cell that failed."
        elif self.failed and (old := parse_cell(self.failed)):
            assignments = [each for each in old.body if isinstance(each, ast.Assign)]
            if lost := sorted(set_by(assignments[-1]) - bound_in(tree) - self.variables.keys()) if assignments else []:
                yield f"It does not set {lost[0]}, as the cell did."

    def _undefined(self, tree: ast.Module) -> Iterator[str]:
        if "*" in (everywhere := bound_in(tree)):
            return
        known = {*self.variables, *vars(builtins), "display", "get_ipython"}
        for statement in tree.body:
            # A plain statement reads before it binds. A loop may do either first, and a function runs later.
            inner = bound_in(statement.value if isinstance(statement, ast.Assign | ast.AugAssign) else statement)
            is_deferred = any(isinstance(each, _FUNCTIONS) for each in ast.walk(statement))
            updated = statement.target if isinstance(statement, ast.AugAssign) else None
            for name in (each for each in ast.walk(statement) if isinstance(each, ast.Name)):
                is_read = isinstance(name.ctx, ast.Load) or name is updated
                if is_read and name.id not in known and name.id not in (everywhere if is_deferred else inner):
                    near = nearest(name.id, (each for each in self.variables if isinstance(each, str)))
                    yield f"{name.id} is not defined." + (f" The nearest is {near.name}." if near else "")
            known |= bound_in(statement)


def _syntax_problem(code: str) -> str | None:
    """The compiler finds what the parser lets pass, such as a `return` outside a function. Its result is dropped."""
    try:
        with warnings.catch_warnings(action="ignore"):
            compile(without_magics(code), "<proposal>", "exec", ast.PyCF_ALLOW_TOP_LEVEL_AWAIT, dont_inherit=True)
    except SyntaxError as error:
        return f"It is not valid Python: {error.msg}, in line {error.lineno or 1}."
    except (ValueError, RecursionError, MemoryError):
        return "It is not valid Python."
    return None


def _makes_a_table(statement: ast.stmt) -> bool:
    name = called_name(statement.value) if isinstance(statement, ast.Assign) else ""
    return name in ("DataFrame", "createDataFrame") or name.startswith("read_")
