"""What JupyterLab does to a conversation's cells and to a background answer, and what the sidebar's chat keeps."""

import re

import pytest
from playwright.sync_api import expect

from support import lab
from support.lab import cell_at, open_sidebar, press, run_cell, run_command, scripted_setup, sources, value
from support.sidebar import attach, enter

pytestmark = lab.needs_browser
SETUP = scripted_setup("says('Once upon a time.')", n_ctx=4000)
PROMPT = "model.detokenize(model.last_response.prompt_ids)"
# The answer stops after its first words, until the gate is opened.
HALF_WAY = "engine.before_forward = lambda: time.sleep(0.05) if len(engine.batches) < 9 else gate.wait()\ngate.clear()"
WAIT = "gate.set(), [run.work.wait() for run in get_ipython().meta.jupyter_llm.background_runs]"


@pytest.fixture(scope="module")
def notebook(tmp_path_factory):
    with lab.notebooks_in(tmp_path_factory.mktemp("lab")) as show:
        yield show


def save(page):
    page.evaluate("window.jupyterapp.shell.currentWidget.context.save()")


def reopen(page):
    """Its kernel goes on meanwhile, and nothing is saved."""
    path = page.evaluate("window.jupyterapp.shell.currentWidget.context.path")
    page.evaluate("window.jupyterapp.shell.currentWidget.dispose()")
    run_command(page, "docmanager:open", path=path)
    lab.wait_until_idle(page)


def expect_finished(cell, ending="end of answer"):
    expect(cell).to_contain_text(ending)
    expect(cell).not_to_contain_text(re.compile(r"Stop(?!ped)|incomplete|had not finished|widget"))


def test_a_background_answer_is_finished_after_a_move_an_undo_a_reload_or_a_reopening(notebook):
    page = notebook(SETUP, f"engine.batches.clear()\n{HALF_WAY}\n%llm --background Go", "pass")
    run_cell(page, 0)
    expect(run_cell(page, 1)).to_contain_text("incomplete so far")
    run_command(page, "notebook:move-cell-down")
    expect(cell_at(page, 2)).to_contain_text("incomplete so far")
    value(page, "gate.set()")
    expect_finished(cell_at(page, 2))

    expect(run_cell(page, 2)).to_contain_text("incomplete so far")
    save(page)
    page.reload()
    lab.wait_until_idle(page)
    expect(cell_at(page, 2).get_by_role("button", name="Stop")).to_be_visible()
    value(page, "gate.set()")
    expect_finished(cell_at(page, 2))

    expect(run_cell(page, 2)).to_contain_text("incomplete so far")
    run_command(page, "notebook:delete-cell")
    expect(page.locator(".jp-Cell")).to_have_count(2)
    value(page, WAIT)
    run_command(page, "notebook:undo-cell-action")
    expect_finished(cell_at(page, 2), "stopped: ")

    # The file holds half of the answer, and then none of it.
    for is_saved_half_way in (True, False):
        run_command(page, "notebook:clear-all-cell-outputs")
        save(page)
        expect(run_cell(page, 2)).to_contain_text("incomplete so far")
        if is_saved_half_way:
            save(page)
        value(page, WAIT)
        reopen(page)
        expect_finished(cell_at(page, 2))

    run_command(page, "notebook:clear-all-cell-outputs")
    save(page)
    reopen(page)
    expect(open_sidebar(page, "Chat").get_by_text("Ask about your data")).to_be_visible()
    expect(cell_at(page, 2).locator(".jp-OutputArea-child")).to_have_count(0)


def test_the_history_is_what_the_notebook_shows(notebook):
    def sent_by(index):
        expect(run_cell(page, index)).to_contain_text("end of answer")
        return " ".join(re.findall(r"user\n(\w+)", value(page, PROMPT)))

    page = notebook(SETUP, "%llm -c A", "pass", "%llm -c B", "%llm -c C")
    for _ in range(2):
        lab.run_all(page)
        expect(page.get_by_text("end of answer")).to_have_count(3)
        expect(page.get_by_text("Note:")).to_have_count(0)
        lab.edit(page, 0, "pass")
    assert [sent_by(1), sent_by(4)] == ["A", "A B C"]

    for command, sent in (("change-cell-to-markdown", "A C"), ("change-cell-to-code", "A C")):
        lab.select(page, 3)
        run_command(page, f"notebook:{command}")
        assert sent_by(4) == sent
    assert [sent_by(3), sent_by(4)] == ["A B", "A B C"]

    lab.edit(page, 2, "1 / 0")
    run_command(page, "notebook:run-all-cells")
    expect(cell_at(page, 2)).to_contain_text("ZeroDivisionError")
    expect(page.get_by_text("[*]")).to_have_count(0)
    assert sent_by(4) == "A C"

    lab.restart(page)
    lab.edit(page, 0, SETUP)
    expect(run_cell(page, 0)).to_contain_text("Loaded")
    expect(page.get_by_role("button", name="LLM: scripted")).to_be_visible()
    assert sent_by(4) == "C"
    expect(cell_at(page, 4)).to_contain_text("lacks 1 turn above")


def test_the_chat_loses_nothing_that_was_typed_and_computes_over_a_table(notebook):
    data = "import numpy, pandas\nvectors, sales = numpy.ones((3000, 384)), pandas.DataFrame({'price': range(100)})"
    page = notebook(f"{SETUP}\n{data}\ngate.clear()")
    page.on("pageerror", (errors := []).append)
    expect(run_cell(page, 0)).to_contain_text("Loaded")
    sidebar = open_sidebar(page, "Chat")
    log = sidebar.get_by_role("log")
    for name in ("The active cell", "vectors"):
        attach(sidebar, name)
    assert len(summary := sidebar.locator(".jp-LLM-chips pre").last.text_content()) < 2000
    enter(sidebar, "Message", "First?")
    expect(log.get_by_text("First?")).to_be_in_viewport(ratio=1)
    expect(log.get_by_text("(3000, 384)").last).to_be_hidden()
    press(sidebar, "To cells")
    expect(page.locator(".jp-Cell")).to_have_count(3)
    assert sources(page)[2].endswith(f"{summary}\n\nFirst?")

    press(sidebar, "Stop")
    value(page, "gate.set()")
    expect(log).to_contain_text("Not answered")
    attach(sidebar, "vectors")
    enter(sidebar, "Message", "Second?")
    expect(log).to_contain_text(re.compile("First.*Not answered.*Second.*the model sees only.*end of answer", re.S))
    assert "First?" not in value(page, PROMPT)

    shown = log.text_content()
    sidebar.get_by_label("Message").fill("Third?")
    press(sidebar, "New chat")
    expect(log.get_by_role("article")).to_have_count(0)
    press(sidebar, "Undo")
    expect(log).to_have_text(shown)
    press(sidebar, "Send")
    expect(log.get_by_text("end of answer")).to_have_count(2)
    assert (re.findall(r"\w+\?", value(page, PROMPT)), errors) == (["Second?", "Third?"], [])

    attach(sidebar, "sales")
    for asked, computed in (("total", "4950"), ("mean", "49.5")):
        enter(sidebar, "Message", f"What is the {asked} price?")
        expect(log.get_by_label("Computed").last).to_contain_text(re.compile(rf"{computed}.*all 100 rows.*sales\["))
        expect(sidebar.get_by_role("button", name="Retry")).to_be_enabled()
