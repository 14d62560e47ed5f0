"""Reading columns of labels as people keep them: typed by hand, or written to CSV and read back."""

import ast
import re
import unicodedata
from collections.abc import Collection, Sequence
from typing import Any, NamedTuple

import numpy as np

from jupyter_llm.common.texts import is_null
from jupyter_llm.labelling.labels import as_labels

_ITEM = r"""'(?:[^'\\\n]|\\[\\'nt])*'|"(?:[^"\\\n]|\\[\\"nt]|\\u[0-9a-fA-F]{4})*"|-?(?:0|[1-9]\d*)\b|True|False"""
# Python and JSON put commas between a list's items, and NumPy only spaces.
_WRITTEN_LIST = re.compile(rf"\[\s*(?:(?:{_ITEM})[\s,]*)*+\]")
_SEPARATOR = re.compile(r"[|;,]")


class LabelColumn(NamedTuple):
    cells: list[frozenset[Any] | None]
    """Each row's labels, or None for a null or blank cell."""
    multi: bool

    @property
    def labels(self) -> frozenset[Any]:
        return frozenset().union(*filter(None, self.cells))


def read_label_column(cells: Sequence[Any]) -> LabelColumn:
    """Lists may be real ones, or their text, such as "['a', 'b']"."""
    texts = {cell: _from_text(cell) for cell in {cell for cell in cells if isinstance(cell, str)}}
    values = [texts[cell] if isinstance(cell, str) else cell for cell in cells]
    multi = any(isinstance(value, list | tuple | set | frozenset | np.ndarray) for value in values)
    return LabelColumn([None if is_null(value) else frozenset(as_labels(value)) for value in values], multi)


def spelt_alike(given: LabelColumn, true: LabelColumn) -> tuple[LabelColumn, LabelColumn]:
    """The truth takes the given labels' case and spacing, and labels that were joined into one text become lists."""
    plain = set(map(_plain, given.labels | true.labels))
    multi = given.multi or true.multi or any(_is_joined(label, plain) for label in plain)
    if multi and not given.multi:
        given = _respelt(given, known=true.labels if true.multi else (), multi=True)
    return given, _respelt(true, given.labels, multi)


def _is_joined(label: str, labels: set[str]) -> bool:
    """A label may have a comma of its own, so "a, b" is a list only if both parts are labels. For "a|b" one will do."""
    are_labels = [_plain(part) in labels for part in _parts(label)]
    return len(are_labels) > 1 and (any if "|" in label else all)(are_labels)


def _respelt(column: LabelColumn, known: Collection[Any], multi: bool) -> LabelColumn:
    spellings = {_plain(label): label for label in sorted(known, key=str)}

    def respelt(label: Any) -> list[Any]:
        if label in known or not isinstance(label, str):
            return [label]
        may_be_joined = not column.multi or all(_plain(part) in spellings for part in _parts(label))
        is_joined = multi and may_be_joined and _plain(label) not in spellings
        return [spellings.setdefault(_plain(part), part.strip()) for part in (_parts(label) if is_joined else [label])]

    labels = {label: respelt(label) for label in sorted(column.labels, key=str)}
    cells = {cell: cell and frozenset(each for label in cell for each in labels[label]) for cell in set(column.cells)}
    return LabelColumn([cells[cell] for cell in column.cells], multi)


def _parts(label: Any) -> list[str]:
    return list(filter(str.strip, _SEPARATOR.split(str(label))))


def _from_text(text: str) -> Any:
    if _WRITTEN_LIST.fullmatch(text.strip()):
        return [ast.literal_eval(item) for item in re.findall(_ITEM, text)]
    return text if text.strip() else None


def _plain(label: Any) -> str:
    return " ".join(unicodedata.normalize("NFKC", str(label)).split()).casefold()
