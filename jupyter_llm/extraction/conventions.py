"""How a column writes its numbers and dates, where one value alone does not show it."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import TypeVar

Value = TypeVar("Value")


@dataclass(frozen=True)
class Conventions:
    """None means that it is not known."""

    dayfirst: bool | None = None
    decimal: str | None = None
    year: int | None = None

    def before(self, other: "Conventions") -> "Conventions":
        """These, with the other's in the place of any that are not known."""
        dayfirst = other.dayfirst if self.dayfirst is None else self.dayfirst
        return Conventions(dayfirst, self.decimal or other.decimal, self.year or other.year)


class Ambiguous(Exception):
    """The words have two readings, and an argument would settle which. The message follows the field's name."""


class Incomplete(Exception):
    """The words give only a part of a value, as "next Friday" does. The message follows the field's name."""


def the_only(values: Iterable[Value]) -> Value | None:
    """The value, if all are the same."""
    distinct = set(values)
    return distinct.pop() if len(distinct) == 1 else None
