"""The figures that a question asks for. Each function here returns the options for one, and uses its mentions."""

from typing import Any

from jupyter_llm.queries.plan import Column, Declined, Field, Function, Measure
from jupyter_llm.queries.reading.arguments import argument_of, columns_of, direction_of, numeric
from jupyter_llm.queries.reading.lexicon import ADDITIVE
from jupyter_llm.queries.reading.names import has_word, is_identifier, is_plural, is_quantity, words_of
from jupyter_llm.queries.reading.question import NOUNS, Mention, Question, use
from jupyter_llm.queries.reading.vocabulary import PHRASES, Extreme

COUNT = Measure("count")


def measures_in(question: Question, with_extremes: bool) -> list[list[Measure]]:
    """The options for each figure that is named. `with_extremes` reads "highest" as a figure, and not a ranking."""
    _drop_repeats(question)
    cues, measures = question.unused("function", "rate"), []
    if with_extremes:
        cues += [each for each in question.unused("extreme") if not cues or _is_listed(question, each)]
    for cue in sorted(cues, key=lambda each: each.start):
        use(cue)
        if cue.kind == "rate" or cue.meaning == "share":
            measures.append(_share(question, cue))
        elif cue.meaning == "count":
            measures.append(_count(question, cue))
        else:
            measures += _statistics(question, cue)
    return [options for at, options in enumerate(measures) if options not in measures[:at]]


def implied(question: Question) -> list[Measure]:
    """The figure of a question that names no function, such as "revenue by region"."""
    if name := next((each for each in question.unused("column") if each.is_quantity), None):
        use(name)
        return [Measure(function, Field(each)) for each in numeric(name) for function in _functions_for(name, each)]
    how_much = question.first("how much")
    if word := next((each for each in question.unused("word") if not each.is_plural), how_much):
        functions: tuple[Function, ...] = ("sum", "mean")
        guesses = [
            Measure(function, Field(each))
            for each in question.guess(word, question.quantities)
            for function in functions
        ]
        return guesses if how_much else [COUNT, *guesses]
    noun = next((each for each in question.unused("column", "word") if each.is_plural), None)
    return counted(question, noun) if noun else [COUNT]


def counted(question: Question, noun: Mention) -> list[Measure]:
    """The options for how many of something there are."""
    distinct = question.unused("distinct")
    use(*distinct)
    if noun.kind == "rows":
        if distinct and not any(each.is_unique for each in noun.columns or question.keys):
            raise Declined(f"No column tells different {noun.text} apart. Name the column whose values to count.")
        return [COUNT]
    if noun.kind == "word":
        # The word stays unused, as it may yet stand for a condition, as "nurses" would.
        columns = question.guess(
            noun, [each for each in question.columns if each.kind == "text" or is_identifier(each)]
        )
        noun.is_used = bool(distinct)
        totals = [
            Measure("sum", Field(each))
            for each in question.shown
            if is_quantity(each) and each.is_integer and _counts_things(each)
        ]
        return [*([] if distinct else [COUNT, *totals]), *(Measure("distinct", Field(each)) for each in columns)]
    use(noun)
    if noun.kind == "unit":
        return [Measure("distinct", Field(each, noun.meaning)) for each in question.dates(noun)]
    return [_count_of(column, noun, bool(distinct)) for column in noun.columns if column.kind != "other"]


def _count_of(column: Column, noun: Mention, is_distinct: bool) -> Measure:
    """How many units is a sum, how many ratings a count of values, and how many cities one of different values."""
    if is_distinct or not is_quantity(column):
        is_prose = not is_distinct and any(len(value.split()) > 5 for value in column.values)
        return Measure("filled" if is_prose else "distinct", Field(column))
    if noun.says("sales") and (noun.is_near or not column.is_integer):
        return COUNT
    return Measure("sum" if _counts_things(column) else "filled", Field(column))


def _counts_things(column: Column) -> bool:
    return any(map(is_plural, words_of(column.name))) or has_word(
        column, ["quantity", "qty", "count", "num", "number", "n", "pax"]
    )


