"""The arguments that every verb takes, checked."""

import secrets
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from jupyter_llm.errors import SettingError
from jupyter_llm.frames.pipeline.inputs import RowReader
from jupyter_llm.frames.pipeline.tables import table_of
from jupyter_llm.labelling import model_choice
from jupyter_llm.settings.declared import TableOptions
from jupyter_llm.settings.resolve import is_seeded, split_table_options

ModelOrName = model_choice.ModelOrName
CALLED_AS = "called as"
"""With this keyword, a verb that only calls another keeps its own name in provenance."""


@dataclass(frozen=True)
class Call:
    """It does not hold the frame, so a plan's function may refer to it and still be sent to Spark's workers."""

    verb: str
    reader: RowReader
    into: str
    options: TableOptions
    """Those of every verb, such as `existing` and `errors`."""
    given_settings: Mapping[str, Any]
    """The other keywords, which are for the model."""
    settings: Mapping[str, Any]
    """`given_settings` with Spark's defaults if need be, for a verb that takes `cache` or a chat model's settings."""

    def with_instructions(self, task: str) -> str:
        return " ".join(filter(None, [task, self.options.instructions]))


def read_call(verb: str, frame: Any, reader: RowReader, into: object, keywords: Mapping[str, Any]) -> Call:
    if not isinstance(into, str) or not into:
        raise SettingError(f"into is the result column's name, not {into!r}.")
    options, rest = split_table_options({name: value for name, value in keywords.items() if name != CALLED_AS})
    settings = rest if table_of(frame) else _on_spark(rest)
    return Call(keywords.get(CALLED_AS, verb), reader, into, options, rest, settings)


def _on_spark(settings: Mapping[str, Any]) -> dict[str, Any]:
    """Nothing is left on an executor unasked, and a task that is retried must sample the same answers."""
    seed = {"seed": secrets.randbits(32)} if settings.get("temperature") and not is_seeded(settings) else {}
    return {"cache": False, **settings, **seed}
