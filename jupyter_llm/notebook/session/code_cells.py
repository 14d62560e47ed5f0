"""Finding the code in an answer. Nothing here runs any."""

import ast
from contextlib import suppress

from jupyter_llm.templating.expressions import parse_python


def code_in(answer: str, is_repair: bool = False) -> str:
    """Its Python blocks; or else its first block; or else all of it, if that reads as Python.

    A repair often quotes the faulty code first, so only its last block counts.
    """
    from markdown_it import MarkdownIt

    blocks = [token for token in MarkdownIt("commonmark", {"html": False}).parse(answer) if token.type == "fence"]
    python = [block for block in blocks if block.info.strip().lower() in ("python", "py", "python3", "ipython")]
    if blocks:
        chosen = (python or blocks)[-1:] if is_repair else python or blocks[:1]
        return "\n\n".join(block.content.rstrip() for block in chosen)
    if not isinstance(tree := parse_python(answer.strip()), ast.Module):
        return ""
    # A word or two of prose parses too.
    is_prose = all(isinstance(each, ast.Expr) and isinstance(each.value, ast.Name) for each in tree.body)
    return "" if is_prose else answer.strip()


def is_same_code(one: str, other: str) -> bool:
    """But for comments and layout."""
    with suppress(RecursionError):  # A tree can be too deep to write out.
        if (first := parse_python(one)) and (second := parse_python(other)):
            return ast.dump(first) == ast.dump(second)
    return one.strip() == other.strip()
