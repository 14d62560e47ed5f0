"""OpenDocument spreadsheets, which store each cell's text as it is shown."""

from collections.abc import Iterator
from pathlib import Path
from xml.etree.ElementTree import Element

from jupyter_llm.errors import PromptError
from jupyter_llm.readers.colours import WHITE, are_alike, from_hex
from jupyter_llm.readers.package import Package, local
from jupyter_llm.readers.part import Part
from jupyter_llm.readers.reading import READ_HIDDEN, Reading
from jupyter_llm.readers.sheets.sheet import COMPUTE, MOST_COLUMNS, MOST_ROWS, Merge, Sheet, is_read
from jupyter_llm.readers.sheets.styles import Font
from jupyter_llm.readers.typography import Run, joined

# A few bytes can repeat a cell a billion times.
MOST_CELLS, MOST_LETTERS = 10_000_000, 200_000_000
_MOST_SPACES = 100
_MANIFEST = "META-INF/manifest.xml"
_VALUES = ("value", "date-value", "time-value", "boolean-value", "string-value")
_WHITE_SPACE = {"tab": "\t", "line-break": "\n"}


def sheets(file: Path, package: Package, reading: Reading) -> Iterator[Sheet]:
    if _MANIFEST in package and package.tree(_MANIFEST).find(".//{*}encryption-data") is not None:
        raise PromptError(f"{file} is encrypted. Save it anew, with no password.")
    reader = _Reader(file, reading)
    for name, element in package.stream("content.xml", ("style", "table-column", "table-row", "shapes", "table")):
        if name == "style":
            reader.add_style(element)
        elif name == "table-column":
            reader.add_column(element)
        elif name == "table-row":
            reader.add_row(element)
        elif name == "shapes":
            reader.add_shapes(element)
        elif sheet := reader.finish_sheet(element):
            yield sheet


