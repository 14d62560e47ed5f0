"""Carrying provenance through the steps at which a frame's own library would drop it.

pandas passes `attrs` on, but not through a merge or a concat of frames whose `attrs` differ. Polars passes nothing on.
So those steps are wrapped. The wrappers change nothing but our own note, and do nothing to frames that have none.
"""

import copy
import functools
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any

from jupyter_llm.labelling.hashes import without_examples

KEY = "jupyter_llm.provenance"
"""Its name in pandas' `attrs` and in a Spark column's metadata."""
POLARS_NOTES = "_llm_notes"

Record = dict[str, Any]

_POLARS_STEPS = (
    *("__getitem__", "bottom_k", "cast", "clone", "drop", "drop_nulls", "fill_null", "filter", "head", "hstack"),
    *("join", "join_asof", "limit", "remove", "reverse", "sample", "select", "slice", "sort", "tail", "top_k"),
    *("unique", "with_columns", "with_row_index"),
)


def runs_of(record: Record) -> list[Record]:
    """A concatenated column has a record for each different run, and an empty one for rows whose origin is unknown."""
    return [{name: value for name, value in record.items() if name != "others"}, *record.get("others", ())]


def follow_pandas(frame_type: Any) -> None:
    """`__finalize__` is where pandas lets a frame take over the metadata of those that it was made from."""
    if hasattr(original := frame_type.__finalize__, "__wrapped__"):
        return

    @functools.wraps(original)
    def finalize(self: Any, other: Any, method: str | None = None, **keywords: Any) -> Any:
        result = original(self, other, method, **keywords)
        if method == "concat":
            _carry(getattr(other, "input_objs", None) or getattr(other, "objs", ()), result, _stacked)
        elif method == "merge" and hasattr(other, "left"):
            _carry([other.left, other.right], result, _side_by_side)
        return result

    frame_type.__finalize__ = finalize


@functools.cache
def follow_polars() -> None:
    """It is called when a Polars frame first gets provenance, so that Polars is otherwise left alone."""
    import polars as pl

    def followed(step: Callable[..., Any], combine: "Combine") -> Callable[..., Any]:
        @functools.wraps(step)
        def wrapper(*arguments: Any, **keywords: Any) -> Any:
            arguments = tuple(
                list(each) if step is concat and isinstance(each, Iterator) else each for each in arguments
            )
            result = step(*arguments, **keywords)
            given = [*arguments, *keywords.values()]
            if step is concat and isinstance(given[0], list | tuple):
                given = list(given[0])
            if isinstance(result, pl.DataFrame):
                _carry([each for each in given if isinstance(each, pl.DataFrame)], result, combine)
            return result

        return wrapper

    concat = pl.concat
    steps = [(pl.DataFrame, name, _side_by_side) for name in _POLARS_STEPS]
    for owner, name, combine in [*steps, (pl.DataFrame, "vstack", _stacked), (pl, "concat", _stacked)]:
        if hasattr(owner, name):
            setattr(owner, name, followed(getattr(owner, name), combine))


Part = tuple[set[Any], list[Record]]
"""A frame's columns and records."""
Combine = Callable[[list[Part], set[Any]], list[Record]]


def _carry(frames: Sequence[Any], result: Any, combine: Combine) -> None:
    if not any(KEY in _notes(frame) for frame in frames):
        return
    names, parts = _names(result), []
    for frame in [frame for frame in frames if len(frame) or combine is _side_by_side] or frames:
        own = _names(frame)
        parts.append((own, _with_columns(map(without_examples, _notes(frame).get(KEY, [])), own & names)))
    notes = result.attrs if _is_pandas(result) else vars(result).setdefault(POLARS_NOTES, {})
    notes[KEY] = copy.deepcopy(combine(parts, names))


def _side_by_side(parts: list[Part], names: set[Any]) -> list[Record]:
    """A name that two frames have is a key of the join, unless one of the two columns has got a suffix."""
    new, records, taken = names.difference(*(own for own, _ in parts)), list[Record](), set[Any]()
    for own, its_records in parts:
        records += _with_columns(its_records, own - taken)
        taken |= {name for each in records for name in each["columns"]}
        taken |= {name for name in own if any(str(each).startswith(str(name)) for each in new)}
    return records


def _stacked(parts: list[Part], _names: set[Any]) -> list[Record]:
    results: list[tuple[list[Any], list[Record]]] = []  # The columns that were made together, and their runs.
    for record in (record for _, records in parts for record in records):
        found = next((each for each in results if set(each[0]) & set(record["columns"])), None)
        if found is None:
            results.append(found := ([], []))
        found[0].extend([name for name in record["columns"] if name not in found[0]])
        for run in runs_of(record):
            _add_run(found[1], run)
    for columns, runs in results:
        if any(columns[0] in own and not _with_columns(records, {columns[0]}) for own, records in parts):
            _add_run(runs, {})
    return [
        first | {"columns": columns} | ({"others": others} if others else {}) for columns, (first, *others) in results
    ]


def _add_run(runs: list[Record], run: Record) -> None:
    """A table that was labelled in parts, all in the same way, keeps one record: the first, with no counts."""

    def method(record: Record) -> Record:
        return {name: value for name, value in record.items() if name not in ("columns", "date", "counts")}

    same = next((each for each in runs if method(each) == method(run)), None)
    if same is None:
        runs.append(dict(run))
    elif any(same.get(name) != run.get(name) for name in ("date", "counts")):
        same["counts"] = None


def _with_columns(records: Iterable[Record], names: set[Any]) -> list[Record]:
    kept = (each | {"columns": [name for name in each["columns"] if name in names]} for each in records)
    return [each for each in kept if each["columns"]]


def _is_pandas(frame: Any) -> bool:
    return hasattr(type(frame), "attrs")


def _notes(frame: Any) -> dict[Any, Any]:
    notes: dict[Any, Any] = frame.attrs if _is_pandas(frame) else vars(frame).get(POLARS_NOTES, {})
    return notes


def _names(frame: Any) -> set[Any]:
    """pandas can also concatenate a Series. Of a column with several levels, the first is its name."""
    names = frame.columns if hasattr(type(frame), "columns") else [frame.name]
    return {name[0] if isinstance(name, tuple) else name for name in names}
