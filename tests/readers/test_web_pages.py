import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from jupyter_llm import PromptError, read
from jupyter_llm.readers import webpage
from jupyter_llm.readers.markup import as_markdown
from jupyter_llm.readers.reading import Reading


@pytest.mark.parametrize(
    ("html", "text"),
    [
        ("10<sup>-3</sup> g H<sub>2</sub>O, 2<sup>nd</sup>, V<sub>max</sub>", "10⁻³ g H₂O, 2nd, V_(max)"),
        (
            '5<sup><a href="#fn1">1</a></sup> 6<a href="#n"><sup>2</sup></a> 7<sup class=reference>[3]</sup>',
            "5[^1] 6[^2] 7[^3]",
        ),
        ("<style>.c1{vertical-align:super}</style>10<span class=c1>6</span>", "10⁶"),
        ('<s>3</s> <strike>2</strike> <span style="text-decoration:line-through">1</span>', "~~3~~ ~~2~~ ~~1~~"),
        ("<math><msup><mi>x</mi><mn>2</mn></msup><mo>=</mo><mfrac><mn>1</mn><mn>4</mn></mfrac></math>", "x²=(1/4)"),
        ("<ol type=a start=3><li>x<li value=26>y<li>z</ol>", "c. x\nz. y\naa. z"),
        ('<ol reversed style="list-style:upper-roman"><li>x<ul><li>y</ul><li>z</ol>', "II. x\n    * y\nI. z"),
        ("<button>Returns?</button><div>No.</div><p>Press <button>OK</button> now", "Returns?\n\nNo.\n\nPress OK now"),
        ("Name<input value=Ann><select><option>No<option selected>Yes</select>", "Name Ann Yes"),
        ("<input type=checkbox checked>A<input type=radio>B<input type=password value=x>", "☒ A ☐ B"),
        ("<p>One\r\n  line<br>Two, hy&shy;phen</p></body></html><p>After", "One line\nTwo, hyphen\n\nAfter"),
        ("<pre>a\n  # b</pre><p># of units", "```\na\n  # b\n```\n\n\\# of units"),
        ("<font>x" * 600, "x" * 600),
        ('<div style="display:flex"><span>Total</span><b>5</b></div>', "Total\n\n5"),
        ('<table><tr style="text-decoration:line-through"><td>a<td>1', "| ~~a~~ | ~~1~~ |\n| --- | --- |"),
        ("<ul><li>#1 choice</ul><ol><li><h2><button>Why?</button></h2>So.</ol>", "* #1 choice\n\n## 1. Why?\n\nSo."),
        ("<!-- nothing -->", ""),
    ],
    ids=lambda value: value[:20],
)
def test_html_reads_as_a_browser_draws_it(html, text):
    assert as_markdown(html) == text


@pytest.mark.parametrize(
    "html",
    [
        "<p hidden>secret</p>",
        '<p style="color:red; DISPLAY : none">secret</p>',
        '<p style="visibility:hidden">secret</p>',
        "<style>/* x */ h1, div > .a {display:none}</style><div><p class='b a'>secret</p></div>",
        '<style>#a{display:none!important} p{display:block}</style><p id=a style="display:block">secret</p>',
        "<style>@media screen and (min-width:600px){p{display:none}}</style><p>secret</p>",
        "<button>Buy</button><dialog>secret</dialog>",
        "<div class=accordion><p>Buy</p></div><p hidden>secret</p>",
    ],
)
def test_what_is_hidden_is_counted_and_read_only_on_request(html):
    reading = Reading()
    assert as_markdown(f"{html}Shown", reading).removeprefix("Buy\n\n") == "Shown"
    assert reading.omissions("a") == "Left out of a: 1 hidden element. Pass hidden=True to read what is hidden."
    assert "secret" in as_markdown(html, Reading(hidden=True))


@pytest.mark.parametrize(
    "html",
    [
        "<style>@media print{p{display:none}} @media (max-width:600px){p{display:none}}</style><p>Yes",
        "<style>p{display:none} p.on{display:block} p::after{display:none} body{display:none}</style><p class=on>Yes",
        "<style>.panel{display:none}</style><button class=accordion>Gifts</button><div class=panel>Yes</div>",
        "<h3><button aria-controls=a>Gifts</button></h3><hr><div id=a hidden>Yes</div>",
        "<button>Gifts too?</button><div hidden>Yes</div>",
        "<div role=tab aria-controls=a>Gifts<div role=tabpanel id=a hidden>Yes</div></div>",
        "<details><summary>Gifts</summary>Yes</details>",
    ],
)
def test_what_is_shown_or_opens_on_a_click_is_read(html):
    assert as_markdown(html).endswith("Yes")


