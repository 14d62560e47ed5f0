"""Showing an answer while it is written."""

import itertools
import sys
import time
from collections.abc import Sequence
from typing import Any

from IPython.core.interactiveshell import InteractiveShell

from jupyter_llm.notebook.display import Bundle, CellReporter, has_front_end, progress_line
from jupyter_llm.notebook.escaping import as_html, escape, printable
from jupyter_llm.notebook.markdown import GrowingMarkdown, safe_markdown
from jupyter_llm.response import Response

# A prompt that is read faster than this needs no progress bar.
_PATIENCE = 0.5


class QuietView(CellReporter):
    """Shows notices alone."""

    def add(self, piece: str) -> None:
        pass

    def end(self, response: Response, footer: str) -> None:
        """Show the whole answer; an interrupt may have kept its last pieces from `add`."""


class NotebookView(QuietView):
    def __init__(self, shell: InteractiveShell, as_markdown: bool) -> None:
        super().__init__(shell)
        self._as_markdown = as_markdown
        self._started = time.monotonic()
        self._text = self._thoughts = self._footer = ""
        self._sources: list[dict[str, Any]] = []
        self._text_markdown, self._thoughts_markdown = GrowingMarkdown(), GrowingMarkdown()

    def reading(self, done: int, total: int) -> None:
        if time.monotonic() - self._started > _PATIENCE:
            self.output.offer(lambda: {"text/plain": progress_line("Reading the prompt", done, total, "tokens")})

    def thinking(self, text: str) -> None:
        self._thoughts += text
        self.output.offer(self._draw)

    def add(self, piece: str) -> None:
        self._text += piece
        self.output.offer(self._draw)

    def end(self, response: Response, footer: str) -> None:
        self._text, self._footer, self._sources = response.text, printable(footer).replace("\n", " "), response.sources
        # Drawn afresh, in case an interrupt came in the middle of the last drawing.
        self._text_markdown, self._thoughts_markdown = GrowingMarkdown(), GrowingMarkdown()
        self.output.show(self._draw())

    def _draw(self) -> Bundle:
        thoughts, footer = self._thoughts.strip(), self._footer
        plain = [
            thoughts and f"Reasoning: {thoughts}",
            self._text,
            _plain_sources(self._sources),
            footer and f"[{footer}]",
        ]
        bundle = {"text/plain": printable("\n\n".join(filter(None, plain)))}
        if self._as_markdown:
            folded = f"<details{'' if self._text or footer else ' open'}><summary>Reasoning</summary>"
            parts = [
                thoughts and f"{folded}\n\n{self._thoughts_markdown.render(thoughts)}\n\n</details>",
                self._text_markdown.render(self._text),
                "\n".join(map(_folded_source, itertools.count(1), self._sources)),
                footer and f'<small style="opacity: 0.65">{escape(footer)}</small>',
            ]
            bundle["text/markdown"] = "\n\n".join(filter(None, parts))
        return bundle


class TerminalView(QuietView):
    def __init__(self, shell: InteractiveShell) -> None:
        super().__init__(shell)
        self._started = time.monotonic()
        self._status = ""
        self._in_thoughts = False
        self._written = 0

    def reading(self, done: int, total: int) -> None:
        if time.monotonic() - self._started > _PATIENCE and sys.stdout.isatty():
            self._status = progress_line("Reading the prompt", done, total, "tokens")
            print(f"\r{self._status}", end="", flush=True)

    def thinking(self, text: str) -> None:
        if self._in_thoughts or text.strip():
            self._write(text if self._in_thoughts else f"Reasoning: {text.lstrip()}")
            self._in_thoughts = True

    def add(self, piece: str) -> None:
        self._write(f"\n{piece}" if self._in_thoughts else piece)
        self._written += len(piece)
        self._in_thoughts = False

    def end(self, response: Response, footer: str) -> None:
        ending = "\n\n".join(filter(None, [_plain_sources(response.sources), f"[{footer}]"]))
        self._write(f"{response.text[self._written :]}\n\n{ending}\n")

    def _write(self, text: str) -> None:
        erase = f"\r{' ' * len(self._status)}\r" if self._status else ""
        self._status = ""
        print(erase + printable(text), end="", flush=True)


def answer_view(shell: InteractiveShell, style: str, quiet: bool) -> QuietView:
    if quiet:
        return QuietView(shell)
    return NotebookView(shell, style == "markdown") if has_front_end(shell) else TerminalView(shell)


def footer_of(name: str, response: Response) -> str:
    count, rate = response.usage.completion_tokens, response.timings.tokens_per_second
    limit = f"--max-tokens {count}" if count == response.settings["max_tokens"] else "the context is full, see --n-ctx"
    reasons = {"stop": "end of answer", "length": f"length ({limit})"}
    parts = [
        name,
        f"{count:,} token{'s' * (count != 1)}",
        rate and f"{rate:.{int(rate < 10)}f} tokens/s",
        f"stopped: {reasons.get(str(response.finish_reason), 'interrupted')}",
    ]
    return " · ".join(str(part) for part in parts if part)


def _source_line(number: int, passage: dict[str, Any]) -> str:
    source = passage["source"]
    place = f"text {source}" if isinstance(source, int) else source
    start = " ".join(passage["text"].split())
    return f"[{number}] {place} ({passage['similarity']:.2f}): {start[:70]}{'…' * (len(start) > 70)}"


def _plain_sources(passages: Sequence[dict[str, Any]]) -> str:
    return "\n".join(map(_source_line, itertools.count(1), passages))


def _folded_source(number: int, passage: dict[str, Any]) -> str:
    summary, text = (as_html(each) for each in (_source_line(number, passage), passage["text"]))
    return f"<details><summary><small>{summary}</small></summary><blockquote>{text}</blockquote></details>"


def transcript(messages: Sequence[dict[str, str]]) -> Bundle:
    turns = [(message["role"].capitalize(), message["content"]) for message in messages]
    return {
        "text/plain": printable("\n\n".join(f"{role}: {text}" for role, text in turns)),
        "text/markdown": "\n\n".join(f"**{role}**\n\n{safe_markdown(text)}" for role, text in turns),
    }
