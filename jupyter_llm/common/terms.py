"""A text's terms, as keyword search counts them."""

import unicodedata
from collections.abc import Callable
from functools import cache, partial
from itertools import chain, pairwise

import regex

from jupyter_llm.common.words import is_unspaced, words

_ACCENTS = regex.compile(r"(?<=\p{Latin})\p{Mn}+")
_JOINED = regex.compile(r"(?<![0-9a-z])[0-9a-z]++(?:[-‐‑–_/.][0-9a-z]++)+")
_SEPARATORS = regex.compile(r"[^0-9a-z]")
# A footnote's mark or a power is no part of the word or number before it.
_RAISED = regex.compile(r"[⁰¹²³⁴⁵⁶⁷⁸⁹]+")
_DIGIT = regex.compile(r"[0-9]")
_KOREAN = regex.compile(r"\p{Hangul}")
_SHORTEST_CODE = 5


class Analyzer:
    """For one thread, as its stemmer is."""

    def __init__(self) -> None:
        from Stemmer import Stemmer

        # Most chunks come again and again, which makes this several times as fast.
        self._of_chunk = cache(partial(_terms_of, Stemmer("english", 0).stemWord))

    def terms(self, text: str) -> list[str]:
        """A code such as INV-2024-0173 counts as a whole, and by its parts."""
        return list(chain.from_iterable(map(self._of_chunk, text.split())))

    def telling_terms(self, query: str) -> list[str]:
        """Without the commonest English words, unless there are no others."""
        terms = self.terms(query)
        return [term for term in terms if term not in stop_terms()] or terms


def _terms_of(stem: Callable[[str], str], chunk: str) -> list[str]:
    text, terms = _folded(chunk if chunk.isascii() else _RAISED.sub(r" \g<0>", chunk)), []
    for word in words(text.replace("_", " ")):
        # With no spaces to go by, or with Korean's endings, each letter and each pair is a term.
        if is_unspaced(word) or _KOREAN.match(word):
            letters = regex.findall(r"\X", word)
            terms += [*letters, *map("".join, pairwise(letters))]
        else:
            terms.append(word if _DIGIT.search(word) else stem(word.replace("’", "'")))
    return terms + [_SEPARATORS.sub("", code) for code in _JOINED.findall(text) if _DIGIT.search(code)]


def is_code(term: str) -> bool:
    return len(term) >= _SHORTEST_CODE and bool(_DIGIT.search(term))


def _folded(text: str) -> str:
    return text.lower() if text.isascii() else _ACCENTS.sub("", unicodedata.normalize("NFKD", text).casefold())


@cache
def stop_terms() -> frozenset[str]:
    from bm25s.stopwords import STOPWORDS_EN_PLUS

    return frozenset(Analyzer().terms(" ".join(STOPWORDS_EN_PLUS)))
