"""`%%llm --table`, in a kernel and in JupyterLab."""

import re

import pytest
from playwright.sync_api import expect

from support import lab
from support.kernel import Kernel

SETUP = lab.scripted_setup("babble", n_ctx=2000, batch_tokens=512) + (
    "\nimport pandas as pd\n"
    "sales = pd.DataFrame({'city': ['Oslo', '<b>$Rome$</b>', 'Oslo'], 'unit price': [1.5, 2.0, 4.0]})"
)


@pytest.fixture(scope="module")
def kernel():
    with Kernel() as kernel:
        kernel.ok(SETUP)
        yield kernel


def test_it_shows_and_stores_the_value(kernel):
    kernel.ok("place = 'Oslo'")
    cell = kernel.ok("%%llm --table sales -o total --response answer\nTotal unit price in {place}")
    code = 'sales["unit price"][sales["city"] == "Oslo"].sum()'
    assert cell.text == f'5.5\nThe sum of unit price, from the 2 rows where city is "Oslo".\n{code}'
    assert set(cell.shown) == {"text/plain", "text/html"}
    assert kernel.value("total, answer.code") == (5.5, code)
    kernel.ok("rows = %llm -q --table sales.head(2) How many rows?")
    assert kernel.value("rows") == 2


def test_a_declined_question_leaves_no_older_value(kernel):
    cell = kernel.ok("total = 1\n%llm --table sales -q -o total Why are prices so high?")
    assert "Not answered" in cell.notices + cell.stderr
    assert kernel.value("total") is None


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("sales -c", "--continue does not go with it"),
        ("sales --temperature 1", "--temperature does not go with it"),
        ("sales --each sales", "--each does not go with it"),
        ("sales -m scripted -m scripted", "one model"),
        ("sales -o 1x", "variable's name"),
        ("sales.city", "to_frame()"),
    ],
)
def test_a_flag_that_does_not_fit_is_an_error(kernel, flags, message):
    assert message in kernel.run(f"%%llm --table {flags}\nHow many rows?").error


@lab.needs_browser
def test_in_jupyterlab_the_answer_is_a_table_of_plain_text(tmp_path):
    questions = ["Mean unit price by city", "What share of the rows are in Oslo?", "How many orders have a coupon?"]
    with lab.jupyter_lab(tmp_path, [SETUP, *(f"%%llm --table sales\n{each}" for each in questions)]) as page:
        lab.run_command(page, "notebook:run-all-cells")
        grouped, share, declined = (lab.cell_at(page, at).locator(".jp-OutputArea") for at in (1, 2, 3))
        expect(declined).to_contain_text("Not answered. No column or value of the table was found for “coupon”.")
        expect(grouped.get_by_role("cell")).to_have_text(["<b>$Rome$</b>", "2", "Oslo", "2.75"])
        expect(share).to_contain_text("0.666667")
        for theme, colour in (("Dark", r"\(255, 255, 255"), ("Light", r"\(0, 0, 0")):
            lab.run_command(page, "apputils:change-theme", theme=f"JupyterLab {theme}")
            expect(share.locator("pre")).to_have_css("color", re.compile(colour))
