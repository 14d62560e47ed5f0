"""Reading a schema's fields from each of many texts. A value comes from its text's words, unless it is inferred."""

import json
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from jupyter_llm.api.model import Model
from jupyter_llm.common.reporting import BufferedReporter, reporting_to
from jupyter_llm.common.row_results import EXAMPLE, RowError, RowResult, RowWarning, Warnings
from jupyter_llm.common.texts import Texts
from jupyter_llm.errors import SettingError, one_line
from jupyter_llm.extraction.conventions import Ambiguous, Conventions
from jupyter_llm.extraction.fields import fields_in
from jupyter_llm.extraction.finding import Finder, Findings, merged
from jupyter_llm.extraction.grounding import ground
from jupyter_llm.extraction.passage import Found, Passage
from jupyter_llm.extraction.writing import Drafter, Values, Writer, Written, schema_of
from jupyter_llm.pictures.marks import pictures_in
from jupyter_llm.pictures.picture import names_a_picture
from jupyter_llm.schemas.column_types import ColumnType, as_cell, as_plain, from_cell, type_of
from jupyter_llm.schemas.json_schema import MissingField, read_schema
from jupyter_llm.schemas.structured_output import StructuredOutput

PATH_ADVICE = (
    "Make each a Path, as with df[column].map(pathlib.Path), and the picture is read. "
    'To read the name itself, give a template such as "File: {column}".'
)
_LONGEST_QUOTE = 300


@dataclass(frozen=True)
class Task:
    schema: Any
    """As the user gave it."""
    output: StructuredOutput
    inferred: list[str]
    examples: Sequence[tuple[str, list[Any]]]
    quotes: bool
    in_parts: bool
    given: Conventions
    of_column: Conventions


def column_types(output: StructuredOutput) -> dict[str, ColumnType]:
    whole = output.schema or {}
    if not isinstance(types := type_of(whole, whole), dict):
        raise SettingError('extract makes a column of each field, so its schema needs fields, as in "name, age int".')
    return types


