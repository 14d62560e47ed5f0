"""One workbook, written in each format that the readers take."""

import zipfile
from dataclasses import dataclass, field
from typing import NamedTuple
from xml.sax.saxutils import escape

import xlsxwriter
import xlwt

_NAMESPACES = " ".join(f'xmlns:{name}="urn:{name}"' for name in ("office", "table", "text", "style", "draw"))
_ODS_STYLES = (
    '<style:style style:name="hidden"><style:table-properties table:display="false"/></style:style>'
    '<style:style style:name="raised"><style:text-properties style:text-position="super 58%"/></style:style>'
)


class Number(NamedTuple):
    value: float
    code: str
    shown: str
    """An .ods file stores this too."""


class Power(NamedTuple):
    base: str
    exponent: str


@dataclass
class Page:
    name: str
    rows: list
    merges: list = field(default_factory=list)
    """Each is its first row, first column, last row and last column, from 0."""
    hidden_rows: tuple = ()
    hidden_columns: tuple = ()
    is_hidden: bool = False

    def cells(self):
        return [(r, c, cell) for r, row in enumerate(self.rows) for c, cell in enumerate(row) if cell is not None]


def write_xlsx(file, pages):
    with xlsxwriter.Workbook(file) as book:
        for page in pages:
            sheet = book.add_worksheet(page.name)
            for area in page.merges:
                sheet.merge_range(*area, "")
            for row, column, cell in page.cells():
                if isinstance(cell, Number):
                    sheet.write(row, column, cell.value, book.add_format({"num_format": cell.code}))
                elif isinstance(cell, Power):
                    sheet.write_rich_string(row, column, cell.base, book.add_format({"font_script": 1}), cell.exponent)
                else:
                    sheet.write(row, column, cell)
            for row in page.hidden_rows:
                sheet.set_row(row, options={"hidden": True})
            for column in page.hidden_columns:
                sheet.set_column(column, column, options={"hidden": True})
            if page.is_hidden:
                sheet.very_hidden()
    return file


def write_xls(file, pages):
    book = xlwt.Workbook()
    for page in pages:
        sheet = book.add_sheet(page.name, cell_overwrite_ok=True)
        for top, left, bottom, right in page.merges:
            sheet.merge(top, bottom, left, right)
        for row, column, cell in page.cells():
            if isinstance(cell, Number):
                sheet.write(row, column, cell.value, xlwt.easyxf(num_format_str=cell.code))
            elif isinstance(cell, Power):
                sheet.write_rich_text(
                    row, column, [cell.base, (cell.exponent, xlwt.easyfont("escapement superscript"))]
                )
            else:
                sheet.write(row, column, cell)
        for line in [*map(sheet.row, page.hidden_rows), *map(sheet.col, page.hidden_columns)]:
            line.hidden = True
        sheet.visibility = int(page.is_hidden)
    book.save(file)
    return file


def write_ods(file, pages):
    return write_ods_tables(file, "".join(map(_ods_table, pages)))


def write_ods_tables(file, tables):
    with zipfile.ZipFile(file, "w") as archive:
        archive.writestr("mimetype", "application/vnd.oasis.opendocument.spreadsheet")
        archive.writestr("content.xml", f"<office:document {_NAMESPACES}>{_ODS_STYLES}{tables}</office:document>")
    return file


def _ods_table(page):
    def visibility(is_hidden):
        return ' table:visibility="collapse"' * is_hidden

    xml = f'<table:table table:name="{page.name}" table:style-name="{"hidden" if page.is_hidden else "shown"}">'
    xml += "".join(f"<table:table-column{visibility(column in page.hidden_columns)}/>" for column in range(9))
    spans = {(top, left): (bottom - top + 1, right - left + 1) for top, left, bottom, right in page.merges}
    for number, row in enumerate(page.rows):
        xml += f"<table:table-row{visibility(number in page.hidden_rows)}>"
        for column, cell in enumerate(row):
            down, across = spans.get((number, column), (1, 1))
            xml += f'<table:table-cell table:number-rows-spanned="{down}" table:number-columns-spanned="{across}"'
            xml += f' office:value="{cell.value}">' if isinstance(cell, Number) else ">"
            xml += f"<text:p>{_ods_text(cell)}</text:p></table:table-cell>"
        xml += "</table:table-row>"
    return f"{xml}</table:table>"


def _ods_text(cell):
    if isinstance(cell, Power):
        return f'{cell.base}<text:span text:style-name="raised">{cell.exponent}</text:span>'
    if isinstance(cell, Number):
        return cell.shown
    return "" if cell is None else str(cell).upper() if isinstance(cell, bool) else escape(str(cell))


WRITERS = {"xlsx": write_xlsx, "xls": write_xls, "ods": write_ods}
