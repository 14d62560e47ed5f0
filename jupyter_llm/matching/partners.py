"""Each text's best partners among other texts."""

from typing import NamedTuple

from jupyter_llm.common.reporting import reporter
from jupyter_llm.common.row_results import RowError, Warnings
from jupyter_llm.labelling.claims import TRUE
from jupyter_llm.matching.candidates import closest
from jupyter_llm.matching.matcher import CANDIDATES_JUDGED, Matcher, unjudged


class Partner(NamedTuple):
    text: str
    similarity: float
    confidence: float | None
    """The judge's, if there is one."""


class Partners(NamedTuple):
    found: list[Partner]
    """The best comes first."""
    warnings: Warnings = ()
    error: RowError | None = None


def find_partners(matcher: Matcher, left: list[str], right: list[str], k: int) -> list[Partners]:
    """For each of the different texts on the left, at least its k best of those on the right, if it has so many."""
    if not left or not right:
        return [Partners([])] * len(left)
    features, warnings = matcher.features_of([*left, *right])
    if cut := list(filter(None, warnings[len(left) :])):
        reporter().notice(f"Of the other frame's texts, {len(cut):,} were not read whole. {cut[0][0].message}")
    candidates = closest(
        features[: len(left)], features[len(left) :], max(k, CANDIDATES_JUDGED) if matcher.judge else k
    )
    links = [link for each in candidates for link in each if link.similarity >= matcher.threshold]

    found, errors = [list[Partner]() for _ in left], dict[int, RowError]()
    if matcher.judge is None:
        for link in links:
            found[link.left].append(Partner(right[link.right], link.similarity, None))
    else:
        scores = matcher.judge.judge([(left[link.left], right[link.right]) for link in links])
        for link, score in zip(links, scores, strict=True):
            if score.error:
                errors[link.left] = score.error
            elif score.choice == TRUE and (probs := score.probs) is not None:
                found[link.left].append(Partner(right[link.right], link.similarity, float(probs[TRUE])))
    return [_as_partners(own, warnings[at], errors.get(at)) for at, own in enumerate(found)]


def _as_partners(found: list[Partner], warnings: Warnings, error: RowError | None) -> Partners:
    """A candidate that could not be judged is an error only if the text is left with no partner."""
    if error is None:
        return Partners(found, warnings)
    return Partners(found, (*warnings, unjudged(error))) if found else Partners([], error=error)
