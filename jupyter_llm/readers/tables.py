"""CSV files and workbooks. Their content tells their format, as many an export has the wrong suffix."""

import re
from pathlib import Path

from jupyter_llm.errors import PromptError
from jupyter_llm.readers import office, webpage
from jupyter_llm.readers.part import Part
from jupyter_llm.readers.reading import Reading
from jupyter_llm.readers.sheets import ods, xls, xlsx
from jupyter_llm.readers.sheets.delimited import Delimited
from jupyter_llm.readers.sheets.records import Records
from jupyter_llm.readers.sheets.sheet import Sheet, is_read, shown_rows
from jupyter_llm.readers.text import plain_text

LARGEST_CSV = 500_000_000
_LARGEST_XML = 200_000_000
# Excel 2 to 4 wrote their records with no container.
_BARE_XLS = re.compile(rb"\x09[\x00\x02\x04\x08][\x04-\x10]\x00")
_HTML = re.compile(
    r"\s*(<\?xml.*?>\s*)?(<!--.*?-->\s*)*+<(!doctype html|html|head|meta|style|body|table)\b", re.I | re.S
)
_OTHER_MARKUP = re.compile(r"\s*(<\?xml|MIME-Version:)")
_SAVE_AS_XLSX = "Open it in a spreadsheet program, and save it as .xlsx."


def read_csv(file: Path, reading: Reading) -> list[Part]:
    return _read(file, reading, is_text_expected=True)


def read_excel(file: Path, reading: Reading) -> list[Part]:
    return _read(file, reading, is_text_expected=False)


def _read(file: Path, reading: Reading, is_text_expected: bool) -> list[Part]:
    start = office.signature(file)
    if start == office.ZIP:
        return _workbook_parts(file, _zipped_sheets(file, reading), reading)
    if start == office.OLD_CONTAINER or _BARE_XLS.match(start):
        return _workbook_parts(file, list(xls.sheets(file, reading)), reading)
    text = plain_text(file, reading.encoding, LARGEST_CSV)
    if _HTML.match(text, endpos=10_000):
        if not re.search(r"<table\b", text, re.I):  # A download that failed often saves a page that asks for a login.
            raise PromptError(f"{file} is a web page with no table. Export it again, or give it the suffix .html.")
        return webpage.read(file, reading)
    if _OTHER_MARKUP.match(text):
        raise PromptError(f"{file} is XML or a web archive, whatever its name says. {_SAVE_AS_XLSX}")
    rows = Delimited.of(text)
    if not (is_text_expected or rows.has_columns):
        raise PromptError(
            f"{file} is damaged, or is no workbook: it is {'plain text' if text else 'empty'}. Export it again."
        )
    records = Records(file, reading.header)
    records.add(rows)
    return records.finished()


def _zipped_sheets(file: Path, reading: Reading) -> list[Sheet]:
    with office.opened(file, ".xlsx", _LARGEST_XML) as package:
        if office.is_ods(package):
            return list(ods.sheets(file, package, reading))
        if package.main.endswith(".bin"):
            raise PromptError(f"{file} is in Excel's .xlsb format. {_SAVE_AS_XLSX}")
        return list(xlsx.sheets(package, package.main, reading))


def _workbook_parts(file: Path, sheets: list[Sheet], reading: Reading) -> list[Part]:
    records = Records(file, reading.header)
    for sheet in sheets:
        comments = [each for each in sheet.comments if is_read(True, "comment", reading)]
        records.add(shown_rows(sheet, reading), sheet.text_boxes + comments, sheet.name, is_named=len(sheets) > 1)
    return records.finished()
