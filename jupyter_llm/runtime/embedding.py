"""Running an encoder over texts. Each distinct text is encoded once, in a batch of texts of its own length."""

import collections
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from dataclasses import dataclass
from typing import Any

import numpy as np

from jupyter_llm.common import interrupts
from jupyter_llm.common.reporting import BufferedReporter, reporter
from jupyter_llm.engines.encoder import Encoder, Vectors
from jupyter_llm.errors import ModelError, PromptError
from jupyter_llm.prompts.messages import well_formed
from jupyter_llm.prompts.tokenizer import LONGEST_READ
from jupyter_llm.runtime.encoder_batches import EncoderBatches, Receiver, Window
from jupyter_llm.runtime.runner import Runner
from jupyter_llm.settings.declared import EmbedOptions
from jupyter_llm.store.formats.heads import HEADS, Embedding, Head

# Few tokens are longer than this, in any tokenizer.
_CHARACTERS_IN_A_TOKEN = 16
_CHARACTERS_IN_A_WORD = 6


_Making = Callable[[Runner, Encoder, EmbedOptions], "Embedder"]


@dataclass(frozen=True)
class Embedded:
    vectors: Any
    cut: dict[int, str]
    """The positions of the texts that were cut, each with the limit that it met, such as "256 tokens"."""
    unread: set[int]
    """The positions of the texts that the model cannot read, which all get much the same vector."""

    def report(self, total: int) -> None:
        if count := len(self.cut):
            limits = " or ".join(sorted(set(self.cut.values())))
            reporter().notice(
                f"{count:,} of {total:,} texts {'was' if count == 1 else 'were'} cut at this model's limit of "
                f'{limits}. With long="mean" (--long mean) all of a text counts.'
            )
        if count := len(self.unread):
            reporter().notice(
                f"This model has no tokens for most of {count:,} of {total:,} texts, so their vectors say "
                f"little. The first is at position {min(self.unread)}. {UNREAD_ADVICE}"
            )


UNREAD_ADVICE = "Load a model that knows its script, such as minilm-multilingual."


def embed(runner: Runner, texts: list[str], options: EmbedOptions) -> Embedded:
    check_embeds(runner)
    return encode(runner, texts, options)


def unread_rows(runner: Runner, texts: list[str], options: EmbedOptions) -> set[int]:
    """A text that is cut is judged by its start."""
    stop = runner.engine.n_ctx * _CHARACTERS_IN_A_WORD if options.long == "cut" else None
    return {row for row, text in enumerate(texts) if not runner.can_read(text[:stop])}


def check_embeds(runner: Runner) -> None:
    if runner.engine.info.kind in HEADS:  # A chat model can embed too.
        check_head(runner, Embedding)


def check_head(runner: Runner, head: type[Head]) -> None:
    if (kind := runner.engine.info.kind) != head.kind:
        noun = HEADS[kind].noun if kind in HEADS else f"a {kind} model"
        raise ModelError(
            f"{runner.origin.source} is {noun}. This needs a model that {head.job}, such as {head.example}."
        )


def encode(runner: Runner, texts: list[str], options: EmbedOptions, making: _Making | None = None) -> Embedded:
    """What the encoder's head gives for each text. `making` is for a head with its own `Embedder`, as for pairs."""
    with runner.loop.locked(), ExitStack() as opening:
        encoder = opening.enter_context(runner.engine.encoder())
        embedder = (making or Embedder)(runner, encoder, options)
        opened = opening.pop_all()
    try:
        vectors = (embedder.token_vectors if options.pooling == "none" else embedder.vectors)(texts)
        return Embedded(vectors, embedder.cut, unread_rows(runner, texts, options))
    finally:
        with runner.loop.locked_to_free():
            opened.close()


