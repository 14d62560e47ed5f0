"""The encoder interface: texts' token ids go in, and what the model's head computes comes out."""

from abc import ABC, abstractmethod

import numpy as np
from numpy.typing import NDArray

from jupyter_llm.engines.budget import context_size
from jupyter_llm.errors import ModelError
from jupyter_llm.store.formats.recipe import Recipe

Ids = NDArray[np.int64]
Vectors = NDArray[np.float32]


class Encoder(ABC):
    """A batch holds texts of one length. With no padding, no work is wasted and no text affects another."""

    def __init__(self, recipe: Recipe, n_vocab: int, batch_tokens: int, workers: int = 1) -> None:
        self.recipe = recipe
        self.batch_tokens = batch_tokens
        """A batch may have more tokens than this only if it is one text."""
        self.workers = workers
        """How many threads may call `encode` at once."""
        self._n_vocab = n_vocab

    def encode(self, ids: Ids, pooling: str) -> Vectors:
        """A vector for each row of `ids`, or with the pooling "none", for each id."""
        if not ids.size or ids.shape[1] > self.recipe.limit or ids.size > max(self.batch_tokens, ids.shape[1]):
            raise ValueError(f"cannot encode a batch of the shape {ids.shape}")
        if ids.min() < 0 or ids.max() >= self._n_vocab:
            raise ModelError("The tokenizer gave a token that the weights lack. Use the model's own files.")
        return self._pooled(ids, pooling)

    def _pooled(self, ids: Ids, pooling: str) -> Vectors:
        return pool(self._hidden_states(ids), pooling)

    @abstractmethod
    def _hidden_states(self, ids: Ids) -> Vectors: ...

    @abstractmethod
    def close(self) -> None: ...


def pool(states: Vectors, pooling: str) -> Vectors:
    if pooling in ("mean", "max"):
        return np.asarray(states.mean(axis=1) if pooling == "mean" else states.max(axis=1))
    return states if pooling == "none" else states[:, 0 if pooling == "cls" else -1]


def chat_recipe(n_ctx: int) -> Recipe:
    return Recipe("mean", n_ctx)


def length_limit(asked: int | None, recipe: Recipe, positions: int) -> int:
    """The default is the length that the model was trained on. `--n-ctx` may go up to its number of positions."""
    return context_size(asked, positions) if asked else min(recipe.limit, positions)
