"""The headers of tables without rules."""

from jupyter_llm.common.intervals import merged
from jupyter_llm.readers.pages.geometry import Interval, overlap
from jupyter_llm.readers.pages.spans import Row, pitch
from jupyter_llm.readers.pages.table import Cells, is_number, is_year, text_of

_CLOSE = 1.6
_ROWS_COMPARED = 5


def header_lines(block: dict[int, Row]) -> dict[int, int]:
    """Where each header starts in a block of aligned lines, and how many lines it has."""
    found: dict[int, int] = {}
    for at, row in block.items():
        below = [block[each] for each in range(at + 1, at + 1 + _ROWS_COMPARED) if each in block]
        if not _is_header(row, below):
            continue
        start = at
        while start - 1 in block and at - start < 3 and _wraps_to(block[start - 1], block[start]):
            start -= 1
        above = block.get(start - 1)
        # Within a table, words such as "closed" may stand for a row's numbers.
        is_apart = not above or len(above) == 1 or pitch(above, block[start]) > 1.3 * pitch(row, below[0])
        is_under_groups = start - 1 in found and len(row) > len(block[start - 1])
        if is_apart or is_under_groups or row[0].is_bold or not found:
            found = {each: lines for each, lines in found.items() if each < start} | {start: at - start + 1}
    return found


def group_headings(row: Row, names: Cells, columns: list[Interval]) -> Cells | None:
    """The line above a header, if it has headings for several columns each, as years have above their quarters."""
    highest = min((span for cell in names for span in cell), key=lambda span: span.baseline)
    corner = [span for span in row if span.left < columns[0][1]]
    groups = row[len(corner) :]
    if pitch(row, [highest]) > 2.2 or not groups or (corner and names[0]) or len(groups) >= len(columns) - 1:
        return None
    if any(group.text.count(" ") > 5 or group.text.endswith(".") for group in groups):
        return None
    texts = [text_of(cell) for cell in names[1:]]
    period = len(texts) // len(groups)
    if len(groups) > 1 and texts == texts[:period] * len(groups):
        return [corner, *([group] for group in groups for _ in range(period))]
    cells = [[group for group in groups if overlap(group.extent, column) > -group.size] for column in columns[1:]]
    counts = [sum(group in cell for cell in cells) for group in groups]
    return [corner, *cells] if min(counts) > 0 and max(counts) > 1 else None


def _is_header(row: Row, below: list[Row]) -> bool:
    """It has words or years where the rows below have numbers, or else it alone is in bold."""
    if len(row) < 2 or not below or not all(_is_name(span.text) or is_year(span.text) for span in row):
        return False
    spans = [span for line in below for span in line]
    if row[-1].is_bold and row[0].is_bold and not any(span.is_bold for span in below[0][1:]):
        return True
    numbers = merged(span.extent for span in spans if is_number(span.text) and not is_year(span.text))
    # A name may stand beside its numbers, anywhere short of the next column.
    lefts = [max((span.right for span in spans if span.right < left), default=0) for left, _ in numbers]
    named = [
        any(overlap((left, right + span.size), span.extent) > 0 for span in row)
        for left, (_, right) in zip(lefts, numbers, strict=True)
    ]
    is_single_year = sum(is_year(span.text) for span in row) == 1
    return 2 * sum(named) > len(named) and not is_single_year and not _has_no_values(row, numbers)


def _has_no_values(row: Row, numbers: list[Interval]) -> bool:
    """A row of data may have dashes for all of its numbers."""
    cells = [span.text for span in row if any(overlap(each, span.extent) > 0 for each in numbers)]
    return bool(cells) and all(text.lower().strip("-–—.") in ("", "n/a", "na", "none", "nil") for text in cells)


def _wraps_to(upper: Row, lower: Row) -> bool:
    """Whether two lines hold the same names, each of which stands above one column."""
    repeats = len({span.text for span in lower}) <= len(lower) / 2 + 0.5 and len(upper) < len(lower)
    below = [sum(overlap(span.extent, other.extent) > 0 for other in lower) for span in upper]
    is_like = upper[0].is_bold == lower[0].is_bold and all(_is_name(span.text) for span in upper)
    # Two lines that both start with a name of their own are a title and a header, or a header and a row.
    is_own_row = len(upper) == 1 or (lower[0].text[0].isupper() and not lower[0].is_bold and len(lower) >= len(upper))
    is_apart = pitch(upper, lower) > _CLOSE or (is_own_row and overlap(upper[0].extent, lower[0].extent) > 0)
    return is_like and max(below) == 1 and not (repeats or is_apart)


def _is_name(text: str) -> bool:
    return not is_number(text) and not text.endswith(":")
