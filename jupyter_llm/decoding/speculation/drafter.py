"""What a sequence needs of whatever guesses its next tokens."""

from typing import Protocol

from jupyter_llm.engines.decoder import StepCost


class Drafter(Protocol):
    def guess(self, tokens: list[int], most: int, cost: StepCost) -> list[int]:
        """What may follow `tokens`, as far as checking it is worth its cost. They only grow between calls."""

    def reset(self) -> None:
        """The next tokens will not begin with the last ones."""
