"""The texts that diverse rows are picked from, and how that pick goes on from the verdicts that exist."""

from collections.abc import Collection, Mapping

import numpy as np

from jupyter_llm.api.model import Model
from jupyter_llm.engines.encoder import Vectors
from jupyter_llm.labelling.diverse import diverse_rows
from jupyter_llm.labelling.reviews.picking import Row
from jupyter_llm.labelling.vectors import Vectorizer, find_embedder

_MOST_TEXTS = 10_000


class Pool:
    """Digests choose and order the texts, so the order of the table does not matter."""

    def __init__(self, rows: Mapping[str, Row], n: int, seed: int, embedder: Model | str | None) -> None:
        self.rows = [rows[key] for key in sorted(rows)[:_MOST_TEXTS]]
        self._places = {row.key: place for place, row in enumerate(self.rows)}
        self._n, self._seed, self._embedder = n, seed, embedder
        self._found: tuple[Vectors, list[int]] | None = None

    def order(self, asked: Collection[str], taken: Collection[str]) -> list[Row]:
        """The rows to ask next. A row that this pick has `asked` stands for the centre that it is nearest to.

        A centre that another pick has `taken` gives way to its nearest neighbour. The rest of the pool comes last,
        to take the place of rows that are skipped.
        """
        from scipy.optimize import linear_sum_assignment
        from sklearn.metrics import euclidean_distances

        vectors, centres = self._vectors_and_centres()
        if known := self._places_of(asked):
            _, covered = linear_sum_assignment(euclidean_distances(vectors[known], vectors[centres]))
            centres = np.delete(centres, covered).tolist()
        closed = [*known, *self._places_of(taken), *centres]
        chosen = list(centres)
        for turn, place in enumerate(centres):
            if self.rows[place].key in taken:
                closeness = vectors @ vectors[place]
                closeness[closed] = -np.inf
                chosen[turn] = int(closeness.argmax())
                closed.append(chosen[turn])
        return [self.rows[place] for place in dict.fromkeys([*chosen, *range(len(self.rows))])]

    def _places_of(self, keys: Collection[str]) -> list[int]:
        return sorted(self._places[key] for key in keys if key in self._places)

    def _vectors_and_centres(self) -> tuple[Vectors, list[int]]:
        if self._found is None:
            vectorizer = Vectorizer(find_embedder(self._embedder), {"long": "mean"}, cache=True)
            vectors, _ = vectorizer.rows([row.text for row in self.rows])
            self._found = vectors, list(diverse_rows(vectors, self._n, self._seed))
        return self._found
