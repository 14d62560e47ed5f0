"""The best passages for a query: by vectors, by keywords or by both, and then perhaps by a reranker."""

from typing import Any, Literal, get_args

import numpy as np

from jupyter_llm.api.model import Model
from jupyter_llm.api.probes import Probes
from jupyter_llm.common.terms import Analyzer, is_code
from jupyter_llm.decoding.filters import top_k
from jupyter_llm.engines.encoder import Vectors
from jupyter_llm.errors import SettingError
from jupyter_llm.retrieval.contents import Contents
from jupyter_llm.retrieval.scope import Scope, rows_within

Mode = Literal["vector", "keyword", "hybrid"]
Hit = dict[str, Any]
"""A passage's "text", "similarity", "source" and "score", and any "page" and "context"."""

RERANKED = 30
# On a scale from the similarity of unrelated texts to 1.
_LEAST_CLOSE = 0.25


def ranked(
    contents: Contents, query: str, vector: Vectors, k: int, mode: Mode, reranker: Model | None, sources: Scope
) -> list[Hit]:
    if mode not in get_args(Mode):
        raise SettingError(f'mode is "vector", "keyword" or "hybrid", not {mode!r}.')
    within = slice(None) if sources is None else rows_within(contents, sources)
    if not contents.passages:
        return []
    scores = _scores(contents, query, vector, mode, within)
    rows = np.array(top_k(scores, max(k, RERANKED) if reranker else k), np.int64)
    if mode == "keyword":
        rows = rows[scores[rows] > 0]
    scores, rows = scores[rows], rows if isinstance(within, slice) else within[rows]
    if reranker:
        scores = reranker.rerank(query, [contents.passages[row].searched for row in rows])
        best = np.argsort(-scores, kind="stable")[:k]
        rows, scores = rows[best], scores[best]
    hits = []
    for row, score, similarity in zip(rows, scores.tolist(), (contents.vectors[rows] @ vector).tolist(), strict=True):
        text, source, page, _, context = contents.passages[row]
        hit = {"text": text, "similarity": similarity, "source": source, "score": score}
        hits.append(hit | {name: value for name, value in (("page", page), ("context", context)) if value})
    return hits


def is_close(hit: Hit, query: str, probes: Probes) -> bool:
    """By meaning, or by having a code of the query, or most of its terms."""
    unrelated = np.array(list(probes.values()))
    floor = max(0, (unrelated @ unrelated.T)[np.triu_indices(len(unrelated), 1)].mean())
    if hit["similarity"] >= floor + _LEAST_CLOSE * (1 - floor):
        return True
    analyzer = Analyzer()
    asked = set(analyzer.telling_terms(query))
    shared = asked.intersection(analyzer.terms(f"{hit.get('context', '')} {hit['text']}"))
    return any(map(is_code, shared)) or 2 * len(shared) > len(asked)


def _scores(contents: Contents, query: str, vector: Vectors, mode: Mode, within: slice | np.ndarray) -> Vectors:
    if mode == "keyword":
        return contents.keywords.scores(query)[within]
    similarities = (contents.vectors @ vector)[within]
    if mode == "vector":
        return similarities
    # Scores are added and not ranks, so that the one passage with a rare code stays far ahead of its like.
    return (_stretched(similarities - similarities.min()) + _stretched(contents.keywords.scores(query)[within])) / 2


def _stretched(scores: Vectors) -> Vectors:
    return np.asarray(scores / (scores.max() or 1), np.float32)
