import random
import zipfile
from email.message import EmailMessage

import pptx
import psutil
import pytest

from jupyter_llm import LLMWarning, PromptError, read
from jupyter_llm.templating.values import as_text
from support.documents import ENCRYPTED, pages, write_docx, write_pdf


def write_slides(file):
    deck = pptx.Presentation()
    first, _, third = (deck.slides.add_slide(deck.slide_layouts[5]) for _ in range(3))
    first.shapes.title.text = "Plan"
    first.shapes.add_group_shape().shapes.add_textbox(0, 0, 9, 9).text = "In a group"
    first.notes_slide.notes_text_frame.text = "Speak slowly."
    table = third.shapes.add_table(1, 2, 0, 0, 9, 9).table
    table.cell(0, 0).text, table.cell(0, 1).text = "lamp", "19"
    deck.save(file)
    return file


def test_a_bad_file_is_an_error_alone_and_a_notice_in_a_folder(tmp_path):
    write_pdf(tmp_path / "locked.pdf", ["Secret."], ENCRYPTED)
    write_pdf(tmp_path / "scan.pdf", [""])
    write_pdf(tmp_path / "whole.pdf", ["Fine."])
    (tmp_path / "cut.pdf").write_bytes(b"%PDF-1.4\n1 0 obj")
    (tmp_path / "cut.docx").write_bytes(write_docx(tmp_path / "cut.docx").read_bytes()[:999])
    (tmp_path / "locked.xlsx").write_bytes(b"\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1")
    (tmp_path / "~$open.docx").write_bytes(b"\x05Word's lock")
    causes = {"cut.docx": "is damaged", "cut.pdf": "is damaged", "locked.pdf": "is encrypted"}
    causes |= {"locked.xlsx": "is encrypted", "scan.pdf": "has no text"}
    children = psutil.Process().children()
    with pytest.warns(LLMWarning) as notices:
        assert pages(tmp_path) == [(1, "Fine.")]
    for notice, (name, cause) in zip(notices, causes.items(), strict=True):
        assert f"{name} {cause}" in str(notice.message)
        with pytest.raises(PromptError, match=cause):
            read(tmp_path / name)
    assert psutil.Process().children() == children


@pytest.mark.parametrize("suffix", ["docx", "pptx", "xlsx"])
def test_a_file_that_unpacks_to_a_huge_size_is_refused(tmp_path, suffix):
    with zipfile.ZipFile(tmp_path / f"a.{suffix}", "w") as archive:
        archive.writestr("a.xml", "")
        archive.filelist[0].file_size = 300_000_000
    with pytest.raises(PromptError, match="unpacks to 300 MB"):
        read(tmp_path / f"a.{suffix}")


def test_word_keeps_its_headings_and_tables(tmp_path):
    table = "| item | price |\n| --- | --- |\n| lamp | 19 € |"
    text = f"# Prices\n\nLamps cost less_now\n\n{table}\n\n# Returns\n\n<b>Within</b> 30 days."
    assert pages(write_docx(tmp_path / "a.docx")) == [(None, text)]


def test_slides_keep_their_groups_tables_and_notes(tmp_path):
    assert pages(write_slides(tmp_path / "a.pptx")) == [
        (1, "Plan\n\nIn a group\n\nSpeak slowly."),
        (3, "| lamp | 19 |\n| --- | --- |"),
    ]


def test_a_web_page_loses_its_menus_and_scripts(tmp_path):
    (tmp_path / "a.html").write_text(
        "<title>Shop</title><style>p{}</style><nav><a>Home</a></nav><h1>Caf&eacute;</h1><script>alert(1)</script>"
        + '<p>See <a href="/x">this</a><img src="data:,">.' * 2000
        + "<footer>Imprint</footer>"
    )
    with pytest.warns(LLMWarning, match=r"a\.html: 1 menu; 1 page footer; 2,000 pictures\."):
        assert pages(tmp_path / "a.html") == [(None, "# Café" + "\n\nSee this." * 2000)]


