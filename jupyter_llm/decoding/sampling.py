"""Choosing the next token: bias, penalties, temperature, then the filters, then a draw."""

import math
import random
import zlib
from collections.abc import Callable, Sequence

import numpy as np

from jupyter_llm.decoding import filters
from jupyter_llm.decoding.filters import Weights
from jupyter_llm.engines.decoder import Logits
from jupyter_llm.errors import AnswerError, ModelError
from jupyter_llm.settings.declared import Settings

# An upper bound on the total weight of the unlikely tokens, where the best token weighs 1.
_TAIL_SHARE = 0.03
_COLDEST = 1e-6
_FILTERS = {
    each.__name__: each for each in (filters.top_k, filters.tfs_z, filters.typical_p, filters.top_p, filters.min_p)
}


class Sampler:
    """Samples one sequence with its own random state, so that a seed's result does not depend on the batch."""

    def __init__(self, settings: Settings, prompt_ids: Sequence[int] = ()) -> None:
        self._settings = settings
        # With the seed alone, every row of a table would get the same draws.
        self._random = random.Random(((settings.seed or 0) << 32) + zlib.crc32(np.array(prompt_ids, "<i4").tobytes()))
        self._filters = settings.filters
        self._mu = 2 * settings.mirostat_tau

    def choose(self, logits: Logits, history: Sequence[int] = ()) -> int:
        settings = self._settings
        logits = penalized(biased(logits, settings.logit_bias), history, settings)
        best = int(logits.argmax())  # The first NaN, if there is one.
        check_finite(logits[best])
        if settings.temperature < _COLDEST:
            return best
        if not self._filters and not settings.mirostat:
            return draw_unfiltered(logits, float(logits[best]), settings.temperature, self._random.random)
        weights = soften(logits - logits[best], settings.temperature)
        return self._mirostat(weights) if settings.mirostat else self._filtered(weights)

    def _filtered(self, weights: Weights) -> int:
        ids = None
        for name, value in self._filters.items():
            kept = _FILTERS[name](weights, value)
            ids, weights = (kept if ids is None else ids[kept]), weights[kept]
        chosen = draw(weights, self._random.random())
        return chosen if ids is None else int(ids[chosen])

    def _mirostat(self, weights: Weights) -> int:
        settings = self._settings
        kept = (filters.mirostat_1 if settings.mirostat == 1 else filters.mirostat_2)(weights, self._mu)
        token = int(kept[draw(weights[kept], self._random.random())])
        surprise = -math.log2(weights[token] / weights[kept].sum(dtype=np.float64))
        self._mu -= settings.mirostat_eta * (surprise - settings.mirostat_tau)
        return token


def check_finite(best: float) -> None:
    if best == -math.inf:
        raise AnswerError("logit_bias bans every token that the structured output allows here. Ban fewer.")
    if not math.isfinite(best):
        raise ModelError("The model computed NaN. Its weights may be damaged: fetch them, or try another --quant.")


def biased(logits: Logits, bias: dict[int, float] | None) -> Logits:
    if bias:
        logits = logits.copy()
        logits[list(bias)] += np.array(list(bias.values()), np.float32)
    return logits


def penalized(logits: Logits, history: Sequence[int], settings: Settings) -> Logits:
    """The logits with the three penalties on the recent tokens, those of the prompt included."""
    scale, each, once = settings.repeat_penalty or 1, settings.frequency_penalty or 0, settings.presence_penalty or 0
    if (scale, each, once) == (1, 0, 0) or not history or settings.repeat_last_n == 0:
        return logits
    recent = history if settings.repeat_last_n < 0 else history[-settings.repeat_last_n :]
    ids, counts = np.unique(recent, return_counts=True)
    logits, before = logits.copy(), logits[ids]
    logits[ids] = np.where(before > 0, before / scale, before * scale) - counts * each - once
    return logits


def soften(gaps: Logits, temperature: float) -> Weights:
    """Turn each logit's distance below the best one into a weight, in place."""
    with np.errstate(over="ignore", under="ignore"):
        gaps *= np.float32(max(1 / temperature, 1e-30))
        return np.exp(gaps, out=gaps)


def draw(weights: Weights, uniform: float) -> int:
    """The position that a number in [0, 1) falls on."""
    ends = weights.cumsum(dtype=np.float64)
    total = float(ends[-1])
    return int(ends.searchsorted(min(uniform * total, math.nextafter(total, 0)), side="right"))


def draw_unfiltered(logits: Logits, best: float, temperature: float, uniform: Callable[[], float]) -> int:
    """Sample exactly from the whole vocabulary, while nearly always computing only the likely tokens' weights.

    This is rejection sampling. The unlikely tokens count as an upper bound on their total weight. Only a draw that
    lands there computes their true weights, and it is repeated if it falls beyond them.
    """
    is_likely = logits >= max(best - temperature * math.log(len(logits) / _TAIL_SHARE), -1e38)
    (likely,) = is_likely.nonzero()
    # A forward step leaves the CPU's caches cold, so each NumPy call here slows a stream measurably.
    ends = np.exp((logits[likely] - best) * max(1 / temperature, 1e-30)).cumsum(dtype=np.float64)
    head = float(ends[-1])
    while True:
        point = uniform() * (head + _TAIL_SHARE)
        if point < head:
            return int(likely[ends.searchsorted(point, side="right")])
        others = soften(np.where(is_likely, np.float32(-np.inf), logits - best), temperature)
        if point - head < (tail := float(others.sum())):
            return draw(others, (point - head) / tail)


def log_softmax(logits: Logits) -> Logits:
    gaps = logits - logits.max(axis=-1, keepdims=True)
    with np.errstate(under="ignore"):
        logprobs: Logits = gaps - np.log(np.exp(gaps).sum(axis=-1, keepdims=True))
    return logprobs
