"""An answer, with everything that went into it."""

import dataclasses
import math
import reprlib
import statistics
from dataclasses import dataclass
from typing import Any

from jupyter_llm.decoding.sequence import FinishReason, Sequence
from jupyter_llm.settings import Settings


@dataclass(frozen=True, kw_only=True)
class Usage:
    prompt_tokens: int = 0
    cached_tokens: int = 0
    """The prompt's tokens that did not have to be computed again."""
    completion_tokens: int = 0


@dataclass(frozen=True, kw_only=True)
class Timings:
    seconds_to_first_token: float = 0.0
    tokens_per_second: float = 0.0
    """The rate after the first token."""


@dataclass(frozen=True, kw_only=True, repr=False)
class Response:
    text: str = ""
    reasoning: str = ""
    """A thinking model's thoughts, which are no part of `text`."""
    prompt_ids: list[int] = dataclasses.field(default_factory=list)
    token_ids: list[int] = dataclasses.field(default_factory=list)
    """Every generated token but the one that ended the turn."""
    logprobs: list[float] | None = None
    top_logprobs: list[dict[int, float]] | None = None
    finish_reason: FinishReason | None = None
    """None only where there is an `error`."""
    usage: Usage = Usage()
    timings: Timings = Timings()
    settings: dict[str, Any]
    sources: list[dict[str, Any]] = dataclasses.field(default_factory=list)
    """The passages in the prompt, each with its "text", "similarity" and "source"."""
    error: str | None = None

    @property
    def value(self) -> Any:
        return self.text

    def __str__(self) -> str:
        return self.text

    def __repr__(self) -> str:
        if self.error is not None:
            return f"Response(error={self.error!r})"
        short = reprlib.Repr()
        short.maxstring = 400
        return f"Response(text={short.repr(self.text)}, finish_reason={self.finish_reason!r})"


@dataclass(frozen=True, kw_only=True)
class Score:
    token_ids: list[int]
    logprobs: list[float]

    @property
    def perplexity(self) -> float:
        return math.exp(-statistics.fmean(self.logprobs))


def makes_a_turn(response: Response) -> bool:
    """A conversation keeps every answer but one that was interrupted before its first word."""
    return bool(response.text) or response.finish_reason != "interrupted"


def failed_response(error: Exception, settings: Settings) -> Response:
    return Response(error=str(error), settings=dataclasses.asdict(settings))


def response_of(sequence: Sequence) -> Response:
    """The answer as it stands; one that has not ended counts as interrupted."""
    has_logprobs = sequence.settings.logprobs is not None
    return Response(
        text="".join(sequence.text.pieces),
        reasoning="".join(sequence.text.thoughts).strip(),
        prompt_ids=list(sequence.prompt_ids),
        token_ids=list(sequence.answer_ids),
        logprobs=list(sequence.logprobs) if has_logprobs else None,
        top_logprobs=list(sequence.top_logprobs) if has_logprobs else None,
        finish_reason=sequence.finish_reason or "interrupted",
        usage=Usage(
            prompt_tokens=len(sequence.prompt_ids),
            cached_tokens=sequence.cached_tokens,
            completion_tokens=len(sequence.answer_ids),
        ),
        timings=_timings(sequence),
        sources=sequence.sources,
        settings=dataclasses.asdict(sequence.settings),
    )


def _timings(sequence: Sequence) -> Timings:
    if sequence.started is None or not sequence.choices_made:
        return Timings()
    answering = sequence.last_choice_at - sequence.first_choice_at
    return Timings(
        seconds_to_first_token=sequence.first_choice_at - sequence.started,
        tokens_per_second=(sequence.choices_made - 1) / answering if answering else 0.0,
    )
