"""The kernel's side of inline completion: one request at a time, on a thread, and never beside a cell."""

import threading
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from IPython.core.interactiveshell import InteractiveShell

from jupyter_llm.api import registry
from jupyter_llm.common.reporting import BufferedReporter
from jupyter_llm.notebook.session.variables import user_variables

if TYPE_CHECKING:  # `%load_ext` must not wait for NumPy.
    from jupyter_llm.api.model import Model
    from jupyter_llm.notebook.inline.context import Cursor
    from jupyter_llm.notebook.session.work import Work


class Completer:
    def __init__(self, shell: InteractiveShell, send: Callable[[dict[str, Any]], object]) -> None:
        """`send` gets a suggestion each time it grows. Every request ends with one that `isWhole`, if only empty."""
        self._shell, self._send = shell, send
        self._is_cell_running = False
        self._wanted: Cursor | None = None
        self._works: list[Work] = []
        self._lock = threading.Lock()
        """Guards the three attributes above. Requests and cells come on different threads."""
        self._model_lock = threading.Lock()
        shell.events.register("pre_run_cell", self._begin_cell)
        shell.events.register("post_run_cell", self._end_cell)

    def ask(self, cursor: "Cursor | None") -> None:
        """Cancel the last request, and start on this one, if any. It returns at once."""
        with self._lock:
            self._wanted = cursor
            if cursor is not None:
                self._start(cursor)

    def _start(self, cursor: "Cursor") -> None:
        from jupyter_llm.notebook.session.work import STOPPED, Work

        news = {"number": cursor["number"], "text": "", "isWhole": False}
        loaded = registry.current("chat")

        def show(text: str) -> None:
            if text != news["text"]:
                news["text"] = text
                self._send(dict(news))

        def end(problem: str | None = None) -> None:
            is_expected = problem in (None, STOPPED) or (loaded is not None and loaded.model.closed)
            self._send(news | {"isWhole": True, "problem": "" if is_expected else problem})

        if loaded is None or self._is_cell_running:
            end()
            return
        # The model is not marked as in use, since a completion must not keep it from being unloaded.
        work = Work(lambda: self._complete(loaded.model, cursor, show), BufferedReporter(), end)
        self._works = [*(each for each in self._works if each.is_running), work]
        work.start()

    def _complete(self, model: "Model", cursor: "Cursor", show: Callable[[str], object]) -> None:
        from jupyter_llm.notebook.inline.suggesting import suggestions

        with self._model_lock:
            for text in suggestions(model, cursor, user_variables(self._shell), lambda: self._wanted is not cursor):
                show(text)

    def _begin_cell(self, _info: object) -> None:
        """A key lets the forward step finish, since the next request can use it. A cell aborts the step."""
        with self._lock:
            self._is_cell_running, self._wanted = True, None
            for work in self._works:
                work.stop()

    def _end_cell(self, _result: object) -> None:
        self._is_cell_running = False
