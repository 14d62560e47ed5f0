"""The words of a column's name or of a value, in a form that plurals, case and accents do not change."""

import os.path
import threading
import unicodedata
from collections.abc import Iterable
from functools import lru_cache

import regex
from rapidfuzz.distance import OSA
from Stemmer import Stemmer

from jupyter_llm.queries.plan import Column
from jupyter_llm.queries.reading.lexicon import SYNONYMS
from jupyter_llm.queries.reading.vocabulary import PHRASES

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


def singular(word: str) -> str:
    return regex.sub("ies$", "y", word).removesuffix("s") if len(word) > 3 else word


def is_plural(word: str) -> bool:
    return word.lower().endswith(("s", "men", "children", "people", "staff")) and not word.lower().endswith(
        ("ss", "us", "is")
    )


def is_participle(word: str) -> bool:
    return word.lower().endswith("ed") and not word.lower().endswith("eed")


def telling_words(column: Column) -> list[str]:
    """Those of its name, less a unit in brackets and such words as the "is" of `is_active`."""
    words = words_of(regex.sub(r"\(.*\)|\[.*\]", "", str(column.name))) or words_of(column.name)
    return [word for word in words if word not in _GLUE] or words


def is_identifier(column: Column) -> bool:
    return not _IDENTIFYING.isdisjoint(words_of(column.name)[-1:])


def entity_of(column: Column) -> list[str]:
    """The words for what an identifier stands for: "order" of `order_id`."""
    return words_of(column.name)[:-1] if is_identifier(column) else []


def is_quantity(column: Column) -> bool:
    return column.kind == "number" and not column.flag and not is_identifier(column) and not holds_years(column)


def holds_years(column: Column) -> bool:
    return (
        column.kind == "number"
        and 1000 <= column.low <= column.high <= 2200
        and has_word(column, ["year", "yr", "season"])
    )


def holds_classes(column: Column) -> bool:
    """Whether its numbers are few enough to be ranks or kinds, and not amounts."""
    return column.is_integer and column.high <= 12


def has_word(column: Column, words: Iterable[str]) -> bool:
    return not set(map(stem, words_of(column.name))).isdisjoint(map(stem, words))


def columns_like(word: str, columns: list[Column]) -> list[Column]:
    """Those whose name has a synonym of the word, or failing that, another form of it."""
    synonyms = [
        each for group in SYNONYMS if stem(word) in map(stem, group) for each in group if stem(each) != stem(word)
    ]
    found = [column for column in columns if has_word(column, synonyms)]
    return found or [column for column in columns if any(_is_form_of(word, own) for own in telling_words(column))]


def is_misspelling(typed: str, known: str) -> bool:
    """One slip apart. Another consonant is no slip, as it makes Iceland of Ireland."""
    if min(len(typed), len(known)) < 5 or typed[0] != known[0] or not (typed + known).isalpha():
        return False
    differing = {letter for pair in zip(typed, known, strict=False) if pair[0] != pair[1] for letter in pair}
    is_slip = len(typed) != len(known) or sorted(typed) == sorted(known) or differing <= set("aeiouy")
    return is_slip and OSA.distance(typed, known, score_cutoff=1) <= 1


def _is_form_of(word: str, own: str) -> bool:
    """As "temperature" is of `temp`, "survivors" of `survived`, and "class" of `pclass`."""
    if stem(word) == stem(own) or own in PHRASES:
        return False
    shared = len(os.path.commonprefix([word, own]))  # noqa: RUF071
    is_abbreviation = 3 <= shared == len(own) <= min(4, len(word) - 3) and not is_participle(word)
    is_derived = shared >= 4 and {word[shared:], own[shared:]} <= {
        "",
        "s",
        "d",
        "e",
        "r",
        "ed",
        "er",
        "or",
        "rs",
        "ers",
        "ors",
        "ing",
        "up",
    }
    return is_abbreviation or is_derived or (len(word) >= 5 and own[1:] == word) or is_misspelling(word, own)


def _folded(word: str) -> str:
    if word.isascii():
        return word.lower()
    return regex.sub(r"(?<=\p{Latin})\p{Mn}", "", unicodedata.normalize("NFKD", word)).casefold()
