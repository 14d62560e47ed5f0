"""Which rows a review has, and which comes next. A row is known by the digest of its text.

`labelled` holds the rows that have a verdict from any pick. `asked` holds those that this pick showed, skipped or not.
"""

from collections.abc import Collection, Mapping, Sequence
from typing import NamedTuple

from jupyter_llm.labelling.hashes import digest


class Progress(NamedTuple):
    done: list[str]
    next: str | None
    wanted: int
    gaps: int = 0


def random_order(copies: Mapping[str, int], seed: int) -> list[str]:
    """Each text stands once for each of its rows. Hashes give the order, so it holds as rows move, come and go."""
    places = ((digest(f"{seed}{key}{copy or ''}"), key) for key, count in copies.items() for copy in range(count))
    return [key for _, key in sorted(places)]


def random_rows(order: Sequence[str], n: int, labelled: Collection[str], asked: Collection[str]) -> Progress:
    """The sample is the first `n` rows of a random order of all rows, less those that were skipped.

    A verdict that exists is reused, but only as far as the person has come. Otherwise a sample that was just begun
    would consist of the unsure rows.
    """
    drawn, seen, reached = list[str](), set[str](), 0
    for key in order:
        if key in asked and key not in labelled:
            continue
        if len(drawn) >= n and key not in labelled:
            break
        drawn.append(key)
        if key in asked and key not in seen:
            reached = len(drawn)
        seen.add(key)
    drawn = drawn[: max(n, reached)]  # An earlier call may have had a larger n.
    first_open = next((position for position, key in enumerate(drawn) if key not in labelled), len(drawn))
    passed = drawn[: max(reached, first_open)]
    done = [key for key in passed if key in labelled]
    return Progress(done, drawn[first_open] if first_open < len(drawn) else None, len(drawn), len(passed) - len(done))


def unsure_rows(order: Sequence[str], n: int, labelled: Collection[str], asked: Collection[str]) -> Progress:
    """The least sure rows that have no verdict, so that no row of the random sample becomes an example."""
    done = [key for key in asked if key in labelled]
    left = (key for key in order if key not in labelled and key not in asked)
    waiting = [key for _, key in zip(range(n - len(done)), left, strict=False)]
    return Progress(done, next(iter(waiting), None), len(done) + len(waiting))
