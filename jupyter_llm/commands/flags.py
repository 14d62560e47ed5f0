"""Reading a magic's line. It is not a shell: backslashes and `$` are kept, and only quotes group words."""

import re
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any

from jupyter_llm.errors import SettingError, did_you_mean
from jupyter_llm.settings.declared import SETTINGS, is_template_text
from jupyter_llm.settings.old_names import hint_for
from jupyter_llm.settings.options import Option
from jupyter_llm.templating.fields import FIELD, Fields

_CLOSERS = {'"': '"”“', "“": '”"“', "”": '”"', "„": '“”"', "'": "'’", "‘": "’'"}
# A word processor turns two hyphens into a dash.
_FLAG = re.compile(r"((?:--?|[–—])[A-Za-z][\w-]*)(=|(?=\s|$))")
_BARE_WORD = re.compile(rf"(?:{FIELD.pattern}|\S)*")
_EXPRESSION_PART = re.compile(r""""(?:\\.|[^"\\])*"|'(?:\\.|[^'\\])*'|[][(){}\s]""")


@dataclass(frozen=True)
class Word:
    text: str
    start: int
    end: int


@dataclass
class Line:
    """A line that has been split into flags and words, with no field filled yet."""

    text: str
    options: Sequence[Option]
    flags: list[tuple[Option, Word | bool]] = field(default_factory=list)
    """A switch has True, and any `--no-` form has False."""
    words: list[Word] = field(default_factory=list)
    rest: str = ""
    wants_help: bool = False

    def values(self, fields: Fields, fills: bool = True) -> dict[str, Any]:
        """Each flag's checked value, with its fields filled if `fills`."""
        options = {option.name: option for option, _ in self.flags}
        return {
            name: option.combine([_value(option, word, fields, fills) for given, word in self.flags if given is option])
            for name, option in options.items()
        }

    def switched_on(self, name: str) -> bool:
        return any(option.name == name and word is True for option, word in self.flags)

    @property
    def code(self) -> str:
        """The words that are no flags, as one Python expression."""
        return " ".join(word.text for word in self.words)

    def argument(self, fields: Fields) -> str:
        """The words that are no flags, as one: a path may have spaces even without quotes."""
        if not self.words:
            return ""
        first, last = self.words[0], self.words[-1]
        text = first.text if first is last else self.text[first.start : last.end]
        if first is not last and text.split() != " ".join(word.text for word in self.words).split():
            raise SettingError(f"{last.text!r} is one word too many. Put quotes around a value with spaces.")
        return fields.fill(text, is_path=True)


def split_line(text: str, options: Sequence[Option], takes_rest: bool = False, takes_code: bool = False) -> Line:
    """With `takes_rest`, all from the first word that is no flag is kept as typed. Else words may be code."""
    spellings = _spellings(options)
    line, at = Line(text, options), _skip_space(text, 0)
    while at < len(text):
        flag = _FLAG.match(text, at)
        if flag and flag[1] in ("--help", "-h"):
            line.wants_help = True
            break
        if flag:
            at = _read_flag(line, flag, spellings)
        elif takes_rest:
            line.rest = re.sub(r"\A--(\s+|\Z)", "", text[at:])
            break
        elif text[at] == "#":
            break
        else:
            line.words.append((_read_expression if takes_code else _read_word)(text, at))
            at = line.words[-1].end
        at = _skip_space(text, at)
    return line


def unknown_flag(flag: str, known: Collection[str]) -> SettingError:
    nearest = "--" + flag.lstrip("-–—").replace("_", "-").lower()
    elsewhere = "" if nearest in known else hint_for(nearest[2:].replace("-", "_"), as_flag=True)
    return SettingError(
        f"There is no flag {flag}. {elsewhere or did_you_mean(nearest, known, '--help lists the flags.')}"
    )


def _spellings(options: Iterable[Option]) -> dict[str, tuple[Option, bool]]:
    spellings = {}
    for option in options:
        spellings[option.flag] = option, True
        if option.short:
            spellings[option.short] = option, True
        if option.kind == "switch" or (SETTINGS.get(option.name) is option and option.default in (None, [])):
            spellings["--no-" + option.flag[2:]] = option, False
    return spellings


