"""`answer = %llm Hi`. A magic returns its result only to an assignment, as a cell would otherwise show it twice."""

import linecache
import re
import sys
import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

from jupyter_llm.errors import SettingError

_CALLS = ("run_line_magic", "run_cell_magic")
_BARE_CALL = re.compile(r"\s*(?:[\w.()]+\.run_\w+_magic\(|\Z)")
_PASSING = "_jupyter_llm_result"


@dataclass
class Result:
    value: Any = None


@contextmanager
def assigned_output(flags: dict[str, Any], namespace: dict[str, Any]) -> Iterator[Result]:
    """If the running magic is assigned, what its block stores for `-o` ends up in the result."""
    result = Result()
    if not _is_assigned():
        yield result
        return
    if flags.get("background"):
        raise SettingError("With --background there is no answer yet to assign. Name its variable with -o.")
    flags["output"] = name = flags.get("output") or _PASSING
    try:
        yield result
        result.value = None if flags.get("show_prompt") else namespace.get(name)
    finally:
        namespace.pop(_PASSING, None)


def _is_assigned() -> bool:
    frames = (frame for frame, _ in traceback.walk_stack(sys._getframe()))
    caller = next((frame.f_back for frame in frames if frame.f_code.co_name in _CALLS), None)
    return caller is not None and not _BARE_CALL.match(linecache.getline(caller.f_code.co_filename, caller.f_lineno))
