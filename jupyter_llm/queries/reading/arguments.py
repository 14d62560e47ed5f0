"""Which column a function or an extreme is of."""

from typing import Any

from jupyter_llm.queries.plan import Column, Declined
from jupyter_llm.queries.reading.lexicon import LOWER_IS_BETTER, MONEY
from jupyter_llm.queries.reading.names import columns_like, has_word, holds_years, is_participle
from jupyter_llm.queries.reading.question import ANY, Mention, Question, use
from jupyter_llm.queries.reading.vocabulary import Extreme

_PASSED = ("preposition", "condition", "values", "function", "extreme", "and", "comma", "number", "be", "verb", "rows")
_OF_SIZE = ("largest", "biggest", "smallest", "top", "most", "least")
OPEN_SCALES = ("", "merit", "amount", "rows")
"""Those of extremes that do not say what they measure."""


def argument_of(question: Question, cue: Mention) -> Mention | None:
    """The name that follows the cue. Failing that, it is one that nothing else has a use for."""
    kinds = ("number", "boolean", "date") if cue.kind == "extreme" else ("number", "boolean")
    spare = next((each for each in question.unused("column") if each.is_quantity), None)
    for mention in question.mentions[question.mentions.index(cue) + 1 :]:
        if mention.kind == "column" and any(each.kind in kinds for each in mention.columns):
            return mention
        name: Mention | None = mention.meaning.name if mention.kind == "condition" else None
        if name and name.is_quantity and not spare:
            return name  # As in "the total amount over 100".
        if mention.kind not in _PASSED and not (
            mention.kind in ("word", "column") and question.after(mention, "column")
        ):
            break
    word = question.after(cue, "word", over=["preposition"])
    names_another = word is not None and not word.is_used and not word.is_plural
    return None if names_another or (cue.kind == "extreme" and cue.meaning.of not in OPEN_SCALES) else spare


def columns_of(question: Question, cue: Mention, name: Mention | None) -> list[Column]:
    """The options, by the `name` if there is one, and else by what the cue implies or as a guess."""
    scale = _scale_of(question, cue)
    if name is not None:
        use(name)
        dates = [each for each in name.columns if each.kind == "date" and cue.kind == "extreme"]
        if dates and (scale == "date" or not name.is_quantity):
            return dates
        qualifier = question.before(name, "word") if name in question.mentions else None
        if qualifier and not qualifier.is_used and not qualifier.is_plural:
            # A house price is the price, and a shipping price is another column.
            question.guessed.append(qualifier)
            return [*numeric(name), ANY]
        return numeric(name)
    if scale not in (*OPEN_SCALES, "date") and (implied := _implied(question, scale)):
        return implied
    if scale in ("date", "age"):
        return question.dates(cue, takes_years=True)
    text = question.after(cue, "column", over=["preposition"])
    if text and not text.is_used and not text.is_plural:
        return numeric(text)
    word = question.after(cue, "word", over=["preposition", "condition", "rows", "number", "by", "column"])
    while word and (head := question.after(word, "word")) and not is_participle(head.text):
        use(word)
        word = head
    word = word if word and not word.is_used else question.first("word")
    amounts = [each for each in question.quantities if has_word(each, MONEY)]
    if (
        word is None
        and len(amounts) == 1
        and (cue.says(*_OF_SIZE) or any(each.says("value") for each in question.mentions))
    ):
        return amounts  # As in "the biggest sale" and "the mean order value".
    return question.guess(word or question.first("values") or cue, question.quantities)


def numeric(name: Mention) -> list[Column]:
    numbers = [each for each in name.columns if each.kind == "number"]
    if not numbers:
        raise Declined(f"{name.columns[0].name} does not hold numbers. Convert it, or ask for a count or a share.")
    return [each for each in numbers if not each.is_unique] or numbers


def direction_of(extreme: Extreme, column: Column | None) -> Any:
    """The oldest has the lowest year of birth, and the best time is the lowest."""
    is_reversed = column is not None and (
        (extreme.of == "age" and (column.kind == "date" or holds_years(column)))
        or (extreme.of == "merit" and has_word(column, LOWER_IS_BETTER))
    )
    return {"min": "max", "max": "min"}[extreme.direction] if is_reversed else extreme.direction


def _scale_of(question: Question, cue: Mention) -> str:
    """In "the cheapest on average", the mean is of what the extreme measures."""
    extremes = (
        [cue] if cue.kind == "extreme" else [each for each in question.unused("extreme") if each.meaning.of != "date"]
    )
    return str(extremes[0].meaning.of) if extremes else ""


def _implied(question: Question, scale: str) -> list[Column]:
    words = ["quantity", "sales"] if scale == "sales" else [scale]
    found = (
        [each for each in question.quantities if has_word(each, [word])] or columns_like(word, question.quantities)
        for word in words
    )
    return next(filter(None, found), [])
