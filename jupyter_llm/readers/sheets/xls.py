"""Workbooks in Excel's binary format from before 2007."""

import io
import struct
from collections.abc import Iterator
from itertools import pairwise
from pathlib import Path
from typing import Any

from jupyter_llm.common.extras import check_extra
from jupyter_llm.errors import PromptError
from jupyter_llm.readers.colours import WHITE
from jupyter_llm.readers.reading import Reading
from jupyter_llm.readers.sheets.number_formats import format_code
from jupyter_llm.readers.sheets.sheet import Merge, Sheet, is_read
from jupyter_llm.readers.sheets.styles import Font, Style, blends_in
from jupyter_llm.readers.typography import joined

_SHIFTS = {1: 1, 2: -1}
_START_RECORD, _CHART_STREAM, _OBJECT_RECORD = 0x809, 0x20, 0x5D
_CONDITIONAL_FORMAT_RECORD = 0x1B0
_SAVE_AS_XLSX = "Save the file as .xlsx to have the text of shapes read."
_OBJECTS = {2: "shape", 3: "shape", 6: "shape", 8: "picture"}


def sheets(file: Path, reading: Reading) -> Iterator[Sheet]:
    check_extra("documents", str(file), "xlrd")
    import xlrd

    data = file.read_bytes()
    try:
        book = xlrd.open_workbook(
            file_contents=data,
            logfile=io.StringIO(),
            formatting_info=True,
            on_demand=True,
            ragged_rows=True,
            encoding_override=reading.encoding,
            ignore_workbook_corruption=True,  # Some exporters overlap their sectors, which Excel accepts.
        )
    except xlrd.compdoc.CompDocError as error:
        raise PromptError(f"{file} is encrypted or damaged. Open it, and save it anew with no password.") from error
    except xlrd.XLRDError as error:
        if "encrypted" in str(error) or "EncryptedPackage".encode("utf-16-le") in data:
            raise PromptError(f"{file} is encrypted. Save it anew, with no password.") from error
        raise
    with book:
        fonts = [Font(each.weight >= 700, _SHIFTS.get(each.escapement, 0), each.struck_out) for each in book.font_list]
        is_painted = any(record == _CONDITIONAL_FORMAT_RECORD for record, _, _ in _records(book))
        styles = [_style(book, each, fonts, is_painted) for each in book.xf_list]
        _count_objects(book, reading)
        for sheet in book:
            if is_read(bool(sheet.visibility), "hidden sheet", reading):
                yield _sheet(sheet, styles, fonts, reading)


def _style(book: Any, stored: Any, fonts: list[Font], is_painted: bool) -> Style:
    declared = book.format_map.get(stored.format_key)
    code = format_code(stored.format_key, declared and declared.format_str)
    if stored.font_index >= len(fonts):
        return Style(code, Font(), bool(book.datemode))
    colour = book.colour_map.get(book.font_list[stored.font_index].colour_index)
    fill = {0: WHITE, 1: book.colour_map.get(stored.background.pattern_colour_index)}.get(
        stored.background.fill_pattern
    )
    return Style(code, fonts[stored.font_index], bool(book.datemode), not is_painted and blends_in(colour, fill, code))


def _sheet(stored: Any, styles: list[Style], fonts: list[Font], reading: Reading) -> Sheet:
    import xlrd

    sheet = Sheet(
        stored.name,
        merges=[Merge(range(top + 1, end + 1), range(left, right)) for top, end, left, right in stored.merged_cells],
        hidden_rows={row + 1 for row, facts in stored.rowinfo_map.items() if facts.hidden},
        hidden_columns={column for column, facts in stored.colinfo_map.items() if facts.hidden or not facts.width},
    )
    for row in range(stored.nrows):
        cells, is_bold = {}, True
        for column, cell in enumerate(stored.row(row)):
            if cell.value == "":
                continue
            style = styles[cell.xf_index] if cell.xf_index < len(styles) else Style()
            is_bold = is_bold and style.font.is_bold
            if style.is_invisible and (row, column) not in stored.rich_text_runlist_map:
                sheet.invisible.add((row + 1, column))
            if cell.ctype == xlrd.XL_CELL_BOOLEAN:
                cells[column] = "TRUE" if cell.value else "FALSE"
            elif cell.ctype == xlrd.XL_CELL_ERROR:
                cells[column] = xlrd.error_text_from_code.get(cell.value, "#N/A")
            elif changes := stored.rich_text_runlist_map.get((row, column)):
                cells[column] = style.shown(_rich_text(cell.value, changes, fonts), reading)
            else:
                cells[column] = style.shown(cell.value, reading)
        sheet.add_row(row + 1, cells, is_bold)
    for (row, column), note in stored.cell_note_map.items():
        sheet.add_comment(row + 1, column, note.text)
    return sheet


def _rich_text(text: str, changes: list[tuple[int, int]], fonts: list[Font]) -> str:
    """Each change is a place in the text, and the font from there on."""
    stretches = pairwise([(0, 0), *changes, (len(text), 0)])
    return joined(
        fonts[font if font < len(fonts) else 0].run(text[start:stop]) for (start, font), (stop, _) in stretches
    )


def _count_objects(book: Any, reading: Reading) -> None:
    """xlrd passes over the records of charts, text boxes and pictures."""
    for record, stream, kind in _records(book):
        if record == _START_RECORD and stream == _CHART_STREAM:
            reading.leave_out("chart")
        elif record == _OBJECT_RECORD and (noun := _OBJECTS.get(kind)):
            reading.leave_out(noun, advice=_SAVE_AS_XLSX if noun == "shape" else "")


def _records(book: Any) -> Iterator[tuple[int, int, int]]:
    """Each record's type, and the two fields that tell the kind of a stream and of an object."""
    place, end = book.base, min(book.base + book.stream_len, len(book.mem))
    while place + 10 <= end:
        record, size, stream, kind = struct.unpack_from("<HH2xHH", book.mem, place)
        yield record, stream, kind
        place += 4 + size
