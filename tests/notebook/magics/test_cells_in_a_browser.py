"""What only a real JupyterLab does to cells: clicks during a run, Run All, moving, deleting and undoing."""

import re

import nbformat
import pytest
from playwright.sync_api import expect

from support import lab
from support.lab import press, run_cell, run_command, scripted_setup, sources, value
from support.paths import FORMATS
from support.sidebar import enter

pytestmark = lab.needs_browser
STORY = scripted_setup("says('Once upon a time.\\n\\n' * 200)", n_ctx=9000) + "\npause = 0.01\n%llm_set --max-tokens -1"
RUNS = "[run.work.is_running for run in get_ipython().meta.jupyter_llm.background_runs]"
KERNEL = "window.jupyterapp.shell.currentWidget.sessionContext.session.kernel"
RECORD_STATUS = f"window.statuses = []; {KERNEL}.statusChanged.connect((_, status) => window.statuses.push(status))"
SERVERS_STATE = f"fetch('/api/kernels/' + {KERNEL}.id).then(reply => reply.json()).then(it => it.execution_state)"


@pytest.fixture(scope="module")
def notebook(tmp_path_factory):
    folder = tmp_path_factory.mktemp("lab")
    lab.add_kernel(folder, "plain", lab.NO_SUBSHELLS)
    with lab.notebooks_in(folder) as show:
        yield show


@pytest.mark.parametrize("kernel", ["python3", "plain"])
def test_stop_while_another_cell_runs(notebook, kernel):
    page = notebook(STORY, "%%llm --background\nIt's a story: write it for {pause}.", "time.sleep(600)", kernel=kernel)
    run_command(page, "notebook:run-all-cells")
    output = lab.cell_at(page, 1).locator(".jp-OutputArea")
    expect(output).to_contain_text("Once")
    place = output.get_by_role("button", name="Stop").bounding_box()
    expect(output.locator("p").nth(5)).to_be_visible()
    assert output.get_by_role("button", name="Stop").bounding_box() == place
    press(output, "Stop")
    if kernel == "plain":
        expect(output.get_by_text("Waiting for the running cell")).to_be_visible()
        run_command(page, "notebook:interrupt-kernel")
    expect(output).to_contain_text("stopped: interrupted")
    prose = page.locator(".cm-content", has_text="%%llm")
    expect(prose).to_have_attribute("data-language", "llm-prompt")
    expect(prose.locator(".cm-line").last.locator("span")).to_have_text(["{pause}"])
    run_command(page, "jupyter-llm:insert-cell")
    expect(page.locator(".jp-Cell.jp-mod-active .cm-content")).to_have_attribute("data-language", "llm-prompt")


def test_a_background_run_ends_with_its_cell_and_never_looks_finished(notebook):
    background = "%%llm --background -o story\nGo"
    page = notebook(STORY, background, background, background)
    run_cell(page, 0)
    expect(run_cell(page, 1)).to_contain_text("incomplete so far")
    lab.edit(page, 1, "%%llm --background -o story --max-tokens 4\nGo")
    expect(run_cell(page, 1)).to_contain_text("stopped: length")
    assert value(page, f"story, any({RUNS})") == ("Once", False)

    expect(run_cell(page, 2)).to_contain_text("Once")
    run_command(page, "notebook:delete-cell")
    page.wait_for_timeout(1000)
    assert value(page, f"story, any({RUNS})") == ("Once", False)

    output = run_cell(page, 2)
    expect(output).to_contain_text("Once")
    value(page, "gate.clear()")  # So the story outlasts the reload, and cannot end in time for the restart.
    lab.save_and_reload(page)
    lab.wait_until_idle(page)
    output = lab.cell_at(page, 2).locator(".jp-OutputArea")
    expect(output.get_by_role("button", name="Stop")).to_be_visible()
    expect(output).to_contain_text("incomplete so far")
    lab.restart(page)
    expect(output.get_by_text("this answer is incomplete")).to_be_visible()
    expect(output.get_by_role("button", name="Stop")).to_be_hidden()


