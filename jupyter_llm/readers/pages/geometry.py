"""Places on a page that has been turned upright, in points from its top left corner."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import NamedTuple

Interval = tuple[float, float]


class Box(NamedTuple):
    left: float
    top: float
    right: float
    bottom: float

    @property
    def width(self) -> float:
        return self.right - self.left

    @property
    def height(self) -> float:
        return self.bottom - self.top

    @property
    def area(self) -> float:
        return max(self.width, 0) * max(self.height, 0)

    def holds(self, x: float, y: float) -> bool:
        return self.left <= x <= self.right and self.top <= y <= self.bottom

    def within(self, other: "Box") -> "Box":
        return Box(*map(max, self[:2], other[:2]), *map(min, self[2:], other[2:]))


@dataclass(slots=True, eq=False)
class Word:
    text: str
    left: float
    right: float
    baseline: float
    size: float
    """Of its type. Most distances are measured in it, as ems."""
    order: float = 0
    """When it is drawn. In most files that is the order to read in."""
    is_bold: bool = False
    is_attached: bool = False
    """Whether it follows the word before with no space, as an exponent does."""
    is_struck: bool = False
    is_turned: bool = False
    """Whether it runs in another direction than the page's text."""

    @property
    def middle(self) -> tuple[float, float]:
        return (self.left + self.right) / 2, self.baseline - 0.3 * self.size


class Frame:
    """Converts from a PDF's own coordinates, for a page that is shown after some clockwise quarter turns."""

    def __init__(self, edges: tuple[float, float, float, float], turns: int) -> None:
        self.turns = turns
        self._x = self._y = 0.0
        self._x, self._y = self.box(*edges)[:2]
        self.page = self.box(*edges)

    def point(self, x: float, y: float) -> tuple[float, float]:
        if self.turns % 2:  # One quarter turn here, and a half turn below.
            x, y = y, -x
        return (x - self._x, -y - self._y) if self.turns < 2 else (-x - self._x, y - self._y)

    def box(self, left: float, bottom: float, right: float, top: float) -> Box:
        (x, y), (other_x, other_y) = self.point(left, bottom), self.point(right, top)
        return Box(min(x, other_x), min(y, other_y), max(x, other_x), max(y, other_y))


def around(points: Iterable[tuple[float, float]]) -> Box:
    xs, ys = zip(*points, strict=True)
    return Box(min(xs), min(ys), max(xs), max(ys))


def overlap(one: Interval, other: Interval) -> float:
    """Negative for the distance between two that are apart."""
    return min(one[1], other[1]) - max(one[0], other[0])
