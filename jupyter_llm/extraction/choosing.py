"""Choosing each field's words among those that a question-answering model and a chat model point to.

A candidate's score is the first model's margin over "no answer", with corrections in the same unit. They began as a
logistic regression's weights, and were adjusted on the tuning rows of `benchmarks/extraction.py` and on made-up notes.
"""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
import regex

from jupyter_llm.extraction.fields import Field
from jupyter_llm.extraction.passage import Found, Passage, Span, overlap
from jupyter_llm.runtime.answering import Candidate

_BAR = -4.5
# The weight of the log of a candidate's share among its field's candidates.
_SHARE = 1.5
# For words that the chat model gives to this field, which all such fields share; and for those that it gives to others.
_PROPOSED, _PASSED_OVER = 3.5, -3.0
_NAME, _PART_OF_A_NAME, _NO_NAME, _ECHO = 4.0, -5.0, -8.0, -5.5
_SUBJECT, _ABBREVIATION = 3.0, -2.0
_EACH_WORD, _EACH_LINK, _MIXED_CASE = -2.3, -2.0, -5.0

_LINK = regex.compile(r"\b(?:an?|in|at|by|for|from|on|near|to|with|is|and|that|my)\b|[,.] ")
_CAPITAL = regex.compile(r"[\p{Lu}\d]")
_NAME_BEFORE, _NAME_AFTER = regex.compile(r"(?<=\w \p{Lu}\w+ )"), regex.compile(r" \p{Lu}\w")
_ONE_OF_A_KIND = regex.compile(r"(?<=\ban? (?:\w+ ){0,2})|an? ")
_COUNT = regex.compile(r"(?:number of|num|n) (.+)|(.+) count|(\w+[^su]s(?: .+)?)")
_MONEY = regex.compile(r"\p{Sc}|\b(?:EUR|USD|GBP|CHF|euros?|dollars?)\b|\d[.,]\d\d\b")
# A field with such a name asks only for a value of its type.
_PLAIN_NAMES = {"date", "day", "time", "datetime", "duration", "email", "e mail", "email address", "url", "number"}
_FIRST_NAMES, _LAST_NAMES = (
    {"first name", "given name", "firstname"},
    {"last name", "family name", "surname", "lastname"},
)
_PEOPLE = {"name", "full name", "person", "person name", "customer name", "patient name", *_FIRST_NAMES, *_LAST_NAMES}
_NAME_WORD = regex.compile(r"(?!(?:Mr|Mrs|Ms|Miss|Dr|Prof)\b)(?<!\S)(?:(?:van|von|de|der|da|di|bin|al) )*\w\S*")
_PRONOUNS = {"i", "you", "he", "she", "it", "we", "they", "me", "him", "her", "them", "my", "our", "this", "the"}
_SUMS = {"amount", "total", "price", "cost"}


class _Option(NamedTuple):
    score: float
    field: Field
    found: Found


def questions_for(field: Field) -> list[str]:
    if field.description.endswith("?"):
        return [field.description]
    if field.kind == "integer" and (counted := _COUNT.fullmatch(field.words)):
        asked = f"How many {counted[counted.lastindex or 0]}"
    else:
        asked = f"What {field.words}" if field.kind == "text" else f"What is the {field.words}"
    if field.kind == "date" and not regex.search("date|day|deadline", field.words):
        asked += " date"
    if field.description:
        return [f"{asked} ({field.description.removesuffix('.')})?"]
    # The model does not take "Ada is 36." to give a name, unless it is asked for a person.
    return [f"{asked}?", *["Who is named?"] * (field.words in _PEOPLE)]


def choose(
    fields: list[Field],
    passage: Passage,
    candidates: list[list[Candidate]] | None,
    proposed: dict[str, list[Any]] | None,
) -> dict[str, Found]:
    """`candidates` has the first model's for each field, and `proposed` the second's values. Either may be missing.

    The best candidates go first, and no words go to two fields.
    """
    options: list[_Option] = []
    places = [
        [span for value in (proposed or {}).get(field.name, ()) for span in passage.places(value, field.kind)]
        for field in fields
    ]
    for at, field in enumerate(fields):
        if candidates is None:
            values = filter(None, (_value_at(span, field, passage) for span in places[at]))
            options += [_Option(_for_its_form(field, passage.text, each, is_sure=True), field, each) for each in values]
        else:
            votes = {span: _PASSED_OVER for others in places for span in others}
            votes |= {span: _PROPOSED / sum(span in each for each in places) for span in places[at]}
            options += _scored(field, passage, candidates[at], votes)
        if evident := _self_evident(field, passage):
            options.append(_Option(_BAR, field, evident))
    chosen: dict[str, _Option] = {}
    for option in sorted(options, key=lambda each: -each.score):
        is_free = option.field.name not in chosen and not any(_clash(option, each) for each in chosen.values())
        if option.score >= _BAR and is_free:
            chosen[option.field.name] = option
    return {name: option.found for name, option in chosen.items()}


