"""A `tokenizer.json`, through `tokenizers`. GenAI's own tokenizer stops at a NUL and hides token bytes."""

import re

from tokenizers import Tokenizer

from jupyter_llm.engines.vocabulary import Vocabulary
from jupyter_llm.store.formats.tokenizer_files import TokenizerFiles


def _byte_alphabet() -> dict[str, int]:
    """Byte-level BPE spells printable bytes as themselves, and the others as characters from U+0100 on."""
    printable = [*range(0x21, 0x7F), *range(0xA1, 0xAD), *range(0xAE, 0x100)]
    others = [byte for byte in range(256) if byte not in printable]
    return {chr(byte): byte for byte in printable} | {chr(256 + n): byte for n, byte in enumerate(others)}


_BYTE_OF = _byte_alphabet()


class JsonVocabulary(Vocabulary):
    def __init__(self, files: TokenizerFiles, size: int, eos_in_config: object) -> None:
        self._tokenizer = files.tokenizer
        added = self._tokenizer.get_added_tokens_decoder()
        self._added_texts: dict[int, str] = {id_: token.content for id_, token in added.items()}
        self._byte_level = "ByteLevel" in repr(self._tokenizer.decoder)
        self._word_pieces = type(self._tokenizer.model).__name__ == "WordPiece"
        self.size = size
        self.bos_id = files.named_id("bos_token")
        self.eos_id = files.named_id("eos_token")
        self.end_ids = frozenset(files.end_ids(eos_in_config))
        self.adds_bos = files.adds_bos
        self.chat_template = files.chat_template
        self.added = {token.content: token.special for token in added.values()}

    def encode(self, text: str) -> list[int]:
        ids: list[int] = self._tokenizer.encode(text, add_special_tokens=False).ids
        return ids

    def offsets(self, text: str) -> list[tuple[int, int]]:
        """Where each of its tokens starts and ends, in characters."""
        offsets: list[tuple[int, int]] = self._tokenizer.encode(text, add_special_tokens=False).offsets
        return offsets

    def encode_with_offsets(self, text: str) -> tuple[list[int], list[tuple[int, int]]]:
        encoded = self._tokenizer.encode(text, add_special_tokens=False)
        return encoded.ids, encoded.offsets

    def frame(self) -> tuple[list[int], list[int]]:
        return frame_of(self._tokenizer)

    def between_a_pair(self) -> list[int]:
        (opening, closing), size = self.frame(), len(self.encode("a"))
        whole: list[int] = self._tokenizer.encode("a", "a").ids
        return whole[len(opening) + size : len(whole) - len(closing) - size]

    def pair_separator(self) -> int | None:
        """The token after which a pair's token type is 1, or None if both texts have type 0."""
        has_types = any(self._tokenizer.encode("a", "a").type_ids)
        return next(iter(self.between_a_pair()), None) if has_types else None

    def piece(self, token: int) -> bytes:
        if token in self._added_texts:
            text = self._added_texts[token]
            return (text if text.strip("▁") else " " * len(text)).encode()
        # The embedding matrix often has spare rows, which have no text.
        text = self._tokenizer.id_to_token(token) or ""
        if self._byte_level:
            return bytes(map(_BYTE_OF.__getitem__, text)) if _BYTE_OF.keys() >= set(text) else text.encode()
        if self._word_pieces:
            return (text[2:] if text.startswith("##") else f" {text}").encode()
        if re.fullmatch(r"<0x[0-9A-F]{2}>", text):
            return bytes.fromhex(text[3:5])
        return text.replace("▁", " ").encode()


def frame_of(tokenizer: Tokenizer) -> tuple[list[int], list[int]]:
    return around(tokenizer.encode("a", add_special_tokens=False).ids, tokenizer.encode("a").ids)


def around(inner: list[int], whole: list[int]) -> tuple[list[int], list[int]]:
    start = next((start for start in range(1, len(whole)) if whole[start : start + len(inner)] == inner), 0)
    return whole[:start], whole[start + len(inner) :]
