"""An answer that is decoded one sampled token after another."""

import itertools
from typing import Protocol

from jupyter_llm.decoding.constraints import Constraint
from jupyter_llm.decoding.detokenizer import TextAssembler
from jupyter_llm.decoding.sampling import Sampler, log_softmax
from jupyter_llm.decoding.sequence import Sequence
from jupyter_llm.engines.decoder import Logits, StepCost
from jupyter_llm.engines.vision import PictureToken
from jupyter_llm.errors import AnswerError, PromptError, SettingError
from jupyter_llm.prompts.builder import BuiltPrompt
from jupyter_llm.prompts.tokenizer import Tokenizer
from jupyter_llm.settings.declared import Settings


class Drafter(Protocol):
    """The interface of whatever drafts a sequence's next tokens."""

    def guess(self, tokens: list[int], most: int, cost: StepCost) -> list[int]:
        """Up to `most` tokens that may follow and are worth verifying. Between calls, `tokens` only grows."""

    def reset(self) -> None:
        """Start afresh, because the next call's `tokens` will not extend the last call's."""


class SampledSequence(Sequence):
    def __init__(
        self,
        prompt: BuiltPrompt,
        settings: Settings,
        tokenizer: Tokenizer,
        n_ctx: int,
        constraint: Constraint | None = None,
        drafter: Drafter | None = None,
    ) -> None:
        marks = tokenizer.thought_marks
        if constraint is None:
            drop_space = (tokenizer.adds_space and prompt.opens_turn) or prompt.space_follows
            text = TextAssembler(settings.stop, prompt.text, drop_space, may_think=not settings.prefill, marks=marks)
        else:
            text = TextAssembler((), prompt.text, may_think=bool(settings.think), marks=marks, is_structured=True)
        if settings.prefill:
            text.pieces.append(settings.prefill)
        super().__init__(prompt.ids, settings, text)
        self._tokenizer = tokenizer
        self._sampler = Sampler(settings, prompt.ids)
        self._n_ctx = n_ctx
        self._kept = self._tokens_to_keep() if settings.overflow == "shift" else None
        self._has_shifted = False
        self._drafter = drafter
        self._shortcut: list[int] = []
        """The tokens that are still to be forced, to close thoughts that were not wanted."""
        # The grammar applies to the answer, and not to the thoughts before it.
        self._waiting_constraint = constraint
        if settings.max_tokens == 0:
            self.finish("length")
        elif constraint is not None and not settings.think:
            try:
                self._follow_constraint()
            except AnswerError as error:
                raise SettingError(str(error)) from error

    def draft(self, most: int, cost: StepCost) -> None:
        if self._drafter is not None and not self.is_prefilling and self.outputs == 1:
            left = self.settings.max_tokens - len(self.answer_ids) - 1 if self.settings.max_tokens > 0 else most
            guess = self._drafter.guess(self.tokens, min(most, left, self._n_ctx - len(self.tokens) - 1), cost)
            guess = list(itertools.takewhile(lambda token: not isinstance(token, PictureToken), guess))
            self.tokens += guess
            self.outputs += len(guess)

    def _advance(self, rows: Logits) -> None:
        """Sample as if there were no draft. The next row of logits is used only while the samples match the draft."""
        known = len(self.tokens) - (self.outputs - 1)
        guess, self.outputs, self.num_valid_tokens = self.tokens[known:], 1, known
        del self.tokens[known:]
        try:
            while True:
                self._choose(rows[self.num_valid_tokens - known])
                added = self.tokens[known:]
                if self.finish_reason or self.num_valid_tokens < known or added != guess[: len(added)]:
                    break
                self.num_valid_tokens = len(self.tokens)
        except AnswerError as error:
            self.error = str(error)
            self.finish("stop")

    def _choose(self, logits: Logits) -> None:
        if self._shortcut:
            token = self._shortcut.pop(0)
        else:
            token = self._sampler.choose(self.constraint.allowed(logits) if self.constraint else logits, self.tokens)
        if self._ends_turn(token):
            if self._waiting_constraint is not None:
                raise AnswerError(
                    "The model ended its turn while it was still thinking. Try again, or leave out think."
                )
            self.finish("stop")
            return
        if self.settings.logprobs is not None:
            logprobs = log_softmax(logits)
            self.logprobs.append(float(logprobs[token]))
            self.top_logprobs.append(self._alternatives(logprobs))
        was_thinking = self.text.is_thinking
        self._add(token)
        # Some templates cannot turn thinking off, and some models think anyway.
        if self.settings.think is False and self.text.is_thinking and not was_thinking:
            self._shortcut = self._tokenizer.encode(["", self.text.marks.shortcut])
        if self._waiting_constraint and self.text.pieces:
            raise AnswerError("The model answered without thinking, so the format came too late. Leave out think.")
        if self.constraint or (self._waiting_constraint and self.text.has_thought):
            self._follow_constraint()

    def _ends_turn(self, token: int) -> bool:
        if token not in self._tokenizer.vocabulary.end_ids:
            return False
        # The token that closes gpt-oss's thoughts is the one that ends Phi's turns, so it can be listed as an end.
        return not (self.text.is_thinking and self._tokenizer.piece(token) == self.text.marks.closing.encode())

    def _follow_constraint(self) -> None:
        """Append the tokens that the grammar forces (jump-forward decoding). They are then computed in one step."""
        if self.constraint is None:
            self.constraint, self._waiting_constraint = self._waiting_constraint, None
        # This is skipped for `logprobs`, which needs the logits before each token.
        for token in self.constraint.forced() if self.constraint and self.settings.logprobs is None else ():
            if self.finish_reason is None:
                self._add(token)
        if self.constraint and self.constraint.is_complete:
            self.finish("stop")

    def _add(self, token: int) -> None:
        if self.constraint is not None:
            self.constraint.accept(token)
        self.tokens.append(token)
        self.answer_ids.append(token)
        self.text.add(self._tokenizer.piece(token))
        if self.text.stopped or (self.constraint is not None and self.constraint.is_complete):
            self.finish("stop")
        elif len(self.answer_ids) == self.settings.max_tokens:
            self.finish("length")
        elif len(self.tokens) >= self._n_ctx:
            if self._kept is None:
                self.finish("length")
            else:
                self._shift(self._kept)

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
        """Drop the older half of what follows the kept tokens. The rest is prefilled again at its new positions."""
        del self.tokens[kept : (kept + len(self.tokens)) // 2]
        self.num_valid_tokens = min(self.num_valid_tokens, kept)
        if self._drafter is not None:
            self._drafter.reset()
        if not self._has_shifted:
            self._has_shifted = True
            self.notices.append(f"The context of {self._n_ctx:,} tokens is full, so the model now forgets older ones.")
