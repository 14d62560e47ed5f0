"""What every magic gets when it is run, and the wrapper that makes a function into one."""

import re
import sys
from collections import ChainMap
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from IPython.core.interactiveshell import InteractiveShell
from IPython.core.magic import needs_local_scope, no_var_expand

from jupyter_llm.commands.flags import Line, split_line
from jupyter_llm.commands.specs import COMMANDS
from jupyter_llm.common import interrupts
from jupyter_llm.common.reporting import reporting_to
from jupyter_llm.common.terminal import printable
from jupyter_llm.errors import LLMError, PromptError, SettingError
from jupyter_llm.notebook.render.display import CellReporter
from jupyter_llm.notebook.render.front_end import cell_source, fitted
from jupyter_llm.notebook.session.state import NotebookState
from jupyter_llm.pictures.marks import collecting, mark_of, pictures_first
from jupyter_llm.pictures.picture import Picture, pictures_of
from jupyter_llm.templating.fields import Fields


@dataclass(frozen=True)
class Invocation:
    state: NotebookState
    line: Line
    body: str | None
    fields: Fields
    out: CellReporter
    pictures: list[Picture] = field(default_factory=list)
    """Those that its text has marks for."""

    def refuse_words(self, hint: str) -> None:
        if self.line.words:
            raise SettingError(f"{self.line.words[0].text!r} is not a flag. {hint}")

    def flags(self, fills: bool = True) -> dict[str, Any]:
        values = self.line.values(self.fields, fills)
        self.state.origins.note(
            self.line, values, self.fields.namespace if fills else (), cell_source(self.state.shell)
        )
        return values

    def flags_and_text(self) -> tuple[dict[str, Any], str]:
        """For a magic whose text is its cell's body, or else the rest of its line."""
        self.refuse_words("The text goes below this line, and a value with spaces goes in quotes.")
        fills = not self.line.switched_on("literal")
        flags = self.flags(fills)
        # The blank lines around a cell's text are not part of it, but the first line's indent is.
        text = self.line.rest if self.body is None else re.sub(r"\A\s*\n", "", self.body).rstrip()
        if not text:
            raise PromptError("There is no prompt. Write one below the %% line, or after a single % on the same line.")
        known = {option.flag for option in self.line.options} | {"-o"}
        if late := next((word for word in self.line.rest.split()[1:] if word in known), None):
            self.out.notice(f"{late} stands in the text, so it is not read as a flag. Flags come first.")
        self.pictures.extend(pictures_of(flags["image"], "--image") if "image" in flags else [])
        lead = "".join(map(mark_of, self.pictures))
        with collecting(self.pictures if any(option.name == "image" for option in self.line.options) else None):
            return flags, lead + (pictures_first(self.fields.fill(text)) if fills and "each" not in flags else text)

    def file(self) -> Path:
        if not (name := self.line.argument(self.fields)):
            raise SettingError("There is no file name. Give one, such as talk.llm.")
        return Path(name)


def as_magic(action: Callable[[Invocation], object], state: NotebookState) -> Callable[..., object]:
    """Wrap an action with what all magics share: flags, help, notices, and errors with no traceback."""
    command = COMMANDS[action.__name__]

    def magic(line: str, cell: str | None = None, local_ns: Mapping[str, Any] | None = None) -> object:
        state.magics_run.add(action.__name__)
        out = CellReporter(state.shell)
        fields = Fields(ChainMap(dict(local_ns or {}), state.shell.user_ns))
        try:
            with reporting_to(out):
                takes_rest = command.takes == "text" and cell is None
                parsed = split_line(line, command.options, takes_rest, takes_code=command.takes == "code")
                if parsed.wants_help:
                    out.say(command.help)
                    return None
                return action(Invocation(state, parsed, cell, fields, out))
        except (LLMError, KeyboardInterrupt) as error:
            shorten_traceback(error)
            raise

    magic.__name__, magic.__doc__ = action.__name__, command.help
    wrapped: Callable[..., object] = no_var_expand(needs_local_scope(magic))
    return wrapped


def shorten_traceback(error: BaseException) -> None:
    """IPython shows these lines in place of a traceback, and the cell still counts as failed."""
    sys.stdout.flush()
    if isinstance(error, LLMError):
        line = fitted(InteractiveShell.instance(), printable(f"{type(error).__name__}: {error}"))
        error._render_traceback_ = lambda: [line]  # type: ignore[method-assign]
    else:
        interrupts.show_briefly(error)
