"""Scoring texts against a query with a cross-encoder, which reads each pair as one text."""

from collections.abc import Iterator
from functools import partial
from typing import cast

import numpy as np

from jupyter_llm.common import interrupts
from jupyter_llm.common.reporting import reporter
from jupyter_llm.engines.encoder import Encoder, Vectors
from jupyter_llm.engines.json_vocabulary import JsonVocabulary
from jupyter_llm.errors import PromptError
from jupyter_llm.prompts.messages import well_formed
from jupyter_llm.runtime.embedding import Embedder, check_head, encode
from jupyter_llm.runtime.encoder_batches import Window
from jupyter_llm.runtime.runner import Runner
from jupyter_llm.settings.declared import EmbedOptions
from jupyter_llm.store.formats.heads import Reranker


def rerank(runner: Runner, query: str, texts: list[str]) -> Vectors:
    check_head(runner, Reranker)
    if not isinstance(query, str) or not query.strip():
        raise PromptError(f"A query is text that is not blank, not {query!r}.")
    options = EmbedOptions(pooling="cls", normalize=False)
    scored = encode(runner, texts, options, partial(_PairScorer, query))
    if count := len(scored.cut):
        reporter().notice(
            f"{count:,} of {len(texts):,} texts, with the query, {'was' if count == 1 else 'were'} cut at this "
            f"reranker's limit of {runner.engine.n_ctx:,} tokens. Split long texts into passages, as Index does."
        )
    if count := len(scored.unread):
        reporter().notice(f"This reranker has no tokens for most of {count:,} texts, so their scores say little.")
    return np.asarray(scored.vectors[:, 0])


class _PairScorer(Embedder):
    def __init__(self, query: str, runner: Runner, encoder: Encoder, options: EmbedOptions) -> None:
        super().__init__(runner, encoder, options)
        self._between = cast(JsonVocabulary, runner.engine.vocabulary).between_a_pair()
        self._room -= len(self._between)
        self._query = self._start_of(well_formed(query[: self._most_characters]))

    def _windows(self, row: int, text: str) -> Iterator[Window]:
        interrupts.check()
        query, ids = self._query, self._start_of(well_formed(text[: self._most_characters]))
        if len(query) + len(ids) > self._room or len(text) > self._most_characters:
            self.cut[row] = f"{self._room:,} tokens"
            # The longer of the two is truncated first, as in the model's training.
            query = query[: max(self._room - len(ids), (self._room + (len(query) > len(ids))) // 2)]
            ids = ids[: self._room - len(query)]
        yield Window(row, self._framed([*query, *self._between, *ids]))
