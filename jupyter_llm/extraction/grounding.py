"""Keeping only those parts of a chat model's lists and objects that the text gives."""

from typing import Any

from jupyter_llm.extraction.fields import Field
from jupyter_llm.extraction.judging import judge_by_wording, sentence_that_says
from jupyter_llm.extraction.passage import Found, Passage, Span


def ground(proposed: Any, field: Field, passage: Passage, taken: set[Span] | None = None) -> Found | None:
    """None if the text gives no part of it. The words at `taken` have already given another item of the same list."""
    if proposed is None:
        return None
    if isinstance(proposed, list):
        return _list(proposed, field, passage)
    if isinstance(proposed, dict):
        return _object(proposed, field, passage)
    if field.kind == "compound":
        field = field.inner({"anyOf": [each for each in field.options if field.inner(each).kind != "compound"]})
    if field.kind == "boolean":
        return judge_by_wording(field, passage, proposed)
    if field.kind == "choice":
        sentence = sentence_that_says(passage, field, proposed)
        return Found(proposed, (sentence,)) if sentence else None
    free = (span for span in passage.places(proposed, field.kind) if span not in (taken or ()))
    return next(filter(None, (passage.value_at(span, field) for span in free)), None)


def _list(proposed: list[Any], field: Field, passage: Passage) -> Found | None:
    schema = next((each for each in field.options if each.get("type") == "array"), {})
    fixed, items, taken = schema.get("prefixItems", ()), list[Found](), set[Span]()
    for at, item in enumerate(proposed):
        inner = field.inner(fixed[at] if at < len(fixed) else schema.get("items", {}))
        found = ground(item, inner, passage, taken)
        if found is None and at < len(fixed):
            return None
        is_set = inner.kind in ("text", "choice", "email", "url") or schema.get("uniqueItems")
        if found and not (found in items or (is_set and not fixed and found.value in (each.value for each in items))):
            items.append(found)
            taken.update(found.spans)
    values = [each.value for each in items if each.value is not None]
    return _joined(values if len(values) >= schema.get("minItems", 1) else None, items)


def _object(proposed: dict[str, Any], field: Field, passage: Passage) -> Found | None:
    schema = max(field.options, key=lambda option: _likeness(proposed, option, field), default={})
    values, parts, taken = {}, list[Found](), set[Span]()
    for name, value in proposed.items():
        if name in schema.get("properties", ()):
            inner = field.inner(schema["properties"][name], name)
        elif passage.places(name, "text"):  # A mapping's key must stand in the text too.
            inner = field.inner(schema.get("additionalProperties"), name)
        else:
            continue
        if len(inner.choices) == 1 and not inner.is_nullable:  # It only tells which of several classes this is.
            values[name] = inner.choices[0]
            continue
        found = ground(value, inner, passage, taken)
        if found:
            parts.append(found)
            taken.update(found.spans)
        if (found and found.value is not None) or inner.is_nullable:
            values[name] = found and found.value
    return _joined(values if any(each.value is not None for each in parts) else None, parts)


def _likeness(proposed: dict[str, Any], option: dict[str, Any], field: Field) -> int:
    """How well one of a union's schemas describes the object."""
    known = [field.inner(part, name) for name, part in option.get("properties", {}).items() if name in proposed]
    return (option.get("type") == "object") + sum(1 + (proposed[each.name] in each.choices) for each in known)


def _joined(value: Any, parts: list[Found]) -> Found | None:
    doubt = next((each.doubt for each in parts if each.doubt), None)
    return Found(value, tuple(span for each in parts for span in each.spans), doubt) if value or doubt else None
