"""A fix and the notices, as JupyterLab shows them."""

from playwright.sync_api import expect

from support import lab

pytestmark = lab.needs_browser
CELLS = [
    "%load_ext jupyter_llm\nimport pandas as pd, jupyter_llm.frames\n"
    "sales = pd.DataFrame({'<b>units</b>': range(30), 'price': ['$5', None] * 15})",
    'total = sales["<b>Units</b>"].sum()',
    lab.scripted_setup("says('Yes.')", n_ctx=2000, batch_tokens=512) + "\n%llm Is {sales} large?",
    "out = sales.llm.generate('{price}')",
    "import warnings; warnings.warn('Mine')",
]


def background_of(output, text):
    shown = output.locator(".jp-OutputArea-output", has_text=text)
    return shown.evaluate("it => getComputedStyle(it).backgroundColor")


def test_a_misspelt_column_is_fixed_with_no_model_and_notices_are_calm(tmp_path):
    with lab.jupyter_lab(tmp_path, CELLS) as page:
        lab.run_cell(page, 0)
        expect(lab.run_cell(page, 1)).to_contain_text("KeyError")
        lab.press(failed := lab.cell_at(page, 1), "Explain and fix")
        expect(failed).to_contain_text("sales has no column '<b>Units</b>'. The nearest is '<b>units</b>'.")
        lab.press(failed, "Accept")
        assert (lab.sources(page)[2], lab.value(page, "'total' in dir()")) == (
            CELLS[1].replace("Units", "units"),
            False,
        )

        magic, python, other = (lab.run_cell(page, index) for index in (3, 4, 5))
        clear = "rgba(0, 0, 0, 0)"
        assert background_of(magic, "use %%llm --table sales") == background_of(python, "rows have an error") == clear
        assert background_of(other, "Mine") != clear
