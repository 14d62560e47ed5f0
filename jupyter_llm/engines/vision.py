"""Pictures as tokens, so that prefix reuse, forks and batches need to know nothing of them."""

import collections
from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Self

import numpy as np
from numpy.typing import NDArray

from jupyter_llm.common.hashes import WeightFile
from jupyter_llm.engines.vocabulary import Vocabulary
from jupyter_llm.pictures.picture import Picture

_PICTURES_KEPT = 8


class Tile:
    """A picture, or a part of one. It is encoded at its first prefill, which a stored answer never needs."""

    def __init__(self, key: str, encode: Callable[[], NDArray[np.float32]]) -> None:
        self.key = key
        """It changes with the pixels."""
        self._content: Callable[[], NDArray[np.float32]] | NDArray[np.float32] = encode

    def vectors(self) -> NDArray[np.float32]:
        if callable(self._content):
            self._content = self._content()
        return self._content


class PictureToken(int):
    """As a number it is the vocabulary's placeholder. It equals only the same token of the same picture."""

    tile: Tile
    row: int

    def __new__(cls, placeholder: int, tile: Tile, row: int) -> Self:
        token = super().__new__(cls, placeholder)
        token.tile, token.row = tile, row
        return token

    def __eq__(self, other: object) -> bool:
        return isinstance(other, PictureToken) and (self.row, self.tile.key) == (other.row, other.tile.key)

    def __ne__(self, other: object) -> bool:
        return not self == other

    def __hash__(self) -> int:
        return hash((self.row, self.tile.key))


class Vision(ABC):
    def __init__(self, placeholder: str, vocabulary: Vocabulary) -> None:
        self.placeholder = placeholder
        """The control token that stands for a picture in a prompt's text."""
        self.placeholder_id = vocabulary.encode(placeholder)[-1]  # SentencePiece may put a space first.
        self.weights: list[WeightFile] = []
        """The files that only pictures use, once a picture has been laid out."""
        self._recent: collections.OrderedDict[str, list[int]] = collections.OrderedDict()

    def tokens_of(self, picture: Picture) -> list[int]:
        """What takes the placeholder's place."""
        tokens = self._recent.pop(picture.digest, None) or self._lay_out(picture)
        self._recent[picture.digest] = tokens
        if len(self._recent) > _PICTURES_KEPT:
            self._recent.popitem(last=False)
        return tokens

    @abstractmethod
    def _lay_out(self, picture: Picture) -> list[int]: ...


def tile_keys(tokens: list[int]) -> list[str]:
    return [token.tile.key for token in tokens if isinstance(token, PictureToken) and token.row == 0]
