"""Reading and editing a cell's source."""

import ast
import re
from collections.abc import Iterator, Mapping
from typing import TypeVar

from jupyter_llm.templating.expressions import parse_python

Node = TypeVar("Node", bound=ast.expr | ast.keyword)

_TIMED = re.compile(r"^([ \t]*)%time ", re.MULTILINE)
_MAGIC = re.compile(r"^([ \t]*(?:[\w, ]+= *)?)(?:%%?[A-Za-z]|![^=\n]).*", re.MULTILINE)


def without_magics(code: str) -> str:
    """Python in which all but IPython's own lines keep their positions."""
    return code if parse_python(code) else _MAGIC.sub(r"\1...", _TIMED.sub(r"\1pass; ", code))


def parse_cell(code: str) -> ast.Module | None:
    tree = parse_python(without_magics(code))
    return tree if isinstance(tree, ast.Module) else None


def text_of(node: ast.AST | None) -> str | None:
    """The value of a string literal."""
    return node.value if isinstance(node, ast.Constant) and isinstance(node.value, str) else None


def called_name(node: ast.AST | None) -> str:
    """Of a call's function or method, without what stands before its last dot. Empty for any other node."""
    function = getattr(node, "func", None)
    return str(getattr(function, "attr", None) or getattr(function, "id", ""))


def literals_in(node: ast.AST) -> Iterator[ast.Constant]:
    return (each for each in ast.walk(node) if isinstance(each, ast.Constant) and isinstance(each.value, str))


def literal_like(old: str, text: str) -> str:
    """A literal of the text, in the same quotes as `old` where it can be."""
    return f'"{repr(text)[1:-1]}"' if old.endswith('"') and '"' not in text else repr(text)


def edited(code: str, edits: Mapping[Node, str]) -> str:
    """The code with new text for some nodes, none of which holds another."""
    data = code.encode()  # A node's columns count bytes.
    starts = [0, *(found.end() for found in re.finditer(rb"\r\n?|\n", data))]
    for node in sorted(edits, key=lambda each: (each.lineno, each.col_offset), reverse=True):
        start = starts[node.lineno - 1] + node.col_offset
        stop = starts[(node.end_lineno or node.lineno) - 1] + (node.end_col_offset or 0)
        data = data[:start] + edits[node].encode() + data[stop:]
    return data.decode()
