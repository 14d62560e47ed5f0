import csv
import io
import unicodedata

import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from jupyter_llm import LLMWarning, PromptError, read
from jupyter_llm.readers import tables
from jupyter_llm.readers.reading import Reading
from jupyter_llm.readers.sheets.delimited import Delimited
from support.documents import pages

ROWS = [(2, "item: lamp\nnote: red, 1,5 m"), (3, "item: desk")]
PEOPLE = [["name", "salary", "note"], ["Zoë", "5000", 'Said "no", twice'], ["Bob", "1,5", "A;B|C"], ["Cy", "70", "-"]]


@pytest.fixture
def saved(tmp_path):
    def save(content, encoding="utf-8"):
        (tmp_path / "a.csv").write_bytes(content.encode(encoding))
        return tmp_path / "a.csv"

    return save


def written(rows, **dialect):
    stream = io.StringIO()
    csv.writer(stream, **dialect).writerows(rows)
    return stream.getvalue()


def fields(text):
    return [list(row.cells.values()) for row in Delimited.of(text)]


@pytest.mark.parametrize(
    ("content", "rows"),
    [
        ('item,note\nlamp,"red, 1,5 m"\ndesk,\n', ROWS),
        ("\ufeffitem;note\r\nlamp;red, 1,5 m\r\ndesk;\r\n;\r\n", ROWS),
        ("item\tnote\nlamp\tred, 1,5 m\ndesk\t", ROWS),
        ("sep=~\nitem~note\nlamp~red, 1,5 m\ndesk~", ROWS),
        ("note\nRed, and long\nBlue\n", [(2, "note: Red, and long"), (3, "note: Blue")]),
        ("sum\n1,5\n2,25\n", [(2, "sum: 1,5"), (3, "sum: 2,25")]),
        ("Stock,\n\nitem,note\nlamp,red,spare\n", [(1, "Stock"), (4, "item: lamp\nnote: red\nspare")]),
        ("item,note\n", [(1, "item, note")]),
        ("note\n" + "a" * 200_000, [(2, "note: " + "a" * 200_000)]),
        ("", []),
    ],
    ids=["commas", "semicolons", "tabs", "declared", "prose", "decimals", "title", "no rows", "long field", "empty"],
)
def test_a_csv_file_is_read_by_rows(saved, content, rows):
    assert pages(saved(content)) == rows


@pytest.mark.parametrize("separator", ",;\t|")
@pytest.mark.parametrize(
    ("end", "encoding"), [("\n", "utf-8"), ("\r\n", "utf-16"), ("\r", "utf-8-sig"), ("\r\r\n", "utf-8")]
)
def test_a_file_that_is_saved_in_another_way_gives_the_same_text(saved, separator, end, encoding):
    texts = ["\n".join(f"{name}: {cell}" for name, cell in zip(PEOPLE[0], row, strict=True)) for row in PEOPLE[1:]]
    for rows in (PEOPLE, [[], *PEOPLE[:2], ["", "", ""], *PEOPLE[2:], []], [[*row, ""] for row in PEOPLE]):
        content = unicodedata.normalize("NFD", written(rows, delimiter=separator, lineterminator=end))
        assert read(saved(content, encoding)).text.tolist() == texts


@given(
    st.lists(st.lists(st.text('a ,;|"\\\n', max_size=6).map("a{}z".format), min_size=2, max_size=2), max_size=5),
    st.sampled_from(",;\t|"),
)
def test_every_field_that_python_writes_is_read_back(rows, separator):
    assert fields(written([["x", "y"], *rows], delimiter=separator, lineterminator="\n")) == [["x", "y"], *rows]


@given(st.text(' ,;\t"\n12ab', max_size=40))
def test_no_letter_of_any_text_is_lost(text):
    def letters(found):
        return [letter for letter in found if letter.isalnum()]

    assert letters(str(fields(text)).replace("\\t", "").replace("\\n", "")) == letters(text)