class _Reader:
    def __init__(self, file: Path, reading: Reading) -> None:
        self._file, self._reading = file, reading
        self._fonts: dict[str | None, Font] = {}
        self._hiding_styles: set[str | None] = set()
        self._invisible_styles: set[str | None] = set()
        self._cells = self._letters = 0
        self._begin_sheet()

    def _begin_sheet(self) -> None:
        self._sheet, self._row, self._column = Sheet(""), 1, 0
        self._column_styles: dict[int, str | None] = {}
        self._unread: list[tuple[str, str]] = []

    def finish_sheet(self, table: Element) -> Sheet | None:
        facts, sheet, unread = _attributes(table), self._sheet, self._unread
        self._begin_sheet()
        if not is_read(facts.get("style-name") in self._hiding_styles, "hidden sheet", self._reading):
            return None
        for noun, advice in unread:
            self._reading.leave_out(noun, advice=advice)
        if table.find("{*}conditional-formats") is not None:
            sheet.invisible.clear()
        sheet.name = facts.get("name", "")
        return sheet

    def add_style(self, style: Element) -> None:
        name = _attributes(style).get("name")
        facts = {key: value for properties in style for key, value in _attributes(properties).items()}
        height = (facts.get("text-position") or "0").split()[0].rstrip("%")
        shift = 0 if height == "0" else -1 if height.startswith(("sub", "-")) else 1
        is_struck = facts.get("text-line-through-style", "none") != "none"
        self._fonts[name] = Font(facts.get("font-weight") == "bold", shift, is_struck)
        if facts.get("display") == "false":
            self._hiding_styles.add(name)
        # Any other parent is in another file, and may have a fill.
        paper = WHITE if _attributes(style).get("parent-style-name", "Default") == "Default" else None
        fill = facts.get("background-color", "transparent")
        if are_alike(from_hex(facts.get("color", "")), paper if fill == "transparent" else from_hex(fill)):
            self._invisible_styles.add(name)

    def add_column(self, column: Element) -> None:
        facts, first = _attributes(column), self._column
        self._column = min(first + int(facts.get("number-columns-repeated", 1)), MOST_COLUMNS)
        if (style := facts.get("default-cell-style-name", "Default")) != "Default":
            self._column_styles |= dict.fromkeys(range(first, self._column), style)
        if facts.get("visibility", "visible") != "visible":
            self._sheet.hidden_columns.update(range(first, self._column))

    def add_row(self, row: Element) -> None:
        facts = _attributes(row)
        numbers = range(self._row, min(self._row + int(facts.get("number-rows-repeated", 1)), MOST_ROWS + 1))
        cells, is_bold, invisible = self._cells_of(row)
        self._row = numbers.stop
        self._cells += len(cells) * len(numbers)
        if self._cells > MOST_CELLS:
            raise PromptError(f"{self._file} has over {MOST_CELLS:,} filled cells, which is the limit. Split it.")
        self._letters += sum(map(len, cells.values())) * len(numbers)
        if self._letters > MOST_LETTERS:
            raise PromptError(f"{self._file} has over {MOST_LETTERS:,} characters, which is the limit. Split it.")
        for number in numbers if cells else ():
            self._sheet.add_row(number, cells, is_bold)
            self._sheet.invisible.update((number, column) for column in invisible)
            if facts.get("visibility", "visible") != "visible":
                self._sheet.hidden_rows.add(number)

    def add_shapes(self, parent: Element, column: int = 0) -> None:
        for shape in parent:
            if (name := local(shape.tag)) == "annotation":
                self._sheet.add_comment(self._row, column, self._text(shape, Font()))
            elif name == "g":
                self.add_shapes(shape)
            elif shape.find("{*}object") is not None:
                self._unread.append(("chart", ""))
            elif shape.find("{*}image") is not None:
                self._unread.append(("picture", ""))
            elif name != "p":
                self._sheet.text_boxes += [Part(self._text(each, Font()), self._row) for each in (shape, *shape)]

    def _cells_of(self, row: Element) -> tuple[dict[int, str], bool, list[int]]:
        """The texts, whether all are bold, and the columns of those that have the colour of their fill."""
        cells: dict[int, str] = {}
        invisible: list[int] = []
        column, is_bold = 0, True
        for cell in row:
            facts = _attributes(cell)
            columns = range(column, min(column + int(facts.get("number-columns-repeated", 1)), MOST_COLUMNS))
            style = facts.get("style-name") or self._column_styles.get(column)
            font = self._fonts.get(style, Font())
            if text := self._text(cell, font) or self._stored_value(cell, facts):
                cells |= dict.fromkeys(columns, text)
                is_bold = is_bold and font.is_bold
                if style in self._invisible_styles and cell.find(".//{*}span") is None:
                    invisible += columns if "style-name" in facts else [column]
                down, across = (int(facts.get(f"number-{each}-spanned", 1)) for each in ("rows", "columns"))
                if down * across > 1:
                    right = min(column + across, MOST_COLUMNS)
                    self._sheet.merges.append(Merge(range(self._row, self._row + down), range(column, right)))
            self.add_shapes(cell, column)
            column = columns.stop
        return cells, is_bold, invisible

    def _stored_value(self, cell: Element, facts: dict[str, str]) -> str:
        """Of a cell that has no text, as its program wrote none or its format hides it."""
        value = next((facts[each] for each in _VALUES if each in facts), "")
        if "formula" in facts and "value-type" not in facts and not value:
            self._unread.append(("uncomputed formula", COMPUTE))
        if cell.find("{*}p") is None or (self._reading.hidden and value != "0"):
            return value
        if value not in ("", "0"):
            self._unread.append(("hidden cell", READ_HIDDEN))
        return ""

    def _text(self, parent: Element, font: Font) -> str:
        return "\n".join(joined(self._runs(line, font)) for line in parent if local(line.tag) == "p").strip()

    def _runs(self, element: Element, font: Font) -> Iterator[Run]:
        facts, name = _attributes(element), local(element.tag)
        if name == "span":
            font = self._fonts.get(facts.get("style-name"), font)
        spaces = " " * min(int(facts.get("c", 1)), _MOST_SPACES) if name == "s" else _WHITE_SPACE.get(name, "")
        yield font.run(spaces or element.text or "")
        for child in element:
            yield from self._runs(child, font)
            yield font.run(child.tail or "")


def _attributes(element: Element) -> dict[str, str]:
    return {local(key): value for key, value in element.attrib.items()}
