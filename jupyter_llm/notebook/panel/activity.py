"""What a part of the panel is doing, and what it has to say: work off the kernel's thread, progress and errors."""

import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager

from jupyter_llm.api import registry
from jupyter_llm.api.model import Model
from jupyter_llm.common import interrupts
from jupyter_llm.common.reporting import Advance, Reporter, reporting_to
from jupyter_llm.notebook.panel import markup
from jupyter_llm.notebook.render.display import pause_after
from jupyter_llm.notebook.session.state import NotebookState
from jupyter_llm.notebook.session.work import STOPPED, Work, problem_of


class Activity(Reporter):
    def __init__(self, state: NotebookState) -> None:
        self.state = state
        self._notices: list[str] = []
        self._message = self._bar = ""
        self._holds_while: Callable[[], object] = lambda: True
        self._work: Work | None = None

    @property
    def is_busy(self) -> bool:
        return self._work is not None and self._work.is_running

    @property
    def status_html(self) -> str:
        if not self._holds_while():
            self._notices, self._message, self._holds_while = [], "", lambda: True
        return "".join(markup.note(f"Note: {notice}") for notice in self._notices) + self._message + self._bar

    def redraw(self) -> None:
        """Its status has changed."""

    def attempt(self, action: Callable[[], object]) -> bool:
        """Do something quick, with its errors shown here; a click has no cell for them. Says whether it went well."""
        self._notices = []
        self.say("")
        try:
            with reporting_to(self):
                action()
        except Exception as error:
            self.say(problem_of(error), is_error=True)
            return False
        return True

    def start(self, action: Callable[[], str], models: Iterable[Model] = ()) -> None:
        """Do something long. It returns what to say once it is done."""
        outcome = [""]

        def end(problem: str | None) -> None:
            self._bar = ""
            self.say(problem or outcome[-1], is_error=problem not in (None, STOPPED))
            self.state.changed()

        if not self.is_busy:
            self._work = Work(lambda: outcome.append(action()), self, end, models)
            self._work.start()
            self.state.changed()

    def stop(self) -> None:
        if self._work is not None:
            self._work.stop()

    def say(self, text: str, is_error: bool = False) -> None:
        """It is shown until the next thing is said, or until the loaded models change, which may make it untrue."""
        models = set(registry.loaded())
        self._message = markup.error_note(text) if is_error else markup.note(text)
        self._holds_while = lambda: self.is_busy or set(registry.loaded()) == models
        self.redraw()

    def notice(self, text: str) -> None:
        if text not in self._notices:
            self._notices.append(text)
            self.redraw()

    @contextmanager
    def progress(self, label: str, total: int | None, unit: str) -> Iterator[Advance]:
        done, next_at = 0, 0.0

        def advance(amount: int) -> None:
            nonlocal done, next_at
            interrupts.check()
            done += amount
            if time.monotonic() >= next_at:
                next_at = time.monotonic() + pause_after(0)
                self.show_progress(label, min(1, done / total) if total else None)

        advance(0)
        yield advance
        self._bar = ""

    def show_progress(self, label: str, share: float | None) -> None:
        self._bar = markup.meter(share, label)
        self.say(f"{label}…" if share is None else f"{label}: {share:.0%}")
