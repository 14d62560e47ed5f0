"""Declaring an option once: its checks, flag and help all come from the declaration."""

import dataclasses
import math
import numbers
import os
import re
import reprlib
import typing
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal

from jupyter_llm.errors import SettingError, did_you_mean

Kind = Literal["text", "texts", "path", "int", "float", "switch", "biases", "expression", "schema", "functions"]


@dataclass(frozen=True)
class Option:
    name: str
    kind: Kind
    help: str
    default: Any = None
    low: float = -math.inf
    high: float = math.inf
    choices: tuple[str, ...] = ()
    short: str = ""
    escapes: bool = False
    """Whether the flag reads `\\n` and `\\t`."""
    commas: bool = False
    """Whether the flag takes a list with commas."""
    repeats: bool = False
    """Whether an expression's flag may be given again, to make a list."""
    off: float | None = None
    """The value that does the same as leaving the option unset."""
    annotation: Any = None
    """The type that a Python call takes."""

    @property
    def flag(self) -> str:
        return "--" + self.name.replace("_", "-")

    def check(self, value: object, spelt: str = "") -> Any:
        """The value in its plain form. `spelt` is the name that an error uses."""
        checked = self._plain(value)
        if checked is None:
            raise self._refusal(value, spelt or self.name)
        return checked

    def parse(self, word: str) -> Any:
        """The value of a word typed after the flag."""
        if self.kind in ("int", "float"):
            try:
                number = self._plain(int(word) if self.kind == "int" else float(word))
            except ValueError:
                number = None
            if number is None:
                raise self._refusal(word, self.flag)
            return number
        if self.kind == "biases":
            pairs = [re.split("[=:]", pair) for pair in word.strip("{}").split(",")]
            try:
                return self.check({int(token): float(bias) for token, bias in pairs}, self.flag)
            except ValueError:
                raise self._refusal(word, self.flag) from None
        return self.check([each.strip() for each in word.split(",")] if self.commas else word, self.flag)

    def escape(self, text: str) -> str:
        return text.replace("\n", "\\n").replace("\t", "\\t") if self.escapes else text

    def unescape(self, word: str) -> str:
        return word.replace("\\n", "\n").replace("\\t", "\t") if self.escapes else word

    def combine(self, values: Sequence[Any]) -> Any:
        """One value from each time that the flag was given."""
        if len(values) == 1:
            return values[0]
        if self.repeats:
            return [each for value in values for each in (value if isinstance(value, list | tuple) else [value])]
        if self.kind in ("texts", "functions"):
            return [each for value in values for each in value or ()]
        if self.kind == "biases":
            return {token: bias for value in values for token, bias in (value or {}).items()}
        raise SettingError(f"{self.flag} is given twice. Keep one of them.")

    def describe(self) -> str:
        """What a right value is, as a phrase."""
        if self.choices:
            return "one of " + ", ".join(self.choices)
        if self.kind in ("int", "float"):
            noun = "a whole number" if self.kind == "int" else "a number"
            if self.high < math.inf:
                return f"{noun} from {self.low} to {self.high}"
            return f"{noun} of {self.low} or more" if self.low > -math.inf else noun
        return {
            "text": "text",
            "texts": "text that is not empty, or a list of such",
            "path": "a path",
            "biases": "token ids with their biases, as in {42: -5}, or 42=-5 on a flag",
            "switch": "True or False",
            "schema": 'a JSON Schema, a Pydantic model, a dataclass, or fields such as "name, age int"',
            "functions": "a list of functions",
            "expression": "a Python expression",
        }[self.kind]

    def _plain(self, value: object) -> Any:
        match self.kind:
            case "switch" if isinstance(value, bool):
                return value
            case "text" if isinstance(value, str):
                if not self.choices:
                    return value
                return next((choice for choice in self.choices if choice.lower() == value.lower()), None)
            case "path" if isinstance(value, str | os.PathLike):
                return os.fspath(value) or None
            case "texts":
                texts = [value] if isinstance(value, str) else value.tolist() if hasattr(value, "tolist") else value
                if isinstance(texts, list | tuple) and all(isinstance(text, str) and text for text in texts):
                    return list(texts)
            case "schema" if isinstance(value, str | Mapping | type) or typing.get_origin(value):
                return value
            case "functions":
                functions = list(value) if isinstance(value, list | tuple) else [value]
                return functions if all(map(callable, functions)) else None
            case "biases" if isinstance(value, Mapping):
                if all(_is_bias(token, bias) for token, bias in value.items()):
                    return {int(token): float(bias) for token, bias in value.items()}
            case "int" if isinstance(value, numbers.Integral) and not isinstance(value, bool):
                return int(value) if self.low <= int(value) <= self.high else None
            case "float" if isinstance(value, numbers.Real) and not isinstance(value, bool):
                if not isinstance(value, int) or value.bit_length() < 1000:
                    return float(value) if math.isfinite(value) and self.low <= float(value) <= self.high else None
        return None

    def _refusal(self, value: object, spelt: str) -> SettingError:
        hint = ""
        if isinstance(value, str):
            hint = did_you_mean(value, self.choices)
            if self.kind == "float" and re.fullmatch(r"-?\d*,\d+", value):
                hint = f"Did you mean {value.replace(',', '.')}?"
        return SettingError(f"{spelt} must be {self.describe()}, not {reprlib.repr(value)}. {hint}".strip())


def _is_bias(token: Any, bias: Any) -> bool:
    # JSON turns ids into text.
    is_id = isinstance(token, numbers.Integral | str) and bool(re.fullmatch("[0-9]{1,9}", str(token)))
    is_number: bool = isinstance(bias, numbers.Real)
    return is_id and is_number and bool(bias == -math.inf or abs(bias) < 1e30)


def declare(kind: Kind, default: Any, help: str, **details: Any) -> Any:
    """A dataclass field that is also an option."""
    metadata = {"kind": kind, "default": default, "help": help, **details}
    if isinstance(default, list):
        return dataclasses.field(default_factory=list, metadata=metadata)
    return dataclasses.field(default=default, metadata=metadata)


def options_of(declared: type) -> dict[str, Option]:
    fields = dataclasses.fields(declared)
    return {field.name: Option(field.name, annotation=_accepted(field), **field.metadata) for field in fields}


def _accepted(field: dataclasses.Field[Any]) -> Any:
    """A field's own type is that of the checked value, and some kinds are given in more forms."""
    if choices := field.metadata.get("choices"):
        return Literal[choices]
    wider = {"texts": str | Sequence[str], "path": str | os.PathLike[str], "functions": Sequence[Callable[..., Any]]}
    return wider.get(field.metadata["kind"], field.type)


def check_all(
    options: Mapping[str, Option], values: Mapping[str, object], noun: str, hint_for: Callable[[str], str]
) -> dict[str, Any]:
    """Checked values. None turns off an option that is off by default, and leaves any other unset."""
    checked: dict[str, Any] = {}
    for name, value in values.items():
        if name not in options:
            hint = hint_for(name) or did_you_mean(name, options, f"The {noun}s are {', '.join(options)}.")
            raise SettingError(f"There is no {noun} named {name}. {hint}")
        if value is not None:
            checked[name] = options[name].check(value)
        elif options[name].default is None:
            checked[name] = None
    return checked


def check_count(count: object, name: str) -> int:
    if not isinstance(count, numbers.Integral) or int(count) < 1:
        raise SettingError(f"{name} must be a whole number of 1 or more, not {count!r}.")
    return int(count)
