"""What the model is shown of a notebook, when it completes the code at a cursor."""

import re
import textwrap
from collections.abc import Mapping
from types import ModuleType
from typing import Any, TypedDict

from jupyter_llm.common.texts import shortened
from jupyter_llm.prompts.completion import CodeContext
from jupyter_llm.templating.descriptions import headline

# The body of any other cell magic, such as `%%llm` or `%%sql`, is not Python.
_OTHER_LANGUAGE = re.compile(r"\s*%%(?!(time|timeit|capture|prun)\s)")
# A line magic or a shell command, perhaps with an assignment before it.
_COMMAND = re.compile(r"\s*+([\w, ]+=\s*)?(%|!(?!=))")
_NAME = re.compile(r"(?<![\w.])[^\W\d]\w*")
# These are in characters. Recent variables are prefilled again for each new cell, so few of them are described.
_FOR_RECENT, _FOR_TYPED = 300, 600
_LONGEST_DESCRIPTION = 800
_MOST_MARKDOWN = 200


class Cell(TypedDict):
    type: str
    source: str


class Cursor(TypedDict):
    number: int
    """The extension's number for the request."""
    above: list[Cell]
    before: str
    after: str


def context_at(cursor: Cursor, variables: Mapping[str, Any]) -> CodeContext | None:
    """None where nothing is suggested: outside Python, and inside a word."""
    before, after = cursor["before"], cursor["after"]
    if _OTHER_LANGUAGE.match(before) or _COMMAND.match(before.rpartition("\n")[2]) or re.match(r"\w", after):
        return None
    above = "".join(f"{code}\n\n" for cell in cursor["above"] if (code := _as_python(cell)))
    return CodeContext(above, _described(variables, above, before), before, after)


def _as_python(cell: Cell) -> str:
    source = cell["source"].strip()
    if cell["type"] == "markdown":
        return textwrap.indent(source[:_MOST_MARKDOWN], "# ")
    if cell["type"] != "code" or _OTHER_LANGUAGE.match(source):
        return ""
    return "\n".join(line for line in source.split("\n") if not _COMMAND.match(line)).strip()


def _described(variables: Mapping[str, Any], above: str, before: str) -> str:
    """The variables that were used last come last, nearest to the cursor. A key can only add to them."""
    data = {name: value for name, value in variables.items() if not issubclass(type(value), ModuleType | type)}
    by_last_use = [name for name in dict.fromkeys(reversed([*data, *_NAME.findall(above)])) if name in data]
    recent = _comments(data, by_last_use, _FOR_RECENT)
    typed = _comments(data, [name for name in _NAME.findall(before) if name in data and name not in recent], _FOR_TYPED)
    return "".join([*reversed(recent.values()), *typed.values()])


def _comments(variables: Mapping[str, Any], names: list[str], length: int) -> dict[str, str]:
    """A comment for each of the first names, until they have that `length` together."""
    comments: dict[str, str] = {}
    for name in dict.fromkeys(names):
        if sum(map(len, comments.values())) >= length:
            break
        comments[name] = f"# {shortened(headline(variables[name], name), _LONGEST_DESCRIPTION)}\n"
    return comments
