"""`evaluate`: how right a column of labels is."""

from typing import Any

from jupyter_llm.frames.findings.accuracy import evaluation_of
from jupyter_llm.frames.findings.checks import checks_of
from jupyter_llm.statistics.evaluation import Evaluation


def evaluate(frame: Any, column: Any, truth: Any) -> Evaluation:
    """Measure how right a column of labels is.

    Args:
        column: The labels' column. If there is a `<column>_confidence`, its calibration is measured too.
        truth: A column's name, a Series, a review, or a frame with the columns `text` and `label`.
            Rows with no truth, and rows that were the model's examples, are left out and counted.

    Returns:
        The `accuracy` with its `interval`, `kappa`, `macro_f1`, `micro_f1`, `calibration_error`, and the frames
        `per_label`, `confusion` and `mistakes`.

    Example:
        >>> pd.DataFrame({"label": ["a", "b"], "checked": ["a", "a"]}).llm.evaluate("label", "checked").accuracy
        0.5
    """
    (check,) = checks_of(frame, [column], truth)
    return evaluation_of(check, adds_truth=not isinstance(truth, str | int))
