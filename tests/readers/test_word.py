import docx
import pytest

from jupyter_llm.readers import word
from jupyter_llm.readers.reading import Reading
from support.documents import write_docx
from support.office import NAMESPACES, paragraph, run, write_word

RAISED, LOWERED = '<w:vertAlign w:val="superscript"/>', '<w:vertAlign w:val="subscript"/>'


@pytest.fixture
def text_of(tmp_path):
    def text_of(*blocks, reading=None, **parts):
        file = write_word(tmp_path / "a.docx", "".join(blocks), **parts)
        return "\n\n".join(part.text for part in word.read(file, reading or Reading()))

    return text_of


def field(instruction, result=None, form=""):
    def mark(kind, inner=""):
        return f'<w:r><w:fldChar w:fldCharType="{kind}">{inner}</w:fldChar></w:r>'

    shown = "" if result is None else mark("separate") + run(result)
    return mark("begin", f"<w:ffData>{form}</w:ffData>") + instruction + shown + mark("end")


def math(tag, **parts):
    inner = "".join(f"<m:{name}><m:r><m:t>{text}</m:t></m:r></m:{name}>" for name, text in parts.items())
    return f"<m:oMath><m:{tag}>{inner}</m:{tag}></m:oMath>"


def level(depth, pattern, kind="decimal", start=1, more=""):
    settings = f'<w:start w:val="{start}"/><w:numFmt w:val="{kind}"/><w:lvlText w:val="{pattern}"/>'
    return f'<w:lvl w:ilvl="{depth}">{settings}{more}</w:lvl>'


def lists(*levels, overrides=("",)):
    nums = (f'<w:num w:numId="{n}"><w:abstractNumId w:val="7"/>{xml}</w:num>' for n, xml in enumerate(overrides, 1))
    return f'<w:abstractNum w:abstractNumId="7">{"".join(levels)}</w:abstractNum>{"".join(nums)}'


def item(depth, number=1):
    return paragraph("x", settings=f'<w:numPr><w:ilvl w:val="{depth}"/><w:numId w:val="{number}"/></w:numPr>')


def style(key, name, xml=""):
    return f'<w:style w:styleId="{key}"><w:name w:val="{name}"/>{xml}</w:style>'


def styled(key, text):
    return paragraph(text, settings=f'<w:pStyle w:val="{key}"/>')


def row(*cells, settings=""):
    inner = (cell if cell.startswith("<w:tc>") else f"<w:tc>{paragraph(cell)}</w:tc>" for cell in cells)
    return f"<w:tr><w:trPr>{settings}</w:trPr>{''.join(inner)}</w:tr>"


@pytest.mark.parametrize(
    ("content", "text"),
    [
        (["10", run("-", RAISED), run("12", RAISED), " g of H", run("2", LOWERED), "O"], "10⁻¹² g of H₂O"),
        (["1", run("st", RAISED), " e", run("2x", RAISED)], "1st e^(2x)"),
        ([run("1", "<w:strike/>"), run("00 ", "<w:dstrike/>"), run("80", '<w:strike w:val="0"/>')], "~~100~~ 80"),
        (['<w:r><w:t>1</w:t><w:noBreakHyphen/><w:t>2</w:t><w:sym w:font="Symbol" w:char="F06D"/></w:r>'], "1-2μ"),
        ([run("³", '<w:rFonts w:ascii="Symbol"/>'), "5"], "≥5"),
        ([f'<w:fldSimple w:instr="DATE">{run("4 March")}</w:fldSimple>'], "4 March"),
        ([field("<w:r><w:instrText>IF</w:instrText></w:r>" + field("", "female"), "Madam")], "Madam"),
        ([field("", form="<w:checkBox><w:checked/></w:checkBox>"), field("", form="<w:checkBox/>")], "☒☐"),
        (
            [
                field(
                    "",
                    form='<w:ddList><w:result w:val="1"/><w:listEntry w:val="A"/><w:listEntry w:val="B"/></w:ddList>',
                )
            ],
            "B",
        ),
        ([f'<w:sdt><w:sdtPr><w:alias w:val="Smoker"/></w:sdtPr><w:sdtContent>{run("☒")}</w:sdtContent></w:sdt>'], "☒"),
        (["2", math("f", num="1", den="a+b")], "2(1/(a+b))"),
        ([math("sSup", e="mc", sup="2"), math("rad", deg="", e="x")], "mc² √(x)"),
        ([math("nary", sub="0", sup="∞", e="x")], "∫₀^(∞) x"),
        (["# of units"], "\\# of units"),
    ],
)
def test_a_paragraph_reads_as_word_draws_it(text_of, content, text):
    assert text_of(paragraph(*content)) == text


