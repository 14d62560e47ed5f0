"""Groups of records that name the same thing."""

import collections
from collections.abc import Sequence

from jupyter_llm.common.row_results import Warnings
from jupyter_llm.matching.candidates import Link, candidates_in
from jupyter_llm.matching.conflicts import NumberCheck
from jupyter_llm.matching.features import Part, parts_of
from jupyter_llm.matching.groups import groups_of, mostly_confirmed, similar_on_average
from jupyter_llm.matching.judge import CANDIDATES_JUDGED, warnings_of
from jupyter_llm.matching.matcher import Matcher
from jupyter_llm.matching.records import Record

_NEIGHBOURS = 10


def find_duplicates(matcher: Matcher, rows: Sequence[Record], columns: Sequence[str]) -> list[tuple[int, Warnings]]:
    """For each row, a number that its group shares, and its warnings."""
    records = sorted(set(rows))  # Sorting makes the groups independent of the rows' order.
    check, groups, warnings = matcher.number_check(records, columns), dict[int, int](), list[Warnings]()
    for part in parts_of(matcher.vectorizer, records):
        warnings += part.warnings
        links = _links(part, CANDIDATES_JUDGED if matcher.judge else _NEIGHBOURS, matcher.threshold, check)
        if matcher.judge is None:
            groups |= groups_of(links, similar_on_average(part.features, matcher.threshold, part.start), check)
            continue
        holds = collections.defaultdict[int, dict[int, bool]](dict)
        for (left, right, _), verdict in zip(links, matcher.verdicts(records, links), strict=True):
            holds[left][right] = holds[right][left] = verdict.holds
            for at in (left, right):
                warnings[at] = tuple(dict.fromkeys([*warnings[at], *warnings_of(verdict)]))
        groups |= groups_of([link for link in links if holds[link.left][link.right]], mostly_confirmed(holds), check)
    found = {record: (groups.get(at, at), warnings[at]) for at, record in enumerate(records)}
    return [found[row] for row in rows]


def _links(part: Part, count: int, threshold: float, check: NumberCheck) -> list[Link]:
    """Each pair of neighbours once."""
    found = candidates_in(part, count, threshold, lambda left, right: left != right and not check.conflict(left, right))
    links = {(min(left, right), max(left, right)): similarity for left, right, similarity in found}
    return [Link(*pair, similarity) for pair, similarity in links.items()]
