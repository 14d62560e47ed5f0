"""Text that is tiny, or has the colour of what is behind it, is hidden. Where there is a doubt, it is read."""

from xml.etree.ElementTree import fromstring

import openpyxl
import pytest
import xlwt
from openpyxl.formatting.rule import CellIsRule
from openpyxl.styles import Color, Font, PatternFill

from jupyter_llm import LLMWarning, read
from jupyter_llm.readers.markup import as_markdown
from jupyter_llm.readers.reading import Reading
from jupyter_llm.readers.sheets.xlsx_text import read_styles
from support.office import paragraph, run, write_word
from support.workbooks import write_ods_tables

WHITE = '<w:color w:val="FFFFFF"/>'
NAVY = '<w:shd w:val="clear" w:fill="000080"/>'
SHADED_STYLE = f'<w:style w:styleId="dark"><w:tblStylePr><w:tcPr>{NAVY}</w:tcPr></w:tblStylePr></w:style>'


def check(file, is_seen):
    if is_seen:
        assert "word" in "".join(read(file).text)
        return
    with pytest.warns(LLMWarning, match=r"1 hidden \w+\. Pass hidden=True"):
        assert "word" not in "".join(read(file).text)
    assert "word" in "".join(read(file, hidden=True).text)


def in_table(table="", cell=""):
    inner = paragraph(run("word", WHITE))
    return f"<w:tbl><w:tblPr>{table}</w:tblPr><w:tr><w:tc><w:tcPr>{cell}</w:tcPr>{inner}</w:tc></w:tr></w:tbl>"


@pytest.mark.parametrize(
    ("body", "is_seen"),
    [
        (paragraph(run("word", WHITE)), False),
        (paragraph(run("word", '<w:sz w:val="2"/>')), False),
        (paragraph(run("word", '<w:highlight w:val="black"/>')), False),
        (paragraph(run("word", f'<w:color w:val="000080"/>{NAVY}')), False),
        (in_table(), False),
        (paragraph(run("word", WHITE), settings=NAVY), True),
        (paragraph(run("word", NAVY), run(" ", WHITE)), True),
        (paragraph(run("word", f'{WHITE}<w:highlight w:val="red"/>')), True),
        (in_table(cell=NAVY), True),
        (in_table(table='<w:tblStyle w:val="dark"/>'), True),
        (
            paragraph(f"<w:r><w:pict><w:txbxContent>{paragraph(run('word', WHITE))}</w:txbxContent></w:pict></w:r>"),
            True,
        ),
        (paragraph('<w:r><w:drawing><w:anchor behindDoc="1"/></w:drawing></w:r>', run("word", WHITE)), True),
    ],
    ids=lambda value: "",
)
def test_in_word(tmp_path, body, is_seen):
    check(write_word(tmp_path / "a.docx", body, styles=SHADED_STYLE), is_seen)


@pytest.mark.parametrize(
    ("html", "is_seen"),
    [
        ("<style>div{color:#FEFEFE}</style><div><p>word", False),
        ("<font color=white>word</font>", False),
        ("<p style='color:navy;background:#000080'>word", False),
        ("<p style='color:transparent'>word", False),
        ("<p style='font-size:0'><b>word</b>", False),
        ("<p style='opacity:0'>word", False),
        ("<p style='max-height:0;overflow:hidden'>word", False),
        ("<p style='position:absolute;left:-9999px'>word", False),
        ("<table bgcolor=navy><tr><td style='color:white'>word", True),
        ("<div style='background:url(a.png)'><p style='color:white'>word", True),
        ("<div style='background:var(--dark)'><p style='color:white'>word", True),
        ("<p style='color:white;position:absolute'>word", True),
        ("<p style='color:white'><a href=a>word</a>", True),
        ("<link rel=stylesheet href=a.css><p class=dark style='color:white'>word", True),
        ("<div style='font-size:0'> <p style='font:14px serif'>word", True),
        ("<style>p{color:white} p:first-of-type{background:navy}</style><p>word", True),
        ("<style>:root{color-scheme:dark; color:white}</style><p>word", True),
        ("<input value=word style='opacity:0'>", True),
        ("<p style='font-size:0.8em;opacity:0.5'>word", True),
        ("<p style='opacity:0;animation:appear 1s forwards'>word", True),
        ("<p style='opacity:0'>word</p><script>appear()</script>", True),
    ],
)
def test_in_a_web_page(tmp_path, html, is_seen):
    (tmp_path / "a.html").write_text(html)
    check(tmp_path / "a.html", is_seen)


def test_invisible_text_keeps_its_cell_and_its_visible_children():
    row = "<tr><td style='color:#fff'>x<td style='color:#fff'>x <i style='color:red'>1</i> x"
    assert as_markdown(f"<table><tr><th>a<th>b{row}", Reading()).endswith("|  | 1 |")


@pytest.mark.parametrize(
    ("colour", "fill", "more", "is_seen"),
    [
        (Color(theme=0), None, None, False),
        ("000080", "000080", None, False),
        ("FFFFFF", "000080", None, True),
        (Color(theme=0, tint=-0.5), None, None, True),
        ("FFFFFF", None, "format", True),
        ("FFFFFF", None, "rule", True),
    ],
)
def test_in_an_xlsx_file(tmp_path, colour, fill, more, is_seen):
    book = openpyxl.Workbook()
    cell = book.active.cell(1, 1, "word")
    cell.font, cell.fill = Font(color=colour), PatternFill("solid", fgColor=fill) if fill else PatternFill()
    if more == "format":
        cell.number_format = "[Red]@"
    if more == "rule":
        book.active.conditional_formatting.add("A1", CellIsRule("notEqual", ["0"], fill=PatternFill(bgColor="000080")))
    book.save(tmp_path / "a.xlsx")
    check(tmp_path / "a.xlsx", is_seen)


def test_a_workbooks_first_fill_is_no_fill():
    black = '<fill><patternFill patternType="solid"><fgColor rgb="FF000000"/></patternFill></fill>'
    xml = f'<s><fonts><font><color theme="1"/></font></fonts><fills>{black * 3}</fills>'
    xml += '<cellXfs><xf fillId="0"/><xf fillId="2"/></cellXfs></s>'
    assert [style.is_invisible for style in read_styles(fromstring(xml))] == [False, True]


@pytest.mark.parametrize("is_filled", [False, True])
def test_in_an_xls_file(tmp_path, is_filled):
    book, fill = xlwt.Workbook(), "pattern: pattern solid, fore_colour blue" * is_filled
    book.add_sheet("A").write(0, 0, "word", xlwt.easyxf(f"font: colour white; {fill}"))
    book.save(tmp_path / "a.xls")
    check(tmp_path / "a.xls", is_filled)


@pytest.mark.parametrize("fill", ["transparent", "#000080"])
def test_in_a_column_of_an_ods_file(tmp_path, fill):
    xml = f'<style:style name="w"><style:properties color="#ffffff" background-color="{fill}"/></style:style>'
    xml += '<table:table><table:table-column default-cell-style-name="w"/>'
    xml += "<table:table-row><table:table-cell><text:p>word</text:p></table:table-cell></table:table-row></table:table>"
    check(write_ods_tables(tmp_path / "a.ods", xml), fill != "transparent")
