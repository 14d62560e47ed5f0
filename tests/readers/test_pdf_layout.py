"""These call the worker's code directly, which saves a process for each file."""

import re
from itertools import pairwise

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from jupyter_llm.readers.pages.document import Document
from jupyter_llm.readers.pages.geometry import Box, Word
from jupyter_llm.readers.pages.layout import lay_out
from jupyter_llm.readers.pages.sections import parts_of
from jupyter_llm.readers.reading import Reading
from support import pdfs
from support.pdfs import annotation, at, field, frame, lines, rows

LEDGER = [["Item", "Debit", "Credit"], ["Rent", "900", ""], ["Salary", "", "2500"]]
LEFT = ["Refunds are paid within", "thirty days of the claim.", "They go to one account."]
RIGHT = ["Deposits are never", "returned to the tenant.", "The keys must be."]


@pytest.fixture
def parts(tmp_path):
    def read(*pages, reading=None, **options):
        file = pdfs.write(tmp_path / "a.pdf", *pages, **options)
        return Document(str(file), reading or Reading(), False, lambda *_: None).read_pdf()

    return read


@pytest.fixture
def text(parts):
    return lambda *pages, **options: "\n\n".join(part.text for part in parts(*pages, **options))


def cells(text):
    found = [line.split("|")[1:-1] for line in text.splitlines() if line.startswith("|") and "---" not in line]
    return [[cell.strip() for cell in row] for row in found]


def boxes(table, xs=(45, 195, 295, 395), top=88, height=20):
    return "".join(
        frame(left, top + height * row, right, top + height * (row + 1))
        for row in range(len(table))
        for left, right in pairwise(xs)
    )


@pytest.mark.parametrize(
    ("before", "small", "rise", "after", "seen"),
    [
        ("10", "6", 4, " per ml", "10⁶ per ml"),
        ("10", "-3", 4, " g", "10⁻³ g"),
        ("H", "2", -2, "O", "H₂O"),
        ("It was 250.", "1", 4, " Then", "It was 250.¹ Then"),
        ("", "1", 4, "Before tax.", "¹Before tax."),
        ("the 21", "st", 4, " day", "the 21st day"),
        ("e", "2x", 4, "", "e^(2x)"),
        ("S", "MALL", 0, " capitals", "SMALL capitals"),
    ],
)
def test_raised_and_lowered_letters_stay_so(text, before, small, rise, after, seen):
    page = f"BT 50 700 Td /F 10 Tf ({before}) Tj /F 7 Tf {rise} Ts ({small}) Tj /F 10 Tf 0 Ts ({after}) Tj ET"
    assert text(page) == seen


@pytest.mark.parametrize(
    "table",
    [
        LEDGER,
        [["Name", "Team", "City"], ["Ann", "", "Oslo"], ["Bo", "Sales", ""], ["", "Legal", "Rome"]],
        [["", "2023", "2024"], ["Sales", "1,200", "(30)"], ["Costs", "", "4.5%"]],
        [["Item", "Price"], ["Lamp", "19"], ["Desk", ""], ["Chair", "45"]],
        [["Item", "Debit", "Credit"], ["Fee", "waived", "waived"], ["Rent", "900", "1"], ["Tax", "n/a", "n/a"]],
    ],
)
@pytest.mark.parametrize("is_ruled", [False, True])
def test_each_value_keeps_its_column(text, table, is_ruled):
    page = at(50, 70, "The accounts of May, which were checked twice by the auditor of the firm.")
    page += rows(table, step=20) + at(50, 110 + 20 * len(table), "All amounts are in euros.")
    found = text(page + (boxes(table, (45, 195, 295, 395)[: len(table[0]) + 1]) if is_ruled else ""))
    assert cells(found) == table
    assert re.fullmatch(r"The accounts.*firm\.\n\n\|.*\|\n\nAll amounts are in euros\.", found, re.DOTALL)


def test_a_table_that_is_drawn_column_by_column_is_read_by_rows(text):
    page = "".join(rows([[row[place]] for row in LEDGER], [x]) for place, x in enumerate((50, 200, 300)))
    assert cells(text(page)) == LEDGER


