"""Words, in any script. `re` takes a vowel sign for the end of a word, and some scripts have no spaces."""

from collections.abc import Iterator

import regex

_UNSPACED = r"\p{Han}\p{Hiragana}\p{Katakana}ー\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}"
_LETTER = rf"[\w--[{_UNSPACED}]]"
_WORD = regex.compile(rf"[{_UNSPACED}]+|{_LETTER}+(?:['’]{_LETTER}+)*", regex.V1)
_UNSPACED_LETTER = regex.compile(f"[{_UNSPACED}]")
SENTENCE = regex.compile(r"\S.*?(?:[.!?](?=\s)|[。！？]|$)", regex.MULTILINE)
"""A line of a table or a list is one too."""
_PIECE = regex.compile(rf"{_LETTER}+|\X", regex.V1)


def words(text: str) -> list[str]:
    """In a script with no spaces, a whole run of letters counts as one."""
    return _WORD.findall(text)


def find_words(text: str) -> Iterator[regex.Match[str]]:
    return _WORD.finditer(text)


def is_unspaced(word: str) -> bool:
    return bool(_UNSPACED_LETTER.match(word))


def pieces(text: str) -> list[str]:
    """They join to the text. Each is a word, or one other character with its marks."""
    return _PIECE.findall(text)


def is_phrase(text: str) -> bool:
    return " " in text.strip() or any(is_unspaced(word) and len(word) > 1 for word in words(text))
