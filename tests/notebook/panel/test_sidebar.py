"""The sidebar, in a real browser."""

import re

import pytest
from playwright.sync_api import expect

from support import lab
from support.lab import open_sidebar, press, run_cell, run_command, sources, value
from support.sidebar import CHAT_CELLS, chat_all_round, enter

pytestmark = lab.needs_browser
WITHOUT_US = """
import sys
class Hiding:
    def find_spec(name, *_):
        if name == "jupyter_llm":
            raise ModuleNotFoundError(f"No module named {name!r}")
sys.meta_path.insert(0, Hiding)
"""
CHOSEN = "get_ipython().meta.jupyter_llm.defaults.chosen()"


@pytest.fixture(scope="module")
def notebook(tmp_path_factory):
    folder = tmp_path_factory.mktemp("lab")
    lab.add_kernel(folder, "plain", lab.NO_SUBSHELLS)
    lab.add_kernel(folder, "other", language="R")
    lab.add_kernel(folder, "bare", WITHOUT_US)
    with lab.notebooks_in(folder) as show:
        yield show


def load(page, source):
    sidebar = open_sidebar(page, "Model")
    enter(sidebar, "Or another source", source)
    press(sidebar, "Load")
    expect(sidebar.get_by_role("tabpanel").get_by_text(f"Loaded {source}.")).to_be_visible()


def test_the_chats_whole_round(notebook):
    chat_all_round(notebook(*CHAT_CELLS))


def test_only_a_users_gesture_changes_a_setting(notebook):
    page = notebook("%load_ext jupyter_llm\n%llm_set --top-p 0.995", "", "%llm_panel")
    run_cell(page, 0)
    sidebar = open_sidebar(page, "Settings")
    expect(sidebar.get_by_label("Top p", exact=True)).to_have_value("0.995")
    expect(run_cell(page, 2)).to_contain_text("Embeddings")
    temperature = sidebar.get_by_label("Temperature", exact=True)
    for values in ([0.01], [0.72], [0.33, 1], [7]):
        lab.edit(page, 1, "\n".join(f"%llm_set --temperature {each}" for each in values))
        run_cell(page, 1)
        expect(temperature).to_have_value(str(values[-1]))
        page.wait_for_timeout(300)  # For a slider to write back.
        assert value(page, CHOSEN) == {"temperature": values[-1], "top_p": 0.995}
    sidebar.get_by_role("slider").first.press("ArrowLeft")
    expect(temperature).to_have_value("1.95")

    for label, name, typed in (
        ("Longest answer", "max_tokens", -1),
        ("Longest answer", "max_tokens", 8000),
        ("Seed", "seed", 2**60 + 1),
    ):
        enter(sidebar, label, str(typed))
        page.wait_for_timeout(300)
        assert value(page, CHOSEN)[name] == typed
    enter(sidebar, "Longest answer", "-2")
    expect(sidebar.get_by_role("alert")).to_have_text("This must be a whole number of -1 or more, not '-2'.")
    expect(sidebar.get_by_label("Longest answer")).to_have_value("8000")

    press(sidebar, "Presets")
    enter(sidebar, "Save as", "mine")
    for step in ("Save", "Delete", "Use"):
        press(sidebar, step)
    expect(sidebar.get_by_role("button", name="Delete it")).to_be_hidden()
    press(sidebar, "Delete")
    expect(sidebar.get_by_text("Delete mine?")).to_be_visible()
    press(sidebar, "Delete it")
    expect(sidebar.get_by_text("Deleted mine.")).to_be_visible()


def test_from_no_code_to_a_real_answer_and_vectors_and_back_to_code(notebook):
    page = notebook("fruit = ['fig', 'pear']", "", "print(vectors.shape, typed.shape)")
    run_cell(page, 0)
    load(page, "smollm2-135m")
    expect(page.get_by_role("button", name="LLM: smollm2-135m")).to_be_visible()
    sidebar = open_sidebar(page, "Settings")
    enter(sidebar, "System prompt", "Be very brief.")
    expect(sidebar.get_by_text("4 tokens")).to_be_visible()
    enter(sidebar, "Temperature", "0")
    enter(open_sidebar(page, "Chat"), "Message", "What is the capital of France?")
    expect(sidebar.get_by_role("log")).to_contain_text(re.compile("Paris.*end of answer", re.DOTALL))

    press(open_sidebar(page, "Embeddings"), "Load minilm")
    expect(sidebar.get_by_text("Loaded minilm.")).to_be_visible()
    enter(sidebar, "Lines", "a\nb {x}\nc")
    enter(sidebar, "Into the variable", "typed")
    press(sidebar, "Embed")
    expect(sidebar.get_by_text("shape (3, 384)")).to_be_visible()
    sidebar.get_by_label("Texts").select_option("fruit")
    enter(sidebar, "Into the variable", "vectors")
    press(sidebar, "Embed")
    expect(sidebar.get_by_text("shape (2, 384)")).to_be_visible()
    press(sidebar, "Copy as code")
    expect(sidebar.get_by_role("button", name="Copied")).to_be_visible()
    lab.edit(page, 1, code := lab.clipboard(page))
    run_command(page, "jupyter-llm:insert-code")
    expect(page.locator(".jp-Cell")).to_have_count(4)
    assert sources(page)[1] == code
    run_command(page, "notebook:delete-cell")

    lab.restart(page)
    expect(open_sidebar(page, "Chat")).to_contain_text(re.compile(r"smollm2-135m\d+ MB on disk\s+You used it last"))
    press(sidebar, "Load")
    expect(sidebar.get_by_text("Load a model to begin")).to_be_hidden()
    lab.run_all(page)
    expect(lab.cell_at(page, 2)).to_contain_text("(2, 384) (3, 384)")
    assert value(page, CHOSEN) == {"system": "Be very brief.", "temperature": 0}
    press(open_sidebar(page, "Embeddings"), "Copy as code")
    expect(sidebar.get_by_role("button", name="Copied")).to_be_visible()
    assert lab.clipboard(page) == code


