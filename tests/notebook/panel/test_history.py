"""Waiting for a background turn, a history that follows the cells, and state that is copied twice."""

import pytest

from support.kernel import Kernel


@pytest.fixture(scope="module")
def shared_kernel():
    with Kernel() as kernel:
        kernel.ok("%load_ext jupyter_llm\nimport re, threading\nfrom support.panel import *")
        yield kernel


@pytest.fixture
def kernel(shared_kernel):
    shared_kernel.ok("state().follow([]); state().conversations.clear(); state().run_sources.clear()")
    shared_kernel.use_script("ok")
    return shared_kernel


def sent_by(kernel, word):
    """The questions that the model got from the cell of this name, and what the cell was told."""
    cell = kernel.ok(f"%llm -c {word}", cell_id=word)
    prompt = "scripted_model.detokenize(scripted_model.last_response.prompt_ids)"
    told = "".join(stream["text"] for stream in cell.of_kind("stream"))
    return " ".join(kernel.value(rf"re.findall(r'user\n(\w+)', {prompt})")), told


def test_interrupting_a_cell_that_waits_for_a_background_turn_ends_only_that_cell(kernel):
    kernel.ok("gate = threading.Event(); scripted_engine.before_forward = gate.wait")
    first = kernel.ok("%llm -c --background One", cell_id="One")
    waiting = kernel.run("%llm -c Two", cell_id="Two", interrupt_after=2)
    what = "the background answer in the conversation main"
    assert kernel.value("[each.name for each in threading.enumerate() if each.is_alive()].count('jupyter-llm')") == 1
    assert waiting.error == f"Interrupted. This cell was waiting for {what}, which goes on."
    assert f"This cell waits for {what}" in waiting.of_kind("stream")[0]["text"]
    kernel.ok("threading.Timer(0.2, gate.set).start()")
    assert sent_by(kernel, "Two")[0] == "One Two"
    stop, answer = first.of_kind("display_data")
    assert (stop["data"], "end of answer" in answer["data"]["text/plain"]) == ({"text/plain": ""}, True)
    assert list(answer["metadata"]) == ["jupyter_llm"]


def test_a_cell_is_sent_the_turns_above_it_whichever_ran_last(kernel):
    kernel.ok("state().follow(['A', 'B', 'history', 'C', 'D'])")
    for _ in range(2):
        assert [sent_by(kernel, word) for word in "AB"] == [("A", ""), ("A B", "")]
        assert kernel.ok("%llm_history", cell_id="history").text.count("User:") == 2
        assert [sent_by(kernel, word) for word in "CD"] == [("A B C", ""), ("A B C D", "")]
    assert [sent_by(kernel, word) for word in "AD"] == [("A", ""), ("A B C D", "")]
    assert "--n-ctx" in kernel.run(f"%llm -c {'x' * 600}", cell_id="B").error
    assert sent_by(kernel, "D") == ("A C D", "")


def test_a_background_turn_takes_the_place_that_its_cell_has_when_it_ends(kernel):
    kernel.ok("state().follow(['A', 'B', 'C'])\n%llm -c A", cell_id="A")
    kernel.ok("gate = threading.Event(); scripted_engine.before_forward = gate.wait")
    kernel.ok("%llm -c --background B", cell_id="B")
    kernel.ok("state().follow(['B', 'A', 'C']); gate.set()")
    assert sent_by(kernel, "C")[0] == "B A C"


def test_turns_that_only_an_earlier_kernel_had_are_missed_aloud(kernel):
    shown = {"old": "%llm -c Hi", "reset": "%llm_reset", "A": "%%llm -q -c", "other": "%llm --chat x -c is a flag"}
    shown |= {"alone": "%llm What does -c do?", "B": "answer = %llm --chat main B", "blank": None}
    kernel.ok(f"state().follow({[*shown, 'C']}, {shown})")
    assert "lacks 2 turns above, from an earlier kernel" in sent_by(kernel, "C")[1]
    assert "lacks" not in sent_by(kernel, "A")[1] + sent_by(kernel, "B")[1]
    assert sent_by(kernel, "C") == ("A B C", "")


def test_copied_code_that_has_been_run_is_copied_whole_again(kernel):
    kernel.ok("%llm_unload\n%llm_panel\n%llm_load minilm\nimport numpy\nfruit = ['fig']; box('system').value = 'a\\nb'")
    for lines, name in (("a\nb {x}", "first"), ("c", "second")):
        kernel.ok(f"find('Lines').value = {lines!r}; find('Into the variable').value = {name!r}; press('Embed')")
    kernel.ok("%llm_embed fruit -o tokens --pooling none --no-normalize")
    kernel.ok("hidden = 'sec' + 'ret'\nget_ipython().run_cell_magic('llm_embed', '-o unseen', hidden)")
    code, vectors = kernel.value("copied()"), kernel.value("first.tolist(), second.tolist(), tokens[0].tolist()")
    assert (code.count("%llm_embed"), "llm_system = 'a\\nb'" in code, "secret" in code) == (3, True, False)
    kernel.ok("%llm_set --reset\ndel first, second, tokens\nstate().embeddings.clear()")
    kernel.ok(code)
    assert kernel.value("copied()") == code
    assert kernel.value("first.tolist(), second.tolist(), tokens[0].tolist()") == vectors
    kernel.ok("llm_system = hidden\n%llm_set --system {llm_system}")
    assert "secret" not in kernel.value("copied()")
    kernel.ok("%llm_set --reset")
