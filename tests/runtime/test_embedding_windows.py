"""Long texts, on an encoder whose vector is the share of each byte in its window."""

import numpy as np
import pandas as pd
import pytest

import jupyter_llm.frames  # noqa: F401
from jupyter_llm import LLMWarning, Model
from jupyter_llm.engines.base import EmbeddingEngine, EngineInfo
from jupyter_llm.engines.encoder import Encoder
from jupyter_llm.store.formats.recipe import Recipe
from support.scripted import SIZE, ByteVocabulary


class Counting(Encoder):
    def _hidden_states(self, ids):
        return np.eye(SIZE, dtype=np.float32)[ids]

    def close(self):
        pass


@pytest.fixture
def counter():
    info = EngineInfo("scripted", "cpu", "f32", SIZE, SIZE, 1, 0, {}, kind="embedding")
    encoder = Counting(Recipe("mean", limit=4), SIZE, batch_tokens=16)
    return Model("counter", EmbeddingEngine(info, ByteVocabulary(None, adds_bos=False), encoder, ()))


def test_each_token_of_a_long_text_counts_the_same(counter):
    vector = counter.embed("aaaabbbbcc", long="mean", normalize=False)
    assert vector[list(b"abc")] == pytest.approx([0.4, 0.4, 0.2])


def test_every_copy_of_a_text_that_was_cut_is_marked(counter):
    with pytest.warns(LLMWarning, match="2 of 3 rows"):
        result = pd.DataFrame({"text": ["too long", "fits", "too long"]}).llm.embed("text", model=counter)
    assert result.embedding_warning.notna().tolist() == [True, False, True]