def _read_flag(line: Line, flag: re.Match[str], spellings: dict[str, tuple[Option, bool]]) -> int:
    """Add one flag to the line, and return where it ends."""
    if flag[1] not in spellings:
        raise unknown_flag(flag[1], spellings)
    option, positive = spellings[flag[1]]
    if option.kind == "switch" or not positive:
        if flag[2]:
            raise SettingError(f"{flag[1]} takes no value. Write it alone.")
        line.flags.append((option, positive))
        return flag.end()
    start = flag.end() if flag[2] else _skip_space(line.text, flag.end())
    following = _FLAG.match(line.text, start)
    if not line.text[start : start + 1].strip() or (following and following[1] in spellings):
        raise SettingError(f"{flag[1]} needs a value: {option.describe()}.")
    word = (_read_expression if option.kind == "expression" else _read_word)(line.text, start)
    line.flags.append((option, word))
    return word.end


def _read_word(text: str, start: int) -> Word:
    if text[start] not in _CLOSERS:
        word = next(_BARE_WORD.finditer(text, start))
        return Word(word[0], start, word.end())
    # A quote closes only at the end of a word, so an apostrophe can stand inside single quotes.
    closer = re.compile(rf"[{_CLOSERS[text[start]]}](?=\s|$)").search(text, start + 1)
    if closer is None:
        raise SettingError(f"The quote in {text[start : start + 30]} is never closed. End it, before a space.")
    return Word(text[start + 1 : closer.start()], start, closer.end())


def _read_expression(text: str, start: int) -> Word:
    """Up to the first space outside brackets and quotes."""
    depth = 0
    for part in _EXPRESSION_PART.finditer(text, start):
        if part[0].isspace() and depth <= 0:
            return Word(text[start : part.start()], start, part.start())
        depth += (part[0] in "([{") - (part[0] in ")]}")
    return Word(text[start:], start, len(text))


def _value(option: Option, word: Word | bool, fields: Fields, fills: bool) -> Any:
    if isinstance(word, bool):
        return word if option.kind == "switch" else option.default
    return value_of_word(option, word.text, fields, fills)


def value_of_word(option: Option, text: str, fields: Fields, fills: bool) -> Any:
    if option.kind == "expression":
        return fields.evaluate(text)
    if fills and (lone := fields.lone_field(text)):
        value = fields.value_of(lone)
        if option.kind == "text" and value is not None:
            value = fields.fill(text)
        if option.name == "choices" and isinstance(value, str):
            return option.parse(value)
        return option.default if value is None else option.check(value, option.flag)
    if option.kind == "functions":
        return option.check([_function_named(name.strip(), fields) for name in text.split(",")], option.flag)
    if option.kind == "schema" and isinstance(fields.namespace.get(text), type):
        return fields.namespace[text]
    if option.kind == "schema" and re.fullmatch(r"[A-Z]\w*|\{\w+\}", text):
        raise SettingError(
            f"There is no class or variable named {text.strip('{}')}. For one field of that name, add its type."
        )
    if option.name == "choices" and fills and re.fullmatch(r"\{\w+\}", text):
        hint = did_you_mean(text[1:-1], fields.public_names(), "Define it first.")
        raise SettingError(f"There is no variable named {text[1:-1]} for --choices. {hint}")
    text = option.unescape(text)
    if option.name == "chat_template" and is_template_text(text):  # Its braces are Jinja's.
        return text
    return option.parse(fields.fill(text, is_path=option.kind == "path") if fills else text)


def _function_named(name: str, fields: Fields) -> Any:
    if (lone := fields.lone_field(f"{{{name}}}")) is None:
        known = [each for each, value in fields.namespace.items() if callable(value)]
        raise SettingError(f"There is no function named {name}. {did_you_mean(name, known, 'Define it first.')}")
    return fields.value_of(lone)


def _skip_space(text: str, at: int) -> int:
    return len(text) - len(text[at:].lstrip())
