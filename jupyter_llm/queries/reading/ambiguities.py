"""Words with two readings, such as a value "IT" or a column "total". Their neighbours tell which is meant."""

import regex

from jupyter_llm.queries.reading.lexicon import DIMENSIONS
from jupyter_llm.queries.reading.literals import Number
from jupyter_llm.queries.reading.names import holds_classes, stem, telling_words, words_of
from jupyter_llm.queries.reading.question import Mention, Question, use
from jupyter_llm.queries.reading.vocabulary import PHRASES

_POINTS_AT_A_NAME = regex.compile(r"(['\"“‘`]|\bcolumn )$")
_POINTS_AT_A_NUMBER = regex.compile(r"(\b(top|than|over|under|above|below|least|most|since|before|after)|[<>]=?) ?$")
_GRAMMAR = ("filler", "preposition", "and", "or", "by", "be", "not", "to")
_PHRASE = ("column", "rows", "word", "value", "period", "preposition")
_WEAK = ("", "verb", "missing", "open", "beyond", "sign", "periodic")
"""A value goes before these kinds of phrase: "sold" is a status, if the table has one so named."""
_SIZES = ("high", "low", "large", "small", "long", "short")


def is_meant(mention: Mention, text: str, exact: list[Mention]) -> bool:
    """Whether a match with a name or a value is one, and not an ordinary word or number."""
    typed, before, after = text[mention.start : mention.end], text[: mention.start], text[mention.end :]
    is_number, kind = regex.fullmatch(r"[\d.,]+", typed), PHRASES.get(typed.lower(), ("",))[0]
    if _POINTS_AT_A_NAME.search(before):
        return True
    if is_number and _POINTS_AT_A_NUMBER.search(before.lower()):
        return False
    is_capitalised = typed != typed.lower() and bool(before) and typed != "I"
    if mention.kind == "column":
        is_plain = len(typed) > 2 or not (is_number or kind)
        return (
            is_plain
            or is_capitalised
            or (not is_number and regex.match(r"\W*$| (by|per|in|for|where|is|[<>=])", after) is not None)
        )
    is_spelt_so = is_capitalised and any(typed in values for values in mention.meaning.values())
    if kind in _GRAMMAR:
        return is_spelt_so
    names = {stem(word) for column in mention.columns for word in telling_words(column)}
    neighbours = [*words_of(regex.sub(r"\b(is|was|of|the)\b", "", before))[-1:], *words_of(after)[:1]]
    if is_spelt_so or not names.isdisjoint(map(stem, neighbours)):
        return True
    if typed.lower() in _SIZES:  # "A high salary" is not about a priority that is "High".
        return not any(each.is_quantity and each.start == mention.end + 1 for each in exact)
    return kind in _WEAK and not (is_number and len(typed) < 3)


def settle(question: Question, exact: list[Mention]) -> None:
    for mention in question.unused("column"):
        _settle_name(question, mention, exact)
    for mention in question.unused("column"):
        if mention.columns[0].flag:
            _settle_flag(question, mention)
    for mention in question.unused("word", "rate", "function"):
        name = question.before(mention, "column")
        is_in_use = name and (mention.kind == "word" or question.before(name, "function", "extreme"))
        if name and name.is_quantity and is_in_use and mention.says(*DIMENSIONS):
            question.mentions.remove(mention)
    for mention in question.unused("when", "which", "who"):
        follows_noun = question.before(mention, "column", "rows", "word", "value", "period")
        if follows_noun and (mention.kind == "when" or question.before(mention, "function", over=_PHRASE)):
            mention.kind = "relative"
    for mention in question.unused("comparative"):
        if question.mentions[0].says("which", "who") and not question.unused("compare", "beyond"):
            mention.kind = "extreme"
    for mention in question.unused("extreme", "number"):
        _settle_number(question, mention)
    use(*(each for each in question.unused("sort") if each.says("ordered by") and question.after(each, "value")))


def _settle_name(question: Question, mention: Mention, exact: list[Mention]) -> None:
    values = [each for each in exact if (each.kind, each.start, each.end) == ("value", mention.start, mention.end)]
    kind, meaning = PHRASES.get(mention.text.lower(), ("", None))
    if values and _is_value(question, mention, values[0]):
        mention.kind, mention.meaning, mention.columns = "value", values[0].meaning, values[0].columns
    elif kind in ("function", "extreme") and _is_function(question, mention):
        mention.kind, mention.meaning, mention.columns = kind, meaning, ()


def _settle_flag(question: Question, flag: Mention) -> None:
    """The highest churn and the mean of churn are its rate, and out of stock is not in stock."""
    cue = question.before(flag, "function", "extreme", over=["preposition"])
    is_figure = cue and (cue.meaning == "mean" or (cue.kind == "extreme" and not cue.meaning.of))
    if cue and is_figure and not question.after(flag, "column", "rows", "word", "rate"):
        use(cue if cue.kind == "function" else None)
        question.mentions.insert(question.mentions.index(flag) + 1, Mention("rate", flag.end, flag.end, text=cue.text))
    elif (place := question.before(flag, "preposition")) and place.says("out of") and place is not question.mentions[0]:
        place.kind = "not"


def _settle_number(question: Question, mention: Mention) -> None:
    """The word "first" is a number in "first class", and "one" is none in "in one order"."""
    name = question.after(mention, "column")
    columns = name.columns if name and name.is_quantity else ()
    if mention.says("first") and columns and all(map(holds_classes, columns)):
        mention.kind, mention.meaning = "number", Number(1)
    elif mention.says("one") and not columns and not question.before(mention, "compare", "column", "be"):
        question.mentions.remove(mention)


def _is_value(question: Question, mention: Mention, value: Mention) -> bool:
    """As in "the Sales department" and "in Sales", where a column is named "sales" too."""
    following, place = question.after(mention, "column"), question.before(mention, "preposition")
    return bool((following and set(following.columns) & set(value.columns)) or (place and place.says("in", "from")))


def _is_function(question: Question, mention: Mention) -> bool:
    """As in "total quantity", and not in "the mean total"."""
    over = ["preposition"] if question.text[mention.end :].startswith(" of ") else []
    has_argument = question.after(mention, "column", "rows", "function", over=over)
    return has_argument is not None and not question.before(mention, "function")
