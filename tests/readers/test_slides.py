import datetime

import pytest
from pptx.chart.data import CategoryChartData
from pptx.enum.chart import XL_CHART_TYPE

from jupyter_llm.readers import slides
from jupyter_llm.readers.reading import Reading
from support.office import add_paragraphs, new_slide


@pytest.fixture
def parts_of(tmp_path):
    def parts_of(deck, reading=None):
        deck.save(tmp_path / "a.pptx")
        return slides.read(tmp_path / "a.pptx", reading or Reading())

    return parts_of


def test_a_slide_stands_under_the_decks_title_and_its_own_which_comes_first(parts_of):
    deck, _ = new_slide(title="Plan 2025", layout=0)
    _, slide = new_slide(deck, "Costs")
    slide.shapes.title.element.addprevious(add_paragraphs(slide, "<a:p><a:r><a:t>Rent</a:t></a:r></a:p>").element)
    assert parts_of(deck)[1] == ("Costs\n\nRent", 2, ("Plan 2025", "Costs"))


def test_hidden_slides_and_shapes_are_counted_and_read_only_on_request(parts_of):
    deck, slide = new_slide(title="Shown")
    unseen, parked = slide.shapes.add_textbox(0, 0, 9, 9), slide.shapes.add_textbox(-99, 0, 9, 9)
    unseen.text, parked.text = "Unseen", "Parked"
    unseen.element.nvSpPr.cNvPr.set("hidden", "1")
    new_slide(deck, "Backup")[1].element.set("show", "0")
    new_slide(deck, "Last")
    reading = Reading()
    assert [part[:2] for part in parts_of(deck, reading)] == [("Shown", 1), ("Last", 3)]
    assert "2 hidden shapes; 1 hidden slide (2)." in reading.omissions("a")
    assert [part.text for part in parts_of(deck, Reading(hidden=True))] == [
        "Shown\n\nUnseen\n\nParked",
        "Backup",
        "Last",
    ]


def test_text_keeps_its_numbers_exponents_and_equations(parts_of):
    def item(text, level=0, scheme='"arabicPeriod" startAt="3"'):
        return f'<a:p><a:pPr lvl="{level}"><a:buAutoNum type={scheme}/></a:pPr><a:r><a:t>{text}</a:t></a:r></a:p>'

    deck, slide = new_slide()
    runs = '<a:r><a:t>10</a:t></a:r><a:r><a:rPr baseline="30000"/><a:t>6</a:t></a:r><a:br/>'
    runs += '<a:r><a:rPr strike="sngStrike"/><a:t>old</a:t></a:r><a:br/>'
    runs += "<a:m><m:oMath><m:rad><m:e><m:r><m:t>2</m:t></m:r></m:e></m:rad></m:oMath></a:m>"
    add_paragraphs(slide, item("x") + item("y", 1, '"alphaLcParenR"') + item("z") + f"<a:p>{runs}</a:p>")
    assert parts_of(deck)[0].text == "3. x\n  a) y\n4. z\n10⁶\n~~old~~\n√(2)"


def test_a_merged_cell_is_repeated(parts_of):
    deck, slide = new_slide()
    table = slide.shapes.add_table(3, 2, 0, 0, 9, 9).table
    for cell, text in zip(table.iter_cells(), ["region", "item", "North", "lamp", "", "desk"], strict=True):
        cell.text = text
    table.cell(1, 0).merge(table.cell(2, 0))
    assert parts_of(deck)[0].text == "| region | item |\n| --- | --- |\n| North | lamp |\n| North | desk |"


def test_a_chart_is_a_table_of_its_values_as_they_are_shown(parts_of):
    deck, slide = new_slide()
    data = CategoryChartData(number_format="0%")
    data.categories = [datetime.date(2024, 1, 31), datetime.date(2024, 2, 29)]
    data.add_series("North", [0.15, None])
    data.add_series("South", [0.2, 0.25])
    slide.shapes.add_chart(XL_CHART_TYPE.LINE, 0, 0, 9, 9, data).chart.chart_title.text_frame.text = "Share"
    table = "|  | North | South |\n| --- | --- | --- |\n| 2024-01-31 | 15% | 20% |\n| 2024-02-29 |  | 25% |"
    assert parts_of(deck)[0].text == f"Chart: Share\n\n{table}"


def test_the_masters_own_text_is_read_once(parts_of):
    deck, slide = new_slide(title="One")
    box = add_paragraphs(slide, "<a:p><a:r><a:t>Confidential</a:t></a:r></a:p>")
    deck.slide_master.shapes.element.append(box.element)
    new_slide(deck, "Two")
    assert [part.text for part in parts_of(deck)] == ["One\n\nConfidential", "Two"]
