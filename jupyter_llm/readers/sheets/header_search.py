"""Finding the row that names a table's columns."""

from collections.abc import Sequence
from itertools import islice, pairwise

from jupyter_llm.readers.sheets.blocks import BODY_ROWS, body_of, is_after_gap
from jupyter_llm.readers.sheets.cell_kinds import is_label, kind_of
from jupyter_llm.readers.sheets.header_signs import header_score
from jupyter_llm.readers.sheets.headers import Header, header_around
from jupyter_llm.readers.sheets.presumed_header import presumed_header
from jupyter_llm.readers.sheets.sheet import Row

ROWS_LOOKED_AT = 80
_TITLE_ROWS = 4


def first_header(rows: Sequence[Row]) -> Header | None:
    """It may stand below titles and an export's details."""
    is_below_data = False
    for place, row in enumerate(rows[: ROWS_LOOKED_AT - BODY_ROWS]):
        if is_below_data and "number" in map(kind_of, row.cells.values()) and not is_after_gap(rows, place + 1):
            continue
        body = body_of(rows, place)
        if not body or _is_narrow(row, body) or _gives_way(rows, place):
            continue
        score = header_score(row, body)
        if _is_obvious(row, score) if is_below_data else score > 0:
            return header_around(rows, place)
        is_below_data = not (is_after_gap(rows, place + 1) and len(body[0].cells) > len(row.cells))
    return presumed_header(rows)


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
        score, header = header_score(row, body_of(window, place)), header_around(window, place)
        has_figures = header.column_of_figures >= 0
        is_set_apart = place > 0 or header.names.keys() != names.keys()
        if _is_obvious(row, score) or header.names == names or (score > 0 and has_figures and is_set_apart):
            return header
        return header._replace(is_sure=False) if score > 0 and (has_figures or 2 * score >= len(row.cells)) else None
    return None


def may_be_header(row: Row, current: Header) -> bool:
    """A quick test, for a second table that has no empty row before it."""
    cell = row.cells.get(current.column_of_figures, "")
    return cell[:1].isalpha() and is_label(cell)


def _is_narrow(row: Row, body: Sequence[Row]) -> bool:
    """Whether it is too short to name the columns, as a title is."""
    width = sorted(len(each.cells) for each in body)[len(body) // 2]
    return 2 * len(row.cells) <= width and max(row.cells) < max(max(each.cells) for each in body)


def _gives_way(rows: Sequence[Row], place: int) -> bool:
    """Whether the next wider row is the better header, with only notes such as an account's number between them."""
    width = len(rows[place].cells)
    for later in range(place + 1, min(place + BODY_ROWS, len(rows) - 1)):
        if len((row := rows[later]).cells) > width:
            score = header_score(row, body_of(rows, later))
            if score > 0 and (width == 1 or later == place + 1) and 2 * width <= len(row.cells):
                return True
            is_own_table = later > place + 1 and _is_obvious(
                rows[place], header_score(rows[place], body_of(rows, place))
            )
            return _is_obvious(row, score) and not (is_own_table and is_after_gap(rows, later))
    return False


def _is_obvious(row: Row, score: int) -> bool:
    """Below rows of data, a header needs more than the one sign that is enough at the top."""
    return score > 1 and (row.is_marked or 2 * score > len(row.cells))
