"""`review`: a person labels some rows."""

from typing import Any

from jupyter_llm.common.paths import PathLike, user_path
from jupyter_llm.errors import PromptError
from jupyter_llm.frames.pipeline import provenance
from jupyter_llm.frames.pipeline.confidences import confidences_of
from jupyter_llm.frames.pipeline.inputs import check_is_column, own_name, reader_of
from jupyter_llm.frames.pipeline.rows import texts_of
from jupyter_llm.frames.pipeline.tables import table_of
from jupyter_llm.labelling.hashes import digest
from jupyter_llm.labelling.labels import read_labels
from jupyter_llm.labelling.reviews.files import Question
from jupyter_llm.labelling.reviews.review import Review, Row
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
    arguments = provenance.of_table(table).get(label, {}).get("arguments", {})
    texts, given = texts_of(reader_of(frame, column), table), read_label_column(table.values(label))
    if labels is None and ("labels" not in arguments or arguments.get("multi")):
        given, _ = spelt_alike(given, given)  # Lists may have been joined for a CSV file.
    rows = [
        Row(text, cell and (sorted(cell) if given.multi else min(cell)), confidence)
        for text, cell, confidence in zip(texts, given.cells, confidences_of(table, label), strict=True)
        if text is not None
    ]
    question = _question(str(label), given, labels, arguments)
    return Review(rows, column, question, check_count(n, "n"), pick, None if file is None else user_path(file), seed)


def _question(column: str, given: LabelColumn, labels: Any, arguments: dict[str, Any]) -> Question:
    """Unless `labels` are given, they are those that the column's provenance names, or else those that it holds."""
    recorded, kind = arguments.get("labels", {}), type(next(iter(given.labels), ""))
    if labels is None and kind is bool:
        labels = [True, False]
    elif labels is None and recorded and recorded.keys() >= set(map(str, given.labels)):  # Or they have been recoded.
        labels = sorted(map(kind, recorded))
    values = read_labels(sorted(given.labels, key=_order) if labels is None else labels, given.multi).values
    claim = digest(arguments["claim"]) if "claim" in arguments else None
    return Question(list(values), labels is not None, given.multi, column, claim)


def _order(label: Any) -> tuple[bool, Any]:
    return isinstance(label, str), label
