"""Holding back Ctrl-C while state is half changed, and giving other threads an interrupt of their own.

Python can raise `KeyboardInterrupt` between any two lines, and loses it inside a ctypes callback.
"""

# `signal` wraps this in enum look-ups that cost as much as a tenth of a millisecond for each token.
import _signal as signal  # type: ignore[import-not-found]
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from types import FrameType

_arrived = False
_handler: Callable[[int, FrameType | None], object] | None = None
"""The process's own, while it is held back."""


class _Worker(threading.local):
    stop: threading.Event | None = None


_worker = _Worker()


def _note(_signal: int, _frame: FrameType | None) -> None:
    global _arrived
    _arrived = True


def _on_main_thread() -> bool:
    return threading.current_thread() is threading.main_thread()


def pending() -> bool:
    """Whether an interrupt waits for this thread, so that long native work can stop early."""
    return (_arrived and _on_main_thread()) or (_worker.stop is not None and _worker.stop.is_set())


def check() -> None:
    """A place where it is safe to stop: a worker thread does, and a Ctrl-C that was held back arrives."""
    global _arrived
    if _worker.stop is not None and _worker.stop.is_set():
        raise KeyboardInterrupt
    if _arrived and _handler is not None and _on_main_thread():
        _arrived = False
        _deliver(_handler)


@contextmanager
def stopped_by(event: threading.Event) -> Iterator[None]:
    """Within the block, the event is this thread's Ctrl-C."""
    _worker.stop = event
    try:
        yield
    finally:
        _worker.stop = None


@contextmanager
def deferred() -> Iterator[None]:
    """Deliver an interrupt when the block ends or calls `check`, and nowhere else."""
    global _arrived, _handler
    if _handler is not None or not _on_main_thread() or not callable(handler := signal.getsignal(signal.SIGINT)):
        yield
        return
    _arrived = False
    try:
        signal.signal(signal.SIGINT, _note)
        _handler = handler
        yield
    finally:
        _handler = None
        signal.signal(signal.SIGINT, handler)
        if _arrived:
            _arrived = False
            _deliver(handler)


def show_briefly(interrupt: BaseException, outcome: str = "") -> None:
    """IPython then shows one line, and none of our frames. The first `outcome` that is told stays."""
    told = vars(interrupt).setdefault("_lines", ["Interrupted."])
    if outcome and told == ["Interrupted."]:
        told[0] = f"Interrupted. {outcome}"
    vars(interrupt)["_render_traceback_"] = told.copy


def _deliver(handler: Callable[[int, FrameType | None], object]) -> None:
    try:
        handler(signal.SIGINT, None)
    except KeyboardInterrupt as interrupt:
        show_briefly(interrupt)
        raise
