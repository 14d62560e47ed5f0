"""Each record's closest partners in its block, found a few records at a time."""

from collections.abc import Callable, Container, Iterable, Iterator
from itertools import islice
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from jupyter_llm.common import interrupts
from jupyter_llm.common.reporting import reporter
from jupyter_llm.matching.features import Features, Part, similarities
from jupyter_llm.matching.records import Record
from jupyter_llm.matching.spelling import Trigrams

_SHORTLIST = 10
_SCORES_AT_ONCE = 8_000_000
_PAIRS_AT_ONCE = 10_000
# A trigram that more texts have than this finds no candidates, which keeps that search linear.
_MOST_TEXTS_OF_A_TRIGRAM = 1000

Rows = NDArray[np.intp]
Sides = tuple[Container[Record], Container[Record]]
Block = tuple[Rows, Rows]
"""The rows that look for a partner, and those among which they look."""


class Link(NamedTuple):
    left: int
    right: int
    similarity: float


def candidates_in(
    part: Part, k: int, threshold: float, is_allowed: Callable[[int, int], bool], sides: Sides | None = None
) -> Iterator[Link]:
    """Each left record's k closest right ones that are allowed. With no `sides`, every record is on both."""
    masks = ([sides is None or record in sides[side] for record in part.records] for side in (0, 1))
    for found in closest(part.features, _blocks([record.block for record in part.records], *masks), k, threshold):
        links = (Link(part.start + left, part.start + right, similarity) for left, right, similarity in found)
        yield from islice((link for link in links if is_allowed(link.left, link.right)), k)


def closest(features: Features, blocks: list[Block], k: int, threshold: float = 0) -> Iterator[list[Link]]:
    """For each left row, its k most similar right rows and some more, best first, if they reach the threshold."""
    shortlists = (each for block in blocks for each in _shortlists(features, *block, k + _SHORTLIST))
    with reporter().progress("Matching", sum(len(left) for left, _ in blocks), "text") as advance:
        for batch in _batches(shortlists):
            interrupts.check()
            rows, candidates = zip(*batch, strict=True)
            counts = list(map(len, candidates))
            scores = similarities(features[np.repeat(rows, counts)], features[np.concatenate(candidates)])
            for row, others, found in zip(rows, candidates, np.split(scores, np.cumsum(counts)), strict=False):
                best = np.argsort(-found, kind="stable")[: np.count_nonzero(found >= threshold)]
                yield [Link(row, *each) for each in zip(others[best].tolist(), found[best].tolist(), strict=True)]
            advance(len(batch))


def _shortlists(features: Features, left: Rows, right: Rows, count: int) -> Iterator[tuple[int, Rows]]:
    """Each left row, with the closest by meaning and the closest by spelling."""
    if len(right) <= count:
        yield from ((row, right) for row in left.tolist())
        return
    trigrams = _without_empty_columns(features.trigrams[np.concatenate([left, right])])
    vectors, index = features.vectors[right], _by_trigram(trigrams[len(left) :])
    step = max(1, min(_SCORES_AT_ONCE // len(right), _PAIRS_AT_ONCE // count))
    for first in range(0, len(left), step):
        rows = left[first : first + step]
        by_meaning = np.argpartition(features.vectors[rows] @ vectors.T, -count, axis=1)[:, -count:]
        by_spelling = _best_of_each_row(trigrams[first : first + len(rows)] @ index, count)
        yield from zip(rows.tolist(), (right[each] for each in map(np.union1d, by_meaning, by_spelling)), strict=True)


def _batches(shortlists: Iterable[tuple[int, Rows]]) -> Iterator[list[tuple[int, Rows]]]:
    batch, pairs = [], 0
    for shortlist in shortlists:
        batch.append(shortlist)
        if (pairs := pairs + len(shortlist[1])) >= _PAIRS_AT_ONCE:
            yield batch
            batch, pairs = [], 0
    if batch:
        yield batch


def _without_empty_columns(trigrams: Trigrams) -> Trigrams:
    """An index of all four million columns would cost a small block far more than its search does."""
    used, columns = np.unique(trigrams.indices, return_inverse=True)
    return type(trigrams)((trigrams.data, columns, trigrams.indptr), shape=(trigrams.shape[0], len(used)))


def _by_trigram(trigrams: Trigrams) -> Any:
    index = trigrams.T.tocsr()
    texts = np.diff(index.indptr)
    index.data[np.repeat(texts > _MOST_TEXTS_OF_A_TRIGRAM, texts)] = 0
    index.eliminate_zeros()
    return index


def _best_of_each_row(scores: Any, count: int) -> Iterator[np.ndarray]:
    for start, stop in zip(scores.indptr, scores.indptr[1:], strict=False):
        columns = scores.indices[start:stop]
        yield columns if len(columns) <= count else columns[np.argpartition(scores.data[start:stop], -count)[-count:]]


def _blocks(numbers: list[int], is_left: list[bool], is_right: list[bool]) -> list[Block]:
    """`numbers` has each row's block, in ascending order."""
    left, right = np.array(is_left), np.array(is_right)
    each_block = np.split(np.arange(len(numbers)), np.flatnonzero(np.diff(numbers)) + 1)
    return [(rows[left[rows]], rows[right[rows]]) for rows in each_block]
