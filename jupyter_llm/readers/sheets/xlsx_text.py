"""The styles, rich text and drawings of a workbook in Excel's XML format."""

import re
from collections.abc import Iterator
from xml.etree.ElementTree import Element

from jupyter_llm.readers.colours import BLACK, WHITE, Colour, from_hex
from jupyter_llm.readers.package import local
from jupyter_llm.readers.part import Part
from jupyter_llm.readers.reading import Reading
from jupyter_llm.readers.sheets.number_formats import format_code
from jupyter_llm.readers.sheets.sheet import is_read
from jupyter_llm.readers.sheets.styles import Font, Style, blends_in
from jupyter_llm.readers.typography import SHIFTS, Run, joined

# The first two colours of the theme and of the old palette, which next to nobody changes.
_THEME = {"0": WHITE, "1": BLACK}
_PALETTE = {"0": BLACK, "1": WHITE, "8": BLACK, "9": WHITE}
# Excel's way to write a character that XML forbids.
_ESCAPE = re.compile(r"_x(00[01][0-9A-Fa-f]|005[Ff])_")


def read_styles(styles: Element) -> Iterator[Style]:
    codes = {each.get("numFmtId"): each.get("formatCode") for each in styles.iterfind("{*}numFmts/{*}numFmt")}
    fonts = {str(number): each for number, each in enumerate(styles.iterfind("{*}fonts//{*}font"))}
    fills = {str(number): _fill(each) for number, each in enumerate(styles.iterfind("{*}fills//{*}fill"))}
    fills |= {"0": WHITE, "1": None}  # Excel reserves these for no fill and for dots, whatever the file says.
    for each in styles.iterfind("{*}cellXfs/{*}xf"):
        number = each.get("numFmtId") or "0"
        code, font = format_code(int(number), codes.get(number)), fonts.get(each.get("fontId", "0"))
        colour = None if font is None else _colour(font.find("{*}color"))
        yield Style(code, _font(font), is_invisible=blends_in(colour, fills.get(each.get("fillId", "0")), code))


def rich_text(item: Element) -> str:
    """Without the phonetic guides of Japanese text."""
    runs = []
    for child in item:
        if (name := local(child.tag)) == "t":
            runs.append(Run(child.text or ""))
        elif name == "r":
            runs.append(_font(child.find("{*}rPr")).run(child.findtext("{*}t", "")))
    text = runs[0].text if len(runs) == 1 and not (runs[0].shift or runs[0].struck) else joined(runs)
    return _ESCAPE.sub(lambda found: chr(int(found[1], 16)), text).replace("\r\n", "\n").replace("\r", "\n")


def drawn(drawing: Element, reading: Reading) -> Iterator[Part]:
    """The text of each box and shape, at the row where it begins. Charts and pictures are counted."""
    for anchor in drawing.iterfind(".//{*}clientData/.."):
        for fallback in anchor.findall(".//{*}Fallback"):  # It repeats a shape for old versions of Excel.
            fallback.clear()
        reading.leave_out("picture", len(anchor.findall(".//{*}pic")))
        for frame in anchor.iterfind(".//{*}graphicData"):
            reading.leave_out("chart" if "chart" in frame.get("uri", "") else "diagram")
        for shape in anchor.iterfind(".//{*}sp"):
            text = "\n".join(joined(_runs(line)) for line in shape.iterfind(".//{*}p")).strip()
            is_hidden = shape.find(".//{*}cNvPr[@hidden='1']") is not None
            if text and is_read(is_hidden, "hidden shape", reading):
                yield Part(text, int(anchor.findtext("{*}from/{*}row", "0")) + 1)


def _runs(line: Element) -> Iterator[Run]:
    for run in line:
        height = next((int(each.get("baseline", "0").rstrip("%")) for each in run.iterfind("{*}rPr")), 0)
        yield Run(
            "\n" if local(run.tag) == "br" else "".join(each.text or "" for each in run.iterfind(".//{*}t")), height
        )


def _font(properties: Element | None) -> Font:
    values = {local(each.tag): each.get("val", "1") for each in (() if properties is None else properties)}
    is_on = {name for name, value in values.items() if value in ("1", "true")}
    return Font("b" in is_on, SHIFTS.get(values.get("vertAlign", ""), 0), "strike" in is_on)


def _fill(fill: Element) -> Colour | None:
    for pattern in fill.iterfind("{*}patternFill"):
        kind = pattern.get("patternType", "none")
        return WHITE if kind == "none" else _colour(pattern.find("{*}fgColor")) if kind == "solid" else None
    return None


def _colour(colour: Element | None) -> Colour | None:
    if colour is None or float(colour.get("tint", 0)):
        return None
    return (
        from_hex(colour.get("rgb", ""))
        or _THEME.get(colour.get("theme", ""))
        or _PALETTE.get(colour.get("indexed", ""))
    )
