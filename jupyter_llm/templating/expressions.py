"""Finding braces that hold Python as an f-string would, such as `{len(df)}`. It is parsed, and never run."""

import ast
import builtins
import re
import warnings
from collections.abc import Container, Iterator
from itertools import islice

# Doubled braces are Jinja's, a space inside them is a block's, and a script after them is LaTeX's.
_BRACED = re.compile(r"(?<!\{)\{(?P<inside>[^\s{}](?:[^{}\n]{0,200}[^\s{}])?)\}(?![_^])")
_SUFFIX = re.compile(r"(?:![rsa])?(?::[^\s:\]\"')][^:\]\"')]*)?\Z")
_NAME = re.compile(r"[^\W\d]\w*")
_CODE = re.compile(r"^[ \t]*(`{3,}|~{3,}).*?(?:^[ \t]*\1|\Z)|`[^`\n]+`", re.MULTILINE | re.DOTALL)
# The start of a block or of an f-string, earlier on the line.
_CODE_LEAD = re.compile(
    r"(?:(?:\w|\b(?:function|if|for|while) )\([^()]*\) ?|=> ?|-> ?|\belse ?|\b[rR]?[fF][rR]?(?:\"[^\"]*|'[^']*))\Z"
)
_NOT_COMPUTED = (ast.Name, ast.Tuple)
# Nobody types more braces than this, and pasted data must not be slow.
_MOST_BRACES = 2000
_LONGEST_LEAD = 200


def expressions_in(text: str, variables: Container[str], field: re.Pattern[str]) -> Iterator[tuple[re.Match[str], str]]:
    """Braces that are no `field` and compute from `variables`, with their expression. Quoted code is left alone."""
    braces = (found for found in _BRACED.finditer(text) if not field.fullmatch(found[0]))
    mentions = (
        found for found in islice(braces, _MOST_BRACES) if any(name in variables for name in _NAME.findall(found[0]))
    )
    code = None
    for found in mentions:
        expression = _SUFFIX.sub("", found["inside"], count=1)
        if not _computes_from(expression, variables):
            continue
        code = [each.span() for each in _CODE.finditer(text)] if code is None else code
        before = text[max(0, found.start() - _LONGEST_LEAD) : found.start()].rpartition("\n")[2]
        after = text[found.end() : found.end() + _LONGEST_LEAD].partition("\n")[0]
        stands_alone = not (before + after).strip() or (before[-1:], after[:1]) == ("`", "`")
        is_quoted = any(start < found.start() < stop for start, stop in code)
        if stands_alone or not (is_quoted or _CODE_LEAD.search(before)):
            yield found, expression


def parse_python(source: str, mode: str = "exec") -> ast.AST | None:
    """None for text that is no Python. The parser's warnings are not shown."""
    try:
        with warnings.catch_warnings(action="ignore"):
            return ast.parse(source, mode=mode)
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return None


def _computes_from(expression: str, variables: Container[str]) -> bool:
    tree = parse_python(expression, "eval")
    if not isinstance(tree, ast.Expression) or isinstance(tree.body, _NOT_COMPUTED):
        return False
    names = [node for node in ast.walk(tree) if isinstance(node, ast.Name)]
    bound = {node.id for node in names if isinstance(node.ctx, ast.Store)}
    bound |= {node.arg for node in ast.walk(tree) if isinstance(node, ast.arg)}
    free = {node.id for node in names} - bound
    is_known = all(name in variables or hasattr(builtins, name) for name in free)
    return is_known and any(name in variables for name in free)
