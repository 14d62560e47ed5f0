"""Words that stand together, and their text as it would be typed."""

import unicodedata
from collections import defaultdict
from collections.abc import Iterable
from operator import attrgetter

import regex

from jupyter_llm.readers import typography
from jupyter_llm.readers.pages.geometry import Interval, Word
from jupyter_llm.readers.typography import Run

_WIDEST_SPACE = 0.9
_SMALLEST_SCRIPT = 0.45
_LIGATURES = {code: unicodedata.normalize("NFKC", chr(code)) for code in range(0xFB00, 0xFB07)}
# TeX sets an accent as a character of its own, before its letter. Before a consonant, an acute is an apostrophe.
_LOOSE_ACCENT = regex.compile(r"([¨ˆ˜ˇ˚¸]|´(?=[aeiouıAEIOU]))(\p{Latin})")
_COMBINING = dict(zip("¨ˆ˜ˇ˚¸´", "\u0308\u0302\u0303\u030c\u030a\u0327\u0301", strict=True))
# A hyphen at a line's end divides a word of small letters. Anywhere else, as in INV-2024, it belongs.
_DIVIDED_WORD = regex.compile(r"(?<=\p{Ll})-\n(?=\p{Ll})|\xad\n|(?<=\w-)\n(?=\w)")


class Span:
    """Words on one line with no wide gap between them: a line of a paragraph, or of a table's cell."""

    def __init__(self, words: list[Word]) -> None:
        self.words = words
        self.left, self.right = min(word.left for word in words), max(word.right for word in words)
        main = _main_word(words)
        self.baseline, self.size, self.is_turned = main.baseline, main.size, main.is_turned
        self.is_bold = all(word.is_bold for word in words)
        self.order = words[0].order
        self.text = _text_of(words, main)

    @property
    def extent(self) -> Interval:
        return self.left, self.right

    @property
    def is_phrase(self) -> bool:
        """Scripts without spaces are judged by their width."""
        return self.text.count(" ") >= 2 or (self.right - self.left > 10 * self.size and not self.text.isascii())


Row = list[Span]
"""The spans on one line across the page, from the left."""


def spans_of(words: Iterable[Word]) -> list[Span]:
    groups: list[list[Word]] = []
    for word in words:
        if groups and _follows(groups[-1][-1], word):
            groups[-1].append(word)
        else:
            groups.append([word])
    return _without_overprints(Span(group) for group in groups)


def rows_of(spans: Iterable[Span]) -> list[Row]:
    rows: list[Row] = []
    for span in sorted(spans, key=lambda span: span.baseline):
        if rows and are_level(rows[-1][0], span):
            rows[-1].append(span)
        else:
            rows.append([span])
    return [sorted(row, key=lambda span: span.left) for row in rows]


def are_level(one: Span, other: Span) -> bool:
    return abs(one.baseline - other.baseline) < 0.5 * min(max(one.size, other.size), 1.5 * min(one.size, other.size))


def pitch(upper: Row, lower: Row) -> float:
    """The distance between two rows, in ems."""
    return (lower[0].baseline - upper[0].baseline) / max(upper[0].size, lower[0].size, 1)


def joined_lines(lines: Iterable[str]) -> str:
    return _DIVIDED_WORD.sub("", "\n".join(lines))


def _follows(before: Word, word: Word) -> bool:
    em = max(before.size, word.size)
    gap = max(word.left - before.right, before.left - word.right)
    if before.is_turned or word.is_turned:
        return before.is_turned == word.is_turned and gap < em
    return abs(word.baseline - before.baseline) < 0.6 * em and gap < _WIDEST_SPACE * em


def _without_overprints(spans: Iterable[Span]) -> list[Span]:
    """Bold type and shadows are sometimes made by drawing a line again, a little aside."""
    kept, earlier = [], defaultdict[str, list[Span]](list)
    for span in spans:
        same = earlier[span.text]
        if all(abs(span.left - each.left) + abs(span.baseline - each.baseline) > 0.2 * span.size for each in same[-5:]):
            kept.append(span)
            same.append(span)
    return kept


def _main_word(words: list[Word]) -> Word:
    """One of the largest, leaving aside bullets and brackets."""
    return max([word for word in words if len(word.text) > 2 or word.text.isalnum()] or words, key=attrgetter("size"))


def _text_of(words: list[Word], main: Word) -> str:
    if all(word.size == main.size and not (word.is_attached or word.is_struck) for word in words):
        return _as_typed(" ".join(word.text for word in words))
    runs: list[Run] = []
    before = words[0]
    for word in words:
        is_close = abs(word.left - before.right) < 0.15 * word.size
        is_in_script = bool(runs and runs[-1].shift)
        shift = _shift(word, main) if word.is_attached or is_close or is_in_script or len(word.text) <= 3 else 0
        if not shift and word.text[0].isalnum():
            main = word
        # PDFium may put a space where the baseline moves, as it does after a drop cap.
        is_after_drop_cap = len(before.text) == 1 and word.size < _SMALLEST_SCRIPT * before.size and word.text.islower()
        if runs and not (word.is_attached or is_after_drop_cap or (is_close and (shift or is_in_script))):
            runs.append(Run(" ", struck=before.is_struck and word.is_struck))
        runs.append(Run(word.text, shift, word.is_struck))
        before = word
    return _as_typed(typography.joined(runs))


def _shift(word: Word, main: Word) -> int:
    """1 if the word is raised, and -1 if it is lowered."""
    rise = (main.baseline - word.baseline) / (main.size or 1)
    is_smaller = _SMALLEST_SCRIPT * main.size < word.size < 0.9 * main.size
    is_script = is_smaller or (word.is_attached and word.size == main.size and abs(rise) > 0.24)
    return (rise > 0.18) - (rise < -0.07) if is_script and not word.is_turned else 0


def _as_typed(text: str) -> str:
    if text.isascii():
        return text
    # PDFium gives a character beyond U+FFFF as two.
    text = text.encode("utf-16-le", "surrogatepass").decode("utf-16-le", "replace")
    return _LOOSE_ACCENT.sub(_accented, text.translate(_LIGATURES))


def _accented(found: regex.Match[str]) -> str:
    letter = unicodedata.normalize("NFC", found[2].replace("ı", "i") + _COMBINING[found[1]])
    return letter if len(letter) == 1 else found[0]
