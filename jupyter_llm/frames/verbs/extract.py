"""`extract`: a typed column for each field of a schema."""

import dataclasses
import numbers
from typing import Any

from jupyter_llm.common.row_results import RowResult
from jupyter_llm.common.texts import Texts
from jupyter_llm.errors import PromptError, SettingError, did_you_mean
from jupyter_llm.extraction.conventions import Conventions
from jupyter_llm.extraction.extractor import PATH_ADVICE, Extractor, Task, column_types
from jupyter_llm.extraction.fields import fields_in, required_in
from jupyter_llm.extraction.mentions import conventions_in
from jupyter_llm.extraction.model_choice import models_for
from jupyter_llm.extraction.nulls import report_nulls
from jupyter_llm.frames.pipeline.call import Call, read_call
from jupyter_llm.frames.pipeline.examples import read_examples
from jupyter_llm.frames.pipeline.inputs import reader_of
from jupyter_llm.frames.pipeline.plan import Outputs, Plan
from jupyter_llm.frames.pipeline.rows import read_rows
from jupyter_llm.frames.pipeline.tables import table_of
from jupyter_llm.frames.run import run
from jupyter_llm.labelling.hashes import describe_examples
from jupyter_llm.labelling.model_choice import ModelsOrNames
from jupyter_llm.pictures.marks import pictures_in
from jupyter_llm.pictures.picture import names_a_picture
from jupyter_llm.retrieval.map_reduce import check_long
from jupyter_llm.runtime.scoring import ScoringPrompt
from jupyter_llm.schemas.column_types import ColumnType
from jupyter_llm.schemas.structured_output import json_output
from jupyter_llm.settings.declared import TABLE_OPTIONS, TABLE_SETTINGS
from jupyter_llm.settings.resolve import check_settings
from jupyter_llm.settings.signatures import takes


@takes(TABLE_OPTIONS, TABLE_SETTINGS)
def extract(
    frame: Any,
    column: Any,
    schema: Any,
    *,
    infer: Any = (),
    dayfirst: bool | None = None,
    decimal: str | None = None,
    year: int | None = None,
    examples: Any = None,
    quotes: bool = False,
    long: str = "error",
    into: str | None = None,
    model: ModelsOrNames = None,
    **settings: Any,
) -> Any:
    """Add a typed column for each field of a schema. A value comes from words of its row, or is null.

    Args:
        column: A column of texts, a list of columns, or a template such as "{subject}: {body}".
        schema: Fields such as "name, age int", a Pydantic model, a dataclass or a JSON Schema.
        infer: The fields that a chat model writes freely, such as a summary. True means all.
        dayfirst: Whether 03/04/2024 is 3 April, where the column does not show it.
        decimal: "." if 1,250 is over a thousand and "," if it is not, where the column does not show it.
        year: The year of a date that has none, where the column does not show it.
        examples: A frame with the column `text`, and a column for each field. They go to the chat model.
        quotes: Whether to add `<field>_quote`, with the row's own words for each value.
        long: A text that is too long for the chat model's context is its row's "error", unless the other models can
            read it alone. With "fold" the chat model reads it in parts.
        into: A prefix for the columns' names.
        model: One model to work alone, or a list. By default roberta-qa and minilm-nli, and any chat model.
        **settings: A chat model's, the same for all rows.

    Example:
        >>> people = pd.DataFrame({"text": ["Ada is 36.", "Omar lives in Cairo."]})
        >>> with jupyter_llm.load("roberta-qa"):
        ...     people.llm.extract("text", "age int?").age.tolist()
        [36, <NA>]
    """
    if schema is None or settings.get("tools"):
        raise SettingError('extract needs a schema, such as "name, age int", and calls no tools.')
    prefix = (into or "extract").removesuffix("_") if isinstance(into, str | None) else into
    call, in_parts = read_call("extract", frame, reader_of(frame, column), prefix, settings), check_long(long)
    output, given = json_output(schema), _conventions(dayfirst, decimal, year)
    types = column_types(output)
    inferred, reads_pictures = _inferred(infer, list(types)), not quotes and not in_parts
    shown = [(text, values) for (text,), values in read_examples(examples, call.reader, list(types))]
    grounded = [field for field in fields_in(output.schema or {}) if field.name not in inferred]
    texts, has_pictures = _texts_of(frame, call, reads_pictures)
    for_chat = _for_chat(call, infer=inferred, examples=shown, pictures=has_pictures)
    models = models_for(model, [] if has_pictures and not texts else grounded, for_chat)
    of_column = conventions_in(texts, (field.kind for field in grounded))
    task = Task(schema, output, inferred, shown, bool(quotes), in_parts, given, of_column)
    extractor = Extractor(task, models, call.options.instructions, call.settings)
    outputs, writer = _outputs(types, f"{call.into}_" if into else "", quotes), extractor.writer
    places = {name: at * (2 if quotes else 1) for at, name in enumerate(types) if name not in inferred}
    required = required_in(output.schema or {})

    def compute(rows: list[Texts]) -> list[RowResult]:
        results = extractor.extract(rows)
        found = [each.values for each in results if each.values]
        report_nulls({name: [values[at] for values in found] for name, at in places.items()}, required)
        return results

    call = _beside_earlier_extract(call, next(iter(types)), outputs, list(frame.columns))
    arguments = {"schema": output.schema, "quotes": bool(quotes), "long": long, "infer": inferred, **vars(given)}
    plan = Plan(
        call if writer else dataclasses.replace(call, given_settings={}),
        outputs,
        compute,
        models=list(models.values()),
        settings=writer.settings if writer else None,
        arguments=arguments | describe_examples(extractor.examples),
        prompt=writer.prompt if writer else None,
        recorded_prompt=ScoringPrompt(writer.prompt(call.reader.fields).messages[-1:], "") if writer else None,
        reads_pictures=reads_pictures,
    )
    return run(frame, plan)