class Embedder:
    """Encodes one call's texts."""

    def __init__(self, runner: Runner, encoder: Encoder, options: EmbedOptions) -> None:
        self._tokenizer, self._width = runner.tokenizer, runner.engine.info.n_embd
        self._encoder, self._options = encoder, options
        recipe, vocabulary = encoder.recipe, runner.engine.vocabulary
        self._batches = EncoderBatches(runner.loop, encoder, options.pooling or recipe.pooling)
        self._prefix = recipe.prefixes.get(options.kind or "default", "")
        self._opening, self._closing = vocabulary.frame()
        self._room = recipe.limit - len(self._opening) - len(self._closing)
        self._most_characters = max(LONGEST_READ, 4 * self._room * _CHARACTERS_IN_A_TOKEN)
        # An empty text is encoded as one token, since a model needs at least one.
        self._blank = [vocabulary.bos_id or vocabulary.eos_id or 0]
        self.cut: dict[int, str] = {}

    def vectors(self, texts: list[str]) -> Vectors:
        result = np.zeros((len(texts), self._width), np.float32)
        firsts = _first_rows(texts)

        parts: list[tuple[int, int, Vectors]] = []

        def add(windows: list[Window], vectors: Vectors) -> None:
            for window, vector in zip(windows, vectors, strict=True):
                if window.share == 1:
                    result[window.row] = vector
                else:
                    parts.append((window.order, window.row, vector * np.float32(window.share)))

        self._compute(texts, firsts, add)
        # They are added in the text's order, since the order of the batches depends on the other texts.
        for _, row, part in sorted(parts, key=lambda each: each[0]):
            result[row] += part
        # This works in slices, since a second array of the full size might not fit in memory.
        for start in range(0, len(texts), 1024):
            result[start : start + 1024] = self._scaled(result[firsts[start : start + 1024]])
        for row in np.flatnonzero(firsts != np.arange(len(texts))).tolist():
            result[row] = result[firsts[row]]
        return result

    def token_vectors(self, texts: list[str]) -> list[Vectors]:
        parts: dict[int, dict[int, Vectors]] = collections.defaultdict(dict)
        firsts = _first_rows(texts)

        def add(windows: list[Window], vectors: Vectors) -> None:
            for window, states in zip(windows, vectors, strict=True):
                parts[window.row][window.order] = self._scaled(states)

        self._compute(texts, firsts, add)
        return [np.concatenate([parts[row][order] for order in sorted(parts[row])]) for row in firsts.tolist()]

    def _compute(self, texts: list[str], firsts: np.ndarray, add: Receiver) -> None:
        rows = np.flatnonzero(firsts == np.arange(len(texts)))
        rows = rows[np.argsort([-len(texts[row]) for row in rows], kind="stable")]
        windows = (window for row in map(int, rows) for window in self._windows(row, texts[row]))
        with (reporter() if len(rows) > 1 else BufferedReporter()).progress("Embedding", len(rows), "text") as advance:

            def receive(batch: list[Window], vectors: Vectors) -> None:
                add(batch, vectors)
                advance(sum(window.order == 0 for window in batch))

            self._batches.run(windows, receive)
        self.cut |= {row: self.cut[firsts[row]] for row in np.flatnonzero(np.isin(firsts, list(self.cut))).tolist()}

    def _windows(self, row: int, text: str) -> Iterator[Window]:
        interrupts.check()
        room, most = self._room, self._most_characters
        if self._options.long == "mean":
            ids, is_whole = self._tokenizer.encode_in_parts(self._cased(self._prefix + well_formed(text))), True
        else:
            ids, is_whole = self._start_of(self._prefix + well_formed(text[:most])), len(text) <= most
        if len(ids) <= room and is_whole:
            yield Window(row, self._framed(ids) or self._blank)
        elif self._options.long == "error":
            limit = f"{room:,} tokens" if len(ids) > room else f"{most:,} characters"
            raise PromptError(f'The text at position {row} is longer than {limit}. Split it, or use long="mean".')
        elif self._options.long == "cut":
            self.cut[row] = f"{self._encoder.recipe.limit:,} tokens" if len(ids) > room else f"{most:,} characters"
            yield Window(row, self._framed(ids[:room]) or self._blank)
        else:
            lead = self._ids(self._prefix.rstrip())[: room // 2]
            body = ids[len(lead) :]
            # The windows are of equal size, since a last one of a few tokens would give a poor vector.
            size = -(-len(body) // -(-len(body) // (room - len(lead))))
            for order, start in enumerate(range(0, len(body), size)):
                part = body[start : start + size]
                yield Window(row, self._framed(lead + part), order, len(part) / len(body))

    def _start_of(self, text: str) -> list[int]:
        """Enough ids to fill the room, without reading the whole of a huge text."""
        size = self._room * _CHARACTERS_IN_A_TOKEN
        while len(ids := self._ids(text[:size])) < 2 * self._room and size < len(text):
            size *= 4
        return ids

    def _ids(self, text: str) -> list[int]:
        return self._tokenizer.encode(self._tokenizer.cut(self._cased(text)))

    def _cased(self, text: str) -> str:
        return text.lower() if self._encoder.recipe.lowercase else text

    def _framed(self, ids: list[int]) -> list[int]:
        return [*self._opening, *ids, *self._closing]

    def _scaled(self, vectors: Vectors) -> Vectors:
        return unit_length(vectors) if self._options.normalize or self._encoder.recipe.normalized else vectors


def unit_length(vectors: Vectors) -> Vectors:
    return np.asarray(vectors / np.maximum(np.linalg.norm(vectors, axis=-1, keepdims=True), 1e-12), np.float32)


def _first_rows(texts: list[str]) -> np.ndarray:
    """For each text, the position of its first occurrence."""
    first: dict[str, int] = {}
    return np.fromiter((first.setdefault(text, row) for row, text in enumerate(texts)), np.int64, len(texts))
