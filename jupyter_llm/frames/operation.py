"""What a verb does to a table. An operation holds no model and no frame, so that Spark can send it to its workers."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from jupyter_llm.api import registry
from jupyter_llm.api.model import Model
from jupyter_llm.api.registry import Kind
from jupyter_llm.errors import PromptError
from jupyter_llm.frames.column_types import ColumnType
from jupyter_llm.frames.inputs import RowReader, Texts
from jupyter_llm.frames.tables import Table
from jupyter_llm.pictures.marks import collecting
from jupyter_llm.pictures.picture import Picture
from jupyter_llm.runtime.scoring import ScoringPrompt
from jupyter_llm.settings.resolve import split_table_options

Columns = dict[str, list[Any]]
Share = Callable[[Model], Callable[[], Model]]
"""Gives a way to get a second model wherever the operation runs."""


def in_this_process(model: Model) -> Callable[[], Model]:
    return lambda: model


class RowResult(NamedTuple):
    """A row can have both values and an error."""

    values: Sequence[Any] | None
    error: str | None = None


@dataclass(frozen=True)
class KeepUnlessFalse:
    column: str


@dataclass(frozen=True)
class KeepTop:
    """The k rows with the highest values, highest first."""

    column: str
    k: int


class Operation(ABC):
    """It adds columns to each row, and may then keep only some rows. A backend runs both steps in its own way."""

    kinds: tuple[Kind, ...] = ("chat",)
    """The kinds of model that can do it, best first. With none, it needs no model."""
    keeps: KeepUnlessFalse | KeepTop | None = None
    stores_vectors = False
    """Whether it takes `cache` even where it only embeds."""
    reads_pictures = False
    needs_whole_table: str | None = None
    """Unless any part of the rows can be processed alone: what to tell a user whose table is in parts."""

    def __init__(
        self, reader: RowReader, outputs: Sequence[tuple[str, ColumnType]], into: str, keywords: Mapping[str, Any]
    ) -> None:
        self.reader = reader
        self.options, self.settings = split_table_options(keywords)
        self.error_column = f"{into}_error"
        self.outputs = [*outputs, (self.error_column, "string")]

    def find_model(self, given: Model | str | None) -> Model | None:
        return registry.find(given, *self.kinds) if self.kinds else None

    def columns_kept(self, columns: list[Any]) -> list[Any]:
        """Those of the frame's that stand in the result too."""
        return columns

    def prepare(self, model: Model, share: Share) -> None:  # noqa: B027
        """Once, before anything else is asked of it: settle what all parts of the table have in common."""

    def uses_settings(self, model: Model | None) -> bool:
        """Whether it prompts the model, so that `settings` are those of answers, and not embedding options."""
        return model is not None and self.kinds[0] == model.info.kind == "chat"

    def prompt(self, texts: Texts) -> ScoringPrompt:
        """What a row asks, wherever `uses_settings` holds."""
        raise NotImplementedError

    def recorded_prompt(self, texts: Texts) -> ScoringPrompt:
        """The prompt for provenance, with a stand-in for any examples."""
        return self.prompt(texts)

    def arguments(self) -> dict[str, Any]:
        """Whatever decides the result besides the prompt and the settings, ready for JSON."""
        return {}

    def with_instructions(self, task: str) -> str:
        return " ".join(filter(None, [task, self.options.instructions]))

    @abstractmethod
    def process_rows(self, model: Model, rows: list[Texts]) -> list[RowResult]:
        """One result for each row. Given no rows, it still checks all that it can."""

    def process_without_model(self, rows: list[Texts]) -> list[RowResult]:
        """In the place of `process_rows`, where `kinds` is empty."""
        raise NotImplementedError

    def readable_rows(self, inputs: Sequence[list[Any]]) -> Iterator[tuple[int, Texts]]:
        for position, cells in enumerate(zip(*inputs, strict=True)):
            pictures: list[Picture] = []
            try:
                yield position, self._read(cells, pictures)
            except PromptError:
                continue

    def run(self, model: Model | None, inputs: Sequence[list[Any]], earlier: Columns | None = None) -> Columns:
        """The output columns, from the input ones. A row that has a good result in `earlier` keeps it."""
        results: Columns = {name: [None] * len(inputs[0]) for name, _ in self.outputs}
        positions, rows, pictures = [], [], list[Picture]()

        def record(position: int, result: RowResult) -> None:
            for column, value in zip(results.values(), result.values or (), strict=False):
                column[position] = value
            results[self.error_column][position] = result.error

        for position, cells in enumerate(zip(*inputs, strict=True)):
            if earlier is not None and self.is_done(earlier, position):
                record(position, RowResult([earlier[name][position] for name in results]))
                continue
            try:
                rows.append(self._read(cells, pictures))
                positions.append(position)
            except PromptError as error:
                record(position, RowResult(None, str(error)))
        processed = self.process_without_model(rows) if model is None else self.process_rows(model, rows)
        for position, result in zip(positions, processed, strict=True):
            record(position, result)
        return results

    def assemble(self, table: Table, results: Columns) -> Any:
        """The new pandas or Polars frame."""
        rows = None
        match self.keeps:
            case KeepUnlessFalse(column):
                rows = [row for row, holds in enumerate(results[column]) if holds is not False]
            case KeepTop(column, k):
                scored = (row for row, score in enumerate(results[column]) if score is not None)
                rows = sorted(scored, key=lambda row: -results[column][row])[:k]
        return table.extended(dict(self.outputs), results, rows)

    def is_done(self, results: Columns, position: int) -> bool:
        has_value = any(results[name][position] is not None for name, _ in self.outputs[:-1])
        return has_value and not results[self.error_column][position]

    def _read(self, cells: Sequence[Any], pictures: list[Picture]) -> Texts:
        """Its texts hold for as long as the list is kept."""
        if not self.reads_pictures:
            return self.reader.read(cells)
        with collecting(pictures):
            return self.reader.read(cells)
