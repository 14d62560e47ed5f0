"""Where a suggestion ends: with its line, or where the text after the cursor takes over.

Code that is being typed does not parse, so this only follows which brackets, strings and comments are open.
"""

import re
from functools import reduce
from typing import NamedTuple

_QUOTES = ("'''", '"""', "'", '"')
_CLOSING_BRACKETS = (")", "]", "}")
_CLOSER_OF = {"(": ")", "[": "]", "{": "}", "#": "\n", **{quote: quote for quote in _QUOTES}}
_TOKEN = re.compile(r"\\.|'''|\"\"\"|\w+|.", re.DOTALL)

Closers = tuple[str, ...]
"""What would close each thing that is open, the innermost last."""


class Suggestion(NamedTuple):
    text: str
    is_whole: bool


def suggestion_of(written: str, before: str, after: str, is_whole: bool = False) -> Suggestion:
    """What can be shown of the text that a model has `written` so far. It goes on to the next line inside a bracket."""
    closers: Closers = reduce(_closers_after, _TOKEN.findall(before), ())
    next_on_line = _TOKEN.findall(after.partition("\n")[0].strip())[:1]
    left_open, lowest = _closed_by(after, closers), len(closers)
    for match in _TOKEN.finditer(written):
        token, following = match[0], _closers_after(closers, match[0])
        ends_line = token == "\n" and (len(following) <= lowest or bool(next_on_line))
        meets_the_rest = len(following) < left_open or (len(closers) == lowest and token in next_on_line)
        if ends_line or meets_the_rest or _is_unmatched(token, closers):
            written, is_whole = written[: match.start()], True
            break
        closers, lowest = following, min(lowest, len(following))
    # Within a line, a suggestion is shown only once it is known to close all that it opens.
    fits = not next_on_line or (is_whole and len(closers) == lowest)
    return Suggestion(written.rstrip() if fits else "", is_whole)


def _closers_after(closers: Closers, token: str) -> Closers:
    if closers and token.startswith(closers[-1]):
        return closers[:-1]
    if _is_in_text(closers):
        is_unclosed_string = token == "\n" and len(closers[-1]) == 1
        return closers[:-1] if is_unclosed_string else closers
    return (*closers, _CLOSER_OF[token]) if token in _CLOSER_OF else closers


def _closed_by(after: str, closers: Closers) -> int:
    """How many of the `closers` the text after the cursor already has."""
    if closers and closers[-1] in _QUOTES:
        reach = after if len(closers[-1]) > 1 else after.partition("\n")[0]
        if closers[-1] in reach:
            return len(closers)
    count = 0
    own: Closers = ()
    for token in _TOKEN.findall(after):
        count += _is_unmatched(token, own)
        own = _closers_after(own, token)
    return min(count, len(closers) - _is_in_text(closers))


def _is_in_text(closers: Closers) -> bool:
    """Whether the innermost thing is a string or a comment."""
    return bool(closers) and closers[-1] not in _CLOSING_BRACKETS


def _is_unmatched(token: str, closers: Closers) -> bool:
    return token in _CLOSING_BRACKETS and not _is_in_text(closers) and closers[-1:] != (token,)
