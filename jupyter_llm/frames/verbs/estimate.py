"""`estimate`: each label's share, corrected by a random sample of checked rows."""

import math
from typing import Any

import numpy as np

from jupyter_llm.common.reporting import listed
from jupyter_llm.errors import SettingError
from jupyter_llm.frames.findings.arguments import read_columns, read_level
from jupyter_llm.frames.findings.checks import checks_of
from jupyter_llm.frames.findings.estimates import Estimates, Group, estimates_of
from jupyter_llm.frames.findings.results import frame_of, with_chart
from jupyter_llm.statistics.chart import Point, chart
from jupyter_llm.statistics.estimation import difference

_COLUMNS = ("label", "share", "low", "high", "model_share", "rows", "checked")
_DIFFERENCES = ("difference", "difference_low", "difference_high")


def estimate(frame: Any, column: Any, truth: Any, by: Any = None, level: float = 0.95, *, baseline: Any = None) -> Any:
    """Estimate each label's share of the rows, with an interval that holds however wrong the model is.

    Args:
        column: The labels' column, from `classify` or `verify`. Its confidence or probabilities narrow the interval.
        truth: A review of a random sample. A column's name, a Series, or a frame of `text` and `label` is taken as one.
        by: A column or a list of columns. Each group gets its own shares.
        level: How often an interval holds.
        baseline: One of the groups. Each group then gets its `difference` from it, `difference_low` and
            `difference_high`.

    Returns:
        A frame of the `by` columns, `label`, `share`, `low`, `high`, `model_share` (the plain count), `rows` and
        `checked`. A notebook draws its `chart` and shows its `remarks`, which give `rows_to_halve` the interval.

    Example:
        >>> table = pd.DataFrame({"label": ["a", "b"] * 50, "truth": ["a", "b", "a", "a"] * 10 + [None] * 60})
        >>> table.llm.estimate("label", "truth")[["label", "share", "model_share"]].round(2)
          label  share  model_share
        0     a   0.75          0.5
        1     b   0.25          0.5
    """
    by, level = read_columns(frame, by), read_level(level)
    if taken := [name for name in by if name in (*_COLUMNS, *_DIFFERENCES)]:
        raise SettingError(f"The result has a {taken[0]} of its own. Copy the column to another name for by.")
    if baseline is not None and not by:
        raise SettingError("baseline is the group that the others are compared with, so it needs by.")
    (check,) = checks_of(frame, [column], truth, by)
    found = estimates_of(check, level)
    columns = _columns(found) | ({} if baseline is None else _differences(found, _group_named(found, baseline)))
    keys = found.keys and found.keys.taken(np.repeat(range(len(found.groups)), len(found.labels)).tolist())
    result = frame_of(check.totals.cells, columns, keys)
    return with_chart(result, _chart(found), [*found.caveats, *_advice(found)], found.rows_to_halve)


def _columns(found: Estimates) -> dict[str, list[Any]]:
    rows = [
        (label, *_point(group, at), group.rows, group.checked)
        for group in found.groups
        for at, label in enumerate(found.labels)
    ]
    return dict(zip(_COLUMNS, map(list, zip(*rows, strict=True)), strict=True))


def _point(group: Group, at: int) -> Point:
    return Point(*(float(each[at]) for each in (*group.shares[:3], group.model_share)))


def _group_named(found: Estimates, baseline: Any) -> Group:
    """A month or a date may be given as its text."""
    key = tuple(baseline) if isinstance(baseline, list | tuple) else (baseline,)
    for group in found.groups:
        if group.key == key or list(map(str, group.key)) == list(map(str, key)) or group.name == baseline:
            if not group.checked:
                raise SettingError(f"No row of {group.name} was checked, so it cannot be the baseline. Check some.")
            return group
    names = listed([group.name for group in found.groups])
    raise SettingError(f"baseline is one of the groups, and {baseline!r} is not. They are: {names}.")


def _differences(found: Estimates, baseline: Group) -> dict[str, list[Any]]:
    zeros = np.zeros((len(_DIFFERENCES), len(found.labels)))
    figures = [zeros if each is baseline else difference(each.shares, baseline.shares) for each in found.groups]
    return dict(zip(_DIFFERENCES, np.hstack(figures).tolist(), strict=True))


def _chart(found: Estimates) -> str:
    """With groups, each label has a panel, in which the groups can be compared."""
    labels = list(map(str, found.labels))
    if found.keys is None:
        return chart(labels, {"": [_point(found.groups[0], at) for at in range(len(labels))]}, found.level)
    panels = {label: [_point(group, at) for group in found.groups] for at, label in enumerate(labels)}
    return chart([group.name for group in found.groups], panels, found.level)


def _advice(found: Estimates) -> list[str]:
    if (rows := found.rows_to_halve) is None:
        return []
    rounded = round(rows, 1 - int(math.log10(rows)))
    return [f"About {rounded:,} more checked rows would halve {'a typical' if found.keys else 'the'} interval."]
