"""`highlight`: rows with the words that were extracted or redacted marked."""

import numbers
from collections.abc import Hashable
from typing import Any

from jupyter_llm.common.texts import is_null
from jupyter_llm.errors import PromptError, SettingError
from jupyter_llm.extraction.highlights import Highlights, Mark, Row, locate
from jupyter_llm.frames.pipeline import provenance
from jupyter_llm.frames.pipeline.inputs import RowReader, reader_of
from jupyter_llm.frames.pipeline.rows import texts_of
from jupyter_llm.frames.pipeline.tables import Table, table_of

_NOTES = ("_error", "_warning")


def highlight(frame: Any, column: Any, page: int = 1, *, n: int = 50) -> Highlights:
    """Show a page of rows, with the words that `extract` or `redact` found marked by field or kind.

    Args:
        column: The texts that were read, for all results that came from them; or one result's column.
        page: Which page, from 1.
        n: The number of rows on a page.

    Example:
        >>> pd.DataFrame({"text": ["Write to ada@example.com."]}).llm.redact("text", ["email"]).llm.highlight("text")
        0: Write to [ada@example.com](email).
        Rows 1 to 1 of 1.
    """
    if (table := table_of(frame)) is None:
        raise SettingError("highlight shows rows of a local frame. Take some with df.limit(50).toPandas().")
    for name, number in (("page", page), ("n", n)):
        if isinstance(number, bool) or not isinstance(number, numbers.Integral) or number < 1:
            raise SettingError(f"{name} is a whole number from 1 up, not {number!r}.")
    reader, results = _results_of(table, column)
    first, last = (page - 1) * n, min(page * n, len(frame))
    if page > 1 and first >= last:
        raise SettingError(f"There is no page {page}, as the last is {max(-(-len(frame) // n), 1)}.")
    shown = table.taken(range(first, last))
    labels = list(frame.index[first:last]) if hasattr(frame, "index") else range(first, last)
    cells = [dict(zip(results, each, strict=True)) for each in zip(*map(shown.values, results), strict=True)]
    rows = [
        _row(str(label), text or "", each)
        for label, text, each in zip(labels, texts_of(reader, shown), cells, strict=True)
    ]
    names = [*_fields_among(results), *sorted({mark.name for row in rows for mark in row.marks})]
    more = f" The next are on page={page + 1}." if last < len(frame) else ""
    return Highlights(
        rows, list(dict.fromkeys(names)), f"Rows {min(first + 1, last):,} to {last:,} of {len(frame):,}.{more}"
    )


def _results_of(table: Table, column: Any) -> tuple[RowReader, list[str]]:
    """The reader of the texts, and the columns that `extract` and `redact` made of them."""
    records = {
        name: each for name, each in provenance.of_table(table).items() if each["method"] in ("extract", "redact")
    }
    reader = reader_of(table.frame, column)
    names = [name for name, each in records.items() if each["input"] == list(reader.fields)]
    if not names and isinstance(column, Hashable) and column in records:
        names = [name for name in records[column]["columns"] if name in records]
        reader = _reader_of_input(table, records[column]["input"][0])
    names = names or ([] if records else _without_provenance(table, reader))
    # The redacted text itself is not shown, as its marks say the same.
    names = [name for name in names if f"{name}_spans" not in names]
    if not any(not name.endswith(_NOTES) for name in names):
        raise SettingError(f"No column here was extracted or redacted from {column}. Call highlight on such a result.")
    return reader, names


def _reader_of_input(table: Table, recorded: str) -> RowReader:
    named = {f"{{{name}}}": name for name in table.columns}
    lines = recorded.split("\n")
    try:
        columns = [named[line] for line in lines] if set(lines) <= named.keys() else None
        return reader_of(table.frame, recorded if columns is None else columns if columns[1:] else columns[0])
    except PromptError as error:
        raise PromptError(f"highlight needs the original text, {recorded}. Call it before you drop that.") from error


def _without_provenance(table: Table, reader: RowReader) -> list[str]:
    """After a CSV file or Spark, the names must tell: spans, and all between the text and `extract_error`."""
    names = [name if isinstance(name, str) else "" for name in table.columns]
    start = max(map(table.columns.index, reader.columns)) + 1
    extracted = names[start : names.index("extract_error") + 1] if "extract_error" in names else []
    stems = [name.removesuffix("_spans") for name in names if name.endswith("_spans")]
    redacted = [name for stem in stems for name in (stem, f"{stem}_spans", f"{stem}_error") if name in names]
    return list(dict.fromkeys(filter(None, [*extracted, *redacted])))


def _fields_among(names: list[str]) -> list[str]:
    quotes = {f"{name}_quote" for name in names}
    return [name for name in names if not name.endswith((*_NOTES, "_spans")) and name not in quotes]


def _row(label: str, text: str, cells: dict[str, Any]) -> Row:
    values = {name: cells[name] for name in _fields_among(list(cells))}
    marks, unspelt = locate(text, values, {name: cells.get(f"{name}_quote") for name in values})
    for name, spans in cells.items():
        if name.endswith("_spans") and not is_null(spans):
            if isinstance(spans, str):
                raise SettingError(f"{name} has become text, as in a CSV file. Save the frame as Parquet.")
            marks += [Mark(int(each["start"]), int(each["end"]), each["kind"]) for each in spans]
    notes = (str(cell) for name, cell in cells.items() if name.endswith(_NOTES) and not is_null(cell))
    return Row(label, text, marks, unspelt, " ".join(notes))
