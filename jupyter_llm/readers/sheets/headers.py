"""Finding the rows that name a table's columns."""

import re
from collections.abc import Sequence
from itertools import islice, pairwise
from typing import NamedTuple

from jupyter_llm.readers.grids import column_name
from jupyter_llm.readers.sheets.cell_kinds import is_label, kind_of, kind_of_column
from jupyter_llm.readers.sheets.header_signs import columns_of, header_score
from jupyter_llm.readers.sheets.sheet import Row

ROWS_LOOKED_AT = 80
_BODY_ROWS, _TITLE_ROWS = 20, 4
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


def first_header(rows: Sequence[Row]) -> Header | None:
    """It may stand below titles and an export's details."""
    is_below_data = False
    for place, row in enumerate(rows[: ROWS_LOOKED_AT - _BODY_ROWS]):
        if is_below_data and "number" in map(kind_of, row.cells.values()) and not _is_after_gap(rows, place + 1):
            continue
        body = _body(rows, place)
        if not body or _is_narrow(row, body) or _gives_way(rows, place):
            continue
        score = header_score(row, body)
        if _is_plain(row, score) if is_below_data else score > 0:
            return _header(rows, place)
        is_below_data = not (_is_after_gap(rows, place + 1) and len(body[0].cells) > len(row.cells))
    return None


def later_header(rows: Sequence[Row], current: Header | None) -> Header | None:
    """That of a second table, if the rows begin with it or with its title."""
    names, kinds = (current.names, current.kinds) if current else ({}, {})
    for place, (row, below) in enumerate(islice(pairwise(rows), _TITLE_ROWS)):
        if any(kind_of(cell) == kinds.get(column) != "text" for column, cell in row.cells.items()):
            return None
        if len(row.cells) == 1 or (row.spans and len(below.cells) > len(row.cells)):
            continue
        if below.number > row.number + 1:
            return None
        window = list(rows)
        score, header = header_score(row, _body(window, place)), _header(window, place)
        has_figures = header.column_of_figures >= 0
        is_set_apart = place > 0 or header.names.keys() != names.keys()
        if _is_plain(row, score) or header.names == names or (score > 0 and has_figures and is_set_apart):
            return header
        return header._replace(is_sure=False) if score > 0 and (has_figures or 2 * score >= len(row.cells)) else None
    return None


def may_be_header(row: Row, current: Header) -> bool:
    """A quick test, for a second table that has no empty row before it."""
    cell = row.cells.get(current.column_of_figures, "")
    return cell[:1].isalpha() and is_label(cell)


def header_at(rows: Sequence[Row], place: int) -> Header:
    """The row that the user named, with those that merged cells tie to it."""
    header = _header(rows, place)
    if any(row.spans for row in header.rows):
        return header
    return header._replace(above=rows[:place], rows=[rows[place]], names=_names([rows[place]]))


def _header(rows: Sequence[Row], place: int) -> Header:
    start, stop = place, place + 1
    while start and not _is_after_gap(rows, start) and _names_groups(rows[start - 1], rows[place]):
        start -= 1
    while not _is_after_gap(rows, stop) and _continues(rows[stop], rows[stop - 1], _body(rows, stop)):
        stop += 1
    kinds = {column: kind_of_column(cells) for column, cells in columns_of(_body(rows, stop - 1)).items()}
    figures = min((column for column, kind in kinds.items() if kind in _FIGURES), default=-1)
    return Header(rows[:start], rows[start:stop], _names(rows[start:stop]), kinds, figures)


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


def _body(rows: Sequence[Row], place: int) -> Sequence[Row]:
    """The rows below one, as far as an empty row after which a row of words stands out from figures."""
    body = rows[place + 1 : place + 1 + _BODY_ROWS]
    for count, (above, row, below) in enumerate(zip([rows[place], *body], body, body[1:], strict=False)):
        is_apart = row.number > above.number + 1 and _is_words(row)
        if is_apart and (
            (count and not _is_words(above)) or (row.cells.keys() >= below.cells.keys() and not _is_words(below))
        ):
            return body[:count]
    return body


def _is_narrow(row: Row, body: Sequence[Row]) -> bool:
    """Whether it is too short to name the columns, as a title is."""
    width = sorted(len(each.cells) for each in body)[len(body) // 2]
    return 2 * len(row.cells) <= width and max(row.cells) < max(max(each.cells) for each in body)


def _gives_way(rows: Sequence[Row], place: int) -> bool:
    """Whether the next wider row is the better header, with only notes such as an account's number between them."""
    width = len(rows[place].cells)
    for later in range(place + 1, min(place + _BODY_ROWS, len(rows) - 1)):
        if len((row := rows[later]).cells) > width:
            score = header_score(row, _body(rows, later))
            if score > 0 and (width == 1 or later == place + 1) and 2 * width <= len(row.cells):
                return True
            is_own_table = later > place + 1 and _is_plain(rows[place], header_score(rows[place], _body(rows, place)))
            return _is_plain(row, score) and not (is_own_table and _is_after_gap(rows, later))
    return False


def _names_groups(row: Row, header: Row) -> bool:
    """Whether its cells each stand over several of the header's, as years do over quarters."""
    if row.spans:
        return len(row.cells) > 1 or min(row.cells) > min(header.cells)
    is_named = all(kind_of(cell) != "number" and not cell.endswith(":") for cell in row.cells.values())
    has_gaps = max(row.cells) - min(row.cells) >= len(row.cells)
    # A page's heading also has gaps, but runs from one edge of the table to the other.
    is_inside = max(row.cells) < max(header.cells) or min(row.cells) > min(header.cells)
    return is_named and has_gaps and (is_inside or len(set(header.cells.values())) < len(header.cells))


def _continues(row: Row, above: Row, body: Sequence[Row]) -> bool:
    """Whether it is a header's lower line, which gives units or divides the cells above it."""
    columns, upper = columns_of(body), above.spread()
    own = {column: cell for column, cell in row.cells.items() if cell != upper.get(column)}
    if above.spans and len(own) < len(row.cells):  # Some of the header's cells are merged down into it.
        return True
    filled = {column: cell for column, cell in own.items() if kind_of(cell) != "missing"}
    are_names = [_is_name_of_figures(cell, columns.get(column, [])) for column, cell in filled.items()]
    if row.is_marked and above.is_marked and any(are_names) and "number" not in map(kind_of, own.values()):
        return True
    if _is_survey_line(row, columns):
        return True
    has_no_label = len(own) < len(upper.keys() | row.cells.keys()) or all(map(_UNIT.fullmatch, own.values()))
    return bool(filled) and has_no_label and all(are_names)


def _is_survey_line(row: Row, columns: dict[int, list[str]]) -> bool:
    """Survey tools write the questions in full below their ids, or "Response" below each question."""
    labels = [cell for column, cell in row.cells.items() if is_label(cell) and cell not in columns.get(column, [])]
    over_figures = {cell for each, cell in row.cells.items() if _is_name_of_figures(cell, columns.get(each, []))}
    return len(set(labels)) < len(labels) - 1 or (len(over_figures) > 2 and _is_words(row))


def _is_name_of_figures(cell: str, below: list[str]) -> bool:
    return kind_of(cell) in ("text", "code") and kind_of_column(below) in _FIGURES


def _is_plain(row: Row, score: int) -> bool:
    return score > 1 and (row.is_marked or 2 * score > len(row.cells))


def _is_words(row: Row) -> bool:
    return all(kind_of(cell) == "text" for cell in row.cells.values())


def _is_after_gap(rows: Sequence[Row], place: int) -> bool:
    return place >= len(rows) or rows[place].number > rows[place - 1].number + 1
