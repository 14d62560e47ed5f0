"""Telling from a model's vocabulary whether it can read a text's script.

Unknown tokens do not show it: an English model spells Russian letter by letter, or byte by byte, and learns nothing
from that. A model that was trained on a script has tokens for its words.
"""

import collections
import re
import unicodedata
from functools import cache, cached_property

from jupyter_llm.engines.vocabulary import Vocabulary

# English vocabularies have up to 30 words and 350 letters of another script. Multilingual ones have 200 words or more.
# Letters count too, since some vocabularies give each Chinese character a token and have no longer ones.
_FEWEST_WORDS, _FEWEST_LETTERS = 100, 1000
# A word in a script with no spaces has about so many wide letters, as in Chinese, or narrow ones, as in Thai.
_WIDE_IN_A_WORD, _NARROW_IN_A_WORD = 3, 10
_SAMPLES, _SAMPLE_SIZE = 20, 1000
_WORD = re.compile(r"[^\W\d_\x00-\u024f]+")
_WRITTEN_WITH_HAN = ("HIRAGANA", "KATAKANA", "KATAKANA-HIRAGANA", "IDEOGRAPHIC")
_KNOWN, _KNOWN_WIDE, _FOREIGN, _FOREIGN_WIDE, _UNKNOWN_SYMBOL, _DIGIT = "kKfF?0"


class Scripts:
    def __init__(self, vocabulary: Vocabulary) -> None:
        self._vocabulary = vocabulary
        self._classes: dict[int, str] = {}

    def can_read(self, text: str) -> bool:
        """False if most of its words are in a script that the model lacks, or if it has only unknown symbols."""
        text = _sample_of(text)
        self._classes |= {ord(each): self._class_of(each) for each in set(text) if ord(each) not in self._classes}
        classes = text.translate(self._classes)
        if _FOREIGN not in classes.lower():
            return _UNKNOWN_SYMBOL not in classes or _KNOWN in classes.lower() or _DIGIT in classes
        known = foreign = 0.0
        for word in classes.split():
            if _KNOWN in word.lower():
                known += max(1, word.count(_KNOWN_WIDE) / _WIDE_IN_A_WORD)
            wide, narrow = word.count(_FOREIGN_WIDE), word.count(_FOREIGN)
            is_symbol, is_code = (wide, narrow) == (0, 1), word.count(_DIGIT) >= wide + narrow
            if not is_symbol and not is_code:
                foreign += max(1, wide / _WIDE_IN_A_WORD + narrow / _NARROW_IN_A_WORD)
        return foreign <= known

    def _class_of(self, character: str) -> str:
        if character.isspace():
            return " "
        if character.isdigit():
            return _DIGIT
        if character.isascii() or unicodedata.category(character)[0] not in "LS":
            return _KNOWN if character.isalpha() else ""
        # The tokenizer may change it, as from a full-width letter to a plain one.
        pieces = b"".join(map(self._vocabulary.piece, self._vocabulary.encode(character)))
        spelt = pieces.decode(errors="ignore").strip().lower()
        is_unknown = not spelt or "[unk]" in spelt or "<unk>" in spelt
        if not character.isalpha():
            return _UNKNOWN_SYMBOL if is_unknown else ""
        is_known = not is_unknown and (_script_of(spelt[0]) == "LATIN" or _script_of(spelt[0]) in self._known_scripts)
        if unicodedata.east_asian_width(character) == "W":
            return _KNOWN_WIDE if is_known else _FOREIGN_WIDE
        return _KNOWN if is_known else _FOREIGN

    @cached_property
    def _known_scripts(self) -> set[str]:
        pieces = b" ".join(map(self._vocabulary.piece, range(self._vocabulary.size))).decode(errors="replace")
        runs = set(_WORD.findall(pieces))
        words = collections.Counter(_script_of(run[0]) for run in runs if len(run) > 1)
        letters = collections.Counter(map(_script_of, set("".join(runs))))
        return {script for script in letters if words[script] >= _FEWEST_WORDS or letters[script] >= _FEWEST_LETTERS}


@cache
def _script_of(letter: str) -> str:
    """The first word of its Unicode name."""
    script = unicodedata.name(letter, "").removeprefix("HALFWIDTH ").removeprefix("FULLWIDTH ").partition(" ")[0]
    return "CJK" if script in _WRITTEN_WITH_HAN else script


def _sample_of(text: str) -> str:
    """A huge text is judged by parts from all over it."""
    if len(text) <= _SAMPLES * _SAMPLE_SIZE:
        return text
    return " ".join(text[start : start + _SAMPLE_SIZE] for start in range(0, len(text), len(text) // _SAMPLES))
