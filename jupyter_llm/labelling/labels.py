"""The labels that a row can get, and how probabilities become one label or a list of them."""

import enum
import math
import re
import typing
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from jupyter_llm.common.texts import Texts, as_list, is_null
from jupyter_llm.errors import SettingError, did_you_mean
from jupyter_llm.labelling.codebooks import read_codebook
from jupyter_llm.schemas.structured_output import check_choices

Label = str | int | bool
Probs = NDArray[np.float64]
"""A probability for each label, along the last axis."""
_FEWEST_TO_COVER = 20
_MANY_LABELS, _GREATEST_HEAD_START = 40, 2.3
_RESIDUAL = re.compile(
    r"(no|not|non|none|nothing|other)[ -].+|none|neither|others?|something else|misc(ellaneous)?", re.I
)


class Example(NamedTuple):
    row: Texts
    probs: Probs
    """1 for each of its labels, and 0 for the others."""

    @property
    def text(self) -> str:
        return "\n".join(self.row)


class Examples(NamedTuple):
    labelled: Sequence[Example] = ()
    picks: Sequence[str] = ()
    """If they come from a review: how each was picked."""
    pool: Sequence[str] = ()
    """If they come from a review: texts of its table, in an order that is as good as random."""

    @property
    def is_representative(self) -> bool:
        """Whether they cover their table, so that a label that is rare among them is rare in it."""
        return self.picks.count("diverse") >= max(_FEWEST_TO_COVER, len(self.labelled) / 3)


@dataclass(frozen=True)
class Labels:
    values: tuple[Label, ...]
    descriptions: tuple[str, ...]
    multi: bool = False
    """Whether a row gets a list. Each label's probability then stands alone."""
    has_other: bool = False
    """Whether the last one is for a row that fits no other."""

    def __len__(self) -> int:
        return len(self.values)

    @cached_property
    def names(self) -> list[str]:
        return list(map(str, self.values))

    @property
    def named(self) -> list[str]:
        """The names of all but the `other` label, whose name says nothing about its rows."""
        return self.names[:-1] if self.has_other else self.names

    @cached_property
    def is_residual(self) -> NDArray[np.bool_]:
        """Which label, if any, is for rows that fit no other: `other`, or the only one named like "no complaint"."""
        if self.has_other:
            return np.array([*[False] * len(self.named), True])
        found = np.array([bool(_RESIDUAL.fullmatch(name.replace("_", " "))) for name in self.names])
        return found if found.sum() == 1 and len(self) > 1 and not self.multi else np.zeros_like(found)

    @property
    def head_start(self) -> float:
        """With `multi`, the log-odds by which each of a few labels is likelier to apply than each of many."""
        return min(math.log(_MANY_LABELS / len(self)), _GREATEST_HEAD_START) if self.multi else 0

    @property
    def are_codes(self) -> bool:
        """Whether they are like 1, 2 or "A7", so that only examples can say what they mean."""
        return not any(re.search(r"[^\W\d_]{2}|[^\x00-\x7f]", each) for each in self.described)

    @property
    def described(self) -> list[str]:
        pairs = zip(self.names, self.descriptions, strict=True)
        return [f"{name}: {meaning}" if meaning else name for name, meaning in pairs]

    def chosen(self, probs: Probs) -> Any:
        """One row's label, or its list."""
        if self.multi:
            return [value for value, prob in zip(self.values, probs, strict=True) if prob > 0.5]
        return self.values[int(np.argmax(probs))]

    def confidence(self, probs: Probs) -> Probs:
        """The probability of the likeliest label, or with `multi` of the whole list."""
        found: Probs = np.maximum(probs, 1 - probs).prod(axis=-1) if self.multi else probs.max(axis=-1)
        return found

    def agree(self, first: Probs, second: Probs) -> NDArray[np.bool_]:
        if self.multi:
            return np.asarray(((first > 0.5) == (second > 0.5)).all(axis=-1))
        return np.asarray(first.argmax(axis=-1) == second.argmax(axis=-1))

    def one_hot(self, answer: Any, where: str) -> Probs:
        """The probabilities of a known answer. `where`, such as "Example 3", names it in an error."""
        probs = np.zeros(len(self))
        for label in as_labels(answer) if self.multi else [plain_label(answer)]:
            if not isinstance(label, Label) or label not in self.values:
                hint = did_you_mean(str(label), self.names, "Add it to labels, or drop the example.")
                raise SettingError(f"{where} has the label {label!r}, which is not one of the labels. {hint}")
            probs[self.values.index(label)] = 1
        return probs


def read_labels(given: Any, multi: object = False, other: Any = None) -> Labels:
    """From a list, a column, an Enum, a Literal, or a codebook: a dict, Series or frame of labels and descriptions."""
    described = [(plain_label(label), meaning or "") for label, meaning in _with_descriptions(given)]
    if not isinstance(multi, bool):
        raise SettingError(f"multi is True or False, not {multi!r}.")
    if other is not None:
        if multi:
            raise SettingError("With multi=True, a row that fits no label gets an empty list. Leave out other.")
        other = plain_label(other)
        meaning = next((meaning for label, meaning in described if label == other), "")
        described = [*(each for each in described if each[0] != other), (other, meaning)]
        if len(described) == 1:
            raise SettingError(f"labels must have at least one entry besides {other!r}.")
    values, descriptions = [label for label, _ in described], [meaning for _, meaning in described]
    if wrong := [each for each in values if not isinstance(each, Label)]:
        raise SettingError(f"A label is text, a whole number, True or False, and {wrong[0]!r} is not. Convert it.")
    if wrong := [each for each in values if type(each) is not type(values[0])]:
        raise SettingError(f"One column cannot hold both {values[0]!r} and {wrong[0]!r}. Give labels of one type.")
    if wrong := [each for each in descriptions if not isinstance(each, str)]:
        raise SettingError(f"A label's description is text, and {wrong[0]!r} is not. Convert it.")
    check_choices(list(map(str, values)), "labels")
    return Labels(tuple(values), tuple(descriptions), multi, has_other=other is not None)


def plain_label(label: Any) -> Any:
    """An Enum member's value, and Python's own type for NumPy's. pandas keeps 2 as 2.0 beside a null."""
    value = label.value if isinstance(label, enum.Enum) else label
    value = value.item() if isinstance(value, np.generic) else value
    return int(value) if isinstance(value, float) and value.is_integer() else value


def as_labels(cell: Any) -> list[Any]:
    """A cell of a column of lists. A lone label is a list of one, and a null an empty one."""
    if isinstance(cell, list | tuple | set | frozenset | np.ndarray):
        return list(map(plain_label, cell))
    return [] if is_null(cell) or cell == "" else [plain_label(cell)]


def _with_descriptions(given: Any) -> list[tuple[Any, Any]]:
    if isinstance(given, Mapping):
        return list(given.items())
    if (codebook := read_codebook(given)) is not None:
        return [(label, description) for label, description, _ in codebook]
    if typing.get_origin(given) is typing.Literal:
        labels = list(typing.get_args(given))
    elif isinstance(given, enum.EnumType):
        labels = list(given)
    else:
        labels = as_list(given, "a list of labels")
        if hasattr(given, "unique"):  # A column, in which labels repeat.
            labels = list({repr(each): each for each in labels if not is_null(each)}.values())
    return [(label, "") for label in labels]