@pytest.mark.parametrize(
    ("numbering", "items", "labels"),
    [
        (lists(level(0, "%1.", start=7), level(1, "%1.%2")), [0, 1, 1, 0, 1], "7. 7.1 7.2 8. 8.1"),
        (lists(level(0, "%1", "upperRoman", 4), level(1, "(%2)", "lowerLetter", 26)), [0, 1, 1], "IV (z) (aa)"),
        (lists(level(0, "%1", "upperRoman"), level(1, "%1.%2", more="<w:isLgl/>")), [0, 1], "I 1.1"),
        (lists(level(0, "%1."), level(1, "%2)", more='<w:lvlRestart w:val="0"/>')), [0, 1, 0, 1], "1. 1) 2. 2)"),
        (lists(level(0, "%1."), level(1, "\uf0b7", "bullet")), [0, 1, 0], "1. * 2."),
    ],
)
def test_lists_have_words_numbers(text_of, numbering, items, labels):
    assert text_of(*map(item, items), numbering=numbering).replace(" x", "").split() == labels.split()


def test_a_list_goes_on_after_other_text_unless_it_is_restarted(text_of):
    restart = '<w:lvlOverride w:ilvl="0"><w:startOverride w:val="1"/></w:lvlOverride>'
    numbering = lists(level(0, "%1."), overrides=["", "", restart])
    text = text_of(item(0), paragraph("-"), item(0, 2), item(0, 3), item(0, 3), item(0, 0), numbering=numbering)
    assert text.split("\n\n") == ["1. x", "-", "2. x", "1. x", "2. x", "x"]


def test_headings_are_numbered_by_their_styles_and_stand_under_the_title(tmp_path):
    styles = style("Titel", "Title") + style(
        "U1", "heading 1", '<w:pPr><w:numPr><w:numId w:val="1"/></w:numPr></w:pPr>'
    )
    styles += style("U2", "heading 2", '<w:basedOn w:val="U1"/>') + style("Own", "Own", '<w:basedOn w:val="Own"/>')
    numbering = lists(level(0, "§ %1"), level(1, "%1.%2", more='<w:pStyle w:val="U2"/>'))
    body = styled("Titel", "Rules") + styled("U1", "Trips") + styled("U2", "Meals") + styled("Own", "30 €")
    (part,) = word.read(write_word(tmp_path / "a.docx", body, styles=styles, numbering=numbering), Reading())
    assert part.headings == ("Rules", "§ 1 Trips", "1.1 Meals")


@pytest.mark.parametrize(("stated", "title"), [("Price list", ("Price list",)), ("Word Document", ())])
def test_a_title_in_the_properties_counts_unless_it_is_a_stock_one(tmp_path, stated, title):
    document = docx.Document(write_docx(tmp_path / "a.docx"))
    document.core_properties.title = stated
    document.save(tmp_path / "a.docx")
    assert word.read(tmp_path / "a.docx", Reading())[-1].headings == (*title, "Returns")


def test_notes_and_comments_follow_their_paragraph_and_a_mark_is_no_exponent(text_of):
    marks = [
        f'<w:r><w:rPr>{RAISED}</w:rPr><w:{kind}Reference w:id="9"/></w:r>'
        for kind in ("footnote", "endnote", "comment")
    ]
    text = text_of(
        paragraph("It costs 10", *marks),
        paragraph("Next."),
        footnotes=f'<w:footnote w:id="9">{paragraph("Net.", marks[0])}</w:footnote>',
        endnotes=f'<w:endnote w:id="9">{paragraph("In 2024.")}</w:endnote>',
        comments=f'<w:comment w:id="9" w:author="Legal">{paragraph("Check.")}</w:comment>',
    )
    assert text == "It costs 10[^1][^i]\n\n[^1]: Net.\n\n[^i]: In 2024.\n\nComment by Legal: Check.\n\nNext."


def test_hidden_and_deleted_text_is_counted_and_read_only_on_request(text_of):
    deleted = "<w:del><w:r><w:delText>30</w:delText></w:r></w:del>"
    blocks = [
        paragraph(
            "Pay in ", deleted, f"<w:ins>{run('14')}</w:ins>", run(" sec", "<w:vanish/>"), run("ret", "<w:vanish/>")
        ),
        paragraph("One ", settings="<w:rPr><w:del/></w:rPr>"),
        paragraph("line."),
        styled("Note", "Aside"),
        f"<w:tbl>{row('a', 'b')}{row('old', 'row', settings='<w:del/>')}</w:tbl>",
    ]
    styles, reading = style("Note", "Note", "<w:rPr><w:vanish/></w:rPr>"), Reading()
    assert text_of(*blocks, styles=styles, reading=reading) == "Pay in 14\n\nOne line.\n\n| a | b |\n| --- | --- |"
    assert "1 tracked deletion; 2 hidden texts; 1 hidden or deleted table row." in reading.omissions("a")
    everything = text_of(*blocks, styles=styles, reading=Reading(hidden=True))
    assert all(text in everything for text in ("Pay in ~~30~~14 secret", "Aside", "| old | row |"))


