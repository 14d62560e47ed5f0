"""Linking the words that are only part of a name or a value, or that mean the same as one."""

from dataclasses import replace

import regex

from jupyter_llm.queries.plan import MONTHS, WEEKDAYS, Column
from jupyter_llm.queries.reading.lexicon import EVENTS, MEASURES, PEOPLE, TRAITS, VALUE_SYNONYMS
from jupyter_llm.queries.reading.names import (
    columns_like,
    entity_of,
    has_word,
    is_participle,
    singular,
    stem,
    telling_words,
    words_of,
)
from jupyter_llm.queries.reading.question import Mention, Question

_FEW_VALUES = 50
_NEGATED = regex.compile(r"^(?:un|non|in)(\w{4,})")
_DATE_WORDS = {"date", "dates", "time", "timestamp", "day", "datetime"}
_NAME_PARTS = ("column", "word", "unit", "rows", "values", "verb", "function", "extreme", "rate", "periodic", "beyond")


def link_other_words(question: Question) -> None:
    for mention in question.unused("word", "verb", "rate", "values", "period", "weekdays", "unit", "rows", "beyond"):
        own = tuple(column for column in question.columns if has_word(column, [mention.text.lower()]))
        if mention.kind in ("period", "weekdays"):
            _link_calendar(mention, question.columns)
        elif mention.kind == "word":
            _link_word(question, mention, own)
        elif mention.kind == "verb" and (flags := tuple(column for column in own if column.flag)):
            mention.kind, mention.columns = "column", flags
        elif mention.kind == "verb":
            mention.columns = tuple(column for column in own if column.kind == "date")
        elif mention.kind == "rows":
            named = tuple(
                each for each in own if [singular(mention.text.lower())] in (words_of(each.name), entity_of(each))
            )
            mention.kind, mention.columns = "column" if named and not mention.says("rows") else "rows", named
        elif own and _stands_alone(question, mention):
            mention.kind, mention.columns = "column", own
    for mention in question.unused("column"):
        _join_parts(question, mention)
    for mention in question.unused("column"):
        _narrow(question, mention)
    for mention in question.unused("column", "word"):
        _read_as_rows(question, mention)


def _stands_alone(question: Question, mention: Mention) -> bool:
    """Whether a common word, such as "type" or "hours", is used as a name."""
    if mention.kind == "unit":
        return bool(question.before(mention, "function", "extreme")) and not question.of_kind("date")
    is_part = question.before(mention, "column", "value", "missing", "distinct", "word")
    return not is_part and not question.after(mention, "column", over=["preposition"])


def _link_word(question: Question, mention: Mention, own: tuple[Column, ...]) -> None:
    words, columns = words_of(mention.text), question.columns
    if len(words) != 1 or mention.meaning == "quoted":
        return
    (word,) = words
    is_proper = mention.text[0].isupper() and mention.start > 0
    values = _values_like(mention.text, word, columns, is_proper)
    is_event = singular(word) in EVENTS
    # "Tickets" are not `ticket_price`, nor "sales" a `sales_rep`.
    is_a_thing = is_event or word in PEOPLE or mention.is_plural
    only_qualifies = is_a_thing and all(_qualifies(word, column) for column in own)
    similar = [] if is_event and not mention.is_plural else columns_like(word, columns)
    if own and not only_qualifies and not (is_proper and values):
        mention.kind, mention.columns = "column", own
    elif similar and not (is_proper and values):
        mention.kind, mention.columns, mention.is_near = "column", tuple(similar), True
    elif own and only_qualifies:
        mention.kind, mention.columns = "rows", own
    elif values and not is_event:
        mention.kind, mention.meaning, mention.columns, mention.is_near = "value", values, tuple(values), True
    elif flags := tuple(each for each in columns if each.flag and has_word(each, _NEGATED.findall(word))):
        question.mentions.insert(question.mentions.index(mention), replace(mention, kind="not", end=mention.start))
        mention.kind, mention.columns = "column", flags


def _qualifies(word: str, column: Column) -> bool:
    """Whether the name is of something else. A unit is not: `fine_eur` and `fine_amount` hold fines."""
    *others, last = telling_words(column)
    if column.kind == "number" and singular(word) not in EVENTS | PEOPLE and last in MEASURES:
        return False
    is_counted = word in others and column.kind == "number" and word != singular(word)
    return stem(word) != stem(last) and not is_counted and not entity_of(column)