@pytest.mark.parametrize(
    ("content", "second_column"),
    [
        ('id\tnote\n1\t"Best pizza\n2\tRefund\n', ['"Best pizza', "Refund"]),
        ('id\tnote\n1\t"Best pizza\n2\tRefund\n3\tIt is 12"\n', ['"Best pizza', "Refund", 'It is 12"']),
        ('id,note\n1,"Best pizza\n2,"Late, again"\n3,"Two\nlines"\n', ['"Best pizza', "Late, again", "Two\nlines"]),
        ('id,note\n1,"Best" pizza\n2,"Late, again" \n', ['"Best" pizza', "Late, again"]),
        ('id,note\n1,"Said \\"no\\", twice"\n2,Fine\n', ['Said "no", twice', "Fine"]),
        ('id,path\n1,"C:\\a\\"\n2,"C:\\b\\"\n', ["C:\\a\\", "C:\\b\\"]),
        ('id,log\n1,"' + "a | b | c\n" * 50 + 'd"\n2,Fine\n', ["a | b | c\n" * 50 + "d", "Fine"]),
    ],
    ids=["stray", "two stray", "before quoted", "text after", "backslashes", "paths", "a log in a field"],
)
def test_quotes_neither_swallow_nor_split_rows(content, second_column):
    assert [row[1] for row in fields(content)[1:]] == second_column


@pytest.mark.parametrize(
    ("content", "last"),
    [
        (",text\n0,Card stolen\n1,Parcel late\n", "1\ntext: Parcel late"),
        (
            "Account,DE893704\nPeriod,March 2024\n\nDay,Payee,Sum\n2024-03-01,Ann,-9\n",
            "Day: 2024-03-01\nPayee: Ann\nSum: -9",
        ),
        ("Bank,Ours,\nOwner,Ann Lee,\nDay,Payee,Sum\n2024-03-01,Bob,-9\n", "Day: 2024-03-01\nPayee: Bob\nSum: -9"),
        ("Account,DE893704\nDay,Sum\n2024-03-01,-9\n2024-03-02,5\n", "Day: 2024-03-02\nSum: 5"),
        ("Sales, by region\n\nName;Sum\nAnn;1,5\nBob;2,5\n", "Name: Bob\nSum: 2,5"),
        ("name,salary\nAnn,5000\n\ncity,population\nParis,2100000\n", "city: Paris\npopulation: 2100000"),
        ("Name,Pay\nAnn,5000\n\nThe sky\nPlanet,Moons\nMars,2\n", "Planet: Mars\nMoons: 2"),
        ("name,salary\nAnn,5000\nBob,6000\ncity,population\nRome,27\n", "city: Rome\npopulation: 27"),
        ("Title,Our year\nAuthor,Ann\nTeam,Sales\n\nRegion,Revenue\nNorth,5\n", "Region: North\nRevenue: 5"),
        (",0\n0,Card stolen\n1,Parcel late\n", "1\n0: Parcel late"),
        (
            "Id,Do you agree?,,Why?\n,Response,Response,Response\n7,Yes,No,So\n",
            "Id: 7\nDo you agree? Response: Yes\nDo you agree? Response: No\nWhy? Response: So",
        ),
        ("name,salary\nAnn,5000\n\nBob,n/a\nCy,7000\n", "name: Cy\nsalary: 7000"),
        ("name,salary\nAnn,5000\nname,salary\nCy,7000\n", "name: Cy\nsalary: 7000"),
        ("id,town\nEurope,\n1,Rome\n", "id: 1\ntown: Rome"),
        ("Land,2023,2024\nPeru,10,12\n", "Land: Peru\n2023: 10\n2024: 12"),
        ("Planet,Q1,Q2\nMars,10,12\n", "Planet: Mars\nQ1: 10\nQ2: 12"),
        ("Question,Answer\nWhy?,Because.\n", "Question: Why?\nAnswer: Because."),
        ("frukt,färg\nÄpple,Röd\n", "frukt: Äpple\nfärg: Röd"),
        ("Item,Weight\n,(kg)\nLamp,2\n", "Item: Lamp\nWeight (kg): 2"),
        ("zone,2023,,2024,\n,in,out,in,out\nA,1,2,3,4\n", "zone: A\n2023 in: 1\n2023 out: 2\n2024 in: 3\n2024 out: 4"),
    ],
    ids=lambda value: value[:20],
)
def test_the_header_is_found_with_no_notice(saved, content, last):
    assert read(saved(content)).text.tolist()[-1] == last


