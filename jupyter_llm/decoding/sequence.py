"""One prompt on its way to an answer."""

import time
from typing import Any, Literal

from jupyter_llm.decoding.filters import top_k
from jupyter_llm.decoding.sampling import Sampler, log_softmax
from jupyter_llm.decoding.text import TextAssembler
from jupyter_llm.engines.base import Logits
from jupyter_llm.errors import PromptError, SettingError
from jupyter_llm.prompts.builder import BuiltPrompt
from jupyter_llm.prompts.tokenizer import Tokenizer
from jupyter_llm.reporting import reporter
from jupyter_llm.settings import Settings

FinishReason = Literal["stop", "length", "interrupted"]


class Sequence:
    def __init__(self, prompt: BuiltPrompt, settings: Settings, tokenizer: Tokenizer, n_ctx: int) -> None:
        self.settings = settings
        self.prompt_ids = prompt.ids
        self.tokens = list(prompt.ids)
        """What the model has to read before it can choose the next token."""
        self.answer_ids: list[int] = []
        self.text = TextAssembler(settings.stop, prompt.text, tokenizer.adds_space and prompt.opens_turn)
        self.logprobs: list[float] = []
        self.top_logprobs: list[dict[int, float]] = []
        self.finish_reason: FinishReason | None = "length" if settings.max_tokens == 0 else None
        self.sources: list[dict[str, Any]] = []
        self.cached_tokens = 0
        self.choices_made = 0
        """Tokens chosen so far, the end of the turn included."""
        self.started: float | None = None
        self.first_choice_at = self.last_choice_at = 0.0
        self._tokenizer = tokenizer
        self._sampler = Sampler(settings)
        self._n_ctx = n_ctx
        self._kept = self._tokens_to_keep() if settings.overflow == "shift" else None
        self._has_shifted = False

    def start(self, cached_tokens: int) -> None:
        if self.started is None:
            self.started, self.cached_tokens = time.perf_counter(), cached_tokens

    def advance(self, logits: Logits) -> None:
        """Choose the next token, and end the answer if it should end."""
        token = self._sampler.choose(logits, self.tokens)
        self.last_choice_at = time.perf_counter()
        self.first_choice_at = self.first_choice_at or self.last_choice_at
        self.choices_made += 1
        if token in self._tokenizer.vocabulary.end_ids:
            self.finish("stop")
            return
        self.tokens.append(token)
        self.answer_ids.append(token)
        self._record_logprobs(logits, token)
        self.text.add(self._tokenizer.piece(token))
        if self.text.stopped:
            self.finish("stop")
        elif len(self.answer_ids) == self.settings.max_tokens:
            self.finish("length")
        elif len(self.tokens) >= self._n_ctx:
            if self._kept is None:
                self.finish("length")
            else:
                self._shift(self._kept)

    def finish(self, reason: FinishReason) -> None:
        if self.finish_reason is None:
            self.text.finish()
            self.finish_reason = reason

    def _tokens_to_keep(self) -> int:
        keep, most = self.settings.keep, self._n_ctx * 3 // 4
        if keep > most:
            raise SettingError(f"keep can be at most {most:,} in a context of {self._n_ctx:,}. Lower it.")
        if keep < 0 and len(self.prompt_ids) > most:
            raise PromptError(
                f"A shift can keep {most:,} tokens, and the prompt has {len(self.prompt_ids):,}. Set keep."
            )
        return len(self.prompt_ids) if keep < 0 else max(keep, self._tokenizer.vocabulary.adds_bos)

    def _shift(self, kept: int) -> None:
        """Forget the older half of what follows the kept tokens. The rest is read again, at its new positions."""
        del self.tokens[kept : (kept + len(self.tokens)) // 2]
        if not self._has_shifted:
            self._has_shifted = True
            reporter().notice(f"The context of {self._n_ctx:,} tokens is full, so the model now forgets older ones.")

    def _record_logprobs(self, logits: Logits, token: int) -> None:
        if self.settings.logprobs is not None:
            logprobs = log_softmax(logits)
            self.logprobs.append(float(logprobs[token]))
            self.top_logprobs.append(
                {int(id_): float(logprobs[id_]) for id_ in top_k(logprobs, self.settings.logprobs)}
            )
