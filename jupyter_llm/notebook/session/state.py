"""What the magics and the panel remember between cells. It outlives `%reload_ext`."""

from collections.abc import Callable, Collection, Mapping
from contextlib import ExitStack
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from IPython.core.interactiveshell import InteractiveShell

from jupyter_llm.api.conversation import Conversation, Sender
from jupyter_llm.errors import LLMError
from jupyter_llm.notebook.render.front_end import cell_source, request_metadata
from jupyter_llm.notebook.session.defaults import LLM
from jupyter_llm.notebook.session.failed_cell import FailedCell
from jupyter_llm.notebook.session.flag_origins import FlagOrigins
from jupyter_llm.notebook.session.proposed_cells import ProposedCells
from jupyter_llm.settings.declared import SETTINGS

if TYPE_CHECKING:
    from jupyter_llm.notebook.session.work import Work
    from jupyter_llm.server.server import Server


class Serving(NamedTuple):
    server: "Server"
    key_file: Path
    closing: ExitStack


class BackgroundRun(NamedTuple):
    cell_id: str | None
    work: "Work"
    withdraw: Callable[[], object]
    """After this the work sets no variable."""


class ClickedEmbedding(NamedTuple):
    expression: str
    source: str
    options: Mapping[str, Any]
    vectors: Callable[[], object]
    """A weak reference, which tells whether the variable still holds them."""


class NotebookState:
    def __init__(self, shell: InteractiveShell) -> None:
        self.shell = shell
        self.defaults = LLM(parent=shell)
        self.origins = FlagOrigins()
        self.defaults.observe(lambda it: self.origins.note_config(it.name, it.new, cell_source(shell)), list(SETTINGS))
        self.conversations: dict[str, Conversation] = {}
        self.unfinished_turns: dict[str, Work] = {}
        self.background_runs: list[BackgroundRun] = []
        self.clicked_embeddings: dict[str, ClickedEmbedding] = {}
        """By the names of their variables."""
        self.proposed = ProposedCells(shell)
        self.cell_order: list[str] = []
        """The notebook's cells' ids. Only our JupyterLab extension tells them."""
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
        """Once any background turn of it has ended. An unknown one is empty."""
        if unfinished := self.unfinished_turns.get(name):
            unfinished.wait()
        return self.conversations.get(name, Conversation())

    def changed(self) -> None:
        for listener in self.listeners:
            listener()

    def follow(self, cell_order: list[str]) -> None:
        """Cells have been added, moved or deleted."""
        deleted, self.cell_order = set(self.cell_order).difference(cell_order), cell_order
        self._leave(deleted)
        for conversation in list(self.conversations.values()):
            conversation.arrange(cell_order)

    def begin_cell(self, info: object = None) -> None:
        metadata, order = request_metadata(self.shell), self.cell_order
        cell_id = getattr(info, "cell_id", None) or metadata.get("cellId")
        self.sender = Sender(cell_id, order[order.index(cell_id) + 1 :] if cell_id in order else ())
        self.magics_run = set()
        # JupyterLab lists a cell as deleted even after an undo.
        self._leave(set(metadata.get("deletedCells") or ()).difference(order))
        if info is not None and cell_id is not None:
            self._end_background_runs({cell_id})
        if cell_id == self.fixable_cell_id:
            self.fixable_cell_id = None
        for listener in self.request_listeners:
            listener(metadata)

    def end_cell(self, result: Any = None) -> None:
        """A cell that ran well and no longer joins a conversation leaves it."""
        if self.sender.id is not None and getattr(result, "success", False):
            for conversation in list(self.conversations.values()):
                conversation.forget_senders([self.sender.id], but=self.sender)
        error = getattr(result, "error_before_exec", None) or getattr(result, "error_in_exec", None)
        if isinstance(error, Exception) and "llm_fix" not in self.magics_run:
            self.failed_cell = FailedCell(result.info.raw_cell, error)
            self.fixable_cell_id = None if isinstance(error, LLMError) else self.sender.id
        self.proposed.end_cell()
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


def state_of(shell: InteractiveShell) -> NotebookState:
    state: NotebookState = shell.meta.get("jupyter_llm") or NotebookState(shell)
    shell.meta["jupyter_llm"] = state
    return state
