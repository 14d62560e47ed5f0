"""What a question asks for, once its conditions are set aside: measures, groups, rows, and their order."""

from dataclasses import replace
from itertools import product
from typing import Any

from jupyter_llm.queries.measures import Measures, direction_of
from jupyter_llm.queries.names import has_word, is_identifier, is_plural
from jupyter_llm.queries.plan import Column, Declined, Field, Measure, Query
from jupyter_llm.queries.question import Mention, Question, use
from jupyter_llm.queries.ranges import Slot, is_limit
from jupyter_llm.queries.vocabulary import Extreme

_COUNT = Measure("count")
_NOUNS = ("column", "unit", "rows", "word")
_TWO_STEPS = "That takes two steps, and a query does one. Ask for the figure of each group first."


class Selections:
    """Reads the question's mentions in turn, and marks those that it uses."""

    def __init__(self, question: Question, slots: list[Slot]) -> None:
        self._question, self._slots = question, slots
        self._reader = Measures(question, slots)
        limits = [each for each in question.unused("number") if is_limit(question, each)][:1]
        self._limit: int | None = limits[0].meaning.value if limits else None
        self._sort = next(iter(question.unused("order") or question.unused("sort")), None)
        self._is_ranking = bool(
            self._sort
            or self._limit
            or any(each.text.lower() in ("top", "bottom") for each in question.unused("extreme"))
        )
        use(*limits)
        self._subject = self._find_subject()
        self._groups = self._read_groups()

    def queries(self) -> list[Query]:
        """Each way to read the question, with no conditions yet."""
        question = self._question
        extremes = question.unused("extreme")
        is_ranked = self._subject is not None or self._limit or question.unused("who", "when")
        is_mode = any(each.meaning.of == "rows" for each in extremes)
        measures = self._reader.read(with_extremes=not is_ranked and not is_mode)
        if extreme := self._read_extreme():
            return self._ranked(extreme, measures)
        if self._subject and self._subject.kind != "rows" and (measures or self._groups):
            self._groups.insert(0, self._fields(self._subject))
        if not measures and self._groups:
            measures = [self._reader.implied()]
        if not measures:
            return self._listed()
        if len(measures) > 1 and (self._sort or any(each[0].function == "share" for each in measures)):
            raise Declined("A share or an order goes with one figure. Ask for one at a time.")
        direction = self._read_sort("max") if self._groups else None
        return [
            Query(chosen, groups, direction=direction)
            for chosen in product(*measures)
            for groups in product(*self._groups)
        ]

    def _find_subject(self) -> Mention | None:
        """The noun that is asked for: "city" in "which city", "top 3 cities" and "the city with the most"."""
        question = self._question
        for mention in question.unused(*_NOUNS):
            following = question.after(mention, *_NOUNS)
            if (
                following
                and not following.is_used
                and (following.kind in ("column", "rows") or is_plural(following.text))
                and not is_plural(mention.text)
            ) or self._reader.is_quantity(mention):
                continue
            asks = question.before(mention, "which", over=["number", "value", "values", "distinct"])
            extreme = question.before(mention, "extreme", over=["number", "value", "column", "word", "rows", "verb"])
            is_first = not question.before(
                mention, "by", "function", "extreme", "sort", over=["preposition", "distinct", *_NOUNS]
            )
            ranks = (
                extreme
                and not question.before(mention, "preposition")
                and (
                    mention.kind != "word"
                    or self._limit
                    or is_plural(mention.text)
                    or extreme.meaning.of not in ("", "merit")
                    or question.before(mention, "column")
                )
            )
            if asks or (ranks and (extreme is None or extreme.meaning.of != "amount" or self._limit)):
                return mention
            if is_first and question.after(
                mention,
                "extreme",
                "sort",
                over=["have", "be", "verb", "relative", "which", "who", "preposition", "value", "period", "number"],
            ):
                return mention
            if self._sort and question.before(mention, "sort") and question.after(mention, "by"):
                return mention
        return None

    def _read_groups(self) -> list[list[Field]]:
        question, groups = self._question, []
        for cue in question.unused("by", "breakdown", "periodic"):
            if cue.kind == "periodic":
                groups.append(self._fields(cue))
                continue
            noun = question.after(cue, *_NOUNS, over=["preposition", "values", "distinct"])
            if cue.kind == "breakdown" and question.unused("by"):
                use(cue)
                continue
            if cue.kind == "breakdown":
                noun = noun or question.before(cue, "column")
            elif not noun and (count := question.after(cue, "function")) and not self._is_ranking:
                noun = question.after(count, "column")
                use(noun and count)
            while (
                noun
                and not noun.is_used
                and not (self._is_ranking and self._subject and self._reader.is_quantity(noun))
            ):
                noun = question.after(noun, "column", "unit") or noun if noun.kind in ("rows", "word") else noun
                use(cue)
                if noun.kind == "rows" or noun is self._subject or self._is_row_noun(noun):
                    use(noun if noun is not self._subject else None)
                    break
                if self._subject and self._is_ranking and noun.kind == "word":
                    break
                groups.append(self._fields(noun))
                joiner = question.after(noun, "and", "comma")
                noun = joiner and question.after(joiner, "column", "unit", "word", over=["and"])
        if versus := question.unused("versus"):
            listed = [
                slot.options for slot in self._slots if slot.options[0].test == "is" and len(slot.options[0].values) > 1
            ]
            groups += [[each.field for each in options] for options in listed[:1] if [options[0].field] not in groups]
            use(*(versus if groups else ()))
        return groups

    def _is_row_noun(self, noun: Mention) -> bool:
        """As in "the mean bill per guest", where "guests" stands in the question too."""
        return noun.kind == "word" and any(
            each.text.lower() == f"{noun.text.lower()}s" for each in self._question.mentions
        )

    def _fields(self, noun: Mention) -> list[Field]:
        question = self._question
        use(noun)
        if noun.kind in ("unit", "periodic"):
            named = [each for each in question.columns if str(each.name).lower() == noun.meaning]
            dates = named or question.dates(noun, takes_years=noun.meaning == "year")
            return [Field(each, noun.meaning if each.kind == "date" else None) for each in dates]
        if noun.kind == "word":
            return list(
                map(
                    Field, question.guess(noun, [each for each in question.columns if each.kind == "text" or each.flag])
                )
            )
        if any(each.kind == "other" for each in noun.columns):
            raise Declined(f"{noun.columns[0].name} is not one column of numbers, texts, booleans or dates.")
        texts = [each for each in noun.columns if each.kind == "text"]
        return [Field(each, "day" if each.kind == "date" else None) for each in texts or noun.columns]

    def _read_extreme(self) -> Mention | None:
        extremes = self._question.unused("extreme")
        if len(extremes) == 2 and extremes[0].text.lower() in ("top", "bottom"):  # As in "the top 3 cheapest".
            use(extremes.pop(0))
        use(*extremes[:1])
        return extremes[0] if extremes else None

    def _read_sort(self, otherwise: Any) -> Any:
        cues = self._question.unused("order", "sort")
        use(*cues)
        return next((each.meaning for each in cues if each.meaning), otherwise if cues else None)

    def _ranked(self, extreme: Mention, measures: list[list[Measure]]) -> list[Query]:
        question, subject = self._question, self._subject
        scale: Extreme = extreme.meaning
        if (
            self._limit is None
            and subject
            and is_plural(subject.text.lower())
            and extreme.text.lower() in ("top", "bottom")
        ):
            raise Declined(f"Say how many are wanted, as in “{extreme.text} 5”.")
        use(
            *question.unused("sort"),
            *(each for each in question.unused("by") if not question.after(each, "period", "number")),
        )
        limit = self._limit or 1
        if subject and self._groups:
            raise Declined(f"A query cannot find the “{extreme.text}” within each group. Ask about one group.")
        if len(measures) > 1:
            raise Declined("A ranking goes by one figure. Ask for one at a time.")
        if (
            not subject
            and not self._groups
            and question.unused("when")
            and (measures or scale.of in ("rows", "amount"))
        ):
            raise Declined("Say which unit of time is meant, as in “which month”.")
        if subject is None and not self._groups and scale.of == "rows":
            subject = next(iter(question.unused("column", "unit")), None)
        if (
            subject is None
            and question.unused("who")
            and (measures or scale.of in ("rows", "amount"))
            and not self._label()
        ):
            self._groups = [
                list(
                    map(
                        Field,
                        question.guess(
                            question.unused("who")[0], [each for each in question.columns if each.kind == "text"]
                        ),
                    )
                )
            ]
        is_rows = not self._groups and (
            subject is None
            or subject.kind == "rows"
            or (
                subject.kind == "word"
                and not measures
                and scale.of not in ("rows", "amount")
                and not self._reader.names_its_rows
            )
        )
        groups = self._groups or ([] if is_rows or subject is None else [self._fields(subject)])
        use(subject)
        if is_rows and measures:
            if (
                not (label := self._label())
                or measures[0][0].function not in ("sum", "mean")
                or self._limit
                and not question.before(extreme, "have", "which", "who", "list", over=["be"])
                and extreme is not question.mentions[0]
            ):
                raise Declined(_TWO_STEPS)
            groups, is_rows = [[Field(label[0])]], False
        options = measures[0] if measures else self._reader.ranked_by(extreme, is_rows)
        queries = []
        for measure, keys in product(options, product(*groups)):
            column = measure.field.column if measure.field else None
            query = Query(direction=direction_of(scale, column), limit=limit)
            is_by_row = not measures and column and (is_rows or (keys[0].column.is_unique and len(keys) == 1))
            if column and (is_by_row or (not measures and measure.function == "max")):
                shown = [each.column for each in keys]
                if any(each.part for each in keys):
                    queries.append(
                        replace(query, measures=(Measure(query.direction or "max", Field(column)),), groups=keys)
                    )
                else:
                    queries.append(replace(query, order=column, columns=tuple(shown)))
            else:
                queries.append(replace(query, measures=(measure,), groups=keys))
        shown = self._shown_columns() if all(each.order for each in queries) else []
        return [self._showing(query, chosen) for query in queries for chosen in product(*shown)]

    def _showing(self, query: Query, columns: tuple[Column, ...]) -> Query:
        if query.order is None:
            return query
        question, columns = self._question, (*query.columns, *columns)
        if (
            not columns
            and query.limit == 1
            and (question.unused("who") or (self._subject and question.before(self._subject, "which")))
        ):
            columns = tuple(self._label())
        if columns == (query.order,) and query.limit == 1:
            return Query((Measure(query.direction or "max", Field(query.order)),))
        columns += (query.order,) if columns and query.limit != 1 else ()
        return replace(query, columns=tuple(dict.fromkeys(columns)))

    def _label(self) -> list[Column]:
        """The column that says which row is which, if there is one."""
        keys = [each for each in self._question.columns if each.is_unique and is_identifier(each)]
        return ([each for each in keys if has_word(each, ["name", "title"])] if len(keys) > 1 else keys)[:1]

    def _shown_columns(self) -> list[list[Column]]:
        question = self._question
        when = [question.dates(each, takes_years=True) for each in question.unused("when")]
        names = question.unused("column")
        use(*names, *question.unused("when"))
        return [*when, *(list(each.columns) for each in names)]

    def _listed(self) -> list[Query]:
        """With no function and no ranking, the question is for rows, or for a column's values."""
        question = self._question
        if self._sort:
            key = next(
                (name for cue in question.unused("by", "sort")[::-1] if (name := question.after(cue, "column"))), None
            )
            if key is None or key.columns[0].kind == "other":
                raise Declined("Say which column to sort by.")
            use(key, *question.unused("by"))
            direction = self._read_sort("max" if self._sort.text.lower().startswith("rank") else "min")
            shown = self._shown_columns()
            return [
                Query(
                    columns=tuple(dict.fromkeys((*chosen, order))) if chosen else (), order=order, direction=direction
                )
                for order in key.columns
                for chosen in product(*shown)
            ]
        is_one_row = any(
            each.test == "is" and each.field.column.is_unique for slot in self._slots for each in slot.options
        )
        names = question.unused("column", "unit")
        quantities = list(filter(self._reader.is_quantity, names))
        if (
            not is_one_row
            and not question.unused("list", "distinct", "values")
            and (quantities or question.unused("how much"))
        ):
            return [Query((each,)) for each in self._reader.implied()]
        if len(names) == 1 and not is_one_row and (question.unused("distinct") or not quantities):
            use(*question.unused("distinct"))
            return [Query(groups=(each,)) for each in self._fields(names[0])]
        if not names and not (
            self._slots
            and (question.unused("list", "who", "when") or self._subject or question.mentions[0].kind == "rows")
        ):
            raise Declined("The question asks for no count, sum, mean, extreme or list of what the table holds.")
        return [Query(columns=tuple(dict.fromkeys(chosen))) for chosen in product(*self._shown_columns())]