class Extractor:
    """A row's values are its fields in order. With `quotes`, each field's quote follows it."""

    def __init__(
        self, task: Task, models: Mapping[str, Model], instructions: str | None, settings: Mapping[str, Any]
    ) -> None:
        self._task, self._types = task, column_types(task.output)
        self._fields = fields_in(task.output.schema or {})
        self._inferred = [field for field in self._fields if field.name in task.inferred]
        grounded = [field for field in self._fields if field.name not in task.inferred]
        self.examples = [(text, self._as_answer(at, cells)) for at, (text, cells) in enumerate(task.examples)]
        self._finder = Finder(grounded, models, settings.get("cache", True)) if grounded else None
        self._whole = self._drafter = self._inferrer = None
        if chat := models.get("chat"):
            shared = self.examples, instructions, settings
            self._whole = Writer(chat, task.schema, task.output.instruction, *shared)
            if grounded:
                self._drafter = Drafter.of_fields(chat, schema_of(grounded, loose=True), *shared)
            if self._inferred:
                self._inferrer = Writer.of_fields(chat, schema_of(self._inferred), *shared)

    @property
    def writer(self) -> Writer | None:
        """The first that a text is given to."""
        return self._drafter or self._whole

    def extract(self, rows: list[Texts]) -> list[RowResult]:
        texts, known = [text for (text,) in rows], dict(self.examples)
        results = {
            row: RowResult(error=RowError("bad input", f"It is a picture's path, as text. {PATH_ADVICE}"))
            for row, text in enumerate(texts)
            if names_a_picture(text)
        }
        free = [row for row in self._unchecked(texts) if row not in results]
        results |= zip(free, self._written_freely([texts[row] for row in free]), strict=True)
        others = [row for row in range(len(texts)) if row not in results]
        results |= zip(others, self._found([texts[row] for row in others]) if others else (), strict=True)
        return [
            result._replace(warnings=(*result.warnings, EXAMPLE)) if text in known and not result.error else result
            for text, result in zip(texts, map(results.__getitem__, range(len(texts))), strict=True)
        ]

    def _unchecked(self, texts: list[str]) -> list[int]:
        """The rows whose every field the chat model writes at once. A picture has no text to check against."""
        if self._finder or not self._whole:
            return [row for row, text in enumerate(texts) if pictures_in(text)]
        long = self._whole.too_long(texts) if self._task.in_parts else ()
        return [row for row, text in enumerate(texts) if text not in long]

    def _written_freely(self, texts: list[str]) -> list[RowResult]:
        if self._whole is None:
            return [RowResult(error=RowError("bad input", "Load a chat model that reads pictures."))] * len(texts)
        return [
            RowResult(error=each.error) if each.error else self._as_cells(each.answers[0], Passage(text), {}, ())
            for text, each in zip(texts, self._whole.write(texts, in_parts=False), strict=True)
        ]

    def _found(self, texts: list[str]) -> list[RowResult]:
        task = self._task
        passages = [Passage(text, task.given, task.of_column) for text in texts]
        drafts = self._drafter.write(texts, task.in_parts) if self._drafter else None
        findings = self._finder.find(passages, drafts) if self._finder else [Findings({})] * len(texts)
        inferences = self._inferrer.write(texts, task.in_parts) if self._inferrer else [Written([])] * len(texts)
        validated = _validation(task.schema)
        return [self._checked(*each, validated) for each in zip(passages, findings, inferences, strict=True)]

    def _checked(
        self, passage: Passage, findings: Findings, inferred: Written, validated: Callable[[Values], Any]
    ) -> RowResult:
        if error := findings.error or inferred.error:
            return RowResult(error=error)
        warnings = findings.warnings
        for name, (_, _, doubt) in findings.found.items():
            if isinstance(doubt, Ambiguous):
                return RowResult(error=RowError("bad input", f"{name} {doubt}"))
            warnings += (RowWarning("incomplete", f"{name} {doubt}"),) if doubt else ()
        values = {name: each.value for name, each in findings.found.items()}
        values |= {field.name: merged(inferred, field, passage) for field in self._inferred}
        given = {field.name: values.get(field.name) for field in self._fields if field.is_nullable}
        given |= {name: value for name, value in values.items() if value is not None}
        try:
            checked = as_plain(validated(given))
        except Exception as error:  # The user's own validators decide what they raise.
            message = f"The answer does not pass the schema's own checks: {one_line(error)}."
            return RowResult(error=RowError("bad answer", message))
        # A field's default is not what the text says, so it is left out.
        kept = {name: checked.get(name) for name, value in values.items() if value is not None}
        return self._as_cells(kept, passage, findings.found, warnings)

    def _as_cells(self, values: Values, passage: Passage, found: dict[str, Found], warnings: Warnings) -> RowResult:
        try:
            cells = as_cell(values, self._types)
        except (ValueError, OverflowError) as misfit:
            return RowResult(error=RowError("bad answer", f"The answer does not fit its column: {misfit}."))
        if not self._task.quotes:
            return RowResult(list(cells.values()), warnings)
        found = found | {
            field.name: each for field in self._inferred if (each := ground(values.get(field.name), field, passage))
        }
        pairs = (
            (cell, None if cell is None else _quote(passage.text, found.get(name))) for name, cell in cells.items()
        )
        return RowResult([each for pair in pairs for each in pair], warnings)

    def _as_answer(self, position: int, cells: list[Any]) -> Values:
        """An example's cells as the JSON values that the model would have to write."""
        answer = {}
        for (name, kind), cell in zip(self._types.items(), cells, strict=True):
            try:
                answer[name] = from_cell(cell, kind)
            except (ValueError, OverflowError) as error:
                raise SettingError(f"Example {position} has a wrong {name}: {error}. Correct it.") from error
        return answer


def _quote(text: str, found: Found | None) -> str | None:
    """A list's quote runs from its first item to the last that is near it."""
    if found is None or not found.spans:
        return None
    start, end = min(found.spans)
    return text[start : max([end, *(last for _, last in found.spans if last - start <= _LONGEST_QUOTE)])]


def _validation(schema: Any) -> Callable[[Values], Any]:
    """Any field may be absent. If the schema's class cannot be made without it, the values stay plain."""
    from pydantic import ValidationError

    from jupyter_llm.schemas.python_types import with_nothing_required

    with reporting_to(BufferedReporter()):  # The caller has read the schema, and so has had its notices.
        parse, parse_partly = (read_schema(each)[1] for each in (schema, with_nothing_required(schema)))

    def validated(values: Values) -> Any:
        text = json.dumps(values, default=str)
        try:
            return parse(text)
        except MissingField:
            return values
        except ValidationError as error:
            if any(each["type"] != "missing" for each in error.errors()):
                raise
        try:
            return parse_partly(text)
        except Exception:  # The fields that are there have passed, so a validator needs one that is absent.
            return values

    return validated