def test_a_conversation_follows_the_order_of_its_cells(notebook):
    def sent_by(index):
        expect(run_cell(page, index)).to_contain_text("end of answer")
        return re.findall(r"user\n(\w+)", value(page, "model.detokenize(model.last_response.prompt_ids)"))

    page = notebook(scripted_setup("says('ok')"), "%llm -c One", "%llm -c Two", "%llm -c Last", "pass")
    expect(run_cell(page, 0)).to_contain_text("Loaded")
    assert [sent_by(1), sent_by(2)] == [["One"], ["One", "Two"]]
    lab.insert(page, 2, "%llm -c Between")
    assert sent_by(2) == ["One", "Between"]
    expect(lab.cell_at(page, 2)).to_contain_text("stands before others of its conversation")
    assert sent_by(3) == ["One", "Between", "Two"]
    lab.select(page, 2)
    run_command(page, "notebook:delete-cell")
    assert sent_by(3) == ["One", "Two", "Last"]
    run_command(page, "notebook:undo-cell-action")
    expect(page.locator(".jp-Cell")).to_have_count(6)
    assert sent_by(4) == ["One", "Between", "Two", "Last"]
    lab.select(page, 1)
    run_command(page, "notebook:move-cell-down")
    assert sent_by(4) == ["Between", "One", "Two", "Last"]


def test_a_models_code_is_in_no_cell_until_it_is_accepted(notebook):
    cells = [scripted_setup("babble"), "%llm -f code -o code --literal --regex \"ran='[a-z]{9}'\" Hi", "print('End')"]
    page = notebook(*cells)
    for _ in range(2):
        lab.run_all(page)
        assert (sources(page), value(page, "'ran' in dir()")) == (cells, False)
    code = value(page, "code")
    lab.restart(page)
    page.get_by_role("button", name="Accept").dblclick()
    assert (sources(page), value(page, "'ran' in dir()")) == ([*cells[:2], code, cells[2]], False)
    expect(lab.cell_at(page, 2).locator(".cm-content")).to_be_focused()
    page.keyboard.press("Shift+Enter")
    assert f"ran='{value(page, 'ran')}'" == code


def test_explain_and_fix_runs_no_cell_and_leaves_none(notebook):
    cells = ["older", "total = 1\ntotal / 0  # then %llm_fix", "%llm_fix\nother = 1"]
    page = notebook(*cells)
    # As when the sidebar has loaded the extension and a model, no cell does.
    lab.execute(page, scripted_setup("says('It is zero.\\n```python\\nfixed = total\\n```')", n_ctx=2000))
    for index, error in enumerate(["NameError", "ZeroDivisionError"]):
        expect(run_cell(page, index)).to_contain_text(error)
    failed = lab.cell_at(page, 1)
    for _ in range(2):
        press(failed, "Explain and fix")
        expect(failed.get_by_role("button", name="Explain and fix")).to_be_enabled()
        expect(failed.get_by_text("It is zero.")).to_have_count(1)
    asked = value(page, "model.detokenize(model.last_response.prompt_ids)")
    assert ("total / 0" in asked, "older" in asked) == (True, False)
    assert (sources(page), value(page, "{'fixed', 'other'} & set(dir()) or None")) == (cells, None)
    press(failed, "Accept")
    assert sources(page) == [*cells[:2], "fixed = total", cells[2]]

    lab.edit(page, 1, "total = 2")
    run_cell(page, 1)
    expect(page.get_by_text("Explain and fix").or_(page.get_by_text("It is zero."))).to_have_count(0)


def test_saved_code_stays_unrun_until_it_is_accepted_with_nothing_loaded(notebook):
    held, proposal = (nbformat.read(FORMATS / f"{name}-1.ipynb", 4).cells for name in ("held-cells", "proposal"))
    held[1].source += "\x0c%pwd\x0cran = True"  # IPython ends a line at a form feed too.
    page = notebook(*held, "end = 1", *proposal)
    expect(page.locator(".jp-LLM-proposal pre")).to_have_text("made = 1")  # The notebook is not trusted.
    press(page, "Accept")
    lab.edit(page, 3, "")
    lab.run_all(page)
    assert value(page, "'ran' in dir(), end, made, 'jupyter_llm' in get_ipython().meta") == (False, 1, 1, False)
    lab.cell_at(page, 1).locator(".cm-content").click()
    for keys in ("Control+a", "Control+/", "Shift+Enter"):
        page.keyboard.press(keys)
    assert value(page, "ran") is True


