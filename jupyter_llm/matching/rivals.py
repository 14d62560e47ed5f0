"""Rivals: two numbers or codes, one of each text, that have the same role and differ.

A number that only one text has is nobody's rival. Each text must have one that the other lacks.
"""

from collections.abc import Iterator
from itertools import accumulate
from typing import NamedTuple

import regex
from rapidfuzz.distance import OSA

from jupyter_llm.matching.tokens import Token, tokens_of
from jupyter_llm.matching.units import UNITS, are_equal

LABELS = regex.compile(
    "(invoice|inv|order|ticket|case|receipt|po|ref|reference|sku|part|item|model|serial|batch|lot|isbn|ean|upc|flight"
    "|room|floor|seat|apt|apartment|flat|suite|unit|chapter|volume|vol|issue|episode|season|edition|version|release"
    "|year|week|quarter|size|dose|strength|weight|quantity|qty|count|amount|price|cost|total|balance)s?"
)
"""Words that say what the number after them is."""

_SHORTEST_CODE = 3
_SIMILAR_CODES = 0.5
_INCHES_OR_FEET = {UNITS["inch"], UNITS["foot"]}


class Mention(NamedTuple):
    """A token that is not a word."""

    token: Token
    position: int
    before: str
    after: str
    """The neighbouring tokens, which are empty at the text's ends."""


class Reading:
    """One text or cell."""

    def __init__(self, text: str) -> None:
        self.tokens = tokens_of(text)
        self.wording = tuple(token.text if token.kind == "word" else "" for token in self.tokens)
        around = ["", *(token.text for token in self.tokens), ""]
        self.mentions = [
            Mention(token, at, around[at], around[at + 2])
            for at, token in enumerate(self.tokens)
            if token.kind != "word"
        ]
        parts = [part for token in self.tokens for part in _parts(token)]
        self._run_together, self._edges = "".join(parts), {0, *accumulate(map(len, parts))}

    def has(self, token: Token) -> bool:
        """A code is found however it is spaced: KT-200 is in "KT 200" and in "KT200B", but not in "KT2000"."""
        if any(_are_same(token, each.token) for each in self.mentions):
            return True
        if token.unit or token.is_spelt or token.kind == "date":
            return False
        wanted, start = run_together(token), -1
        while (start := self._run_together.find(wanted, start + 1)) >= 0:
            ends = (start, wanted[0]), (start + len(wanted), wanted[-1])
            if all(at in self._edges or character.isalpha() for at, character in ends):
                return True
        return False


def rivals(left: Reading, right: Reading) -> Iterator[tuple[Mention, Mention]]:
    if not left.mentions or not right.mentions:
        return
    pairs = list(zip(left.mentions, right.mentions, strict=False))
    if left.wording == right.wording and all(_are_alike(one.token, other.token) for one, other in pairs):
        # In the same wording, each number has its place: 10 x 20 is not 20 x 10, and seat 12 is not seat 12A.
        differing = [(one, other) for one, other in pairs if not _are_same(one.token, other.token)]
        if not _are_codes_in_another_order(differing):
            yield from differing
        return
    ours = [each for each in left.mentions if not right.has(each.token)]
    theirs = [each for each in right.mentions if not left.has(each.token)]
    shared = {*left.mentions} - {*ours} | {*right.mentions} - {*theirs}
    share_a_code = any(_is_code(each.token) for each in shared)
    yield from ((one, other) for one in ours for other in theirs if _have_one_role(one, other, share_a_code))


def run_together(token: Token) -> str:
    return token.text if token.kind == "number" else token.text.replace("-", "")


def _parts(token: Token) -> list[str]:
    """A number's sign and decimal point are part of it, so 25 is not found in 2.5, nor 100 in -100."""
    return regex.findall(r"[\d.]+|[^\d.-]+", token.text) if token.kind in ("code", "digits") else [token.text]


def _are_same(one: Token, other: Token) -> bool:
    if one.value is not None and other.value is not None:
        if one.unit and other.unit:
            return are_equal(one.value, one.unit, other.value, other.unit)
        return one.value == other.value
    if one.kind == other.kind == "date":
        if one.other_reading and other.other_reading:
            return one.text == other.text
        ours, theirs = ({each.text, each.other_reading or each.text} for each in (one, other))
        # A date may lack its year.
        return any(day.endswith(each) or each.endswith(day) for day in ours for each in theirs)
    return run_together(one) == run_together(other)


def _are_alike(one: Token, other: Token) -> bool:
    """False for two different facts, such as those that come first in "8 GB, 15 inch" and "15 inch, 8 GB"."""
    if one.unit and other.unit:
        return one.unit.dimension == other.unit.dimension or one.value == other.value
    return one.kind == other.kind or one.text[0] == other.text[0]


def _are_codes_in_another_order(pairs: list[tuple[Mention, Mention]]) -> bool:
    """A code means the same wherever it stands."""
    ours, theirs = (sorted(run_together(pair[side].token) for pair in pairs) for side in (0, 1))
    return ours == theirs and any(one.token.kind == "code" for one, _ in pairs)


def _is_code(token: Token) -> bool:
    return token.kind in ("code", "digits") or (token.is_plain and len(token.text) >= _SHORTEST_CODE)


def _have_one_role(first: Mention, second: Mention, share_a_code: bool) -> bool:
    """Texts that share a code are likely to name one thing, so their other numbers need more in common to be rivals."""
    one, other = first.token, second.token
    same_before, same_after = first.before == second.before, first.after == second.after
    if one.unit and other.unit:
        return _are_alike(one, other) and not (share_a_code and _are_one_nominal_size(one, other))
    if one.is_spelt or other.is_spelt:
        return one.kind == other.kind and (same_before or same_after)
    if one.kind == other.kind == "date" or (same_before and LABELS.fullmatch(first.before)):
        return True
    only_one_has_letters = (one.kind == "code") != (other.kind == "code")
    if _is_code(one) and _is_code(other):
        # Beside the maker's code, each seller may add a number of its own.
        may_be_two_schemes = share_a_code or only_one_has_letters
        return not may_be_two_schemes or OSA.normalized_similarity(one.text, other.text) >= _SIMILAR_CODES
    if only_one_has_letters:
        return same_before and _are_alike(one, other)
    if not (share_a_code or one.unit or other.unit):
        return True
    is_beside_the_same_word = (same_before and first.before != "") or (same_after and first.after != "")
    return is_beside_the_same_word and abs(len(one.text) - len(other.text)) < _SHORTEST_CODE


def _are_one_nominal_size(one: Token, other: Token) -> bool:
    """Shops list one screen as 32", as 31.5" and, with the wrong mark, as 32'."""
    first, second = float(one.value or 0), float(other.value or 0)
    return {one.unit, other.unit} <= _INCHES_OR_FEET and 40 * abs(first - second) <= max(first, second)
