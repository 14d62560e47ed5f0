"""Scoring labels with an embedding model, and a linear head that is fitted on the labels' words and any examples."""

from collections.abc import Sequence

from jupyter_llm.common.texts import Texts
from jupyter_llm.labelling.labels import Example, Labels
from jupyter_llm.labelling.linear import fit_head
from jupyter_llm.labelling.scorers.base import LabelScores
from jupyter_llm.labelling.vectors import Vectorizer


class EmbeddingScorer:
    def __init__(self, vectorizer: Vectorizer, labels: Labels, examples: Sequence[Example] = ()) -> None:
        self.models, self.labels, self.vectorizer = [vectorizer.model], labels, vectorizer
        self.examples = vectorizer.examples(labels, examples)
        self.head = fit_head(labels, vectorizer.labels(labels), self.examples)

    def score_rows(self, rows: list[Texts]) -> list[LabelScores]:
        texts = list(dict.fromkeys(text for (text,) in rows))
        vectors, warnings = self.vectorizer.rows(texts)
        found = zip(texts, self.head.predict_proba(vectors), warnings, strict=True)
        scores = {text: LabelScores.from_probs(probs, warnings=own) for text, probs, own in found}
        return [scores[text] for (text,) in rows]