def _values_like(typed: str, word: str, columns: list[Column], is_proper: bool) -> dict[Column, list[str]]:
    """By a synonym, or as one word of a short value. A word that all of a column's values have picks out none."""
    synonyms = {each for group in VALUE_SYNONYMS if singular(word) in group for each in group}
    found = {}
    for column in columns:
        has_categories = len(column.values) <= _FEW_VALUES and not column.is_unique and not column.flag
        values = [each for each in column.values if each.lower() in synonyms]
        if not synonyms and len(word) > 1 and (is_proper or has_categories):
            values = [
                each for each in column.values if len(each) <= 40 and _is_part(typed, word, words_of(each.lower()))
            ]
        if 0 < len(values) < max(2, len(column.values)):
            found[column] = values
    return found


def _is_part(typed: str, word: str, words: list[str]) -> bool:
    if typed.isupper() and word == "".join(each[0] for each in words):
        return True
    return len(words) <= 4 and {"not", "non", "no"}.isdisjoint(words) and singular(word) in map(singular, words)


def _link_calendar(mention: Mention, columns: list[Column]) -> None:
    """A month or a weekday is a value, where a column holds their names or short forms of them."""
    if mention.kind == "weekdays":
        names = [WEEKDAYS[day - 1] for day in mention.meaning]
    else:
        period = mention.meaning
        names = [] if period.year or period.day else list(MONTHS[period.first_month - 1 : period.last_month])
    spellings = {name[:length].lower() for name in names for length in range(3, 10)}
    found = {
        column: values
        for column in columns
        if (values := [each for each in column.values if each.lower() in spellings])
    }
    found = {column: values for column, values in found.items() if len(column.values) <= len(MONTHS)}
    if found:
        mention.kind, mention.meaning, mention.columns = "value", found, tuple(found)


def _join_parts(question: Question, mention: Mention) -> None:
    """Neighbours that are parts of one name, such as "departure" and "delay", become one mention."""
    for look in (question.before, question.after):
        if mention in question.mentions and (other := look(mention, *_NAME_PARTS)):
            word = regex.sub("(?<=^max|^min)imum$", "", other.text.lower())
            if shared := tuple(each for each in mention.columns if each in other.columns or has_word(each, [word])):
                question.mentions.remove(other)
                mention.start, mention.end = min(mention.start, other.start), max(mention.end, other.end)
                mention.text, mention.columns = question.text[mention.start : mention.end], shared


def _narrow(question: Question, mention: Mention) -> None:
    """A name's other part may stand apart, as in "scored over 90 in maths" and "quantity on hand"."""
    others = [each for each in question.unused("column") if each is not mention and len(words_of(each.text)) == 1]
    parts = [each for each in others if set(each.columns) <= set(mention.columns) and each.start > mention.start]
    if mention in question.mentions and len(parts) == len(words_of(mention.text)) == 1:
        (part,) = parts
        is_other_part = (
            stem(part.text.lower()) != stem(mention.text.lower()) and len(telling_words(part.columns[0])) > 1
        )
        if is_other_part and question.before(part, "preposition"):
            mention.columns = part.columns
            question.mentions.remove(part)


def _read_as_rows(question: Question, mention: Mention) -> None:
    """In a table with `order_id` or `order_date`, "orders" are its rows, and "ordered" only points to the date."""
    words = words_of(mention.text)
    if mention.kind == "word":
        is_of_people = not question.names_its_rows and any(has_word(each, TRAITS) for each in question.columns)
        if singular("".join(words)) in (EVENTS | PEOPLE if is_of_people else EVENTS) and mention.meaning != "quoted":
            mention.kind = "rows"
        return
    stems = list(map(stem, words))
    keys = tuple(
        each for each in mention.columns if each.is_unique and words and list(map(stem, entity_of(each))) == stems
    )
    is_a_date = _DATE_WORDS & set(words) or (
        not is_participle(mention.text) and any(words == words_of(each.name) for each in mention.columns)
    )
    if keys:
        mention.kind, mention.columns = "rows", keys
    elif all(each.kind == "date" for each in mention.columns) and not is_a_date:
        mention.kind = "verb" if is_participle(mention.text) else "rows"