def test_a_running_cell_stays_busy_and_the_panel_works_after_a_reload(notebook):
    page = notebook(scripted_setup("says('ok')"), "time.sleep(600)")
    expect(run_cell(page, 0)).to_contain_text("Loaded")
    sidebar = lab.open_sidebar(page, "Settings")
    expect(sidebar.get_by_label("Seed")).to_be_visible()
    run_cell(page, 1)
    for is_reloaded in (False, True):
        if is_reloaded:
            lab.save_and_reload(page)
        expect(sidebar).to_contain_text("A cell is running")
        page.evaluate(RECORD_STATUS)
        lab.insert(page, 2, "")
        for seed in ("x", "y"):  # A widget sends no second change until it has heard "idle".
            enter(lab.open_sidebar(page, "Settings"), "Seed", f"{seed}{is_reloaded}")
            expect(sidebar.get_by_role("alert")).to_contain_text(f"{seed}{is_reloaded}")
        enter(lab.open_sidebar(page, "Chat"), "Message", "Hello")
        expect(sidebar.get_by_text("end of answer")).to_have_count(1 + is_reloaded)
        assert (page.evaluate(SERVERS_STATE), page.evaluate("window.statuses")) == ("busy", [])
        expect(page.locator("#jp-main-statusbar")).to_contain_text("| Busy")
    run_command(page, "notebook:interrupt-kernel")
    expect(page.locator("#jp-main-statusbar")).to_contain_text("| Idle")
    page.wait_for_timeout(300)
    assert page.evaluate(SERVERS_STATE) == "idle"
    run_command(page, "application:toggle-left-area")


def test_interrupts_notices_and_errors_are_short(notebook):
    page = notebook(
        scripted_setup("says('ok')")
        + "\nimport pandas as pd\ndf = pd.DataFrame({'text': [f'{n}' for n in range(40)]})",
        "x = 'kept'\ngate.clear()\nprint('Asking')\n%llm -o x Hi",
        "pause = 0.1\nout = df.llm.generate('Row {text} of a table', model=model)",
        "model.tokenize('\\ud800')\nmodel.generate('Hi', temperature=-1)",
    )
    run_cell(page, 0)
    value(page, "setattr(engine, 'before_forward', lambda: time.sleep(pause if gate.is_set() else 2))")
    output = run_cell(page, 1)
    expect(output).to_contain_text("Asking")
    page.wait_for_timeout(700)
    run_command(page, "notebook:interrupt-kernel")
    expect(output).to_contain_text("Interrupted.")
    assert value(page, "x, gate.set()") == ("kept", None)

    output = run_cell(page, 2)
    expect(output).to_contain_text(re.compile(r" [1-6]\d% of 40 rows"))
    run_command(page, "notebook:interrupt-kernel")
    line = output.locator("[data-mime-type$=stderr]")
    expect(line).to_have_text(
        re.compile(r"^Interrupted. \d+ of 40 rows are stored, so running this again does only the rest.\s*$")
    )
    kept = int(line.inner_text().split()[1])
    value(page, "gate.clear()")
    expect(run_cell(page, 2)).to_contain_text("% of 40 rows")
    assert kept / 40 - 0.01 < int(re.search(r"(\d+)%", output.inner_text())[1]) / 100 < 1
    run_command(page, "notebook:interrupt-kernel")
    expect(line).to_contain_text("Interrupted.")

    output = run_cell(page, 3)
    expect(output).to_contain_text("SettingError")
    assert [line.split(":")[0].strip() for line in output.inner_text().split("\n") if line] == [
        "Note",
        "SettingError",
        "at line 2",
    ]
