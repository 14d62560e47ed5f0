"""A user's own regular expressions, each with a time limit. No message quotes one, as it may hold names."""

import re
import time
from collections.abc import Mapping

import regex

from jupyter_llm.errors import SettingError
from jupyter_llm.redaction.spans import Span

_KIND = regex.compile(r"\p{L}[\w -]{0,39}")
_FLAGS = ("ASCII", "IGNORECASE", "MULTILINE", "DOTALL", "VERBOSE")
_TOKEN = regex.compile(r"\\.|\[\^?\]?(?:\\.|[^\]\\])*+\]|\{(\d{1,12})(?:,\d*)?\}|.", regex.DOTALL)
_LARGEST = 200_000
# A pattern that has run out of time in a few rows gets less in the rest, so that a table of such rows ends too.
_SECONDS, _SECONDS_ONCE_SLOW, _TIMEOUTS_UNTIL_SLOW = 1.0, 0.05, 3
_CHARACTERS_IN_A_LIMIT = 100_000


class PatternTimeout(Exception):
    """Its message is for the row's error."""


class Patterns:
    def __init__(self, given: object) -> None:
        if not isinstance(given, Mapping):
            raise SettingError(rf'patterns is a dict such as {{"case": r"C-\d{{6}}"}}, not a {type(given).__name__}.')
        self._compiled = {kind: _compile(kind, pattern) for kind, pattern in given.items()}
        self._timeouts = dict.fromkeys(self._compiled, 0)

    @property
    def kinds(self) -> list[str]:
        return list(self._compiled)

    def find(self, text: str) -> list[Span]:
        return [span for kind in self._compiled for span in self._find(kind, text)]

    def _find(self, kind: str, text: str) -> list[Span]:
        seconds = _SECONDS if self._timeouts[kind] < _TIMEOUTS_UNTIL_SLOW else _SECONDS_ONCE_SLOW
        seconds *= max(1, len(text) / _CHARACTERS_IN_A_LIMIT)
        spans, deadline = [], time.process_time() + seconds
        try:
            for found in self._compiled[kind].finditer(text, timeout=seconds):
                if time.process_time() > deadline:
                    raise TimeoutError
                if found[0]:
                    spans.append(Span(*found.span(), kind))
        except (TimeoutError, MemoryError):
            self._timeouts[kind] += 1
            raise PatternTimeout(
                f"The pattern for {kind} took too long on this text. Write it with no repeat inside a repeat."
            ) from None
        return spans


def _compile(kind: object, pattern: object) -> regex.Pattern[str]:
    if not isinstance(kind, str) or not _KIND.fullmatch(kind):
        raise SettingError(
            'Each key of patterns names a kind in a word or two, such as "case". Its value is the pattern.'
        )
    flags = 0
    if isinstance(pattern, re.Pattern):
        pattern, flags = (
            pattern.pattern,
            sum(regex.RegexFlag[name] for name in _FLAGS if pattern.flags & re.RegexFlag[name]),
        )
    elif isinstance(pattern, regex.Pattern):
        pattern, flags = pattern.pattern, pattern.flags
    if not isinstance(pattern, str) or not pattern:
        raise SettingError(f"In patterns, {kind} needs a regular expression, as text that is not empty.")
    if _unrolled_size(pattern) > _LARGEST:
        raise SettingError(f"In patterns, {kind} is too large. Lower its counts, or give a list of words as names=.")
    try:
        return regex.compile(pattern, flags)
    except (regex.error, RecursionError, ValueError) as error:
        where = "" if (position := getattr(error, "pos", None)) is None else f" at position {position}"
    raise SettingError(f"In patterns, {kind} is not a valid regular expression{where}. Correct it.")


def _unrolled_size(pattern: str) -> int:
    """Compiling writes out each counted repeat, and has no time limit."""
    groups, last = [0], 0
    for token in _TOKEN.finditer(pattern):
        if token[0] == "(":
            groups.append(0)
        elif token[1]:
            groups[-1] += last * max(0, int(token[1]) - 1)
        else:
            last = groups.pop() if token[0] == ")" and len(groups) > 1 else 1
            groups[-1] += last
    return sum(groups)
