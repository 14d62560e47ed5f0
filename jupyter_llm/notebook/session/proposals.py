"""Offering a model's code. It stays in an output, which nothing can run, until the user accepts it."""

from IPython.core.interactiveshell import InteractiveShell

from jupyter_llm.common.escaping import escape, small
from jupyter_llm.common.terminal import printable
from jupyter_llm.errors import PromptError
from jupyter_llm.notebook.render.display import LiveOutput
from jupyter_llm.notebook.render.front_end import cell_source, fitted, has_front_end

PROPOSAL = "application/vnd.jupyter-llm.proposal+json"
"""Our JupyterLab extension draws this with an Accept button. Other front ends show the text beside it."""


class Proposals:
    def __init__(self, shell: InteractiveShell) -> None:
        self._shell = shell
        self._last: str | None = None

    def offer(self, code: str, is_shown: bool = False) -> None:
        """Show the code, unless it `is_shown` already, and how to accept it."""
        from jupyter_llm.notebook.render.markdown import fenced

        # Control characters are shown as symbols, and what is accepted must be what was shown.
        self._last = code = printable(code)
        place = "in a cell of its own" if has_front_end(self._shell) else "next"
        step = f"To accept this code, run %llm_accept {place}."
        plain, formatted = [fitted(self._shell, step)], [small(escape(step))]
        if not is_shown:
            plain, formatted = [code, *plain], [fenced(code, "python"), *formatted]
        bundle = {"text/plain": "\n\n".join(plain), "text/markdown": "\n\n".join(formatted)}
        LiveOutput(self._shell).show(bundle | {PROPOSAL: {"version": 1, "code": code, "is_shown": is_shown}})

    def accept(self) -> None:
        """The last code takes the place of the running cell, so no cell is left that would accept the next."""
        if self._last is None:
            raise PromptError("No code has been proposed since the kernel started. Run %llm_fix or %llm -f code first.")
        if has_front_end(self._shell) and cell_source(self._shell).strip() != "%llm_accept":
            raise PromptError("%llm_accept puts the code in the place of its cell. Run it in a cell of its own.")
        self._shell.set_next_input(self._last, replace=True)
