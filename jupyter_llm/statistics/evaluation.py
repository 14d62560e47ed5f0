"""Comparing labels with the truth."""

import collections
import warnings
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from jupyter_llm.common import html_tables
from jupyter_llm.common.html_tables import cell
from jupyter_llm.common.reporting import counted, listed
from jupyter_llm.statistics.calibration import calibration_error
from jupyter_llm.statistics.shares import percent, wilson_interval

if TYPE_CHECKING:
    import pandas

NO_LABEL = "(no label)"
_MOST_DRAWN = 30
_MOST_PAIRS = 10


@dataclass(frozen=True, kw_only=True, repr=False, eq=False)
class Evaluation:
    rows: int
    """Those that were measured. One that has no label counts as wrong."""
    left_out: int
    """Those that have no truth."""
    excluded: int
    """Those that have a truth, but that the model learned from."""
    accuracy: float
    """For lists of labels, the share of rows whose whole list is right."""
    interval: tuple[float, float]
    """The accuracy's 95% interval, if the rows with a truth are a random sample."""
    macro_f1: float
    micro_f1: float
    calibration_error: float | None
    """The mean gap between confidence and accuracy. None if the labels have no confidence."""
    per_label: "pandas.DataFrame"
    """For each label: `precision`, `recall`, `f1`, and the `rows` that truly have it."""
    confusion: "pandas.DataFrame"
    """Counts, with a row for each true label and a column for each given one.

    For lists of labels, a label that was missed or added in error is paired with "(no label)".
    """
    mistakes: Any
    """The rows that are wrong, surest first, as a frame."""

    def __repr__(self) -> str:
        return html_tables.plain_facts(self._facts())

    def _repr_html_(self) -> str:
        heads = [cell(name, "th") for name in ("", *self.per_label.columns)]
        figures = [
            [cell(label, "th"), *(cell("" if np.isnan(share) else f"{share:.2f}") for share in shares), cell(rows)]
            for label, *shares, rows in self.per_label.itertuples()
        ]
        errors = self._matrix() if len(self.per_label) <= _MOST_DRAWN else self._commonest_confusions()
        return html_tables.page(html_tables.facts(self._facts()), errors, html_tables.table([heads, *figures]))

    def _facts(self) -> list[tuple[str, str]]:
        low, high = map(percent, self.interval)
        facts = [
            ("accuracy", f"{percent(self.accuracy)} of {counted(self.rows, 'row')}; 95% interval {low} to {high}"),
            ("macro F1", f"{self.macro_f1:.2f}"),
        ]
        if self.calibration_error is not None:
            facts.append(("calibration error", f"{self.calibration_error:.2f}"))
        if self.left_out:
            facts.append(("left out", f"{counted(self.left_out, 'row')} with no truth"))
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
    *,
    multi: bool = False,
    shared_by: Sequence[float] = (),
    left_out: int = 0,
    excluded: int = 0,
    mistakes: Any = None,
) -> Evaluation:
    """Each row's labels are a set, of one label unless `multi`. A row that failed has None.

    `shared_by` says, for each row, how many rows its verdict stands for. Such rows are no independent observations,
    so unless every row has a truth, the interval is for Kish's effective sample size.
    """
    is_right = [ours == theirs for ours, theirs in zip(given, true, strict=True)]
    scored = [pair for pair in zip(confidences, is_right, strict=True) if pair[0] is not None]
    accuracy = sum(is_right) / len(true)
    size = len(true) / float(np.mean(shared_by)) if shared_by and left_out else len(true)
    pairs = collections.Counter[tuple[Any, Any]]()
    for (theirs, ours), count in collections.Counter(zip(true, given, strict=True)).items():
        pairs.update(dict.fromkeys(_pairs(theirs, ours or frozenset(), multi), count))
    per_label, confusion, micro_f1 = _metrics(pairs)
    return Evaluation(
        rows=len(true),
        left_out=left_out,
        excluded=excluded,
        accuracy=accuracy,
        interval=wilson_interval(accuracy * size, size),
        macro_f1=float(per_label["f1"].mean()) if pairs else 1.0,
        micro_f1=micro_f1,
        calibration_error=calibration_error(*zip(*scored, strict=True)) if scored else None,
        per_label=per_label,
        confusion=confusion,
        mistakes=mistakes,
    )


def _pairs(true: frozenset[Any], given: frozenset[Any], multi: bool) -> list[tuple[Any, Any]]:
    if not multi:
        return [(next(iter(true)), next(iter(given), NO_LABEL))]
    return [(each if each in true else NO_LABEL, each if each in given else NO_LABEL) for each in true | given]


def _metrics(pairs: collections.Counter[tuple[Any, Any]]) -> tuple["pandas.DataFrame", "pandas.DataFrame", float]:
    """The figures for each label, the confusion matrix and the micro F1, from the count of each (true, given) pair."""
    import pandas
    from sklearn import metrics

    labels = sorted({each for pair in pairs for each in pair} - {NO_LABEL}, key=lambda each: (type(each) is str, each))
    names = pandas.Index([*labels, NO_LABEL], dtype=object)
    if not labels:  # Every list is empty, and rightly so.
        return pandas.DataFrame(columns=["precision", "recall", "f1", "rows"]), pandas.DataFrame(), 1.0
    true, given = (names.get_indexer(pandas.Index(side, dtype=object)) for side in zip(*pairs, strict=True))
    codes, weights = np.arange(len(names)), list(pairs.values())
    options: dict[str, Any] = {"labels": codes[:-1], "sample_weight": weights, "zero_division": np.nan}
    with warnings.catch_warnings(action="ignore"):  # It takes pairs for rows, and finds them few for their labels.
        precision, recall, f1, _ = metrics.precision_recall_fscore_support(true, given, **options)
        micro_f1 = metrics.f1_score(true, given, average="micro", **options)
        counts = metrics.confusion_matrix(true, given, labels=codes, sample_weight=weights)
    figures = {"precision": precision, "recall": recall, "f1": f1, "rows": counts.sum(axis=1)[:-1]}
    confusion = pandas.DataFrame(counts, names.rename("true"), names.rename("given"))
    confusion = confusion.iloc[counts.any(axis=1), : len(labels) + counts[:, -1].any()]
    return pandas.DataFrame(figures, names[:-1].rename("label")), confusion, float(micro_f1)
