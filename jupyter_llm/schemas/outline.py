"""Describing a schema briefly for the prompt. A small model that is shown a JSON Schema copies it out."""

from typing import Any

from jupyter_llm.schemas.formats import TOLD_AS
from jupyter_llm.schemas.json_schema import as_json, resolved

_BOUNDS = {
    "minimum": "from {}",
    "exclusiveMinimum": "above {}",
    "maximum": "up to {}",
    "exclusiveMaximum": "below {}",
    "multipleOf": "a multiple of {}",
    "minItems": "at least {}",
    "maxItems": "at most {}",
    "minLength": "at least {} characters",
    "maxLength": "at most {} characters",
    "minProperties": "at least {} entries",
    "maxProperties": "at most {} entries",
    "pattern": "matching {}",
}


def outline(root: dict[str, Any]) -> str:
    """Return an outline such as {"name": string (in full), "tags": [string, ...]}."""
    shown: set[str] = set()

    def draw(part: Any) -> str:
        schema, name = resolved(part, root), part.get("$ref") if isinstance(part, dict) else None
        if not name:
            return body(schema) + _notes(schema)
        # A definition is shown once, unless it is an enum. A recursive one would otherwise never end.
        if name in shown and "enum" not in schema:
            return f"{name.rpartition('/')[2].strip('#') or 'this shape'}, as above{_notes(part)}"
        shown.add(name)
        return body(schema) + _notes(schema, resolved({"$ref": name}, root).get("description"))

    def body(schema: dict[str, Any]) -> str:
        if "enum" in schema or "const" in schema:
            return " or ".join(map(as_json, schema.get("enum", [schema.get("const")])))
        if fields := [f"{as_json(name)}: {draw(part)}" for name, part in schema.get("properties", {}).items()]:
            return f"{{{', '.join([*fields, *entries(schema)])}}}"
        if options := schema.get("anyOf") or schema.get("oneOf") or schema.get("allOf"):
            return (" and " if "allOf" in schema else " or ").join(map(draw, options))
        if schema.get("type") == "array":
            return f"[{', '.join(map(draw, schema.get('prefixItems', ()))) or draw(schema.get('items')) + ', ...'}]"
        if (others := entries(schema)) or "properties" in schema:
            return f"{{{', '.join(others)}}}"
        kind = schema.get("type", "any value")
        return " or ".join(kind) if isinstance(kind, list) else str(kind)

    def entries(schema: dict[str, Any]) -> list[str]:
        """Describe the entries of a mapping, whose keys the model chooses."""
        told = [f"key matching {key}: {draw(part)}" for key, part in schema.get("patternProperties", {}).items()]
        if isinstance(values := schema.get("additionalProperties"), dict):
            keys = schema.get("propertyNames")
            told.append(f"{draw({'type': 'string'} | keys) if isinstance(keys, dict) else 'string'}: {draw(values)}")
        return [*told, "..."] if told else []

    return draw(root)


def _notes(schema: dict[str, Any], of_its_type: str | None = None) -> str:
    if TOLD_AS in schema:
        notes = [schema[TOLD_AS]]
    else:
        notes = [words.format(schema[key]) for key, words in _BOUNDS.items() if key in schema]
    if schema.get("uniqueItems"):
        notes.append("no two the same")
    texts = dict.fromkeys([schema.get("format"), schema.get("description"), of_its_type])
    notes += [" ".join(str(text).split()) for text in texts if text]
    return f" ({'; '.join(notes)})" if notes else ""
