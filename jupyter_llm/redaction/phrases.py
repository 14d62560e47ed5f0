"""Finding any of many names in a text, whatever their case, their accents and what separates their words."""

import bisect
import itertools
from collections.abc import Iterable, Iterator

import regex

from jupyter_llm.redaction.normalising import folded
from jupyter_llm.redaction.spans import Span, blanked

# A word also ends at a digit, an underscore or a new capital, as in "maria_lopez" and "MariaLopez99".
_WORD = regex.compile(
    r"(?P<alone>[\p{Han}\p{Hiragana}\p{Katakana}\p{Hangul}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}])\p{M}*+|\d++"
    r"|\p{L}(?:\p{M}|(?!(?&alone)|(?<=\p{Ll})\p{Lu})\p{L})*+"
)
_MOST_MARKS_IN_A_GAP = 3


def words_of(text: str) -> list[str]:
    return [folded(found[0]) for found in _WORD.finditer(text)]


class Phrases:
    """A phrase is also found with its words run together. It is never found inside a longer word."""

    def __init__(self, phrases: Iterable[tuple[str, str]]) -> None:
        """Each is a text and its kind. Of two that are equal, the first gives the kind."""
        self._entries: dict[str, tuple[str, set[int]]] = {}
        """For each phrase's letters: its kind, and where its words end."""
        for phrase, kind in phrases:
            if words := words_of(phrase):
                self._entries.setdefault("".join(words), (kind, set()))[1].update(itertools.accumulate(map(len, words)))
        self._sorted = sorted(self._entries)

    def find(self, text: str) -> list[Span]:
        """In "Ana Lopez, Bob Lopez", the "Lopez, Bob" is passed over. Two overlap only if a word needs both."""
        apart, others = list[Span](), list[Span]()
        for span in sorted(self._all_in(text), key=lambda span: (span.start, -span.end)):
            (others if apart and span.start < apart[-1].end else apart).append(span)
        rest = blanked(text, apart)
        return [*apart, *(span for span in others if _WORD.search(rest, span.start, span.end))]

    def _all_in(self, text: str) -> Iterator[Span]:
        words = [(folded(found[0]), *found.span()) for found in _WORD.finditer(text)] if self._entries else []
        for first, (_, start, _) in enumerate(words):
            letters, breaks, last_end = "", set[int](), start
            for position in range(first, len(words)):
                word, word_start, end = words[position]
                gap = text[last_end:word_start]
                if gap not in ("", "'", "-"):
                    breaks.add(len(letters))
                letters, last_end = letters + word, end
                if not self._begins_one(letters) or len("".join(gap.split())) > _MOST_MARKS_IN_A_GAP:
                    break
                if letters in self._entries and breaks <= self._entries[letters][1]:
                    yield Span(start, end, self._entries[letters][0])

    def _begins_one(self, letters: str) -> bool:
        position = bisect.bisect_left(self._sorted, letters)
        return position < len(self._sorted) and self._sorted[position].startswith(letters)
