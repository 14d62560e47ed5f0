"""Most tables have a header. So where no row shows the signs of one, the first may still be taken for it."""

import re
import statistics
from collections.abc import Sequence

from jupyter_llm.readers.sheets.blocks import body_of, columns_of, is_words
from jupyter_llm.readers.sheets.cell_kinds import is_label, kind_of, kind_of_column, label_words
from jupyter_llm.readers.sheets.header_signs import header_score
from jupyter_llm.readers.sheets.headers import Header, header_around
from jupyter_llm.readers.sheets.sheet import Row

_MOST_TITLES = 3
_Column = tuple[str, list[str]]
"""The row's cell, and those below it."""


def presumed_header(rows: Sequence[Row]) -> Header | None:
    place = next((place for place, row in enumerate(rows[: _MOST_TITLES + 1]) if len(row.cells) > 1), 0)
    row, body = rows[place], body_of(rows, place)
    below = columns_of(body)
    if not body or below.keys() != row.cells.keys() or len(set(row.cells.values())) < len(row.cells):
        return None
    columns = [(cell, below[column]) for column, cell in row.cells.items()]
    if _is_scale(columns) or (is_words(row) and header_score(row, body) == 0 and _are_names(columns)):
        return header_around(rows, place)._replace(is_presumed=True)
    return None


def _are_names(columns: list[_Column]) -> bool:
    first, below = columns[0]
    if len(columns) == 1:  # A list of single words is as likely to have no name.
        return len(first.split()) == 1 < _usual_words(below)
    keys = list(dict.fromkeys([first, *below]))
    begins_their_order = len(keys) > 2 and keys == sorted(keys)
    return not begins_their_order and all(_is_name(*column) for column in columns)


def _is_name(cell: str, below: list[str]) -> bool:
    """Values may be codes of one length, or phrases that share words or are of one size. A name is none of them."""
    if cell.isupper() and any(len(each) == len(cell) and each.isupper() for each in below):
        return False
    if len(words := cell.split()) == 1:
        return True
    is_apart = set(words).isdisjoint(" ".join(below).split())
    return is_apart and (bool(label_words(cell)) or len(words) < _usual_words(below))


def _is_scale(columns: list[_Column]) -> bool:
    """Whether steps such as 0-17 and 18-64, or 25% and 50%, stand over figures that are written in another way."""
    (corner, _), *steps = columns
    if len(steps) < 2 or kind_of(corner) != "text" or any(kind_of(cell) == "missing" for cell, _ in steps):
        return False
    if not is_label(corner) and any(_shape(cell) in ("0", "0.0") for cell, _ in steps):
        return False
    return all(kind_of_column(below) == "number" and _shape(cell) not in map(_shape, below) for cell, below in steps)


def _shape(cell: str) -> str:
    return re.sub(r"\d[\d,]*", "0", cell.removeprefix("-"))


def _usual_words(cells: list[str]) -> float:
    return statistics.median(len(cell.split()) for cell in cells)
