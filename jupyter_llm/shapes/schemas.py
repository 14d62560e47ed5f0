"""Any kind of schema as a JSON Schema, and as an outline that a small model can follow."""

import json
from collections.abc import Callable, Mapping
from typing import Any

from jupyter_llm.errors import SettingError, one_line
from jupyter_llm.shapes.short_schemas import read_short_schema

DEEPEST = 32
LARGEST = 200_000
"""Characters in a schema, a regex or a grammar."""
_NAMED_PARTS = ("properties", "$defs", "definitions", "patternProperties")
_PARTS = ("items", "additionalProperties", "anyOf", "oneOf", "prefixItems")
_BOUNDS = {"minimum": "from", "maximum": "up to", "minItems": "at least", "maxItems": "at most", "pattern": "matching"}


def read_schema(given: Any) -> tuple[dict[str, Any], Callable[[str], Any]]:
    """The JSON Schema, and what turns an answer into its value."""
    parse: Callable[[str], Any] = json.loads
    try:
        if isinstance(given, str):
            check_size(given, "schema")
            schema = json.loads(given) if given.lstrip().startswith("{") else read_short_schema(given)
        elif isinstance(given, Mapping):
            schema = dict(given)
        else:
            from pydantic import TypeAdapter

            adapter = TypeAdapter(given)
            schema, parse = adapter.json_schema(), adapter.validate_json
        _check_depth(schema, 2 * DEEPEST + 1)
        check_size(text := json.dumps(schema, allow_nan=False), "schema")
    except (ValueError, TypeError, NameError, RuntimeError) as error:
        raise SettingError(f"The schema cannot be read: {one_line(error, 200)}. Correct it.") from error
    if not schema.keys() & {"type", "properties", "$ref", "enum", "const", "anyOf", "oneOf", "allOf"}:
        raise SettingError('The schema has no "type", so it would allow anything. For fields, write "name, age int".')
    return _closed(json.loads(text)), parse


def check_size(text: str, noun: str) -> None:
    if len(text) > LARGEST:
        raise SettingError(f"The {noun} has {len(text):,} characters, and the limit is {LARGEST:,}. Simplify it.")


def _check_depth(value: object, left: int) -> None:
    if isinstance(value, dict | list):
        if left < 0:
            raise SettingError(f"The schema nests more than {DEEPEST} levels deep. Flatten it.")
        for each in value.values() if isinstance(value, dict) else value:
            _check_depth(each, left - 1)


def _closed(schema: Any) -> Any:
    """An object with named fields gets no others unless it asks for them, as a model would never stop adding some."""
    if isinstance(schema, list):
        return list(map(_closed, schema))
    if not isinstance(schema, dict):
        return schema
    closed = schema | {key: _closed(schema[key]) for key in _PARTS if key in schema}
    for key in (key for key in _NAMED_PARTS if isinstance(schema.get(key), dict)):
        closed[key] = {name: _closed(part) for name, part in schema[key].items()}
    if "properties" in schema and not schema.keys() & {"allOf", "anyOf", "oneOf", "$ref"}:
        closed = {"type": "object", "additionalProperties": False} | closed
    return closed


def resolved(schema: Any, root: dict[str, Any]) -> dict[str, Any]:
    """A part of a schema, with what its `$ref` names."""
    if not isinstance(schema, dict):
        return {}
    target: Any = root if str(schema.get("$ref")).startswith("#") else {}
    for step in str(schema.get("$ref")).split("/")[1:]:
        target = target.get(step) if isinstance(target, dict) else None
    return (target if isinstance(target, dict) else {}) | {key: value for key, value in schema.items() if key != "$ref"}


def outline(root: dict[str, Any]) -> str:
    """Such as {"name": string (in full), "tags": [string, …]}. Given a JSON Schema, small models copy it out."""
    shown: set[str] = set()

    def draw(part: Any) -> str:
        if isinstance(part, dict) and (name := part.get("$ref")):
            if name in shown:  # Once is enough, and a recursive one would never end.
                return f"{name.rpartition('/')[2].strip('#') or 'this shape'}, as above"
            shown.add(name)
        schema = resolved(part, root)
        notes = [f"{words} {schema[key]}" for key, words in _BOUNDS.items() if key in schema]
        notes += [" ".join(str(schema[key]).split()) for key in ("format", "description") if key in schema]
        return body(schema) + (f" ({'; '.join(notes)})" if notes else "")

    def body(schema: dict[str, Any]) -> str:
        if "enum" in schema or "const" in schema:
            return " or ".join(
                json.dumps(each, ensure_ascii=False) for each in schema.get("enum", [schema.get("const")])
            )
        if "properties" in schema:
            fields = (
                f"{json.dumps(name, ensure_ascii=False)}: {draw(part)}" for name, part in schema["properties"].items()
            )
            return f"{{{', '.join(fields)}}}"
        if options := schema.get("anyOf") or schema.get("oneOf") or schema.get("allOf"):
            return (" and " if "allOf" in schema else " or ").join(map(draw, options))
        if schema.get("type") == "array":
            return f"[{', '.join(map(draw, schema.get('prefixItems', ()))) or draw(schema.get('items')) + ', ...'}]"
        kind = schema.get("type", "any value")
        return " or ".join(kind) if isinstance(kind, list) else str(kind)

    return draw(root)
