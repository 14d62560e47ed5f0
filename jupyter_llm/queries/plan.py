"""A query. Its parts come from the table and the question, and never from a model's text."""

from dataclasses import dataclass, field
from typing import Any, Literal

Kind = Literal["number", "text", "boolean", "date", "other"]
Part = Literal["year", "quarter", "month", "day", "hour", "weekday", "month of the year"]
Test = Literal["is", "<", "<=", ">", ">=", "between", "missing", "contains", "starts with", "ends with"]
Function = Literal["count", "filled", "distinct", "share", "sum", "mean", "median", "std", "min", "max"]

WEEKDAYS = ("Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday")
MONTHS = (
    *("January", "February", "March", "April", "May", "June"),
    *("July", "August", "September", "October", "November", "December"),
)


class Declined(Exception):
    """The question gets no value. The message says why."""


@dataclass(frozen=True, eq=False)
class Column:
    name: Any
    position: int
    kind: Kind
    conversion: str = "{}"
    """The pandas code that gives the column its kind, such as `pd.to_datetime({})`."""
    is_index: bool = False
    is_integer: bool = False
    has_nulls: bool = False
    is_unique: bool = False
    low: float = 0
    high: float = 0
    values: tuple[str, ...] = field(default=(), repr=False)
    """A text column's values, or if they are many, those that stand in the question."""
    has_all_values: bool = False

    @property
    def key(self) -> str:
        """Its name while a query runs, as each library reads some names as patterns or paths."""
        return f"c{self.position}"

    @property
    def flag(self) -> tuple[Any, Any] | None:
        """The values that stand for no and yes, if it has no others."""
        if self.kind == "boolean":
            return False, True
        if self.is_integer and (self.low, self.high) == (0, 1):
            return 0, 1
        spelt = {value.lower(): value for value in self.values} if self.has_all_values and len(self.values) == 2 else {}
        pairs = (("no", "yes"), ("n", "y"), ("false", "true"))
        return next(((spelt[no], spelt[yes]) for no, yes in pairs if {no, yes} == set(spelt)), None)


@dataclass(frozen=True)
class Field:
    """A column, or a part of its dates."""

    column: Column
    part: Part | None = None

    def __str__(self) -> str:
        return f"{self.part} of {self.column.name}" if self.part else str(self.column.name)


@dataclass(frozen=True)
class Condition:
    field: Field
    test: Test
    values: tuple[Any, ...] = ()
    """A day is a `date`, and weekdays and months count from 1. For "missing", the texts that count as missing too."""
    is_negated: bool = False
    """Then it holds for all other rows, even those with no value."""


Where = tuple[tuple[Condition, ...], ...]
"""It holds if one condition of each tuple does."""


@dataclass(frozen=True)
class Measure:
    function: Function
    field: Field | None = None
    """None for the count or the share of rows."""

    def __str__(self) -> str:
        name = "count" if self.function == "filled" else self.function
        return f"{name} {self.field}" if self.field else name


@dataclass(frozen=True)
class Query:
    """With measures or groups it aggregates, and otherwise it picks rows."""

    measures: tuple[Measure, ...] = ()
    groups: tuple[Field, ...] = ()
    columns: tuple[Column, ...] = ()
    """Those to show of the rows, or none for all."""
    where: Where = ()
    share_where: Where = ()
    """The rows whose share is wanted, among those of `where`. Without it, each group's share of the whole."""
    order: Column | None = None
    """What the rows are sorted by. Groups are sorted by their measure."""
    direction: Literal["min", "max"] | None = None
    """Which end comes first."""
    limit: int | None = None
    """A limit of 1 keeps all that tie for first place."""

    @property
    def conditions(self) -> list[Condition]:
        return [condition for clause in (*self.where, *self.share_where) for condition in clause]

    @property
    def used(self) -> set[Column]:
        fields = [*self.groups, *(each.field for each in self.measures), *(each.field for each in self.conditions)]
        return {*self.columns, *(each.column for each in fields if each), *filter(None, [self.order])}

    @property
    def labels(self) -> list[str]:
        """The names of a grouped result's columns. None is used twice."""
        labels: list[str] = []
        for label in map(str, (*self.groups, *self.measures)):
            while label in labels:
                label += "_"
            labels.append(label)
        return labels
