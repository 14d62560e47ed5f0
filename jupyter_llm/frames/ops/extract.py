"""`extract`: a typed column for each field of a schema."""

import json
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from jupyter_llm.api.batch import count_tokens
from jupyter_llm.api.model import Model
from jupyter_llm.common.reporting import BufferedReporter, reporting_to
from jupyter_llm.errors import SettingError, one_line
from jupyter_llm.frames.column_types import ColumnType, as_cell, as_plain, from_cell
from jupyter_llm.frames.examples import read_examples
from jupyter_llm.frames.folding import FOLD_ADVICE, check_long, room_for_text, with_room_to_answer
from jupyter_llm.frames.inputs import RowReader, Texts
from jupyter_llm.frames.operation import RowResult
from jupyter_llm.frames.ops.generate import Generate
from jupyter_llm.frames.quoting import Fields, Quoted, Quoter, extraction_prompt
from jupyter_llm.labelling.hashes import describe_examples
from jupyter_llm.runtime.response import Response
from jupyter_llm.runtime.scoring import ScoringPrompt
from jupyter_llm.schemas.json_schema import MissingField, read_schema
from jupyter_llm.schemas.structured_output import json_output


class Extract(Generate):
    label = "Extracting"
    advice_if_too_long = FOLD_ADVICE

    def __init__(
        self,
        reader: RowReader,
        schema: Any,
        examples: Any,
        quotes: bool,
        long: str,
        into: str | None,
        keywords: Mapping[str, Any],
    ) -> None:
        if schema is None or keywords.get("tools"):
            raise SettingError('extract needs a schema, such as "name, age int", and calls no tools.')
        self._given_schema = schema
        self._quotes, self._folds = bool(quotes), check_long(long)
        self.reads_pictures = not self._quotes and not self._folds
        self._prefix = f"{into.removesuffix('_')}_" if into else ""
        with reporting_to(BufferedReporter()):  # The schema's notices come when it is read for the columns.
            shape = json_output(schema)
        # The shape is told before the text, so that all rows share the telling.
        task = f"Extract the fields from the text below. {shape.instruction}"
        super().__init__(reader, task, (into or "extract").removesuffix("_"), {**keywords, "schema": schema})
        self._examples = [
            (text, self._as_answer(position, values))
            for position, (text, values) in enumerate(read_examples(examples, reader, list(self._type)))
        ]
        if self._examples:  # They are earlier turns, which a long row must not push out.
            self.settings.setdefault("overflow", "error")
        if self._quotes or self._folds:
            shown = [(text, json.loads(answer)) for text, answer in self._examples]
            self._quoter = Quoter(self._schema or {}, shown, self.options.instructions, self.settings)
        if self._quotes:
            self.settings = self._quoter.settings

    def arguments(self) -> dict[str, Any]:
        own = ({"quotes": True} if self._quotes else {}) | ({"long": "fold"} if self._folds else {})
        return describe_examples(self._examples) | own

    def recorded_prompt(self, texts: Texts) -> ScoringPrompt:
        return ScoringPrompt(self.prompt(texts).messages[-1:], "")

    def process_rows(self, model: Model, rows: list[Texts]) -> list[RowResult]:
        if not self._quotes and not self._folds:
            return super().process_rows(model, rows)
        with reporting_to(BufferedReporter()):
            parse = read_schema(self._given_schema)[1]
        quoter, too_long = self._quoter, set[Texts]()
        if self._folds:
            room = room_for_text(model, self.prompt, with_room_to_answer(model, self.settings))
            too_long = {row for row in set(rows) if count_tokens(model, row[0]) > room}
        short, long = [row for row in rows if row not in too_long], sorted(too_long)
        if self._quotes:
            results = iter(
                [
                    self._from_quoted(each, parse)
                    for each in quoter.read(model, [text for (text,) in short], self.settings)
                ]
            )
        else:
            results = iter(super().process_rows(model, short))
        # Only an answer with quotes can say that a part does not give a field.
        folded = dict(zip(long, quoter.read_in_parts(model, [text for (text,) in long]), strict=True))
        return [self._from_quoted(folded[row], parse) if row in folded else next(results) for row in rows]

    def make_way_for(self, columns: list[Any]) -> None:
        """Beside an `extract` of other fields, its error column is named after its first field."""
        fields = [name for name, _ in self.outputs[:-1]]
        own = f"{self.error_column.removesuffix('error')}{fields[0].removeprefix(self._prefix)}_error"
        if own in columns or (self.error_column in columns and not set(fields) & set(columns)):
            self.error_column, self.outputs[-1] = own, (own, "string")

    def prompt(self, texts: Texts) -> ScoringPrompt:
        if self._quotes:
            return self._quoter.prompt(texts)
        return extraction_prompt(self.with_instructions(self._task), self._examples, texts[0])

    def _as_answer(self, position: int, values: list[Any]) -> str:
        """As the model would have to write it."""
        answer = {}
        for (name, kind), value in zip(self._type.items(), values, strict=True):
            try:
                answer[name] = from_cell(value, kind)
            except (ValueError, OverflowError) as error:
                raise SettingError(f"Example {position} has a wrong {name}: {error}. Correct it.") from error
        return json.dumps(answer, ensure_ascii=False)

    def _outputs(self, into: str) -> list[tuple[str, ColumnType]]:
        if not isinstance(self._type, dict):
            raise SettingError(
                'extract makes a column of each field, so its schema needs fields, as in "name, age int".'
            )
        outputs: list[tuple[str, ColumnType]] = []
        for name, kind in self._type.items():
            outputs.append((self._prefix + name, kind))
            if self._quotes:
                outputs.append((f"{self._prefix}{name}_quote", "string"))
        return outputs

    def _values(self, response: Response) -> Sequence[Any]:
        return list(super()._values(response)[0].values())

    def _from_quoted(self, found: Quoted, parse: Callable[[str], Any]) -> RowResult:
        if found.values is None:
            return RowResult(None, found.error)
        try:
            values = as_cell(as_plain(_validated(found.values, parse)), self._type)
        except Exception as error:  # The user's own validators decide what they raise.
            return RowResult(None, f"The answer does not pass the schema's own checks: {one_line(error)}.")
        # A default is not what the text says.
        cells = [[values[name] if name in found.values else None, found.quotes.get(name)] for name in self._type]
        return RowResult([cell for pair in cells for cell in (pair if self._quotes else pair[:1])], found.error)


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
