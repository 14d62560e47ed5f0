"""What the magics and the panel remember between cells. It outlives `%reload_ext`."""

import re
from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from IPython.core.interactiveshell import InteractiveShell

from jupyter_llm.api.conversation import Conversation, Sender
from jupyter_llm.notebook.session.defaults import LLM
from jupyter_llm.notebook.session.failed_cell import FailedCell
from jupyter_llm.notebook.session.loaded import LoadedModels

if TYPE_CHECKING:
    from jupyter_llm.notebook.session.work import Work
    from jupyter_llm.server.server import Server

_RUNS_FIX = re.compile(r"^[^#\n]*%llm_fix", re.MULTILINE)


class Serving(NamedTuple):
    server: "Server"
    key_file: Path
    closing: ExitStack


class NotebookState:
    def __init__(self, shell: InteractiveShell) -> None:
        self.shell = shell
        self.models = LoadedModels(self.changed)
        self.defaults = LLM(parent=shell)
        self.conversations: dict[str, Conversation] = {}
        self.unfinished_turns: dict[str, Work] = {}
        self.sender = Sender()
        """The running cell. Terminal IPython and nbclient give no id, so there each run is a new turn."""
        self.failed_cell: FailedCell | None = None
        """The last one."""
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

    def begin_cell(self, info: object = None) -> None:
        """Note which cell is running, and forget the turns of those that have been deleted."""
        request: dict[str, Any] = self.shell.get_parent() if hasattr(self.shell, "get_parent") else {}
        metadata = request.get("metadata") or {}
        self.sender = Sender(getattr(info, "cell_id", None) or metadata.get("cellId"))
        for conversation in list(self.conversations.values()):
            conversation.forget_senders(metadata.get("deletedCells") or ())
        for listener in self.request_listeners:
            listener(metadata)

    def end_cell(self, result: Any = None) -> None:
        """A cell that ran well and no longer joins a conversation leaves it."""
        if self.sender.id is not None and getattr(result, "success", False):
            for conversation in list(self.conversations.values()):
                conversation.forget_senders([self.sender.id], but=self.sender)
        error = getattr(result, "error_before_exec", None) or getattr(result, "error_in_exec", None)
        if isinstance(error, Exception) and not _RUNS_FIX.search(result.info.raw_cell):
            self.failed_cell = FailedCell(result.info.raw_cell, error)
        self.changed()


def state_of(shell: InteractiveShell) -> NotebookState:
    state: NotebookState = shell.meta.get("jupyter_llm") or NotebookState(shell)
    shell.meta["jupyter_llm"] = state
    return state