def _clash(first: _Option, second: _Option) -> bool:
    """A year may stand inside a date, and a currency inside an amount."""
    (one,), (other,) = first.found.spans, second.found.spans
    is_alike = first.field.kind == second.field.kind or {first.field.kind, second.field.kind} == {"integer", "number"}
    return overlap(one, other) > 0 if is_alike else one == other


def _scored(field: Field, passage: Passage, candidates: list[Candidate], votes: dict[Span, float]) -> Iterator[_Option]:
    if not candidates:
        return
    margins = {each[:2]: each.margin for each in sorted(candidates, key=lambda each: each.margin)}
    total, lowest, highest = np.logaddexp.reduce([*margins.values()]), min(margins.values()), max(margins.values())
    margins = {span: lowest for span, vote in votes.items() if vote > 0} | margins
    for span, margin in margins.items():
        if not (found := _value_at(span, field, passage)):
            continue
        score = margin + _SHARE * (margin - total)
        # A text has few dates or numbers, so the models often agree on one by chance.
        score += votes.get(span, votes.get(found.spans[0], 0)) / (1 if field.kind == "text" else 2)
        is_sure = margin == highest > 0
        yield _Option(score + _for_its_form(field, passage.text, found, is_sure), field, found)


def _value_at(span: Span, field: Field, passage: Passage) -> Found | None:
    """The models give a whole name when they are asked for a part of it."""
    if field.kind == "text" and field.words in _FIRST_NAMES | _LAST_NAMES:
        parts = [each.span() for each in _NAME_WORD.finditer(passage.text, *span)]
        span = parts[0 if field.words in _FIRST_NAMES else -1] if parts else span
    return passage.value_at(span, field)


def _for_its_form(field: Field, text: str, found: Found, is_sure: bool) -> float:
    """Where the model is not sure, a value is more often a whole name or a word than a phrase."""
    if field.kind != "text":
        return 0
    if found.value.lower() in _PRONOUNS and not found.value[1:].isupper():
        return -np.inf
    ((start, end),), words = found.spans, found.value.split()
    capitals = [bool(_CAPITAL.match(word)) for word in words]
    is_name = capitals[0] and capitals[-1]
    score = _ECHO * any(word in words for word in field.words.split())
    if is_name:
        is_cut = _NAME_BEFORE.match(text, start) or _NAME_AFTER.match(text, end)
        score += _ABBREVIATION if found.value.isalpha() and len(found.value) < 3 else _NAME
        score += _PART_OF_A_NAME * bool(is_cut and field.words not in _FIRST_NAMES | _LAST_NAMES)
        score += _SUBJECT * (field.words in _PEOPLE and start == 0)
    elif field.words.endswith("name") and found.value.islower():
        # In "a table at a pizzeria", the last word says what kind of place it is, and is not its name.
        score += _NO_NAME * ((not text.islower()) + bool(_ONE_OF_A_KIND.match(text, start)))
    if not is_sure:
        score += _EACH_WORD * (len(words) - 1) + _EACH_LINK * len(_LINK.findall(found.value))
        score += _MIXED_CASE * (any(capitals) and not is_name)
    return score


def _self_evident(field: Field, passage: Passage) -> Found | None:
    """The text's only value of the field's type, if that is all of the text or all that the field's name asks for."""
    mentions, text = passage.mentions(field.kind), passage.text
    is_sum = field.words in _SUMS and field.kind in ("integer", "number")
    if is_sum and len(mentions) > 1:
        mentions = [each for each in mentions if _MONEY.search(text, each.start, each.end + 8)]
    if len(mentions) != 1:
        return None
    start, end, _ = mentions[0]
    is_all = not any(map(str.isalnum, text[:start] + text[end:]))
    is_asked = field.words in _PLAIN_NAMES or (is_sum and _MONEY.search(text, start, end + 8))
    return passage.value_at((start, end), field) if is_all or (is_asked and not field.description) else None
