"""The user's own lines in a traceback."""

import inspect
import linecache
import sysconfig
import textwrap
from collections import ChainMap
from collections.abc import Iterator, Mapping
from pathlib import Path
from types import FrameType, TracebackType
from typing import Any

# So that the prompt fits a small context.
_MOST_STEPS, _LONGEST_FUNCTION = 5, 2000
_LIBRARIES = (Path(sysconfig.get_path("stdlib")), Path(__file__).parents[2])


class Step:
    def __init__(self, place: TracebackType) -> None:
        self.place, frame = place, place.tb_frame
        self.line, self._name = _line_at(place), frame.f_code.co_name
        self.variables = ChainMap(dict(frame.f_locals), frame.f_globals)
        self._is_function = self._name.isidentifier()
        self.source = _source_of(frame) if self._is_function else ""
        """That of its function."""

    @property
    def sentence(self) -> str:
        return f"Inside {self._name}, it failed at: {self.line}" if self._is_function else f"It failed at: {self.line}"


def own_steps(error: BaseException, namespace: Mapping[str, Any]) -> list[Step]:
    """The cell's line and the innermost ones, each once, however deep a recursion went."""
    found = {
        (place.tb_frame.f_code.co_filename, place.tb_lineno): place
        for each in _chain(error)
        for place in own_places(each, namespace)
    }
    places = list(found.values())
    return [Step(place) for place in places[:1] + places[1:][1 - _MOST_STEPS :]]


def own_places(error: BaseException, namespace: Mapping[str, Any]) -> Iterator[TracebackType]:
    for place in places_from(error.__traceback__):
        frame = place.tb_frame
        is_own = frame.f_globals is namespace or _is_users_file(Path(frame.f_code.co_filename))
        if is_own and (line := _line_at(place)) and not line.startswith("get_ipython()"):
            yield place


def places_from(place: TracebackType | None) -> Iterator[TracebackType]:
    while place is not None:
        yield place
        place = place.tb_next


def _line_at(place: TracebackType) -> str:
    return linecache.getline(place.tb_frame.f_code.co_filename, place.tb_lineno or 0).strip()


def _chain(error: BaseException | None) -> Iterator[BaseException]:
    """A library that calls the user's function may raise an error of its own from that function's."""
    seen = set()
    while error is not None and id(error) not in seen:
        seen.add(id(error))
        yield error
        error = error.__cause__ if error.__suppress_context__ else error.__context__


def _is_users_file(file: Path) -> bool:
    is_installed = {"site-packages", "dist-packages"} & set(file.parts) or any(map(file.is_relative_to, _LIBRARIES))
    return file.is_absolute() and not is_installed


def _source_of(frame: FrameType) -> str:
    try:
        source = textwrap.dedent(inspect.getsource(frame.f_code)).rstrip()
    except Exception:  # Its file may have changed since, and inspect then fails in many ways.
        return ""
    return source if len(source) <= _LONGEST_FUNCTION else ""
