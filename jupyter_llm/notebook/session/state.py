"""What the magics and the panel remember between cells. It outlives `%reload_ext`."""

from collections.abc import Callable, Collection, Mapping
from contextlib import ExitStack
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from IPython.core.interactiveshell import InteractiveShell

from jupyter_llm.api.conversation import Conversation, Sender
from jupyter_llm.common import interrupts
from jupyter_llm.common.reporting import reporter
from jupyter_llm.errors import LLMError
from jupyter_llm.notebook.render.front_end import cell_source, request_metadata
from jupyter_llm.notebook.session.defaults import LLM
from jupyter_llm.notebook.session.failed_cell import FailedCell
from jupyter_llm.notebook.session.flag_origins import FlagOrigins
from jupyter_llm.notebook.session.kept_outputs import KeptOutput
from jupyter_llm.notebook.session.proposals import Proposals
from jupyter_llm.settings.declared import SETTINGS

if TYPE_CHECKING:
    from jupyter_llm.notebook.session.work import Work
    from jupyter_llm.server.server import Server

_QUIET_SECONDS = 1


class Serving(NamedTuple):
    server: "Server"
    key_file: Path
    closing: ExitStack


class BackgroundRun(NamedTuple):
    cell_id: str | None
    work: "Work"
    withdraw: Callable[[], object]
    """After this the work sets no variable."""


class Embedding(NamedTuple):
    expression: str
    """Python that gives its texts."""
    source: str
    load_options: Mapping[str, Any]
    options: Mapping[str, Any]
    array: Callable[[], object]
    """A weak reference, which tells whether the variable still holds it."""


class NotebookState:
    def __init__(self, shell: InteractiveShell) -> None:
        self.shell = shell
        self.defaults = LLM(parent=shell)
        self.origins = FlagOrigins()
        self.defaults.observe(lambda it: self.origins.note_config(it.name, it.new, cell_source(shell)), list(SETTINGS))
        self.conversations: dict[str, Conversation] = {}
        self.unfinished_turns: dict[str, Work] = {}
        self.background_runs: list[BackgroundRun] = []
        self.kept_outputs: list[KeptOutput] = []
        self.embeddings: dict[str, Embedding] = {}
        """By the names of their variables."""
        self.proposals = Proposals(shell)
        self.cell_order: list[str] = []
        """The ids of the notebook's code cells. Only our JupyterLab extension tells them."""
        self.shown_magics: dict[str, str] = {}
        """The `%llm` lines of the cells that show as run, perhaps by an earlier kernel."""
        self.run_sources: dict[str, str] = {}
        """The cells that this kernel has run."""
        self._blank_cells: set[str] = set()
        self.sender = Sender()
        """The running cell. Terminal IPython and nbclient give no id, so there each run is a new turn."""
        self.magics_run: set[str] = set()
        """By that cell."""
        self.failed_cell: FailedCell | None = None
        """The last one."""
        self.fixable_cell_id: str | None = None
        """That cell's, until it is run again. Our own errors need no model to explain them."""
        self.listeners: list[Callable[[], object]] = []
        self.request_listeners: list[Callable[[dict[str, Any]], object]] = []
        """Each gets the metadata that the front end sent with a cell."""
        self.serving: Serving | None = None
        self.matcher: Any = None

    def conversation(self, name: str) -> Conversation:
        """With the turns of all cells above the running one, once a background turn has ended. It may be new."""
        if unfinished := self.unfinished_turns.get(name):
            _wait_for(unfinished, f"the background answer in the conversation {name}")
        conversation = self.conversations.get(name, Conversation())
        conversation.arrange(self.cell_order, left_aside={*self._blank_cells, *self.sender.later})
        return conversation

    def changed(self) -> None:
        for listener in self.listeners:
            listener()

    def follow(self, cell_order: list[str], magics: Mapping[str, str | None] | None = None) -> None:
        """Cells have changed. `magics` has the `%llm` lines of those with any, or None for one that shows as unrun."""
        self.shown_magics = {id_: lines for id_, lines in (magics or {}).items() if lines is not None}
        self._blank_cells = set(magics or ()).difference(self.shown_magics)
        deleted, self.cell_order = set(self.cell_order).difference(cell_order), cell_order
        self._leave(deleted)
        for conversation in list(self.conversations.values()):
            conversation.arrange(cell_order, left_aside=self._blank_cells)

    def begin_cell(self, info: object = None) -> None:
        metadata, order = request_metadata(self.shell), self.cell_order
        cell_id = getattr(info, "cell_id", None) or metadata.get("cellId")
        self.sender = Sender(cell_id, order[order.index(cell_id) + 1 :] if cell_id in order else ())
        self.magics_run = set()
        # JupyterLab lists a cell as deleted even after an undo.
        self._leave(set(metadata.get("deletedCells") or ()).difference(order))
        if cell_id is not None:
            self.run_sources[cell_id] = cell_source(self.shell)
            self._blank_cells.discard(cell_id)
        if info is not None and cell_id is not None:
            self._end_background_runs({cell_id})
            self.kept_outputs = [output for output in self.kept_outputs if output.cell_id != cell_id]
        if cell_id == self.fixable_cell_id:
            self.fixable_cell_id = None
        for listener in self.request_listeners:
            listener(metadata)

    def end_cell(self, result: Any = None) -> None:
        """A cell's earlier turn leaves with its output. Where the order is unknown, a failed cell keeps its place."""
        if self.sender.id is not None and (getattr(result, "success", False) or self.sender.id in self.cell_order):
            for conversation in list(self.conversations.values()):
                conversation.forget_senders([self.sender.id], but=self.sender)
        error = getattr(result, "error_before_exec", None) or getattr(result, "error_in_exec", None)
        if isinstance(error, Exception) and "llm_fix" not in self.magics_run:
            self.failed_cell = FailedCell(result.info.raw_cell, error)
            self.fixable_cell_id = None if isinstance(error, LLMError) else self.sender.id
        self.changed()

    def _leave(self, deleted: Collection[str]) -> None:
        self._end_background_runs(deleted)
        for conversation in list(self.conversations.values()):
            conversation.set_aside(deleted)

    def _end_background_runs(self, cell_ids: Collection[str]) -> None:
        """Their outputs are gone, so nobody would see them or could stop them."""
        self.background_runs = [run for run in self.background_runs if run.work.is_running]
        for run in [run for run in self.background_runs if run.cell_id in cell_ids]:
            run.withdraw()
            run.work.stop()
            run.work.wait()


def _wait_for(work: "Work", what: str) -> None:
    try:
        if not work.wait(_QUIET_SECONDS):
            reporter().notice(f"This cell waits for {what}.")
            work.wait()
    except KeyboardInterrupt as interrupt:
        interrupts.show_briefly(interrupt, f"This cell was waiting for {what}, which goes on.")
        raise


def state_of(shell: InteractiveShell) -> NotebookState:
    state: NotebookState = shell.meta.get("jupyter_llm") or NotebookState(shell)
    shell.meta["jupyter_llm"] = state
    return state
