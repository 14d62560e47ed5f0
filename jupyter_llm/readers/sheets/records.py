"""A file's rows as parts, with each value after its column's name."""

import unicodedata
from collections.abc import Iterable, Iterator
from itertools import islice
from pathlib import Path

from jupyter_llm.common.reporting import format_bytes, listed, reporter
from jupyter_llm.errors import PromptError
from jupyter_llm.readers import reading
from jupyter_llm.readers.part import Part
from jupyter_llm.readers.sheets.cell_kinds import is_label, kind_of
from jupyter_llm.readers.sheets.headers import Header
from jupyter_llm.readers.sheets.layout import headers_and_rows
from jupyter_llm.readers.sheets.sheet import Row, column_letters

LARGEST_TEXT = 2_000_000_000
# Past this much text, long names are shortened if they make a table over ten times the size of its values.
LARGEST_WITH_LONG_NAMES = 30_000_000
_LONGEST_NAME, _LONGEST_KEY, _LONGEST_TITLE, _MOST_TITLES = 30, 12, 150, 2
_ADVICE = "Pass header= with the header's row, counted from 0, or header=False if there is none."


class _TooWordyError(Exception):
    """The names of the columns would fill the memory."""


class Records:
    """Gathers the sheets of one file, and says once what is in doubt about them."""

    def __init__(self, file: Path, header: reading.Header) -> None:
        self._file, self._given = file, header
        self._parts: list[Part] = []
        self._doubts: list[str] = []
        self._size = self._headers = 0
        self._are_names_short = False

    def add(self, rows: Iterable[Row], notes: Iterable[Part] = (), sheet: str = "", is_named: bool = False) -> None:
        """The rows may be iterated over twice. With `is_named`, each part's text begins with the sheet's name."""
        try:
            parts = list(self._parts_of(rows, sheet))
        except _TooWordyError:
            self._are_names_short = True
            parts = list(self._parts_of(rows, sheet))
        if notes := [note._replace(headings=(sheet,)) for note in notes if note.text]:
            parts = sorted(parts + notes, key=lambda part: part.page or 0)
        self._parts += (Part(f"Sheet: {sheet}\n{text}", *rest) for text, *rest in parts) if is_named else parts

    def finished(self) -> list[Part]:
        if self._given is not None and self._given is not False and not self._headers:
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
        in_sheet, headings = (f" in sheet {sheet!r}", (sheet,)) if sheet else ("", ())
        names: dict[int, str] = {}
        unused: Header | None = None
        size, size_of_values, has_long_names = self._size, 0, False
        for item in headers_and_rows(rows, self._given):
            if isinstance(item, Row):
                text = _plain(_named(item, names) if names else _listed(item))
                yield Part(text, item.number, headings)
                size, unused = size + len(text), None
                if has_long_names:
                    size_of_values += sum(map(len, item.cells.values())) + len(item.cells)
                    if size - self._size > max(LARGEST_WITH_LONG_NAMES, 10 * size_of_values):
                        raise _TooWordyError
                if size > LARGEST_TEXT:
                    raise PromptError(f"{self._file} comes to over {format_bytes(LARGEST_TEXT)} of text. Split it.")
            elif not item.is_sure:
                self._doubts.append(f"row {item.rows[0].number - 1}{in_sheet} may be that of a second table")
            else:
                self._headers += 1
                yield from (Part(_plain(_listed(row)), row.number, headings[: bool(sheet)]) for row in item.above)
                names, unused, headings = item.names, item, (*headings[: bool(sheet)], *_titles(item))
                has_long_names = not self._are_names_short and max(map(len, names.values())) > _LONGEST_NAME
                if self._are_names_short and (names := _short(names)) != item.names:
                    legend = (f"{names[each]}: {name}" for each, name in item.names.items() if name != names[each])
                    yield Part(_plain("\n".join(legend)), item.rows[0].number, headings)
        if unused:  # A header with no rows below it is all that there is to read.
            yield from (Part(_plain(_listed(row)), row.number, headings) for row in unused.rows)
        if not names and self._given is not False and _may_have_header(rows):
            self._doubts.append(f"none was found{in_sheet}")
        self._size = size


def _named(row: Row, names: dict[int, str]) -> str:
    if not row.spans:
        return "\n".join([f"{name}: {cell}" if (name := names.get(each)) else cell for each, cell in row.cells.items()])
    lines = []
    for column, cell in row.cells.items():
        covered = [names[each] for each in row.spans.get(column, [column]) if names.get(each)]
        # A cell across the whole table is a note or a heading.
        is_value = covered and not (len(row.cells) == 1 < len(covered) == len(names))
        lines += [f"{name}: {cell}" for name in dict.fromkeys(covered)] if is_value else [cell]
    return "\n".join(lines)


def _listed(row: Row) -> str:
    """A row that has no header above it."""
    first, *others = row.cells.values()
    if len(others) == 1 and is_label(first) and not is_label(others[0]):
        return f"{first.removesuffix(':')}: {others[0]}"
    return ", ".join(row.cells.values())


def _titles(header: Header) -> list[str]:
    texts = (
        " ".join(_plain(cell).split()) for row in header.above if len(row.cells) == 1 for cell in row.cells.values()
    )
    return [text for text in texts if len(text) <= _LONGEST_TITLE and not text.startswith("#")][:_MOST_TITLES]


def _short(names: dict[int, str]) -> dict[int, str]:
    """A long name becomes its first word if that tells it apart, as Q17 does, or else its column's letters."""
    words = {column: name.partition(" ")[0].rstrip(".:)") for column, name in names.items()}
    is_keyed = len(set(words.values())) == len(words) and max(map(len, words.values())) <= _LONGEST_KEY
    return {
        column: name if len(name) <= _LONGEST_NAME else words[column] if is_keyed else column_letters(column)
        for column, name in names.items()
    }


def _may_have_header(rows: Iterable[Row]) -> bool:
    """One row has nothing to name, and a column of notes or of figures needs no name."""
    first = list(islice(rows, 20))
    if any(len(row.cells) > 1 for row in first):
        return len(first) > 1
    top = [cell for row in first[:1] for cell in row.cells.values()]
    return len(first) > 2 and kind_of(top[0]) == "text" and len(top[0].split()) <= 2


def _plain(text: str) -> str:
    """The same for each way of storing the same letters."""
    return text if text.isascii() else unicodedata.normalize("NFC", text).replace("\xa0", " ")