@pytest.mark.parametrize(
    ("content", "texts"),
    [
        ("Ann,My card was stolen\nBob,Refund please\n", ["Ann, My card was stolen", "Bob, Refund please"]),
        ("Ann,2000\nBob,6000\n", ["Ann, 2000", "Bob, 6000"]),
        ("1,2024-03-01,Rent\n2,2024-03-02,Food\n", ["1, 2024-03-01, Rent", "2, 2024-03-02, Food"]),
        (
            "Vessel,Aurora\nBuilt,1998\nFlag,Peru\nTons,500\n",
            ["Vessel, Aurora", "Built, 1998", "Flag, Peru", "Tons, 500"],
        ),
        ("Customer,Ann Lee\nQuantity,3\nTotal,250\n", ["Customer: Ann Lee", "Quantity: 3", "Total: 250"]),
    ],
)
def test_a_row_of_data_is_never_taken_for_the_header(saved, content, texts):
    with pytest.warns(LLMWarning, match=r"header of .*a\.csv is in doubt: none was found\. Pass header="):
        assert read(saved(content)).text.tolist() == texts
    assert read(saved(content), header=False).text.tolist() == texts


def test_a_row_that_may_begin_a_second_table_stays_data_and_is_named(saved):
    with pytest.warns(LLMWarning, match="row 3 may be that of a second table"):
        texts = read(saved("Name,Pay\nAnn,5000\n\nBob,On leave\nCy,7000\n")).text.tolist()
    assert texts == ["Name: Ann\nPay: 5000", "Name: Bob\nPay: On leave", "Name: Cy\nPay: 7000"]


@pytest.mark.parametrize("notes", [0, 200])
def test_header_counts_the_rows_as_the_file_shows_them(saved, notes):
    found = read(saved("A note\n" * notes + "\nPerformer,Show\nAnn,News\n"), header=notes + 1)
    assert found.text.tolist() == ["A note"] * notes + ["Performer: Ann\nShow: News"]
    assert found.page.tolist()[-1] == notes + 3


@pytest.mark.parametrize("header", [1, 3])
def test_a_header_in_an_empty_row_or_past_the_end_is_an_error(saved, header):
    with pytest.raises(PromptError, match=f"shows nothing in row {header}, counted from 0"):
        read(saved("a,b\n\n1,2\n"), header=header)


def test_each_row_has_its_own_tables_title_as_a_heading(saved):
    parts = tables.read_csv(saved("Pay\nname,sum\nAnn,5\n\nTowns\ncity,size\nRome,3\n"), Reading())
    assert [(part.page, part.headings) for part in parts] == [(1, ()), (3, ("Pay",)), (5, ()), (7, ("Towns",))]


@pytest.mark.parametrize(("start", "short"), [("Q{}. How", ["Q1", "Q2"]), ("How {}", ["B", "C"])])
def test_long_names_are_given_once_where_they_would_fill_the_memory(saved, monkeypatch, start, short):
    names = [start.format(number) + " good was it" * 20 for number in (1, 2)]
    file = saved(written([["id", *names], *[[7, 4, 5]] * 100]))
    assert read(file).text[0] == f"id: 7\n{names[0]}: 4\n{names[1]}: 5"
    monkeypatch.setattr("jupyter_llm.readers.sheets.table.LARGEST_WITH_LONG_NAMES", 10_000)
    with pytest.warns(LLMWarning, match="each row has short ones"):
        legend, *rows = read(file).text
    assert legend == f"{short[0]}: {names[0]}\n{short[1]}: {names[1]}"
    assert rows == [f"id: 7\n{short[0]}: 4\n{short[1]}: 5"] * 100