def test_a_statement_has_wrapped_cells_and_numbers_at_the_right(text):
    page = lines(["Account: 1234"], y=60) + rows([["Date", "Details", "Out", "In"]], (50, 120, 300, 400))
    page += rows([["1 May", "Card payment to", "9.50"], ["", "Corner Shop"]], (50, 120, 340), y=116, step=12)
    page += rows([["2 May", "Wages", "", "2,500.00"], ["3 May", "Fee", "1.00"]], (50, 120, 340, 425), y=144, step=16)
    assert cells(text(page)) == [
        ["Date", "Details", "Out", "In"],
        ["1 May", "Card payment to Corner Shop", "9.50", ""],
        ["2 May", "Wages", "", "2,500.00"],
        ["3 May", "Fee", "1.00", ""],
    ]


def test_names_may_be_centred_and_a_tall_cell_may_start_above_its_row(text):
    page = rows([["Date", "Details", "Out", "In"]], (50, 190, 320, 420)) + rows(
        [["1 May", "Wages", "45"]], (50, 120, 460), y=120
    )
    page += at(50, 152, "2 May") + rows(
        [["Payment to a shop with a"], ["rather long name that"], ["wraps"]], [120], 140, 12
    )
    assert cells(text(page + at(360, 152, "9.50"))) == [
        ["Date", "Details", "Out", "In"],
        ["1 May", "Wages", "", "45"],
        ["2 May", "Payment to a shop with a rather long name that wraps", "9.50", ""],
    ]


def test_rules_between_columns_alone_still_give_rows(text):
    page = rows(LEDGER, step=20) + boxes(LEDGER[:1]) + boxes(LEDGER[:1], top=108, height=200)
    assert cells(text(page)) == LEDGER


@pytest.mark.parametrize("xs", [(200, 400), (250, 450)])
@pytest.mark.parametrize("is_ruled", [False, True])
def test_a_heading_over_several_columns_names_each(text, xs, is_ruled):
    body = [["", "Q1", "Q2", "Q1", "Q2"], ["North", "1", "2", "", "4"], ["South", "5", "6", "7", "8"]]
    page = rows([["Region", "2023", "2024"]], (50, *xs)) + rows(body, y=120, step=20)
    if is_ruled:
        page += frame(45, 88, 195, 128) + boxes([0], (195, 395, 560)) + boxes([0], (195, 295, 395, 495, 560), 108)
        page += boxes(body[1:], (45, 195, 295, 395, 495, 560), 128)
    assert cells(text(page)) == [["Region", "2023 Q1", "2023 Q2", "2024 Q1", "2024 Q2"], *body[1:]]


def test_a_cell_over_several_rows_stands_in_each(text):
    page = rows([["Region", "Item", "Sold"], ["North", "Lamp", "1"], ["", "Desk", "2"]], step=20)
    page += boxes([0]) + frame(45, 108, 195, 148) + boxes([0, 0], (195, 295, 395), 108)
    assert cells(text(page))[1:] == [["North", "Lamp", "1"], ["North", "Desk", "2"]]


@pytest.mark.parametrize("more", [[["Bonus", "", "70"], ["Gift", "", "5"]], [["Tax", "12", ""]], LEDGER])
@pytest.mark.parametrize("is_ruled", [False, True])
def test_a_table_keeps_its_header_on_the_next_page(parts, more, is_ruled):
    pages = [rows(each, step=20) + (boxes(each) if is_ruled else "") + at(290, 820, "Page") for each in (LEDGER, more)]
    assert cells(parts(*pages)[1].text) == [LEDGER[0], *(row for row in more if row != LEDGER[0])]


def test_two_tables_keep_their_own_headers(text):
    other = [["Name", "Hours", "Days"], ["Ann", "7", "2"], ["Bo", "", "3"]]
    first, second = text(rows(LEDGER) + rows(other, y=155)).split("\n\n")
    assert [cells(first), cells(second)] == [LEDGER, other]


@pytest.mark.parametrize(
    "table",
    [
        [["Name:", "Ann Lee"], ["Place of birth:", "Oslo"], ["Age:", "41"]],
        [["Invoice number", "1042"], ["Due date", "1 May 2024"], ["Total", "19.50"]],
        [["1.", "Open the box."], ["2.", "Take out the lamp."], ["3.", "Plug it in."]],
        [["Ann Lee, senior analyst", "May 2020 to June 2024"], ["Bo Berg, junior analyst", "June 2019 to May 2020"]],
        [["Name: Ann", "Date: 1 May", "Room: 4"], ["Team: Sales", "Time: 9:00", "Floor: 2"], ["A: b", "C: d", "E: 1"]],
    ],
)
def test_labels_and_lists_stay_lines(text, table):
    assert text(rows(table)).splitlines() == [" ".join(row) for row in table]


