"""Keyword scores for a fixed list of texts."""

import collections
import itertools
import logging
from collections.abc import Sequence

import numpy as np

from jupyter_llm.common.reporting import reporter
from jupyter_llm.common.terms import Analyzer
from jupyter_llm.engines.encoder import Vectors


class KeywordIndex:
    def __init__(self, texts: Sequence[str]) -> None:
        import bm25s

        logging.getLogger("bm25s").setLevel(logging.WARNING)  # It sets itself to DEBUG.
        analyzer, rows = Analyzer(), []
        numbers: dict[str, int] = collections.defaultdict(itertools.count().__next__)
        with reporter().progress("Finding keywords", len(texts), "passage") as advance:
            for text in texts:
                rows.append([numbers[term] for term in analyzer.terms(text)])
                advance(1)
        self._numbers, self._count, self._bm25 = dict(numbers), len(texts), bm25s.BM25()
        if self._numbers:
            self._bm25.index((rows, self._numbers), create_empty_token=False, show_progress=False)

    def scores(self, query: str) -> Vectors:
        """0 for a text that has none of the query's terms."""
        known = [self._numbers[term] for term in Analyzer().telling_terms(query) if term in self._numbers]
        return np.asarray(self._bm25.get_scores_from_ids(known) if known else np.zeros(self._count), np.float32)
