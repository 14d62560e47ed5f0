"""The labels that a column can have, and the model's probability of each, from whatever columns the table has."""

from typing import Any, NamedTuple

import numpy as np

from jupyter_llm.common.reporting import listed, reporter
from jupyter_llm.errors import SettingError, did_you_mean
from jupyter_llm.frames.findings.checks import Check
from jupyter_llm.frames.findings.sources import as_probabilities
from jupyter_llm.frames.pipeline.confidences import claim_threshold
from jupyter_llm.labelling.spelling import LabelColumn, spelt_alike
from jupyter_llm.statistics.estimation import Floats


class Predictions(NamedTuple):
    """Each array has a column for each label."""

    of_sample: Floats
    sums: Floats
    squares: Floats
    """For each cell of the totals, the sum of its rows' predictions and of their squares."""


def read_codebook(check: Check) -> tuple[list[Any], LabelColumn]:
    """All labels, in the codebook's order, and the truth in their spelling. Any other truth is refused."""
    given, recorded, review = check.cell_given.labels, check.arguments.get("labels", {}), check.sample.review
    kind: Any = type(next(iter(given or check.true.labels), ""))
    labels: list[Any]
    if kind is bool:
        labels = [True, False]
    elif recorded and recorded.keys() >= set(map(str, given)):  # Or they have been recoded.
        labels = list(map(kind, recorded))
    else:
        offered = given | {each for each in (review.labels.values if review else ()) if type(each) is kind}
        if given and all(_has_probabilities(check, label) for label in given):
            offered |= {label for label in check.true.labels if _has_probabilities(check, label)}
        elif (
            not offered or offered & check.true.labels
        ):  # Nothing shows the codebook, and a model may never give a rare label.
            _tell_of_new_labels(check, check.true.labels - offered)
            offered |= check.true.labels
        labels = sorted(offered, key=lambda label: (isinstance(label, str), label))
    _, true = spelt_alike(LabelColumn([frozenset(labels)], multi=check.true.multi), check.true)
    if unknown := sorted(true.labels - set(labels), key=str):
        names = list(map(str, labels))
        hint = did_you_mean(str(unknown[0]), names, "Correct it, or add it to the codebook and label again.")
        raise SettingError(f"The truth has the label {unknown[0]!r}, which the codebook lacks: {listed(names)}. {hint}")
    return labels, true


def indicators(column: LabelColumn, labels: list[Any]) -> Floats:
    """1 where a row has a label, and otherwise 0."""
    places, found = {label: place for place, label in enumerate(labels)}, np.zeros((len(column.cells), len(labels)))
    for row, cell in enumerate(column.cells):
        found[row, [places[label] for label in cell or ()]] = 1
    return found


def predictions_of(check: Check, labels: list[Any]) -> Predictions:
    """Within a cell a prediction is a straight line in one column's value, so that column's totals are enough."""
    names, if_given, otherwise = _lines(check, labels)

    def line(column: LabelColumn) -> tuple[Floats, Floats]:
        is_given, has_label = indicators(column, labels) > 0, np.array([[cell is not None] for cell in column.cells])
        start, slope = (np.where(is_given, *pair) * has_label for pair in zip(if_given, otherwise, strict=True))
        return start, slope

    values = read_numbers(check, names)
    start, slope = line(check.given)
    of_sample = start + slope * values.of_sample
    (start, slope), rows = line(check.cell_given), check.totals.rows[:, None]
    squares = start**2 * rows + 2 * start * slope * values.sums + slope**2 * values.squares
    return Predictions(of_sample, start * rows + slope * values.sums, squares)


def read_numbers(check: Check, names: list[str]) -> Predictions:
    """These columns as they stand. One that the table lacks is 0."""
    count, zeros = len(check.measures), np.zeros(len(check.totals.rows))

    def of_sample(name: str) -> Floats:
        numbers = check.sample.table.numbers(name) if name in check.totals.sums else None
        return np.zeros(count) if numbers is None else as_probabilities(numbers)

    totals = (np.column_stack([each.get(name, zeros) for name in names]) for each in check.totals[-2:])
    return Predictions(np.column_stack(list(map(of_sample, names))), *totals)


def _lines(check: Check, labels: list[Any]) -> tuple[list[str], tuple[Any, Any], tuple[Any, Any]]:
    """The columns to read, and the start and slope of the line: where the row has the label, and where it has not."""
    confidence = [f"{check.column}_confidence"]
    if all(_has_probabilities(check, label) for label in labels):
        return [f"{check.column}_{label}" for label in labels], (0, 1), (0, 1)
    if confidence[0] not in check.totals.sums:
        return confidence, (1, 0), (0, 0)
    if labels == [True, False] and claim_threshold(check.sample.table, check.column, check.arguments) is not None:
        holds = np.array([0, 1]), np.array([1, -1])
        return confidence, holds, holds
    if check.true.multi:  # The doubt about the whole list is spread over all labels.
        part = 1 / len(labels)
        return confidence, (1 - part, part), (part, -part)
    part = 1 / max(len(labels) - 1, 1)
    return confidence, (0, 1), (part, -part)


def _has_probabilities(check: Check, label: Any) -> bool:
    return f"{check.column}_{label}" in check.totals.sums


def _tell_of_new_labels(check: Check, labels: frozenset[Any]) -> None:
    if labels:
        reporter().notice(
            f"The truth has labels that {check.column} never has: {listed(sorted(map(str, labels)))}. "
            "They get shares of their own, so check that they are spelt right."
        )
