"""One declaration gives `?`, tab completion and an editor's types."""

import inspect
import runpy
import subprocess
import sys

import pytest

import jupyter_llm
from jupyter_llm import Chat, Index, Model
from jupyter_llm.frames.accessor import Methods
from jupyter_llm.settings.declared import EMBED_OPTIONS, LOAD_OPTIONS, SETTINGS
from support.kernel import Kernel
from support.paths import DOCS, ROOT

ANSWERING = [Model.generate, Model.agenerate, Model.stream, Model.generate_many, Model.chat, Chat.send, Index.ask]


@pytest.mark.parametrize(
    ("function", "options"),
    [
        *((function, SETTINGS) for function in [*ANSWERING, Methods.classify]),
        (jupyter_llm.load, LOAD_OPTIONS),
        (Model.embed, EMBED_OPTIONS),
    ],
)
def test_each_option_is_in_the_signature_and_the_docstring(function, options):
    assert set(options) <= set(inspect.signature(function).parameters)
    assert [name for name in options if f"\n    {name} (" not in function.__doc__] == []


def test_a_kernel_shows_and_completes_them():
    with Kernel() as kernel:
        kernel.ok("from support.scripted import scripted\nmodel = scripted()[0]")
        (page,) = kernel.ok("%colors nocolor\nmodel.generate?").payload
        assert "top_p: float | None = None" in page["data"]["text/plain"]
        assert f"top_p (float | None): {SETTINGS['top_p'].help}" in page["data"]["text/plain"]
        reply = kernel.client.complete('model.generate("Hi", tempe', reply=True, timeout=60)
        assert "temperature=" in reply["content"]["matches"]


def test_the_keywords_for_editors_are_current():
    script = runpy.run_path(str(DOCS / "make_keywords.py"))
    assert script["FILE"].read_text(encoding="utf-8") == script["source"](), "Run: make docs"


def test_a_type_checker_knows_them(monkeypatch, tmp_path):
    monkeypatch.chdir(ROOT)  # For our configuration, and the cache that linting has filled.
    program = tmp_path / "program.py"
    program.write_text(
        "import jupyter_llm\nmodel = jupyter_llm.load('x', n_ctx=64)\nmodel.generate('Hi', top_p=0.9, stop='.')\n"
        "model.generate('Hi', top_p='high')\nmodel.generate('Hi', temprature=1)"
    )
    # In this process, mypy would raise the recursion limit for every later test.
    checked = subprocess.run([sys.executable, "-m", "mypy", program], capture_output=True, text=True)
    errors = [line for line in checked.stdout.splitlines() if "program.py" in line]
    assert [line.split(":")[1] for line in errors if "error:" in line] == ["4", "5"]
