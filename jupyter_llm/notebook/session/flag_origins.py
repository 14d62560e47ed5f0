"""Which settings were typed in a cell and which came from variables, so that a saved notebook holds only the first."""

import ast
import re
from collections.abc import Container, Mapping
from contextlib import suppress
from typing import Any

from jupyter_llm.commands.flags import Line, Word
from jupyter_llm.errors import SettingError
from jupyter_llm.settings.declared import LOAD_OPTIONS, SETTINGS
from jupyter_llm.templating.fields import FIELD

_OPTIONS = SETTINGS | LOAD_OPTIONS
# These can spell any text. So can biases, by their token ids.
_TEXT_KINDS = ("text", "texts", "path", "schema", "biases")


class FlagOrigins:
    def __init__(self) -> None:
        self._fields: dict[tuple[str, int], list[str]] = {}
        """By a setting and its value: the words that it was filled from, or none if it was typed in full."""

    def note(self, line: Line, values: Mapping[str, Any], variables: Container[str], cell_source: str) -> None:
        for name in values.keys() & _OPTIONS.keys():
            given = (word for option, word in line.flags if option.name == name and isinstance(word, Word))
            words = [line.text[word.start : word.end] for word in given]
            # A line that a program passed to `run_line_magic` is not in its cell.
            if all(word in cell_source for word in words):
                named = (field["name"] for word in words for field in FIELD.finditer(word))
                is_filled = isinstance(values[name], type) or any(each in variables for each in named)
                self._fields[_key(name, values[name])] = words if is_filled else []

    def note_config(self, name: str, value: Any, cell_source: str) -> None:
        """A default has changed, perhaps by a `%config` line of the running cell."""
        for expression in reversed(re.findall(rf"%config\s+LLM\.{name}\s*=\s*(.*\S)", cell_source)):
            with suppress(ValueError, SyntaxError, SettingError):
                if SETTINGS[name].check(ast.literal_eval(expression)) == value:
                    self._fields[_key(name, value)] = []
                continue
            self._fields.setdefault(_key(name, value), [f"{{{expression}}}"])

    def unseen(self, values: Mapping[str, Any]) -> set[str]:
        """The names of those that came from a variable, and of any text that was not typed on a magic's line."""
        return {
            name
            for name, value in values.items()
            if value not in (None, []) and self._fields.get(_key(name, value), _is_text(name))
        }

    def fields_of(self, name: str, value: Any) -> list[str]:
        """The words, such as `{secret}`, that a text was filled from. A class goes by its name already."""
        is_shown = not _is_text(name) or isinstance(value, type) or value in (None, [])
        return [] if is_shown else self._fields.get(_key(name, value), [])


def _key(name: str, value: Any) -> tuple[str, int]:
    return name, hash(repr(value))


def _is_text(name: str) -> bool:
    return _OPTIONS[name].kind in _TEXT_KINDS and not _OPTIONS[name].choices
