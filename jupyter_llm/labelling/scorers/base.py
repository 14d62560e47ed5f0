"""The scorer interface: rows of text in, log-probabilities over labels out."""

from collections.abc import Sequence
from typing import NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

from jupyter_llm.api.model import Model
from jupyter_llm.common.reporting import reporter
from jupyter_llm.common.row_results import RowError, Warnings, first_caveats
from jupyter_llm.common.texts import Texts, as_texts
from jupyter_llm.errors import PromptError
from jupyter_llm.labelling.labels import Labels, Probs

Logprobs = NDArray[np.float64]


class LabelScores(NamedTuple):
    """One row's log-probability of each label, or the error that kept it from having any."""

    logprobs: Logprobs | None
    choice: int = 0
    """The position of the likeliest label, or of the sampled one if there is a temperature."""
    warnings: Warnings = ()
    error: RowError | None = None

    @classmethod
    def from_probs(cls, probs: Probs, choice: int | None = None, warnings: Warnings = ()) -> "LabelScores":
        with np.errstate(divide="ignore"):
            return cls(np.log(probs), int(probs.argmax()) if choice is None else choice, warnings)

    @property
    def probs(self) -> Probs | None:
        return None if self.logprobs is None else np.exp(self.logprobs)


class Scorer(Protocol):
    @property
    def labels(self) -> Labels: ...

    @property
    def models(self) -> Sequence[Model]:
        """The models that it uses, with the main one first."""

    def score_rows(self, rows: list[Texts]) -> list[LabelScores]:
        """A row's score never depends on the other rows. Given no rows, it still checks its settings."""


def predict_proba(scorer: Scorer, texts: object) -> Probs:
    """A matrix of texts by labels. It has no place for a row's error or warning, so those are raised and reported."""
    scores = scorer.score_rows([(text,) for text in as_texts([texts] if isinstance(texts, str) else texts)])
    for position, score in enumerate(scores):
        if score.error:
            raise PromptError(f"The text at position {position} cannot be labelled. {score.error.message}")
    if warned := first_caveats(score.warnings for score in scores):
        reporter().notice(f"{len(warned):,} of the texts have a warning. {warned[0].message}")
    return np.array([score.probs for score in scores]).reshape(len(scores), len(scorer.labels))
