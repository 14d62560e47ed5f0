"""Finding the names in texts of any length with a token classifier."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple, cast

import numpy as np
import regex

from jupyter_llm.common import interrupts
from jupyter_llm.common.reporting import Advance, IntoOneBar, reporter, reporting_to
from jupyter_llm.decoding.sampling import log_softmax
from jupyter_llm.engines.json_vocabulary import JsonVocabulary
from jupyter_llm.runtime.embedding import check_head, encode
from jupyter_llm.runtime.runner import Runner
from jupyter_llm.settings.declared import EmbedOptions
from jupyter_llm.store.formats.heads import Tagger

# Taggers are trained on sentences, and miss more names in a longer window.
_WINDOW, _OVERLAP = 128, 32
_TEXTS_AT_ONCE = 1024
# It is below one half, since a missed name does more harm than a word that is hidden for nothing.
_MIN_NAME_PROB = 0.3
_LONGEST_WORD = 30
_NO_WORD = "\U00013000"  # It is a hieroglyph, for which a vocabulary has only its unknown token.
_SURROGATE = regex.compile(r"\p{Cs}")


class Entity(NamedTuple):
    start: int
    end: int
    tag: str
    """The label without its B- or I- prefix, such as "PER"."""


class Tagged(NamedTuple):
    entities: list[Entity]
    is_unread: bool
    """Whether the model has no tokens for most of some part of the text."""


class _Window(NamedTuple):
    row: int
    start: int
    text: str


def tag(runner: Runner, texts: list[str]) -> list[Tagged]:
    check_head(runner, Tagger)
    vocabulary = cast(JsonVocabulary, runner.engine.vocabulary)  # Only ONNX runs a tagger, and this is its vocabulary.
    results: list[Tagged] = []
    with reporter().progress("Finding names", len(texts), "text") as advance:
        for first in range(0, len(texts), _TEXTS_AT_ONCE):
            some = texts[first : first + _TEXTS_AT_ONCE]
            with runner.tokenizing():
                windows = [each for row, text in enumerate(some) for each in _windows(runner, vocabulary, row, text)]
            share = len(some) / max(1, len(windows))
            with reporting_to(IntoOneBar(reporter(), _InWholeSteps(advance, share))):
                results += _tag_windows(runner, vocabulary, windows, len(some))
    return results


def usual_forms(runner: Runner, words: Iterable[str]) -> dict[str, str]:
    """Each lower-case word as it is most often written. A word that the vocabulary lacks gets a capital.

    A vocabulary lists its tokens from the commonest down, so "Maria" is before "maria", and "the" before "The".
    """
    check_head(runner, Tagger)
    usual, unknown = {}, _ids(runner, _NO_WORD)
    for word in words:
        forms = (word, word.capitalize(), word.upper())
        ids = {form: _ids(runner, form) for form in forms} if len(word) <= _LONGEST_WORD else {}
        whole = [form for form in ids if len(ids[form]) == 1 and ids[form] != unknown]
        usual[word] = min(whole, key=ids.__getitem__, default=word.capitalize())
    return usual


def _ids(runner: Runner, word: str) -> list[int]:
    with runner.tokenizing():
        return runner.engine.vocabulary.encode(f" {word}")


class _InWholeSteps:
    """Turns progress in windows into progress in whole texts."""

    def __init__(self, advance: Advance, share: float) -> None:
        self._advance, self._share, self._windows = advance, share, 0

    def __call__(self, count: int) -> None:
        self._advance(round((self._windows + count) * self._share) - round(self._windows * self._share))
        self._windows += count


def _windows(runner: Runner, vocabulary: JsonVocabulary, row: int, text: str) -> Iterator[_Window]:
    """Windows overlap, so that each name is whole in one. Unsafe characters become spaces, which keeps the offsets."""
    interrupts.check()
    text = _SURROGATE.sub(" ", text)
    for control in runner.tokenizer.controls:
        text = text.replace(control, " " * len(control))
    offsets = vocabulary.offsets(text)
    # A window that begins inside a word may take a few more tokens than it had.
    size = min(_WINDOW, max(2, runner.engine.n_ctx * 3 // 4 - 2))
    overlap = min(_OVERLAP, size // 2)
    for first in range(0, max(len(offsets) - overlap, min(1, len(offsets))), size - overlap):
        start, end = offsets[first][0], offsets[min(first + size, len(offsets)) - 1][1]
        yield _Window(row, start, text[start:end])


def _tag_windows(runner: Runner, vocabulary: JsonVocabulary, windows: list[_Window], count: int) -> list[Tagged]:
    options = EmbedOptions(pooling="none", long="error", normalize=False)
    encoded = encode(runner, [window.text for window in windows], options)
    opening, entities = len(vocabulary.frame()[0]), [list[Entity]() for _ in range(count)]
    for window, logits in zip(windows, encoded.vectors, strict=True):
        with runner.tokenizing():
            offsets = vocabulary.offsets(window.text)
        probs = np.exp(log_softmax(logits[opening : opening + len(offsets)]))
        for start, end, name in _entities(window.text, offsets, probs, runner.engine.info.labels):
            entities[window.row].append(Entity(window.start + start, window.start + end, name))
    unread = {windows[position].row for position in encoded.unread}
    return [Tagged(found, row in unread) for row, found in enumerate(entities)]


def _entities(text: str, offsets: list[tuple[int, int]], probs: np.ndarray, tags: tuple[str, ...]) -> list[Entity]:
    """A word has the tag of its first token, which is the only one that the model was trained on."""
    found: list[Entity] = []
    is_name = np.array([tag != "O" for tag in tags])
    last_end, is_open = -1, False
    for (start, end), row in zip(offsets, probs, strict=True):
        continues_word = start == last_end and text[start - 1 : start + 1].isalnum()
        last_end = end
        if not continues_word:
            prefix, _, name = tags[int(np.where(is_name, row, -1).argmax())].rpartition("-")
            goes_on = is_open and found[-1].tag == name and prefix != "B"
            is_open = row[is_name].sum() >= _MIN_NAME_PROB
            if is_open and not goes_on:
                found.append(Entity(start, end, name))
        if is_open:
            found[-1] = found[-1]._replace(end=end)
    return found
