"""A zero-shot or few-shot classifier. It picks the scorer that suits its model, labels and examples."""

import collections
from collections.abc import Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field
from typing import Any, Self

import numpy as np

from jupyter_llm.api.model import Model
from jupyter_llm.common.reporting import reporter
from jupyter_llm.common.row_results import EXAMPLE
from jupyter_llm.common.texts import Texts
from jupyter_llm.errors import ModelError
from jupyter_llm.labelling.labels import Example, Labels, Probs
from jupyter_llm.labelling.scorers.base import LabelScores, predict_proba
from jupyter_llm.labelling.scorers.chat import ChatScorer, fits_a_prompt
from jupyter_llm.labelling.scorers.embedding import EmbeddingScorer
from jupyter_llm.labelling.scorers.shortlist import ShortlistScorer
from jupyter_llm.labelling.vectors import Vectorizer, find_embedder

_FEWEST_TO_JUDGE = 20
_NEARLY_ALL = 0.75


@dataclass
class FewShotClassifier:
    """As in scikit-learn, the constructor only stores its arguments, and `fit` sets the attributes that end in `_`.

    Once it is fitted, it is a `Scorer` itself. Tables call `score_rows`, which unlike `predict_proba` keeps each
    row's error and warnings.
    """

    labels: Labels
    model: Model
    """A chat model or an embedding model."""
    _: KW_ONLY
    embedder: Model | str | None = None
    """It shortlists for a chat model if the labels or examples do not fit a prompt."""
    calibrate: bool = True
    instructions: str | None = None
    settings: Mapping[str, Any] = field(default_factory=dict)
    """A chat model's settings, or an embedding model's options."""

    def fit(self, texts: Sequence[str] = (), answers: Sequence[Any] = ()) -> Self:
        """Learn from examples, of which there may be none. An answer is a label, or with `multi` a list of them."""
        pairs = enumerate(zip(texts, answers, strict=True))
        self.examples_ = [Example(text, self.labels.one_hot(answer, f"Example {at}")) for at, (text, answer) in pairs]
        self.scorer_ = self._make_scorer()
        return self

    def predict_proba(self, texts: Sequence[str]) -> Probs:
        """A row for each text, and a column for each label."""
        return predict_proba(self.scorer_, texts)

    def predict(self, texts: Sequence[str]) -> list[Any]:
        return list(map(self.labels.chosen, self.predict_proba(texts)))

    def score_rows(self, rows: list[Texts]) -> list[LabelScores]:
        """A row that was an example is marked as one."""
        known = {each.text for each in self.examples_}
        return [
            score._replace(warnings=(*score.warnings, EXAMPLE)) if text in known and not score.error else score
            for (text,), score in zip(rows, self.scorer_.score_rows(rows), strict=True)
        ]

    @property
    def models(self) -> Sequence[Model]:
        return self.scorer_.models

    def _make_scorer(self) -> ChatScorer | EmbeddingScorer | ShortlistScorer:
        if self.model.info.kind != "chat":
            return EmbeddingScorer(Vectorizer.from_options(self.model, self.settings), self.labels, self.examples_)
        task = self.labels, self.examples_, self.calibrate, self.instructions, self.settings
        if not fits_a_prompt(self.model, self.labels, self.examples_) and (embedder := self._find_shortlister()):
            return ShortlistScorer(self.model, Vectorizer.beside_chat(embedder, self.settings), *task)
        return ChatScorer(self.model, *task)

    def _find_shortlister(self) -> Model | None:
        try:
            embedder = find_embedder(self.embedder)
        except ModelError as error:
            if self.embedder is not None:
                raise
            reporter().notice(
                f"All labels and examples go into one prompt, as no embedding model can pick some: {error}"
            )
            return None
        reporter().notice(
            f"There are too many labels or examples for one prompt, so {embedder.info.source} picks those for each row."
        )
        return embedder


def report_collapse(labels: Labels, scores: Sequence[LabelScores]) -> None:
    """Give a notice if nearly all of the different texts get one label, at low confidence."""
    if len(labels) < 2 or labels.multi:
        return
    found = [(score.choice, np.exp(score.logprobs[score.choice])) for score in scores if score.logprobs is not None]
    if len(found) < _FEWEST_TO_JUDGE:
        return
    ((commonest, count),) = collections.Counter(choice for choice, _ in found).most_common(1)
    confidence = np.mean([confidence for choice, confidence in found if choice == commonest])
    half_way_to_sure = (1 + 1 / len(labels)) / 2
    if count >= _NEARLY_ALL * len(found) and confidence < half_way_to_sure:
        reporter().notice(
            f"{count / len(found):.0%} of the texts got the label {labels.values[commonest]!r}, at a mean confidence "
            f"of only {confidence:.2f}, so the model may not tell these labels apart. Check a sample with review. "
            "Plainer label names, examples=, an embedding model or a larger chat model may help."
        )
