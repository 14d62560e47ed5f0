"""A table on a page: its rows, which of them are its header, and whether it runs on from the one before."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import regex

from jupyter_llm.readers.pages.geometry import Interval, overlap
from jupyter_llm.readers.pages.spans import Span, joined_lines

Cells = list[list[Span]]
"""For each column, its spans in one line or row."""

_NUMBER = regex.compile(r"(?:[A-Z]{3} )?[^\p{L}\d]*\d[^\p{L}]*(?:[kKmMB]|bn|[A-Z]{2,3})?")
_YEAR = regex.compile(r"(19|20)\d\d([-–/]\d{2,4})?\W?")
_DATE = regex.compile(r"\d{1,4}([-./])\d\d?\1\d{2,4}")


@dataclass
class Table:
    rows: list[list[str]]
    columns: list[Interval]
    order: float
    header_rows: int
    is_header_plain: bool
    """Whether bold type or the numbers below show that it has a header. Otherwise its first row is taken for one."""

    @classmethod
    def of(cls, grid: list[Cells], columns: list[Interval], header_rows: int = 1) -> "Table":
        rows = [[text_of(cell) for cell in row] for row in grid]
        order = min(span.order for row in grid for cell in row for span in cell)
        is_bold = _is_bold(grid[0]) and not all(map(_is_bold, grid[header_rows:]))
        names, body = rows[header_rows - 1], list(zip(*rows[header_rows:], strict=True))
        has_values = any(_is_value(name, names, below) for name, below in zip(names, body, strict=False))
        has_labels = any(name.endswith(":") for name in names) or (_is_bold(grid[0][:1]) and not _is_bold(grid[0]))
        if not body or ((has_values or has_labels) and not is_bold):
            return cls(rows, columns, order, 0, False)
        is_above_numbers = any(name and are_numbers(below) for name, below in zip(names, body, strict=True))
        return cls(rows, columns, order, header_rows, is_bold or is_above_numbers)

    def run_on_from(self, before: "Table") -> bool:
        """If it is more of that table, it takes its header and its columns, even those that are empty here."""
        header = before.rows[: before.header_rows]
        places = [_place_of(column, before.columns) for column in self.columns]
        if self.is_header_plain or not header or -1 in places or len(set(places)) < len(places):
            return False
        rows = [[dict(zip(places, row, strict=True)).get(at, "") for at in range(len(header[0]))] for row in self.rows]
        for place in places:
            cells = [row[place] for row in rows]
            if any(cells) and are_numbers(cells) != are_numbers([row[place] for row in before.rows[len(header) :]]):
                return False
        self.rows = rows if rows[: len(header)] == header else header + rows
        self.columns, self.header_rows = before.columns, len(header)
        return True


def text_of(cell: list[Span]) -> str:
    return joined_lines(span.text for span in cell).replace("\n", " ")


def is_number(text: str) -> bool:
    """Or an amount, or a date in digits."""
    return _NUMBER.fullmatch(text) is not None


def is_year(text: str) -> bool:
    return _YEAR.fullmatch(text) is not None


def are_numbers(cells: Iterable[str]) -> bool:
    filled = [cell for cell in cells if any(map(str.isalnum, cell))]
    return sum(map(is_number, filled)) > 0.6 * len(filled)


def _is_value(cell: str, row: list[str], below: Sequence[str]) -> bool:
    """Years and dates can head columns of amounts."""
    for period in (_YEAR, _DATE):
        if period.fullmatch(cell):
            is_alone = sum(map(is_number, row)) == 1 and period is _YEAR and len(row) == 2
            return is_alone or 2 * sum(bool(period.fullmatch(each)) for each in below) > len(below)
    return is_number(cell) and are_numbers(below)


def _is_bold(row: Cells) -> bool:
    return any(row) and all(span.is_bold for cell in row for span in cell)


def _place_of(column: Interval, columns: list[Interval]) -> int:
    """The one of those columns that it lies in, or else -1."""
    places = [place for place, other in enumerate(columns) if overlap(column, other) > 3]
    return places[0] if len(places) == 1 else -1
