"""A table of Word, PowerPoint or HTML, whose cells may span rows and columns and hold any Markdown."""

import re
from collections.abc import Sequence
from itertools import takewhile
from typing import NamedTuple

from jupyter_llm.readers.grids import as_table
from jupyter_llm.readers.sheets.blocks import BODY_ROWS
from jupyter_llm.readers.sheets.cell_kinds import is_label, label_words
from jupyter_llm.readers.sheets.header_signs import is_form
from jupyter_llm.readers.sheets.sheet import Row

_HEADING_OR_TABLE = re.compile(r"^(#{1,6} |\| --- \|)", re.MULTILINE)
_INNER_ROW = re.compile(r"^\| (.*) \|$", re.MULTILINE)
_LONGEST_VALUE = 2000
# Repeating merged cells may make a table this many times longer, beyond a size at which nothing matters.
_MOST_GROWTH, _SMALL = 30, 100_000


class Cell(NamedTuple):
    text: str
    rows: int = 1
    columns: int = 1
    is_header: bool = False


Rows = Sequence[Sequence[Cell]]


def table(rows: Rows) -> str:
    """Each row has the cells that start in it, as in HTML."""
    if _is_layout(rows):
        return "\n\n".join(cell.text for row in rows for cell in row if cell.text)
    grid = _spread(rows)
    if grid is None:
        return "\n".join(" | ".join(_on_one_line(cell.text) for cell in row) for row in rows)
    titles = list(takewhile(lambda row: len(row) < 2 and all(cell.rows == 1 for cell in row), rows))
    start = len(titles)
    body = as_table(grid[start:], _header_rows(rows[start:]))
    return "\n\n".join(filter(None, [*(cell.text for row in titles for cell in row), body]))


def _is_layout(rows: Rows) -> bool:
    """Whether the table only arranges a page: it has one column, or whole sections and no header above them."""
    first = next((row for row in rows if len(row) > 1), None)
    if first is None:
        return True
    has_header = len(rows) > 1 and not any(map(_is_section, first)) and all(cell.text for cell in first[1:])
    return not has_header and any(_is_section(cell) for row in rows for cell in row)


def _is_section(cell: Cell) -> bool:
    """A heading alone is none, as a header's cells are often set in a heading's style."""
    has_structure = "\n" in cell.text and bool(_HEADING_OR_TABLE.search(cell.text))
    return not cell.is_header and (has_structure or len(cell.text) > _LONGEST_VALUE)


def _spread(rows: Rows) -> list[list[str]] | None:
    """Each cell's text in every place that it covers; None if the spans would make that huge."""
    budget = _SMALL + _MOST_GROWTH * sum(len(cell.text) + 1 for row in rows for cell in row)
    places: list[dict[int, str]] = [{} for _ in rows]
    starts = set()
    for number, row in enumerate(rows):
        column = 0
        for cell in row:
            while column in places[number]:
                column += 1
            starts.add(column)
            # A row that is one cell is a note or a subheading, and is under no column.
            width = cell.columns if len(row) > 1 or places[number] or cell.rows > 1 else 1
            covered, text = places[number : number + cell.rows], _on_one_line(cell.text)
            budget -= len(covered) * width * (len(text) + 1)
            if budget < 0:
                return None
            # An inner table stands once, or the text would double at each level of tables in tables.
            copy = "" if _INNER_ROW.search(cell.text) else text
            for line in covered:
                line.update(dict.fromkeys(range(column, column + width), copy))
            places[number][column] = text
            column += width
    if len(starts) * len(rows) > budget:
        return None
    columns = sorted(starts)  # A column in which no cell starts would only repeat the one before it.
    return [[line.get(column, "") for column in columns] for line in places]


def _header_rows(rows: Rows) -> int:
    if not rows:
        return 0
    marked = takewhile(lambda row: row and all(cell.is_header or not cell.text for cell in row), rows)
    if 0 < (count := len(list(marked))) < len(rows):
        return count
    first = rows[0]
    if _is_form(rows):
        return 0
    # A heading over several columns has their own headings in the row below.
    is_grouped = any(cell.columns > 1 for cell in first) and len(rows) > 2
    depth = max(cell.rows for cell in first)
    if is_grouped and depth == 1 and len(rows[1]) > len(first) and not _has_figures(rows[1]):
        depth = 2
    return depth if is_grouped and depth < len(rows) else 1


def _is_form(rows: Rows) -> bool:
    """Whether each row has a name and its value, so that the first is no header."""
    if len(rows[0]) != 2:
        return False
    name, value = rows[0]
    if name.is_header:
        return not value.is_header
    first, *body = (Row(0, {place: cell.text for place, cell in enumerate(row)}) for row in rows[:BODY_ROWS])
    return is_label(name.text) and not label_words(value.text) and is_form(first, body)


def _has_figures(row: Sequence[Cell]) -> bool:
    """A year can head a column, but other numbers are data."""
    return any(re.fullmatch(r"(?!(19|20)\d\d$)[^\w]*\d[\d\W]*", cell.text) for cell in row)


def _on_one_line(text: str) -> str:
    """A table inside a cell becomes "a, b; c, d;"."""

    def listed(row: re.Match[str]) -> str:
        cells = [cell for cell in row[1].split(" | ") if cell not in ("", "---")]
        return ", ".join(cells) + ";" if cells else ""

    return " ".join(_HEADING_OR_TABLE.sub("", _INNER_ROW.sub(listed, text)).split())
