"""Reading a schema such as "name, age int, tags list"."""

from typing import Any

import regex

from jupyter_llm.common.reporting import reporter
from jupyter_llm.errors import SettingError, did_you_mean

_TYPES: dict[str, dict[str, Any]] = {
    **{name: {"type": "string"} for name in ("str", "string", "text")},
    **{name: {"type": "integer"} for name in ("int", "integer")},
    **{name: {"type": "number"} for name in ("float", "number")},
    **{name: {"type": "boolean"} for name in ("bool", "boolean")},
    "date": {"type": "string", "format": "date"},
}
_FIELD = regex.compile(r"(?P<name>[^\W\d]\w*)(?P<type>[\s?][^:]*)?(?::(?P<description>.*))?", regex.DOTALL)
_OPTIONAL = regex.compile(r"(.*?)\s*(?:\?|\|\s*(?:None|null))|Optional\[(.*)\]")
# What follows a colon is a type if it is written as Python's are, and otherwise a description.
_LIKE_A_TYPE = regex.compile(rf"(?:{'|'.join(_TYPES)}|list|\w+\[.*\]|\w+(?:\s*\|\s*\w+)+)\??")
_NEXT_FIELD = regex.compile(rf",(?=\s*\w+(?:(?: \S+)?\??:| {_LIKE_A_TYPE.pattern}\s*(?:,|$)))")
_EXAMPLE = '"name, age int?, tags list, size small|large, city: where they live"'


def read_short_schema(text: str) -> dict[str, Any]:
    """With a field on each line, descriptions may have commas."""
    properties: dict[str, Any] = {}
    description = ""
    for part in _parts(text):
        if description and part.isidentifier() and "\n" not in text.strip():
            reporter().notice(f"{part} is read as a field of its own. Write {part} str, or put each field on a line.")
        field = _FIELD.fullmatch(part.strip())
        if field is None:
            raise SettingError(f"The schema's {part!r} is not a field. Write fields as in {_EXAMPLE}.")
        if field["name"] in properties:
            raise SettingError(f"The schema has {field['name']} twice. Keep one.")
        kind, description = (field["type"] or "").strip(), (field["description"] or "").strip()
        if kind.rstrip("?") == "number":
            reporter().notice(
                f"{field['name']} number is read as a field named {field['name']} that holds a number, with no leading "
                f"zeros. For text, write {field['name']}_number; if a number is meant, write {field['name']} float."
            )
        first, _, rest = description.partition(":")
        if not kind and _LIKE_A_TYPE.fullmatch(first.strip()):
            kind, description = first.strip(), rest.strip()
        optional = _OPTIONAL.fullmatch(kind)
        schema = _type((optional[1] or optional[2] if optional else kind) or "str")
        schema = {"anyOf": [schema, {"type": "null"}]} if optional else schema
        properties[field["name"]] = schema | ({"description": description} if description else {})
    if not properties:
        raise SettingError(f"The schema has no fields. Write some, as in {_EXAMPLE}.")
    return {"type": "object", "properties": properties, "required": list(properties)}


def _parts(text: str) -> list[str]:
    lines = text.strip().split("\n")
    split = (_NEXT_FIELD.split(line) if len(lines) > 1 and ":" in line else line.split(",") for line in lines)
    return [field for parts in split for part in parts if (field := part.strip(" \t\r,"))]


def _type(name: str) -> dict[str, Any]:
    if listed := regex.fullmatch(r"list(?:\[([^\[\]]+)\])?", name):
        return {"type": "array", "items": _type((listed[1] or "str").strip())}
    values = [value.strip() for value in name.split("|")]
    if len(values) > 1 and set(values) <= {*_TYPES, "None", "null"}:
        raise SettingError(f"A field has one type, not {name}. Choose one, or use a Pydantic model.")
    if len(values) > 1 and all(values):
        return {"type": "string", "enum": list(dict.fromkeys(values))}
    if name not in _TYPES:
        hint = did_you_mean(
            name, [*_TYPES, "list"], "A name is one word, and a type is str, int, float, bool, date or list."
        )
        raise SettingError(f"The schema has no type {name!r}. {hint}")
    return _TYPES[name]
