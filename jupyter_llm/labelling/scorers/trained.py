"""Scoring labels with a sequence classifier that was trained on them."""

import numpy as np

from jupyter_llm.api.batch import classify_texts
from jupyter_llm.api.model import Model
from jupyter_llm.common.reporting import listed
from jupyter_llm.common.texts import Texts
from jupyter_llm.errors import SettingError
from jupyter_llm.labelling.labels import Labels
from jupyter_llm.labelling.scorers.base import Mask, Scores


class TrainedScorer:
    """The labels are some or all of the model's own, in any letter case. `other` stands for the rest of them."""

    def __init__(self, model: Model, labels: Labels, cache: bool) -> None:
        own = [name.casefold() for name in model.labels]
        if unknown := [name for name in labels.named if name.casefold() not in own]:
            raise SettingError(
                f"{model.info.source} was trained on the labels {listed(list(model.labels))}, and not on "
                f"{unknown[0]!r}. Leave out labels to use its own, or leave out model."
            )
        self.model, self._labels, self._cache = model, labels, cache
        self._places = [own.index(name.casefold()) for name in labels.named]

    def score(self, rows: list[Texts], wanted: Mask) -> Scores:
        logprobs, warnings = classify_texts(self.model, [text for (text,) in rows], self._cache)
        logits = logprobs[:, self._places].astype(np.float64).clip(-30, -1e-9)
        scores = Scores(np.zeros(wanted.shape))
        if self._labels.multi or self.model.info.multi_label:
            logits -= np.log(-np.expm1(logits))
        elif self._labels.has_other:
            logits -= np.log((1 - np.exp(logits).sum(axis=1, keepdims=True)).clip(1e-9))
        scores.logits[:, : len(self._places)] = logits
        scores.note(range(len(rows)), warnings)
        return scores
