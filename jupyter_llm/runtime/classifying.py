"""Running a sequence classifier over texts, or an NLI model over pairs of a text and a claim."""

import json
from collections.abc import Callable, Iterator
from functools import lru_cache
from typing import cast

import numpy as np

from jupyter_llm.common import interrupts
from jupyter_llm.common.reporting import Advance, reporter
from jupyter_llm.engines.encoder import Vectors
from jupyter_llm.engines.json_vocabulary import JsonVocabulary
from jupyter_llm.prompts.messages import well_formed
from jupyter_llm.runtime.embedding import check_head
from jupyter_llm.runtime.encoder_batches import EncoderBatches, Window
from jupyter_llm.runtime.runner import Runner
from jupyter_llm.runtime.stored_vectors import Store
from jupyter_llm.store.formats.heads import Classifier, Nli, nli_order

CLASSIFYING_VERSION = 1
"""Raise it with any change that gives other scores for the same text."""
_STEP = 2048
_PREMISE = 128
Pair = tuple[str, ...]


def entail(runner: Runner, texts: list[str], claims: list[str], cache: bool) -> Vectors:
    check_head(runner, Nli)
    order = nli_order(runner.engine.info.labels) or []
    scores = np.full((len(texts), 3), -np.inf, np.float32)
    scores[:, : len(order)] = _scores(
        runner, list(zip(texts, claims, strict=True)), cache, lambda each: each[each[:, order[0]].argmax()]
    )[:, order]
    return scores


def classify(runner: Runner, texts: list[str], cache: bool) -> Vectors:
    check_head(runner, Classifier)
    return _scores(
        runner, [(text,) for text in texts], cache, lambda each: np.logaddexp.reduce(each) - np.log(len(each))
    )


def claim_too_long(runner: Runner) -> str:
    return f"The claim leaves no room for its text in this model's {runner.engine.n_ctx:,} tokens. Split the claim."


def _scores(runner: Runner, pairs: list[Pair], cache: bool, merge: Callable[[Vectors], Vectors]) -> Vectors:
    rows = {pair: row for row, pair in enumerate(dict.fromkeys(pairs))}
    distinct, scores = list(rows), np.full((len(rows), runner.engine.info.n_embd), np.nan, np.float32)
    store = Store(runner, CLASSIFYING_VERSION, runner.engine.info.kind) if cache else None
    with reporter().progress("Scoring", len(rows), "text") as advance:
        for start in range(0, len(rows), _STEP):
            missing = list(range(start, min(start + _STEP, len(rows))))
            if store:
                keys = {row: store.key_of(json.dumps(distinct[row])) for row in missing}
                found = store.read(list(keys.values()))
                missing = [row for row, key in keys.items() if key not in found]
                for row in keys.keys() - missing:
                    scores[row] = np.frombuffer(found[keys[row]], "<f4")
                advance(len(keys) - len(missing))
            for position, each in _window_scores(runner, [distinct[row] for row in missing], advance).items():
                scores[missing[position]] = merge(each)
            if store and missing:
                store.write({keys[row]: scores[row].astype("<f4").tobytes() for row in missing})
    return scores[[rows[pair] for pair in pairs]]


def _window_scores(runner: Runner, pairs: list[Pair], advance: Advance) -> dict[int, Vectors]:
    vocabulary, tokenizer = cast(JsonVocabulary, runner.engine.vocabulary), runner.tokenizer
    (opening, closing), between = vocabulary.frame(), vocabulary.between_a_pair()
    ids_of = lru_cache(256)(lambda text: tokenizer.encode(tokenizer.cut(well_formed(text))))
    found: dict[int, dict[int, Vectors]] = {}

    def windows() -> Iterator[Window]:
        for row, (text, *claim) in enumerate(pairs):
            interrupts.check()
            ids, ending = ids_of(text), [*between, *ids_of(claim[0]), *closing] if claim else closing
            room = runner.engine.n_ctx - len(opening) - len(ending)
            if room < min(len(ids), runner.engine.n_ctx // 4):
                advance(1)
                continue
            size = max(min(room, _PREMISE) if claim else room, 2)
            for order, start in enumerate(range(0, max(len(ids) - size // 2, 1), size // 2)):
                yield Window(row, [*opening, *ids[start : start + size], *ending], order)

    def receive(batch: list[Window], logits: Vectors) -> None:
        if runner.engine.info.is_multi_label:
            scores = -np.logaddexp(0, -logits)
        else:
            scores = logits - np.logaddexp.reduce(logits, axis=1, keepdims=True)
        for window, each in zip(batch, scores, strict=True):
            found.setdefault(window.row, {})[window.order] = each
        advance(sum(window.order == 0 for window in batch))

    with runner.engine.encoder() as encoder:
        EncoderBatches(runner.loop, encoder, "cls").run(windows(), receive)
    return {row: np.array([each[order] for order in sorted(each)]) for row, each in found.items()}
