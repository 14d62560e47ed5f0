"""The name that was meant."""

import re
from collections.abc import Iterable
from typing import NamedTuple

from rapidfuzz import fuzz, process
from rapidfuzz.distance import OSA

_SHORTEST_WITH_A_SLIP = 4
_LEAST_SCORE = 70


class Nearest(NamedTuple):
    name: str
    is_plain: bool
    """Whether it is the only one that differs by no more than case, spacing or one slip of a key."""


def nearest(word: str, known: Iterable[str]) -> Nearest | None:
    names = [name for name in known if name != word and (word.startswith("_") or not name.startswith("_"))]
    same = [name for name in names if _letters(name) == _letters(word)]
    if likely := same or [name for name in names if _is_slip(word, name)]:
        return Nearest(likely[0], len(likely) == 1)
    by_spelling = process.extractOne(word, names, scorer=fuzz.ratio, processor=_letters, score_cutoff=_LEAST_SCORE)
    by_words = (name for name in names if _holds(name, word) or _holds(word, name))
    found = by_spelling[0] if by_spelling else next(by_words, None)
    return None if found is None else Nearest(found, False)


def _letters(name: str) -> str:
    return re.sub(r"[\s_\ufeff]|(?<=\w)-", "", name).casefold()


def _words(name: str) -> list[str]:
    return re.findall(r"\d+|[^\W\d_][a-z]*" if not name.isupper() else r"\d+|[^\W\d_]+", name)


def _holds(whole: str, part: str) -> bool:
    words = {word.casefold() for word in _words(part)}
    return len(part) > 2 and bool(words) and words <= {word.casefold() for word in _words(whole)}


def _is_slip(word: str, name: str) -> bool:
    """sales_2023 is no slip for sales_2024, nor pos_x for pos_y, nor rate for date."""
    one, other = _letters(word), _letters(name)
    if max(len(one), len(other)) < _SHORTEST_WITH_A_SLIP or OSA.distance(one, other, score_cutoff=1) > 1:
        return False
    marks = [[each.casefold() for each in _words(text) if each.isdigit() or len(each) == 1] for text in (word, name)]
    return marks[0] == marks[1] and (one[0] == other[0] or sorted(one) == sorted(other))
