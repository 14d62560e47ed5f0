"""Scoring labels and claims with an NLI model, which reads each row beside a hypothesis."""

import numpy as np

from jupyter_llm.api.batch import can_read, entail_pairs
from jupyter_llm.api.model import Model
from jupyter_llm.common.texts import Texts
from jupyter_llm.engines.encoder import Vectors
from jupyter_llm.labelling.claims import TRUE, Claim
from jupyter_llm.labelling.hypotheses import hypothesis_for
from jupyter_llm.labelling.labels import Labels
from jupyter_llm.labelling.scorers.base import Logits, Mask, Scores

# What a text is about is seldom spelt out in it, so NLI models call a true label neutral, and a false one a
# contradiction. For such hypotheses, neutral therefore counts less by this log-factor, and the bar is higher.
_NEUTRAL_DISCOUNT, _BAR = 4.0, 0.5
# A claim is seldom true of most rows, so its bar is a little higher still.
_MARGIN_OF_A_CLAIM = 0.4
# A long text is judged by its best window, and among many windows one looks good by chance.
_CHARACTERS_OF_A_WINDOW, _PENALTY_OF_LENGTH, _GREATEST_PENALTY = 300, 0.8, 3.0


class EntailmentScorer:
    def __init__(self, model: Model, labels: Labels, cache: bool, is_tone: bool = False) -> None:
        self.model, self._labels, self._cache = model, labels, cache
        hypotheses = [hypothesis_for(*each, is_tone) for each in zip(labels.names, labels.descriptions, strict=True)]
        # An English frame around a label in a script that the model lacks would pass for readable.
        choices = zip(hypotheses, labels.described, can_read(model, labels.described), strict=True)
        self._hypotheses = [hypothesis if is_read else bare for hypothesis, bare, is_read in choices]

    def score(self, rows: list[Texts], wanted: Mask) -> Scores:
        row, label = np.nonzero(wanted & ~self._labels.is_residual)
        texts, hypotheses = [rows[at][0] for at in row], [self._hypotheses[at] for at in label]
        logprobs, warnings = entail_pairs(self.model, texts, hypotheses, self._cache)
        scores = Scores(np.full(wanted.shape, np.nan))
        scores.logits[row, label] = _log_odds_of_a_description(logprobs) - _length_penalties(texts)
        scores.logits += self._labels.head_start
        scores.logits[np.ix_(row, self._labels.is_residual)] = 0
        scores.note(row.tolist(), warnings)
        return scores


class ClaimEntailmentScorer:
    def __init__(self, model: Model, claim: Claim, cache: bool) -> None:
        self.model, self._claim, self._cache = model, claim, cache

    def score(self, rows: list[Texts], wanted: Mask) -> Scores:
        claim = self._claim
        pairs = [(at, *pair) for at, row in enumerate(rows) for pair in claim.nli_pairs(row)]
        row, texts = [at for at, _, _ in pairs], [text for _, text, _ in pairs]
        logprobs, warnings = entail_pairs(self.model, texts, [hypothesis for _, _, hypothesis in pairs], self._cache)
        if claim.is_description:
            log_odds = _log_odds_of_a_description(logprobs) - _MARGIN_OF_A_CLAIM
        else:
            log_odds = _log_odds(logprobs[:, ::-1] if claim.relation == "contradicts" else logprobs)
        log_odds -= _length_penalties(texts)
        scores = Scores(np.zeros(wanted.shape))
        scores.logits[:, TRUE] = claim.sign * np.bincount(row, log_odds, len(rows)) / np.bincount(row, None, len(rows))
        scores.note(row, warnings)
        return scores


def _length_penalties(texts: list[str]) -> Logits:
    windows = np.array([len(text) for text in texts]) / _CHARACTERS_OF_A_WINDOW
    return np.asarray((_PENALTY_OF_LENGTH * np.log(windows.clip(1))).clip(0, _GREATEST_PENALTY))


def _log_odds(logprobs: Vectors, neutral_discount: float = 0) -> Logits:
    entailment, neutral, contradiction = logprobs.astype(np.float64).T
    with np.errstate(invalid="ignore"):  # A pair that was too long has NaN.
        return np.asarray((entailment - np.logaddexp(neutral - neutral_discount, contradiction)).clip(-30, 30))


def _log_odds_of_a_description(logprobs: Vectors) -> Logits:
    is_two_way = np.isneginf(logprobs[:, 2]).any()  # Its second label stands for contradiction too.
    return _log_odds(logprobs) if is_two_way else _log_odds(logprobs, _NEUTRAL_DISCOUNT) - _BAR
