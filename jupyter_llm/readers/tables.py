"""CSV and Excel files by rows, with each value after its column's name."""

import collections
import csv
import datetime
import io
import warnings
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing, contextmanager
from itertools import chain, islice
from pathlib import Path

from jupyter_llm.readers import office
from jupyter_llm.readers.part import Part
from jupyter_llm.readers.reading import Reading
from jupyter_llm.readers.text import plain_text

_LARGEST_XML = 200_000_000
_ROWS_LOOKED_AT = 20


def read_csv(file: Path, reading: Reading) -> list[Part]:
    text = plain_text(file, reading.encoding)
    with _fields_of_up_to(len(text)):
        delimiter = max("\t;,|", key=lambda each: _evenness(text, each))
        return list(_parts(csv.reader(io.StringIO(text), delimiter=delimiter, skipinitialspace=True)))


def read_excel(file: Path, _reading: Reading) -> list[Part]:
    office.check(file, "openpyxl", _LARGEST_XML)
    import openpyxl

    parts: list[Part] = []
    with (
        warnings.catch_warnings(action="ignore"),  # It remarks on each style and extension that it would not save.
        closing(openpyxl.load_workbook(file, read_only=True, data_only=True)) as book,
    ):
        for sheet in book.worksheets:
            sheet.reset_dimensions()  # Some programs state too few rows, and others a million too many.
            name = f"Sheet: {sheet.title}\n" if len(book.worksheets) > 1 else ""
            parts += [part._replace(text=name + part.text) for part in _parts(sheet.values)]
    return parts


def _parts(rows: Iterable[Sequence[object]]) -> Iterator[Part]:
    """Rows above the header, such as a title, are parts too."""
    numbered = ((number, [_cell_text(cell) for cell in row]) for number, row in enumerate(rows, 1))
    filled = ((number, cells) for number, cells in numbered if any(cells))
    if not (first := list(islice(filled, _ROWS_LOOKED_AT))):
        return
    widths = [sum(map(bool, cells)) for _, cells in first]
    header = next(place for place, width in enumerate(widths) if width > max(widths) / 2)
    for number, cells in first if header == len(first) - 1 else first[:header]:
        yield Part(", ".join(filter(None, cells)), number)
    names = dict(enumerate(first[header][1]))
    for number, cells in chain(first[header + 1 :], filled):
        lines = (f"{names[n]}: {cell}" if names.get(n) else cell for n, cell in enumerate(cells) if cell)
        yield Part("\n".join(lines), number)


def _cell_text(value: object) -> str:
    if isinstance(value, datetime.datetime) and value.time() == datetime.time():
        value = value.date()
    if isinstance(value, float):
        return f"{value:.15g}"  # As Excel shows it.
    return "" if value is None else str(value).strip()


def _evenness(text: str, delimiter: str) -> tuple[int, int]:
    """How many of the first rows this cuts into the same number of fields, and that number."""
    rows = islice(filter(any, csv.reader(io.StringIO(text[:100_000]), delimiter=delimiter)), _ROWS_LOOKED_AT)
    widths = [len(row) for row in rows]
    # Commas in the texts of a single column are no delimiters.
    counts = collections.Counter(width for width in widths if width > 1)
    return max(((count, width) for width, count in counts.items() if 2 * count > len(widths)), default=(0, 0))


@contextmanager
def _fields_of_up_to(size: int) -> Iterator[None]:
    before = csv.field_size_limit(max(size, csv.field_size_limit()))
    try:
        yield
    finally:
        csv.field_size_limit(before)
