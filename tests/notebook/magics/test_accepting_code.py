"""A model's code is not run unasked by nbclient or in a terminal. The browser's and VS Code's tests are beside this."""

import subprocess
import sys

import nbformat
from nbclient import NotebookClient

from support.lab import scripted_setup
from support.paths import FORMATS

SETUP = scripted_setup("says('ran = True')")
TESTS = FORMATS.parent


def test_nbclient_runs_neither_proposed_nor_held_code_and_does_not_stop_at_llm_fix():
    notebook = nbformat.read(FORMATS / "held-cells-1.ipynb", 4)
    added = [SETUP, "%llm_fix", "%llm -q -f code Hi", "print('ran' in dir())"]
    notebook.cells += map(nbformat.v4.new_code_cell, added)
    NotebookClient(notebook, resources={"metadata": {"path": TESTS}}).execute()
    fixing, asking, last = (cell.outputs[0] for cell in notebook.cells[-3:])
    assert ("nothing to fix" in fixing.text, last.text) == (True, "False\n")
    assert asking.data["text/markdown"].startswith("```python\nran = True\n```")


def test_a_terminal_has_the_code_at_its_prompt_only_after_llm_accept():
    look = "print('Prompt:', get_ipython().rl_next_input, 'ran' in dir())"
    code = "\n".join([SETUP, "%llm -f code Hi", look, "%llm_accept", look])
    command = [sys.executable, "-m", "IPython", "-c", code]
    printed = subprocess.run(command, cwd=TESTS, capture_output=True, text=True, check=True).stdout
    assert printed.endswith("run %llm_accept next.\nPrompt: None False\nPrompt: ran = True False\n")
