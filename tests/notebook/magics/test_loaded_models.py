"""Magics, the panel, the server, tables and Python share one list of loaded models."""

import pytest

from support.kernel import Kernel


@pytest.fixture(scope="module")
def running():
    with Kernel() as kernel:
        kernel.ok("%load_ext jupyter_llm\nimport jupyter_llm, pandas\nfrom support.panel import *")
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
