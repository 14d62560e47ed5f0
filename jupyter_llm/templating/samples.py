"""A few values of an array or a container, in a time that does not depend on its size."""

import reprlib
from collections import deque
from collections.abc import Iterable
from itertools import chain, islice
from typing import Any

from jupyter_llm.common.objects import is_a

CONTAINERS = (list, tuple, set, frozenset, dict, deque)
FIRST_VALUES = 10
_FIRST_ROWS, _FIRST_COLUMNS = 5, 6


class _Brief(reprlib.Repr):
    """reprlib's own would sort a whole dict or set, and write out all of a subclass or an array."""

    def __init__(self) -> None:
        super().__init__()
        self.maxlevel, self.maxlist, self.maxtuple, self.maxstring, self.maxother = (
            2,
            FIRST_VALUES,
            FIRST_VALUES,
            80,
            80,
        )

    def repr1(self, x: Any, level: int) -> str:
        if is_a(x, "numpy", "generic") and x.dtype.kind in "biufU":
            return super().repr1(str(x), level) if x.dtype.kind == "U" else str(x)
        if is_a(x, "numpy", "ndarray") and x.ndim:
            return self.repr_list(list(x[: FIRST_VALUES + 1]), level)
        if isinstance(x, dict | set | frozenset) and x:
            keys = list(islice(x, FIRST_VALUES if level > 0 else 0))
            items = [self.repr1(key, level - 1) for key in keys]
            if isinstance(x, dict):
                items = [f"{item}: {self.repr1(x[key], level - 1)}" for item, key in zip(items, keys, strict=True)]
            return "{" + ", ".join(items + ["..."] * (len(x) > len(keys))) + "}"
        if isinstance(x, bytes | bytearray):
            x = x[: self.maxother]
        return super().repr1(x, level)


brief = _Brief().repr
"""A short `repr`."""


def fits(value: Any, items: int, characters: int) -> bool:
    """Whether a value, with all that it holds, has at most so many items and characters of text."""
    waiting = [value]
    while waiting:
        each = waiting.pop()
        if isinstance(each, str | bytes | bytearray):
            characters -= len(each)
        elif is_a(each, "numpy", "ndarray"):
            items -= each.size
            waiting += each.ravel().tolist() if items >= 0 and each.dtype.kind in "OUST" else []
        elif isinstance(each, CONTAINERS):
            items -= len(each)
            inside: Iterable[Any] = chain(each, each.values()) if isinstance(each, dict) else each
            waiting += inside if items >= 0 else []
        if items < 0 or characters < 0:
            return False
    return True


def corner_of(array: Any) -> tuple[str, str]:
    """Which values of a NumPy array, a pandas Index or a pandas array these are, and their text."""
    if array.ndim == 2 and is_a(array, "numpy", "ndarray"):
        corner = array.__array__()[:_FIRST_ROWS, :_FIRST_COLUMNS]
        rows, columns = corner.shape
        return f"first {rows} × {columns} values", "\n".join(brief(row) for row in corner)
    first = list(array[:FIRST_VALUES] if array.ndim == 1 else array.flat[:FIRST_VALUES])
    return f"first {len(first)} values", brief(first)
