"""A question as a row of mentions, each of which a query must account for."""

from collections import Counter
from collections.abc import Collection
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from jupyter_llm.queries.plan import Column, Declined
from jupyter_llm.queries.reading.names import entity_of, holds_years, is_identifier, is_plural, is_quantity

ANY = Column("any", -1, "other")
"""It is offered beside each guess, so that the model can name something that the table lacks."""
NOUNS = ("column", "unit", "rows", "word")
VERBS = ("be", "have", "verb")
_MOST_SHOWN = 40


@dataclass(eq=False)
class Mention:
    kind: str
    """A kind from the vocabulary, or "column", "value", a literal's kind, or "word" if it is none of these. Once
    the conditions are read, each is one "condition"."""
    start: int
    end: int
    meaning: Any = None
    """For a value, the texts that it matches in each column."""
    columns: tuple[Column, ...] = ()
    """Those that it may stand for."""
    is_near: bool = False
    """Whether it matched by a synonym or another spelling, which the answer then says."""
    text: str = ""
    is_used: bool = False

    @property
    def is_quantity(self) -> bool:
        return self.kind == "column" and any(map(is_quantity, self.columns))

    @property
    def is_plural(self) -> bool:
        return is_plural(self.text)

    def says(self, *phrases: str) -> bool:
        return self.text.lower() in phrases


@dataclass
class Question:
    text: str
    mentions: list[Mention]
    columns: list[Column]
    guessed: list[Mention] = field(default_factory=list)
    """The words that the model is asked to find a column or a value for."""
    offered: set[Column] = field(default_factory=set)
    """The columns that it may choose for them."""

    def unused(self, *kinds: str) -> list[Mention]:
        return [each for each in self.mentions if each.kind in kinds and not each.is_used]

    def first(self, *kinds: str) -> Mention | None:
        return next(iter(self.unused(*kinds)), None)

    def after(self, mention: Mention, *kinds: str, over: Collection[str] = ()) -> Mention | None:
        """The next mention, if it is of one of these kinds. Those of the kinds `over` are passed by."""
        return _nearest(self.mentions[self.mentions.index(mention) + 1 :], kinds, over)

    def before(self, mention: Mention, *kinds: str, over: Collection[str] = ()) -> Mention | None:
        return _nearest(self.mentions[: self.mentions.index(mention)][::-1], kinds, over)

    def between(self, first: Mention, last: Mention) -> list[Mention]:
        return [each for each in self.mentions if first.end <= each.start and each.end <= last.start]

    def head(self, noun: Mention) -> Mention:
        """The last noun of a compound, such as "order status"."""
        following = self.after(noun, "column", "unit", "rows")
        if noun.is_plural or not following or following.is_used or (noun.kind == "column" and following.is_quantity):
            return noun
        return self.head(following)

    def of_kind(self, kind: str) -> list[Column]:
        return [column for column in self.columns if column.kind == kind]

    @property
    def quantities(self) -> list[Column]:
        return list(filter(is_quantity, self.columns))

    @property
    def keys(self) -> list[Column]:
        """The columns that say which row is which, with names before numbers."""
        keys = [column for column in self.columns if column.is_unique and is_identifier(column)]
        return sorted(keys, key=lambda column: not str(column.name).lower().endswith(("name", "title")))

    @property
    def names_its_rows(self) -> bool:
        """Whether a key such as `order_id` says what a row is."""
        return any(map(entity_of, self.keys))

    @cached_property
    def shown(self) -> list[Column]:
        """The columns that the model sees. A wide table loses its numbered series, but for those that are named."""
        usable = [column for column in self.columns if column.kind != "other"]
        if len(usable) <= _MOST_SHOWN:
            return usable
        series = {column: "".join(filter(str.isalpha, str(column.name))) for column in usable}
        sizes = Counter(series.values())
        kept = {*[column for column in usable if sizes[series[column]] <= 3][:_MOST_SHOWN]}
        kept |= {column for each in self.mentions if len(each.columns) <= _MOST_SHOWN for column in each.columns}
        return [column for column in usable if column in kept]

    def guess(self, word: Mention, columns: list[Column]) -> list[Column]:
        """The options for a word that names no column: those of `columns` that nothing else names, and `ANY`."""
        named = {each.columns[0] for each in self.mentions if each.kind == "column" and len(each.columns) == 1}
        use(word)
        self.guessed.append(word)
        options = [column for column in columns if column not in named and column in self.shown]
        if word.kind == "word" and (word.meaning == "quoted" or not word.text.isalpha()):
            options = []  # It is spelt as a name, and so is no synonym.
        self.offered.update(options)
        return [*options, ANY]

    def dates(self, near: Mention, takes_years: bool = False) -> list[Column]:
        """The date columns that a period or a unit may refer to: the one that is named closest to it, or else all."""
        usable = [each for each in self.columns if each.kind == "date" or (takes_years and holds_years(each))]
        if not usable:
            raise Declined(
                f"“{near.text}” needs a column of dates, and the table has none. "
                "If one holds them as text, convert it first, as with pd.to_datetime."
            )
        naming = [each for each in self.mentions if set(each.columns) & set(usable)]
        if not naming:
            return usable
        # A verb says more than a noun: "orders shipped in May" is about `ship_date`, and not `order_date`.
        closest = min(naming, key=lambda each: (each.kind == "rows", max(near.start - each.end, each.start - near.end)))
        if closest.kind != "rows" and not self.before(closest, "extreme", "by", "which", "sort"):
            use(closest)
        return [column for column in closest.columns if column in usable]


def use(*mentions: Mention | None) -> None:
    for mention in filter(None, mentions):
        mention.is_used = True


def _nearest(mentions: list[Mention], kinds: Collection[str], over: Collection[str]) -> Mention | None:
    for mention in mentions:
        if mention.kind in kinds:
            return mention
        if mention.kind not in over:
            break
    return None
