"""The figures that a question asks for. Each function here returns the options for one, and uses its mentions."""

from typing import Any

from jupyter_llm.queries.plan import Column, Declined, Field, Function, Measure
from jupyter_llm.queries.reading.arguments import argument_of, columns_of, direction_of, numeric
from jupyter_llm.queries.reading.counts import COUNT, count_after, counted
from jupyter_llm.queries.reading.lexicon import ADDITIVE
from jupyter_llm.queries.reading.names import has_word, is_quantity, words_of
from jupyter_llm.queries.reading.question import Mention, Question, use
from jupyter_llm.queries.reading.vocabulary import PHRASES, Extreme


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
            measures.append(count_after(question, cue))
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


def _share(question: Question, cue: Mention) -> list[Measure]:
    name = question.after(cue, "column", over=["preposition", "function", "condition"])
    name = name or question.before(cue, "column")
    if name is None or name.is_used or name.columns[0].is_unique:
        return [Measure("share")]
    if not name.is_quantity or cue.kind == "rate":
        raise Declined(
            f"A {cue.text} is of rows or of a sum, and “{name.text}” is neither. Ask “what share of rows …”."
        )
    use(name)
    return [Measure("share", Field(each)) for each in numeric(name)]


def _statistics(question: Question, cue: Mention) -> list[list[Measure]]:
    name = argument_of(question, cue)
    if name is None and cue.meaning == "sum":
        return [_bare_total(question, cue)]
    return [
        [_measure(cue, column) for column in columns_of(question, cue, each)] for each in _with_others(question, name)
    ]


def _measure(cue: Mention, column: Column) -> Measure:
    return Measure(direction_of(cue.meaning, column) if cue.kind == "extreme" else cue.meaning, Field(column))


def _with_others(question: Question, name: Mention | None) -> list[Mention | None]:
    """The name and those that are listed after it, as in "the mean price and weight"."""
    joiner = question.after(name, "and", "comma") if name and name in question.mentions else None
    other = question.after(joiner, "column", over=["and"]) if joiner else None
    return [name, *(_with_others(question, other) if other and other.is_quantity and not other.is_used else [])]


def _bare_total(question: Question, cue: Mention) -> list[Measure]:
    """A total that names no quantity may be a count, as in "total orders" and "total cancelled"."""
    noun = question.after(cue, "rows", "column", over=["preposition", "condition", "distinct"])
    if noun and noun.kind == "rows" and (quantities := list(filter(is_quantity, noun.columns))):
        raise Declined(f"That could be the number of {noun.text}, or the sum of {quantities[0].name}. Ask for one.")
    if noun and noun.is_plural:
        return counted(question, noun)
    condition = question.after(cue, "condition", over=["preposition"])
    is_of_flag = condition and condition.meaning.options[0].field.column.flag
    if (is_of_flag or question.after(cue, "condition")) and not question.unused("word", "how much"):
        return [COUNT]
    sums = [_measure(cue, column) for column in columns_of(question, cue, None)]
    return [*sums, COUNT] if any(each.is_plural for each in question.guessed) else sums
