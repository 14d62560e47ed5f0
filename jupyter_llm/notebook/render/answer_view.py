"""Showing an answer while it is written."""

import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from IPython.core.interactiveshell import InteractiveShell

from jupyter_llm.common.terminal import printable
from jupyter_llm.notebook.render.answer import RenderedAnswer, fault_text, plain_ending, plain_tool_call
from jupyter_llm.notebook.render.display import Bundle, CellReporter, progress_line
from jupyter_llm.notebook.render.front_end import has_front_end
from jupyter_llm.notebook.render.markdown import fenced

# A prompt that is read faster than this needs no progress bar.
_PATIENCE = 0.5


class QuietView(CellReporter):
    """Shows notices alone. The reporter's calls go to the latest of its `answers`."""

    def __init__(self, shell: InteractiveShell) -> None:
        super().__init__(shell)
        self.answers: list[RenderedAnswer] = []
        self._started = time.monotonic()
        self._has_failed = False

    def begin(self, answer: RenderedAnswer) -> None:
        self.answers.append(answer)

    def add(self, piece: str) -> None:
        pass

    def end(self, is_last: bool) -> None:
        """The latest answer now has its response; an interrupt may have kept the last pieces from `add`."""

    @contextmanager
    def _showing(self) -> Iterator[None]:
        """A fault in here must not stop the answer, which `-o` and the conversation still get."""
        try:
            yield
        except Exception as error:
            if not self._has_failed:
                self._has_failed = True
                self.notice(f"Not all of the answer could be shown ({fault_text(error)}). -o NAME keeps it whole.")


class NotebookView(QuietView):
    def reading(self, done: int, total: int) -> None:
        is_all_there_is = len(self.answers) == 1 and not self.answers[0].tool_calls
        if time.monotonic() - self._started > _PATIENCE and is_all_there_is:
            with self._showing():
                self.output.offer(lambda: {"text/plain": progress_line("Reading the prompt", done, total, "tokens")})

    def thinking(self, text: str) -> None:
        self.answers[-1].thoughts += text
        with self._showing():
            self.output.offer(self._draw)

    def tool_called(self, call: dict[str, Any]) -> None:
        self.answers[-1].tool_calls.append(call)
        with self._showing():
            self.output.show(self._draw(), is_final=False)

    def add(self, piece: str) -> None:
        self.answers[-1].text += piece
        with self._showing():
            self.output.offer(self._draw)

    def end(self, is_last: bool) -> None:
        with self._showing():
            records = [answer.record for answer in self.answers]
            metadata = {"jupyter_llm": records[0] if len(records) == 1 else {"answers": records}}
            self.output.show(self._draw(), metadata, is_last)

    def _draw(self) -> Bundle:
        bundles = [answer.bundle() for answer in self.answers]
        if len(bundles) == 1:
            return bundles[0]
        cell = f'<td style="text-align: left; vertical-align: top; width: {100 // len(bundles)}%">'
        shown = (one.get("text/html") or one.get("text/markdown") or fenced(one["text/plain"], "") for one in bundles)
        columns = "".join(f"{cell}\n\n{each}\n\n</td>" for each in shown)
        kind = "text/html" if "text/html" in bundles[0] else "text/markdown"
        return {
            "text/plain": "\n\n———\n\n".join(bundle["text/plain"] for bundle in bundles),
            kind: f'<table style="width: 100%"><tr>{columns}</tr></table>',
        }


class TerminalView(QuietView):
    def __init__(self, shell: InteractiveShell) -> None:
        super().__init__(shell)
        self._status = ""
        self._in_thoughts = False
        self._written = 0

    def reading(self, done: int, total: int) -> None:
        if time.monotonic() - self._started > _PATIENCE and sys.stdout.isatty():
            self._status = progress_line("Reading the prompt", done, total, "tokens")
            with self._showing():
                print(f"\r{self._status}", end="", flush=True)

    def thinking(self, text: str) -> None:
        if self._in_thoughts or text.strip():
            self._write(text if self._in_thoughts else f"Reasoning: {text.lstrip()}")
            self._in_thoughts = True

    def tool_called(self, call: dict[str, Any]) -> None:
        self._write(f"{plain_tool_call(call)}\n")

    def add(self, piece: str) -> None:
        self._write(f"\n{piece}" if self._in_thoughts else piece)
        self._written += len(piece)
        self._in_thoughts = False

    def end(self, is_last: bool) -> None:
        answer = self.answers[-1]
        self._write(f"{answer.text[self._written :]}\n\n{plain_ending(answer)}\n")
        self._written = 0

    def _write(self, text: str) -> None:
        erase = f"\r{' ' * len(self._status)}\r" if self._status else ""
        self._status = ""
        with self._showing():
            encoding = sys.stdout.encoding or "utf-8"  # A console's code page may lack some characters.
            print(erase + printable(text).encode(encoding, "backslashreplace").decode(encoding), end="", flush=True)


def answer_view(shell: InteractiveShell, quiet: bool) -> QuietView:
    return (QuietView if quiet else NotebookView if has_front_end(shell) else TerminalView)(shell)
