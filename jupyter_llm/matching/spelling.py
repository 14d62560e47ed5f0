"""Texts as weighted character trigrams, which see the part numbers and misspellings that vectors do not."""

from collections.abc import Iterable, Iterator
from typing import Any

from jupyter_llm.matching.tokens import LONGEST_READ, Token, tokens_of

Trigrams = Any
"""A SciPy CSR matrix, with a row of unit length for each text, or of zeros for an empty one."""

_WEIGHT_OF_DIGITS = 2


def trigrams_of(texts: Iterable[str]) -> Trigrams:
    """A trigram counts for more the rarer it is among these texts, and if it has a digit."""
    from sklearn.feature_extraction import FeatureHasher
    from sklearn.feature_extraction.text import TfidfTransformer

    hasher = FeatureHasher(2**22, input_type="pair", alternate_sign=False, dtype="float32")
    counts = hasher.transform(map(_trigrams, texts))
    return TfidfTransformer().fit(counts).transform(counts, copy=False).tocsr()


def _trigrams(text: str) -> Iterator[tuple[str, int]]:
    symbols = text[:LONGEST_READ].encode(errors="replace").decode().split()
    for word in list(map(_spelling, tokens_of(text))) or symbols:
        padded = f" {word} "
        for start in range(len(word)):
            trigram = padded[start : start + 3]
            yield trigram, _WEIGHT_OF_DIGITS if any(map(str.isdigit, trigram)) else 1


def _spelling(token: Token) -> str:
    """KX-TG6700 is spelt as KXTG6700, and 0.5 kg as 500 g."""
    if token.unit and token.value is not None:
        return f"{(token.value * token.unit.size).normalize():f}"
    return token.text.replace("-", "")
