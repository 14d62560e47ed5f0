"""Workbooks in Excel's XML format, in one pass over each sheet."""

import re
from collections.abc import Iterator
from datetime import datetime
from functools import lru_cache
from xml.etree.ElementTree import Element

from jupyter_llm.readers.package import Package, attribute, local
from jupyter_llm.readers.reading import Reading
from jupyter_llm.readers.sheets.dates import days_of
from jupyter_llm.readers.sheets.sheet import COMPUTE, MOST_COLUMNS, Merge, Sheet, is_read
from jupyter_llm.readers.sheets.styles import Style
from jupyter_llm.readers.sheets.xlsx_text import drawn, read_styles, rich_text

_TRUE = ("1", "true")
# These follow the rows, and may colour any cell or what is behind it.
_PAINTERS = ("conditionalFormatting", "tablePart", "picture")
_UNREAD = {"oleObject": "embedded file", "package": "embedded file", "ctrlProp": "form control"}


def sheets(package: Package, path: str, reading: Reading) -> Iterator[Sheet]:
    workbook = _Workbook(package, path, reading)
    paths = package.related(path, "worksheet")
    charts = package.related(path, "chartsheet")
    for entry in workbook.tree.iterfind("{*}sheets/{*}sheet"):
        if is_read(entry.get("state", "visible") != "visible", "hidden sheet", reading):
            if (key := attribute(entry, "id")) in paths:
                yield workbook.sheet(entry.attrib["name"], paths[key])
            else:
                reading.leave_out("chart" if key in charts else "macro sheet")


class _Workbook:
    def __init__(self, package: Package, path: str, reading: Reading) -> None:
        self._package, self._reading = package, reading
        self.tree = package.tree(path)
        is_from_1904 = any(each.get("date1904") in _TRUE for each in self.tree.iterfind("{*}workbookPr"))
        # A program that cannot compute formulas gives each the value 0, and asks Excel to compute them all.
        self._is_uncomputed = any(each.get("fullCalcOnLoad") in _TRUE for each in self.tree.iterfind("{*}calcPr"))
        self._plain = Style(is_from_1904=is_from_1904)
        self._styles = {
            str(number): style._replace(is_from_1904=is_from_1904)
            for each in self._files(path, "styles")
            for number, style in enumerate(read_styles(package.tree(each)))
        }
        self._coloured: set[str] = set()
        self._strings = [
            self._string(item)
            for each in self._files(path, "sharedStrings")
            for _, item in package.stream(each, ["si"])
        ]

    def sheet(self, name: str, path: str) -> Sheet:
        sheet, number = Sheet(name), 0
        filtered = {
            _area(table.attrib["ref"]).rows.start
            for table in map(self._package.tree, self._files(path, "table"))
            if table.get("headerRowCount") != "0"
        }
        for kind, element in self._package.stream(path, ("row", "col", "mergeCell", "autoFilter", *_PAINTERS)):
            if kind == "row":
                number = int(element.get("r", number + 1))
                self._add_row(sheet, number, element)
            elif kind == "col" and _is_hidden(element, "width"):
                first, last = int(element.attrib["min"]), int(element.attrib["max"])
                sheet.hidden_columns.update(range(max(first - 1, 0), min(last, MOST_COLUMNS)))
            elif kind == "mergeCell":
                sheet.merges.append(_area(element.attrib["ref"]))
            elif kind == "autoFilter" and "ref" in element.attrib:
                filtered.add(_area(element.attrib["ref"]).rows.start)
            elif kind in _PAINTERS:
                sheet.invisible.clear()
        if filtered:
            sheet.rows = [row._replace(is_marked=True) if row.number in filtered else row for row in sheet.rows]
        for kind, noun in _UNREAD.items():
            self._reading.leave_out(noun, len(self._files(path, kind)))
        for each in self._files(path, "drawing"):
            sheet.text_boxes += drawn(self._package.tree(each), self._reading)
        for each in self._files(path, "comments"):
            for comment in self._package.tree(each).iterfind(".//{*}comment"):
                rows, columns = _area(comment.attrib["ref"])
                sheet.add_comment(rows.start, columns.start, "".join(map(rich_text, comment.iterfind("{*}text"))))
        return sheet

    def _files(self, path: str, kind: str) -> list[str]:
        return [each for each in self._package.related(path, kind).values() if each in self._package]

    def _string(self, item: Element) -> str:
        """Notes the texts whose letters have colours of their own, and so show whatever the cell's font is."""
        text = rich_text(item)
        if len(item) > 1 and item.find(".//{*}color") is not None:
            self._coloured.add(text)
        return text

    def _add_row(self, sheet: Sheet, number: int, row: Element) -> None:
        cells, column, is_bold = {}, -1, True
        for cell in row:
            place = cell.get("r")
            column = _column(place.rstrip("0123456789")) if place else column + 1
            style = self._styles.get(cell.get("s", "0"), self._plain)
            if len(cell) and (text := self._text(cell, style)):
                cells[column], is_bold = text, is_bold and style.font.is_bold
                if style.is_invisible and text not in self._coloured:
                    sheet.invisible.add((number, column))
        sheet.add_row(number, cells, is_bold)
        if _is_hidden(row, "ht"):
            sheet.hidden_rows.add(number)

    def _text(self, cell: Element, style: Style) -> str:
        kind, children = cell.get("t", "n"), {local(child.tag): child for child in cell}
        if "is" in children:
            return style.shown(self._string(children["is"]), self._reading)
        value = (children["v"].text or "").strip() if "v" in children else ""
        if "f" in children and ((not value and kind != "str") or (value == "0" and self._is_uncomputed)):
            self._reading.leave_out("uncomputed formula", advice=COMPUTE)
            return ""
        if kind == "e" and "vm" in cell.attrib:  # A picture in a cell is stored as an error.
            self._reading.leave_out("picture")
            return ""
        if not value or kind == "e":
            return value
        if kind == "b":
            return "TRUE" if value in _TRUE else "FALSE"
        if kind == "d":
            return self._iso_date(value, style)
        return style.shown(self._strings[int(value)] if kind == "s" else _number(value, kind), self._reading)

    def _iso_date(self, value: str, style: Style) -> str:
        if style.code == "General" or not re.match(r"\d{4}-\d\d-\d\d", value):
            return value
        return style.shown(days_of(datetime.fromisoformat(value), style.is_from_1904), self._reading)


def _number(value: str, kind: str) -> str | float:
    """Text stays text, as does what is no number although it says so."""
    try:
        return value if kind != "n" else int(value) if value.isdigit() and len(value) < 20 else float(value)
    except ValueError:
        return value


def _is_hidden(line: Element, size: str) -> bool:
    return line.get("hidden") in _TRUE or float(line.get(size) or 1) == 0


def _area(reference: str) -> Merge:
    """From text such as B2:C3."""
    corners = re.findall(r"([A-Z]{1,3})\$?(\d+)", reference.upper()) or [("A", "1")]
    (left, top), (right, bottom) = corners[0], corners[-1]
    return Merge(range(int(top), int(bottom) + 1), range(_column(left), _column(right) + 1))


@lru_cache(maxsize=MOST_COLUMNS)
def _column(letters: str) -> int:
    return (_column(letters[:-1]) + 1) * 26 + ord(letters[-1].upper()) - ord("A") if letters else -1
