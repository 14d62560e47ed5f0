"""Log-probabilities, with nothing sampled: of a text as it stands, or of a few endings after each of many prompts."""

import operator
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from jupyter_llm.decoding.sampling import Sampler, log_softmax
from jupyter_llm.engines.decoder import Logits
from jupyter_llm.errors import PromptError, too_long
from jupyter_llm.prompts.builder import BuiltPrompt
from jupyter_llm.prompts.messages import Message, as_messages
from jupyter_llm.runtime.generation import Generation
from jupyter_llm.runtime.request import Request, run_all
from jupyter_llm.runtime.response import Score
from jupyter_llm.runtime.runner import Runner


class ScoringPrompt(NamedTuple):
    messages: list[Message]
    prefill: str
    """The text that the answer begins with, up to where the endings differ."""


@dataclass(frozen=True)
class ChoiceScores:
    logprobs: NDArray[np.float64]
    """One for each ending, summed over the tokens that tell it from the others. It is empty if there is an `error`."""
    error: str | None
    sampler: Sampler
    """Samples one of the endings, at the call's temperature and with this prompt's own seed."""


def score_choices(
    generation: Generation,
    prompts: Iterable[ScoringPrompt],
    endings: list[str],
    on_scores: Callable[[int, ChoiceScores], object],
    template: Callable[[str], ScoringPrompt] | None = None,
    among: Sequence[int] | None = None,
) -> None:
    """Score the endings after each prompt. A prefix that prompts or endings share is computed once."""
    generation.choose_among(endings, whole=False, among=among)

    def request_for(prompt: ScoringPrompt) -> Request:
        messages = _messages_of(generation, prompt)
        try:
            return generation.request(built_prompt(generation, prompt), messages)
        except PromptError as error:
            return generation.failed(error)

    def deliver(position: int, request: Request) -> None:
        sequence = request.sequence
        sampler = Sampler(sequence.settings.without_token_rules(), sequence.prompt_ids)
        on_scores(position, ChoiceScores(np.array(sequence.scores or []), sequence.error, sampler))

    if template is not None:
        generation.share_start(lambda text: built_prompt(generation, template(text)))
    run_all(generation.runner.loop, map(request_for, prompts), deliver)


def built_prompt(generation: Generation, prompt: ScoringPrompt) -> BuiltPrompt:
    prefill = prompt.prefill if generation.uses_template else f"\n{prompt.prefill}"
    return generation.build_prompt(_messages_of(generation, prompt), prefill)


def _messages_of(generation: Generation, prompt: ScoringPrompt) -> list[Message]:
    """The user's system prompt goes before the prompt's own, and does not replace it."""
    system, first = generation.settings.system, prompt.messages[0]
    if system is not None and first.role == "system":
        system = f"{system}\n\n{first.text}"
    return as_messages(prompt.messages, system)


def logits(runner: Runner, text: str | Iterable[int]) -> Logits:
    given, ids = _plain_ids(runner, text)
    if not given:
        return np.empty((0, runner.engine.info.n_vocab), np.float32)
    with runner.loop.locked_slots() as slots:
        return np.concatenate(list(slots.prefill(ids, for_each_token=True)))[len(ids) - given :]


def score(runner: Runner, text: str | Iterable[int]) -> Score:
    _, ids = _plain_ids(runner, text)
    if len(ids) < 2:
        raise PromptError("There is no token with another before it, so nothing to score. Give a longer text.")
    logprobs: list[float] = []
    with runner.loop.locked_slots() as slots:
        for rows in slots.prefill(ids[:-1], for_each_token=True):
            following = ids[len(logprobs) + 1 :][: len(rows)]
            logprobs += log_softmax(rows)[np.arange(len(rows)), following].tolist()
    return Score(token_ids=ids[1:], logprobs=logprobs)


def checked_ids(ids: Iterable[int], n_vocab: int) -> list[int]:
    try:
        checked = list(map(operator.index, ids))
    except TypeError as error:
        raise PromptError(f"Token ids are a list of whole numbers ({error}).") from error
    for id_ in checked:
        if not 0 <= id_ < n_vocab:
            raise PromptError(f"There is no token {id_}: this model's ids run from 0 to {n_vocab - 1}.")
    return checked


def _plain_ids(runner: Runner, text: str | Iterable[int]) -> tuple[int, list[int]]:
    """Return how many tokens were given, and the ids to compute. Text gets the model's BOS, and ids do not."""
    if isinstance(text, str):
        with runner.tokenizing():
            estimate = runner.tokenizer.estimate_if_huge(text, runner.engine.n_ctx)
        if estimate:
            raise too_long(f"The text has about {estimate:,} tokens", runner.engine.n_ctx)
    given = runner.tokenize(text) if isinstance(text, str) else checked_ids(text, runner.engine.info.n_vocab)
    ids = runner.tokenizer.with_bos(given) if isinstance(text, str) else given
    if len(ids) > runner.engine.n_ctx:
        raise too_long(f"The text has {len(ids):,} tokens", runner.engine.n_ctx)
    return len(given), ids
