"""A table inside a document, as Markdown. A passage that holds only some of its rows repeats its header."""

import re
from collections.abc import Iterator, Sequence
from itertools import zip_longest

TABLE = re.compile(r"(^[^|\n]*+\|.*+\n(?=.*\|)(?=.*-)[ |:-]++\r?\n(?:[^|\n]*+\|.*+(?:\n|\Z))++)", re.MULTILINE)
"""A Markdown table: its header, its rule, and at least one row."""
_BORDER = re.compile(r"(?<!\\)\|")


def as_table(rows: Sequence[Sequence[str]], header_rows: int = 1) -> str:
    """A merged cell's text must already stand in each place that it covers."""
    width = max(map(len, rows), default=0)
    grid = [[" ".join(cell.split()) for cell in row] + [""] * (width - len(row)) for row in rows]
    names = [column_name([row[place] for row in grid[:header_rows]]) for place in range(width)]
    lines = [names, ["---"] * width, *filter(any, grid[header_rows:])] if any(map(any, grid)) else []
    return "\n".join("| " + " | ".join(cell.replace("|", "\\|") for cell in line) + " |" for line in lines)


def column_name(headings: Sequence[str]) -> str:
    """From the cells above a column, as "2024" and "Q1" give "2024 Q1"."""
    return " ".join(dict.fromkeys(filter(None, headings)))


def records_of(table: str) -> Iterator[list[str]]:
    """Each row of a Markdown table, as `name: value` for each cell that is filled."""
    names, _, *rows = (_cells(line) for line in table.strip().split("\n"))
    for row in rows:
        yield [f"{name}: {cell}" if name else cell for name, cell in zip_longest(names, row) if cell]


def _cells(line: str) -> list[str]:
    return [cell.strip().replace("\\|", "|") for cell in _BORDER.split(line.strip().removeprefix("|"))]
