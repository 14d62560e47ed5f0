"""The signs that a row names the columns of the rows below it, or is one of them."""

import re
import statistics
from collections.abc import Callable, Sequence
from itertools import groupby

from jupyter_llm.readers.sheets.blocks import columns_of
from jupyter_llm.readers.sheets.cell_kinds import is_label, kind_of, kind_of_column, label_words
from jupyter_llm.readers.sheets.sheet import Row

_LONG_NUMBER = re.compile(r"\d{5}")
_IDENTIFIER = re.compile(r"[^\W\d_]+(?:_[^\W_]+)+|[a-z]+(?:[A-Z][a-z]+)+")


def header_score(row: Row, body: Sequence[Row]) -> int:
    """A point for each column that speaks for a header, less one for each that speaks against it."""
    if is_form(row, body):
        return -1
    columns = columns_of([each for each in body if each.cells != row.cells])
    pairs = [(cell, columns.get(column, [])) for column, cell in row.cells.items()]
    styles, is_series = _styles(list(row.cells.values())), _is_series(pairs)
    score = sum(_sign(cell, below, styles, is_series) for cell, below in pairs)
    # pandas and cross tables leave the corner above the rows' labels empty.
    left = min(row.cells)
    has_corner = any(column < left and len(cells) == len(body) for column, cells in columns.items())
    is_numbered = list(row.cells.values()) == [str(each) for each in range(len(row.cells))]
    if is_numbered and (has_corner or all(below and kind_of_column(below) == "text" for _, below in pairs)):
        return len(row.cells) + 1  # pandas numbers the columns that have no names.
    return score + has_corner + (row.is_marked and not all(each.is_marked for each in body))


def _styles(cells: list[str]) -> list[Callable[[str], bool]]:
    """The ways of writing that a row keeps to, and in which a header may differ from its data."""
    words = [cell for cell in cells if cell.lower() != cell.upper()]
    styles: list[Callable[[str], bool]] = []
    if all(map(str.islower, words)):
        styles.append(str.islower)
    if all(map(str.isupper, words)) and any(len(word) > 3 for word in words):  # Shorter ones are often codes.
        styles.append(str.isupper)
    if all(len(word) == 1 and word.isascii() for word in words):
        styles.append(lambda cell: len(cell) == 1)
    if sum(cell.endswith("?") for cell in cells) > 1:
        styles.append(lambda cell: cell.endswith("?"))
    return styles


def _sign(cell: str, below: list[str], styles: list[Callable[[str], bool]], is_series: bool) -> int:
    kind, kind_below = kind_of(cell), kind_of_column(below)
    if kind in ("year", "number", "date") and is_series:
        return 1
    if kind == "code" and not _LONG_NUMBER.search(cell) and "code" not in map(kind_of, below):  # Such as Q1.
        kind = "text"
    if kind == "missing" or (kind in ("flag", "year") and kind_below != kind and cell not in below):
        return 0
    if kind != "text":
        return int(is_label(cell) and not any(map(is_label, below))) or -1
    if kind_below != "text":
        return 1
    tests: list[Callable[[str], object]] = [is_label, _IDENTIFIER.fullmatch, *styles]
    if any(_stands_out(cell, below, test) for test in tests):
        return 1
    if cell in below or (len(cell.split()) > 3 and below and statistics.median(map(len, below)) > len(cell) / 2):
        return -1
    # A few values that take turns would include this one, if it were one of them.
    is_over_categories = 0 < 3 * len(set(below)) <= len(list(groupby(below)))
    is_over_prose = len(below) > 2 and min(map(len, below)) > max(20, 2 * len(cell))
    return int(is_over_categories or is_over_prose)


def _stands_out(cell: str, below: list[str], test: Callable[[str], object]) -> bool:
    return bool(test(cell)) and 3 * sum(bool(test(each)) for each in below) <= len(below) and cell not in below


def _is_series(pairs: list[tuple[str, list[str]]]) -> bool:
    """Whether years, months or the like stand over figures of another kind, or the columns are numbered."""
    figures = [(cell, below) for cell, below in pairs if kind_of(cell) in ("year", "number", "date")]
    cells = [cell for cell, _ in figures]
    is_numbered = any(cells == [str(first + each) for each in range(len(cells))] for first in (0, 1))
    if is_numbered and len(cells) > 2 and is_label(pairs[0][0]):
        return True
    is_apart = all(kind_of(cell) not in ("number", kind_of_column(below)) and below for cell, below in figures)
    return len(set(cells)) > 1 and len({kind_of(cell) for cell in cells}) == 1 and is_apart


def is_form(row: Row, body: Sequence[Row]) -> bool:
    """Whether the rows are each a field's name and its value."""
    texts = list(row.cells.values())
    if texts[0].endswith(":") and len(texts) > 1 and not texts[1].endswith(":"):
        return True
    if len(texts) != 2 or row.is_marked or is_label(texts[1]) or any(len(each.cells) > 2 for each in body):
        return False
    names, values = (columns_of(body).get(column, []) for column in row.cells)
    kinds = {kind_of(value).replace("year", "number") for value in values} - {"missing", "code"}
    is_mixed = len(kinds) > (2 if is_label(texts[0]) else 1) and len(values) <= 3 * len(kinds)
    return is_mixed or 2 * len({word for name in names for word in label_words(name)}) > len(names)
