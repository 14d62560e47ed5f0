"""What a magic gives back, and where a kernel's notices go."""

import pytest

from support.kernel import Kernel

WITH_A_NULL = "out = pd.DataFrame({'text': ['a', None]}).llm.generate('{text}')"


@pytest.fixture(scope="module")
def kernel():
    with Kernel() as kernel:
        kernel.ok("%load_ext jupyter_llm\nimport warnings, pandas as pd, jupyter_llm.frames")
        kernel.use_script('{"n": 1}')
        yield kernel


def test_an_assigned_magic_gives_what_o_would_get(kernel):
    kernel.ok("text = %llm Why?\nparsed = %llm -q -f json -o same Hi\nrows = %llm --each [1,2] -f json Say {item}")
    kernel.ok("def ask():\n    local = %llm -q -n 2 Hi\n    return local")
    assert kernel.value("text, parsed, same, rows") == ('{"n": 1}', {"n": 1}, {"n": 1}, [{"n": 1}] * 2)
    assert kernel.value("ask(), [name for name in dir() if 'llm_result' in name]") == (['{"n": 1}'] * 2, [])
    assert "Name its variable with -o" in kernel.run("later = %llm --background Hi").error


@pytest.mark.parametrize("cell", ["%llm x = Hi", "%%llm\nHi", "%time %llm Hi"])
def test_a_bare_magic_shows_its_answer_once(kernel, cell):
    assert kernel.ok(cell).of_kind("execute_result") == []


@pytest.mark.parametrize("cell", ["%llm -q {nmae}", WITH_A_NULL])
def test_a_notice_is_not_on_stderr_unless_stdout_is_redirected(kernel, cell):
    shown = kernel.ok(cell)
    assert (shown.notices.count("\n"), shown.stderr) == (1, "")
    kernel.ok(f"%%capture captured\n{cell}")
    assert kernel.value("captured.stdout, captured.stderr") == ("", shown.notices)


def test_pythons_notices_are_still_warnings_and_other_warnings_stay_on_stderr(kernel):
    block = f"with warnings.catch_warnings(%s) as caught:\n    {WITH_A_NULL}"
    assert kernel.ok(block % "record=True, action='always'").notices == ""
    assert kernel.value("[each.category.__name__ for each in caught]") == ["LLMWarning"]
    assert kernel.ok(block % "action='ignore', category=jupyter_llm.LLMWarning").notices == ""
    assert "LLMWarning" in kernel.run(block % "action='error', category=jupyter_llm.LLMWarning").error
    assert "UserWarning: mine" in kernel.ok("warnings.warn('mine')").stderr
