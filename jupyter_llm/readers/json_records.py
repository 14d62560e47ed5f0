"""JSON and JSON Lines: each record is a part, with each value after its name as for a table's row."""

import json
import re
from collections.abc import Iterator
from pathlib import Path

from jupyter_llm.readers.part import Part
from jupyter_llm.readers.reading import Reading
from jupyter_llm.readers.text import plain_text

# An object becomes a tuple of pairs, which keeps a repeated name. A number stays as it was written.
_DECODER = json.JSONDecoder(object_pairs_hook=tuple, parse_float=str, parse_int=str, parse_constant=str, strict=False)
_ESCAPES = re.compile(r"\\\\|(?:\\u(?!00[0-7])[0-9a-fA-F]{4})+")


def read(file: Path, reading: Reading) -> list[Part]:
    return _by_values(plain_text(file, reading.encoding))


def read_lines(file: Path, reading: Reading) -> list[Part]:
    text = plain_text(file, reading.encoding)
    return _by_values(text) if re.match(r"\s*\[\s*\{", text) else _by_lines(text)


def unescaped(text: str) -> str:
    r"""JSON's own text, with "ü" for "\u00fc"."""
    return _ESCAPES.sub(lambda found: found[0] if found[0] == "\\\\" else _whole(json.loads(f'"{found[0]}"')), text)


def _by_values(text: str) -> list[Part]:
    try:
        value = _DECODER.decode(text)
    except json.JSONDecodeError as error:
        is_lines = error.msg == "Extra data" and "\n" not in text[: error.pos].strip()
        return _by_lines(text) if is_lines else [Part(unescaped(text))]
    # A list of texts has records too, but not one of numbers or single words.
    if isinstance(value, list) and any(isinstance(item, tuple | list) or " " in str(item) for item in value):
        return [Part(_text(item), number) for number, item in enumerate(value, 1)]
    return [Part(_text(value))]


def _by_lines(text: str) -> list[Part]:
    return [Part(_line(line), number) for number, line in enumerate(text.split("\n"), 1) if line.strip()]


def _line(line: str) -> str:
    """What is not valid JSON is still text to search."""
    try:
        return _text(_DECODER.decode(line))
    except json.JSONDecodeError:
        return unescaped(line)


def _text(value: object) -> str:
    return _whole("\n".join(_outline(value, "", "")).strip())


def _outline(value: object, label: str, indent: str) -> Iterator[str]:
    """Inner values are indented, and an empty line ends each record of a list, so that passages are cut there."""
    if isinstance(value, list) and not any(isinstance(item, tuple | list) for item in value):
        value = ", ".join(map(_scalar, value))
    if not isinstance(value, tuple | list):
        yield f"{indent}{label} {_scalar(value)}".rstrip() if label else indent + _scalar(value)
        return
    if label:
        yield indent + label
        indent += "  "
    for item in value:
        if isinstance(value, tuple):
            yield from _outline(item[1], f"{item[0]}:", indent)
        else:
            yield from [*_outline(item, "", indent), ""]


def _scalar(value: object) -> str:
    return value.strip() if isinstance(value, str) else json.dumps(value)


def _whole(text: str) -> str:
    """JSON may hold half of a surrogate pair, which cannot be saved or tokenized."""
    return text.encode(errors="replace").decode()
