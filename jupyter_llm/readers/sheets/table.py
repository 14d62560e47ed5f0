"""The text of one table's rows."""

from collections.abc import Iterator, Sequence

from jupyter_llm.readers.part import Part
from jupyter_llm.readers.sheets.cell_kinds import is_label
from jupyter_llm.readers.sheets.headers import Header
from jupyter_llm.readers.sheets.sheet import Row, column_letters

# Past this much text, long names may not make a table over ten times the size of its values.
LARGEST_WITH_LONG_NAMES = 30_000_000
_LONGEST_NAME, _LONGEST_KEY, _LONGEST_TITLE, _MOST_TITLES = 30, 12, 150, 2


class Table:
    def __init__(self, header: Header | None, sheet: str, are_names_short: bool = False) -> None:
        self.header = header
        self.is_too_wordy = False
        self._full_names = header.names if header else {}
        self._names = _short(self._full_names) if are_names_short else self._full_names
        self._has_long_names = any(len(name) > _LONGEST_NAME for name in self._names.values())
        self._sheet = (sheet,) if sheet else ()
        self._headings = (*self._sheet, *_titles(header.above if header else []))
        self._empty_columns = set(self._names)
        self._size = self._size_of_values = 0

    def opening(self) -> Iterator[Part]:
        """The rows above the header, and what any short names stand for."""
        if self.header:
            yield from (Part(_plain(_listed(row)), row.number, self._sheet) for row in self.header.above)
            pairs = zip(self._names.values(), self._full_names.values(), strict=True)
            if legend := [f"{short}: {full}" for short, full in pairs if short != full]:
                yield Part(_plain("\n".join(legend)), self.header.rows[0].number, self._headings)

    def part_of(self, row: Row) -> Part:
        text = _plain(_named(row, self._names) if self._names else _listed(row))
        if self._empty_columns:
            self._empty_columns.difference_update(row.spread())
        if self._has_long_names:
            self._size += len(text)
            self._size_of_values += sum(map(len, row.cells.values())) + len(row.cells)
            self.is_too_wordy = self._size > max(LARGEST_WITH_LONG_NAMES, 10 * self._size_of_values)
        return Part(text, row.number, self._headings)

    def closing(self, is_last: bool) -> Iterator[Part]:
        """The header itself, if it had no rows, or if it may be a page's heading whose words would be lost."""
        if self.header and len(self._empty_columns) >= (len(self._names) if is_last else 1):
            yield from (Part(_plain(_listed(row)), row.number, self._headings) for row in self.header.rows)


def _named(row: Row, names: dict[int, str]) -> str:
    if not row.spans:
        return "\n".join([f"{name}: {cell}" if (name := names.get(each)) else cell for each, cell in row.cells.items()])
    lines = []
    for column, cell in row.cells.items():
        covered = [names[each] for each in row.spans.get(column, [column]) if names.get(each)]
        is_across_table = len(row.cells) == 1 and 1 < len(covered) == len(names)  # It is a note or a heading.
        lines += [f"{name}: {cell}" for name in dict.fromkeys(covered)] if covered and not is_across_table else [cell]
    return "\n".join(lines)


def _listed(row: Row) -> str:
    """A row that has no header above it."""
    first, *others = row.cells.values()
    if len(others) == 1 and (first.endswith(":") or (is_label(first) and not is_label(others[0]))):
        return f"{first.removesuffix(':')}: {others[0]}"
    return ", ".join(row.cells.values())


def _titles(above: Sequence[Row]) -> list[str]:
    texts = (" ".join(_plain(_listed(row)).split()) for row in above if len(row.cells) == 1)
    return [text for text in texts if len(text) <= _LONGEST_TITLE and not text.startswith("#")][:_MOST_TITLES]


def _short(names: dict[int, str]) -> dict[int, str]:
    """A long name becomes its first word if that tells it apart, as Q17 does, or else its column's letters."""
    keys = {column: name.partition(" ")[0].rstrip(".:)") for column, name in names.items() if len(name) > _LONGEST_NAME}
    if len(set(keys.values())) < len(keys) or any(len(key) > _LONGEST_KEY for key in keys.values()):
        keys = {column: column_letters(column) for column in keys}
    return names | keys


def _plain(text: str) -> str:
    return text.replace("\xa0", " ")
