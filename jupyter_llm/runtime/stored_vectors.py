"""Embedding through the answer cache, so that a second question about the same texts embeds nothing."""

import hashlib
import json

import numpy as np

from jupyter_llm.common.reporting import IntoOneBar, reporter, reporting_to
from jupyter_llm.runtime import answer_cache
from jupyter_llm.runtime.embedding import Embedded, embed
from jupyter_llm.runtime.runner import Runner
from jupyter_llm.runtime.weights_key import WeightsKey
from jupyter_llm.settings.declared import EmbedOptions

EMBEDDING_VERSION = 1
"""Raise it with any change that makes another vector of the same text."""
# This many are stored together, so an interrupt loses at most this many. Fewer would make smaller batches.
_STEP = 2048


def embed_stored(runner: Runner, texts: list[str], options: EmbedOptions, step: int = _STEP) -> Embedded:
    """A text that is truncated or has unknown characters is not stored, so that it is reported each time."""
    vectors, cut, limit = np.zeros((len(texts), runner.engine.info.n_embd), np.float32), dict[int, str](), 0
    store, unread = Store(runner, EMBEDDING_VERSION, vars(options)), set[int]()
    with reporter().progress("Embedding", len(texts), "text") as advance:
        for start in range(0, len(texts), step):
            keys = {row: store.key_of(texts[row]) for row in range(start, min(start + step, len(texts)))}
            found = store.read(list(keys.values()))
            missing = [row for row, key in keys.items() if len(found.get(key, b"")) != vectors[row].nbytes]
            for row in keys.keys() - missing:
                vectors[row] = np.frombuffer(found[keys[row]], "<f4")
            advance(len(keys) - len(missing))
            if missing:
                with reporting_to(IntoOneBar(reporter(), advance)):
                    new = embed(runner, [texts[row] for row in missing], options)
                vectors[missing], limit = new.vectors, new.limit
                cut |= {missing[position]: reason for position, reason in new.cut.items()}
                unread.update(missing[position] for position in new.unread)
                whole = (row for row in missing if row not in cut and row not in unread)
                store.write({keys[row]: vectors[row].astype("<f4").tobytes() for row in whole})
    return Embedded(vectors, cut, limit, unread)


class Store(answer_cache.Use):
    def __init__(self, runner: Runner, version: int, job: object) -> None:
        info = runner.engine.info
        with runner.tokenizing():
            model = [info.engine, info.identity, info.device, runner.engine.n_ctx, runner.tokenizer.fingerprint]
        with runner.loop.locked(), runner.engine.encoder() as encoder:
            self._start = json.dumps([version, model, repr(encoder.recipe), job])
        self._weights = WeightsKey(info.weights)

    def key_of(self, text: str) -> str:
        return hashlib.sha256((self._start + text).encode(errors="surrogatepass")).hexdigest()

    def read(self, keys: list[str]) -> dict[str, bytes]:
        asked = {lookup: key for key in keys for lookup in self._weights.lookups(key)}
        found = self.attempt(lambda: answer_cache.read_vectors(list(asked))) or {}
        return {key: found[lookup] for lookup, key in reversed(asked.items()) if lookup in found}

    def write(self, vectors: dict[str, bytes]) -> None:
        self.attempt(lambda: answer_cache.write_all({self._weights.bind(key): each for key, each in vectors.items()}))
