"""A file's rows as parts, with each value after its column's name."""

from collections.abc import Iterable, Iterator
from itertools import islice
from pathlib import Path

from jupyter_llm.common.reporting import format_bytes, listed, reporter
from jupyter_llm.errors import PromptError
from jupyter_llm.readers import reading
from jupyter_llm.readers.part import Part
from jupyter_llm.readers.sheets.cell_kinds import kind_of
from jupyter_llm.readers.sheets.layout import headers_and_rows
from jupyter_llm.readers.sheets.sheet import Row
from jupyter_llm.readers.sheets.table import Table

LARGEST_TEXT = 2_000_000_000
_ADVICE = "Pass header= with the header's row, counted from 0, or header=False if there is none."


class _TooWordyError(Exception):
    """The names of the columns would fill the memory."""


class Records:
    """Gathers the sheets of one file, and says once what is in doubt about them."""

    def __init__(self, file: Path, header: reading.Header) -> None:
        self._file, self._given = file, header
        self._parts: list[Part] = []
        self._doubts: list[str] = []
        self._size = 0
        self._has_header = self._are_names_short = False

    def add(self, rows: Iterable[Row], notes: Iterable[Part] = (), sheet: str = "", is_named: bool = False) -> None:
        """The rows may be iterated over twice. With `is_named`, each part's text begins with the sheet's name."""
        try:
            parts = list(self._parts_of(rows, sheet))
        except _TooWordyError:
            self._are_names_short = True
            parts = list(self._parts_of(rows, sheet))
        parts += (note._replace(headings=(sheet,)) for note in notes if note.text)
        parts.sort(key=lambda part: part.page or 0)
        self._parts += (part._replace(text=f"Sheet: {sheet}\n{part.text}") for part in parts) if is_named else parts

    def finished(self) -> list[Part]:
        if self._given is not None and self._given is not False and not self._has_header:
            raise PromptError(f"{self._file} shows nothing in row {self._given}, counted from 0. {_ADVICE}")
        if doubts := list(dict.fromkeys(self._doubts)):
            reporter().notice(f"The header of {self._file} is in doubt: {listed(doubts, 3)}. {_ADVICE}")
        if self._are_names_short:
            reporter().notice(
                f"The long column names of {self._file} would fill the memory, so each row has short ones. "
                "The header's own row gives them in full."
            )
        return self._parts

    def _parts_of(self, rows: Iterable[Row], sheet: str) -> Iterator[Part]:
        in_sheet = f" in sheet {sheet!r}" if sheet else ""
        table, size = Table(None, sheet), self._size
        for item in headers_and_rows(rows, self._given):
            if isinstance(item, Row):
                yield (part := table.part_of(item))
                size += len(part.text)
                if table.is_too_wordy:
                    raise _TooWordyError
                if size > LARGEST_TEXT:
                    raise PromptError(f"{self._file} comes to over {format_bytes(LARGEST_TEXT)} of text. Split it.")
            elif item.is_sure:
                yield from table.closing(is_last=False)
                table, self._has_header = Table(item, sheet, self._are_names_short), True
                yield from table.opening()
                if item.is_presumed:
                    self._doubts.append(f"row {item.rows[0].number - 1}{in_sheet} was taken for it")
            else:
                self._doubts.append(f"row {item.rows[0].number - 1}{in_sheet} may be that of a second table")
        yield from table.closing(is_last=True)
        if not table.header and self._given is not False and _may_have_header(rows):
            self._doubts.append(f"none was found{in_sheet}")
        self._size = size


def _may_have_header(rows: Iterable[Row]) -> bool:
    """One row has nothing to name, and a column of notes or of figures needs no name."""
    first = list(islice(rows, 20))
    if any(len(row.cells) > 1 for row in first):
        return len(first) > 1
    column = [cell for row in first for cell in row.cells.values()]
    return len(column) > 2 and kind_of(column[0]) == "text" and len(column[0].split()) <= 2
