"""What made each result column. The record travels with the frame, in its library's own place for such notes."""

import copy
import datetime
from collections.abc import Mapping, Sequence
from typing import Any

from jupyter_llm.api.batch import fingerprint
from jupyter_llm.api.model import Model
from jupyter_llm.api.rows import table_settings
from jupyter_llm.common.reporting import BufferedReporter, reporting_to
from jupyter_llm.common.row_results import EXAMPLE, RowResult
from jupyter_llm.common.version import __version__
from jupyter_llm.frames.pipeline.carrying import KEY as KEY
from jupyter_llm.frames.pipeline.plan import Plan
from jupyter_llm.frames.pipeline.tables import Table, first_level
from jupyter_llm.labelling.hashes import without_examples
from jupyter_llm.runtime.as_code import plain_settings, strict_json
from jupyter_llm.settings.resolve import check_embed_options, resolve_settings

FORMAT = 2

Record = dict[str, Any]


def describe(plan: Plan) -> Record:
    """The record holds no row's text. In its prompt, the fields stand in their place."""
    record = {
        "format": FORMAT,
        "method": plan.call.verb,
        "columns": [name for name, _ in plan.columns],
        "input": list(plan.call.reader.fields),
        "arguments": dict(plan.arguments),
        **(_of_model(plan) if plan.models else {"model": None, "versions": {"jupyter-llm": __version__}}),
        "date": datetime.datetime.now(datetime.UTC).isoformat(timespec="seconds"),
        "counts": None,
    }
    return strict_json(record)


def earlier_run(plan: Plan, records: Mapping[str, Record]) -> Record | None:
    """What a retry records of the run that it goes on from."""
    return without_examples(records.get(plan.error_column, {})) or None


def counts_of(results: Sequence[RowResult]) -> dict[str, int]:
    counts = {"rows": len(results), "errors": sum(each.error is not None for each in results)}
    warned = [each.warnings for each in results if each.warnings]
    optional = {"warnings": len(warned), "examples": sum(EXAMPLE in each for each in warned)}
    return counts | {name: count for name, count in optional.items() if count}


def of_table(table: Table) -> dict[str, Record]:
    """The record of each column that has one."""
    names = set(map(first_level, table.columns))
    return {name: copy.deepcopy(each) for each in table.notes.get(KEY, []) for name in each["columns"] if name in names}


def pass_on(source: Table, result: Table, new: Record) -> None:
    """Give the result the source's records and a new one, which takes over any columns that it has replaced."""
    others = set(map(first_level, result.columns)) - set(new["columns"])
    kept = [
        without_examples(each) | {"columns": [name for name in each["columns"] if name in others]}
        for each in source.notes.get(KEY, [])
    ]
    result.set_note(KEY, [*(each for each in kept if each["columns"]), new])


def _of_model(plan: Plan) -> Record:
    info = plan.models[0].info
    return {
        "model": info.source,
        "revision": info.revision,
        "fingerprint": fingerprint(plan.models[0]),
        "quant": info.quant,
        "engine": info.engine,
        "device": info.device,
        "load_options": dict(info.load_options),
        "versions": {"jupyter-llm": __version__, info.engine: info.runtime},
        "models": list(map(_identity, plan.models)),
        "prompt": _prompt(plan),
        "settings": _settings(plan),
    }


def _identity(model: Model) -> Record:
    facts = {name: getattr(model.info, name) for name in ("kind", "revision", "quant", "engine")}
    return {"model": model.info.source, **facts, "fingerprint": fingerprint(model)}


def _prompt(plan: Plan) -> Record | None:
    """A prompt that quotes examples is never recorded, even if its verb forgot to give another."""
    prompt = plan.recorded_prompt
    if prompt is None and plan.prompt and not plan.arguments.get("examples"):
        prompt = plan.prompt(plan.call.reader.fields)
    return prompt and {"messages": [message.as_dict() for message in prompt.messages], "prefill": prompt.prefill}


def _settings(plan: Plan) -> Record:
    if plan.settings is None:
        return {}
    if plan.prompt is None:
        return dict(vars(check_embed_options(plan.settings)))
    given = table_settings(plan.settings)
    with reporting_to(BufferedReporter()):  # The rows give the same notices.
        in_force = resolve_settings(given, plan.models[0].info.recommended).as_dict() | {"seed": given.get("seed")}
        return {name: value for name, value in plain_settings(in_force).items() if value not in (None, [])}