def test_a_table_that_is_only_layout_keeps_its_headings_and_inner_tables(tmp_path):
    inner = "<table><tr><td>a</td><td>b</td></tr></table>"
    (tmp_path / "a.htm").write_text(f"<table><tr><td><h1>Title</h1>{inner}<td><header>One</header><main>Two</main>")
    assert pages(tmp_path / "a.htm") == [(None, "# Title\n\n| a | b |\n| --- | --- |\n\nOne\n\nTwo")]


@pytest.mark.parametrize(("body", "kind"), [("Grüße", "plain"), ("<p>Grüße</p><style>p{}</style>", "html")])
def test_a_mail_gives_its_headers_and_body_and_names_its_attachments(tmp_path, body, kind):
    message = EmailMessage()
    message["Subject"], message["From"] = "Rückfrage", "shop@example.org"
    message.set_content(body, kind, "latin-1", cte="base64")
    message.add_attachment(b"%PDF", "application", "pdf", filename="bill.pdf")
    (tmp_path / "a.eml").write_bytes(bytes(message))
    with pytest.warns(LLMWarning, match=r"a\.eml: 1 attachment \(bill\.pdf\)"):
        assert pages(tmp_path / "a.eml") == [(None, "Subject: Rückfrage\nFrom: shop@example.org\n\nGrüße")]


def test_a_field_reads_a_document_and_leaves_other_text_as_it_is(tmp_path):
    assert as_text(write_pdf(tmp_path / "a.pdf", ["One.", "Two."]), "", "file") == "[page 1]\nOne.\n\n[page 2]\nTwo."
    for name, content, text in (
        ("a.ipynb", '{"cells": [{"source": "x = 1"}]}', "x = 1"),
        ("a.csv", "a\n1\n", "a\n1\n"),
    ):
        (tmp_path / name).write_text(content)
        assert as_text(tmp_path / name, "", "file") == text


def test_without_the_extra_the_error_gives_the_command(tmp_path, monkeypatch):
    monkeypatch.setattr("jupyter_llm.common.extras.find_spec", lambda name: name == "pip" or None)
    with pytest.raises(PromptError, match=r"a\.docx needs mammoth\. Run: .*\[documents\]"):
        read(write_docx(tmp_path / "a.docx"))


@pytest.mark.parametrize(
    ("suffix", "advice"), [("doc", "docx"), ("ppt", "pptx"), ("RTF", "docx"), ("odt", "docx"), ("msg", "eml")]
)
def test_a_format_with_no_reader_gets_advice_that_leads_to_one(tmp_path, suffix, advice):
    (tmp_path / f"a.{suffix}").write_bytes(b"\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1")
    with pytest.raises(PromptError, match=rf"save it as \.{advice}\."):
        read(tmp_path / f"a.{suffix}")


def test_a_link_is_read_by_its_own_name(tmp_path):
    (tmp_path / "a.pdf").symlink_to(write_pdf(tmp_path / "blob", ["Fine."]))
    assert pages(tmp_path / "a.pdf") == [(1, "Fine.")]


@pytest.mark.filterwarnings("ignore::jupyter_llm.LLMWarning")
@pytest.mark.parametrize(("suffix", "write"), [("docx", write_docx), ("pptx", write_slides), ("pdf", write_pdf)])
def test_a_file_with_changed_bytes_is_read_or_skipped(tmp_path, suffix, write):
    whole = write(tmp_path / f"whole.{suffix}", *([["Fine."]] if suffix == "pdf" else [])).read_bytes()
    for seed in range(6):
        start = random.Random(seed).randrange(len(whole))
        (tmp_path / f"{seed}.{suffix}").write_bytes(whole[:start] + bytes(40) + whole[start + 40 :])
    sources = set(read(tmp_path).source)
    assert (str(tmp_path / f"whole.{suffix}") in sources, len(sources) < 7) == (True, True)
