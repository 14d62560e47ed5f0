"""Each row's best partners among the rows of another table."""

import collections
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from jupyter_llm.common.reporting import reporter
from jupyter_llm.common.row_results import RowError, Warnings
from jupyter_llm.matching.candidates import Link, candidates_in
from jupyter_llm.matching.features import parts_of
from jupyter_llm.matching.judge import CANDIDATES_JUDGED, Verdict, warnings_of
from jupyter_llm.matching.matcher import Matcher
from jupyter_llm.matching.records import Record

# With one_to_one, a row needs candidates to fall back on when its best are taken.
_SPARE_CANDIDATES = 5

_RowsOf = dict[Record, list[int]]


class Partner(NamedTuple):
    row: int
    similarity: float
    confidence: float | None
    """That the condition holds, if there is one."""


class Partners(NamedTuple):
    found: list[Partner]
    """The best comes first."""
    warnings: Warnings = ()
    error: RowError | None = None


def find_partners(
    matcher: Matcher,
    left: Sequence[Record],
    right: Sequence[Record | None],
    columns: Sequence[str],
    k: int,
    one_to_one: bool,
) -> list[Partners]:
    """For each row on the left, its k best on the right. Among equal rows, the earlier one is taken first."""
    ours, theirs = _rows_of(left), _rows_of(right)
    shared = {record.block for record in ours} & {record.block for record in theirs}
    # Sorting makes the result independent of the rows' order.
    records = sorted(record for record in ours.keys() | theirs.keys() if record.block in shared)
    count = max(k, CANDIDATES_JUDGED) if matcher.judge else k + _SPARE_CANDIDATES * one_to_one
    links, warnings = _candidates(matcher, records, ours, theirs, columns, count)
    judged = sorted(zip(links, matcher.verdicts(records, links), strict=True), key=lambda pair: -pair[0].similarity)

    found, doubts = [list[Partner]() for _ in left], collections.defaultdict[Record, list[Verdict]](list)
    free = {record: rows[::-1] for record, rows in theirs.items()}
    for link, verdict in judged:
        if warnings_of(verdict):
            doubts[records[link.left]].append(verdict)
        others = free[records[link.right]] if verdict.holds else []
        for row in ours[records[link.left]]:
            for at in range(min(k - len(found[row]), len(others))):
                other = others.pop() if one_to_one else others[-1 - at]
                found[row].append(Partner(other, link.similarity, verdict.confidence))
    return [
        _as_partners(own, warnings.get(record, ()), doubts.get(record, []))
        for own, record in zip(found, left, strict=True)
    ]


def _rows_of(records: Iterable[Record | None]) -> _RowsOf:
    rows: _RowsOf = {}
    for row, record in enumerate(records):
        if record:
            rows.setdefault(record, []).append(row)
    return rows


def _candidates(
    matcher: Matcher, records: list[Record], ours: _RowsOf, theirs: _RowsOf, columns: Sequence[str], count: int
) -> tuple[list[Link], dict[Record, Warnings]]:
    """Each left record's closest right ones whose numbers do not conflict, and the records' warnings."""
    links, warnings = list[Link](), dict[Record, Warnings]()
    check = matcher.number_check(records, columns)
    for part in parts_of(matcher.vectorizer, records):
        warnings |= {record: own for record, own in zip(part.records, part.warnings, strict=True) if own}
        links += candidates_in(part, count, matcher.threshold, lambda *pair: not check.conflict(*pair), (ours, theirs))
    if cut := [own for record, own in warnings.items() if record in theirs]:
        reporter().notice(f"Of the other frame's texts, {len(cut):,} were not read whole. {cut[0][0].message}")
    return links, warnings


def _as_partners(found: list[Partner], warnings: Warnings, doubts: list[Verdict]) -> Partners:
    """A candidate that could not be judged is an error only if the row is left with no partner."""
    if not found and (error := next((verdict.error for verdict in doubts if verdict.error), None)):
        return Partners([], error=error)
    return Partners(found, tuple(dict.fromkeys([*warnings, *(each for own in doubts for each in warnings_of(own))])))
