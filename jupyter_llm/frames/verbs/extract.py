"""`extract`: a typed column for each field of a schema."""

import dataclasses
from typing import Any

from jupyter_llm.api import registry
from jupyter_llm.errors import SettingError
from jupyter_llm.extraction.extractor import Extractor, fields_of
from jupyter_llm.frames.pipeline.call import Call, ModelOrName, read_call
from jupyter_llm.frames.pipeline.examples import read_examples
from jupyter_llm.frames.pipeline.inputs import reader_of
from jupyter_llm.frames.pipeline.plan import Outputs, Plan
from jupyter_llm.frames.run import run
from jupyter_llm.labelling.hashes import describe_examples
from jupyter_llm.retrieval.map_reduce import check_long
from jupyter_llm.runtime.scoring import ScoringPrompt
from jupyter_llm.schemas.column_types import ColumnType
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
    fields = fields_of(output)
    shown = [(text, values) for (text,), values in read_examples(examples, call.reader, list(fields))]
    chat = registry.find(model, "chat")
    extractor = Extractor(chat, schema, output, shown, quotes, in_parts, call.options.instructions, call.settings)
    outputs = _outputs(fields, f"{call.into}_" if into else "", quotes)
    plan = Plan(
        _beside_earlier_extract(call, next(iter(fields)), outputs, list(frame.columns)),
        outputs,
        extractor.extract,
        models=[chat],
        settings=extractor.settings,
        arguments=describe_examples(extractor.examples) | {"quotes": bool(quotes), "long": long},
        prompt=extractor.prompt,
        recorded_prompt=ScoringPrompt(extractor.prompt(call.reader.fields).messages[-1:], ""),
        reads_pictures=not quotes and not in_parts,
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