def test_blocks_side_by_side_stay_whole(text):
    blocks = [["Bill to", "Ann Lee", "Oslo"], ["Ship to", "Bo Berg", "Rome"], ["From", "Cy Dahl", "Bern"]]
    page = "".join(lines(block, x) for block, x in zip(blocks, (50, 200, 350), strict=True))
    assert text(page).splitlines() == [line for block in blocks for line in block]


@pytest.mark.parametrize(
    "columns", [[LEFT, RIGHT], [LEFT[:2], RIGHT[:2]], [LEFT, RIGHT, LEFT], [LEFT[2:] * 3, RIGHT[2:] * 3]]
)
@pytest.mark.parametrize("is_drawn_across", [False, True])
def test_columns_are_read_one_after_the_other(text, columns, is_drawn_across):
    title, xs = "The terms of the lease, as both of its parties have agreed them in writing", (50, 220, 390)
    body = rows(list(zip(*columns, strict=True)), xs) if is_drawn_across else "".join(map(lines, columns, xs))
    found = text(at(50, 80, title) + body + at(50, 800, "Page 1"))
    assert found.splitlines() == [title, *(line for column in columns for line in column), "Page 1"]


def test_columns_need_not_be_level(text):
    page = "".join(at(50, 100 + 14 * n, LEFT[n]) + at(300, 107 + 14 * n, RIGHT[n]) for n in range(3))
    assert text(page).splitlines() == LEFT + RIGHT


@pytest.mark.parametrize("rotation", [0, 90, 180, 270])
@pytest.mark.parametrize("matrix", ["1 0 0 1 0 0", "0 1 -1 0 842 0", "-1 0 0 -1 595 842", "0 -1 1 0 -400 842"])
def test_a_turned_page_reads_the_same(text, rotation, matrix):
    page = rows(LEDGER, y=300) + at(50, 280, "Secret", style="1 g")
    assert text(f"{matrix} cm {page}", page_keys=f"/Rotate {rotation}") == text(rows(LEDGER))


def test_fields_stand_beside_their_labels(text):
    page = lines(["Name:", "Country:", "Smoker:", "Empty:", "PIN:"]) + rows([["Yes", "No"]], (135, 195), y=128)
    page += lines(["Reason for the visit"], y=200) + lines(["Thank you."], y=400)
    fields = [
        field(120, 114, "/FT/Ch/Ff 131072/Opt[[(no)(Norway)][(se)(Sweden)]]/V(se)"),
        field(120, 100, "/FT/Tx/V<FEFF004D00FC006C006C00650072>"),
        field(120, 128, "/FT/Btn/Ff 32768/AS/Off", width=10),
        field(180, 128, "/FT/Btn/AS/On", width=10),
        field(120, 142, "/FT/Tx"),
        field(120, 156, "/FT/Tx/Ff 8192/V(1234)"),
        field(50, 215, "/FT/Tx/V(A sore knee)"),
        field(50, 300, "/FT/Tx/TU(Ward)/V(East)"),
        annotation(50, 350, "/Subtype/FreeText/Contents(Seen by Dr Lee)"),
    ]
    assert text(page, annotations=fields).splitlines() == [
        *["Name: Müller", "Country: Sweden", "Smoker: ☐ Yes ☒ No", "Empty:", "PIN:", "Reason for the visit"],
        *["A sore knee", "Ward: East", "Seen by Dr Lee", "Thank you."],
    ]


def test_values_that_are_drawn_last_stand_beside_their_labels(text):
    assert text(lines(["Name:", "City:"]) + lines(["Ann", "Oslo"], x=120)) == "Name: Ann\nCity: Oslo"


@pytest.mark.parametrize(
    "unseen",
    [
        at(50, 200, "top secret", style="3 Tr"),
        at(50, 100, "top secret", style="3 Tr"),
        at(50, 200, "top secret", style="1 g"),
        at(50, 200, "top secret", size=0.3),
        at(700, 200, "top secret"),
        at(50, -30, "top secret"),
        at(50, 200, "top secret") + frame(45, 188, 150, 205, "f"),
        frame(45, 188, 150, 205, "f") + at(50, 200, "top secret"),
        "q 1 g " + frame(45, 188, 150, 205, "f") + "Q " + at(50, 200, "top secret", style="1 g"),
    ],
)
def test_text_that_cannot_be_seen_is_left_out_and_counted(text, unseen):
    page, reading = at(50, 100, "In plain sight.") + unseen, Reading()
    assert text(page, reading=reading) == "In plain sight."
    assert "2 hidden words. Pass hidden=True" in reading.omissions("a.pdf")
    assert "top secret" in text(page, reading=Reading(hidden=True))


