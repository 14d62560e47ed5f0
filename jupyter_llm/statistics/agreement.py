"""How far coders agree, beyond what chance would give. Labels are nominal, and a list of labels is one value."""

import math
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from jupyter_llm.common import html_tables
from jupyter_llm.common.html_tables import cell
from jupyter_llm.common.reporting import counted, listed
from jupyter_llm.common.texts import is_null, shortened
from jupyter_llm.errors import PromptError
from jupyter_llm.statistics.shares import percent, wilson_interval

if TYPE_CHECKING:
    import pandas

_MOST_SHOWN = 10


@dataclass(frozen=True, kw_only=True, repr=False, eq=False)
class Agreement:
    coders: list[Any]
    rows: int
    """Those that two coders or more have labelled."""
    alpha: float
    """Krippendorff's. It is NaN if only one label was ever given, as chance would then agree too."""
    interval: tuple[float, float]
    """Alpha's 95% interval."""
    kappa: float | None
    """Cohen's. None unless there are two coders."""
    disagreements: Any
    """The rows whose labels differ, as a frame."""

    def __repr__(self) -> str:
        return html_tables.plain_facts(self._facts())

    def _repr_html_(self) -> str:
        first = self.disagreements[:_MOST_SHOWN]
        columns = [[shortened(str(each)) for each in first[name].to_list()] for name in first.columns]
        rows = [[cell(name, "th") for name in first.columns], *(map(cell, row) for row in zip(*columns, strict=True))]
        return html_tables.page(html_tables.facts(self._facts()), html_tables.table(rows) if len(first) else "")

    def _facts(self) -> list[tuple[str, str]]:
        same = percent(1 - len(self.disagreements) / self.rows)
        facts = [
            ("coders", listed(list(map(str, self.coders)))),
            ("agree on", f"{same} of {counted(self.rows, 'row')}"),
        ]
        if math.isnan(self.alpha):
            return [*facts, ("alpha", "undefined, as only one label was given")]
        facts.append(("alpha", "{:.2f}; 95% interval {:.2f} to {:.2f}".format(self.alpha, *self.interval)))
        return facts if self.kappa is None else [*facts, ("kappa", f"{self.kappa:.2f}")]


def agreement_of(table: "pandas.DataFrame") -> Agreement:
    """`table` has a column for each coder and a row for each unit, with a null where a coder gave no label."""
    if table.shape[1] < 2:
        raise PromptError(f"Agreement needs two coders or more, and there is {counted(table.shape[1], 'coder')}.")
    codes = _codes_of(table)
    is_paired = (codes >= 0).sum(axis=1) >= 2
    if not is_paired.any():
        raise PromptError("No row has been labelled by two coders. Have them label the same rows.")
    differs = ((codes >= 0) & (codes != codes.max(axis=1, keepdims=True))).any(axis=1)
    paired = codes[is_paired]
    alpha, interval = _krippendorff_alpha(paired)
    return Agreement(
        coders=list(table.columns),
        rows=len(paired),
        alpha=alpha,
        interval=interval,
        kappa=cohen_kappa(paired[:, 0], paired[:, 1], np.ones(len(paired))) if table.shape[1] == 2 else None,
        disagreements=table[differs],
    )


def cohen_kappa(first: NDArray[Any], second: NDArray[Any], weights: NDArray[np.float64]) -> float:
    """Of labels that are numbered from 0. scikit-learn's makes a matrix of all pairs of labels, and lists are many."""
    count, weights = int(max(first.max(), second.max())) + 1, weights / weights.sum()
    by_chance = np.bincount(first, weights, count) @ np.bincount(second, weights, count)
    return float(1 - weights[first != second].sum() / (1 - by_chance)) if by_chance < 1 - 1e-12 else math.nan


def _codes_of(table: "pandas.DataFrame") -> NDArray[np.int64]:
    """A number for each different value, and -1 for a null."""
    numbers: dict[Any, int] = {}

    def code(value: Any) -> int:
        if isinstance(value, list | tuple | set | np.ndarray):
            value = frozenset(value)
        return -1 if is_null(value) else numbers.setdefault(value, len(numbers))

    return np.array([list(map(code, column.tolist())) for _, column in table.items()], np.int64).T


def _krippendorff_alpha(codes: NDArray[np.int64]) -> tuple[float, tuple[float, float]]:
    """Alpha is 1 less the ratio of the observed disagreement to the expected one.

    The interval is Wilson's for the observed disagreement, at the sample size that gives alpha its variance by the
    delta method. A bootstrap would give 1 to 1 whenever a small sample has no disagreement. Wilson's lower end is too
    high after only one or two, so that end is Clopper and Pearson's.
    """
    from scipy.special import betaincinv

    is_given = codes >= 0
    values, totals = is_given.sum(axis=1), np.bincount(codes[is_given])
    if np.count_nonzero(totals) < 2:
        return math.nan, (math.nan, math.nan)
    unlike_pairs = sum((is_given & (codes != coder[:, None])).sum(axis=1) * (coder >= 0) for coder in codes.T)
    disagreement, count = unlike_pairs / (values - 1), totals.sum()
    shares = totals / count
    observed, by_chance = disagreement.sum() / count, 1 - shares @ shares
    expected = by_chance * count / (count - 1)

    # Two made-up units stand for what a small sample may lack: a disagreement, and an agreement on its rarest label.
    rarity = np.append((is_given * (1 - shares[codes])).sum(axis=1), [1, 2 * (1 - shares[totals > 0].min())])
    values, disagreement = np.append(values, [2, 2]), np.append(disagreement, [2, 0])
    smoothed, mean_rarity = disagreement.sum() / values.sum(), rarity.sum() / values.sum()
    influence = disagreement - smoothed * values - 2 * smoothed * (rarity / mean_rarity - values)
    size = smoothed * (1 - smoothed) * values.sum() ** 2 / (influence @ influence)
    hits = observed * size
    fewest, most = betaincinv(hits, size - hits + 1, 0.025) if hits else 0.0, wilson_interval(hits, size)[1]
    return float(1 - observed / expected), (max(float(1 - most / expected), -1.0), float(1 - fewest / expected))
