"""`review`: a person labels some rows."""

from typing import Any

from jupyter_llm.common.paths import PathLike, user_path
from jupyter_llm.common.texts import is_null
from jupyter_llm.errors import PromptError
from jupyter_llm.frames.pipeline import provenance
from jupyter_llm.frames.pipeline.inputs import check_is_column, own_name, reader_of, texts_of
from jupyter_llm.frames.pipeline.tables import table_of
from jupyter_llm.labelling.hashes import digest
from jupyter_llm.labelling.labels import read_labels
from jupyter_llm.labelling.reviews.files import Question
from jupyter_llm.labelling.reviews.review import Review, Row
from jupyter_llm.labelling.spelling import LabelColumn, read_label_column
from jupyter_llm.settings.options import check_count


def review(
    frame: Any,
    column: Any,
    label: Any = "label",
    n: int = 50,
    *,
    pick: str = "random",
    labels: Any = None,
    file: PathLike | None = None,
    seed: int = 0,
) -> Review:
    """Label rows yourself, one at a time, in a widget.

    Args:
        column: A column of texts, a list of columns, or a template such as "{subject}: {body}".
        label: The column of the model's labels.
        n: How many rows.
        pick: "random" rows, to measure; or the "unsure" ones, to improve. The widget can switch.
        labels: The buttons; by default, the labels that the column was made with.
        file: Where your verdicts are kept. By default they are with your user data; see `jupyter_llm.reviews`.
        seed: Decides which rows are drawn.

    Returns:
        The review. `labelled` is a frame of `text` and `label`, and `evaluate` and `examples=` take it as it is.

    Example:
        >>> df.assign(label=["lost card", "refund"]).llm.review("text", "label", n=2, file="review.json")
        <Review: 0 of 2 random rows are labelled>
    """
    if (table := table_of(frame)) is None:
        raise PromptError("review needs its rows here. Take a random sample, as with .sample(0.01).toPandas().")
    check_is_column(label := own_name(frame, label), table.columns)
    texts, given = texts_of(reader_of(frame, column), table), read_label_column(table.values(label))
    confidences = table.values(f"{label}_confidence") if f"{label}_confidence" in table.columns else [None] * len(texts)
    rows = [
        Row(text, cell and (sorted(cell) if given.multi else min(cell)), None if is_null(confidence) else confidence)
        for text, cell, confidence in zip(texts, given.cells, confidences, strict=True)
        if text is not None
    ]
    question = _question(str(label), given, labels, provenance.of_table(table).get(label, {}).get("arguments", {}))
    return Review(rows, column, question, check_count(n, "n"), pick, None if file is None else user_path(file), seed)


def _question(column: str, given: LabelColumn, labels: Any, arguments: dict[str, Any]) -> Question:
    """Unless `labels` are given, they are those that the column holds and those that its provenance names."""
    has_all_labels = labels is not None or "labels" in arguments
    if labels is None:
        kind = type(next(iter(given.labels), ""))
        has_all_labels |= kind is bool
        labels = (
            [True, False]
            if kind is bool
            else sorted({*given.labels, *map(kind, arguments.get("labels", ()))}, key=_order)
        )
    claim = digest(arguments["claim"]) if "claim" in arguments else None
    return Question(list(read_labels(labels, given.multi).values), has_all_labels, given.multi, column, claim)


def _order(label: Any) -> tuple[bool, Any]:
    return isinstance(label, str), label
