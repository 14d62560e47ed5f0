"""The cells that a model's code is put into: Run All neither adds one again, nor runs one that nobody has chosen to."""

import sys
import time
from collections.abc import Hashable

from IPython.core.interactiveshell import InteractiveShell

from jupyter_llm.common.reporting import reporter
from jupyter_llm.notebook.render.front_end import request_metadata

# Nobody reads a cell and starts it this soon after the one above.
_RUN_ALL_SECONDS = 1.0


class ProposedCells:
    """Our JupyterLab extension marks them itself. In other front ends they are known by their code."""

    def __init__(self, shell: InteractiveShell) -> None:
        self._shell = shell
        self._added: dict[Hashable, str] = {}
        self._unrun: set[str] = set()
        self._repeated: str | None = None
        """The code that the running cell added on an earlier run."""
        self._next_in_run_all: tuple[str | None, float] = None, 0.0
        self._has_skipped = False

    def add(self, code: str, request: Hashable | None) -> None:
        """`request` is the same when the same cell asks the same again, and None where that need not be known."""
        if request in self._added:
            self._repeated = self._added[request]
            reporter().notice("This cell has added its code before, so no other is added. Copy it, or edit the prompt.")
            return
        if request is not None:
            self._added[request] = code
            self._unrun.add(code.strip())
        self._shell.set_next_input(code, replace=False)

    def end_cell(self) -> None:
        if self._has_skipped:  # Not said by the transformer, which a kernel calls twice.
            print("Note: Run All skips this cell until you have run it on its own.", file=sys.stderr, flush=True)
        self._next_in_run_all = self._repeated and self._repeated.strip(), time.monotonic() + _RUN_ALL_SECONDS
        self._repeated, self._has_skipped = None, False

    def skip_if_held(self, lines: list[str]) -> list[str]:
        """An input transformer."""
        metadata, code = request_metadata(self._shell), "".join(lines).strip()
        expected, until = self._next_in_run_all
        is_marked = "jupyter_llm_from" in metadata and "skip-execution" in metadata.get("tags", ())
        if is_marked or (code in self._unrun and code == expected and time.monotonic() < until):
            self._has_skipped = True
            return []
        self._unrun.discard(code)
        return lines

    # Leaves it out when a terminal asks whether the cell is complete.
    skip_if_held.has_side_effects = True  # type: ignore[attr-defined]
