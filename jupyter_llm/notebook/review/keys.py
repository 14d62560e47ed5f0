"""What is typed into a review's text box: number keys, and a search among the labels."""

import re
from collections.abc import Sequence
from typing import Literal, NamedTuple

from jupyter_llm.labelling.labels import Labels

_NUMBER_KEYS = "123456789"
_MOST_BUTTONS = 24


class Typed(NamedTuple):
    chosen: frozenset[int] = frozenset()
    query: str = ""
    action: Literal["answer", "skip", "undo"] | None = None


class Menu:
    """The labels on offer for one row. Each goes by its place in `labels`."""

    def __init__(self, labels: Labels, suggested: Sequence[int] = ()) -> None:
        self._labels, self.is_long = labels, len(labels) > _MOST_BUTTONS
        self._order = list(dict.fromkeys([*(suggested if self.is_long else ()), *range(len(labels))]))
        self._are_own_keys = all(re.fullmatch("[0-9]", name) for name in labels.names)
        # Among many codes such as "E11", a digit has to be part of the search.
        has_digits = any(re.search("[0-9]", name) for name in labels.names)
        self.has_keys = self._are_own_keys or len(labels) <= len(_NUMBER_KEYS) or not has_digits

    def matches(self, query: str) -> list[int]:
        """The labels that have each word of the query, in their name or description, with the best first."""
        if not (words := _words(query)):
            return self._order
        names, described = list(map(_words, self._labels.names)), list(map(_words, self._labels.described))

        def rank(place: int) -> tuple[bool, ...]:
            name = " ".join(names[place])
            starts_words = all(any(own.startswith(word) for own in names[place]) for word in words)
            is_in_name = all(word in name for word in words)
            return name != " ".join(words), not name.startswith(" ".join(words)), not starts_words, not is_in_name

        return sorted(
            (place for place in self._order if all(word in " ".join(described[place]) for word in words)), key=rank
        )

    def shown(self, query: str) -> dict[int, str]:
        """The labels that get a button, each with its key, or "" if it has none."""
        places = self.matches(query)[: len(_NUMBER_KEYS) if self.is_long else None]
        if self._are_own_keys:
            return {place: self._labels.names[place] for place in places}
        return {place: _NUMBER_KEYS[at : at + 1] if self.has_keys else "" for at, place in enumerate(places)}

    def read(self, text: str) -> Typed:
        """All that has been typed for this row is read anew, as a busy kernel gets several keys in one message."""
        chosen, query = frozenset[int](), ""
        for key in text:
            if not query.strip() and key in "<>":
                return Typed(chosen, action="undo" if key == "<" else "skip")
            if not query.strip() and key == "\n" and self._labels.multi:
                return Typed(chosen, action="answer")
            if key == "\n":
                found = self.matches(query)[:1] if query.strip() else []
            elif self.has_keys and key in "0123456789":
                found = [place for place, own in self.shown(query).items() if own == key]
            else:
                query += key
                continue
            chosen, query = chosen ^ frozenset(found), ""
            if found and not self._labels.multi:
                return Typed(chosen, action="answer")
        return Typed(chosen, query)


def _words(text: str) -> list[str]:
    return text.casefold().replace("_", " ").split()
