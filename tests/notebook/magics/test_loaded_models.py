"""Magics, the panel, the server, tables and Python share one list of loaded models."""

import pytest

from support.kernel import Kernel


@pytest.fixture(scope="module")
def running():
    with Kernel() as kernel:
        kernel.ok("%load_ext jupyter_llm\nimport jupyter_llm.frames, pandas\nfrom support.panel import *")
        yield kernel


@pytest.fixture
def kernel(running):
    yield running
    while running.run("%llm_unload").status == "ok":
        pass


def listed(kernel):
    lines = kernel.ok("%llm_models").text.partition("\n\n")[0].split("\n")[1:]
    return [line.split()[0] for line in lines]


def test_a_name_means_one_model_however_often_the_loads_are_run(kernel, checkpoint):
    name, tuned = str(checkpoint), f"%llm_load {checkpoint} --n-ctx 128 --as tuned"
    kernel.ok(f"{tuned}\n%llm_load {name} --n-ctx 256\n{tuned}")
    assert "in a context of 256" in kernel.ok(f"%llm -m {name} --show-prompt Hi").text
    assert kernel.value(f"jupyter_llm.Index(['a'], model={name!r})._model.info.n_ctx") == 256
    # With the same options, the line must still find its own model, and leave the other one loaded.
    kernel.ok(f"%llm_load {name} --n-ctx 128\n{tuned}\n{tuned}")
    assert listed(kernel) == [name, "tuned"]
    kernel.ok(f"%llm_unload {name}")
    for code in (f"%llm -m {name} Hi", f"jupyter_llm.Index(['a'], model={name!r})"):
        assert f"No loaded model is named {name}. Loaded: tuned." in kernel.run(code).error


def test_magics_and_the_panel_use_a_model_that_python_loaded(kernel, checkpoint):
    kernel.ok(f"mine = jupyter_llm.load({str(checkpoint)!r}, n_ctx=128)\n%llm_panel")
    assert f"[{checkpoint} ·" in kernel.ok("%llm --max-tokens 2 Hi").text
    assert f"--as {checkpoint} --n-ctx 128" in kernel.value("copied()")
    # A magic's load does not close it, and both can be reached although they were loaded under one name.
    kernel.ok(f"%llm_load {checkpoint} --n-ctx 256")
    assert listed(kernel) == [f"{checkpoint}~2", str(checkpoint)]
    assert "in a context of 128" in kernel.ok(f"%llm -m {checkpoint}~2 --show-prompt Hi").text
    kernel.ok("%llm_unload\npress('Unload')")
    assert kernel.value("mine.closed")
    assert listed(kernel) == ["nothing"]


def test_a_model_that_a_table_method_loaded_is_listed_and_can_be_unloaded(kernel):
    kernel.ok("pandas.DataFrame({'name': ['Acme Ltd', 'ACME Limited']}).llm.dedupe('name')")
    assert listed(kernel) == ["minilm"]
    assert kernel.ok("%llm_unload").text == "Unloaded minilm."
    assert listed(kernel) == ["nothing"]


def test_the_list_keeps_no_model_that_python_has_dropped_or_closed(kernel, checkpoint):
    load = f"jupyter_llm.load({str(checkpoint)!r}, n_ctx=128)"
    kernel.ok(f"%llm_panel\nmine = {load}")
    kernel.ok(f"mine = {load}\nwords = jupyter_llm.load({str(checkpoint)!r}, vocab_only=True)")
    assert len(listed(kernel)) == 2
    kernel.ok("%llm --max-tokens 2 Hi\nmine.close(); del words")
    assert listed(kernel) == ["nothing"]


def test_asking_for_a_model_that_was_replaced_says_how_to_keep_both(kernel, checkpoint, tmp_path):
    (other := tmp_path / "other").symlink_to(checkpoint)
    kernel.ok(f"%llm_load {checkpoint}\n%llm_load {other}")
    error = kernel.run(f"%llm -m {checkpoint} -m {other} Hi").error
    assert (f"loading {other} replaced it" in error, f"%llm_load {checkpoint} --as first" in error) == (True, True)
    kernel.ok(f"%llm_load {checkpoint} --as first\n%llm_load {other}\n%llm -m first -m {other} --max-tokens 1 Hi")
