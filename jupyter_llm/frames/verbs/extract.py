"""`extract`: a typed column for each field of a schema."""

import dataclasses
from typing import Any

from jupyter_llm.api import registry
from jupyter_llm.api.batch import count_tokens
from jupyter_llm.common.reporting import BufferedReporter, reporting_to
from jupyter_llm.common.row_results import EXAMPLE, RowError, RowResult
from jupyter_llm.common.texts import Texts
from jupyter_llm.errors import SettingError, one_line
from jupyter_llm.extraction.quoting import Fields, Quoted, Quoter, extraction_prompt
from jupyter_llm.extraction.validation import validated
from jupyter_llm.frames.pipeline.call import Call, ModelOrName, read_call
from jupyter_llm.frames.pipeline.column_types import ColumnType, as_cell, as_plain, from_cell, type_of
from jupyter_llm.frames.pipeline.examples import read_examples
from jupyter_llm.frames.pipeline.inputs import reader_of
from jupyter_llm.frames.pipeline.plan import Outputs, Plan
from jupyter_llm.frames.pipeline.writing import write_rows
from jupyter_llm.frames.run import run
from jupyter_llm.labelling.hashes import describe_examples
from jupyter_llm.retrieval.map_reduce import FOLD_ADVICE, check_long, room_for_text, with_room_to_answer
from jupyter_llm.runtime.scoring import ScoringPrompt
from jupyter_llm.schemas.json_schema import read_schema
from jupyter_llm.schemas.structured_output import json_output
from jupyter_llm.settings.declared import TABLE_OPTIONS, TABLE_SETTINGS
from jupyter_llm.settings.signatures import takes


@takes(TABLE_OPTIONS, TABLE_SETTINGS)
def extract(
    frame: Any,
    column: Any,
    schema: Any,
    *,
    examples: Any = None,
    quotes: bool = False,
    long: str = "error",
    into: str | None = None,
    model: ModelOrName = None,
    **settings: Any,
) -> Any:
    """Add a typed column for each field of a schema.

    Args:
        column: A column of texts, a list of columns, or a template such as "{subject}: {body}".
        schema: Fields such as "name, age int", a Pydantic model, a dataclass or a JSON Schema.
        examples: A frame with the column `text`, and a column for each field.
        quotes: Whether to add `<field>_quote`, with the row's own words for each value. Any field may then be null.
        long: A text that is too long for the context is its row's "error", or with "fold" is read in parts.
        into: A prefix for the columns' names.
        model: A model, or a loaded one's name; by default, the last chat model.
        **settings: The same for all rows.

    Example:
        >>> pd.DataFrame({"text": ["Ada is 36."]}).llm.extract("text", "age int", model=model).age.tolist()
        [36]
    """
    if schema is None or settings.get("tools"):
        raise SettingError('extract needs a schema, such as "name, age int", and calls no tools.')
    prefix = (into or "extract").removesuffix("_") if isinstance(into, str | None) else into
    call, in_parts = read_call("extract", frame, reader_of(frame, column), prefix, settings), check_long(long)
    output = json_output(schema)
    fields = type_of(output.schema, output.schema or {})
    if not isinstance(fields, dict):
        raise SettingError('extract makes a column of each field, so its schema needs fields, as in "name, age int".')
    shown = [
        (text, _as_answer(position, values, fields))
        for position, (text, values) in enumerate(read_examples(examples, call.reader, list(fields)))
    ]
    chat = registry.find(model, "chat")
    # Examples are earlier turns of the prompt, and a long row must not push them out.
    asked = {**({"overflow": "error"} if shown else {}), **call.settings, "schema": schema}
    quoter = Quoter(output.schema or {}, shown, call.options.instructions, asked) if quotes or in_parts else None
    # The schema is told before the text, so that all rows share that prefix.
    task = call.with_instructions(f"Extract the fields from the text below. {output.instruction}")

    def prompt(row: Texts) -> ScoringPrompt:
        return quoter.prompt(row) if quoter and quotes else extraction_prompt(task, shown, row[0])

    def whole(rows: list[Texts]) -> list[RowResult]:
        if quoter and quotes:
            return _from_quoted(quoter.read(chat, [text for (text,) in rows], quoter.settings), schema, fields, quotes)
        results = write_rows(chat, rows, prompt, asked, fields, "Extracting", FOLD_ADVICE)
        return [each._replace(values=each.values and list(each.values[0].values())) for each in results]

    def compute(rows: list[Texts]) -> list[RowResult]:
        if not quoter or not in_parts:
            return whole(rows)
        room = room_for_text(chat, prompt, with_room_to_answer(chat, quoter.settings if quotes else asked))
        too_long = sorted(row for row in set(rows) if count_tokens(chat, row[0]) > room)
        # Parts are always read with quotes, as only then can an answer say that its part lacks a field.
        merged = quoter.read_in_parts(chat, [text for (text,) in too_long])
        results = dict(zip(too_long, _from_quoted(merged, schema, fields, quotes), strict=True))
        others = iter(whole([row for row in rows if row not in results]))
        return [results[row] if row in results else next(others) for row in rows]

    def marking_examples(rows: list[Texts]) -> list[RowResult]:
        known = {text for text, _ in shown}
        return [
            result._replace(warnings=(*result.warnings, EXAMPLE)) if text in known and not result.error else result
            for (text,), result in zip(rows, compute(rows), strict=True)
        ]

    outputs = _outputs(fields, f"{call.into}_" if into else "", quotes)
    plan = Plan(
        _beside_earlier_extract(call, next(iter(fields)), outputs, list(frame.columns)),
        outputs,
        marking_examples,
        models=[chat],
        settings=quoter.settings if quoter and quotes else asked,
        arguments=describe_examples(shown) | {"quotes": bool(quotes), "long": long},
        prompt=prompt,
        recorded_prompt=ScoringPrompt(prompt(call.reader.fields).messages[-1:], ""),
        reads_pictures=quoter is None,
    )
    return run(frame, plan)