def test_a_file_whose_text_passes_the_limit_is_refused(saved, monkeypatch):
    monkeypatch.setattr("jupyter_llm.readers.sheets.records.LARGEST_TEXT", 1_000_000)
    with pytest.raises(PromptError, match="comes to over 1 MB of text"):
        read(saved("note\n" + ("word " * 1000 + "\n") * 300))


@pytest.mark.parametrize(
    ("content", "last"),
    [
        ("Performer,Show\nCher,Ellen\nAdele,The Late Show\n", "Performer: Adele\nShow: The Late Show"),
        (
            "Acronym,Stands for\nAPI,Application programming interface\n",
            "Acronym: API\nStands for: Application programming interface",
        ),
        ("Zone,0-17,65+\nNorth,10,30\n", "Zone: North\n0-17: 10\n65+: 30"),
        ("model,1,10\nbm25,0.3,0.6\n", "model: bm25\n1: 0.3\n10: 0.6"),
        ("Tuottaja;Kunta\nValio;Espoo\n", "Tuottaja: Valio\nKunta: Espoo"),
        ("Remarque\nTrès bon produit\nCassé\n", "Remarque: Cassé"),
    ],
)
def test_a_first_row_of_unusual_names_is_taken_for_the_header_with_a_notice(saved, content, last):
    with pytest.warns(LLMWarning, match="row 0 was taken for it. Pass header="):
        assert read(saved(content)).text.tolist()[-1] == last


@pytest.mark.parametrize(
    "content",
    [
        "Ann,Oslo\nBob,Bern\nCy,Rome\n",
        "TX,Texas\nAL,Alabama\n",
        "Cy,Card stolen\nAnn,Too late\n",
        "Pear\nFig\nKiwi\n",
        "Cy,5,7\nAnn,1.5,2.5\n",
    ],
)
def test_a_first_row_of_words_that_is_like_the_others_stays_data(saved, content):
    with pytest.warns(LLMWarning, match="none was found"):
        assert read(saved(content)).text.tolist() == content.replace(",", ", ").splitlines()


@pytest.mark.parametrize("suffix", ["csv", "xlsx"])
@pytest.mark.parametrize("header", [None, 0])
def test_each_level_of_a_pandas_multi_index_is_named(tmp_path, suffix, header):
    sales = pd.DataFrame({"zone": "North", "shop": ["Ash", "Elm", "Elm"], "sold": [1, 2, 3], "lost": [4, 5, 6]})
    table, file = sales.groupby(["zone", "shop"]).agg(["sum", "max"]), tmp_path / f"a.{suffix}"
    (table.to_csv if suffix == "csv" else table.to_excel)(file)
    last = read(file, header=header).text.tolist()[-1]
    assert last == "zone: North\nshop: Elm\nsold sum: 5\nsold max: 3\nlost sum: 11\nlost max: 6"


def test_columns_that_pandas_numbered_are_not_data(saved):
    assert read(saved("0,1\nAnn,Rome\n")).text.tolist() == ["0: Ann\n1: Rome"]


def test_a_long_stretch_of_unclosed_quotes_keeps_its_rows():
    assert fields("a,b\n" + 'x","y\n' * 30_000) == [["a", "b"], *[['x"', '"y']] * 30_000]


@pytest.mark.parametrize(
    ("content", "last"),
    [
        ('"item"\t"price"\n"1"\t"desk"\t420\n"2"\t"lamp"\t35\n', "2\nitem: lamp\nprice: 35"),
        ("item,price\ndesk,420,\nlamp,35,\n", "item: lamp\nprice: 35"),
    ],
)
def test_a_header_that_is_one_field_short_names_the_right_columns(tmp_path, content, last):
    (tmp_path / "a.csv").write_text(content)
    assert read(tmp_path / "a.csv").text.iloc[-1] == last
