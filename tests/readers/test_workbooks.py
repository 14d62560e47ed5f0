import datetime
import io
import random
import zipfile

import openpyxl
import pytest
import xlsxwriter
from PIL import Image

from jupyter_llm import LLMWarning, PromptError, read
from jupyter_llm.readers import tables
from jupyter_llm.readers.reading import Reading
from support.documents import pages
from support.workbooks import WRITERS, Number, Page, Power, write_ods_tables, write_xls, write_xlsx

PRICES = [Page("Prices", [["item", "price"], ["lamp", 19]])]
YEARS = Page(
    "Sales",
    [
        ["Sales by region"],
        ["region", "town", 2023, None, 2024],
        [None, None, "in", "out", "in", "out"],
        ["North", "Leeds", 1, 2, 3, 4],
        [None, "York", "closed", None, 5, 6],
        ["Figures are in thousands."],
    ],
    merges=[
        (0, 0, 0, 5),
        (1, 0, 2, 0),
        (1, 1, 2, 1),
        (1, 2, 1, 3),
        (1, 4, 1, 5),
        (3, 0, 4, 0),
        (4, 2, 4, 3),
        (5, 0, 5, 5),
    ],
)


@pytest.fixture(params=WRITERS)
def saved(request, tmp_path):
    return lambda *sheets: WRITERS[request.param](tmp_path / f"a.{request.param}", sheets)


def test_a_workbook_is_read_by_rows(tmp_path):
    book = openpyxl.Workbook()
    for row in (["Orders of May"], [], ["day", "price", "item"], [datetime.datetime(2024, 5, 1), 0.1 + 0.2, "007"]):
        book.active.append(row)
    book.create_sheet("Far")["XFD1048576"] = "corner"
    book.save(tmp_path / "a.xlsx")
    assert pages(tmp_path / "a.xlsx") == [
        (1, "Sheet: Sheet\nOrders of May"),
        (4, "Sheet: Sheet\nday: 2024-05-01\nprice: 0.3\nitem: 007"),
        (1048576, "Sheet: Far\ncorner"),
    ]


def test_values_are_read_as_they_are_shown(saved):
    numbers = [Number(0.15, "0%", "15%"), Number(2134, "00000", "02134"), Number(45352, "mmm yyyy", "Mar 2024")]
    file = saved(Page("A", [["discount", "zip", "month", "ok", "cells"], [*numbers, True, Power("10", "6")]]))
    assert pages(file) == [(2, "discount: 15%\nzip: 02134\nmonth: Mar 2024\nok: TRUE\ncells: 10⁶")]


@pytest.mark.parametrize("header", [None, 1, 2])
def test_each_value_keeps_the_merged_headings_of_its_row_and_column(saved, header):
    headings = ("Sales", "Sales by region")
    assert tables.read_excel(saved(YEARS), Reading(header=header)) == [
        ("Sales by region", 1, ("Sales",)),
        ("region: North\ntown: Leeds\n2023 in: 1\n2023 out: 2\n2024 in: 3\n2024 out: 4", 4, headings),
        ("region: North\ntown: York\n2023 in: closed\n2023 out: closed\n2024 in: 5\n2024 out: 6", 5, headings),
        ("Figures are in thousands.", 6, headings),
    ]


def test_what_is_hidden_is_counted_and_read_only_on_request(saved):
    staff = Page("Staff", [["name", "salary"], ["Ann", 91], ["Bob", 1]], hidden_rows=[2], hidden_columns=[1, 7])
    file = saved(staff, Page("Keys", [["user", "key"], ["admin", "hunter2"]], is_hidden=True))
    with pytest.warns(
        LLMWarning, match=r": 1 hidden sheet; 1 hidden column; 1 hidden row\. Pass hidden=True"
    ) as notices:
        assert pages(file) == [(2, "name: Ann")]
    assert len(notices) == 1
    assert read(file, hidden=True).text.tolist() == [
        "Sheet: Staff\nname: Ann\nsalary: 91",
        "Sheet: Staff\nname: Bob\nsalary: 1",
        "Sheet: Keys\nuser: admin\nkey: hunter2",
    ]


def test_a_merged_cell_shows_although_its_first_row_or_column_is_hidden(saved):
    rows = [["team", "old", "name"], ["Ops", "x", "Ann"], [None, "vacant"]]
    file = saved(Page("A", rows, [(1, 0, 2, 0), (2, 1, 2, 2)], hidden_rows=[1], hidden_columns=[1]))
    with pytest.warns(LLMWarning, match="1 hidden column; 1 hidden row"):
        assert pages(file) == [(3, "team: Ops\nname: vacant")]


def test_a_value_that_a_merge_or_a_format_hides_is_left_out(saved):
    rows = [["item", "note", "cost"], ["lamp", "old note", Number(12, ";;;", "")]]
    file = saved(Page("A", rows, [(1, 0, 1, 1)]))
    with pytest.warns(LLMWarning, match="1 hidden cell; 1 covered cell"):
        assert not any(word in read(file).text[0] for word in ("old note", "12"))
    assert all(word in read(file, hidden=True).text[0] for word in ("old note", "12"))


