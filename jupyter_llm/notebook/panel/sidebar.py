"""The kernel's end of the link to JupyterLab's extension. Only data crosses it, never code to run."""

import threading
from collections.abc import Mapping
from dataclasses import asdict
from functools import cache
from typing import TYPE_CHECKING, Any

from jupyter_llm.api import registry
from jupyter_llm.errors import LLMError
from jupyter_llm.notebook.inline.completer import Completer
from jupyter_llm.notebook.session.state import NotebookState
from jupyter_llm.notebook.session.subshells import keep_on_subshell

if TYPE_CHECKING:  # `%load_ext` must not wait for the panel's imports.
    from jupyter_llm.notebook.panel.chat import PanelChat

TARGET = "jupyter_llm"


class SidebarLink:
    def __init__(self, state: NotebookState) -> None:
        self._state = state
        self._comm: Any = None
        self._chat: PanelChat | None = None
        self._completer = Completer(state.shell, lambda news: self.update({"completion": news}))
        self._has_offered = False
        self._lock = threading.RLock()
        self._sent: dict[str, Any] = {}
        self._sent_turns: list[str] = []
        state.listeners.append(self.update)
        state.request_listeners.append(self.offer)

    def offer(self, request_metadata: Mapping[str, Any]) -> None:
        """Only JupyterLab sends `deletedCells`. Other front ends would log a comm that they do not know."""
        is_wanted = TARGET in request_metadata or ("deletedCells" in request_metadata and not self._has_offered)
        if is_wanted and self._comm is None:
            import comm

            from jupyter_llm.notebook.session.reloads import answer_reloaded_pages

            answer_reloaded_pages(self._state.shell)
            self._has_offered, self._comm = True, comm.create_comm(target_name=TARGET)
            keep_on_subshell(self._comm)
            self._comm.on_msg(self._answer)
            self._comm.on_close(self._forget)
        self.update()

    def update(self, reply: Mapping[str, Any] | None = None) -> None:
        """Send the state if it has changed, and of the chat's turns only those that have."""
        with self._lock:
            if self._comm is None:
                return
            current = list(map(registry.current, ("chat", "embedding")))
            state: dict[str, Any] = {
                "models": [each.name for each in current if each],
                "canChat": current[0] is not None,
                "fixable": self._state.fixable_cell_id,
            }
            turns = self._chat.turns_html() if self._chat else []
            if chat := self._chat:
                facts = {"busy": chat.is_busy, "canRetry": chat.can_retry, "variables": chat.variables()}
                state["chat"] = facts | {"status": chat.status_html, "canUndo": chat.can_undo}
            if reply or state != self._sent or turns != self._sent_turns:
                known = dict(enumerate(self._sent_turns))
                news = [None if turn == known.get(place) else turn for place, turn in enumerate(turns)]
                self._sent, self._sent_turns = state, turns
                self._comm.send({**state, "turns": news, **(reply or {})})

    def _answer(self, message: dict[str, Any]) -> None:
        asked = message["content"]["data"]
        reply = {"answers": asked.get("id")}
        try:
            reply |= self._do(asked.get("want"), asked)
        except Exception as error:  # The extension is waiting, and a handler has no cell to fail in.
            from jupyter_llm.notebook.session.work import problem_of

            reply["error"] = problem_of(error)
        self.update(reply)

    def _do(self, want: str | None, asked: Mapping[str, Any]) -> dict[str, Any]:
        match want:
            case "state":
                pass
            case "follow":
                self._state.follow(list(map(str, asked["cells"])), asked.get("magics"))
            case "complete":
                self._completer.ask(asked.get("cursor"))
            case "outputs":
                return {"outputs": [output.latest for output in self._state.kept_outputs if output.latest]}
            case _:
                return self._do_in_panel(want, asked)
        return {}

    def _do_in_panel(self, want: str | None, asked: Mapping[str, Any]) -> dict[str, Any]:
        from jupyter_llm.notebook.panel.attachments import Attachment
        from jupyter_llm.notebook.panel.chat import chat_of
        from jupyter_llm.notebook.panel.panel import panel_of
        from jupyter_llm.notebook.session.replay import state_as_code

        chat = chat_of(self._state)
        match want:
            case "panes":
                if self._chat is None:
                    chat.listeners.append(self.update)
                with self._lock:  # After a reload the page has none of the turns.
                    self._chat, self._sent_turns = chat, []
                return {"panes": {title: pane.model_id for title, pane in panel_of(self._state).panes.items()}}
            case "code":
                return {"code": state_as_code(self._state)}
            case "cells":
                return {"cells": chat.as_cells()}
            case "send":
                attached = [Attachment(**each) for each in asked.get("attached", ())]
                return {"taken": chat.send(str(asked["text"]), attached)}
            case "variable":
                made = chat.attachment(str(asked["name"]))
                return {"attachment": made and asdict(made)}
            case "stop" | "retry" | "clear" | "undo":
                getattr(chat, want)()
                return {}
        raise LLMError("JupyterLab and this kernel have different versions of jupyter-llm. Install the same in both.")

    def _forget(self, _message: object) -> None:
        self._comm, self._state.cell_order = None, []


@cache
def link_sidebar(state: NotebookState) -> SidebarLink:
    """Once for the kernel, however often the extension is loaded."""
    return SidebarLink(state)
