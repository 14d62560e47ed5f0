"""Each family's thoughts in a real kernel: in a cell, a conversation, `--each` and the panel."""

import pytest

from support.kernel import Kernel
from support.thinkers import FAMILIES


@pytest.fixture(scope="module")
def kernel():
    with Kernel() as kernel:
        kernel.ok("%load_ext jupyter_llm\n%llm_set --temperature 0\nfrom unittest import mock")
        kernel.ok("from support.panel import *\nfrom support.thinkers import FAMILIES, thinker")
        yield kernel


@pytest.mark.parametrize("number", range(len(FAMILIES)), ids=list(FAMILIES))
def test_thoughts_are_folded_away_and_reach_no_variable_or_later_turn(kernel, number):
    kernel.ok(
        f"model, _ = thinker([*FAMILIES.values()][{number}])\n"
        f"with mock.patch('jupyter_llm.api.loading.load', return_value=model):\n    %llm_load thinker{number}"
    )
    for _ in range(2):
        shown = kernel.ok(f"%%llm --chat talk{number} -o answer --response response\nHi").shown["text/markdown"]
        assert shown.startswith("<details><summary>Reasoning</summary>\n\nSecret")
        assert shown.partition("</details>")[2].split()[0] == kernel.value("answer") == "42"
    assert "Secret" not in kernel.value("model.detokenize(response.prompt_ids)")

    for flag, thoughts in [("", ""), ("--think", "Secret.")]:
        kernel.ok(f"rows = ['Hi']\n%llm --each rows --no-cache {flag} --response responses {{item}}")
        assert kernel.value("responses[0].text, responses[0].reasoning") == ("42", thoughts)

    kernel.ok("find('Message').value = 'Hi'; press('Send')")
    assert kernel.value("'>42<' in said(), 'Reasoning</summary><div class=\"llm-note\">Secret.<' in said()") == (
        True,
        True,
    )
    kernel.ok("press('New chat')")
