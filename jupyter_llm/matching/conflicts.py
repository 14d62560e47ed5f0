"""Whether the numbers of two records show that they name different things, or may only be mistyped."""

import collections
import functools
from collections.abc import Hashable, Sequence
from typing import Literal

import regex
from rapidfuzz import process
from rapidfuzz.distance import OSA

from jupyter_llm.matching.records import Record
from jupyter_llm.matching.rivals import LABELS, Mention, Reading, rivals, run_together
from jupyter_llm.matching.units import UNITS

_Role = Literal["exact", "personal", "other"]
"""What a column's name says of its numbers: that they tell things apart, or are a person's, and often mistyped."""

_PERSONAL = regex.compile(
    "street|house|address|addr|postcode|postal|zip|zipcode|(tele)?phone|tel|mobile|fax|e?mail"
    "|birth.*|born|dob|ssn|soc|social"
)
_SHORTEST_WITH_A_TYPO = 4
_RECORDS_KEPT = 5000
_STEP_IN_A_SERIES = 2
_SHORTEST_SERIES = 3
_SIMILAR_WORDS = 0.7
# So many words must agree to excuse a number. Fewer do if a name, of two words, comes before it.
_WORDS_NEEDED, _WORDS_NEEDED_AFTER_A_NAME = 6, 3
_COMMON_SHARE, _NEVER_COMMON = 0.1, 10


class NumberCheck:
    """`records` show which words are common, and which wordings form a series. `columns` name what they are made of."""

    def __init__(self, records: Sequence[Record], columns: Sequence[str] = ()) -> None:
        self._records = records
        self._roles = list(map(_role_of, columns))
        self._has_many_columns = len(columns) > 2 and "exact" not in self._roles
        self._read = functools.lru_cache(_RECORDS_KEPT)(_read)

    def numbers_of(self, at: int) -> Hashable:
        return tuple(tuple(each.token for each in cell.mentions) for cell in self._read(self._records[at]))

    def conflict(self, left: int, right: int) -> bool:
        """Of the records at these positions."""
        if left == right:
            return False
        ours, theirs = self._read(self._records[left]), self._read(self._records[right])
        return any(
            not _may_be_mistyped(one, other, self._roles[column] if len(ours) > 1 else None)
            or not (self._rest_agrees(ours, theirs, column, one) or self._rest_agrees(theirs, ours, column, other))
            for column, cells in enumerate(zip(ours, theirs, strict=True))
            for one, other in rivals(*cells)
        )

    def _rest_agrees(self, ours: list[Reading], theirs: list[Reading], column: int, mention: Mention) -> bool:
        """Whether so much else agrees that a number which differs is likely to be a mistake."""
        known = {token.text for cell in theirs for token in cell.tokens}
        agreeing = {
            (at, position): token
            for at, cell in enumerate(ours)
            for position, token in enumerate(cell.tokens)
            if token.text in known or (token.kind == "word" and _is_misspelt(token.text, known))
        }
        # In a sentence or a title, a lone number is the point. A record has several columns, or several numbers.
        columns, has_a_number = {at for at, _ in agreeing}, any(token.is_plain for token in agreeing.values())
        is_record = len(columns) > 1 or has_a_number or (len(ours) == 1 and self._has_many_columns)
        has_a_name = sum(place < (column, mention.position) for place in agreeing) >= 2
        needed = _WORDS_NEEDED_AFTER_A_NAME + (len(ours) == 1) if has_a_name else _WORDS_NEEDED
        if not is_record or len(agreeing) < needed:
            return False
        common, series = self._common_words_and_series
        is_identified = len({token.text for token in agreeing.values()} - common) >= 2
        return is_identified and series.isdisjoint(map(_wording, (ours, theirs)))

    @functools.cached_property
    def _common_words_and_series(self) -> tuple[set[str], set[int]]:
        """A series is a wording that comes with several different numbers, as the houses of a street do."""
        words, variants = collections.Counter[str](), set[tuple[int, int]]()
        for cells in map(self._read, self._records):
            texts = tuple(token.text for cell in cells for token in cell.tokens)
            words.update(set(texts))
            variants.add((_wording(cells), hash(texts)))
        wordings = collections.Counter(wording for wording, _ in variants)
        most = max(_NEVER_COMMON, _COMMON_SHARE * len(self._records))
        return (
            {word for word, count in words.items() if count > most},
            {wording for wording, count in wordings.items() if count >= _SHORTEST_SERIES},
        )


class NoCheck(NumberCheck):
    def numbers_of(self, at: int) -> Hashable:
        return ()

    def conflict(self, left: int, right: int) -> bool:
        return False


def _read(record: Record) -> list[Reading]:
    return list(map(Reading, record.cells or [record.text]))


def _wording(cells: list[Reading]) -> int:
    return hash(tuple(cell.wording for cell in cells))


def _is_misspelt(word: str, known: set[str]) -> bool:
    return process.extractOne(word, known, scorer=OSA.normalized_similarity, score_cutoff=_SIMILAR_WORDS) is not None


def _role_of(column: str) -> _Role:
    words = [word.lower() for word in regex.findall("[A-Z]?[a-z]+|[A-Z]+", column)]
    if any(map(LABELS.fullmatch, words)):
        return "exact"
    return "personal" if any(map(_PERSONAL.fullmatch, words)) else "exact" if UNITS.keys() & words else "other"


def _may_be_mistyped(first: Mention, second: Mention, role: _Role | None) -> bool:
    """True of house numbers, postcodes, phone numbers and birth dates, but not of amounts or consecutive numbers.

    `role` is None for a text that is not a cell.
    """
    tokens = first.token, second.token
    if role == "exact" or any(LABELS.fullmatch(each.before) for each in (first, second)):
        return False
    if any(each.kind == "number" and not each.is_plain for each in tokens):
        return False
    one, other = map(run_together, tokens)
    is_a_typo = OSA.distance(one, other) == 1 and (
        max(len(one), len(other)) >= _SHORTEST_WITH_A_TYPO or all(each.kind == "code" for each in tokens)
    )
    if role == "personal" and is_a_typo:
        return True
    if not all(each.kind in ("number", "digits") for each in tokens) or abs(int(one) - int(other)) <= _STEP_IN_A_SERIES:
        return False
    if role == "personal" or (is_a_typo and not (one.endswith("00") and other.endswith("00"))):
        return True
    # A house number comes before its street, and first in its cell. A number before a plural is a count.
    return all(
        each.after.isalpha() and (each.position == 0 if role else not each.after.endswith("s"))
        for each in (first, second)
    )
