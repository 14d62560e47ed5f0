"""Comparing labels with the truth."""

import collections
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from jupyter_llm.common import html_tables
from jupyter_llm.common.html_tables import cell
from jupyter_llm.common.reporting import counted, listed
from jupyter_llm.statistics.agreement import cohen_kappa
from jupyter_llm.statistics.calibration import calibration_error
from jupyter_llm.statistics.shares import Mask, Weights, percent

if TYPE_CHECKING:
    import pandas

NO_LABEL = "(no label)"
_MOST_DRAWN = 30
_MOST_PAIRS = 10
_FIGURES = ("precision", "recall", "f1")
_COLUMNS = [*_FIGURES, "rows", "kappa", *(f"{name}_{end}" for name in _FIGURES for end in ("low", "high"))]


@dataclass(frozen=True, kw_only=True, repr=False, eq=False)
class Evaluation:
    rows: int
    """Those that were measured. One that has no label counts as wrong."""
    left_out: int
    """Those that have no truth."""
    excluded: int
    """Those that have a truth, but that the model learned from."""
    undecided: int
    """Those of `left_out` that a review drew, and that were skipped or are disputed."""
    is_weighted: bool
    """Whether the sample was drawn within groups. The figures then weigh its rows, and the counts do not."""
    accuracy: float
    """For lists of labels, the share of rows whose whole list is right."""
    interval: tuple[float, float]
    """The accuracy's 95% interval, if the rows with a truth are a random sample."""
    kappa: float
    """Cohen's, between the labels and the truth. A list of labels is one value."""
    macro_f1: float
    micro_f1: float
    calibration_error: float | None
    """The mean gap between confidence and accuracy. None if the labels have no confidence."""
    per_label: "pandas.DataFrame"
    """For each label: `precision`, `recall`, `f1`, the `rows` that truly have it, and `kappa`.

    The first three have 95% intervals, as in `precision_low` and `precision_high`.
    """
    confusion: "pandas.DataFrame"
    """Counts, with a row for each true label and a column for each given one.

    For lists of labels, a label that was missed or added in error is paired with "(no label)".
    """
    mistakes: Any
    """The rows that are wrong, surest first, as a frame."""

    def __repr__(self) -> str:
        return html_tables.plain_facts(self._facts())

    def _repr_html_(self) -> str:
        heads = [cell(name, "th") for name in ("", *_FIGURES, "rows")]
        figures = [
            [cell(label, "th"), *(cell(_with_interval(row, name)) for name in _FIGURES), cell(int(row["rows"]))]
            for label, row in self.per_label.iterrows()
        ]
        errors = self._matrix() if len(self.per_label) <= _MOST_DRAWN else self._commonest_confusions()
        return html_tables.page(html_tables.facts(self._facts()), errors, html_tables.table([heads, *figures]))

    def _facts(self) -> list[tuple[str, str]]:
        low, high = map(percent, self.interval)
        facts = [
            ("accuracy", f"{percent(self.accuracy)} of {counted(self.rows, 'row')}; 95% interval {low} to {high}"),
            ("kappa", "undefined, as there is only one label" if np.isnan(self.kappa) else f"{self.kappa:.2f}"),
            ("macro F1", f"{self.macro_f1:.2f}"),
        ]
        if self.calibration_error is not None:
            facts.append(("calibration error", f"{self.calibration_error:.2f}"))
        if self.left_out:
            facts.append(("left out", f"{counted(self.left_out, 'row')} with no truth"))
        if self.undecided:
            facts.append(("undecided", f"{self.undecided:,} of those, which the review drew; they may be harder"))
        if self.is_weighted:
            facts.append(("weighted", "by the sizes of the groups that the sample was drawn in"))
        if self.excluded:
            facts.append(("excluded", f"{counted(self.excluded, 'row')} that the model learned from"))
        # This is how a misspelt truth shows.
        if never_given := self.per_label.index[self.per_label["precision"].isna()].tolist():
            facts.append(("never given", listed(list(map(str, never_given)))))
        return facts

    def _matrix(self) -> str:
        rows = [[cell("true ↓  given →", "th"), *(cell(label, "th") for label in self.confusion.columns)]]
        for true, *counts in self.confusion.itertuples():
            rows.append([cell(true, "th")])
            for given, count in zip(self.confusion.columns, counts, strict=True):
                # See-through, so that it suits light and dark themes.
                colour = f"rgba({'30, 136, 229' if given == true else '239, 108, 0'}, {0.7 * count / sum(counts):.2f})"
                rows[-1].append(cell(count or "", style=f"background: {colour}; text-align: center"))
        return html_tables.table(rows)

    def _commonest_confusions(self) -> str:
        wrong = collections.Counter[tuple[Any, Any]]()
        for true, *counts in self.confusion.itertuples():
            wrong.update({(true, given): n for given, n in zip(self.confusion, counts, strict=True) if given != true})
        rows = [[*map(cell, pair), cell(count)] for pair, count in wrong.most_common(_MOST_PAIRS) if count]
        return html_tables.table([[cell(name, "th") for name in ("true", "given", "rows")], *rows])


