"""A question as a row of mentions, each of which a query must account for."""

from collections.abc import Collection
from dataclasses import dataclass, field
from typing import Any

from jupyter_llm.queries.names import holds_years
from jupyter_llm.queries.plan import Column, Declined

ANY = Column("any", -1, "other")
"""Offered beside each guess, so that the model can name something that the table lacks."""
_MOST_SHOWN = 40


@dataclass(eq=False)
class Mention:
    kind: str
    """"column", "value", "number", "period", "search", a kind from the vocabulary, or "word" if it is none of them."""
    start: int
    end: int
    meaning: Any = None
    """For a value, the texts that it matches in each column."""
    columns: tuple[Column, ...] = ()
    """Those that it may stand for."""
    is_near: bool = False
    """Whether it matched by a synonym or a slip of spelling, which the answer then says."""
    text: str = ""
    is_used: bool = False


@dataclass
class Question:
    text: str
    mentions: list[Mention]
    columns: list[Column]
    guessed: list[Mention] = field(default_factory=list)
    """The words that the model is asked to find a column or a value for."""

    def unused(self, *kinds: str) -> list[Mention]:
        return [each for each in self.mentions if each.kind in kinds and not each.is_used]

    def after(self, mention: Mention, *kinds: str, over: Collection[str] = ()) -> Mention | None:
        """The next mention, if it is of one of these kinds. Those of the kinds `over` are passed by."""
        return _first(self.mentions[self.mentions.index(mention) + 1 :], kinds, over)

    def before(self, mention: Mention, *kinds: str, over: Collection[str] = ()) -> Mention | None:
        return _first(self.mentions[: self.mentions.index(mention)][::-1], kinds, over)

    def between(self, first: Mention, last: Mention) -> list[Mention]:
        return [each for each in self.mentions if first.end <= each.start and each.end <= last.start]

    @property
    def shown(self) -> list[Column]:
        """The columns that the model sees. Of a wide table, those that are named, and then the least alike."""
        usable = [column for column in self.columns if column.kind != "other"]
        named = {column for each in self.mentions if len(each.columns) < _MOST_SHOWN for column in each.columns}
        families = ["".join(filter(str.isalpha, str(column.name))) for column in usable]
        sizes = {column: families.count(family) for column, family in zip(usable, families, strict=True)}
        if len(usable) > _MOST_SHOWN:
            usable = sorted((each for each in usable if sizes[each] <= 3), key=sizes.__getitem__)[:_MOST_SHOWN]
        return sorted({*usable, *(each for each in named if each.kind != "other")}, key=lambda each: each.position)

    def guess(self, word: Mention | None, columns: list[Column]) -> list[Column]:
        """The options for a word that names no column: those of `columns` that nothing else names."""
        named = {each.columns[0] for each in self.mentions if each.kind == "column" and len(each.columns) == 1}
        if word is not None:
            word.is_used = True
            self.guessed.append(word)
        return [*(column for column in columns if column not in named and column in self.shown), ANY]

    def dates(self, near: Mention, takes_years: bool = False) -> list[Column]:
        """The date columns that a period or a unit may refer to: the one named closest to it, or else all."""
        usable = [each for each in self.columns if each.kind == "date" or (takes_years and holds_years(each))]
        if not usable:
            raise Declined(
                f"“{near.text}” needs a column of dates, and the table has none. "
                "If one holds them as text, convert it first, as with pd.to_datetime."
            )
        naming = [each for each in self.mentions if set(each.columns) & set(usable)]
        if not naming:
            return usable
        closest = min(naming, key=lambda each: max(near.start - each.end, each.start - near.end))
        closest.is_used = closest.is_used or not self.before(closest, "extreme", "by", "which", "sort")
        return [column for column in closest.columns if column in usable]


def use(*mentions: Mention | None) -> None:
    for mention in filter(None, mentions):
        mention.is_used = True


def _first(mentions: list[Mention], kinds: Collection[str], over: Collection[str]) -> Mention | None:
    for mention in mentions:
        if mention.kind in kinds:
            return mention
        if mention.kind not in over:
            break
    return None
