"""The interface of whatever drafts a sequence's next tokens."""

from typing import Protocol

from jupyter_llm.engines.decoder import StepCost


class Drafter(Protocol):
    def guess(self, tokens: list[int], most: int, cost: StepCost) -> list[int]:
        """Up to `most` tokens that may follow and are worth verifying. Between calls, `tokens` only grows."""

    def reset(self) -> None:
        """Start afresh, because the next call's `tokens` will not extend the last call's."""
