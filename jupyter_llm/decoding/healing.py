"""Token healing: continuing a text that ends in the middle of a token.

A model has seen `df.groupby` as whole tokens, and never `df.gro` followed by `upby`. So the prompt's last word is
taken off, and the model must begin its answer with it.
"""

import numpy as np

from jupyter_llm.decoding.sampled import SampledSequence
from jupyter_llm.decoding.speculation.prompt_lookup import PromptLookup
from jupyter_llm.engines.decoder import Logits
from jupyter_llm.prompts.builder import BuiltPrompt
from jupyter_llm.prompts.tokenizer import Tokenizer
from jupyter_llm.settings.declared import Settings

_MOST_TAKEN_OFF = 3


class HealedSequence(SampledSequence):
    """The greedy continuation of some ids. Any control token ends it."""

    def __init__(self, ids: list[int], max_tokens: int, tokenizer: Tokenizer, n_ctx: int) -> None:
        self._piece = tokenizer.piece
        # Each engine has its own way to spell a control token that holds "▁".
        self._controls = {text.replace("▁", space).encode() for text in tokenizer.controls for space in "▁ "}
        kept = self._start_of_last_word(ids)
        self._taken_off = self._bytes(ids[kept:])
        prompt = BuiltPrompt("", ids[:kept], opens_turn=False, leaves_room=True)
        settings = Settings(temperature=0, max_tokens=max_tokens)
        super().__init__(prompt, settings, tokenizer, n_ctx, drafter=PromptLookup())

    @property
    def continuation(self) -> str:
        """What follows the given ids so far, without a character that is still incomplete."""
        return self._bytes(self.answer_ids)[len(self._taken_off) :].decode(errors="ignore")

    def _choose(self, logits: Logits) -> None:
        if missing := self._taken_off[len(self._bytes(self.answer_ids)) :]:
            fitting = (token for token in map(int, np.argsort(-logits)) if self._fits(token, missing))
            if (token := next(fitting, None)) is None:
                self.finish("stop")
            else:
                self._add(token)
        else:
            super()._choose(logits)

    def _ends_turn(self, token: int) -> bool:
        return token in self._tokenizer.vocabulary.end_ids or self._piece(token) in self._controls

    def _fits(self, token: int, missing: bytes) -> bool:
        piece = self._piece(token)
        return bool(piece) and (piece.startswith(missing) or missing.startswith(piece)) and not self._ends_turn(token)

    def _start_of_last_word(self, ids: list[int]) -> int:
        if self._piece(ids[-1]) in self._controls:
            return len(ids)
        start = len(ids) - 1
        while len(ids) - start < _MOST_TAKEN_OFF and self._splits_a_word(*ids[start - 1 : start + 1]):
            start -= 1
        return start

    def _splits_a_word(self, first: int, second: int) -> bool:
        return self._piece(first)[-1:].isalpha() and self._piece(second)[:1].isalpha()

    def _bytes(self, ids: list[int]) -> bytes:
        return b"".join(map(self._piece, ids))
