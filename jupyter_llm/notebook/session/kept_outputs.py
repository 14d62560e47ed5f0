"""A background cell's outputs, kept so that a page which has missed their updates can catch up.

JupyterLab forgets which output an update is for when its cell is moved or the page is loaded again. So an unfinished
output carries its display id in its metadata, which is saved, and our extension finds it by that.
"""

import time
from typing import Any

from IPython.core.interactiveshell import InteractiveShell

from jupyter_llm.notebook.render.display import Bundle, LiveOutput
from jupyter_llm.notebook.render.front_end import cell_source, is_vs_code

_UNFINISHED = "jupyter_llm_unfinished"


class KeptOutput(LiveOutput):
    def __init__(self, shell: InteractiveShell, cell_id: str | None) -> None:
        super().__init__(shell)
        self.cell_id = cell_id
        self._origin = {"cell": cell_id, "source": cell_source(shell), "startedAt": time.time()}
        # VS Code has no use for the mark, and redraws the whole cell when metadata changes.
        self._mark = {} if is_vs_code(shell) else {_UNFINISHED: self._id}
        self.latest: dict[str, Any] = {}
        """What the extension is told."""

    def begin(self, bundle: Bundle) -> None:
        """Show it in the running cell. All that follows may come after the cell has ended."""
        self._keep(bundle)
        self.show(bundle, is_final=False)
        self.is_detached = True

    def send(self, bundle: Bundle) -> None:
        self._keep(bundle)
        super().send(bundle)

    def end(self, bundle: Bundle | None = None) -> None:
        """Send it once more, as finished."""
        self._mark = {}
        self.send(bundle or self.latest["data"])

    def _keep(self, bundle: Bundle) -> None:
        self._metadata = {key: value for key, value in self._metadata.items() if key != _UNFINISHED} | self._mark
        self.latest = {"id": self._id, "data": bundle, "metadata": self._metadata, **self._origin}
