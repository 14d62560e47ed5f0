"""Parts of a text, each with the kind of detail that it holds."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

import regex


class Span(NamedTuple):
    start: int
    end: int
    kind: str


def spans_of(pattern: regex.Pattern[str], text: str, kind: str) -> Iterator[Span]:
    return (Span(*found.span(), kind) for found in pattern.finditer(text))


def without_overlaps(spans: Iterable[Span]) -> list[Span]:
    """Those that overlap become one, of the longest one's kind, or the first one's among equals."""
    joined: list[Span] = []
    longest = 0
    for span in sorted(spans, key=lambda span: span.start):
        length = span.end - span.start
        if joined and span.start < joined[-1].end:
            last = joined[-1]
            joined[-1] = Span(last.start, max(last.end, span.end), span.kind if length > longest else last.kind)
            longest = max(longest, length)
        else:
            joined.append(span)
            longest = length
    return joined


def replaced(text: str, spans: Iterable[Span], replacements: Iterable[str]) -> str:
    """`spans` are in order, and do not overlap."""
    parts, done = [], 0
    for span, replacement in zip(spans, replacements, strict=True):
        parts += [text[done : span.start], replacement]
        done = span.end
    return "".join([*parts, text[done:]])


def blanked(text: str, spans: Iterable[Span]) -> str:
    """The text with a NUL for each character of the spans. No rule of ours reads across one."""
    joined = without_overlaps(spans)
    return replaced(text, joined, ("\0" * (span.end - span.start) for span in joined))
