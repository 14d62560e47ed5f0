"""The types of result columns, in terms that pandas, Polars and Spark all have."""

import datetime
import json
from typing import Any

from jupyter_llm.shapes.schemas import resolved

ColumnType = Any
"""One of the names in `_SCALARS`, "vector" or "json"; a list of one type; or a dict of fields to their types."""

_SCALARS = {"string": "string", "integer": "int", "number": "float", "boolean": "bool"}
_OF_PYTHON = {str: "string", int: "int", float: "float", bool: "bool"}


def type_of(part: Any, root: dict[str, Any], inside: tuple[str, ...] = ()) -> ColumnType:
    """A value that no one type can hold is kept as JSON text."""
    reference = part.get("$ref") if isinstance(part, dict) else None
    if reference in inside:
        return "json"
    schema, inside = resolved(part, root), (*inside, reference) if reference else inside
    if "enum" in schema or "const" in schema:
        values = schema.get("enum", [schema.get("const")])
        return _common([_OF_PYTHON.get(type(each), "json") for each in values if each is not None])
    options = schema.get("anyOf") or schema.get("oneOf")
    if isinstance(schema.get("type"), list):
        options = [schema | {"type": each} for each in schema["type"]]
    if options:
        return _common([type_of(each, root, inside) for each in options if resolved(each, root).get("type") != "null"])
    if schema.get("properties") and not schema.get("additionalProperties"):
        return {name: type_of(each, root, inside) for name, each in schema["properties"].items()}
    if schema.get("type") == "array" and "prefixItems" not in schema:
        return [type_of(schema.get("items"), root, inside)]
    return "date" if schema.get("format") == "date" else _SCALARS.get(str(schema.get("type")), "json")


def _common(types: list[ColumnType]) -> ColumnType:
    if types and all(each == types[0] for each in types):
        return types[0]
    return "float" if types and all(each in ("int", "float") for each in types) else "json"


def as_cell(value: Any, kind: ColumnType) -> Any:
    """A parsed JSON value as a column of that type holds it. ValueError if it cannot."""
    if value is None:
        return None
    if isinstance(kind, list):
        return [as_cell(each, kind[0]) for each in value]
    if isinstance(kind, dict):
        return {name: as_cell(value.get(name), each) for name, each in kind.items()}
    if kind == "int" and not -(2**63) <= value < 2**63:
        raise ValueError(f"{value} is too large for a column of whole numbers")
    convert: dict[str, Any] = {"float": float, "date": datetime.date.fromisoformat, "int": int}
    return json.dumps(value, ensure_ascii=False) if kind == "json" else convert.get(kind, lambda same: same)(value)
