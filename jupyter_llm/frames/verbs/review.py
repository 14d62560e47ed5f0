"""`review`: a person labels some rows."""

import numbers
from collections.abc import Mapping
from typing import Any

from jupyter_llm.common.paths import PathLike, user_path
from jupyter_llm.errors import PromptError, SettingError
from jupyter_llm.frames.findings.arguments import read_columns
from jupyter_llm.frames.pipeline import provenance
from jupyter_llm.frames.pipeline.call import ModelOrName
from jupyter_llm.frames.pipeline.confidences import claim_threshold, confidences_of
from jupyter_llm.frames.pipeline.inputs import check_is_column, own_name, reader_of
from jupyter_llm.frames.pipeline.reviewed import ReviewedRows
from jupyter_llm.frames.pipeline.rows import texts_of
from jupyter_llm.frames.pipeline.tables import Table, table_of
from jupyter_llm.labelling.hashes import digest
from jupyter_llm.labelling.labels import Labels, read_labels
from jupyter_llm.labelling.reviews.files import Question
from jupyter_llm.labelling.reviews.picker import Picker
from jupyter_llm.labelling.reviews.picking import Row
from jupyter_llm.labelling.reviews.review import Review, Task
from jupyter_llm.labelling.reviews.sheets import as_written
from jupyter_llm.labelling.spelling import LabelColumn, read_label_column, spelt_alike
from jupyter_llm.settings.options import check_count


def review(
    frame: Any,
    column: Any,
    label: Any = "label",
    n: int = 50,
    *,
    pick: str = "random",
    labels: Any = None,
    multi: bool | None = None,
    by: Any = None,
    coder: str | None = None,
    file: PathLike | None = None,
    seed: int = 0,
    embedder: ModelOrName = None,
) -> Review:
    """Label rows yourself, one at a time, in a widget.

    Args:
        column: A column of texts, a list of columns, or a template such as "{subject}: {body}".
        label: The column of the model's labels. With `labels`, it need not exist yet.
        n: How many rows.
        pick: "random" rows, to measure; "diverse" or "unsure" ones, to teach; or those that coders have "disputed".
            The widget can switch.
        labels: The buttons, in any form that `classify` takes; by default, the labels that the column was made with.
        multi: Whether a row gets a list of labels; by default, as in the column.
        by: A column or a list of columns. The random sample then has equally many rows of each group.
        coder: Whose verdicts these are. Coders get the same rows, and do not see each other's verdicts.
        file: Where your verdicts are kept. By default they are with your user data; see `jupyter_llm.reviews`.
        seed: Decides which rows are drawn.
        embedder: The embedding model that finds diverse rows.

    Returns:
        The review. Give it to `evaluate` or `estimate` as `truth`, and to `classify` as `examples`.

    Example:
        >>> df.assign(label=["lost card", "refund"]).llm.review("text", "label", n=2, file="review.json")
        <Review: 0 of 2 random rows are labelled>
    """
    if (table := table_of(frame)) is None:
        raise PromptError("review needs its rows here. Take a random sample, as with .sample(0.01).toPandas().")
    if not isinstance(seed, numbers.Integral):
        raise SettingError(f"seed is a whole number, not {seed!r}.")
    texts, label = texts_of(reader_of(frame, column), table), own_name(frame, label)
    record = provenance.of_table(table).get(label, {})
    arguments = record.get("arguments", {})
    given = _given(table, label, labels, multi, arguments)
    chosen, has_all_labels = _labels(given, labels, multi, arguments)
    by = _group_columns(table, by)
    cells = zip(texts, given.cells, confidences_of(table, label), _groups(table, by), strict=True)
    rows = [
        Row(text, digest(text), position, cell and (sorted(cell) if given.multi else min(cell)), confidence, group)
        for position, (text, cell, confidence, group) in enumerate(cells)
        if text is not None
    ]
    threshold = claim_threshold(table, label, arguments) if label in table.columns else None
    picker = Picker(rows, check_count(n, "n"), int(seed), by, threshold, embedder)

    claim = arguments.get("claim")
    question = Question(list(chosen.values), has_all_labels, chosen.multi, str(label), claim and digest(claim))
    described = {name: meaning for name, meaning in zip(chosen.names, chosen.descriptions, strict=True) if meaning}
    reviewed = ReviewedRows(table, _model_columns(table, label, chosen, record))
    task = Task(reviewed, column, question, arguments.get("labels", {}) | described, claim, by)
    return Review(task, picker, pick, coder, None if file is None else user_path(file))


def _given(table: Table, label: Any, labels: Any, multi: bool | None, arguments: Mapping[str, Any]) -> LabelColumn:
    """What the model said, if one has run."""
    if label not in table.columns and isinstance(label, str):
        if labels is not None:
            return LabelColumn([None] * len(table.frame), multi=False)
        if label == "label":
            raise PromptError("There is no column label. Name the column of labels, or give labels= to label by hand.")
    check_is_column(label, table.columns)
    given = read_label_column(table.values(label))
    if multi or (labels is None and ("labels" not in arguments or arguments.get("multi"))):
        given, _ = spelt_alike(given, given)  # Lists may have been joined for a CSV file.
    return given


def _labels(given: LabelColumn, labels: Any, multi: bool | None, arguments: Mapping[str, Any]) -> tuple[Labels, bool]:
    """Unless `labels` are given, they are those that the column's provenance names, or else only those that it holds.

    The second value is False in the last case.
    """
    recorded, kind = arguments.get("labels", {}), type(next(iter(given.labels), ""))
    if labels is None and kind is bool:
        labels = [True, False]
    elif labels is None and recorded and recorded.keys() >= set(map(str, given.labels)):  # Or they have been recoded.
        labels = list(map(kind, recorded))
    values = sorted(given.labels, key=lambda label: (isinstance(label, str), label)) if labels is None else labels
    return read_labels(values, given.multi if multi is None else multi), labels is not None


def _group_columns(table: Table, by: Any) -> list[Any]:
    names = read_columns(table.frame, by)
    for name in names:
        if name in ("text", "label"):
            raise SettingError(f"review.sample has a {name} of its own. Copy the column to another name for by.")
    return names


def _groups(table: Table, by: list[Any]) -> list[str]:
    """A name for each row's group, which stays the same after CSV. Nulls are a group too."""
    columns = [map(as_written, table.values(name)) for name in sorted(by, key=str)]
    return list(map("\0".join, zip(*columns, strict=True))) if by else [""] * len(table.frame)


def _model_columns(table: Table, label: Any, labels: Labels, record: Mapping[str, Any]) -> list[Any]:
    suffixes = ("confidence", "error", "warning", "by", *labels.names)
    names = {label, *record.get("columns", ()), *(f"{label}_{suffix}" for suffix in suffixes)}
    return [name for name in table.columns if name in names]