def _outputs(fields: dict[str, ColumnType], prefix: str, quotes: bool) -> Outputs:
    pairs = [[(prefix + name, kind), (f"{prefix}{name}_quote", "string")] for name, kind in fields.items()]
    return [each for pair in pairs for each in (pair if quotes else pair[:1])]


def _beside_earlier_extract(call: Call, first_field: str, outputs: Outputs, columns: list[Any]) -> Call:
    """If an `extract` of other fields has taken the error column's name, this one's is named after its first field."""
    own = f"{call.into}_{first_field}"
    is_taken = f"{call.into}_error" in columns and not any(name in columns for name, _ in outputs)
    return dataclasses.replace(call, into=own) if is_taken or f"{own}_error" in columns else call


def _as_answer(position: int, values: list[Any], fields: dict[str, ColumnType]) -> Fields:
    """An example's cells as the JSON values that the model would have to write."""
    answer = {}
    for (name, kind), value in zip(fields.items(), values, strict=True):
        try:
            answer[name] = from_cell(value, kind)
        except (ValueError, OverflowError) as error:
            raise SettingError(f"Example {position} has a wrong {name}: {error}. Correct it.") from error
    return answer


def _from_quoted(found: list[Quoted], schema: Any, fields: dict[str, ColumnType], quotes: bool) -> list[RowResult]:
    with reporting_to(BufferedReporter()):  # The schema's notices were given when it was first read.
        parse = read_schema(schema)[1]

    def result_of(quoted: Quoted) -> RowResult:
        if quoted.values is None:
            return RowResult(error=quoted.error)
        try:
            values = as_cell(as_plain(validated(quoted.values, parse)), fields)
        except Exception as error:  # The user's own validators decide what they raise.
            message = f"The answer does not pass the schema's own checks: {one_line(error)}."
            return RowResult(error=RowError("bad answer", message))
        # A field's default is not what the text says, so it is left out.
        pairs = [[values[name] if name in quoted.values else None, quoted.quotes.get(name)] for name in fields]
        return RowResult([cell for pair in pairs for cell in (pair if quotes else pair[:1])], quoted.warnings)

    return list(map(result_of, found))
