"""Finding the code in an answer. Nothing here runs any."""

import ast
import warnings


def code_in(answer: str, is_repair: bool = False) -> str:
    """Its Python blocks; or else its first block; or else all of it, if that reads as Python.

    A repair often quotes the faulty code first, so only its last block counts.
    """
    from markdown_it import MarkdownIt

    blocks = [token for token in MarkdownIt("commonmark", {"html": False}).parse(answer) if token.type == "fence"]
    python = [block for block in blocks if block.info.strip().lower() in ("python", "py", "python3", "ipython")]
    if blocks:
        return "\n\n".join(
            block.content.rstrip() for block in ((python or blocks)[-1:] if is_repair else python or blocks[:1])
        )
    try:
        with warnings.catch_warnings(action="ignore"):
            statements = ast.parse(answer.strip()).body
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return ""
    # A word or two of prose parses too.
    return (
        ""
        if all(isinstance(each, ast.Expr) and isinstance(each.value, ast.Name) for each in statements)
        else answer.strip()
    )


def is_same_code(one: str, other: str) -> bool:
    """But for comments and layout."""
    try:
        with warnings.catch_warnings(action="ignore"):
            return ast.dump(ast.parse(one)) == ast.dump(ast.parse(other))
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return one.strip() == other.strip()
