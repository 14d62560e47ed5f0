"""Filling `{fields}` from the notebook's variables: once, and by attribute and index look-up alone."""

import itertools
import os
import re
import unicodedata
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

from jupyter_llm.common.reporting import reporter
from jupyter_llm.errors import LLMError, PromptError, SettingError, did_you_mean, one_line
from jupyter_llm.templating.braces import openings
from jupyter_llm.templating.expressions import expressions_in
from jupyter_llm.templating.values import as_text, described

# Vowel signs, which Python's names may hold and `\w` leaves out.
_MARKS = "".join(each for each in map(chr, range(0x300, 0x1E00)) if unicodedata.category(each) in ("Mn", "Mc"))
_NAME = rf"[^\W\d][\w{_MARKS}]*"
_KEY = rf"""-?[0-9]{{1,18}}|"[^"\n]*"|'[^'\n]*'|{_NAME}"""
_STEP = re.compile(rf"\.(?P<attribute>{_NAME})|\[(?P<key>{_KEY})\]")
# Python's format specs, less those that begin with a space: `{x: 1}` is somebody's JavaScript.
_SPEC = (
    r"csv|all|%[a-zA-Z-][^{}\n]*"
    r"|(?=[^ }])(?:[^{}\n]?[<>=^])?[-+]?#?[0-9]{0,3}[,_]?(?:\.[0-9]{1,3})?[bcdeEfFgGnosxX%]?"
)


def field_pattern(names: str) -> re.Pattern[str]:
    return re.compile(
        rf"\{{(?P<name>{names})(?P<steps>(?:\.{_NAME}|\[(?:{_KEY})\])*)"
        rf"(?:!(?P<conversion>[rsa]))?(?::(?P<spec>{_SPEC}))?\}}"
    )


FIELD = field_pattern(_NAME)


