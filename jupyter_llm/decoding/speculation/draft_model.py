"""Drafting tokens with a smaller model of the same vocabulary.

Drafting takes time too. So each answer keeps a balance of the time saved and spent, in steps of the large model,
and drafts only while that is positive. The costs are estimated and never timed, so that answers repeat.
"""

from typing import NamedTuple

import numpy as np

from jupyter_llm.decoding.slots import common_prefix
from jupyter_llm.decoding.speculation.prompt_lookup import PromptLookup
from jupyter_llm.engines.decoder import Decoder, Feed, Logits, StepCost

_SLOT = 0
_LONGEST_DRAFT = 7
# The starting balance, what each decoded token adds to it, and its maximum.
_FIRST_CREDIT, _ALLOWANCE, _MOST_CREDIT = 1.5, 0.01, 4
# Steps are charged this multiple of their estimated cost, so that a gain within the estimate's error does not count.
_MARGIN = 1.2
# Acceptance rates are kept for each of a few levels of the small model's confidence.
_LEVELS, _PRIOR_WEIGHT = 5, 4


class DraftModel(NamedTuple):
    engine: Decoder
    cost: float
    """The time of its forward step, where the large model's takes 1."""
    n_vocab: int
    """How many tokens both models have."""


class ModelDrafter:
    """Tries prompt lookup first, which is free, and then the draft model."""

    def __init__(self, model: DraftModel) -> None:
        self._engine, self._cost, self._n_vocab = model
        self._lookup = PromptLookup()
        self._credit = _FIRST_CREDIT
        self._hits, self._tries = [0] * _LEVELS, [0] * _LEVELS
        self.reset()

    def reset(self) -> None:
        self._lookup.reset()
        self._seen = self._num_decoded = 0
        self._made: list[tuple[int, int]] = []
        """The tokens of the last draft, each with its confidence level."""
        self._offered = 0
        """How many of those tokens were worth verifying."""

    def guess(self, tokens: list[int], most: int, cost: StepCost) -> list[int]:
        self._settle(tokens[self._seen :] if self._seen else [])
        self._seen = len(tokens)
        copied = self._lookup.guess(tokens, most, cost)
        # The draft model has one slot, so it is not used for a batch of rows.
        if len(copied) > 1 or cost.rows > 1 or most < 1 or self._credit <= 0:
            return copied
        logits = self._catch_up(tokens)
        return copied if logits is None else self._decode(logits, min(most, _LONGEST_DRAFT), cost)

    def _settle(self, decoded: list[int]) -> None:
        held = common_prefix([token for token, _ in self._made], decoded)
        for position, (_, level) in enumerate(self._made[: min(held + 1, len(decoded))]):
            self._hits[level] += position < held
            self._tries[level] += 1
        self._credit = min(_MOST_CREDIT, self._credit + min(held, self._offered) + _ALLOWANCE * len(decoded))
        self._num_decoded += len(decoded)
        self._made, self._offered = [], 0

    def _catch_up(self, tokens: list[int]) -> Logits | None:
        """Prefill the draft model one chunk per step. A long prompt is worth that only for a long answer."""
        engine, limits = self._engine, self._engine.limits
        engine.trim(_SLOT, common_prefix(engine.slot_tokens[_SLOT], tokens[:-1]))
        uncomputed = tokens[len(engine.slot_tokens[_SLOT]) :]
        assert limits.step_cost is not None
        if len(tokens) + _LONGEST_DRAFT > limits.n_ctx or max(uncomputed) >= self._n_vocab:
            return None
        if self._cost * limits.step_cost.of(len(uncomputed)) > _FIRST_CREDIT + self._num_decoded / 4:
            return None
        is_last = len(uncomputed) <= limits.batch_tokens
        (logits,) = engine.forward([Feed(_SLOT, uncomputed[: limits.batch_tokens], outputs=int(is_last))])
        self._credit -= self._cost
        return logits[0] if is_last else None

    def _decode(self, logits: Logits, most: int, cost: StepCost) -> list[int]:
        best_gain, prob, expected = 1.0, 1.0, 1.0
        while True:
            token = int(logits[: self._n_vocab].argmax())
            confidence = float(np.nan_to_num(1 / np.exp(logits - logits[token]).sum()))
            level = min(_LEVELS - 1, int(confidence * _LEVELS))
            self._made.append((token, level))
            prob *= (self._hits[level] + confidence**0.7 * _PRIOR_WEIGHT) / (self._tries[level] + _PRIOR_WEIGHT)
            expected += prob
            if (gain := expected / cost.of(1 + len(self._made))) > best_gain:
                self._offered, best_gain = len(self._made), gain
            if len(self._made) == most or prob < best_gain * (self._cost + cost.per_group / cost.group):
                break
            logits = self._engine.forward([Feed(_SLOT, [token])])[0][0]
            self._credit -= self._cost
        if self._offered:
            self._credit -= _MARGIN * cost.of(1 + self._offered) - 1
        return [token for token, _ in self._made[: self._offered]]
