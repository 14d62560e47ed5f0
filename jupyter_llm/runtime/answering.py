"""Finding the words that answer a question, in texts of any length, with an extractive model."""

from collections.abc import Iterator
from functools import lru_cache
from typing import NamedTuple, cast

import numpy as np
import regex

from jupyter_llm.common import interrupts
from jupyter_llm.common.reporting import Advance, reporter
from jupyter_llm.common.words import is_unspaced
from jupyter_llm.engines.encoder import Vectors
from jupyter_llm.engines.json_vocabulary import JsonVocabulary
from jupyter_llm.errors import PromptError
from jupyter_llm.runtime.embedding import check_head
from jupyter_llm.runtime.encoder_batches import EncoderBatches, Window
from jupyter_llm.runtime.runner import Runner
from jupyter_llm.runtime.stored_vectors import Computed, VectorStore, compute_rows
from jupyter_llm.runtime.text_windows import sentence_ends, spans
from jupyter_llm.store.formats.heads import QuestionAnswering

ANSWERING_VERSION = 1
"""Raise it with any change that gives other spans or scores for the same question and text."""
_CANDIDATES = 12
_LONGEST_ANSWER = 30
# The models are trained on paragraphs of about this many tokens.
_WINDOW = 256
_SURROGATE = regex.compile(r"\p{Cs}")
_INSIDE_A_WORD = regex.compile(r"[\p{L}\p{M}]{2}|\d\d")
# A pair's candidates are stored as one vector. Places that are not used have an `end` of 0.
_RECORD = np.dtype([("start", "<i4"), ("end", "<i4"), ("score", "<f4"), ("margin", "<f4")])
_WIDTH = _CANDIDATES * len(_RECORD.descr)


class Span(NamedTuple):
    """An answer: `text` is its text's characters from `start` up to `end`."""

    text: str
    start: int
    end: int
    score: float


class Candidate(NamedTuple):
    start: int
    end: int
    score: float
    """The probability of its start times that of its end, within its window."""
    margin: float
    """Its log-odds against there being no answer in its window."""


class _Tokens(NamedTuple):
    ids: list[int]
    offsets: np.ndarray
    is_edge: np.ndarray
    """For each token, whether an answer may start there, and whether one may end there."""
    sentence_ends: list[int]


def answer(runner: Runner, question: str, texts: list[str]) -> list[Span | None]:
    if not isinstance(question, str) or not question.strip():
        raise PromptError(f'The question is one text, such as "Who wrote it?", and not {question!r:.60}.')
    found = candidates(runner, [question] * len(texts), texts, cache=False)
    is_read = [runner.can_read(question) and runner.can_read(text) for text in texts]
    if not all(is_read):
        reporter().notice(
            f"This model has no tokens for most of {is_read.count(False):,} of {len(texts):,} texts, or of the "
            f"question, so they get no answer. The first is at position {is_read.index(False)}. "
            "Load a multilingual model."
        )
    best = (
        each[0] if each and each[0].margin > 0 and read else None for each, read in zip(found, is_read, strict=True)
    )
    return [
        span and Span(text[span.start : span.end], span.start, span.end, span.score)
        for text, span in zip(texts, best, strict=True)
    ]


def candidates(runner: Runner, questions: list[str], texts: list[str], cache: bool) -> list[list[Candidate]]:
    check_head(runner, QuestionAnswering)
    pairs, reader = list(zip(questions, texts, strict=True)), _Reader(runner)
    store = VectorStore(runner, ANSWERING_VERSION, QuestionAnswering.kind, _WIDTH) if cache else None
    with reporter().progress("Reading", len(pairs), "question") as advance:
        found = compute_rows(pairs, reader.read, store, _WIDTH, advance).view(_RECORD)
    return [[Candidate(*each) for each in records[records["end"] > 0].tolist()] for records in found]


