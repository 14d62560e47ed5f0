"""Describing a failed cell to a model: its code, the user's lines that led to the error, and its tables' columns."""

import inspect
import linecache
import re
import sysconfig
import textwrap
import traceback
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from types import FrameType
from typing import Any

from jupyter_llm.notebook.session.table_columns import describe_tables

# So that the prompt fits a small context.
_MOST_STEPS, _LONGEST_FUNCTION = 5, 2000
_LIBRARIES = (Path(sysconfig.get_path("stdlib")), Path(__file__).parents[2])


@dataclass(frozen=True)
class FailedCell:
    code: str
    error: BaseException

    def as_text(self) -> str:
        cause = "".join(traceback.format_exception_only(self.error)).strip()
        return f"This cell failed:\n```python\n{self.code.strip()}\n```\nThe error was: {cause}"

    def repair_prompt(self, namespace: Mapping[str, Any], hint: str = "") -> str:
        steps = _own_steps(self.error, namespace)
        cause = "".join(traceback.format_exception_only(self.error)).strip()
        # Tables in the failing lines come first, from the innermost out.
        places = [(step.line, step.variables) for step in reversed(steps)]
        places += [(step.source, step.variables) for step in reversed(steps)]
        tables = describe_tables([*places, (self.code, namespace)], re.findall(r"\w+", cause)[:20])
        sources = dict.fromkeys(step.source for step in steps if step.source and not _is_in(step.source, self.code))
        request = (
            "Say in one or two sentences what is wrong. Then give the whole corrected cell in one Python code block."
        )
        if sources:
            request += " If a function is at fault, define it again in that block."
        paragraphs = [
            f"This notebook cell failed:\n\n```python\n{self.code.strip()}\n```",
            *(f"It uses this function:\n\n```python\n{source}\n```" for source in sources),
            "\n".join([*(step.sentence for step in steps), f"The error was: {cause}"]),
            "\n".join(tables),
            hint and f"A hint: {hint}",
            request,
        ]
        return "\n\n".join(filter(None, paragraphs))


class _Step:
    """One of the user's own lines in a traceback."""

    def __init__(self, frame: FrameType, line: str) -> None:
        self.line, self._name = line, frame.f_code.co_name
        self.variables = {**frame.f_globals, **frame.f_locals}
        self._is_function = self._name.isidentifier()
        self.source = _source_of(frame) if self._is_function else ""

    @property
    def sentence(self) -> str:
        return f"Inside {self._name}, it failed at: {self.line}" if self._is_function else f"It failed at: {self.line}"


def _own_steps(error: BaseException, namespace: Mapping[str, Any]) -> list[_Step]:
    """The cell's line and the innermost ones, each once, however deep a recursion went."""
    found: dict[tuple[str, int], tuple[FrameType, str]] = {}
    for each in _chain(error):
        for frame, number in traceback.walk_tb(each.__traceback__):
            if frame.f_globals is namespace or _is_users_file(Path(frame.f_code.co_filename)):
                line = linecache.getline(frame.f_code.co_filename, number or 0).strip()
                if line and not line.startswith("get_ipython()"):
                    found[frame.f_code.co_filename, number] = frame, line
    lines = list(found.values())
    return [_Step(*each) for each in lines[:1] + lines[1:][1 - _MOST_STEPS :]]


def _chain(error: BaseException | None) -> Iterator[BaseException]:
    """A library that calls the user's function may raise an error of its own from that function's."""
    seen = set()
    while error is not None and id(error) not in seen:
        seen.add(id(error))
        yield error
        error = error.__cause__ if error.__suppress_context__ else error.__context__


def _is_users_file(file: Path) -> bool:
    is_installed = {"site-packages", "dist-packages"} & set(file.parts) or any(map(file.is_relative_to, _LIBRARIES))
    return file.is_absolute() and not is_installed


def _source_of(frame: FrameType) -> str:
    try:
        source = textwrap.dedent(inspect.getsource(frame.f_code)).rstrip()
    except Exception:  # Its file may have changed since, and inspect then fails in many ways.
        return ""
    return source if len(source) <= _LONGEST_FUNCTION else ""


def _is_in(source: str, cell: str) -> bool:
    return " ".join(source.split()) in " ".join(cell.split())
