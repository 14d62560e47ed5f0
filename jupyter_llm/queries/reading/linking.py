"""Schema linking: which words of a question name the table's columns and values."""

from collections import defaultdict
from collections.abc import Callable, Iterator

import regex

from jupyter_llm.queries.plan import Column
from jupyter_llm.queries.reading.ambiguities import is_meant, settle
from jupyter_llm.queries.reading.literals import QUOTED, Period, literals_in
from jupyter_llm.queries.reading.names import WORD, entity_of, is_misspelling, singular, stem, telling_words, words_of
from jupyter_llm.queries.reading.near_matches import link_other_words
from jupyter_llm.queries.reading.question import Mention, Question
from jupyter_llm.queries.reading.vocabulary import PHRASES

_MOST_WORDS = 8
_LONGEST_VALUE = 80
_CONTRACTION = regex.compile(r"\b\w+n['’]t\b|\b(?:cannot|dont|doesnt|didnt|isnt|arent|wasnt|werent|hasnt|havent)\b")
_CLITIC = regex.compile(r"(?<=\w['’])(?:s|d|m|ll)\b")
_ANY_WORD = regex.compile(r"[^\W_]+(?:_[^\W_]+)*|[^\w\s\p{P}$€£¥`]")
_JOINING_HYPHEN = regex.compile(r"-(?![$€£]?\d| )")

Matches = dict[Column, list[str]]
"""The columns that a spelling names, or the values that it matches in each."""


def link(text: str, columns: list[Column]) -> Question:
    """The longest match wins, and among equals the one that is listed first."""
    lowered = "".join(letter if len(letter.lower()) > 1 else letter.lower() for letter in text)
    exact = list(_exact(lowered, columns))
    has_dates = any(column.kind == "date" for column in columns)
    candidates = [
        *(Mention("filler", *found.span()) for found in _CLITIC.finditer(lowered)),
        *(each for each in exact if is_meant(each, text, exact)),
        *(each for each in literals_in(lowered) if has_dates or not _is_part_of_a_year(each)),
        *(Mention("not", *found.span()) for found in _CONTRACTION.finditer(lowered)),
        *_vocabulary(lowered),
        *(each for each in _inflected(text, columns) if is_meant(each, text, exact)),
        *(Mention("word", *found.span("text"), "quoted") for found in regex.finditer(QUOTED, text)),
        *(Mention("word", *found.span()) for found in _ANY_WORD.finditer(text)),
    ]
    chosen: list[Mention] = []
    for mention in sorted(candidates, key=lambda each: each.start - each.end):
        if all(mention.end <= other.start or other.end <= mention.start for other in chosen):
            mention.text = text[mention.start : mention.end]
            chosen.append(mention)
    mentions = [
        each
        for each in chosen
        if each.kind != "filler" and not (each.kind == "to" and _JOINING_HYPHEN.match(text, each.start))
    ]
    question = Question(text, sorted(mentions, key=lambda each: each.start), columns)
    link_other_words(question)
    settle(question, exact)
    return question


def _is_part_of_a_year(mention: Mention) -> bool:
    """With no dates in the table, "May 2024" is a month and a year, which may each have a column."""
    period = mention.meaning
    return isinstance(period, Period) and bool(period.year) and period.years == 1 and not period.day


def _vocabulary(lowered: str) -> Iterator[Mention]:
    for phrase, (kind, meaning) in PHRASES.items():
        if phrase.split()[0] in lowered:
            opening, closing = (edge * phrase[at].isalpha() for at, edge in ((0, r"(?<!\w)"), (-1, r"(?!\w)")))
            for found in regex.finditer(opening + "[ -]".join(map(regex.escape, phrase.split())) + closing, lowered):
                yield Mention(kind, *found.span(), meaning)


def _exact(lowered: str, columns: list[Column]) -> Iterator[Mention]:
    """Names and values as they are spelt, signs and all, in any case."""
    for kind, spellings in _spellings(columns, lambda spelt: " ".join(spelt.lower().split())):
        for spelling in (each for each in spellings if each and each in lowered):
            for found in regex.finditer(rf"(?<!\w|\w['’]|\d[.,]){regex.escape(spelling)}(?!\w|[.,]\d)", lowered):
                yield _mention(kind, found.span(), spellings[spelling])


def _inflected(text: str, columns: list[Column]) -> Iterator[Mention]:
    """Names and values with other spacing or endings, and then with a slip of spelling."""
    words = [each.span() for each in WORD.finditer(text)]
    spans = [(start, end) for at, (start, _) in enumerate(words) for _, end in words[at : at + _MOST_WORDS]]
    keys = {span: key for span in spans if not (key := _squashed(text[slice(*span)])).isdigit() and key not in PHRASES}
    short_names: dict[str, Matches] = defaultdict(dict)
    for column in columns:
        for short_name in filter(None, (telling_words(column), entity_of(column))):
            short_names["".join(short_name)][column] = []
    names, values = _spellings(columns, _squashed)
    tables = [names, ("column", short_names), values]
    initials = {key[0] for key in keys.values() if key}
    for form in (str, singular, stem):
        for kind, spellings in tables:
            forms = {form(key): matches for key, matches in spellings.items() if key[:1] in initials}
            yield from (_mention(kind, span, forms[form(key)]) for span, key in keys.items() if form(key) in forms)
    # A short word at either end is no slip, though "a" before "pple" would pass for one.
    keys = {span: key for span, key in keys.items() if min(map(len, text[slice(*span)].split())) > 2}
    for kind, spellings in tables:
        for span, key in keys.items():
            near = [each for each in spellings if each[:1] == key[:1] and is_misspelling(singular(key), singular(each))]
            if len(near) == 1:
                yield _mention(kind, span, spellings[near[0]], is_near=True)


def _squashed(text: str) -> str:
    return "".join(words_of(text))


def _spellings(columns: list[Column], key_of: Callable[[str], str]) -> list[tuple[str, dict[str, Matches]]]:
    names: dict[str, Matches] = defaultdict(dict)
    values: dict[str, Matches] = defaultdict(lambda: defaultdict(list))
    for column in columns:
        names[key_of(str(column.name))][column] = []
        for value in column.values if column.flag is None else ():
            if len(value) <= _LONGEST_VALUE:
                values[key_of(value)][column].append(value)
    return [("column", names), ("value", values)]


def _mention(kind: str, span: tuple[int, int], matches: Matches, is_near: bool = False) -> Mention:
    return Mention(kind, *span, dict(matches) if kind == "value" else None, tuple(matches), is_near)