def evaluate(
    given: Sequence[frozenset[Any] | None],
    true: Sequence[frozenset[Any]],
    confidences: Sequence[float | None],
    weights: Weights,
    *,
    multi: bool = False,
    left_out: int = 0,
    excluded: int = 0,
    undecided: int = 0,
    mistakes: Any = None,
) -> Evaluation:
    """Each row's labels are a set, of one label unless `multi`. A row that failed has None."""
    import pandas

    numbers: dict[frozenset[Any] | None, int] = {}
    ours, theirs = (np.array([numbers.setdefault(each, len(numbers)) for each in side]) for side in (given, true))
    is_right, confidence = ours == theirs, np.array(confidences, float)
    scored = ~np.isnan(confidence)
    labels = sorted(frozenset().union(*filter(None, numbers)), key=lambda each: (type(each) is str, each))
    figures, right, either = [], 0.0, 0.0
    for label in labels:
        has_label = np.array([label in (each or ()) for each in numbers])
        said, truly = has_label[ours], has_label[theirs]
        figures.append(_figures(said, truly, weights))
        right += weights.share(said & truly)
        either += weights.share(said) + weights.share(truly)
    per_label = pandas.DataFrame(figures, pandas.Index(labels, dtype=object, name="label"), _COLUMNS)
    return Evaluation(
        rows=len(true),
        left_out=left_out,
        excluded=excluded,
        undecided=undecided,
        is_weighted=bool(np.ptp(weights.stands_for)),
        accuracy=weights.share(is_right),
        interval=weights.interval(is_right),
        kappa=cohen_kappa(ours, theirs, weights.stands_for),
        # With no labels, every list is empty, and rightly so.
        macro_f1=float(per_label["f1"].mean()) if labels else 1.0,
        micro_f1=2 * right / either if labels else 1.0,
        calibration_error=(
            calibration_error(confidence[scored], is_right[scored], weights.stands_for[scored])
            if scored.any()
            else None
        ),
        per_label=per_label,
        confusion=_confusion(given, true, labels, multi),
        mistakes=mistakes,
    )


def _figures(said: Mask, truly: Mask, weights: Weights) -> list[float]:
    """One label's row of `per_label`. F1 is a rising function of the share of hits among the rows that either has."""
    hits, either = said & truly, said | truly
    f1, *f1_ends = (2 * each / (1 + each) for each in (weights.share(hits, either), *weights.interval(hits, either)))
    kappa = cohen_kappa(said.astype(int), truly.astype(int), weights.stands_for)
    ends = [*weights.interval(hits, said), *weights.interval(hits, truly), *f1_ends]
    return [weights.share(hits, said), weights.share(hits, truly), f1, int(truly.sum()), kappa, *ends]


def _confusion(
    given: Sequence[frozenset[Any] | None], true: Sequence[frozenset[Any]], labels: list[Any], multi: bool
) -> "pandas.DataFrame":
    import pandas

    names = pandas.Index([*labels, NO_LABEL], dtype=object)
    places, counts = {name: place for place, name in enumerate(names)}, np.zeros((len(names), len(names)), int)
    for (theirs, ours), count in collections.Counter(zip(true, given, strict=True)).items():
        for row, column in _pairs(theirs, ours or frozenset(), multi):
            counts[places[row], places[column]] += count
    confusion = pandas.DataFrame(counts, names.rename("true"), names.rename("given"))
    return confusion.iloc[np.flatnonzero(counts.any(axis=1)), : len(labels) + bool(counts[:, -1].any())]


def _pairs(true: frozenset[Any], given: frozenset[Any], multi: bool) -> list[tuple[Any, Any]]:
    if not multi:
        return [(next(iter(true)), next(iter(given), NO_LABEL))]
    return [(each if each in true else NO_LABEL, each if each in given else NO_LABEL) for each in true | given]


def _with_interval(row: "pandas.Series", name: str) -> str:
    return "" if np.isnan(row[name]) else f"{row[name]:.2f} ({row[f'{name}_low']:.2f} to {row[f'{name}_high']:.2f})"
