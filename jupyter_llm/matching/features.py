"""What a record is compared by: its vector, the spelling of its text, and that of each of its cells."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from jupyter_llm.api.batch import UNREADABLE
from jupyter_llm.common.reporting import counted, reporter
from jupyter_llm.common.row_results import Warnings
from jupyter_llm.engines.encoder import Vectors
from jupyter_llm.labelling.vectors import Vectorizer
from jupyter_llm.matching.records import Record
from jupyter_llm.matching.spelling import Trigrams, trigrams_of

SHARE_OF_MEANING = 0.4
# The rest of a record's spelling is read from its whole text, so that a value in the wrong column still counts.
SHARE_OF_COLUMNS = 0.5
_RECORDS_AT_ONCE = 50_000


@dataclass(frozen=True)
class Features:
    """A row of each for each record. The zero vector stands for a text that the embedding model cannot read."""

    vectors: Vectors
    trigrams: Trigrams
    columns: Sequence[Trigrams] = ()
    weights: Sequence[float] = ()
    """One for each column."""

    def __len__(self) -> int:
        return len(self.vectors)

    def __getitem__(self, rows: Any) -> "Features":
        columns = [each[rows] for each in self.columns]
        return Features(self.vectors[rows], self.trigrams[rows], columns, self.weights)


class Part(NamedTuple):
    """Some whole blocks of the sorted records, from the position `start` on."""

    start: int
    records: list[Record]
    features: Features
    warnings: list[Warnings]


def parts_of(vectorizer: Vectorizer, records: list[Record]) -> Iterator[Part]:
    """The records are sorted. They are embedded a part at a time, so that not all vectors are in memory at once."""
    if not records:
        return
    texts = [record.text for record in records]
    trigrams = trigrams_of(texts)
    cells = list(zip(*(record.cells for record in records), strict=True))
    # A column with few different values, such as a country, says little about which thing a row is.
    columns, weights = list(map(trigrams_of, cells)), [math.log(1 + len(set(column))) for column in cells]
    unread = 0
    for part in _slices(records):
        vectors, warnings = vectorizer.rows(texts[part])
        is_unread = [UNREADABLE in own for own in warnings]
        vectors[is_unread] = 0
        unread += sum(is_unread)
        features = Features(vectors, trigrams[part], [each[part] for each in columns], weights)
        yield Part(part.start, records[part], features, [() if UNREADABLE in own else own for own in warnings])
    if unread:
        reporter().notice(f"{counted(unread, 'text')} can be matched by spelling alone. {UNREADABLE.message}")


def similarities(left: Features, right: Features) -> Vectors:
    """Of each row with the same row of the other: 1 for equal texts, and about 0 for unrelated ones."""
    meaning, spelling = np.einsum("ij,ij->i", left.vectors, right.vectors), _cosines(left.trigrams, right.trigrams)
    if left.columns:
        spelling += SHARE_OF_COLUMNS * (_by_column(left, right) - spelling)
    share = SHARE_OF_MEANING * (left.vectors.any(axis=1) & right.vectors.any(axis=1))
    return np.asarray(np.round(share * meaning + (1 - share) * spelling, 5).clip(0, 1))


def _by_column(left: Features, right: Features) -> Vectors:
    """The weighted mean over the columns that both rows have filled."""
    total, weights = np.zeros((2, len(left)), np.float32)
    for ours, theirs, weight in zip(left.columns, right.columns, left.weights, strict=True):
        total += weight * _cosines(ours, theirs)
        weights += weight * (np.diff(ours.indptr) > 0) * (np.diff(theirs.indptr) > 0)
    return np.asarray(total / weights.clip(1e-6))


def _cosines(left: Trigrams, right: Trigrams) -> Vectors:
    return np.asarray(left.multiply(right).sum(axis=1)).ravel()


def _slices(records: list[Record]) -> Iterator[slice]:
    start = 0
    for at in range(1, len(records) + 1):
        if at == len(records) or (at - start >= _RECORDS_AT_ONCE and records[at].block != records[at - 1].block):
            yield slice(start, at)
            start = at
