"""What only a real JupyterLab does to cells: clicks during a run, Run All, moving, deleting and undoing."""

import re

import pytest
from playwright.sync_api import expect

from support import lab
from support.lab import press, run_cell, run_command, scripted_setup, sources, value

pytestmark = lab.needs_browser
STORY = scripted_setup("says('Once upon a time.\\n\\n' * 200)", n_ctx=9000) + "\npause = 0.01\n%llm_set --max-tokens -1"
RUNS = "[run.work.is_running for run in get_ipython().meta.jupyter_llm.background_runs]"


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
    with page.expect_response(lambda reply: reply.request.method == "PUT" and "contents" in reply.url):
        run_command(page, "docmanager:save")
    page.reload()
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


def test_run_all_keeps_one_copy_of_a_models_code_and_runs_none(notebook):
    page = notebook(
        scripted_setup("babble"), "%llm -f code -o code --literal --regex \"ran='[a-z]{9}'\" Hi", "print('End')"
    )
    for again in range(3):
        if again == 2:
            lab.restart(page)
        lab.run_all(page)
        assert (len(sources(page)), value(page, "'ran' in dir()")) == (4, False)
        assert sources(page)[2] == value(page, "code")
    expect(lab.cell_at(page, 2)).to_contain_text("Run All skips this cell")
    run_cell(page, 2)
    assert f"ran='{value(page, 'ran')}'" == sources(page)[2]
    value(page, "globals().pop('ran')")
    lab.edit(page, 2, "ran = 'edited'")
    lab.run_all(page)
    assert (value(page, "ran"), "ran = 'edited'" in sources(page)) == ("edited", True)


def test_explain_and_fix(notebook):
    answer = "It is misspelt.\n```python\nfixed = total\n```"
    page = notebook(scripted_setup(f"says({answer!r})", n_ctx=2000), "older", "total = 1\ntotl  # then %llm_fix")
    for index in range(3):
        output = run_cell(page, index)
        expect(output).to_contain_text("NameError" if index else "Loaded")
    expect(lab.cell_at(page, 2).get_by_role("button", name="Explain and fix")).to_be_visible()
    press(page, "Explain and fix")
    expect(lab.cell_at(page, 3)).to_contain_text("It is misspelt.")
    expect(lab.cell_at(page, 4)).to_contain_text("fixed = total")
    asked = value(page, "model.detokenize(model.last_response.prompt_ids)")
    assert (sources(page)[3], "totl" in asked, "older" in asked) == ("%llm_fix", True, False)

    for index in (1, 2):
        lab.edit(page, index, "total = 2")
    lab.run_all(page)
    expect(page.get_by_text("Run All skips this cell")).to_have_count(2)
    expect(page.get_by_text("Explain and fix")).to_have_count(0)
    assert value(page, "'fixed' in dir()") is False

    lab.edit(page, 1, "fixed = total")
    lab.edit(page, 3, "%llm -f code --max-tokens 40 Hi")
    expect(run_cell(page, 3)).to_contain_text("cut off, so its code may be incomplete")
    value(page, "globals().pop('total')")
    expect(run_cell(page, 1)).to_contain_text("NameError")
    press(page, "Explain and fix")
    expect(lab.cell_at(page, 2)).to_contain_text("is that of the failing cell")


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
