"""A model's tokenizer, as its engine supplies it."""

from abc import ABC, abstractmethod
from collections.abc import Mapping


class Vocabulary(ABC):
    size: int
    bos_id: int | None
    eos_id: int | None
    """The token that a chat template calls `eos_token`."""
    end_ids: frozenset[int]
    """Every token that ends an answer."""
    adds_bos: bool
    chat_template: str | None
    added: Mapping[str, bool]
    """Each text that the tokenizer matches whole before it splits words, and whether it is marked special."""

    @abstractmethod
    def encode(self, text: str) -> list[int]:
        """Token ids, with control tokens read wherever they stand and no BOS added."""

    @abstractmethod
    def piece(self, token: int) -> bytes:
        """A token's bytes, which may be part of a character."""

    def frame(self) -> tuple[list[int], list[int]]:
        """The tokens that open and close a text that is embedded."""
        return [self.bos_id] if self.adds_bos and self.bos_id is not None else [], []
