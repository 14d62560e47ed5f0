"""Answers in a real JupyterLab. It needs Chromium on the PATH, or its path in CHROMIUM."""

import random

import nbformat
import pytest
from playwright.sync_api import expect

from jupyter_llm.notebook.render.markdown import safe_markdown
from support.answers import AS_WRITTEN, FRAGMENTS
from support.lab import needs_browser, notebooks_in, run_command

pytestmark = needs_browser


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("lab")


@pytest.fixture(scope="module")
def notebook(folder):
    with notebooks_in(folder) as show:
        yield show


def test_an_answer_grows_and_an_interrupt_stops_run_all(notebook, folder):
    cells = [
        "%load_ext jupyter_llm\n%llm_load smollm2-135m --quant f32",
        "%%llm --temperature 0 -o story\nWrite a very long story about a ship.",
        "print('went on')",
    ]
    page = notebook(*cells)
    run_command(page, "notebook:run-all-cells")
    answer = page.locator(".jp-OutputArea .jp-RenderedMarkdown")
    expect(answer).to_contain_text("ship")
    expect(answer).not_to_contain_text("stopped")
    run_command(page, "notebook:interrupt-kernel")
    expect(answer).to_contain_text("stopped: interrupted")
    expect(page.get_by_text("| Idle")).to_be_visible()
    with page.expect_response(lambda reply: reply.request.method == "PUT" and "contents" in reply.url):
        run_command(page, "docmanager:save")
    saved = nbformat.read(folder / page.evaluate("window.jupyterapp.shell.currentWidget.context.path"), as_version=4)
    assert [output.output_type for output in saved.cells[1].outputs] == ["display_data", "error"]
    assert saved.cells[2].outputs == []


def test_answers_stay_text_and_maths_renders(notebook):
    frames = ["{}", "`{}`", "```\n{}\n```", "- x\n  ```\n  {}\n  ```", "> {}"]
    written = "\n\n".join(frame.format(answer) for answer in AS_WRITTEN for frame in frames)
    answer = f"{written}\n\nReal maths: $e^{{i\\pi}} < 0$\n\n```mermaid\ngraph LR\n```\n\n```\nunclosed"
    draws = random.Random(0)
    jumbles = [safe_markdown("".join(draws.choices(FRAGMENTS, k=25))) for _ in range(400)]
    cells = [
        "%load_ext jupyter_llm\nfrom unittest import mock\nfrom support.scripted import *\n"
        f"with mock.patch('jupyter_llm.api.loading.load', return_value=scripted(says({answer!r}), n_ctx=9999)[0]):\n"
        "    %llm_load <img src=x onerror=window.ran=1>",
        "%llm --max-tokens -1 Go",
        f"for text in {jumbles!r}:\n    display({{'text/markdown': text}}, raw=True)\nprint('All', 'shown')",
    ]
    page = notebook(*cells)
    fetched = []
    page.route("**/127.0.0.1:9/**", lambda route: (fetched.append(route.request.url), route.abort()))
    run_command(page, "notebook:run-all-cells")
    shown = page.locator(".jp-OutputArea .jp-RenderedMarkdown").first
    expect(shown).to_contain_text("stopped: end of answer")
    expect(shown.locator("mjx-container")).to_have_count(1)
    text = shown.inner_text()
    assert [text.count(each) >= len(frames) for each in AS_WRITTEN] == [True] * len(AS_WRITTEN)
    assert "graph LR" in text
    assert "unclosed" in text
    page.get_by_text("Show more outputs").click()
    expect(page.locator(".jp-OutputArea .jp-RenderedMarkdown")).to_have_count(len(jumbles) + 1)
    assert page.locator(".jp-OutputArea-output :is(script, img, iframe, b, a[href^=javascript])").count() == 0
    assert (page.evaluate("window.ran"), fetched) == (None, [])


def test_a_map_shows_each_text_as_text_on_hover(notebook):
    text = "<a href='http://127.0.0.1:9/'>x</a> <b>$a$</b>"
    cells = [
        f"%load_ext jupyter_llm\n%llm_load minilm\ntexts = [{text!r}, 'tea', 'coffee']",
        "%llm_embed texts --plot --color texts",
    ]
    page = notebook(*cells)
    run_command(page, "notebook:run-all-cells")
    expect(page.locator(".legendtext").first).to_have_text(text)
    page.locator(".scatterlayer .point").first.hover(force=True)
    expect(page.locator(".hovertext")).to_have_text(text)
    assert page.locator(".js-plotly-plot :is(.legend, .hovertext) a").count() == 0
    expect(page.locator(".modebar-btn[data-title=Zoom]")).to_have_count(1)
    assert page.locator(".modebar-btn:is([data-title*=share i], [data-title*=cloud i])").count() == 0
