"""One row's text: where some words stand in it, and what value they have there."""

import contextlib
from bisect import bisect_left, bisect_right
from decimal import Decimal
from functools import cached_property
from typing import Any, NamedTuple

import regex

from jupyter_llm.common.words import SENTENCE, is_unspaced
from jupyter_llm.extraction.conventions import Ambiguous, Conventions, Incomplete
from jupyter_llm.extraction.fields import Field, Kind
from jupyter_llm.extraction.mentions import Mention, as_json_value, conventions_in, find_mentions

Span = tuple[int, int]

_EITHER_WAY = (Conventions(True, ".", 2000), Conventions(False, ",", 2000))
_BRACKETS = {"(": ")", "[": "]", '"': '"', "“": "”", "'": "'", "‘": "’"}
_ABBREVIATION = regex.compile(r"(?:\b\p{L}|\b(?:Inc|Ltd|Co|Corp|Jr|Sr|St))\.$")


class Found(NamedTuple):
    """A value that is ready for JSON, with the words that give it."""

    value: Any
    spans: tuple[Span, ...]
    doubt: Ambiguous | Incomplete | None = None
    """Why the words, or some of them, gave no value."""


class Passage:
    def __init__(self, text: str, given: Conventions | None = None, of_column: Conventions | None = None) -> None:
        self.text, self._given, self._of_column = text, given or Conventions(), of_column or Conventions()
        self._mentions: dict[Kind, list[Mention]] = {}

    @cached_property
    def sentences(self) -> list[Span]:
        return [each.span() for each in SENTENCE.finditer(self.text)]

    def mentions(self, kind: Kind) -> list[Mention]:
        if kind not in self._mentions:
            self._mentions[kind] = find_mentions(self.text, kind)
        return self._mentions[kind]

    def places(self, value: Any, kind: Kind) -> list[Span]:
        """Where a value stands. A number or a date may be written in another way there."""
        words = str(value).strip()
        if kind == "text":
            return self._occurrences(words)
        equal = [each[:2] for each in self.mentions(kind) if self._means(each, words, kind)]
        return equal or [each[:2] for span in self._occurrences(words) for each in self._mentions_at(span, kind)]

    def value_at(self, span: Span, field: Field) -> Found | None:
        """None unless the words there give exactly one value that the field accepts."""
        if field.kind == "text":
            start, end = self._trimmed(*span)
            words = self.text[start:end]
            is_blank = not any(map(str.isalnum, words)) and not regex.fullmatch(r"\p{S}+", words)
            return None if is_blank or not field.accepts(words) else Found(words, ((start, end),))
        if len(mentions := self._mentions_at(span, field.kind)) != 1:
            return None
        spans = (mentions[0][:2],)
        try:
            value = as_json_value(self._read(mentions[0]))
        except (Ambiguous, Incomplete) as doubt:
            return Found(None, spans, doubt.with_traceback(None))
        return Found(value, spans) if value is not None and field.accepts(value) else None

    def _read(self, mention: Mention) -> Any:
        """An argument counts first, then the rest of this text, and then the rest of its column."""
        try:
            return mention.read(self._given)
        except Ambiguous:
            return mention.read(self._given.before(self._own_conventions).before(self._of_column))

    @cached_property
    def _own_conventions(self) -> Conventions:
        return conventions_in([self.text], ["compound"])

    def _mentions_at(self, span: Span, kind: Kind) -> list[Mention]:
        mentions = self.mentions(kind)
        first = bisect_right(mentions, span[0], key=lambda each: each.end)
        return mentions[first : bisect_left(mentions, span[1], key=lambda each: each.start)]

    def _occurrences(self, words: str) -> list[Span]:
        """As whole words, in any letter case and with any spacing. Those in the same case come first."""
        if not words:
            return []
        before, after = (each.isalnum() and not is_unspaced(each) for each in (words[0], words[-1]))
        letter = r"[\w--[\p{Han}\p{Hiragana}\p{Katakana}]]"
        pattern = f"(?<!{letter})" * before + r"\s+".join(map(regex.escape, words.split())) + f"(?!{letter})" * after
        found = regex.finditer(pattern, self.text, regex.IGNORECASE | regex.V1)
        return [each.span() for each in sorted(found, key=lambda each: each[0] != words)]

    def _means(self, mention: Mention, words: str, kind: Kind) -> bool:
        """Whether `words` are the mention in another form, as 2024-04-12 is of "12 April"."""
        written, digits = (regex.findall(r"\d{1,18}", each) for each in (self.text[mention.start : mention.end], words))
        for conventions in _EITHER_WAY:
            with contextlib.suppress(Ambiguous, Incomplete, ArithmeticError):
                value = mention.read(conventions)
                if value == Decimal(words) if isinstance(value, Decimal) else str(as_json_value(value)) == words:
                    return True
        if kind in ("date", "datetime"):
            return bool(written) and {*map(int, written)} <= {*map(int, digits)}
        return kind in ("integer", "number") and bool(written) and "".join(written) == "".join(digits)

    def _trimmed(self, start: int, end: int) -> Span:
        """Without the punctuation around it, but with the bracket that closes one of its own."""
        text = self.text
        while start < end:
            words, last = text[start:end], text[end - 1]
            if last.isspace() or last in ",;:" or (last in ".!?" and not _ABBREVIATION.search(words)):
                end -= 1
            elif words[0].isspace() or words[0] in ",;:":
                start += 1
            elif (closer := _BRACKETS.get(words[0])) and closer not in words[1:-1]:
                start, end = start + 1, end - (last == closer and len(words) > 1)
            elif last in ')]"”' and not any(opener in words[:-1] for opener in '(["“'):
                end -= 1
            else:
                return start, end + (words.count("(") > words.count(")") and text[end : end + 1] == ")")
        return start, start


def overlap(first: Span, second: Span) -> int:
    return max(0, min(first[1], second[1]) - max(first[0], second[0]))
