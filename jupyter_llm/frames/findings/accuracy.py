"""How right a column is on its checked rows."""

from typing import Any

import numpy as np

from jupyter_llm.frames.findings.checks import Check
from jupyter_llm.frames.pipeline.confidences import claim_threshold, confidences_of
from jupyter_llm.statistics import evaluation
from jupyter_llm.statistics.evaluation import Evaluation


def evaluation_of(check: Check, adds_truth: bool = False) -> Evaluation:
    """With `adds_truth`, the mistakes get a column of their truth, as the table has none."""
    given, true, confidences = check.given.cells, check.true.cells, _confidences_in_labels(check)
    rows = np.flatnonzero(check.measures).tolist()
    wrong = sorted((row for row in rows if given[row] != true[row]), key=lambda row: -(confidences[row] or 0))
    shown = {f"{check.column}_truth": list(map(_as_text, true))} if adds_truth else {}
    return evaluation.evaluate(
        [given[row] for row in rows],
        [true[row] or frozenset() for row in rows],
        [confidences[row] for row in rows],
        check.measuring_weights(),
        multi=check.true.multi,
        left_out=check.left_out,
        excluded=int(np.sum(check.has_truth & check.is_example)),
        undecided=int(check.is_undecided.sum()),
        mistakes=check.sample.table.extended(dict.fromkeys(shown, "string"), shown, wrong),
    )


def _as_text(labels: frozenset[Any] | None) -> str | None:
    return None if labels is None else ", ".join(sorted(map(str, labels)))


def _confidences_in_labels(check: Check) -> list[float | None]:
    """A claim's confidence is the probability that it holds, so that of a False is the rest."""
    confidences = confidences_of(check.sample.table, check.column)
    if claim_threshold(check.sample.table, check.column, check.arguments) is None:
        return confidences
    pairs = zip(confidences, check.given.cells, strict=True)
    return [1 - each if each is not None and False in (cell or ()) else each for each, cell in pairs]