def test_a_tabs_label_stands_above_its_panel():
    tabs = "".join(f"<button role=tab aria-controls={name}>{name}</button>" for name in ("Basic", "Pro"))
    panels = "<div role=tabpanel id=Basic>5 €</div><div role=tabpanel id=Pro hidden>9 €</div>"
    assert as_markdown(tabs + panels) == "Basic\n\n5 €\n\nPro\n\n9 €"


@pytest.mark.parametrize(
    ("rows", "text"),
    [
        (
            "<tr><th rowspan=2>area<th colspan=2>2024<tr><th>Q1<th>Q2<tr><td rowspan=0>N<td>1<td>2<tr><td colspan=2>3",
            "| area | 2024 Q1 | 2024 Q2 |\n| --- | --- | --- |\n| N | 1 | 2 |\n| N | 3 | 3 |",
        ),
        (
            "<caption>Stock</caption><tr><td colspan=2>May<tr><td>a|b<td>c<tr><td style='visibility:hidden'>0<td>1",
            "Stock\n\nMay\n\n| a\\|b | c |\n| --- | --- |\n|  | 1 |",
        ),
        ("<tr><td><h3>a</h3><td><h3>b</h3><tr><td>1<td>2", "| a | b |\n| --- | --- |\n| 1 | 2 |"),
        ("<tr><th>Name<td>Ann<tr><th>Paid<td><img alt=yes>", "|  |  |\n| --- | --- |\n| Name | Ann |\n| Paid | yes |"),
    ],
)
def test_each_value_of_a_table_keeps_its_headings(rows, text):
    assert as_markdown(f"<table>{rows}</table>") == text


def test_huge_spans_do_not_make_a_huge_text():
    html = f"<table><tr>{'<td rowspan=999 colspan=999>a' * 200}{'<tr><td>b' * 200}</table>"
    text = as_markdown(html)
    assert (text.count("a"), text.count("b")) == (200, 200)


@settings(max_examples=40)
@given(st.lists(st.lists(st.tuples(st.integers(0, 3), st.integers(0, 3)), max_size=4), max_size=4))
def test_no_cell_is_lost_whatever_the_spans(rows):
    cells = [[(f"c{row}{column}", *spans) for column, spans in enumerate(each)] for row, each in enumerate(rows)]
    html = "".join("<tr>" + "".join(f"<td rowspan={r} colspan={c}>{name}" for name, r, c in row) for row in cells)
    text = as_markdown(f"<table>{html}</table>")
    assert all(name in text for row in cells for name, *_ in row)


@pytest.mark.filterwarnings("ignore::jupyter_llm.LLMWarning")
@pytest.mark.parametrize(
    ("declared", "encoding", "text"),
    [
        ("windows-1251", "cp1251", "Да"),
        ("iso-8859-1", "cp1252", "5 €"),
        ("iso-8859-2", "iso-8859-2", "Łódź"),
        ("shift_jis", "shift_jis", "東京"),
        ("iso-8859-1", "utf-8", "Grüße"),
        ("iso-8859-2", "utf-8-sig", "Grüße"),
        ("utf-8", "utf-16", "Grüße"),
    ],
)
def test_a_page_is_read_in_its_charset_and_under_its_title(tmp_path, declared, encoding, text):
    (tmp_path / "a.html").write_bytes(f'<meta charset="{declared}"><title>Shop</title><p>{text}'.encode(encoding))
    assert webpage.read(tmp_path / "a.html", Reading()) == [(text, None, ("Shop",))]


def test_a_page_that_is_nested_too_deeply_is_refused_and_not_cut(tmp_path):
    (tmp_path / "a.html").write_text("<span>" * 3000 + "End")
    with pytest.raises(PromptError, match="nested too deeply"):
        read(tmp_path / "a.html")


@pytest.mark.parametrize(
    ("first_row", "header"), [("<td>Name:<td>Ann Lee", "|  |  |"), ("<td>Item<td>Value", "| Item | Value |")]
)
def test_the_first_field_of_a_form_is_no_header(first_row, header):
    assert as_markdown(f"<table><tr>{first_row}<tr><td>Date<td>2024-03-01<tr><td>Total<td>5").startswith(header)


def test_a_table_inside_a_merged_cell_stands_once():
    assert as_markdown("<table><tr><td>a<td>b<td>c<tr><td>d<td colspan=2>" * 12 + "core").count("core") == 2