class _Reader:
    def __init__(self, runner: Runner) -> None:
        self._runner = runner
        self._vocabulary = cast(JsonVocabulary, runner.engine.vocabulary)  # Only ONNX runs this head.
        with runner.tokenizing():
            self._opening, self._closing = self._vocabulary.frame()
            self._between = self._vocabulary.between_a_pair()
        self._room = runner.engine.n_ctx - len(self._opening) - len(self._between) - len(self._closing)
        self._tokens = lru_cache(64)(self._tokenize)

    def read(self, pairs: list[tuple[str, str]], advance: Advance, wanted: list[int]) -> Computed:
        best: list[list[Candidate]] = [[] for _ in wanted]
        waiting: dict[tuple[int, int], tuple[np.ndarray, np.ndarray]] = {}

        def windows() -> Iterator[Window]:
            for row, (question, text) in enumerate(pairs[each] for each in wanted):
                interrupts.check()
                asked, tokens = self._tokens(question).ids, self._tokens(text)
                advance(not tokens.ids)
                for order, part in enumerate(self._parts(tokens, len(asked))):
                    waiting[row, order] = tokens.offsets[part], tokens.is_edge[part]
                    yield Window(
                        row, [*self._opening, *asked, *self._between, *tokens.ids[part], *self._closing], order
                    )

        def receive(batch: list[Window], logits: Vectors) -> None:
            for window, each in zip(batch, logits, strict=True):
                offsets, is_edge = waiting.pop((window.row, window.order))
                of_text = each[: len(each) - len(self._closing)][-len(offsets) :]
                best[window.row] = _best_of([*best[window.row], *_in_window(each[0], of_text, offsets, is_edge)])
            advance(sum(window.order == 0 for window in batch))

        with self._runner.loop.locked(), self._runner.engine.encoder() as encoder:
            batches = EncoderBatches(self._runner.loop, encoder, "none")
        batches.run(windows(), receive)
        records = np.zeros((len(wanted), _CANDIDATES), _RECORD)
        for row, found in enumerate(best):
            records[row, : len(found)] = np.array(list(map(tuple, found)), _RECORD)
        return records.view("<f4"), {}

    def _tokenize(self, text: str) -> _Tokens:
        """Unsafe characters become spaces, which keeps the offsets."""
        text = _SURROGATE.sub(" ", text)
        for control in self._runner.tokenizer.controls:
            text = text.replace(control, " " * len(control))
        ids, offsets = self._vocabulary.encode_with_offsets(text)
        # Some tokenizers count the space before a word as a part of it.
        offsets = [(end - len(text[start:end].lstrip()), end) for start, end in offsets]
        is_edge = [[start < end and _parts_words(text, at) for at in (start, end)] for start, end in offsets]
        return _Tokens(ids, np.array(offsets), np.array(is_edge), sentence_ends(ids, self._runner.tokenizer.piece))

    def _parts(self, text: _Tokens, asked: int) -> Iterator[slice]:
        """Windows overlap by a third, so that an answer is whole in one of them."""
        room = self._room - asked
        if room < min(len(text.ids), self._room // 4):
            raise PromptError(
                f"The question leaves too little of this model's {self._runner.engine.n_ctx:,} tokens for its text. "
                "Shorten it."
            )
        size = min(room, _WINDOW)
        for start, stop in spans(text.sentence_ends, size, size // 2, size * 2 // 3) if text.ids else ():
            yield slice(start, stop)
            if stop == len(text.ids):
                return


def _parts_words(text: str, position: int) -> bool:
    return not position or is_unspaced(text[position - 1]) or not _INSIDE_A_WORD.match(text, position - 1)


def _in_window(first: Vectors, logits: Vectors, offsets: np.ndarray, is_edge: np.ndarray) -> list[Candidate]:
    """The logits of the input's `first` token stand for no answer."""
    log_total = np.logaddexp(first, np.logaddexp.reduce(logits)).sum()
    of_start, of_end = np.where(is_edge, logits, -np.inf).T
    padded = np.pad(of_end, (0, _LONGEST_ANSWER - 1), constant_values=-np.inf)
    sums = of_start[:, None] + np.lib.stride_tricks.sliding_window_view(padded, _LONGEST_ANSWER)
    starts, extents = np.unravel_index(np.argsort(-sums, axis=None, kind="stable")[:_CANDIDATES], sums.shape)
    return [
        Candidate(offsets[start, 0], offsets[start + extent, 1], np.exp(total - log_total), total - first.sum())
        for start, extent, total in zip(starts, extents, sums[starts, extents], strict=True)
        if np.isfinite(total)
    ]


def _best_of(found: list[Candidate]) -> list[Candidate]:
    """Windows come in any order, and two may give the same span."""
    distinct: dict[tuple[int, int], Candidate] = {}
    for each in sorted(found, key=lambda each: (-each.margin, each)):
        distinct.setdefault(each[:2], each)
    return list(distinct.values())[:_CANDIDATES]
