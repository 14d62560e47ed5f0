"""Reading a schema's fields from each of many texts, with a chat model."""

import json
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from jupyter_llm.api.batch import count_tokens
from jupyter_llm.api.model import Model
from jupyter_llm.api.rows import write_rows
from jupyter_llm.common.reporting import BufferedReporter, reporting_to
from jupyter_llm.common.row_results import EXAMPLE, RowError, RowResult
from jupyter_llm.common.texts import Texts
from jupyter_llm.errors import SettingError, one_line
from jupyter_llm.extraction.quoting import Fields, Quoted, Quoter, extraction_prompt
from jupyter_llm.retrieval.map_reduce import FOLD_ADVICE, room_for_text, with_room_to_answer
from jupyter_llm.runtime.scoring import ScoringPrompt
from jupyter_llm.schemas.column_types import ColumnType, as_cell, as_plain, from_cell, type_of
from jupyter_llm.schemas.json_schema import MissingField, read_schema
from jupyter_llm.schemas.structured_output import StructuredOutput


def fields_of(output: StructuredOutput) -> dict[str, ColumnType]:
    whole = output.schema or {}
    if not isinstance(fields := type_of(whole, whole), dict):
        raise SettingError('extract makes a column of each field, so its schema needs fields, as in "name, age int".')
    return fields


class Extractor:
    """A row's values are its fields in order. With `quotes`, each field's quote follows it."""

    def __init__(
        self,
        model: Model,
        schema: Any,
        output: StructuredOutput,
        examples: Sequence[tuple[str, list[Any]]],
        quotes: bool,
        in_parts: bool,
        instructions: str | None,
        settings: Mapping[str, Any],
    ) -> None:
        self._model, self._schema, self._quotes, self._in_parts = model, schema, quotes, in_parts
        self._fields = fields_of(output)
        self.examples = [(text, self._as_answer(at, cells)) for at, (text, cells) in enumerate(examples)]
        # The schema is told before the text, so that all rows share that prefix.
        self._task = " ".join(
            filter(None, ["Extract the fields from the text below.", output.instruction, instructions])
        )
        # Examples are earlier turns of the prompt, and a long row must not push them out.
        self.settings = {**({"overflow": "error"} if examples else {}), **settings, "schema": schema}
        if quotes or in_parts:
            self._quoter = Quoter(output.schema or {}, self.examples, instructions, self.settings)
        if quotes:
            self.settings = self._quoter.settings

    def prompt(self, row: Texts) -> ScoringPrompt:
        return self._quoter.prompt(row) if self._quotes else extraction_prompt(self._task, self.examples, row[0])

    def extract(self, rows: list[Texts]) -> list[RowResult]:
        results, known = self._read_in_parts(rows) if self._in_parts else self._read(rows), dict(self.examples)
        return [
            result._replace(warnings=(*result.warnings, EXAMPLE)) if text in known and not result.error else result
            for (text,), result in zip(rows, results, strict=True)
        ]

    def _read(self, rows: list[Texts]) -> list[RowResult]:
        if self._quotes:
            return self._from_quoted(self._quoter.read(self._model, [text for (text,) in rows], self.settings))
        results = write_rows(self._model, rows, self.prompt, self.settings, self._fields, "Extracting", FOLD_ADVICE)
        return [each._replace(values=each.values and list(each.values[0].values())) for each in results]

    def _read_in_parts(self, rows: list[Texts]) -> list[RowResult]:
        """Parts are always read with quotes, as only then can an answer say that its part lacks a field."""
        room = room_for_text(self._model, self.prompt, with_room_to_answer(self._model, self.settings))
        too_long = sorted(row for row in set(rows) if count_tokens(self._model, row[0]) > room)
        merged = self._from_quoted(self._quoter.read_in_parts(self._model, [text for (text,) in too_long]))
        results = dict(zip(too_long, merged, strict=True))
        others = iter(self._read([row for row in rows if row not in results]))
        return [results[row] if row in results else next(others) for row in rows]

    def _from_quoted(self, found: list[Quoted]) -> list[RowResult]:
        with reporting_to(BufferedReporter()):  # The caller has read the schema, and so has had its notices.
            parse = read_schema(self._schema)[1]
        return [self._checked(each, parse) for each in found]

    def _checked(self, quoted: Quoted, parse: Callable[[str], Any]) -> RowResult:
        if quoted.values is None:
            return RowResult(error=quoted.error)
        try:
            values = as_cell(as_plain(_validated(quoted.values, parse)), self._fields)
        except Exception as error:  # The user's own validators decide what they raise.
            message = f"The answer does not pass the schema's own checks: {one_line(error)}."
            return RowResult(error=RowError("bad answer", message))
        # A field's default is not what the text says, so it is left out.
        pairs = [[values[name] if name in quoted.values else None, quoted.quotes.get(name)] for name in self._fields]
        return RowResult([cell for pair in pairs for cell in (pair if self._quotes else pair[:1])], quoted.warnings)

    def _as_answer(self, position: int, cells: list[Any]) -> Fields:
        """An example's cells as the JSON values that the model would have to write."""
        answer = {}
        for (name, kind), cell in zip(self._fields.items(), cells, strict=True):
            try:
                answer[name] = from_cell(cell, kind)
            except (ValueError, OverflowError) as error:
                raise SettingError(f"Example {position} has a wrong {name}: {error}. Correct it.") from error
        return answer


def _validated(values: Fields, parse: Callable[[str], Any]) -> Any:
    """Any field may be absent. A class cannot be made without one that it requires, so the values then stay plain."""
    from pydantic import ValidationError

    try:
        return parse(json.dumps(values))
    except ValidationError as error:
        if any(each["type"] != "missing" for each in error.errors()):
            raise
    except MissingField:
        pass
    return values
