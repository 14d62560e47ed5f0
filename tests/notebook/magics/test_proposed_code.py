"""Fixes that need no model, and asking again for code that fails its check, in a real kernel."""

import pytest

from support.kernel import Kernel

# A model that gives its second answer once it has been told of a fault.
SETUP = """
%load_ext jupyter_llm
import pandas as pd
from unittest import mock
from support.scripted import *
df = pd.DataFrame({'price': ['$5', '$7'], 'units': [2, 3]})

def load(first, second):
    def script(tokens):
        is_told = 'code was wrong' in ''.join(map(chr, tokens))
        return says(f'Try:\\n```python\\n{second if is_told else first}\\n```')(tokens)

    with mock.patch('jupyter_llm.api.loading.load', return_value=scripted(script, n_ctx=4096, batch_tokens=1024)[0]):
        %llm_load scripted
"""


@pytest.fixture(scope="module")
def running():
    with Kernel() as kernel:
        kernel.ok(SETUP)
        yield kernel


@pytest.fixture
def kernel(running):
    yield running
    running.run("%llm_unload")


def shown(cell):
    return "\n".join(each["data"]["text/plain"] for each in cell.of_kind("display_data"))


def test_a_plain_cause_is_fixed_with_no_model_loaded_and_not_run(kernel):
    kernel.run("total = df['unts'].sum()")
    cell = kernel.ok("code = %llm_fix")
    assert cell.text == "df has no column 'unts'. The nearest is 'units'.\n[Found and fixed without a model.]"
    assert cell.proposed == kernel.value("code") == "total = df['units'].sum()"
    assert not kernel.value("'total' in dir()")


def test_another_cause_is_stated_before_a_model_is_missed(kernel):
    kernel.run("df['price'].astype(float)")
    cell = kernel.run("%llm_fix")
    assert ("'$5', '$7'" in cell.text, "No chat model is loaded" in cell.error) == (True, True)


def test_a_hint_goes_to_the_model_even_for_a_plain_cause(kernel):
    kernel.ok("load('df.size', '')")
    kernel.run("df['unts']")
    assert (kernel.ok("%llm_fix").proposed, kernel.ok("%llm_fix Count cells").proposed) == ("df['units']", "df.size")


def test_code_that_fails_the_check_is_asked_for_again_with_the_reason(kernel):
    kernel.ok("""load("df['cost'].sum()", "df['units'].sum()")""")
    cell = kernel.ok("%llm -c -f code -o code --response r Add up {df}")
    assert cell.proposed == kernel.value("code") == "df['units'].sum()"
    assert ("cost" in shown(cell), "asked again. df has no column 'cost'" in cell.notices) == (False, True)
    history = kernel.ok("%llm_history").text
    assert (history.count("Assistant:"), "wrong. df has no column 'cost'" in history) == (1, True)


@pytest.mark.parametrize(("flags", "attempts"), [("", 3), ("--temperature 0", 2)])
def test_code_that_still_fails_is_said_to(kernel, flags, attempts):
    kernel.ok("load('math.pi', 'math.pi')")
    notices = kernel.ok(f"%llm -f code {flags} Give pi").notices
    assert notices.endswith(
        f"After {attempts} attempts, the code still does not pass the check. math is not defined.\n"
    )


def test_a_fix_that_repeats_the_cell_is_asked_for_again_and_never_proposed(kernel):
    kernel.ok("load('1/0', '1 / 0')")
    kernel.run("1 / 0")
    cell = kernel.ok("%llm_fix")
    assert (cell.proposed, "asked again" in cell.notices, "Give a hint" in cell.notices) == (None, True, True)


def test_code_that_would_replace_the_table_in_the_prompt_loses_that_line(kernel):
    kernel.ok("""load("df = pd.read_csv('made_up.csv')\\ndf.head()", '')""")
    cell = kernel.ok("%llm -f code Show the top of {df}")
    assert (cell.proposed, "would replace your df" in cell.notices) == ("df.head()", True)


def test_code_in_another_language_is_not_checked(kernel):
    kernel.use_script("```sql\nSELECT * FROM t\n```")
    cell = kernel.ok("%llm -f code Write SQL")
    assert (cell.proposed, cell.notices) == ("SELECT * FROM t", "")


def test_a_worked_example_goes_before_a_described_table_only_when_code_is_asked_for(kernel):
    kernel.ok("load('', '')")
    lines = ("-f code Sum {df}", "-f code Sum 1 and 2", "Sum {df}", "-c -f code Sum {df}", "--raw -f code Sum {df}")
    has_example = ["len(t.columns)" in kernel.ok(f"%llm --show-prompt {line}").text for line in lines]
    assert has_example == [True, False, False, False, False]
