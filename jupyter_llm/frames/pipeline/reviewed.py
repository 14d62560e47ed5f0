"""A table as a review needs it: its index, and a few rows at a time as a pandas frame."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from jupyter_llm.frames.pipeline.tables import Table

if TYPE_CHECKING:
    import pandas


class ReviewedRows:
    def __init__(self, table: Table, model_columns: list[Any]) -> None:
        self._table = table.taken(range(len(table.frame)))  # The user may go on to sort theirs in place.
        self.model_columns = model_columns

    def __len__(self) -> int:
        return len(self._table.frame)

    @property
    def index(self) -> Sequence[Any]:
        """Polars has none, so there a row goes by its position."""
        frame = self._table.frame
        return list(frame.index) if hasattr(frame, "index") else range(len(frame))

    def at(self, positions: list[int]) -> "pandas.DataFrame":
        import pandas

        taken = self._table.taken(positions)
        if not isinstance(taken.frame, pandas.DataFrame):
            return pandas.DataFrame({name: taken.values(name) for name in taken.columns}, index=positions)
        frame = taken.frame.copy()
        frame.attrs = {}
        return frame
