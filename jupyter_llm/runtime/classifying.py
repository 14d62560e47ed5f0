"""Running a sequence classifier over texts of any length, or an NLI model over pairs of a text and a claim."""

import collections
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator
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
from jupyter_llm.runtime.stored_vectors import Computed, VectorStore, compute_rows
from jupyter_llm.runtime.text_windows import sentence_ends, spans
from jupyter_llm.store.formats.heads import Classifier, Nli, nli_order

CLASSIFYING_VERSION = 3
"""Raise it with any change that gives other scores for the same text."""
# NLI models are trained on a sentence or two, and overlook one sentence in a longer text.
_PREMISE = 32

Row = tuple[str, ...]
"""A text, and its claim if it has one."""


def classify(runner: Runner, texts: list[str], cache: bool) -> Vectors:
    """The log-probability of each label."""
    check_head(runner, Classifier)
    return _TextScorer(runner).scores([(text,) for text in texts], cache)


def entail(runner: Runner, texts: list[str], claims: list[str], cache: bool) -> Vectors:
    """The log-probabilities of entailment, neutral and contradiction, or NaN if the claim is too long."""
    check_head(runner, Nli)
    scorer = _ClaimScorer(runner)
    found = scorer.scores(list(zip(texts, claims, strict=True)), cache)
    scores = np.full((len(texts), 3), -np.inf, np.float32)
    scores[:, : len(scorer.order)] = found[:, scorer.order]
    return scores


def predict_proba(runner: Runner, texts: list[str]) -> Vectors:
    scores = classify(runner, texts, cache=False)
    _report_unread(runner, [(text,) for text in texts])
    return np.exp(scores)


def entailment(runner: Runner, texts: list[str], claims: list[str]) -> Vectors:
    scores = entail(runner, texts, claims, cache=False)[:, 0]
    if len(rows := np.flatnonzero(np.isnan(scores))):
        reporter().notice(
            f"{len(rows):,} of {len(texts):,} pairs got NaN, first at position {rows[0]}. {claim_too_long(runner)}"
        )
    _report_unread(runner, list(zip(texts, claims, strict=True)))
    return np.exp(scores)


def _report_unread(runner: Runner, rows: list[Row]) -> None:
    if unread := [position for position, row in enumerate(rows) if not all(map(runner.can_read, row))]:
        reporter().notice(
            f"This model has no tokens for most of {len(unread):,} of {len(rows):,} texts, so their scores say little. "
            f"The first is at position {unread[0]}. Load a multilingual model."
        )


def claim_too_long(runner: Runner) -> str:
    return f"The claim leaves too little of this model's {runner.engine.n_ctx:,} tokens for its text. Split the claim."


class _Scorer(ABC):
    def __init__(self, runner: Runner) -> None:
        self._runner, self._info, self._tokenizer = runner, runner.engine.info, runner.tokenizer
        self._vocabulary = cast(JsonVocabulary, runner.engine.vocabulary)  # Only ONNX runs these heads.
        with runner.tokenizing():
            self._opening, self._closing = self._vocabulary.frame()
            self._between = self._vocabulary.between_a_pair()
        self._room = runner.engine.n_ctx - len(self._opening) - len(self._closing)
        self._ids = lru_cache(256)(lambda text: self._tokenizer.encode_in_parts(well_formed(text)))

    @abstractmethod
    def _windows(self, *row: str) -> Iterator[list[int]]:
        """What the model reads of a row, without the opening and closing tokens."""

    @abstractmethod
    def _merged(self, scores: Vectors, lengths: list[int]) -> Vectors:
        """A row's scores, from those of its windows."""

    def scores(self, rows: list[Row], cache: bool) -> Vectors:
        store = (
            VectorStore(self._runner, CLASSIFYING_VERSION, [self._info.kind, self._info.is_multi_label])
            if cache
            else None
        )
        with reporter().progress("Scoring", len(rows), "pair" if rows and len(rows[0]) > 1 else "text") as advance:
            return compute_rows(rows, self._compute, store, self._info.n_embd, advance)

    def _compute(self, rows: list[Row], advance: Advance, wanted: list[int]) -> Computed:
        parts: dict[int, dict[int, tuple[Vectors, int]]] = collections.defaultdict(dict)

        def windows() -> Iterator[Window]:
            for position, row in enumerate(wanted):
                interrupts.check()
                for order, ids in enumerate(self._windows(*rows[row])):
                    yield Window(position, [*self._opening, *ids, *self._closing], order)

        def receive(batch: list[Window], logits: Vectors) -> None:
            for window, each in zip(batch, self._log_probabilities(logits), strict=True):
                parts[window.row][window.order] = each, len(window.ids)
            advance(sum(window.order == 0 for window in batch))

        with self._runner.loop.locked(), self._runner.engine.encoder() as encoder:
            batches = EncoderBatches(self._runner.loop, encoder, "cls")
        batches.run(windows(), receive)
        advance(len(wanted) - len(parts))
        scores = np.full((len(wanted), self._info.n_embd), np.nan, np.float32)
        for position, found in parts.items():
            each, lengths = zip(*(found[order] for order in sorted(found)), strict=True)
            scores[position] = each[0] if len(each) == 1 else self._merged(np.array(each), list(lengths))
        return scores, {}

    def _log_probabilities(self, logits: Vectors) -> Vectors:
        total = np.logaddexp(0, logits) if self._info.is_multi_label else np.logaddexp.reduce(logits, 1, keepdims=True)
        return np.asarray(logits - total)

    def _spans(self, ids: list[int], size: int, longest: int, stride: int) -> Iterable[tuple[int, int]]:
        """A text or a sentence of up to `longest` tokens stays whole."""
        if len(ids) <= longest:
            return [(0, len(ids))]
        return spans(sentence_ends(ids, self._tokenizer.piece), size, longest, stride)


class _TextScorer(_Scorer):
    """A long text has the mean of its windows' probabilities, each weighted by its length."""

    def _windows(self, *row: str) -> Iterator[list[int]]:
        ids = self._ids(row[0])
        for start, stop in self._spans(ids, self._room, self._room, self._room // 2):
            yield ids[start:stop]
            if stop == len(ids):
                return

    def _merged(self, scores: Vectors, lengths: list[int]) -> Vectors:
        shares = np.array(lengths)[:, None] / sum(lengths)
        return np.asarray(np.logaddexp.reduce(scores + np.log(shares)))


class _ClaimScorer(_Scorer):
    """A long text has the scores of the window that supports the claim best."""

    def __init__(self, runner: Runner) -> None:
        super().__init__(runner)
        self.order = nli_order(self._info.labels) or []

    def _windows(self, *row: str) -> Iterator[list[int]]:
        text, claim = map(self._ids, row)
        room = self._room - len(self._between) - len(claim)
        if room < min(len(text), self._room // 4):
            return
        size = min(room, max(_PREMISE, 2 * len(claim)))  # A long claim needs more text to support it.
        # The model heeds a window's first sentence most, so nearly every sentence begins one.
        for start, stop in self._spans(text, size, min(room, 2 * size), size // 4):
            yield [*text[start:stop], *self._between, *claim]

    def _merged(self, scores: Vectors, lengths: list[int]) -> Vectors:
        return np.asarray(scores[scores[:, self.order[0]].argmax()])
