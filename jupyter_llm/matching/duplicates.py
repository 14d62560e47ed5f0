"""Groups of texts that name the same thing."""

import collections

from jupyter_llm.common.row_results import RowWarning, Warnings
from jupyter_llm.labelling.claims import TRUE
from jupyter_llm.matching.candidates import Features, Link, closest
from jupyter_llm.matching.groups import groups_of, mostly_confirmed, similar_on_average
from jupyter_llm.matching.matcher import CANDIDATES_JUDGED, Matcher, unjudged

_NEIGHBOURS = 10


def find_duplicates(matcher: Matcher, texts: list[str]) -> tuple[list[int], list[Warnings]]:
    """A group number for each of the different texts, and its warnings."""
    if not texts:
        return [], []
    features, warnings = matcher.features_of(texts)
    if matcher.judge is None:
        links = _links(features, _NEIGHBOURS, matcher.threshold)
        return groups_of(len(texts), links, similar_on_average(features, matcher.threshold)), warnings

    links = _links(features, CANDIDATES_JUDGED, matcher.threshold)
    scores = matcher.judge.judge([(texts[link.left], texts[link.right]) for link in links])
    verdicts, failed = collections.defaultdict[int, dict[int, bool]](dict), dict[int, tuple[RowWarning]]()
    for (left, right, _), score in zip(links, scores, strict=True):
        verdicts[left][right] = verdicts[right][left] = score.error is None and score.choice == TRUE
        if score.error:
            failed[left] = failed[right] = (unjudged(score.error),)
    confirmed = [link for link in links if verdicts[link.left][link.right]]
    groups = groups_of(len(texts), confirmed, mostly_confirmed(verdicts))
    return groups, [own + failed.get(at, ()) for at, own in enumerate(warnings)]


def _links(features: Features, count: int, threshold: float) -> list[Link]:
    """Each pair of neighbours once. One more is asked for, since a text's closest neighbour is itself."""
    links = {
        (min(left, right), max(left, right)): similarity
        for found in closest(features, features, count + 1)
        for left, right, similarity in found
        if left != right and similarity >= threshold
    }
    return [Link(*pair, similarity) for pair, similarity in links.items()]
