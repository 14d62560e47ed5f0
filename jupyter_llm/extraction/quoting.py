"""Extracting fields together with the words that give each, so that a value can be checked or be absent."""

import json
from collections.abc import Mapping
from typing import Any, NamedTuple

from jupyter_llm.api.model import Model
from jupyter_llm.api.rows import error_of, map_rows
from jupyter_llm.common.row_results import RowError, RowWarning, Warnings
from jupyter_llm.common.texts import Texts
from jupyter_llm.errors import SettingError
from jupyter_llm.extraction.evidence import as_written, evidence_for
from jupyter_llm.prompts.messages import Message
from jupyter_llm.retrieval.map_reduce import parts_of, room_for_text, with_room_to_answer
from jupyter_llm.runtime.response import Response
from jupyter_llm.runtime.scoring import ScoringPrompt
from jupyter_llm.schemas.json_schema import resolved
from jupyter_llm.schemas.quoted import QUOTE, quoted_grammar, quoted_schema
from jupyter_llm.schemas.structured_output import json_output

Fields = dict[str, Any]

_TASK = (
    "Extract the fields from the text below. A field that the text does not give is null. "
    "Each quote is the words of the text that give its field."
)


class Quoted(NamedTuple):
    """The fields that the text gives. `values` is None if there is an error."""

    values: Fields | None
    quotes: dict[str, str]
    warnings: Warnings = ()
    error: RowError | None = None


class Quoter:
    def __init__(
        self,
        schema: dict[str, Any],
        examples: list[tuple[str, Fields]],
        instructions: str | None,
        given: Mapping[str, Any],
    ) -> None:
        if given.get("prefill"):
            raise SettingError("prefill does not apply where values are quoted. Leave it out.")
        self._schema, self._parts = schema, resolved(schema, schema)["properties"]
        self.settings = {"overflow": "error", **given, "schema": quoted_schema(schema)}
        told = json_output(self.settings["schema"]).instruction
        self._task = " ".join(filter(None, [_TASK, told, instructions]))
        self._examples = [(text, _with_quotes(text, values)) for text, values in examples]

    def prompt(self, texts: Texts) -> ScoringPrompt:
        return extraction_prompt(self._task, self._examples, texts[0])

    def read(self, model: Model, texts: list[str], settings: Mapping[str, Any]) -> list[Quoted]:
        return map_rows(
            model,
            [(text,) for text in texts],
            lambda row: self.prompt(row).messages,
            settings,
            "Extracting",
            self._checked,
            lambda row: quoted_grammar(self._schema, row[0]),
        )

    def read_in_parts(self, model: Model, texts: list[str]) -> list[Quoted]:
        settings = with_room_to_answer(model, self.settings)
        room = room_for_text(model, self.prompt, settings) if texts else 0
        parts = [parts_of(model, [text], room) for text in texts]
        found = iter(self.read(model, [part for each in parts for part in each], settings))
        return [_merged([next(found) for _ in each]) for each in parts]

    def _checked(self, row: Texts, response: Response) -> Quoted:
        """A value that no words of the text support is taken to be invented."""
        if error := error_of(response):
            return Quoted(None, {}, error=error)
        values, quotes = {}, {}
        for name, part in self._parts.items():
            value, quote = response.value[name], (response.value[name + QUOTE] or "").strip()
            if value is not None and (found := evidence_for(value, quote, row[0], part, self._schema)):
                values[name], quotes[name] = value, found
        return Quoted(values, quotes)


def extraction_prompt(task: str, examples: list[tuple[str, Fields]], text: str) -> ScoringPrompt:
    turns = []
    for shown, answer in examples:
        turns += [
            Message.of("user", f"{task}\n\nText: {shown}"),
            Message.of("assistant", json.dumps(answer, ensure_ascii=False)),
        ]
    return ScoringPrompt([*turns, Message.of("user", f"{task}\n\nText: {text}")], "")


def _with_quotes(text: str, values: Fields) -> Fields:
    """An example's quote is its value, or its whole text if the value does not stand there as written."""
    quotes = {name: None if value is None else as_written(value, text) or text for name, value in values.items()}
    return values | {name + QUOTE: quote for name, quote in quotes.items()}


def _merged(parts: list[Quoted]) -> Quoted:
    """Lists are joined, and for any other field the first part that gives it wins."""
    if error := next((part.error for part in parts if part.error), None):
        return Quoted(None, {}, error=error)
    values, quotes, disputed = Fields(), dict[str, str](), list[str]()
    for part in parts:
        for name, value in (part.values or {}).items():
            earlier = values.setdefault(name, value)
            quotes.setdefault(name, part.quotes[name])
            if isinstance(earlier, list) and isinstance(value, list):
                values[name] = earlier + [item for item in value if item not in earlier]
            elif earlier != value and name not in disputed:
                disputed.append(name)
    note = f"Parts of the text give different values, and the first is kept: {', '.join(disputed)}."
    return Quoted(values, quotes, (RowWarning("conflict", note),) if disputed else ())
