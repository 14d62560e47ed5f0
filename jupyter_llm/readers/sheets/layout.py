"""Dividing a sheet's rows into tables."""

from collections import deque
from collections.abc import Iterable, Iterator
from itertools import islice

from jupyter_llm.readers import reading
from jupyter_llm.readers.sheets.header_search import ROWS_LOOKED_AT, first_header, later_header, may_be_header
from jupyter_llm.readers.sheets.headers import Header, given_header
from jupyter_llm.readers.sheets.sheet import Row


def headers_and_rows(rows: Iterable[Row], given: reading.Header) -> Iterator[Header | Row]:
    """Each row comes once, by itself or in a header. A header that is `given` is the sheet's only one."""
    rest = iter(rows)
    ahead = deque(islice(rest, ROWS_LOOKED_AT))
    current: Header | None = None
    last = 0
    while ahead:
        if given is not None:
            header = None if given is False or current else _header_in_row(given + 1, ahead)
        elif not last:
            header = first_header(list(ahead))
        elif ahead[0].number > last + 1 or (current and may_be_header(ahead[0], current)):
            header = later_header(ahead, current)
        else:
            header = None
        if header:
            yield header
        if header and header.is_sure:
            current = header
            last = [ahead.popleft() for _ in (*header.above, *header.rows)][-1].number
            ahead.extend(islice(rest, ROWS_LOOKED_AT - len(ahead)))
        if ahead:
            row = ahead.popleft()
            ahead.extend(islice(rest, 1))
            last = row.number
            if not (current and given is None and _repeats(row, current)):
                yield row


def _header_in_row(number: int, ahead: deque[Row]) -> Header | None:
    if ahead[0].number <= number <= ahead[min(len(ahead) - 1, ROWS_LOOKED_AT // 2)].number:
        for place, row in enumerate(ahead):
            if row.number == number:
                return given_header(list(ahead), place)
    return None


def _repeats(row: Row, header: Header) -> bool:
    """Files that were joined, and reports in pages, repeat their header."""
    return row.cells == header.rows[-1].cells and len(row.cells) > 1
