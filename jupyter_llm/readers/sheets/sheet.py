"""A sheet as a workbook stores it, and the rows that a person sees of it."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from jupyter_llm.readers.part import Part
from jupyter_llm.readers.reading import READ_HIDDEN, Reading

MOST_ROWS, MOST_COLUMNS = 1_048_576, 16_384
COMPUTE = "To have formulas computed, open the file in a spreadsheet program and save it."


class Row(NamedTuple):
    number: int
    """From 1, as the program shows it."""
    cells: dict[int, str]
    """The text of each filled column, from the left. A cell that is merged downwards stands in each of its rows."""
    is_marked: bool = False
    """Whether it is set off as headers are, by bold type or a filter's buttons."""
    spans: Mapping[int, Sequence[int]] = {}
    """For a cell that is merged across, all the columns that it covers."""

    def spread(self) -> dict[int, str]:
        """The cells, with a merged one in each of its columns."""
        if not self.spans:
            return self.cells
        return {each: text for column, text in self.cells.items() for each in self.spans.get(column, [column])}


class Merge(NamedTuple):
    rows: range
    columns: range


@dataclass
class Sheet:
    name: str
    rows: list[Row] = field(default_factory=list)
    """Those that have text, from the top, with hidden ones and before any merging."""
    merges: list[Merge] = field(default_factory=list)
    hidden_rows: set[int] = field(default_factory=set)
    hidden_columns: set[int] = field(default_factory=set)
    invisible: set[tuple[int, int]] = field(default_factory=set)
    """The row and column of each cell whose text has the colour of its fill."""
    text_boxes: list[Part] = field(default_factory=list)
    comments: list[Part] = field(default_factory=list)

    def add_row(self, number: int, cells: dict[int, str], is_marked: bool) -> None:
        if filled := {column: text for column, cell in cells.items() if (text := cell.strip())}:
            self.rows.append(Row(number, filled, is_marked))

    def add_comment(self, row: int, column: int, text: str) -> None:
        self.comments.append(Part(f"Comment on {column_letters(column)}{row}: {text.strip()}", row))


def column_letters(column: int) -> str:
    return (column_letters(column // 26 - 1) if column >= 26 else "") + chr(ord("A") + column % 26)


def is_read(is_hidden: bool, noun: str, reading: Reading) -> bool:
    """Counts what is not."""
    if is_hidden and not reading.hidden:
        reading.leave_out(noun, advice=READ_HIDDEN)
    return reading.hidden or not is_hidden


def shown_rows(sheet: Sheet, reading: Reading) -> list[Row]:
    filled = sheet.hidden_columns and {column for row in sheet.rows for column in row.cells}
    hidden = {column for column in sheet.hidden_columns & filled if not is_read(True, "hidden column", reading)}
    rows = [_legible(row, sheet, reading) for row in sheet.rows] if sheet.invisible else sheet.rows
    if sheet.merges:
        rows = list(_merged(rows, sheet.merges, reading))
    shown = (row for row in rows if is_read(row.number in sheet.hidden_rows, "hidden row", reading))
    return [row for row in (_without(hidden, row) if hidden else row for row in shown) if row.cells]


def _legible(row: Row, sheet: Sheet, reading: Reading) -> Row:
    columns = [each for each in row.cells if is_read((row.number, each) in sheet.invisible, "hidden cell", reading)]
    return row._replace(cells={column: row.cells[column] for column in columns})


def _merged(rows: list[Row], merges: list[Merge], reading: Reading) -> Iterator[Row]:
    waiting = sorted(merges, key=lambda merge: -merge.rows.start)
    width = max((column + 1 for row in rows for column in row.cells), default=0)
    active: dict[Merge, str] = {}
    for row in rows:
        active = {merge: text for merge, text in active.items() if row.number in merge.rows}
        while waiting and waiting[-1].rows.start <= row.number:
            merge = waiting.pop()
            if merge.rows.start == row.number and merge.columns.start in row.cells:
                active[merge] = row.cells[merge.columns.start]
        cells, spans = dict(row.cells), {}
        for merge, text in active.items():
            # LibreOffice keeps what a cell held before it was merged, and does not show it.
            for column in [each for each in cells if each in merge.columns and cells[each] != text]:
                if not is_read(True, "covered cell", reading):
                    del cells[column]
            own = {column: cell for column, cell in cells.items() if column not in merge.columns or cell != text}
            cells = {merge.columns.start: text} | own
            if len(merge.columns) > 1:
                # People merge whole rows, whose thousands of empty columns would only cost time.
                spans[merge.columns.start] = merge.columns[: width + 1 - merge.columns.start]
        yield row._replace(cells=dict(sorted(cells.items())), spans=spans) if active else row


def _without(hidden: set[int], row: Row) -> Row:
    """A merged cell shows as long as one of its columns does."""
    cells, spans = {}, {}
    for column, text in row.cells.items():
        if columns := [each for each in row.spans.get(column, [column]) if each not in hidden]:
            cells[columns[0]] = text
            if len(columns) > 1:
                spans[columns[0]] = columns
    return row._replace(cells=cells, spans=spans)
