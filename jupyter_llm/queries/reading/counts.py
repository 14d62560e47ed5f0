"""What "how many" counts: rows, different values, or the sum of a column that is itself a count."""

from jupyter_llm.queries.plan import Column, Declined, Field, Measure
from jupyter_llm.queries.reading.lexicon import COUNTS
from jupyter_llm.queries.reading.names import has_word, is_identifier, is_plural, is_quantity, words_of
from jupyter_llm.queries.reading.question import NOUNS, Mention, Question, use

COUNT = Measure("count")


def count_after(question: Question, cue: Mention) -> list[Measure]:
    noun = question.after(cue, *NOUNS, over=["preposition", "distinct", "condition", "values", "function"])
    noun = question.head(noun) if noun else question.before(cue, "column")
    while noun and noun.kind == "word" and not noun.is_plural:
        noun = question.after(noun, *NOUNS)
    if (noun is None or noun.says("items")) and (units := _units_sold(question)):
        return [Measure("sum", Field(each)) for each in units]
    return counted(question, noun) if noun and not noun.is_used else [COUNT]


def counted(question: Question, noun: Mention) -> list[Measure]:
    """The options for how many of something there are."""
    distinct = question.unused("distinct")
    use(*distinct)
    if noun.kind == "rows":
        if distinct and not any(each.is_unique for each in noun.columns or question.keys):
            raise Declined(f"No column tells different {noun.text} apart. Name the column whose values to count.")
        return [COUNT]
    if noun.kind == "word":
        return _guesses(question, noun, bool(distinct))
    use(noun)
    if noun.kind == "unit":
        return [Measure("distinct", Field(each, noun.meaning)) for each in question.dates(noun)]
    return [_count_of(column, noun, bool(distinct)) for column in noun.columns if column.kind != "other"]


def _guesses(question: Question, word: Mention, is_distinct: bool) -> list[Measure]:
    labels = [each for each in question.columns if each.kind == "text" or is_identifier(each)]
    different = [Measure("distinct", Field(each)) for each in question.guess(word, labels)]
    if is_distinct:
        return different
    word.is_used = False  # It may yet stand for a condition, as "nurses" would.
    totals = [each for each in question.shown if is_quantity(each) and each.is_integer and _counts_things(each)]
    return [COUNT, *(Measure("sum", Field(each)) for each in totals), *different]


def _units_sold(question: Question) -> list[Column]:
    """The columns to add up for "how many laptops were sold", but none for "how many women bought one"."""
    verbs = question.unused("verb")
    trades = [each for each in verbs if each.says("sold", "sell", "bought", "buy", "purchased")]
    if not trades or not (question.before(trades[0], "be") or verbs[0].says("did", "do", "does")):
        return []
    return [each for each in question.quantities if {"quantity", "qty", "units"} & set(words_of(each.name))]


def _count_of(column: Column, noun: Mention, is_distinct: bool) -> Measure:
    """How many units is a sum, how many ratings a count of values, and how many cities one of different values."""
    if is_distinct or not is_quantity(column):
        is_prose = not is_distinct and any(len(value.split()) > 5 for value in column.values)
        return Measure("filled" if is_prose else "distinct", Field(column))
    if noun.says("sales") and (noun.is_near or not column.is_integer):
        return COUNT
    if not _counts_things(column) and column.low == 0 and not column.has_nulls and column.high > 0:
        raise Declined(f"It is unclear whether a {column.name} of 0 counts. Ask how many rows have one above 0.")
    return Measure("sum" if _counts_things(column) else "filled", Field(column))


def _counts_things(column: Column) -> bool:
    return any(map(is_plural, words_of(column.name))) or has_word(column, COUNTS)
