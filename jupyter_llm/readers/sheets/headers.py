"""A table's header, which may take several rows: groups above the names, and units below them."""

import re
from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

from jupyter_llm.readers.grids import column_name
from jupyter_llm.readers.sheets.blocks import body_of, columns_of, is_after_gap, is_words
from jupyter_llm.readers.sheets.cell_kinds import is_label, kind_of, kind_of_column
from jupyter_llm.readers.sheets.sheet import Row

_FIGURES = ("number", "year", "date")
_UNIT = re.compile(r"[(\[].*[)\]]|[^\w\s]{1,2}")


class Header(NamedTuple):
    above: Sequence[Row]
    """The table's title, and any other rows before it."""
    rows: Sequence[Row]
    names: dict[int, str]
    kinds: dict[int, str]
    """What each column holds."""
    column_of_figures: int
    """The first one, or -1."""
    is_sure: bool = True
    """If not, its rows stay data."""
    is_presumed: bool = False
    """Whether only its place speaks for it."""


def header_around(rows: Sequence[Row], place: int) -> Header:
    """That row, with its neighbours that belong to it."""
    start, stop = place, place + 1
    while start and not is_after_gap(rows, start) and _names_groups(rows[start - 1], rows[place]):
        start -= 1
    while not is_after_gap(rows, stop) and _continues(rows[stop], rows[stop - 1], body_of(rows, stop)):
        stop += 1
    if not is_after_gap(rows, stop) and _names_index(rows[stop], rows[start:stop], body_of(rows, stop)):
        stop += 1
    kinds = {column: kind_of_column(cells) for column, cells in columns_of(body_of(rows, stop - 1)).items()}
    figures = min((column for column, kind in kinds.items() if kind in _FIGURES), default=-1)
    return Header(rows[:start], rows[start:stop], _names(rows[start:stop]), kinds, figures)


def given_header(rows: Sequence[Row], place: int) -> Header:
    """The row that the user named, with those that merged cells or repeated names tie to it."""
    header = header_around(rows, place)
    names = header.rows[0].cells.values()
    if any(row.spans for row in header.rows) or len(set(names)) < len(names):
        return header
    return header._replace(above=rows[:place], rows=[rows[place]], names=_names([rows[place]]))


def _names(rows: Sequence[Row]) -> dict[int, str]:
    levels = [dict(row.spread()) for row in rows]
    columns = sorted({column for level in levels for column in level})
    if not any(row.spans for row in rows):  # CSV keeps a merged cell's text only in its first column.
        for level, lower in pairwise(levels):
            for left, column in pairwise(columns):
                if left in level and left in lower and column in lower:
                    level.setdefault(column, level[left])
    names = {
        column: column_name([each[column] for each in levels if each.get(column, "-") != "-"]) for column in columns
    }
    return {column: " ".join(name.split()).removesuffix(":") for column, name in names.items()}


def _names_groups(row: Row, header: Row) -> bool:
    """Whether its cells each stand over several of the header's, as years do over quarters."""
    if row.spans:
        return len(row.cells) > 1 or min(row.cells) > min(header.cells)
    is_named = all(kind_of(cell) != "number" and not cell.endswith(":") for cell in row.cells.values())
    has_gaps = max(row.cells) - min(row.cells) >= len(row.cells)
    # A page's heading also has gaps, but runs from one edge of the table to the other.
    is_inside = max(row.cells) < max(header.cells) or min(row.cells) > min(header.cells)
    return is_named and has_gaps and (is_inside or len(set(header.cells.values())) < len(header.cells))


def _names_index(row: Row, header: Sequence[Row], body: Sequence[Row]) -> bool:
    """Below a header of several rows, pandas gives the names of its index a row of their own."""
    left = min(min(each.cells) for each in header)
    if len(header) == 1 or list(row.cells) != list(range(left)) or not is_words(row):
        return False
    if any(max(each.cells) < left for each in body):  # Such rows are the headings of sections.
        return False
    return left > 1 or row.cells[0].islower() or is_label(row.cells[0])


def _continues(row: Row, above: Row, body: Sequence[Row]) -> bool:
    """Whether it is a header's lower line, which gives units or divides the cells above it."""
    columns, upper = columns_of(body), above.spread()
    if list(row.cells) == [min(columns, default=0)] and not _UNIT.fullmatch(row.cells[min(row.cells)]):
        return False  # It is the heading of the first few rows.
    own = {column: cell for column, cell in row.cells.items() if cell != upper.get(column)}
    if above.spans and len(own) < len(row.cells):  # Some of the header's cells are merged down into it.
        return True
    filled = {column: cell for column, cell in own.items() if kind_of(cell) != "missing"}
    are_names = [_is_name_of_figures(cell, columns.get(column, [])) for column, cell in filled.items()]
    if row.is_marked and above.is_marked and any(are_names) and "number" not in map(kind_of, own.values()):
        return True
    if _is_survey_line(row, columns):
        return True
    has_no_label = len(own) < len({*upper, *row.cells, *columns}) or all(map(_UNIT.fullmatch, own.values()))
    return bool(filled) and has_no_label and all(are_names)


def _is_survey_line(row: Row, columns: dict[int, list[str]]) -> bool:
    """Survey tools write the questions in full below their ids, or "Response" below each question."""
    labels = [cell for column, cell in row.cells.items() if is_label(cell) and cell not in columns.get(column, [])]
    over_figures = {cell for each, cell in row.cells.items() if _is_name_of_figures(cell, columns.get(each, []))}
    return len(set(labels)) < len(labels) - 1 or (len(over_figures) > 2 and is_words(row))


def _is_name_of_figures(cell: str, below: list[str]) -> bool:
    return kind_of(cell) in ("text", "code") and kind_of_column(below) in _FIGURES
