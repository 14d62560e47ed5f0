"""Finding the code in an answer. Nothing here runs any."""

import ast
from typing import Any

from jupyter_llm.templating.expressions import parse_python

_PYTHON = ("python", "py", "python3", "ipython")


def code_in(answer: str, is_repair: bool = False) -> str:
    """Its Python blocks; or else its first block; or else all of it, if that reads as Python.

    A repair often quotes the faulty code first, so only its last block counts.
    """
    if blocks := _blocks(answer, is_repair):
        return "\n\n".join(block.content.rstrip() for block in blocks)
    if not isinstance(tree := parse_python(answer.strip()), ast.Module):
        return ""
    # A word or two of prose parses too.
    is_prose = all(isinstance(each, ast.Expr) and isinstance(each.value, ast.Name) for each in tree.body)
    return "" if is_prose else answer.strip()


def is_other_language(answer: str, is_repair: bool = False) -> bool:
    """Whether its code is marked as something other than Python."""
    return any(_language(block) not in ("", *_PYTHON) for block in _blocks(answer, is_repair))


def _blocks(answer: str, is_repair: bool) -> list[Any]:
    from markdown_it import MarkdownIt

    blocks = [token for token in MarkdownIt("commonmark", {"html": False}).parse(answer) if token.type == "fence"]
    python = [block for block in blocks if _language(block) in _PYTHON]
    return (python or blocks)[-1:] if is_repair else python or blocks[:1]


def _language(block: Any) -> str:
    return str(block.info).strip().lower()