def test_it_fits_follows_the_theme_and_takes_keys(notebook):
    page = notebook(*CHAT_CELLS)
    run_cell(page, 0)
    sidebar = open_sidebar(page, "Chat")
    enter(sidebar, "Message", "x" * 300)
    expect(sidebar.get_by_role("log")).to_contain_text("end of answer")
    box, bottom = sidebar.bounding_box(), sidebar.locator(".jp-LLM-composer").bounding_box()
    foot = sidebar.locator(".jp-LLM-completion").bounding_box()
    gaps = foot["y"] - bottom["y"] - bottom["height"], box["y"] + box["height"] - foot["y"] - foot["height"]
    assert (box["width"], sum(map(abs, gaps)) < 20) == (250, True)
    sidebar.get_by_role("tab", name="Chat").focus()
    for title in ("Model", "Settings", "Embeddings", "Chat", "Model", "Settings"):
        page.keyboard.press("ArrowRight")
        pane = sidebar.get_by_role("tabpanel", name=title)
        expect(pane).to_be_visible()
        assert pane.evaluate(
            "it => [it, ...it.querySelectorAll('.jp-LLM-widgets, .jp-LLM-log')].every(each => each.scrollWidth <= 250)"
        )
    sidebar.get_by_label("Seed").focus()
    for key in ("Tab", "Space", "Tab"):
        page.keyboard.press(key)
    expect(sidebar.get_by_label("Stop at")).to_be_focused()
    for theme, colour in (("Dark", r"\(255, 255, 255"), ("Light", r"\(0, 0, 0")):
        run_command(page, "apputils:change-theme", theme=f"JupyterLab {theme}")
        expect(sidebar.get_by_label("Seed")).to_have_css("color", re.compile(colour))


@pytest.mark.parametrize("kernel", ["python3", "plain"])
def test_while_a_cell_runs_it_answers_or_says_that_it_waits(notebook, kernel):
    page = notebook(CHAT_CELLS[0], "%llm_set --seed 3\ntime.sleep(600)", kernel=kernel)
    expect(run_cell(page, 0)).to_contain_text("Loaded scripted")
    sidebar = open_sidebar(page, "Chat")
    expect(sidebar.get_by_text("Ask about your data")).to_be_visible()
    run_cell(page, 1)
    expect(sidebar).to_contain_text("Waiting for the running cell" if kernel == "plain" else "works beside it")
    enter(sidebar, "Message", "Hello")
    if kernel == "python3":
        expect(sidebar.get_by_role("log")).to_contain_text("end of answer")
        enter(open_sidebar(page, "Settings"), "Seed", "x")
        expect(sidebar.get_by_role("alert")).to_contain_text("whole number")
        open_sidebar(page, "Chat")
    run_command(page, "notebook:interrupt-kernel")
    expect(sidebar.get_by_role("log")).to_contain_text("end of answer")
    expect(sidebar).not_to_contain_text("running")


def test_notebooks_keep_their_own_state_through_a_reload(notebook):
    page = notebook(CHAT_CELLS[0] + "\n%llm_set --system First")
    run_cell(page, 0)
    sidebar = open_sidebar(page, "Chat")
    expect(sidebar.get_by_text("Ask about your data")).to_be_visible()
    enter(sidebar, "Message", "Hello")
    expect(sidebar.get_by_role("log")).to_contain_text("end of answer")
    with page.expect_response(lambda reply: reply.request.method == "PUT" and "contents" in reply.url):
        run_command(page, "docmanager:save")
    first = page.evaluate("window.jupyterapp.shell.currentWidget.context.path")
    run_command(page, "docmanager:open", path="test.ipynb")
    expect(sidebar.get_by_text("Load a model to begin").locator("visible=true")).to_be_visible()
    run_command(page, "docmanager:open", path=first)
    expect(sidebar.get_by_role("log")).to_contain_text("Hello")
    expect(page).to_have_url(re.compile(first))
    page.reload()
    lab.wait_until_idle(page)
    expect(open_sidebar(page).get_by_role("log")).to_contain_text("end of answer")
    expect(open_sidebar(page, "Settings").get_by_role("textbox", name="System prompt")).to_have_value("First")
    page.evaluate("[...window.jupyterapp.shell.widgets('main')].forEach(each => each.dispose())")
    expect(sidebar).to_contain_text("Open a notebook")


def test_kernels_that_cannot_have_the_panel_say_so(notebook):
    expect(open_sidebar(notebook("", kernel="other"))).to_contain_text("not Python")
    expect(open_sidebar(notebook("", kernel="bare"))).to_contain_text("not installed in this kernel")
