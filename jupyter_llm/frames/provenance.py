"""What made each result column. It travels with the frame, in the way that each library has for such notes."""

import copy
import datetime
import json
from collections.abc import Mapping
from typing import Any

from jupyter_llm.api.batch import fingerprint
from jupyter_llm.api.model import Model
from jupyter_llm.common.reporting import BufferedReporter, reporting_to
from jupyter_llm.common.version import __version__
from jupyter_llm.frames.operation import Operation
from jupyter_llm.frames.rows import table_settings
from jupyter_llm.labelling.hashes import without_examples
from jupyter_llm.runtime.as_code import plain_settings, strict_json
from jupyter_llm.settings.resolve import check_embed_options, resolve_settings

KEY = "jupyter_llm.provenance"
"""Its name in pandas' `attrs` and in a Spark column's metadata."""
FORMAT = 2

Record = dict[str, Any]


def describe(method: str, operation: Operation, model: Model | None, more_arguments: Record | None = None) -> Record:
    """It holds no row's text: the prompt has the fields in their place."""
    record = {
        "format": FORMAT,
        "method": method,
        "columns": [name for name, _ in operation.outputs],
        "input": list(operation.reader.fields),
        "arguments": operation.arguments() | (more_arguments or {}),
        **({"model": None, "versions": {"jupyter-llm": __version__}} if model is None else _of_model(operation, model)),
        "date": datetime.datetime.now(datetime.UTC).isoformat(timespec="seconds"),
        "counts": None,
    }
    return strict_json(record)


def _of_model(operation: Operation, model: Model) -> Record:
    info = model.info
    return {
        "model": info.source,
        "revision": info.revision,
        "fingerprint": fingerprint(model),
        "quant": info.quant,
        "engine": info.engine,
        "device": info.device,
        "load_options": dict(info.load_options),
        "versions": {"jupyter-llm": __version__, info.engine: info.runtime},
        "prompt": _prompt(operation) if operation.uses_settings(model) else None,
        "settings": {} if info.kind == "tagger" else _settings(operation, model),
    }


def _prompt(operation: Operation) -> dict[str, Any]:
    prompt = operation.recorded_prompt(operation.reader.fields)
    return {"messages": [message.as_dict() for message in prompt.messages], "prefill": prompt.prefill}


def _settings(operation: Operation, model: Model) -> dict[str, Any]:
    if not operation.uses_settings(model):
        return dict(vars(check_embed_options(operation.settings)))
    given = table_settings(operation.settings)
    with reporting_to(BufferedReporter()):  # The rows give the same notices.
        in_force = resolve_settings(given, model.info.recommended).as_dict() | {"seed": given.get("seed")}
        return {name: value for name, value in plain_settings(in_force).items() if value not in (None, [])}


def with_record(records: list[Record], new: Record) -> list[Record]:
    """The records of a frame after one more operation, which may have replaced columns."""
    kept = [each | {"columns": [name for name in each["columns"] if name not in new["columns"]]} for each in records]
    return [*(without_examples(each) for each in kept if each["columns"]), new]


def by_column(records: list[Record], columns: list[Any]) -> dict[str, Record]:
    names = {each[0] if isinstance(each, tuple) else each for each in columns}
    return {name: copy.deepcopy(each) for each in records for name in each["columns"] if name in names}


def as_metadata(record: Record) -> dict[str, str]:
    """As text, since Spark's metadata takes no list of mixed types."""
    return {KEY: json.dumps(record)}


def from_metadata(metadata: Mapping[str, Any]) -> Record | None:
    return json.loads(metadata[KEY]) if KEY in metadata else None
