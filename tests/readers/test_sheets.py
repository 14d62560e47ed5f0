import csv
import datetime

import openpyxl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from jupyter_llm import read
from support.documents import pages

ROWS = [(2, "item: lamp\nnote: red, 1,5 m"), (3, "item: desk")]


def write_workbook(file):
    book = openpyxl.Workbook()
    for row in (["Orders of May"], [], ["day", "price", "item"], [datetime.datetime(2024, 5, 1), 0.1 + 0.2, "007"]):
        book.active.append(row)
    book.create_sheet("Far")["XFD1048576"] = "corner"
    book.save(file)
    return file


def test_a_workbook_is_read_by_rows(tmp_path):
    assert pages(write_workbook(tmp_path / "a.xlsx")) == [
        (1, "Sheet: Sheet\nOrders of May"),
        (4, "Sheet: Sheet\nday: 2024-05-01\nprice: 0.3\nitem: 007"),
        (1048576, "Sheet: Far\ncorner"),
    ]


@pytest.mark.parametrize(
    ("content", "rows"),
    [
        ('item,note\nlamp,"red, 1,5 m"\ndesk,\n', ROWS),
        ("\ufeffitem;note\r\nlamp;red, 1,5 m\r\ndesk;\r\n;\r\n", ROWS),
        ("item\tnote\nlamp\tred, 1,5 m\ndesk\t", ROWS),
        ("note\nRed, and long\nBlue\n", [(2, "note: Red, and long"), (3, "note: Blue")]),
        ("Stock,\n\nitem,note\nlamp,red,spare\n", [(1, "Stock"), (4, "item: lamp\nnote: red\nspare")]),
        ("item,note\n", [(1, "item, note")]),
        ("note\n" + "a" * 200_000, [(2, "note: " + "a" * 200_000)]),
    ],
    ids=["commas", "semicolons", "tabs", "one column", "a title", "no rows", "a long field"],
)
def test_a_csv_file_is_read_by_rows(tmp_path, content, rows):
    (tmp_path / "a.csv").write_bytes(content.encode())
    assert pages(tmp_path / "a.csv") == rows


@settings(max_examples=30)
@given(
    st.lists(st.lists(st.from_regex(r'[a-z][a-z ,;"\n]{0,6}[a-z]', fullmatch=True), min_size=2, max_size=2), min_size=1)
)
def test_every_cell_of_a_csv_file_comes_under_its_own_name(tmp_path_factory, rows):
    file = tmp_path_factory.getbasetemp() / "cells.csv"
    with file.open("w", newline="") as stream:
        csv.writer(stream).writerows([["x", "y"], *rows])
    assert read(file).text.tolist() == [f"x: {x}\ny: {y}" for x, y in rows]
