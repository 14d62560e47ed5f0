"""Judging a condition about each pair of candidates."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from jupyter_llm.common.reporting import counted, reporter
from jupyter_llm.common.row_results import RowError, RowWarning, Warnings
from jupyter_llm.common.texts import Texts
from jupyter_llm.errors import PromptError
from jupyter_llm.labelling.assembly import Options, for_claim, is_a_judge
from jupyter_llm.labelling.claims import TRUE, marks_for, read_claim
from jupyter_llm.labelling.ensemble import Ensemble
from jupyter_llm.labelling.predictions import Prediction
from jupyter_llm.labelling.scorers.claim import ChatClaimScorer
from jupyter_llm.runtime.scoring import ScoringPrompt
from jupyter_llm.templating.row_templates import RowTemplate

CANDIDATES_JUDGED = 3
_SIDES = ("left", "right")
# For a claim of sameness, the log-odds rise by this much from a similarity of 0 to one of 1.
_WEIGHT_OF_SIMILARITY = 12.0
# The judge's own log-odds are added with a weight, from a bar. NLI models doubt most true pairs of names, and small
# chat models believe most false ones.
_WEIGHT_AND_BAR = {"nli": (0.3, -3.0), "small chat": (0.3, 1.0), "chat": (1.0, 0.0)}


class Verdict(NamedTuple):
    holds: bool
    confidence: float | None = None
    warnings: Warnings = ()
    error: RowError | None = None
    """Why the judge could not read the pair. Its similarity may still show that a claim of sameness holds."""


@dataclass(frozen=True)
class Judge:
    ensemble: Ensemble
    condition: RowTemplate
    is_sameness: bool

    @property
    def chat(self) -> ChatClaimScorer | None:
        return next((each.scorer for each in self.ensemble.members if isinstance(each.scorer, ChatClaimScorer)), None)

    def judge(self, pairs: list[tuple[str, str]], margins: list[float]) -> list[Verdict]:
        """A margin is how far a pair's similarity is above the one at which it would match with no condition."""
        if pairs and self.chat:
            reporter().notice(
                f"{self.chat.model.info.source} will judge {counted(len(pairs), 'pair')}, one call for each. "
                "A higher threshold leaves fewer."
            )
        predictions = self.ensemble.predict_rows([self._row_of(*pair) for pair in pairs])
        return list(map(self._verdict, predictions, margins))

    def prompt(self, row: Texts) -> ScoringPrompt:
        """The partner stays a field, as it is known only once all rows are embedded."""
        assert self.chat
        return self.chat.prompt(self._row_of(row[0], "{right}"))

    @cached_property
    def _kind(self) -> str:
        return "nli" if self.chat is None else "chat" if is_a_judge(self.chat.model) else "small chat"

    def _row_of(self, left: str, right: str) -> Texts:
        return self.condition.read([left if side == "left" else right for side in self.condition.columns])

    def _verdict(self, prediction: Prediction, margin: float) -> Verdict:
        from scipy.special import expit, logit

        probs, warnings, error, _ = prediction
        if not self.is_sameness:
            holds = probs is not None and prediction.choice == TRUE
            return Verdict(holds, None if probs is None else float(probs[TRUE]), warnings, error)
        log_odds = _WEIGHT_OF_SIMILARITY * margin
        if probs is not None:
            weight, bar = _WEIGHT_AND_BAR[self._kind]
            log_odds += weight * (logit(np.clip(probs[TRUE], 1e-9, 1 - 1e-9)) - bar)
        return Verdict(bool(log_odds >= 0), float(expit(log_odds)), warnings, error)


def make_judge(condition: object, options: Options) -> Judge:
    if not isinstance(condition, str) or not all(f"{{{side}" in condition for side in _SIDES):
        example = '"{left} and {right} are the same product"'
        raise PromptError(
            f"condition is a statement about {{left}} and {{right}}, such as {example}, not {condition!r}."
        )
    template = RowTemplate(condition, _SIDES)
    claim = read_claim(template.fill(marks_for(template.fields)), len(template.fields))
    ensemble = for_claim(claim, replace(options, takes_budget=False))
    return Judge(ensemble, template, claim.relation == "same" and claim.sign > 0)


def warnings_of(verdict: Verdict) -> Warnings:
    """What a row must be told of a pair that it is in."""
    if verdict.error:
        return (RowWarning("incomplete", f"A candidate could not be judged. {verdict.error.message}"),)
    return verdict.warnings
