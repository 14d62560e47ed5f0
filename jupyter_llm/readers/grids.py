"""A table inside a document, as Markdown. A passage that holds only some of its rows repeats its header."""

from collections.abc import Sequence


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
