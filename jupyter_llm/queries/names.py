"""The words of a column's name or of a value, in a form that plurals, case and accents do not change."""

import threading
import unicodedata
from collections.abc import Iterable
from functools import lru_cache

import regex
from rapidfuzz.distance import OSA
from Stemmer import Stemmer

from jupyter_llm.queries.plan import Column
from jupyter_llm.queries.vocabulary import SYNONYMS

WORD = regex.compile(r"\p{Lu}{2,}s\b|\p{Lu}+(?!\p{Ll})\p{M}*|\p{Lu}?[\p{Ll}\p{M}]+|[\p{L}\p{M}]+|\d+")
"""It parts `orderDate`, `order_date` and `q1` too."""
_IDENTIFYING = frozenset({"id", "name", "no", "number", "code", "key", "title"})
_GLUE = frozenset({"is", "has", "was", "flag", "of", "on", "at", "in", "the", "num"})
_stemmer, _stemming = Stemmer("english"), threading.Lock()


def words_of(name: object) -> list[str]:
    return [_folded(word) for word in WORD.findall(str(name))]


@lru_cache(maxsize=4096)
def stem(word: str) -> str:
    with _stemming:
        return str(_stemmer.stemWord(word))


def telling_words(column: Column) -> list[str]:
    """Those of its name, less a unit in brackets and such words as the "is" of `is_active`."""
    words = words_of(regex.sub(r"\(.*\)|\[.*\]", "", str(column.name))) or words_of(column.name)
    return [word for word in words if word not in _GLUE] or words


def is_identifier(column: Column) -> bool:
    return not _IDENTIFYING.isdisjoint(words_of(column.name)[-1:])


def entity_of(column: Column) -> list[str]:
    """The words for what an identifier stands for: "order" of `order_id`."""
    return words_of(column.name)[:-1] if is_identifier(column) else []


def has_word(column: Column, words: Iterable[str]) -> bool:
    return not set(map(stem, words_of(column.name))).isdisjoint(map(stem, words))


def columns_for(word: str, columns: Iterable[Column]) -> list[Column]:
    """Those that have the word in their name, or failing that a synonym."""
    columns = list(columns)
    synonyms = [each for group in SYNONYMS if stem(word) in map(stem, group) for each in group]
    return [each for each in columns if has_word(each, [word])] or [
        each for each in columns if has_word(each, synonyms)
    ]


def holds_years(column: Column) -> bool:
    return (
        column.kind == "number"
        and column.low >= 1000
        and column.high <= 2200
        and has_word(column, ["year", "yr", "season"])
    )


def is_plural(word: str) -> bool:
    return word.endswith(("s", "men", "children")) and not word.endswith(("ss", "us", "is"))


def is_misspelling(typed: str, known: str) -> bool:
    """One slip apart. Another consonant is no slip, as it makes Iceland of Ireland."""
    if min(len(typed), len(known)) < 5 or typed[0] != known[0] or not (typed + known).isalpha():
        return False
    differing = {letter for pair in zip(typed, known, strict=False) if pair[0] != pair[1] for letter in pair}
    is_slip = len(typed) != len(known) or sorted(typed) == sorted(known) or differing <= set("aeiouy")
    return is_slip and OSA.distance(typed, known, score_cutoff=1) <= 1


def _folded(word: str) -> str:
    return (
        word.lower()
        if word.isascii()
        else regex.sub(r"(?<=\p{Latin})\p{Mn}", "", unicodedata.normalize("NFKD", word)).casefold()
    )