@pytest.mark.parametrize(
    "page",
    [
        frame(45, 188, 150, 205, "f") + at(50, 200, "Plain to see", style="1 g"),
        at(50, 200, "Plain to see") + "1 g 45 637 m 150 637 l 45 638 l 45 660 l 44 660 l f",
        at(50, 200, "Plain to see", style="0.8 g"),
    ],
)
def test_text_on_or_near_a_shape_is_read(text, page):
    assert text(page) == "Plain to see"


@pytest.mark.parametrize(
    ("y", "right", "seen"), [(97, 82, "~~Was 30~~ now"), (101, 82, "Was 30 now"), (97, 500, "Was 30 now")]
)
def test_words_that_are_struck_out_are_marked(text, y, right, seen):
    assert text(lines(["Was 30 now"]) + frame(50, y, right, y + 0.5, "f")) == seen


def test_a_drop_cap_starts_its_word(text):
    assert text(at(50, 114, "T", 32) + lines(["he quick fox", "jumps."], x=70)).split() == [
        "The",
        "quick",
        "fox",
        "jumps.",
    ]


def test_a_shadow_is_not_read(text):
    assert text(lines(LEFT * 3) + lines(LEFT * 3, 50.5, 100.5)).splitlines() == LEFT * 3


def test_hidden_fields_and_comments_are_counted(text):
    notes = [field(120, 100, "/FT/Tx/F 2/V(7)"), annotation(50, 300, "/Subtype/Text/Contents(Too dear?)")]
    assert text(lines(["Price:"]), annotations=notes, reading=(reading := Reading())) == "Price:"
    assert "1 hidden field; 1 comment." in reading.omissions("a.pdf")


@pytest.mark.parametrize(("title", "kept"), [("Rules 2024", ("Rules 2024",)), ("Microsoft Word - x.doc", ())])
def test_parts_stand_under_the_title_and_the_larger_type(parts, title, kept):
    first = at(50, 50, "Travel", 20) + at(50, 80, "Meals", 14) + lines(LEFT)
    second = lines(RIGHT) + at(50, 200, "Hotels", 14) + lines(LEFT, y=220)
    found = [(part.page, part.text.split()[0], part.headings) for part in parts(first, second, title=title)]
    meals, hotels = (*kept, "Travel", "Meals"), (*kept, "Travel", "Hotels")
    assert found == [(1, "Travel", meals), (2, "Deposits", meals), (2, "Hotels", hotels)]


def test_the_outline_names_headings_in_any_type(parts):
    found = parts(lines(["Intro", "1. Meals", *LEFT]), lines(RIGHT), outline=[(1, "Meals"), (2, "Hotels")])
    assert [(part.text.split()[0], part.headings) for part in found] == [
        ("Intro", ()),
        ("1.", ("Meals",)),
        ("Deposits", ("Hotels",)),
    ]


_PLACES = st.tuples(st.integers(0, 7), st.integers(0, 9), st.sampled_from([7, 10, 10, 10, 16]), st.booleans())
_TEXTS = st.sampled_from(["12", "2024", "$", "Name:", "Total q{}", "and so goes on q{}", "It ends. q{}"])
_RULES = st.lists(st.tuples(st.integers(0, 4), st.integers(0, 4), st.integers(1, 3)), max_size=8)


@settings(max_examples=150, derandomize=True, deadline=None)
@given(st.lists(st.tuples(_PLACES, _TEXTS), max_size=40), _RULES)
def test_no_layout_loses_a_word(placed, frames):
    words = [
        Word(text.format(order), 60 * column, 60 * column + 5 * len(text), 14 * row, size, order, is_bold)
        for order, ((column, row, size, is_bold), text) in enumerate(placed)
    ]
    corners = [(120 * x - 2, 28 * y - 12, 120 * (x + wide) - 2, 28 * y + 16) for x, y, wide in frames]
    rules = [Box(*side) for a, b, c, d in corners for side in [(a, b, c, b), (a, d, c, d), (a, b, a, d), (c, b, c, d)]]
    first = lay_out(words, rules, [])
    for page in (first, lay_out(words, rules, first)):
        found = " ".join(part.text for part in parts_of([page]))
        assert set(re.findall(r"q\w+", found)) == {word.text.split()[-1] for word in words if "q" in word.text}