def _functions_for(name: Mention, column: Column) -> list[Function]:
    """A name such as `max_temp` brings its own function."""
    kind, meaning = PHRASES.get("".join(words_of(name.text)[:1]), ("", ""))
    function: Any = meaning.direction if isinstance(meaning, Extreme) else meaning
    if kind in ("extreme", "function") and function in ("min", "max", "sum", "mean", "median"):
        return [function]
    return ["sum"] if has_word(column, ADDITIVE) else ["sum", "mean"]


def _is_listed(question: Question, extreme: Mention) -> bool:
    """As in "the min, max and mean"."""
    return bool(question.after(extreme, "and", "comma", over=["column"]) or question.before(extreme, "and", "comma"))


def _drop_repeats(question: Question) -> None:
    """The total number of rows is one count, and the mean number of rooms is one mean."""
    for cue in question.unused("function"):
        outer = question.before(cue, "function", "extreme", "by")
        name = question.after(cue, "column", over=["preposition"] if cue.meaning == "sum" else [])
        has_quantity = name is not None and name.is_quantity
        others = {each.meaning for each in question.unused("function") if each is not cue}
        is_echo = cue.meaning in others and cue is question.mentions[-1]  # As in "the typical age, on average".
        if cue.meaning == "count" and outer and has_quantity and outer.meaning != "sum":
            use(cue)
        elif cue.meaning in ("count", "sum") and outer and outer.meaning in ("mean", "median", "std"):
            raise Declined(
                f"No column holds that “{cue.text} …”, and a query cannot take the {outer.text} of what it computes."
            )
        elif is_echo or (cue.meaning == "sum" and ("share" in others or ("count" in others and not has_quantity))):
            use(cue)


def _count(question: Question, cue: Mention) -> list[Measure]:
    noun = question.after(cue, *NOUNS, over=["preposition", "distinct", "condition", "values", "function"])
    noun = question.head(noun) if noun else question.before(cue, "column")
    while noun and noun.kind == "word" and not noun.is_plural:
        noun = question.after(noun, *NOUNS)
    is_sold = any(each.says("sold", "sell", "bought", "buy", "purchased") for each in question.unused("verb"))
    units = [
        each for each in question.quantities if has_word(each, ["quantity", "qty"]) or "units" in words_of(each.name)
    ]
    if is_sold and units and (noun is None or noun.says("items")):  # As in "how many laptops were sold".
        return [Measure("sum", Field(each)) for each in units]
    return counted(question, noun) if noun and not noun.is_used else [COUNT]


def _share(question: Question, cue: Mention) -> list[Measure]:
    name = question.after(cue, "column", over=["preposition", "function", "condition"]) or question.before(
        cue, "column"
    )
    if name is None or name.is_used or name.columns[0].is_unique:
        return [Measure("share")]
    if not name.is_quantity or cue.kind == "rate":
        raise Declined(
            f"A {cue.text} is of rows or of a sum, and “{name.text}” is neither. Ask “what share of rows …”."
        )
    use(name)
    return [Measure("share", Field(each)) for each in numeric(name)]


def _statistics(question: Question, cue: Mention) -> list[list[Measure]]:
    names = [argument_of(question, cue)]
    noun = question.after(cue, "rows", "column", over=["preposition", "condition", "distinct"])
    is_bare_total = names == [None] and cue.meaning == "sum"
    if is_bare_total and noun and noun.is_plural:  # As in "total orders".
        return [counted(question, noun)]
    condition = question.after(cue, "condition", over=["preposition"])
    is_counted = condition and (
        question.before(condition, "function") or condition.meaning.options[0].field.column.flag
    )
    if is_bare_total and is_counted and not question.unused("word", "how much"):
        return [[COUNT]]  # As in "total cancelled".
    while names[-1] and (
        joiner := question.after(names[-1], "and", "comma") if names[-1] in question.mentions else None
    ):
        name = question.after(joiner, "column", over=["and"])
        if not name or name.is_used or not name.is_quantity:
            break
        names.append(name)
    figures = [
        [
            Measure(direction_of(cue.meaning, each) if cue.kind == "extreme" else cue.meaning, Field(each))
            for each in columns_of(question, cue, name)
        ]
        for name in names
    ]
    is_open = is_bare_total and any(each.is_plural for each in question.guessed)
    return [[*figures[0], COUNT]] if is_open else figures