def _conventions(dayfirst: Any, decimal: Any, year: Any) -> Conventions:
    if not isinstance(dayfirst, bool | None):
        raise SettingError(f"dayfirst is True, False or None, not {dayfirst!r}.")
    if decimal not in (".", ",", None):
        raise SettingError(f'decimal is "." or ",", not {decimal!r}.')
    if year is not None and (not isinstance(year, numbers.Integral) or not 1000 <= int(year) <= 9999):
        raise SettingError(f"year is a number such as 2024, not {year!r}.")
    return Conventions(dayfirst, decimal, None if year is None else int(year))


def _inferred(infer: Any, names: list[str]) -> list[str]:
    if isinstance(infer, bool | None):
        return names if infer else []
    listed = [infer] if isinstance(infer, str) else infer
    if not isinstance(listed, list | tuple | set):
        raise SettingError(f"infer is True, or a list of fields such as {names[:1]}, not {infer!r}.")
    for each in listed:
        if each not in names:
            hint = did_you_mean(str(each), names, f"Choose from: {', '.join(names)}.")
            raise SettingError(f"infer has {each!r}, which is no field of the schema. {hint}")
    return [name for name in names if name in listed]


def _texts_of(frame: Any, call: Call, reads_pictures: bool) -> tuple[list[str], bool]:
    """The distinct texts, and whether any row has a picture. Spark's rows are not read until its job runs."""
    if (table := table_of(frame)) is None:
        return [], False
    rows = read_rows(call.reader, list(map(table.values, call.reader.columns)), reads_pictures)
    texts = [text for (text,) in dict.fromkeys(rows.texts.values()) if not pictures_in(text)]
    if texts and not rows.pictures and all(map(names_a_picture, texts)):
        raise PromptError(f"{call.reader.columns[0]} holds the paths of pictures, as text. {PATH_ADVICE}")
    return texts, bool(rows.pictures)


def _for_chat(call: Call, **uses: Any) -> str | None:
    """The first thing in the call that only a chat model can serve."""
    check_settings(call.given_settings)
    settings = {name: True for name, value in call.given_settings.items() if name != "cache" and value is not None}
    return next(
        (name for name, used in (uses | {"instructions": call.options.instructions} | settings).items() if used), None
    )


def _outputs(fields: dict[str, ColumnType], prefix: str, quotes: bool) -> Outputs:
    pairs = [[(prefix + name, kind), (f"{prefix}{name}_quote", "string")] for name, kind in fields.items()]
    return [each for pair in pairs for each in (pair if quotes else pair[:1])]


def _beside_earlier_extract(call: Call, first_field: str, outputs: Outputs, columns: list[Any]) -> Call:
    """If an `extract` of other fields has taken the error column's name, this one's is named after its first field."""
    own = f"{call.into}_{first_field}"
    is_taken = f"{call.into}_error" in columns and not any(name in columns for name, _ in outputs)
    return dataclasses.replace(call, into=own) if is_taken or f"{own}_error" in columns else call
