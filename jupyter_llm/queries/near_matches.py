"""Linking the words that are only part of a name or a value, or that mean the same as one."""

from dataclasses import replace

import regex

from jupyter_llm.queries.names import (
    columns_for,
    entity_of,
    has_word,
    is_misspelling,
    is_plural,
    stem,
    telling_words,
    words_of,
)
from jupyter_llm.queries.plan import MONTHS, Column
from jupyter_llm.queries.question import Mention, Question
from jupyter_llm.queries.vocabulary import VALUE_SYNONYMS

_FEW_VALUES = 50
_DATE_WORDS = ("date", "time", "timestamp", "day", "datetime")
_IN_NAMES = ("word", "unit", "rows", "values", "verb", "function", "extreme", "rate", "periodic", "beyond")


def link_other_words(question: Question) -> None:
    for mention in question.unused("word", "verb", "rate", "values", "period"):
        if mention.kind == "period":
            _link_month(mention, question.columns)
        elif mention.kind == "word":
            _link_word(question, mention)
        elif mention.kind == "verb":
            mention.columns = tuple(
                each for each in question.columns if each.kind == "date" and has_word(each, [mention.text.lower()])
            )
        elif not question.before(
            mention, "column", "value", "missing", "distinct", "word"
        ) and not mention.text.endswith("of"):
            _link_name(mention, mention.text.lower(), question.columns)
    _join_parts(question)
    for mention in question.unused("column"):
        _read_as_rows(mention)


def _link_word(question: Question, mention: Mention) -> None:
    words, columns = words_of(mention.text), question.columns
    if len(words) != 1 or mention.meaning == "quoted":
        return
    (word,) = words
    is_proper = mention.text[0].isupper() and mention.start > 0
    if is_proper and _link_value(mention, word, columns, is_proper):
        return
    if _link_name(mention, word, columns) or _link_value(mention, word, columns, is_proper):
        return
    if negated := regex.fullmatch(r"(?:un|non|in)(\w{4,})", word):
        flags = tuple(each for each in columns if each.flag and has_word(each, [negated[1]]))
        if flags:
            question.mentions.insert(question.mentions.index(mention), replace(mention, kind="not", end=mention.start))
            mention.kind, mention.columns = "column", flags


def _link_name(mention: Mention, word: str, columns: list[Column]) -> bool:
    found = [each for each in columns if has_word(each, [word])]
    if not found:
        found = columns_for(word, columns) or [
            each for each in columns if any(_is_near(word, own) for own in telling_words(each))
        ]
        mention.is_near = bool(found)
    if found:
        mention.kind, mention.columns = "column", tuple(found)
    return bool(found)


def _is_near(word: str, own: str) -> bool:
    """As "temperature" is to `temp`, "smoke" to `smoker`, and "class" to `pclass`."""
    is_abbreviation = (
        not word.endswith("ed")
        and len(own) >= 3
        and len(word) >= len(own) + 3
        and word.startswith(own)
        and own not in ("count", "day", "over", "year", "month", "week")
    )
    is_doer = stem(own.removesuffix("r")) == stem(word) or stem(word.removesuffix("s").removesuffix("r")) == stem(own)
    return is_abbreviation or is_doer or (len(word) >= 5 and own[1:] == word) or is_misspelling(word, own)


def _link_value(mention: Mention, word: str, columns: list[Column], is_proper: bool) -> bool:
    synonyms = {each for group in VALUE_SYNONYMS if word.removesuffix("s") in group for each in group}
    found = {}
    for column in columns:
        values = [each for each in column.values if each.lower() in synonyms]
        if (
            not synonyms
            and len(word) > 1
            and not column.flag
            and (is_proper or (len(column.values) <= _FEW_VALUES and not column.is_unique))
        ):
            values = [
                each for each in column.values if len(each) <= 40 and _is_part(word, mention.text, words_of(each))
            ]
        if values and len(values) < max(2, len(column.values)):
            found[column] = values
    if found:
        mention.kind, mention.meaning, mention.columns, mention.is_near = "value", found, tuple(found), True
    return bool(found)


def _is_part(word: str, typed: str, words: list[str]) -> bool:
    is_initials = typed.isupper() and word == "".join(each[0] for each in words)
    return is_initials or (
        len(words) <= 4
        and words[:1] not in (["not"], ["non"], ["no"])
        and word.removesuffix("s") in [each.removesuffix("s") for each in words]
    )


def _link_month(mention: Mention, columns: list[Column]) -> None:
    """A month is a value, where a column holds the months' short names."""
    period = mention.meaning
    if period.year is None and period.day is None and period.first_month == period.last_month <= 12:
        name = MONTHS[period.first_month - 1].lower()
        found = {column: [each] for column in columns for each in column.values if each.lower() in (name, name[:3])}
        if found:
            mention.kind, mention.meaning, mention.columns = "value", found, tuple(found)


def _join_parts(question: Question) -> None:
    """Neighbours that are parts of one name, such as "departure" and "delay", become one mention."""
    for mention in question.unused("column"):
        for look in (question.before, question.after):
            if mention not in question.mentions or not (other := look(mention, "column", *_IN_NAMES)):
                continue
            own = [
                each
                for each in mention.columns
                if each in other.columns or (other.kind != "column" and _has_phrase(each, other.text))
            ]
            if own:
                question.mentions.remove(other)
                mention.start, mention.end = min(mention.start, other.start), max(mention.end, other.end)
                mention.text, mention.columns = question.text[mention.start : mention.end], tuple(own)


def _has_phrase(column: Column, phrase: str) -> bool:
    word = phrase.lower()
    return has_word(column, [word]) or (word in ("maximum", "minimum") and has_word(column, [word[:3]]))


def _read_as_rows(mention: Mention) -> None:
    """In a table with `order_id` or `order_date`, "orders" are its rows, and "ordered" names no column to use."""
    words = words_of(mention.text)
    stems = list(map(stem, words))
    keys = [each for each in mention.columns if each.is_unique and list(map(stem, entity_of(each))) == stems]
    is_about_dates = all(each.kind == "date" for each in mention.columns)
    is_in_full = any(words == words_of(each.name) for each in mention.columns) and not words[-1:] == [
        w for w in words[-1:] if w.endswith("ed")
    ]
    only_qualifies = (
        len(words) == 1
        and is_plural(words[0])
        and not mention.is_near
        and all(
            words[0] not in words_of(each.name)
            and stems[0] in map(stem, telling_words(each)[:-1])
            and not entity_of(each)
            for each in mention.columns
        )
    )
    if keys or only_qualifies or (is_about_dates and not is_in_full and not set(words) & set(_DATE_WORDS)):
        mention.kind, mention.columns = (
            "rows" if keys or not words[-1].endswith("ed") else "verb",
            tuple(keys) or mention.columns,
        )
