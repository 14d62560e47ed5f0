"""An answer with a value or null for each field, and then for each a quote from one text.

The quotes come last, as a small model that must quote first gets far fewer values right.
"""

import json
from typing import Any

from jupyter_llm.common.words import pieces
from jupyter_llm.schemas.json_schema import as_json, resolved
from jupyter_llm.schemas.structured_output import LENIENT, SPACING

QUOTE = "_quote"


def quoted_schema(schema: dict[str, Any]) -> dict[str, Any]:
    """The schema of the answer, which is the same for every text."""
    moved = _under_defs(schema)
    values = {name: _nullable(part) for name, part in _fields_of(moved).items()}
    fields = values | {name + QUOTE: _nullable({"type": "string"}) for name in values}
    return {"type": "object", "properties": fields, "required": list(fields), "$defs": {"given": moved}}


def quoted_grammar(schema: dict[str, Any], text: str) -> str:
    """A Lark grammar for `quoted_schema`, in which each quote is a run of whole words of `text`."""
    moved = _under_defs(schema)
    steps, rules = [], []
    for number, (name, part) in enumerate(_fields_of(moved).items()):
        value = {"allOf": [part], "$defs": {"given": moved}, "x-guidance": SPACING | LENIENT}
        steps += [json.dumps(f"{', ' if number else '{'}{as_json(name)}: "), f'(value_{number} | "null")']
        rules.append(f"value_{number}: %json {json.dumps(value)}")
    for name in _fields_of(moved):
        steps += [json.dumps(f", {as_json(name + QUOTE)}: "), '(QUOTE | "null")']
    words = {"substring_chunks": [as_json(piece)[1:-1] for piece in pieces(text)]}
    rules += ['QUOTE: "\\"" WORDS "\\""', f"WORDS: %regex {json.dumps(words)}"]
    return "\n".join([f'start: {" ".join(steps)} "}}"', *rules])


def _nullable(part: Any) -> Any:
    if {"type": "null"} in part.get("anyOf", ()) if isinstance(part, dict) else True:
        return part
    return {"anyOf": [part, {"type": "null"}]}


def _fields_of(moved: dict[str, Any]) -> dict[str, Any]:
    fields: dict[str, Any] = resolved(moved, {"$defs": {"given": moved}})["properties"]
    return fields


def _under_defs(schema: Any) -> Any:
    """Rewrite the schema's references, so that it can be nested as the definition "given" of another schema."""
    if isinstance(schema, list):
        return list(map(_under_defs, schema))
    if not isinstance(schema, dict):
        return schema
    moved = {key: _under_defs(part) for key, part in schema.items() if key not in ("$id", "$schema")}
    if isinstance(reference := schema.get("$ref"), str) and reference.startswith("#"):
        moved["$ref"] = f"#/$defs/given{reference[1:]}"
    return moved