class Fields:
    def __init__(self, namespace: Mapping[str, Any]) -> None:
        self.namespace = namespace

    def fill(self, text: str, is_path: bool = False) -> str:
        """In a path, a `Path` stands for its name and not for its file's text, and nothing is LaTeX."""
        parts, unknown = self.split(text, is_path)
        self._report_unknown(unknown)
        self._report_expressions(text, is_path)
        return str(parts[0])

    def split(
        self, text: str, is_path: bool = False, later: re.Pattern[str] = FIELD
    ) -> tuple[list[str | re.Match[str]], list[str]]:
        """Filled text by turns with the fields that match `later`, and the names that nothing fills."""
        if not FIELD.search(text) and not later.search(text):  # Megabytes of JSON need no walk from brace to brace.
            return [text], []
        parts: list[str | re.Match[str]] = []
        filled: list[str] = []
        unknown: list[str] = []
        descriptions: dict[str, str] = {}
        copied = skip_to = 0
        for start in openings(text, is_path):
            if start < skip_to:
                continue
            doubled = later.match(text, start + 1) or FIELD.match(text, start + 1)
            if doubled and text.startswith("}", doubled.end()):
                filling, skip_to = doubled[0], doubled.end() + 1
            elif later is not FIELD and (field := later.match(text, start)):
                parts += ["".join([*filled, text[copied:start]]), field]
                filled, copied, skip_to = [], field.end(), field.end()
                continue
            elif (field := FIELD.match(text, start)) and field["name"] in self.namespace:
                if later is not FIELD:
                    _refuse_keys_from_rows(field, later)
                filling = self.text_of(field, is_path) if is_path else self._filling(field, descriptions)
                skip_to = field.end()
            else:
                unknown += [field["name"]] if field else []
                continue
            filled += [text[copied:start], filling]
            copied = skip_to
        first, *rest = [*parts, "".join([*filled, text[copied:]])]
        return ["\n\n".join([*descriptions.values(), str(first)]), *rest], list(dict.fromkeys(unknown))

    def _filling(self, field: re.Match[str], descriptions: dict[str, str]) -> str:
        """A table or an array inside a sentence leaves its name there, and its description goes before the text."""
        name, text = field["name"] + field["steps"], field.string
        if field["spec"] or field["conversion"]:
            return self.text_of(field)
        if name in descriptions:
            return name
        value = self.value_of(field)
        with _explaining(field):
            found = described(value, name, text)
            if found is None:
                return as_text(value, "", name)
        before, after = text[: field.start()].rpartition("\n")[2], text[field.end() :].partition("\n")[0]
        if not (before + after).strip():
            return found
        descriptions[name] = found
        return name

    def lone_field(self, word: str) -> re.Match[str] | None:
        """The field of a word that stands for an object itself, as in `--stop {endings}`."""
        field = FIELD.fullmatch(word)
        is_plain = field and field["name"] in self.namespace and not field["spec"] and not field["conversion"]
        return field if is_plain else None

    def value_of(self, field: re.Match[str]) -> Any:
        value = self.namespace[field["name"]]
        with _explaining(field):
            for step in _STEP.finditer(field["steps"]):
                value = getattr(value, step["attribute"]) if step["attribute"] else value[self._key(step["key"])]
        return value

    def evaluate(self, expression: str) -> Any:
        """The value of Python that the user typed after a flag. No prompt's text ever comes here."""
        if field := self.lone_field(expression):
            return self.value_of(field)
        try:
            return eval(expression, dict(self.namespace))
        except LLMError:
            raise
        except Exception as error:
            hint = did_you_mean(error.name or "", self.public_names()) if isinstance(error, NameError) else ""
            cause = f"{type(error).__name__}: {one_line(error, 120)}"
            raise SettingError(
                f"Cannot evaluate {expression}: {cause}. {hint or 'Try it in a cell of its own.'}"
            ) from error

    def public_names(self) -> list[str]:
        return [name for name in self.namespace if isinstance(name, str) and not name.startswith("_")]

    def _key(self, key: str) -> Any:
        if key[0] in "\"'":
            return key[1:-1]
        if key.lstrip("-").isdigit():
            return int(key)
        # `{rows[i]}` as in an f-string, or else `{row[title]}` as in str.format.
        variable = self.namespace.get(key)
        return variable if isinstance(variable, str) or hasattr(variable, "__index__") else key

    def text_of(self, field: re.Match[str], is_path: bool = False) -> str:
        value = self.value_of(field)
        if is_path and isinstance(value, os.PathLike):
            value = os.fspath(value)
        with _explaining(field):
            if field["conversion"]:
                value = {"r": repr, "s": str, "a": ascii}[field["conversion"]](value)
            return as_text(value, field["spec"] or "", field["name"] + field["steps"])

    def _report_unknown(self, names: list[str]) -> None:
        if names:
            hint = did_you_mean(names[0], self.public_names(), "Double the braces if that is meant.")
            fields = _listed([f"{{{name}}}" for name in names])
            reporter().notice(f"There is no variable for {fields}, so it stays as typed. {hint}")

    def _report_expressions(self, text: str, is_path: bool) -> None:
        found = list(expressions_in(text, self.namespace, FIELD))
        starts = set(openings(text, is_path)) if found else ()
        if typed := {braces[0]: expression for braces, expression in found if braces.start() in starts}:
            first, expression = next(iter(typed.items()))
            name = next(f"value{n or ''}" for n in itertools.count() if f"value{n or ''}" not in self.namespace)
            reporter().notice(
                f"Nothing in braces is computed, so {_listed(list(typed))} {'stays' if len(typed) == 1 else 'stay'} "
                f"as typed. To send a value, run `{name} = {expression}` first, "
                f"and write {first.replace(expression, name, 1)}."
            )


def _listed(fields: list[str]) -> str:
    return ", ".join(fields[:5]) + (", …" if len(fields) > 5 else "")


def _refuse_keys_from_rows(field: re.Match[str], columns: re.Pattern[str]) -> None:
    """The field is filled once, so every row would get the same value."""
    for key in (step["key"] for step in _STEP.finditer(field["steps"])):
        if key and key.isidentifier() and columns.fullmatch(f"{{{key}}}"):
            raise PromptError(
                f"{field[0]} is filled once, so it cannot use each row's {key}. "
                f'Make a column of those values first, or write ["{key}"] for that very key.'
            )


@contextmanager
def _explaining(field: re.Match[str]) -> Iterator[None]:
    try:
        yield
    except LLMError:
        raise
    except Exception as error:  # The user's own objects decide what a look-up or a conversion raises.
        raise PromptError(
            f"Cannot fill {field[0]}: {type(error).__name__}: {one_line(error, 120)}. "
            "Correct it, or double its braces to keep it as text."
        ) from error
