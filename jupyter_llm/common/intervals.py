"""Stretches of a line, such as spans of a text or the columns of a page."""

from collections.abc import Iterable
from typing import TypeVar

Position = TypeVar("Position", int, float)


def merged(intervals: Iterable[tuple[Position, Position]], slack: float = 0) -> list[tuple[Position, Position]]:
    """In order, with those joined that touch or are within `slack` of each other."""
    found: list[tuple[Position, Position]] = []
    for start, stop in sorted(intervals):
        if found and start <= found[-1][1] + slack:
            found[-1] = found[-1][0], max(found[-1][1], stop)
        else:
            found.append((start, stop))
    return found
