"""Work on a thread of its own, which can be stopped, so that the kernel is free for cells and clicks."""

import atexit
import threading
from collections.abc import Callable, Iterable
from contextlib import ExitStack

from jupyter_llm.api import registry
from jupyter_llm.api.model import Model
from jupyter_llm.common import interrupts
from jupyter_llm.common.reporting import Reporter, reporting_to
from jupyter_llm.errors import LLMError, one_line

STOPPED = "Stopped."
_running: set["Work"] = set()
exiting = threading.Event()
"""Set when all work is stopped because the process ends."""


class Work:
    def __init__(
        self,
        action: Callable[[], object],
        reporter: Reporter,
        on_end: Callable[[str | None], object],
        models: Iterable[Model] = (),
    ) -> None:
        """`on_end` gets None if all went well, and otherwise a line that says what did not.

        The `models` stay open until the action has ended, even if they are replaced or unloaded.
        """
        self._models, self._in_use = list(models), ExitStack()
        self._stop, self._ended = threading.Event(), threading.Event()
        self._thread = threading.Thread(
            target=self._run, args=(action, reporter, on_end), name="jupyter-llm", daemon=True
        )

    @property
    def is_running(self) -> bool:
        return self in _running

    def start(self) -> None:
        with interrupts.deferred():  # Only the thread lets go of the models.
            self._in_use.enter_context(registry.in_use(self._models))
            self._models = []
            _running.add(self)
            self._thread.start()

    def stop(self) -> None:
        self._stop.set()

    def wait(self, seconds: float | None = None) -> bool:
        """Say whether it has ended. An interrupted `Thread.join` would mark the running thread as stopped."""
        return self._ended.wait(seconds)

    def _run(self, action: Callable[[], object], reporter: Reporter, on_end: Callable[[str | None], object]) -> None:
        problem = None
        try:
            with self._in_use, reporting_to(reporter), interrupts.stopped_by(self._stop):
                action()
        except (Exception, KeyboardInterrupt) as error:  # A thread has no cell to show a traceback in.
            problem = problem_of(error)
        _running.discard(self)
        try:
            on_end(problem)
        finally:
            self._ended.set()


def problem_of(error: BaseException) -> str:
    if isinstance(error, KeyboardInterrupt):
        return STOPPED
    return str(error) if isinstance(error, LLMError) else f"{type(error).__name__}: {one_line(error)}"


@atexit.register
def _stop_all() -> None:
    """A thread that is inside an engine when the process ends can abort it."""
    exiting.set()
    for work in list(_running):
        work.stop()
    for work in list(_running):
        work.wait(2)
