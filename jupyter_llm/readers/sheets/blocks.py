"""The rows that belong together, by the empty rows between them."""

from collections.abc import Sequence

from jupyter_llm.readers.sheets.cell_kinds import kind_of
from jupyter_llm.readers.sheets.sheet import Row

BODY_ROWS = 20


def body_of(rows: Sequence[Row], place: int) -> Sequence[Row]:
    """The first rows below one. They end at an empty row if a row of words follows that stands out from figures."""
    body = rows[place + 1 : place + 1 + BODY_ROWS]
    for count, (above, row, below) in enumerate(zip([rows[place], *body], body, body[1:], strict=False)):
        if row.number > above.number + 1 and is_words(row):
            is_below_figures = count > 0 and not is_words(above)
            if is_below_figures or (row.cells.keys() >= below.cells.keys() and not is_words(below)):
                return body[:count]
    return body


def columns_of(rows: Sequence[Row]) -> dict[int, list[str]]:
    columns: dict[int, list[str]] = {}
    for row in rows:
        for column, cell in row.cells.items():
            columns.setdefault(column, []).append(cell)
    return columns


def is_words(row: Row) -> bool:
    return all(kind_of(cell) == "text" for cell in row.cells.values())


def is_after_gap(rows: Sequence[Row], place: int) -> bool:
    return place >= len(rows) or rows[place].number > rows[place - 1].number + 1
