"""A schema's fields: what kind of value each holds, and what a model is asked about it."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal

import regex

from jupyter_llm.schemas.formats import TOLD_AS
from jupyter_llm.schemas.json_schema import DEEPEST, fits, resolved

Kind = Literal[
    "text", "email", "url", "integer", "number", "date", "time", "datetime", "duration", "boolean", "choice", "compound"
]
"""A compound is a list or an object."""

_OF_TYPE: dict[str, Kind] = {"integer": "integer", "number": "number", "boolean": "boolean"}
_OF_TYPE |= {"array": "compound", "object": "compound"}
_OF_FORMAT: dict[str, Kind] = {"date": "date", "time": "time", "date-time": "datetime", "duration": "duration"}
_OF_FORMAT |= {"email": "email", "uri": "url"}
_OF_NAME: dict[str, Kind] = {r"e ?mails?( address(es)?)?": "email", "urls?": "url"}
_BETWEEN_WORDS = regex.compile(r"[_\s-]+|(?<=\p{Ll})(?=\p{Lu})")


@dataclass(frozen=True)
class Field:
    name: str
    part: Any
    """Its part of the `root` schema."""
    root: dict[str, Any]

    @cached_property
    def options(self) -> list[dict[str, Any]]:
        """The schemas of which its value must fit one, null aside."""
        return [each for each in _alternatives(self.part, self.root) if each.get("type") != "null"]

    @cached_property
    def choices(self) -> list[Any]:
        listed = (each.get("enum", [each.get("const")]) for each in self.options)
        return [choice for choices in listed for choice in choices if choice is not None]

    @cached_property
    def kind(self) -> Kind:
        kinds = {_kind_of(each, self.words) for each in self.options}
        if len(kinds) == 1:
            return kinds.pop()
        return "compound" if "compound" in kinds else "number" if kinds == {"integer", "number"} else "text"

    @property
    def is_judged(self) -> bool:
        return self.kind in ("boolean", "choice")

    @property
    def is_nullable(self) -> bool:
        return self.accepts(None)

    @cached_property
    def words(self) -> str:
        """Its name as a phrase: "party size" for party_size or partySize."""
        return " ".join(_BETWEEN_WORDS.split(self.name)).strip().lower()

    @property
    def description(self) -> str:
        """Its own, and not that of its type."""
        return " ".join(str(self.part.get("description") or "").split()) if isinstance(self.part, dict) else ""

    def accepts(self, value: Any) -> bool:
        return fits(value, self.part, self.root)

    def inner(self, part: Any, name: str | None = None) -> "Field":
        """The field of an object's property, or with no `name`, of a list's items."""
        return Field(name or self.name, part, self.root)


def fields_in(schema: dict[str, Any]) -> list[Field]:
    return [Field(name, part, schema) for name, part in _whole(schema)["properties"].items()]


def required_in(schema: dict[str, Any]) -> list[str]:
    """The fields that may be neither absent nor null."""
    named = _whole(schema).get("required", ())
    return [field.name for field in fields_in(schema) if field.name in named and not field.is_nullable]


def _whole(schema: dict[str, Any]) -> dict[str, Any]:
    return Field("", schema, schema).options[0]


def _alternatives(part: Any, root: dict[str, Any], depth: int = 0) -> list[dict[str, Any]]:
    schema = resolved(part, root)
    options = schema.get("anyOf") or schema.get("oneOf") or (len(schema.get("allOf", ())) == 1 and schema["allOf"])
    if options and "properties" not in schema and depth < DEEPEST:
        return [each for option in options for each in _alternatives(option, root, depth + 1)]
    return [schema | {"type": each} for each in schema["type"]] if isinstance(schema.get("type"), list) else [schema]


def _kind_of(schema: dict[str, Any], name: str) -> Kind:
    if "enum" in schema or "const" in schema:
        return "choice"
    if TOLD_AS in schema:
        return "datetime" if schema[TOLD_AS].startswith("YYYY") else "time"
    named = (kind for ending, kind in _OF_NAME.items() if regex.search(rf"\b(?:{ending})$", name))
    return _OF_TYPE.get(str(schema.get("type"))) or _OF_FORMAT.get(str(schema.get("format"))) or next(named, "text")
