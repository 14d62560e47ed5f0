"""Telling the braces that may open a field from those of LaTeX."""

import re
from collections.abc import Iterator

# A typed \n or \t is no command.
_LATEX_LEAD = re.compile(r"(?:\\(?![nt]\Z)[A-Za-z]+(?:\*|_|\[[^\]\n]*\])?|\^|(?<!\w)[^\W\d_]_)\Z")
_LONGEST_LEAD = 48


def openings(text: str, is_path: bool) -> Iterator[int]:
    """Where each opening brace stands, less those of LaTeX's arguments and all within them."""
    closers = _matching_braces(text)
    latex_end = None
    for brace in re.finditer(r"\{", text):
        start = brace.start()
        if latex_end is not None and start < latex_end:
            continue
        follows_argument = latex_end is not None and text[latex_end:start][:2] in ("", "_")
        if not is_path and (follows_argument or _LATEX_LEAD.search(text, max(0, start - _LONGEST_LEAD), start)):
            latex_end = closers.get(start, start) + 1
        else:
            latex_end = None
            yield start


def _matching_braces(text: str) -> dict[int, int]:
    closers, opened = {}, []
    for brace in re.finditer(r"[{}]", text):
        if brace[0] == "{":
            opened.append(brace.start())
        elif opened:
            closers[opened.pop()] = brace.start()
    return closers
