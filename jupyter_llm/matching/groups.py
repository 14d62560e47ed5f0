"""Linked texts as groups. Two groups join only if their members agree, so one weak link makes no chain."""

from collections.abc import Callable, Hashable, Iterable, Mapping
from itertools import product, starmap

import numpy as np

from jupyter_llm.common import interrupts
from jupyter_llm.matching.candidates import Link
from jupyter_llm.matching.conflicts import NumberCheck
from jupyter_llm.matching.features import Features, similarities

Agree = Callable[[list[int], list[int]], bool]

_MEMBERS_COMPARED = 12
_VERDICTS_ENOUGH = 4


def groups_of(links: Iterable[Link], agree: Agree, check: NumberCheck) -> dict[int, int]:
    """A number for each linked text, which those of a group share. The strongest links are tried first.

    Groups whose numbers conflict stay apart, so a text with no number cannot bring two that differ together.
    """
    group_of, members = dict[int, int](), dict[int, list[int]]()
    # For each group, one member for each set of numbers in it. A large group then needs few checks.
    witnesses: dict[int, dict[Hashable, int]] = {}
    refused: set[tuple[int, ...]] = set()
    for link in sorted(links, key=lambda link: -link.similarity):
        interrupts.check()
        for text in (each for each in link[:2] if each not in group_of):
            group_of[text], members[text], witnesses[text] = text, [text], {check.numbers_of(text): text}
        smaller, larger = sorted((group_of[link.left], group_of[link.right]), key=lambda each: len(members[each]))
        asked = (*sorted((smaller, larger)), len(members[smaller]) + len(members[larger]))
        if smaller == larger or asked in refused:
            continue
        conflicts = starmap(check.conflict, product(witnesses[smaller].values(), witnesses[larger].values()))
        if len(members[larger]) > 1 and (not agree(members[smaller], members[larger]) or any(conflicts)):
            refused.add(asked)
            continue
        for text in members[smaller]:
            group_of[text] = larger
        members[larger] += members.pop(smaller)
        witnesses[larger] |= witnesses.pop(smaller)
    return group_of


def similar_on_average(features: Features, threshold: float, start: int = 0) -> Agree:
    """`start` is the number of the text whose features come first."""

    def agree(first: list[int], second: list[int]) -> bool:
        left, right = np.array(list(product(_spread(first), _spread(second)))).T - start
        return bool(similarities(features[left], features[right]).mean() >= threshold)

    return agree


def mostly_confirmed(verdicts: Mapping[int, Mapping[int, bool]]) -> Agree:
    """`verdicts` holds each text's judged partners. Between small groups, a pair that was not judged counts against."""

    def agree(first: list[int], second: list[int]) -> bool:
        others = set(second)
        between = [verdict for text in first for other, verdict in verdicts[text].items() if other in others]
        return 2 * sum(between) > max(len(between), min(len(first) * len(second), _VERDICTS_ENOUGH))

    return agree


def _spread(members: list[int]) -> list[int]:
    return members[:: -(-len(members) // _MEMBERS_COMPARED)]
