"""The figures that a question asks for: each a function, and the column that it is of."""

from typing import Any

from jupyter_llm.queries.names import columns_for, entity_of, has_word, holds_years, is_identifier, is_plural, words_of
from jupyter_llm.queries.plan import Column, Declined, Field, Measure
from jupyter_llm.queries.question import ANY, Mention, Question, use
from jupyter_llm.queries.ranges import Slot
from jupyter_llm.queries.vocabulary import ADDITIVE, LOWER_IS_BETTER, PHRASES, Extreme

COUNT = Measure("count")
_PASSED = (
    "preposition",
    "value",
    "values",
    "function",
    "extreme",
    "and",
    "comma",
    "not",
    "period",
    "number",
    "be",
    "verb",
)


class Measures:
    """Each method returns the options for one figure, and marks the mentions that it uses."""

    def __init__(self, question: Question, slots: list[Slot]) -> None:
        self._question, self._slots = question, slots
        self.names_its_rows = any(each.is_unique and entity_of(each) for each in question.columns)
        self._numbers = [
            each for each in question.columns if each.kind == "number" and not each.flag and not is_identifier(each)
        ]

    def is_quantity(self, mention: Mention) -> bool:
        return mention.kind == "column" and any(
            each in self._numbers and not holds_years(each) for each in mention.columns
        )

    def read(self, with_extremes: bool) -> list[list[Measure]]:
        """The options for each figure that is named. `with_extremes` reads "highest" as a figure, and not a ranking."""
        question, measures = self._question, []
        self._drop_repeats()
        cues = question.unused("function", "rate")
        for extreme in question.unused("extreme") if with_extremes else ():
            is_listed = question.after(extreme, "and", "comma") or question.before(extreme, "and", "comma")
            if not cues or is_listed or all(each.kind == "extreme" for each in cues):
                cues.append(extreme)
        for cue in sorted(cues, key=lambda each: each.start):
            use(cue)
            if cue.kind == "rate" or cue.meaning == "share":
                measures.append(self._share(cue))
            elif cue.meaning == "count":
                measures.append(self._count(cue))
            else:
                measures += self._statistics(cue)
        return [options for at, options in enumerate(measures) if options not in measures[:at]]

    def implied(self) -> list[Measure]:
        """The figure of a question that names no function, such as "revenue by region"."""
        question = self._question
        if name := next(filter(self.is_quantity, question.unused("column")), None):
            use(name)
            kind, function = PHRASES.get(words_of(name.text)[0], ("", None))
            named = (
                function.direction if kind == "extreme" else function if function in ("sum", "mean", "median") else None
            )
            return [
                Measure(each, Field(column))
                for column in self._numeric(name)
                for each in ([named] if named else ["sum"] if has_word(column, ADDITIVE) else ["sum", "mean"])
            ]
        word = next((each for each in question.unused("word") if not is_plural(each.text)), None)
        if word or question.unused("how much"):
            columns = question.guess(word, self._numbers)
            counted = [] if question.unused("how much") else [COUNT]
            return [*counted, *(Measure(function, Field(each)) for each in columns for function in ("sum", "mean"))]
        names = [each for each in question.unused("column") if is_plural(each.text)]
        return self._counted(names[0]) if names else [COUNT]

    def ranked_by(self, extreme: Mention, is_rows: bool) -> list[Measure]:
        """What a ranking goes by, if it names no function. "max" stands for the rows' own values."""
        question, scale = self._question, extreme.meaning
        name = self._argument(extreme, dates=True) or next(filter(self.is_quantity, question.unused("column")), None)
        counted = question.after(extreme, "column", "rows", "word", over=["value", "distinct", "not"])
        if (
            not is_rows
            and name is None
            and scale.of in ("amount", "rows")
            and counted
            and not counted.is_used
            and is_plural(counted.text)
        ):
            return self._counted(counted)
        if not is_rows and (
            scale.of == "rows"
            and name is None
            or (
                scale.of == "amount"
                and name is None
                and "selling" not in extreme.text
                and (counted or self._slots or not question.unused("verb", "word"))
            )
        ):
            return [COUNT]
        columns = self._columns(extreme, name)
        if is_rows or scale.of == "date":
            return [Measure("max", Field(each)) for each in columns]
        is_sum = scale.of in ("amount", "rows")
        options = [
            Measure(function, Field(each))
            for each in columns
            for function in (
                ["max"]
                if each.kind == "date" or scale.of not in ("", "merit", "amount", "rows")
                else ["sum"]
                if is_sum or has_word(each, ADDITIVE)
                else ["max", "mean", "sum"]
            )
        ]
        return [*options, COUNT] if name is None and ANY in columns and scale.of in ("", "merit", "amount") else options

    def _drop_repeats(self) -> None:
        """ "The total number of" is one count, and "the average number of rooms" one mean."""
        question = self._question
        counts = [each for each in question.unused("function") if each.meaning == "count"]
        for count in counts:
            outer, name = question.before(count, "function", "extreme", "by"), question.after(count, "column")
            if outer and name and self.is_quantity(name):
                use(count)
            elif outer and outer.meaning in ("mean", "median", "std"):
                raise Declined(
                    f"The table has no column for “{outer.text} {count.text} …”, and a query cannot average counts."
                )
        for total in (each for each in question.unused("function") if each.meaning == "sum"):
            others = [each for each in question.unused("function") if each.meaning in ("count", "share")]
            name = question.after(total, "column", over=["preposition"])
            if others and not (
                name and self.is_quantity(name) and not question.before(total, "function", over=["preposition"])
            ):
                use(total)
            elif (outer := question.before(total, "function")) and outer.meaning != "sum":
                raise Declined(
                    f"A query cannot take the {outer.text} of totals. Ask for the total of each group first."
                )

    def _count(self, cue: Mention) -> list[Measure]:
        question = self._question
        noun = question.after(
            cue,
            "column",
            "unit",
            "rows",
            "word",
            over=["preposition", "distinct", "value", "values", "function", "not"],
        )
        while (
            noun
            and noun.kind != "rows"
            and (noun.is_used or not is_plural(noun.text))
            and (head := question.after(noun, "column", "rows", "unit"))
        ):
            noun = head
        noun = noun or question.before(cue, "column")
        return self._counted(noun) if noun and not noun.is_used else [COUNT]

    def _counted(self, noun: Mention) -> list[Measure]:
        question = self._question
        distinct = question.unused("distinct")
        use(*distinct)
        if noun.kind == "unit":
            use(noun)
            return [Measure("distinct", Field(each, noun.meaning)) for each in question.dates(noun)]
        if noun.kind == "word" and (distinct or self.names_its_rows):
            texts = question.guess(
                noun, [each for each in question.columns if each.kind == "text" or is_identifier(each)]
            )
            return [*([] if distinct else [COUNT]), *(Measure("distinct", Field(each)) for each in texts)]
        if noun.kind != "column":
            return [COUNT]
        use(noun)
        return [_count_of(column, noun, bool(distinct)) for column in noun.columns if column.kind != "other"]

    def _share(self, cue: Mention) -> list[Measure]:
        question = self._question
        name = question.after(cue, "column", over=["preposition", "function", "value"]) or question.before(
            cue, "column"
        )
        if name and not name.is_used and self.is_quantity(name) and cue.kind != "rate":
            use(name)
            return [Measure("share", Field(each)) for each in self._numeric(name)]
        if name and not name.is_used and not name.columns[0].is_unique:
            raise Declined(f"A share is of rows or of a sum, and “{name.text}” is neither. Ask for the share of rows.")
        return [Measure("share")]

    def _statistics(self, cue: Mention) -> list[list[Measure]]:
        question, is_extreme = self._question, cue.kind == "extreme"
        name = self._argument(cue, dates=is_extreme)
        if (
            name is None
            and cue.meaning == "sum"
            and (noun := question.after(cue, "rows", "column", "word", over=_PASSED))
        ):
            if is_plural(noun.text) and (noun.kind != "word" or not self._numbers):
                return [self._counted(noun)]
        names = [name]
        while name and (joiner := question.after(name, "and", "comma")):
            name = question.after(joiner, "column", over=["and"])
            name = name if name and not name.is_used and self.is_quantity(name) else None
            names += [name] if name else []
        figures = [
            [
                Measure(direction_of(cue.meaning, column) if is_extreme else cue.meaning, Field(column))
                for column in self._columns(cue, each)
            ]
            for each in names
        ]
        if cue.meaning == "sum" and names == [None]:
            figures[0].append(COUNT)
        return figures

    def _argument(self, cue: Mention, dates: bool) -> Mention | None:
        """The name that follows a function, or failing that, one that nothing else has a use for."""
        question = self._question

        def fits(mention: Mention) -> bool:
            return any(
                each.kind in ("number", "boolean") or each.flag or (dates and each.kind == "date")
                for each in mention.columns
            )

        following = question.mentions[question.mentions.index(cue) + 1 :]
        for mention in following:
            is_condition = any(slot.first.start <= mention.start < slot.last.end for slot in self._slots)
            if (
                mention.kind == "column"
                and fits(mention)
                and (not is_condition or any(slot.column is mention for slot in self._slots))
            ):
                if is_condition and any(map(self.is_quantity, question.unused("column"))):
                    continue
                return mention
            if (
                mention.kind not in (*_PASSED, "rows")
                and not is_condition
                and not (mention.kind in ("word", "column") and question.after(mention, "column"))
            ):
                break
        if cue.kind == "extreme" and cue.meaning.of not in ("", "merit", "amount"):
            return None
        word = question.after(cue, "word", over=["preposition"])
        if word and not word.is_used and not is_plural(word.text):
            return None
        return next(filter(self.is_quantity, question.unused("column")), None)

    def _columns(self, cue: Mention, name: Mention | None) -> list[Column]:
        """The columns that a function may be of."""
        question = self._question
        of = cue.meaning.of if cue.kind == "extreme" else ""
        if name is not None:
            use(name)
            return [each for each in name.columns if each.kind == "date" and cue.kind == "extreme"] * (
                of == "date" or not self.is_quantity(name)
            ) or self._numeric(name)
        if of == "date":
            return question.dates(cue, takes_years=True)
        if named := [each for each in columns_for(of, self._numbers) if of not in ("", "merit", "amount", "rows")]:
            return named
        if of == "age":
            return question.dates(cue, takes_years=True)
        text = question.after(cue, "column", over=["preposition"])
        if text and not text.is_used and not is_plural(text.text):
            raise Declined(
                f"{text.columns[0].name} does not hold numbers, so it has no “{cue.text}”. Convert it first."
            )
        word = question.after(cue, "word", over=["preposition", "value", "rows", "number", "by", "column"])
        while word and (head := question.after(word, "word")) and not head.text.endswith("ed"):
            use(word)
            word = head
        return question.guess(word or next(iter(question.unused("word", "values")[::-1]), cue), self._numbers)

    def _numeric(self, name: Mention) -> list[Column]:
        columns = [each for each in name.columns if each in self._numbers] or [
            each for each in name.columns if each.kind in ("number", "boolean")
        ]
        if not columns or columns[0].kind == "boolean":
            raise Declined(f"{name.columns[0].name} does not hold numbers. Ask for a count or a share of its values.")
        return columns


def _count_of(column: Column, noun: Mention, is_distinct: bool) -> Measure:
    """ "How many units" is a sum, "how many ratings" a count of values, and "how many cities" one of different values."""
    if is_distinct or column.kind != "number" or is_identifier(column) or holds_years(column):
        is_prose = any(len(value.split()) > 5 for value in column.values)
        return Measure("filled" if is_prose and not is_distinct else "distinct", Field(column))
    is_counted = any(map(is_plural, words_of(column.name))) or has_word(
        column, ["quantity", "qty", "count", "num", "number"]
    )
    return Measure(
        "sum" if is_counted and (column.is_integer or not has_word(column, ["sales"])) else "filled", Field(column)
    )


def direction_of(scale: Extreme, column: Column | None) -> Any:
    """The oldest has the lowest year of birth, and the best time is the lowest."""
    is_reversed = column is not None and (
        (scale.of == "age" and (column.kind == "date" or holds_years(column)))
        or (scale.of == "merit" and has_word(column, LOWER_IS_BETTER))
    )
    return {"min": "max", "max": "min"}[scale.direction] if is_reversed else scale.direction
