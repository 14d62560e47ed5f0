"""Scoring whether a claim about each row is true, with a chat model."""

from collections.abc import Mapping
from functools import cached_property
from typing import Any

import numpy as np

from jupyter_llm.api.model import Model
from jupyter_llm.common.texts import Texts
from jupyter_llm.labelling.claims import TRUE, Claim
from jupyter_llm.labelling.scorers.base import Mask, Scores
from jupyter_llm.labelling.scorers.continuations import BUDGET_ADVICE, ContinuationScorer
from jupyter_llm.prompts.messages import Message
from jupyter_llm.runtime.scoring import ScoringPrompt

_TASK = "Say whether each statement about a text is true or false."
# Small models call a statement true if it is near the mark, so most of the examples are near misses.
_EXAMPLES = (
    ("The train was two hours late.", "mentions a delay: true"),
    ("The driver was kind, and the bus was spotless.", "complains about the driver: false"),
    ("What time do you open?", "is about cooking: false"),
    ("The battery died after a week.", "complains about the screen: false"),
    ("My dog keeps scratching.", "is about an animal: true"),
    ("We moved here last spring.", "mentions the weather: false"),
    ("Thanks, that solved it!", "is angry: false"),
    ("The lectures were clear and fun.", "praises the teaching: true"),
    ("The lectures were clear and fun.", "praises the library: false"),
)
_SMALL_CONTEXT, _EXAMPLES_IN_A_SMALL_CONTEXT = 1000, 3
# The bar for "true" stands this far along from texts that say nothing to a text that only repeats the claim.
_CONTENT_FREE_TEXTS = ("N/A", "", "[MASK]", "Hello.")
_SHARE_OF_THE_WAY = 0.8
# For a claim about several texts, it stands half way from unrelated ones to equal ones.
_UNRELATED_TEXTS = ("The river froze in January.", "blue cotton shirt", "Who won the match?")
# A larger model is sure of both ends, and its own bar of 0 is about right. So the log-odds move at most this far.
_FURTHEST_BAR = 2.5


class ChatClaimScorer:
    def __init__(
        self,
        model: Model,
        claim: Claim,
        calibrate: bool = True,
        instructions: str | None = None,
        settings: Mapping[str, Any] = {},
        takes_budget: bool = True,
    ) -> None:
        self.model, self._claim, self._calibrate, self._settings = model, claim, calibrate, settings
        self._advice = BUDGET_ADVICE if takes_budget else ""
        self._task = f"{_TASK} {instructions}" if instructions else _TASK
        examples = _EXAMPLES[: _EXAMPLES_IN_A_SMALL_CONTEXT if model.info.n_ctx < _SMALL_CONTEXT else None]
        self._shown = "".join(f"Text: {text}\nThis text {verdict}\n\n" for text, verdict in examples)

    def score(self, rows: list[Texts], wanted: Mask) -> Scores:
        scores = self._continuations.score(rows, np.ones_like(wanted), "Judging", self._advice)
        log_odds = scores.logits[:, 0] - scores.logits[:, 1] - self._bar
        scores.logits = np.zeros(wanted.shape)
        scores.logits[:, TRUE] = self._claim.sign * log_odds
        return self._continuations.with_doubts(rows, scores)

    def prompt(self, row: Texts, hide_examples: bool = False) -> ScoringPrompt:
        text, statement = self._claim.text_and_statement(row)
        prefill = f"{self._shown}Text: {text}\n{statement.removesuffix('.')}:"
        return ScoringPrompt([Message.of("user", self._task)], prefill)

    @property
    def _continuations(self) -> ContinuationScorer:
        return ContinuationScorer(self.model, self.prompt, [" true", " false"], self._settings)

    @cached_property
    def _bar(self) -> float:
        claim = self._claim
        if not self._calibrate:
            return 0
        if claim.is_description:
            low = [(text,) * claim.width for text in _CONTENT_FREE_TEXTS]
            high, share = [(claim.description,) * claim.width], _SHARE_OF_THE_WAY
        else:
            texts = _UNRELATED_TEXTS * claim.width
            low = [texts[start : start + claim.width] for start in range(len(_UNRELATED_TEXTS))]
            high, share = [(text,) * claim.width for text in _UNRELATED_TEXTS], 0.5
        true, false = self._continuations.raw_logprobs([*low, *high]).T
        bar = np.average([each.mean() for each in np.split(true - false, [len(low)])], weights=[1 - share, share])
        return float(np.clip(bar, -_FURTHEST_BAR, _FURTHEST_BAR))
