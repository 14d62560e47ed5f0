"""Answers as two other Markdown readers show them. `test_browser.py` does the same in JupyterLab."""

import dataclasses
import re

import pytest
from bs4 import BeautifulSoup
from hypothesis import given, settings
from hypothesis import strategies as st
from markdown_it import MarkdownIt
from nbconvert.filters.markdown_mistune import markdown2html_mistune

from jupyter_llm.notebook.panel import markup
from jupyter_llm.notebook.render.answer import RenderedAnswer
from jupyter_llm.notebook.render.markdown import GrowingMarkdown, safe_markdown
from support.answers import AS_WRITTEN, answers
from support.scripted import says, scripted

READERS = [MarkdownIt("js-default", {"html": True}).render, markdown2html_mistune]


def pages(answer):
    return [BeautifulSoup(read(safe_markdown(answer)), "html.parser") for read in READERS]


@pytest.mark.parametrize("answer", AS_WRITTEN)
@pytest.mark.parametrize("frame", ["{}", "`{}`", "- **{} x**", "```\n{}", "> ```\n> {}\n> ```"])
def test_text_is_shown_as_written(answer, frame):
    for page in pages(frame.format(answer)):
        assert answer in page.get_text()


def test_markdown_still_renders():
    answer = "# T\n\n*a* **b** `c`\nnext\n\n1. x\n   - y\n2. z\n\n| h |\n|--:|\n| `a\\|b` |\n\n> q\n\n```py\nf()\n```"
    for page in pages(answer):
        for selector in ("h1", "em", "strong", "p code", "br", "ol > li > ul", "td code", "blockquote", "pre"):
            assert page.select(selector), selector
        assert page.select_one("td").get_text() == "a|b"


@pytest.mark.parametrize(
    ("answer", "shown"),
    [
        ("$x_1 * y_2$", "$x_1 * y_2$"),
        (r"\(a<b\)", r"$a\lt b$"),
        ("$$\n\\frac{a}{b}\n$$", r"$$\frac{a}{b}$$"),
        (r"\[x\]", "$$x$$"),
        (r"\begin{align}a &= b\end{align}", r"$$\begin{align}a &= b\end{align}$$"),
    ],
)
def test_maths_is_kept_in_the_form_that_every_front_end_reads(answer, shown):
    assert safe_markdown(answer) == shown


@pytest.mark.parametrize(
    "answer", ["| a |\n|---|\n| b | kept |", ">" * 40 + " kept", "``` not kept a language\nx\n```"]
)
def test_what_a_parser_would_drop_is_shown(answer):
    assert all("kept" in page.get_text() for page in pages(answer))


@pytest.mark.parametrize(
    "nested",
    [
        "*" * 700 + "x" + "*" * 700,
        "_a *b " * 400 + "c* d_ " * 400,
        "~~a " * 700 + "b~~ " * 700,
        ">" * 700,
        "- " * 700 + ".",
        "[" * 700 + "x" + "]" * 700,
        "| h |\n|---|\n| " + "*" * 1400 + "x" + "*" * 1400 + " |",
    ],
    ids=["stars", "mixed", "struck", "quotes", "lists", "brackets", "in a table"],
)
def test_deep_nesting_is_shown_as_written_and_what_precedes_it_still_renders(nested):
    for page in pages(f"**before**\n\n{nested}\n\n# after"):
        assert nested.strip() in page.get_text()
        assert "after" in page.get_text()
        assert [each.get_text() for each in page.select("strong")] == ["before"]


@settings(max_examples=600)
@given(answers, st.sampled_from(["", "word", "\n```\nword", "\n~~~word\n", "\n> ```\n> word"]), answers)
def test_no_answer_makes_a_live_element_or_loses_a_word(before, middle, after):
    answer = before + middle + after
    markdown_it, nbconvert = pages(answer)
    for page in (markdown_it, nbconvert):
        assert not page.select("script, img, iframe, b, [onerror], [src]")
        for link in page.select("a:not(.anchor-link)"):
            assert re.match("https?://", link["href"])
            assert link.get_text().startswith("http")
    # nbconvert shows a fence's unknown language as text, and markdown-it keeps it in a class.
    languages = [name for code in markdown_it.select("pre > code[class]") for name in code["class"]]
    shown = [" ".join([markdown_it.get_text(), *languages]), nbconvert.get_text()]
    assert [text.count("word") for text in shown] == [answer.count("word")] * 2


def test_a_web_address_is_a_link_that_shows_where_it_leads():
    for page in pages("[A bank](http://127.0.0.1:9/a) and <javascript:1>"):
        assert [(link["href"], link.get_text()) for link in page.select("a")] == [("http://127.0.0.1:9/a",) * 2]


@pytest.mark.parametrize("command", [r"\href{javascript:1}{x}", r"\style{color:red}{x}", r"\def\x{y}", r"\require{a}"])
def test_maths_that_links_styles_or_defines_is_text(command):
    """Neither reader runs MathJax, which reads a formula only between bare dollar signs."""
    assert "$" not in safe_markdown(f"${command}$")
    assert all(f"${command}$" in page.get_text() for page in pages(f"${command}$"))


@pytest.mark.parametrize(("language", "kept"), [("python", "python"), ("mermaid", ""), ("Math", "")])
def test_a_fence_loses_a_language_that_a_front_end_would_draw(language, kept):
    assert safe_markdown(f"```{language}\nx\n```") == f"```{kept}\nx\n```"


@given(answers, st.integers(1, 7))
def test_drawing_piece_by_piece_equals_drawing_at_once(answer, step):
    growing = GrowingMarkdown()
    for length in range(0, len(answer), step):
        growing.render(answer[:length])
    assert growing.render(answer) == safe_markdown(answer)


@pytest.mark.parametrize("text", AS_WRITTEN[:4])
@pytest.mark.parametrize("place", ["label", "model's name", "source's name"])
def test_what_stands_around_an_answer_is_text_too(place, text):
    model, _ = scripted(says("ok"))
    response = model.generate("Hi", choices=["ok", text if place == "label" else "no"], temperature=0)
    if place == "source's name":
        response = dataclasses.replace(response, sources=[{"source": text, "similarity": 1.0, "text": "A passage."}])
    drawing = RenderedAnswer(text if place == "model's name" else "scripted", model, "markdown")
    drawing.finish(response)
    for read in READERS:
        page = BeautifulSoup(read(drawing.bundle()["text/markdown"]), "html.parser")
        assert not page.select("script, img, a[href^=javascript]")
        assert text in page.get_text()


@settings(max_examples=300)
@given(answers, st.sampled_from(["word", "\n```\nword", "\n```html\n<img src=x>word\n```\n"]), answers)
def test_in_the_panel_no_answer_makes_a_live_element_or_loses_a_word(before, middle, after):
    page = BeautifulSoup(markup.answer(before + middle + after), "html.parser")
    assert not page.select("script, img, iframe, b, [onerror], [src], [onclick]:not(button.llm-link)")
    assert all(re.match("https?://", link["href"]) for link in page.select("a"))
    assert "word" in page.get_text()
