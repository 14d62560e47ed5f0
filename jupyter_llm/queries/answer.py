"""The answer to a question about a table, and how it shows itself."""

import html
from dataclasses import dataclass
from itertools import islice
from typing import Any

from jupyter_llm.common import html_tables
from jupyter_llm.common.terminal import printable
from jupyter_llm.common.texts import is_null, shortened
from jupyter_llm.queries.description import shown

_MOST_ROWS, _MOST_COLUMNS = 30, 20
# Without the padding, VS Code cuts off the underscores of the last line.
_CODE_STYLE = "margin: 0; padding-bottom: 2px; white-space: pre-wrap; opacity: 0.8"


@dataclass(frozen=True, eq=False, repr=False)
class TableAnswer:
    """What `df.llm.ask` returns."""

    description: str
    """What was computed, in words, or else why nothing was."""
    value: Any = None
    """A scalar or a frame. It is None if the question was declined, or if there is none, as for a mean of no rows."""
    code: str | None = None
    """A pandas expression that gives the same value. It is None if the question was declined."""

    @property
    def answered(self) -> bool:
        return self.code is not None

    def __repr__(self) -> str:
        if not self.answered:
            return printable(f"Not answered. {self.description}")
        if not hasattr(self.value, "columns"):
            return printable(f"{self._headline()}\n{self.description}\n{self.code}")
        rows = self._cells()
        widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
        lines = ["  ".join(map(str.rjust, row, widths)) for row in rows]
        return printable("\n".join(filter(None, [*lines, self._remainder(), self.description, self.code])))

    def _repr_html_(self) -> str:
        if self.code is None:
            return html_tables.page(html_tables.paragraph(repr(self)))
        if hasattr(self.value, "columns"):
            names, *rows = self._cells()
            head = [html_tables.cell(name, "th") for name in names]
            value = html_tables.table([head, *(map(html_tables.cell, row) for row in rows)])
        else:
            value = (
                f'<p style="font-size: 1.5em; margin: 0 0 0.3em"><b>{html.escape(printable(self._headline()))}</b></p>'
            )
        words = html_tables.paragraph(f"{self.description} {self._remainder()}".strip())
        code = f'<pre style="{_CODE_STYLE}">{html.escape(printable(self.code))}</pre>'
        return html_tables.page(value, words, code)

    def _headline(self) -> str:
        return "No value" if self.value is None else shown(self.value)

    def _cells(self) -> list[list[str]]:
        frame = self.value.head(_MOST_ROWS)
        rows = frame.itertuples(index=False, name=None) if hasattr(frame, "itertuples") else frame.rows()
        return [
            ["" if is_null(cell) else shortened(shown(cell), 60) for cell in islice(row, _MOST_COLUMNS)]
            for row in (frame.columns, *rows)
        ]

    def _remainder(self) -> str:
        rows, columns = getattr(self.value, "shape", (0, 0))
        is_cut = rows > _MOST_ROWS or columns > _MOST_COLUMNS
        return f"This is the start of the value, which has {rows:,} rows and {columns:,} columns." if is_cut else ""
