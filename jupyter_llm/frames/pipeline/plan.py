"""A plan: all that a verb has decided before any row is computed."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field
from typing import Any

from jupyter_llm.api.model import Model
from jupyter_llm.common.row_results import RowResult
from jupyter_llm.common.texts import Texts
from jupyter_llm.errors import SettingError
from jupyter_llm.frames.pipeline.call import Call
from jupyter_llm.runtime.scoring import ScoringPrompt
from jupyter_llm.schemas.column_types import ColumnType

Outputs = Sequence[tuple[str, ColumnType]]


@dataclass(frozen=True)
class KeepUnlessFalse:
    column: str


@dataclass(frozen=True)
class KeepTop:
    """The k rows with the highest values, highest first."""

    column: str
    k: int


@dataclass(frozen=True)
class Plan:
    call: Call
    outputs: Outputs
    """The name and type of each result column. The error and warning columns are added to them."""
    compute: Callable[[list[Texts]], list[RowResult]]
    """Gives a result for each row of any part of the table. Spark first calls it with no rows, as a check."""
    _: KW_ONLY
    models: Sequence[Model] = ()
    """Those that `compute` uses. Provenance names all, and describes the first in full."""
    settings: Mapping[str, Any] | None = None
    """The first model's settings, or its embedding options. None means that the verb takes neither."""
    arguments: Mapping[str, Any] = field(default_factory=dict)
    """Whatever else decides the result, for provenance. It must be ready for JSON, and hold no row's text."""
    prompt: Callable[[Texts], ScoringPrompt] | None = None
    """What a row asks, if the first model is prompted."""
    recorded_prompt: ScoringPrompt | None = None
    """If `prompt` quotes the user's examples, provenance records this in its place."""
    keep: KeepUnlessFalse | KeepTop | None = None
    reads_pictures: bool = False
    is_row_wise: bool = True
    """False if a row's result depends on the other rows."""

    def __post_init__(self) -> None:
        if self.settings is None and self.call.given_settings:
            raise SettingError(
                f"{self.call.verb} has no argument {next(iter(self.call.given_settings))}. Leave it out."
            )
        if self.call.options.instructions and self.prompt is None:
            raise SettingError(
                "instructions go into a prompt, and here the texts are only embedded or searched. Leave them out."
            )

    @property
    def error_column(self) -> str:
        return f"{self.call.into}_error"

    @property
    def warning_column(self) -> str:
        return f"{self.call.into}_warning"

    @property
    def columns(self) -> Outputs:
        """Every column that it can add."""
        return [*self.outputs, (self.error_column, "string"), (self.warning_column, "string")]
