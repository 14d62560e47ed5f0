"""One output that is updated in place. It needs no widgets, so it works in every front end."""

import sys
import threading
import time
import uuid
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from typing import Any, TextIO

from IPython.core.interactiveshell import InteractiveShell

from jupyter_llm.common import interrupts
from jupyter_llm.common.objects import is_a
from jupyter_llm.common.reporting import Advance, Reporter, format_bytes
from jupyter_llm.common.terminal import printable
from jupyter_llm.notebook.render.front_end import fitted, has_front_end, is_vs_code

Bundle = dict[str, Any]

_REDRAW_INTERVAL = 0.15
# The server drops output above 1 MB a second.
_BYTES_A_SECOND = 300_000
# A very long answer is redrawn less often, so that drawing takes at most this share of the time.
_DRAWING_SHARE = 0.05
_BAR_WIDTH = 20
# VS Code clears a cell as it starts, and then forgets any output that came meanwhile, so that its updates are lost.
_VS_CODE_CLEARING = 0.6


def pause_after(size: int) -> float:
    """Seconds until the next update, after one of so many bytes."""
    return max(_REDRAW_INTERVAL, size / _BYTES_A_SECOND)


def notice_stream() -> TextIO:
    """A notebook paints stderr red, like an error. A stdout that is a terminal's, or is redirected, may hold data."""
    return sys.stdout if is_a(sys.stdout, "ipykernel.iostream", "OutStream") else sys.stderr


class LiveOutput:
    def __init__(self, shell: InteractiveShell) -> None:
        self._shell = shell
        self._id = uuid.uuid4().hex
        self._next_at = self._updatable_at = time.monotonic() + _VS_CODE_CLEARING * is_vs_code(shell)
        self._publisher: Any = shell.display_pub
        self._parent: object = getattr(self._publisher, "parent_header", None)
        self._metadata: dict[str, Any] = {}
        self.shown = False
        self.version = 0
        self.is_detached = False
        """Whether its cell may have ended. Then nothing may be published in the usual way, to the running cell."""

    @property
    def seconds_until_updatable(self) -> float:
        """What is first shown sooner than this must be final."""
        return max(0, self._updatable_at - time.monotonic())

    def expect(self, metadata: dict[str, Any]) -> None:
        """Tell the metadata first, where it is known. VS Code takes a change by replacing all of a cell's outputs."""
        if not self.shown:
            self._metadata = metadata

    def offer(self, draw: Callable[[], Bundle]) -> None:
        """Show what `draw` gives, unless the last update was too recent."""
        start = time.monotonic()
        if start >= self._next_at:
            drawing_from = time.thread_time()
            bundle = draw()
            cost = time.thread_time() - drawing_from if self.shown else 0
            self.send(bundle) if self.shown else self.show(bundle)
            size = sum(len(text.encode()) for text in bundle.values())
            self._next_at = start + max(pause_after(size), cost / _DRAWING_SHARE)

    def show(self, bundle: Bundle, metadata: dict[str, Any] | None = None, is_final: bool = True) -> None:
        self._metadata = self._metadata if metadata is None else metadata
        if not has_front_end(self._shell):
            print(bundle["text/plain"])
        elif self.is_detached:
            self.send(bundle)
        else:
            time.sleep(0 if is_final else self.seconds_until_updatable)
            with interrupts.deferred():
                self._publisher.publish(bundle, self._metadata, transient={"display_id": self._id}, update=self.shown)
                self.shown, self._parent = True, getattr(self._publisher, "parent_header", None)

    def send(self, bundle: Bundle) -> None:
        """As `show`, from any thread, and without the flush of stdout and stderr, which waits twice for another."""
        publisher, self.version = self._publisher, self.version + 1
        if getattr(publisher, "pub_socket", None) is not None:  # Under `%%capture` there is nobody to update.
            content = {"data": bundle, "metadata": self._metadata, "transient": {"display_id": self._id}}
            with interrupts.deferred():
                kind, self.shown = "update_display_data" if self.shown else "display_data", True
                publisher.session.send(publisher.pub_socket, kind, content, parent=self._parent, ident=publisher.topic)


class CellReporter(Reporter):
    """Notices are one plain line each, and progress is drawn in the output that the result then replaces."""

    def __init__(self, shell: InteractiveShell) -> None:
        self.shell = shell
        self.output = LiveOutput(shell)
        self.notices: list[str] = []

    def notice(self, text: str) -> None:
        if text not in self.notices:  # Each row of a table may give the same one.
            self.notices.append(text)
            if not self.output.is_detached:
                print(fitted(self.shell, f"Note: {printable(text)}"), file=notice_stream(), flush=True)

    def say(self, text: str) -> None:
        self.output.show({"text/plain": printable(text)})

    def progress(self, label: str, total: int | None, unit: str) -> AbstractContextManager[Advance]:
        if not has_front_end(self.shell):
            return super().progress(label, total, unit)
        return live_progress(self.output, label, total, unit)


@contextmanager
def live_progress(output: LiveOutput, label: str, total: int | None, unit: str, delay: float = 0) -> Iterator[Advance]:
    """Drawn by a thread, so that a burst of stored rows shows even if the next row is slow."""
    done, has_ended, delay = 0, threading.Event(), max(delay, output.seconds_until_updatable)

    def advance(amount: int) -> None:
        nonlocal done
        interrupts.check()
        done += amount

    def draw() -> None:
        # Stored rows come first, and say nothing of the rate.
        has_ended.wait(delay or _REDRAW_INTERVAL)
        since, before, drawn = time.monotonic(), done, 0 if output.shown else None
        while not has_ended.is_set():
            if (now := done) != drawn:
                seconds, drawn = time.monotonic() - since, now
                line = progress_line(label, now, total, unit, (now - before) / seconds if seconds > 1 else 0)
                output.send({"text/plain": printable(line)})
            has_ended.wait(_REDRAW_INTERVAL)

    if not delay:
        output.show({"text/plain": printable(progress_line(label, 0, total, unit))})
    drawing = threading.Thread(target=draw, name="jupyter-llm-progress", daemon=True)
    try:
        with interrupts.deferred():
            drawing.start()
        yield advance
    finally:
        with interrupts.deferred():
            has_ended.set()
            if drawing.is_alive():  # An interrupt may have come before its start.
                drawing.join()
            if output.shown:
                output.send({"text/plain": printable(progress_line(label, done, total, unit))})


def progress_line(label: str, done: int, total: int | None, unit: str, rate: float = 0) -> str:
    if not total:
        return f"{label}… {format_bytes(done) if unit == 'B' else ''}".rstrip()
    share = min(1.0, done / total)
    filled = round(share * _BAR_WIDTH)
    amount = {"B": f" of {format_bytes(total)}", "tokens": f" of {total:,} tokens"}.get(unit, "")
    if unit in ("row", "text", "prompt"):
        amount = f" of {total:,} {unit}s"
        if rate:
            minutes, rest = divmod(round((total - done) / rate), 60)
            amount += f", {rate:,.1f} a second, {minutes}:{rest:02} left"
    return f"{label} {'█' * filled}{'░' * (_BAR_WIDTH - filled)} {share:.0%}{amount}"
