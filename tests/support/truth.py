"""Comparing a model with what transformers and sentence-transformers compute."""

import json
from pathlib import Path

import numpy as np
import pytest

from jupyter_llm import LLMWarning
from jupyter_llm.decoding.sampling import log_softmax
from support import tiny

LLAMA3_ROPE = {
    "rope_type": "llama3",
    "rope_theta": 5000.0,
    "factor": 8.0,
    "low_freq_factor": 1.0,
    "high_freq_factor": 4.0,
    "original_max_position_embeddings": 64,
}
VARIANTS = {
    "untied": {},
    "tied-float32-shards": {"tie_word_embeddings": True, "dtype": "float32", "shard": "100KB"},
    "llama2": {"tokenizer": "sentencepiece", "dtype": "float16", "num_key_value_heads": 4},
    "llama3": {"tokenizer": "llama3", "rope_parameters": LLAMA3_ROPE, "head_dim": 32},
    "linear-rope": {"tokenizer": "qwen", "rope_parameters": {"rope_type": "linear", "factor": 4.0, "rope_theta": 1e4}},
    "odd-width": {"intermediate_size": 100},
    "mistral": {"family": "mistral", "tokenizer": "mistral", "sliding_window": None},
    "qwen2": {"family": "qwen2", "tokenizer": "qwen", "tie_word_embeddings": True},
    "qwen3": {"family": "qwen3", "tokenizer": "qwen", "head_dim": 32},
    "phi3": {"family": "phi3", "tokenizer": "sentencepiece"},
}
REFERENCE = json.loads((Path(__file__).parents[1] / "reference/minilm.json").read_text(encoding="utf-8"))
TEXTS = [*tiny.AWKWARD[:5], "", "Der Zug fährt um acht Uhr ab.", "ｆｕｌｌ width ① Привет", "A short one."]


def lowest_cosine(first, second):
    first, second = np.atleast_2d(first), np.atleast_2d(second)
    return ((first * second).sum(1) / np.linalg.norm(first, axis=1) / np.linalg.norm(second, axis=1)).min()


def assert_matches_reference(model, lowest):
    with (
        pytest.warns(LLMWarning, match="no tokens for most of 1 of 7 texts"),
        pytest.warns(LLMWarning, match="1 of 7 texts was cut at this model's limit of 256"),
    ):
        vectors = model.embed(REFERENCE["texts"])
    assert (vectors.dtype, vectors.shape) == (np.float32, (7, 384))
    assert lowest_cosine(vectors, REFERENCE["vectors"]) >= lowest
    np.testing.assert_allclose(np.linalg.norm(vectors, axis=1), 1, atol=1e-5)


def logprob_errors(model, folder):
    response = model.generate(" ".join(tiny.AWKWARD), temperature=0, max_tokens=4, logprobs=512, logit_bias={4: -99})
    truth = log_softmax(tiny.true_logits(folder, response.prompt_ids + response.token_ids))
    rows = truth[len(response.prompt_ids) - 1 :]
    return [abs(top[id_] - row[id_]) for top, row in zip(response.top_logprobs, rows, strict=False) for id_ in top]
