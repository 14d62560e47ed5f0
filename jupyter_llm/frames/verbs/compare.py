"""`compare`: whether one way of labelling is really better than another."""

from typing import Any

import numpy as np

from jupyter_llm.frames.findings.arguments import read_level, read_two_or_more
from jupyter_llm.frames.findings.checks import Check, checks_of
from jupyter_llm.frames.findings.results import frame_of
from jupyter_llm.statistics.comparison import paired_difference
from jupyter_llm.statistics.shares import Mask


def compare(frame: Any, columns: Any, truth: Any, level: float = 0.95) -> Any:
    """Compare the accuracy of several columns of labels, on the same checked rows.

    Args:
        columns: Their names. The others are compared with the first.
        truth: As for `evaluate`. A row that was an example for any of the columns is left out for all.
        level: How often an interval holds.

    Returns:
        A frame with a row for each `column`: its `accuracy`, its `difference` from the first with `low` and `high`,
        and the `rows` that were measured. A column is really better if its `low` is above 0.

    Example:
        >>> table = pd.DataFrame({"old": ["a", "b"] * 20, "new": "a", "truth": "a"})
        >>> table.llm.compare(["old", "new"], "truth").round(2)
          column  accuracy  difference   low  high  rows
        0    old       0.5         0.0  0.00  0.00    40
        1    new       1.0         0.5  0.35  0.65    40
    """
    columns, level = read_two_or_more(frame, columns, "compare"), read_level(level)
    checks = checks_of(frame, columns, truth)
    weights, right = checks[0].measuring_weights(), list(map(_is_right, checks))
    differences = [(0.0, 0.0, 0.0), *(paired_difference(each, right[0], weights, level) for each in right[1:])]
    figures = {"column": columns, "accuracy": list(map(weights.share, right))}
    figures |= dict(zip(("difference", "low", "high"), map(list, zip(*differences, strict=True)), strict=True))
    return frame_of(checks[0].totals.cells, figures | {"rows": list(map(len, right))})


def _is_right(check: Check) -> Mask:
    return np.array([check.given.cells[row] == check.true.cells[row] for row in np.flatnonzero(check.measures)])
