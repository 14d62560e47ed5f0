"""A GGUF file's tokenizer."""

import ctypes
import re
from itertools import pairwise
from typing import Any

from tokenizers import Tokenizer

from jupyter_llm.engines.json_vocabulary import around, frame_of
from jupyter_llm.engines.llamacpp.runtime import native
from jupyter_llm.engines.vocabulary import Vocabulary
from jupyter_llm.errors import PromptError
from jupyter_llm.store.formats.gguf_header import GgufHeader

_NORMAL, _BYTE = 1, 6
_SPECIAL = native.LLAMA_TOKEN_ATTR_CONTROL | native.LLAMA_TOKEN_ATTR_UNKNOWN
# Some pre-tokenizers use std::regex, which recurses for each character of a match and overflows the stack.
_LONG_RUN = re.compile(r"(?<!\S)\S{2000,}|(?<!\s)\s{2000,}")
_RUN_PIECE = 1000


class GgufVocabulary(Vocabulary):
    def __init__(self, model: Any, header: GgufHeader) -> None:
        self._vocab = vocab = native.llama_model_get_vocab(model)
        self.size = native.llama_vocab_n_tokens(vocab)
        bos, eos = native.llama_vocab_bos(vocab), native.llama_vocab_eos(vocab)
        self.bos_id = bos if 0 <= bos < self.size else None
        self.eos_id = eos if 0 <= eos < self.size else None
        self.adds_bos = native.llama_vocab_get_add_bos(vocab) and self.bos_id is not None
        self.chat_template = header.metadata.get("tokenizer.chat_template")
        texts = header.metadata["tokenizer.ggml.tokens"]
        kinds = header.metadata.get("tokenizer.ggml.token_type") or [_NORMAL] * self.size
        # llama.cpp corrects some tokens' kinds by their text, so it has the last word on the likely ones.
        likely = {id_ for id_, kind in enumerate(kinds[: self.size]) if kind != _NORMAL or b"<" in texts[id_]}
        likely.update(id_ for key, id_ in header.metadata.items() if key.endswith("_token_id"))
        attributes = {id_: native.llama_vocab_get_attr(vocab, id_) for id_ in likely if id_ in range(self.size)}
        self.end_ids = frozenset(id_ for id_ in attributes if native.llama_vocab_is_eog(vocab, id_))
        self.added = {
            texts[id_].decode(errors="replace"): bool(attribute & _SPECIAL) or id_ in self.end_ids
            for id_, attribute in attributes.items()
            if attribute & (_SPECIAL | native.LLAMA_TOKEN_ATTR_USER_DEFINED)
        }
        self._is_bpe = native.llama_vocab_type(vocab) == native.LLAMA_VOCAB_TYPE_BPE
        is_spm = native.llama_vocab_type(vocab) == native.LLAMA_VOCAB_TYPE_SPM
        self._only_characters = set(texts) if is_spm and kinds.count(_BYTE) < 256 else None
        # The makers' own tokenizer, in files that carry it because llama.cpp's would differ.
        self._original = _read_tokenizer(header.metadata.get("tokenizer.huggingface.json"))

    def encode(self, text: str) -> list[int]:
        if self._original is not None:
            return list(self._original.encode(text, add_special_tokens=False).ids)
        self._check_characters(text)
        parts = (text[start:stop] for start, stop in pairwise([0, *self._cuts(text), len(text)]))
        return [id_ for part in parts for id_ in self._encode(part.encode())]

    def frame(self) -> tuple[list[int], list[int]]:
        if self._original is not None:
            return frame_of(self._original)
        return around(self._encode(b"a"), self._encode(b"a", framed=True))

    def piece(self, token: int) -> bytes:
        if not 0 <= token < self.size:
            raise ValueError(f"token ids run from 0 to {self.size - 1}")
        length = -native.llama_token_to_piece(self._vocab, token, None, 0, 0, True)
        buffer = ctypes.create_string_buffer(length)
        native.llama_token_to_piece(self._vocab, token, buffer, length, 0, True)
        return buffer.raw

    def _encode(self, data: bytes, framed: bool = False) -> list[int]:
        room = len(data) + 8
        while True:
            ids = (native.llama_token * room)()
            count = native.llama_tokenize(self._vocab, data, len(data), ids, room, framed, True)
            if count >= 0:
                return list(ids[:count])
            room = -count

    def _cuts(self, text: str) -> list[int]:
        """Places to split the text so that no run is long enough to overflow the stack."""
        cuts = []
        for run in _LONG_RUN.finditer(text) if self._is_bpe else ():
            for cut in range(run.start() + _RUN_PIECE, run.end(), _RUN_PIECE):
                # A control token must stay whole, so a cut that falls inside one moves to its start.
                starts = (text.find(token, max(0, cut - len(token) + 1), cut + len(token) - 1) for token in self.added)
                cuts.append(min((start for start in starts if start >= 0), default=cut))
        return cuts

    def _check_characters(self, text: str) -> None:
        """SentencePiece with no byte tokens throws through the C interface on a character that it lacks."""
        for character in set(text.replace(" ", "▁")) if self._only_characters else ():
            if character.encode() not in (self._only_characters or ()):
                raise PromptError(f"This model has no token for {character!r}. Take it out of the prompt.")


def _read_tokenizer(spec: object) -> Tokenizer | None:
    try:
        return Tokenizer.from_str(spec) if isinstance(spec, str) else None
    except Exception:  # tokenizers raises nothing narrower, and llama.cpp needs none of it.
        return None
