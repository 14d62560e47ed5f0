"""Converting a Python type to a JSON Schema for the model, and to a parser for its answers."""

import copy
import functools
import json
import operator
import types
import typing
from collections.abc import Callable
from typing import Any

import typing_extensions
from pydantic import BaseModel, TypeAdapter, create_model
from pydantic.json_schema import GenerateJsonSchema

from jupyter_llm.schemas.formats import DECIMAL, clock_schema

_DIGITS_OF_A_FLOAT = 15


def read_type(given: Any) -> tuple[dict[str, Any], Callable[[str], Any]]:
    adapter = TypeAdapter(_portable(given))
    schema = adapter.json_schema(schema_generator=_Schemas)
    if f'"format": "{DECIMAL}"' not in json.dumps(schema):
        return schema, adapter.validate_json
    return schema, lambda text: adapter.validate_json(json.dumps(json.loads(text, parse_float=_with_all_digits)))


def with_nothing_required(given: Any) -> Any:
    """A subclass of a Pydantic model that may lack any field, and keeps its validators. Other types stay the same."""
    if not (isinstance(given, type) and issubclass(given, BaseModel)):
        return given
    fields: dict[str, Any] = {}
    for name, field in given.model_fields.items():
        if field.is_required():
            optional = copy.copy(field)
            optional.default, optional.validate_default = None, False
            fields[name] = (field.annotation, optional)
    return create_model(given.__name__, __base__=given, **fields)


def _with_all_digits(number: str) -> float | str:
    return float(number) if len(number) <= _DIGITS_OF_A_FLOAT else number


class _Schemas(GenerateJsonSchema):
    def decimal_schema(self, schema: Any) -> dict[str, Any]:
        """Allow only a number. Pydantic also allows a string, in which a model writes "$8.99"."""
        number: dict[str, Any] = super().decimal_schema(schema)["anyOf"][0]
        return number | {"format": DECIMAL}

    def time_schema(self, schema: Any) -> dict[str, Any]:
        return clock_schema(has_date=False, zone=schema.get("tz_constraint"))

    def datetime_schema(self, schema: Any) -> dict[str, Any]:
        return clock_schema(has_date=True, zone=schema.get("tz_constraint"))


def _portable(annotation: Any) -> Any:
    """Before Python 3.12, Pydantic takes only the `TypedDict` of `typing_extensions`."""
    if typing.is_typeddict(annotation) and not hasattr(typing, "TypeAliasType"):
        hints = typing.get_type_hints(annotation, include_extras=True)
        make: Any = typing_extensions.TypedDict
        rebuilt = make(annotation.__name__, {name: _portable(hint) for name, hint in hints.items()})
        rebuilt.__required_keys__, rebuilt.__doc__ = annotation.__required_keys__, annotation.__doc__
        return rebuilt
    origin, arguments = typing.get_origin(annotation), typing.get_args(annotation)
    portable = tuple(map(_portable, arguments))
    if all(map(operator.is_, portable, arguments)):
        return annotation
    if origin is types.UnionType:
        return functools.reduce(operator.or_, portable)
    return origin[portable if len(portable) > 1 else portable[0]]
