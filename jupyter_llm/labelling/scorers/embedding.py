"""Scoring labels by the cosine between a row's vector and that of each label's words."""

import numpy as np

from jupyter_llm.api.batch import can_read
from jupyter_llm.common.texts import Texts
from jupyter_llm.engines.encoder import Vectors
from jupyter_llm.labelling.labels import Labels
from jupyter_llm.labelling.linear import Matrix, apply
from jupyter_llm.labelling.scorers.base import Mask, Scores
from jupyter_llm.labelling.vectors import Vectorizer, as_one_text

# A cosine that is 0.05 higher makes a label e times as likely.
_SHARPNESS = 20.0
# At this cosine a label is as likely as not.
_RELATED, _RELATED_AMONG_SEVERAL = 0.25, 0.35
# Cosines are measured from the mean among these. That is near 0 for MiniLM, and near 0.7 for E5.
_UNRELATED = ["The river froze in January.", "Refund my order, please.", "def add(a, b)", "She won the final set."]


class EmbeddingScorer:
    """`matrix` turns a vector into logits."""

    def __init__(self, vectorizer: Vectorizer, matrix: Matrix) -> None:
        self.model, self.vectorizer, self.matrix = vectorizer.model, vectorizer, matrix

    def score(self, rows: list[Texts], wanted: Mask) -> Scores:
        return self.score_with_vectors(rows)[0]

    def score_with_vectors(self, rows: list[Texts]) -> tuple[Scores, Vectors]:
        vectors, warnings = self.vectorizer.rows(list(map(as_one_text, rows)))
        scores = Scores(apply(self.matrix, vectors))
        scores.note(range(len(rows)), warnings)
        return scores, vectors


def cosine_matrix(vectorizer: Vectorizer, labels: Labels, words: list[str]) -> Matrix:
    """`words` has a text for each label. A label's logit is 0 if it is residual, or the model cannot read it."""
    vectors = vectorizer.quietly([*words, *_UNRELATED])
    cosines = vectors[len(words) :] @ vectors[len(words) :].T
    floor = float(cosines[np.triu_indices(len(_UNRELATED), 1)].mean().clip(0, 0.99))
    related = floor + (1 - floor) * (_RELATED_AMONG_SEVERAL if labels.multi else _RELATED)
    matrix = np.column_stack([vectors[: len(words)], np.full(len(words), -related)]) * _SHARPNESS / (1 - floor)
    matrix[:, -1] += labels.head_start / 2  # With more, a related label would come along.
    matrix[labels.is_residual | ~np.array(can_read(vectorizer.model, words))] = 0
    return np.asarray(matrix)
