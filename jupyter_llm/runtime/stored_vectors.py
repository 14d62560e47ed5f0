"""An encoder's results through the answer cache, so that a second question about the same texts computes nothing."""

import hashlib
import json
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np

from jupyter_llm.common.reporting import Advance, IntoOneBar, reporter, reporting_to
from jupyter_llm.engines.encoder import Vectors
from jupyter_llm.runtime import answer_cache
from jupyter_llm.runtime.embedding import Embedded, check_embeds, embed, unread_rows
from jupyter_llm.runtime.runner import Runner
from jupyter_llm.runtime.weights_key import WeightsKey
from jupyter_llm.settings.declared import EmbedOptions

EMBEDDING_VERSION = 1
"""Raise it with any change that makes another vector of the same text."""
STEP = 2048
"""This many are stored together, so an interrupt loses at most this many. Fewer would make smaller batches."""
# A cut text's vector is stored with this after it, and then the limit that it met.
_CUT = b"cut at "

Computed = tuple[Vectors, dict[int, str]]
"""A vector for each text, and the limit that each cut text met, by position."""


def embed_stored(runner: Runner, texts: list[str], options: EmbedOptions, step: int = STEP) -> Embedded:
    check_embeds(runner)
    vectors, cut = np.zeros((len(texts), runner.engine.info.n_embd), np.float32), dict[int, str]()
    store = VectorStore(runner, EMBEDDING_VERSION, vars(options))
    with reporter().progress("Embedding", len(texts), "text") as advance:

        def compute(start: int, rows: list[int]) -> Computed:
            missing = [texts[start + row] for row in rows]
            with reporting_to(IntoOneBar(reporter(), advance)):
                new = embed(runner, missing, options)
            advance(len(missing) - len(set(missing)))
            return new.vectors, new.cut

        for start in range(0, len(texts), step):
            vectors[start : start + step], limits = store.get(
                texts[start : start + step], partial(compute, start), advance
            )
            cut |= {start + row: limit for row, limit in limits.items()}
    return Embedded(vectors, cut, unread_rows(runner, texts, options))


def compute_rows(
    rows: Sequence[tuple[str, ...]],
    compute: Callable[[list[Any], Advance, list[int]], Computed],
    store: "VectorStore | None",
    width: int,
    advance: Advance,
) -> Vectors:
    """A vector for each row. `compute` gets some different rows, and the positions of those that are not stored."""
    positions = {row: position for position, row in enumerate(dict.fromkeys(rows))}
    distinct, vectors = list(positions), np.empty((len(positions), width), np.float32)
    for start in range(0, len(distinct), STEP):
        some = distinct[start : start + STEP]
        missing = partial(compute, some, advance)
        found, _ = store.get(list(map(ascii, some)), missing, advance) if store else missing([*range(len(some))])
        vectors[start : start + STEP] = found
    advance(len(rows) - len(distinct))
    return vectors[[positions[row] for row in rows]]


class VectorStore(answer_cache.Use):
    """The stored vectors of one model and one job. `version` and `job` say what else decides them."""

    def __init__(self, runner: Runner, version: int, job: object, width: int | None = None) -> None:
        info = runner.engine.info
        with runner.tokenizing():
            model = [info.engine, info.identity, info.device, runner.engine.n_ctx, runner.tokenizer.fingerprint]
        with runner.loop.locked(), runner.engine.encoder() as encoder:
            self._start = hashlib.sha256(json.dumps([version, model, repr(encoder.recipe), job]).encode())
        self._weights, self._width = WeightsKey(info.weights), width or info.n_embd

    def get(self, texts: list[str], compute: Callable[[list[int]], Computed], advance: Advance) -> Computed:
        """`compute` gets the positions of the texts that are not stored yet. `advance` counts the others."""
        keys, size = list(map(self._key_of, texts)), 4 * self._width
        records = {
            key: each for key, each in self._read(keys).items() if len(each) == size or each.startswith(_CUT, size)
        }
        missing = [row for row, key in enumerate(keys) if key not in records]
        advance(len(keys) - len(missing))
        if missing:
            vectors, cut = compute(missing)
            new = {keys[row]: vector.astype("<f4").tobytes() for row, vector in zip(missing, vectors, strict=True)}
            for position, limit in cut.items():
                key = keys[missing[position]]
                new[key] = new[key][:size] + _CUT + limit.encode()
            self.attempt(lambda: answer_cache.write_all({self._weights.bind(key): each for key, each in new.items()}))
            records |= new
        found = [records[key] for key in keys]
        vectors = np.frombuffer(b"".join(each[:size] for each in found), "<f4").reshape(len(keys), self._width)
        return vectors, {row: each[size + len(_CUT) :].decode() for row, each in enumerate(found) if len(each) > size}

    def _key_of(self, text: str) -> str:
        key = self._start.copy()
        key.update(text.encode(errors="surrogatepass"))
        return key.hexdigest()

    def _read(self, keys: list[str]) -> dict[str, bytes]:
        asked = {lookup: key for key in keys for lookup in self._weights.lookups(key)}
        found = self.attempt(lambda: answer_cache.read_vectors(list(asked))) or {}
        return {key: found[lookup] for lookup, key in reversed(asked.items()) if lookup in found}
