"""How a column was checked and what was found, in words: the second half of a report."""

import math

from jupyter_llm.common.reporting import counted
from jupyter_llm.errors import PromptError, SettingError
from jupyter_llm.frames.findings.accuracy import evaluation_of
from jupyter_llm.frames.findings.checks import Check
from jupyter_llm.frames.findings.estimates import Estimates, estimates_of, refusal_of
from jupyter_llm.frames.findings.methods import in_words, plain, table
from jupyter_llm.labelling.reviews.review import Review
from jupyter_llm.statistics.evaluation import Evaluation
from jupyter_llm.statistics.shares import percent


def validation(check: Check, level: float) -> list[str]:
    """The paragraphs on the sample, the accuracy and the shares."""
    if check.sample.reader and check.by and set(check.sample.reader.columns) <= set(check.by):
        raise SettingError("by names the texts themselves, and a report quotes no row. Group by another column.")
    # Shares come first, as they refuse a truth that is no label, which could be a row's text.
    found = None if (refusal := refusal_of(check)) else estimates_of(check, level)
    evaluation, review = evaluation_of(check), check.sample.review
    sample = [_drawn(check, evaluation), *(_coders(review) if review else ()), *(found.caveats if found else ())]
    shares = _shares(check, found) if found else [f"**Missing: shares.** {refusal}"]
    return [" ".join(sample), _accuracy(evaluation), *shares]


def _drawn(check: Check, evaluation: Evaluation) -> str:
    checked = f"True labels were given to {evaluation.rows:,} of the {counted(int(check.totals.rows.sum()), 'row')}"
    if (review := check.sample.review) is None:
        return f"{checked}."
    groups = f"; groups by {in_words(list(map(plain, review.by)))}" if review.by else ""
    return f"{checked}, in a review that did not show the model's labels (seed {review.seed}{groups})."


def _coders(review: Review) -> list[str]:
    if len(review.coders) < 2:
        return ["One coder labelled them, so agreement between coders was not measured."]
    try:
        found = review.agreement()
    except PromptError:
        return [f"{len(review.coders)} coders labelled different rows, so their agreement was not measured."]
    figures = "Krippendorff's alpha {:.2f}, 95% interval {:.2f} to {:.2f}".format(found.alpha, *found.interval)
    figures += "" if found.kappa is None else f"; Cohen's kappa {found.kappa:.2f}"
    figures = "alpha is undefined, as only one label was given" if math.isnan(found.alpha) else figures
    differing = (
        f"differed on {len(found.disagreements):,} of the {counted(found.rows, 'text')} that two or more labelled"
    )
    return [f"{len(review.coders)} coders, who were not shown each other's labels, {differing} ({figures})."]


def _accuracy(found: Evaluation) -> str:
    low, high = map(percent, found.interval)
    kappa = "" if math.isnan(found.kappa) else f", Cohen's kappa {found.kappa:.2f},"
    left_out = f" That leaves out {counted(found.undecided, 'skipped or disputed row')}, and such rows are often hard."
    return (
        f"On the checked rows, the accuracy was {percent(found.accuracy)} (95% interval {low} to {high}){kappa} "
        f"and macro F1 {found.macro_f1:.2f}.{left_out if found.undecided else ''}"
    )


def _shares(check: Check, found: Estimates) -> list[str]:
    method = (
        "Shares were estimated by prediction-powered inference with a tuned weight (PPI++; Angelopoulos, Duchi and "
        "Zrnic, 2023), which corrects the model's count by its errors in the sample. The intervals are score intervals "
        "for the shares in these rows, each taken alone."
    )
    heads = [
        *map(plain, check.by),
        "label",
        "share",
        f"{100 * found.level:g}% interval",
        "plain count",
        "rows",
        "checked",
    ]
    rows = []
    for group in found.groups:
        for at, label in enumerate(found.labels):
            share, low, high, count = (_tenths(each[at]) for each in (*group.shares[:3], group.model_share))
            figures = [share, share and f"{low} to {high}", count, f"{group.rows:,}", f"{group.checked:,}"]
            rows.append([*map(plain, [*group.names, label]), *figures])
    return [method, table(heads, rows)]


def _tenths(share: float) -> str:
    return "" if math.isnan(share) else f"{share:.1%}"