def test_text_boxes_are_read_and_what_else_is_on_a_sheet_is_counted(tmp_path):
    Image.new("L", (2, 2)).save(picture := io.BytesIO(), "png")
    with xlsxwriter.Workbook(file := tmp_path / "a.xlsx") as book:
        sheet, chart = book.add_worksheet(), book.add_chart({"type": "bar"})
        sheet.write_row(0, 0, ["item", "price", "double", "ratio"])
        sheet.write_row(1, 0, ["lamp", 19, "=B2*2"])
        sheet.write_formula("D2", "=1/0", None, "#DIV/0!")
        sheet.write_comment("B2", "Too dear")
        sheet.insert_textbox("A5", "Prices exclude VAT.")
        sheet.insert_image("F1", "logo.png", {"image_data": picture})
        chart.add_series({"values": "=Sheet1!$B$2:$B$2"})
        sheet.insert_chart("H1", chart)
    with pytest.warns(LLMWarning, match="1 uncomputed formula; 1 picture; 1 chart; 1 comment. To have formulas"):
        assert pages(file) == [(2, "item: lamp\nprice: 19\nratio: #DIV/0!"), (5, "Prices exclude VAT.")]
    with pytest.warns(LLMWarning, match="1 chart. To have"):
        assert "Comment on B2: Too dear" in read(file, hidden=True).text.tolist()


def test_a_file_that_is_embedded_in_a_sheet_is_counted(tmp_path):
    with zipfile.ZipFile(file := write_xlsx(tmp_path / "a.xlsx", PRICES), "a") as archive:
        archive.writestr("xl/worksheets/_rels/sheet1.xml.rels", '<r><r Id="1" Type="/package" Target="../a.docx"/></r>')
        archive.writestr("xl/a.docx", "")
    with pytest.warns(LLMWarning, match="1 embedded file"):
        assert pages(file) == [(2, "item: lamp\nprice: 19")]


@pytest.mark.parametrize("mark", ["bold", "filter", "table"])
def test_a_header_of_unusual_words_is_known_by_how_it_is_set(tmp_path, mark):
    with xlsxwriter.Workbook(tmp_path / "a.xlsx") as book:
        sheet = book.add_worksheet()
        sheet.write_row(0, 0, ["Performer", "Show"], book.add_format({"bold": mark == "bold"}))
        sheet.write_row(1, 0, ["Ann", "News"])
        if mark == "filter":
            sheet.autofilter("A1:B2")
        if mark == "table":
            sheet.add_table("A1:B2", {"columns": [{"header": "Performer"}, {"header": "Show"}]})
    assert pages(tmp_path / "a.xlsx") == [(2, "Performer: Ann\nShow: News")]


def test_an_ods_file_repeats_its_cells_up_to_a_limit(tmp_path):
    def write(rows, columns):
        cell = f'<table:table-cell table:number-columns-repeated="{columns}" office:value="7"/>'
        row = f'<table:table-row table:number-rows-repeated="{rows}">{cell}</table:table-row>'
        return write_ods_tables(tmp_path / "a.ods", f'<table:table table:name="A">{row}</table:table>')

    assert read(write(2, 3), header=False).text.tolist() == ["7, 7, 7"] * 2
    with pytest.raises(PromptError, match="over 10,000,000 filled cells"):
        read(write(10**9, 10**9))


def test_a_file_is_read_by_its_content_whatever_its_suffix(tmp_path):
    write_xlsx(tmp_path / "new.xls", PRICES)
    write_xlsx(tmp_path / "new.csv", PRICES)
    write_xls(tmp_path / "old.xlsx", PRICES)
    (tmp_path / "tabs.xls").write_text("item\tprice\nlamp\t19\n", "utf-16")
    assert read(tmp_path).text.tolist() == ["item: lamp\nprice: 19"] * 4
    (tmp_path / "page.xls").write_text("<html><table><tr><th>item<th>price<tr><td>lamp<td>19</table></html>")
    assert "| lamp | 19 |" in read(tmp_path / "page.xls").text[0]


def zipped(name, content=""):
    with zipfile.ZipFile(stream := io.BytesIO(), "w") as archive:
        archive.writestr(name, content)
    return stream.getvalue()


@pytest.mark.parametrize(
    ("content", "advice"),
    [
        (b"", "it is empty"),
        (b"<!DOCTYPE html><h1>Sign in</h1>", "a web page with no table"),
        (zipped("a.xml")[:40], "its end is missing"),
        (b"Access denied", "it is plain text"),
        (b'<?xml version="1.0"?><Workbook/>', "save it as .xlsx"),
        (zipped("a.csv"), "Unpack it"),
        (zipped("_rels/.rels", '<r><r Id="1" Type="/officeDocument" Target="xl/workbook.bin"/></r>'), "xlsb format"),
        (b"\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1", "no password"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_what_is_no_workbook_gets_advice(tmp_path, content, advice):
    (tmp_path / "a.xls").write_bytes(content)
    with pytest.raises(PromptError, match=advice):
        read(tmp_path / "a.xls")


@pytest.mark.filterwarnings("ignore::jupyter_llm.LLMWarning")
def test_a_workbook_with_changed_bytes_is_read_or_skipped(saved, tmp_path):
    whole = (file := saved(YEARS)).read_bytes()
    for seed in range(20):
        start = random.Random(seed).randrange(len(whole))
        (tmp_path / f"{seed}{file.suffix}").write_bytes(whole[:start] + bytes(40) + whole[start + 40 :])
    sources = set(read(tmp_path).source)
    assert (str(file) in sources, len(sources) < 21) == (True, True)


def test_a_small_ods_file_that_repeats_a_long_text_is_refused(tmp_path):
    cell = f'<table:table-cell table:number-columns-repeated="9000"><text:p>{"x" * 30_000}</text:p></table:table-cell>'
    table = f'<table:table table:name="A"><table:table-row>{cell}</table:table-row></table:table>'
    with pytest.raises(PromptError, match="over 200,000,000 characters"):
        read(write_ods_tables(tmp_path / "a.ods", table))


@pytest.mark.parametrize("suffix", ["docx", "pptx"])
def test_a_workbook_under_the_name_of_a_document_is_told_its_suffix(tmp_path, suffix):
    with pytest.raises(PromptError, match=r"is an Excel file\. Give it the suffix \.xlsx"):
        read(write_xlsx(tmp_path / f"a.{suffix}", PRICES))
