"""Which rows a review has, and how far a person has come through them.

Verdicts belong to texts, so the sets here hold digests. `labelled` has those with a label from any pick, and `asked`
those that this pick showed, skipped or not.
"""

import collections
import itertools
from collections.abc import Collection, Iterable, Iterator, Sequence
from typing import Any, NamedTuple

from jupyter_llm.labelling.hashes import digest


class Row(NamedTuple):
    text: str
    key: str
    """The digest of the text."""
    position: int
    given: Any = None
    """The model's label."""
    confidence: float | None = None
    group: str = ""


class Progress(NamedTuple):
    rows: list[Row]
    """The whole pick, in order, with the rows that were skipped."""
    done: list[Row]
    skipped: list[Row]
    next: Row | None
    gaps: int = 0
    """Rows with no verdict that come before a row that has one."""


def random_order(rows: Iterable[Row], seed: int) -> list[list[Row]]:
    """Each group's rows, shuffled, with the largest group first.

    Hashes give the order, so it holds as rows move, come and go. Each copy of a text has a place of its own.
    """
    copies, groups = collections.Counter[str](), collections.defaultdict(list)
    for row in sorted(rows, key=lambda row: row.group):
        groups[row.group].append((digest(f"{seed}{row.key}{copies[row.key] or ''}"), row))
        copies[row.key] += 1
    return [[row for _, row in sorted(places)] for places in sorted(groups.values(), key=len, reverse=True)]


def in_turn(groups: Sequence[Sequence[Row]], replaced: Collection[str]) -> Iterator[Row]:
    """A row of each group, again and again, so wherever a person stops each group has a random sample.

    A row that is to be `replaced` is followed by another of its group.
    """
    waiting = collections.deque(map(iter, groups))
    while waiting:
        for row in (group := waiting.popleft()):
            yield row
            if row.key not in replaced:
                waiting.append(group)
                break


def drawn_rows(
    order: Iterable[Row], n: int, replaced: Collection[str], answered: Collection[str], asked: Collection[str]
) -> list[Row]:
    """The first `n` rows that need no replacing, and any more that an earlier call with a larger `n` had."""
    rows, count, end = list[Row](), 0, 0
    for row in order:
        if count >= n and row.key not in answered:
            break
        rows.append(row)
        end += count < n
        count += row.key not in replaced
    return rows[: max(end, _reached(rows, asked))]


def sample_progress(
    rows: list[Row], labelled: Collection[str], skipped: Collection[str], asked: Collection[str]
) -> Progress:
    """A verdict that exists is reused, but only as far as the person has come.

    Otherwise a sample that was just begun would consist of the unsure rows.
    """
    open_places = [place for place, row in enumerate(rows) if row.key not in labelled and row.key not in skipped]
    passed = rows[: max(_reached(rows, asked), open_places[0])] if open_places else rows
    found = progress(passed, labelled, skipped)
    gaps = len(passed) - len(found.done) - len(found.skipped)
    return found._replace(rows=rows, next=rows[open_places[0]] if open_places else None, gaps=gaps)


def chosen_rows(asked: Sequence[Row], order: Iterable[Row], n: int, closed: Collection[str]) -> list[Row]:
    """The rows that were asked, and then `n` more from the order that are not `closed`."""
    left = (row for row in order if row.key not in closed)
    return [*asked, *itertools.islice(left, max(0, n))]


def progress(rows: list[Row], labelled: Collection[str], skipped: Collection[str]) -> Progress:
    waiting = (row for row in rows if row.key not in labelled and row.key not in skipped)
    done = [row for row in rows if row.key in labelled]
    return Progress(rows, done, [row for row in rows if row.key in skipped], next(waiting, None))


def _reached(rows: Sequence[Row], asked: Collection[str]) -> int:
    """How many rows there are up to the last that was asked. A text is asked at its first copy."""
    first_places = {row.key: place for place, row in reversed(list(enumerate(rows, 1)))}
    return max((place for key, place in first_places.items() if key in asked), default=0)
