"""Guessing an answer's next tokens from the last place where the same ones stood.

Every token shows for free whether the guess for it would have been right. So a draft is paid for only while
this answer's matches have been paying off.
"""

import collections

from jupyter_llm.engines.base import PassCost

# How often a match of each length goes on, in a mix of edits, summaries and code.
_USUAL_CHANCES = (0.0, 0.25, 0.5, 0.65, 0.7, 0.78, 0.83, 0.87, 0.95)
_LONGEST = len(_USUAL_CHANCES) - 1
# An answer counts as usual until it has had about this many chances to miss.
_FIRST_MISSES = 2.0
# A longer pass rounds differently, which can change a sampled answer. That is not worth a small gain.
_LEAST_GAIN = 1.05
_LONGEST_DRAFT = 11
_PLACES_TRIED = 16


class Drafter:
    def __init__(self) -> None:
        self._after: dict[int | tuple[int, int], list[int]] = collections.defaultdict(list)
        """Where the text went on after each token, and after each pair."""
        self._seen = 0
        self._source = self._matched = 0
        """The position that is expected to repeat next, and how many tokens before it already have."""
        self._misses = self._usual_misses = _FIRST_MISSES

    def guess(self, tokens: list[int], most: int, cost: PassCost) -> list[int]:
        """`tokens` may only have grown since the last call."""
        if not self._seen:
            for end in range(1, len(tokens)):
                self._index(tokens, end)
            self._seen = len(tokens) - 1
        for end in range(self._seen + 1, len(tokens) + 1):
            self._observe(tokens, end)
        self._seen = len(tokens)
        best, best_gain, chance, expected = 0, _LEAST_GAIN, 1.0, 1.0
        for count in range(1, min(most, _LONGEST_DRAFT, len(tokens) - self._source) + 1 if self._matched else 0):
            length = min(self._matched + count - 1, _LONGEST)
            chance *= max(0, 1 - (1 - _USUAL_CHANCES[length]) * self._misses / self._usual_misses)
            expected += chance
            if (gain := expected / cost.of(1 + count)) > best_gain:
                best, best_gain = count, gain
            elif chance * cost.group < cost.per_group:
                break
        return tokens[self._source : self._source + best]

    def _observe(self, tokens: list[int], end: int) -> None:
        is_hit = self._matched > 0 and tokens[self._source] == tokens[end - 1]
        if self._matched:
            self._misses += not is_hit
            self._usual_misses += 1 - _USUAL_CHANCES[self._matched]
        if is_hit and self._matched == _LONGEST:
            self._source += 1
        else:
            places = (end > 1 and self._after.get((tokens[end - 2], tokens[end - 1]))) or self._after.get(
                tokens[end - 1], []
            )
            near = sorted(places[-8 * _PLACES_TRIED :], key=lambda place: abs(place - self._source - 1))[:_PLACES_TRIED]
            # After a small edit the copying goes on from about where it stopped, so the nearest wins a tie.
            best = max(near, key=lambda place: _match_length(tokens, place, end), default=None)
            self._source, self._matched = (
                (self._source, 0) if best is None else (best, _match_length(tokens, best, end))
            )
        self._index(tokens, end)

    def _index(self, tokens: list[int], end: int) -> None:
        self._after[tokens[end - 1]].append(end)
        if end > 1:
            self._after[tokens[end - 2], tokens[end - 1]].append(end)


def _match_length(tokens: list[int], first: int, second: int) -> int:
    length = 0
    while length < min(first, _LONGEST) and tokens[first - 1 - length] == tokens[second - 1 - length]:
        length += 1
    return length
