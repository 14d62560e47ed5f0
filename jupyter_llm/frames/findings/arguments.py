"""The arguments that the statistical verbs share, checked."""

import numbers
from collections.abc import Hashable
from typing import Any

from jupyter_llm.errors import SettingError
from jupyter_llm.frames.pipeline.inputs import check_is_column, own_name


def read_level(level: Any) -> float:
    if not isinstance(level, numbers.Real) or not 0 < float(level) < 1:
        raise SettingError(f"level is how often an interval holds, between 0 and 1, such as 0.95; not {level!r}.")
    return float(level)


def read_columns(frame: Any, given: Any) -> list[Any]:
    """From None, a name, or a list of names."""
    for each in given if isinstance(given, list | tuple) else [given]:
        if hasattr(type(each), "alias") or hasattr(type(each), "to_list"):  # A Series, or an expression.
            raise SettingError(
                f'Give a column by its name, as in "month", not as {type(each).__name__}. Add it to the frame first.'
            )
    is_name = not isinstance(given, list | tuple) or (isinstance(given, Hashable) and given in list(frame.columns))
    names = [own_name(frame, name) for name in ([] if given is None else [given] if is_name else given)]
    for name in names:
        check_is_column(name, list(frame.columns))
    return list(dict.fromkeys(names))


def read_two_or_more(frame: Any, given: Any, verb: str) -> list[Any]:
    if len(names := read_columns(frame, given)) < 2:
        raise SettingError(f'{verb} needs a list of two different columns or more, as in ["first", "second"].')
    return names