def test_a_field_that_is_never_closed_ends_with_its_paragraph(text_of):
    assert text_of(paragraph('<w:r><w:fldChar w:fldCharType="begin"/></w:r>'), paragraph("Next.")) == "Next."


def test_a_text_box_is_read_once_and_a_picture_is_counted(text_of):
    box = f"<w:txbxContent>{paragraph('Boxed')}</w:txbxContent>"
    versions = f"<mc:Choice><w:drawing>{box}</w:drawing></mc:Choice><mc:Fallback><w:pict>{box}</w:pict></mc:Fallback>"
    picture, reading = '<w:r><w:pict><v:imagedata r:id="x"/></w:pict></w:r>', Reading()
    text = text_of(
        paragraph("An", f"<w:r><mc:AlternateContent>{versions}</mc:AlternateContent></w:r>", picture, "chor"),
        reading=reading,
    )
    assert (text, reading.omissions("a")) == ("Anchor\n\nBoxed", "Left out of a: 1 picture.")


def test_smart_art_is_an_outline(text_of):
    points = "".join(
        f'<dgm:pt modelId="{name}"><dgm:t><a:p><a:r><a:t>{name}</a:t></a:r></a:p></dgm:t></dgm:pt>'
        for name in ("Board", "Sales", "Legal")
    )
    links = '<dgm:cxn srcId="Board" destId="Sales" srcOrd="1"/><dgm:cxn srcId="Board" destId="Legal" srcOrd="0"/>'
    drawing = '<w:r><w:drawing><a:graphicData><dgm:relIds r:dm="data"/></a:graphicData></w:drawing></w:r>'
    text = text_of(paragraph(drawing), data=f"<dgm:ptLst>{points}</dgm:ptLst><dgm:cxnLst>{links}</dgm:cxnLst>")
    assert text == "* Board\n  * Legal\n  * Sales"


def test_headers_and_footers_are_read_once_if_they_are_shown(tmp_path):
    document = docx.Document()
    document.add_paragraph("Body.")
    first, second = document.sections[0], document.add_section()
    first.header.add_paragraph("DRAFT")
    first.first_page_header.add_paragraph("Switched off")
    number = f'<w:fldSimple {NAMESPACES} w:instr="PAGE">{run("1")}</w:fldSimple>'
    first.footer.add_paragraph("Page ")._element.append(docx.oxml.parse_xml(number))
    second.footer.is_linked_to_previous = False
    second.footer.add_paragraph("2024")
    document.save(tmp_path / "a.docx")
    assert [part.text for part in word.read(tmp_path / "a.docx", Reading())] == ["DRAFT\n\nBody.\n\n2024"]


def test_a_value_keeps_the_headings_of_merged_cells(tmp_path):
    document = docx.Document()
    table = document.add_table(4, 3)
    for start, stop in (((0, 0), (1, 0)), ((0, 1), (0, 2)), ((2, 0), (3, 0))):
        table.cell(*start).merge(table.cell(*stop))
    texts = {(0, 0): "region", (0, 1): "2024", (1, 1): "Q1", (1, 2): "Q2", (2, 0): "North", (2, 1): "1", (3, 2): "2"}
    for place, text in texts.items():
        table.cell(*place).text = text
    document.save(tmp_path / "a.docx")
    (part,) = word.read(tmp_path / "a.docx", Reading())
    assert part.text == "| region | 2024 Q1 | 2024 Q2 |\n| --- | --- | --- |\n| North | 1 |  |\n| North |  | 2 |"


def test_a_row_that_starts_late_or_holds_a_table_keeps_its_columns(text_of):
    inner = f"<w:tc><w:tbl>{row('S', '5')}{row('L', '7')}</w:tbl></w:tc>"
    late = row("9", settings='<w:gridBefore w:val="1"/>')
    text = text_of(
        f"<w:tbl>{row('item', 'price')}<w:sdt><w:sdtContent>{row('cap', inner)}</w:sdtContent></w:sdt>{late}</w:tbl>"
    )
    assert text.splitlines()[2:] == ["| cap | S, 5; L, 7; |", "|  | 9 |"]
