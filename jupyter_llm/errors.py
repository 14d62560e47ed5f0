"""Expected failures. Each message names the cause and the next step."""

import difflib
import linecache
import re
import traceback
from collections.abc import Iterable
from typing import Any

_VISIBLE = {
    **{code: chr(0x2400 + code) for code in range(32) if chr(code) not in "\n\t"},
    0x7F: "\u2421",
    # These have no symbols, and some terminals obey them too.
    **dict.fromkeys(range(0x80, 0xA0), "\ufffd"),
    0x9B: "\u241b",
}
_SHORTEN = "Shorten it, or load the model with a larger --n-ctx (n_ctx= in Python)."


def with_visible_controls(text: str) -> str:
    """Control characters, which a terminal would obey, as their visible symbols. Line feeds and tabs stay."""
    return re.sub("[\ud800-\udfff]", "\ufffd", text.translate(_VISIBLE))


class LLMError(Exception):
    """Any failure that jupyter-llm expects."""

    def __str__(self) -> str:
        # A message quotes names that anybody may have chosen, and a traceback prints it as it is.
        return with_visible_controls(super().__str__())

    def _render_traceback_(self) -> list[str]:
        """What IPython shows: the message, and the user's own line that led to it."""
        lines = [f"{type(self).__name__}: {self}"]
        steps = traceback.walk_tb(self.__traceback__)
        own = [step for step in steps if step[0].f_globals.get("__name__") == "__main__"]
        for frame, number in own[-1:]:
            source = linecache.getline(frame.f_code.co_filename, number).strip()
            lines += [f"  at line {number}: {with_visible_controls(one_line(source, 100))}"] if source else []
        return lines


class SettingError(LLMError):
    """A setting, load option or flag is unknown or has a wrong value."""


class ModelError(LLMError):
    """A model cannot be found, fetched, converted, loaded or run."""


class PromptError(LLMError):
    """A prompt is malformed or does not fit."""


class AnswerError(LLMError):
    """An answer does not fit its structured output.

    `response` is the `Response` that failed. `responses` has all those of the call, such as `generate_many`'s.
    """

    def __init__(self, *args: object, response: Any = None, responses: Iterable[Any] = ()) -> None:
        super().__init__(*args)
        self.response = response
        self.responses = list(responses) or ([] if response is None else [response])


class LLMWarning(UserWarning):
    """Something was left out or replaced, and the call went on."""


def did_you_mean(word: str, known: Iterable[str], otherwise: str = "", cutoff: float = 0.6) -> str:
    """A sentence with the nearest right spelling, or `otherwise`."""
    nearest = difflib.get_close_matches(word, list(known), n=1, cutoff=cutoff)
    return f"Did you mean {nearest[0]}?" if nearest else otherwise


def one_line(cause: object, limit: int = 300) -> str:
    """A library's error message, short enough to quote inside ours."""
    text = " ".join(str(cause).split()).rstrip(".") or type(cause).__name__
    return text if len(text) <= limit else text[:limit] + "…"


def too_long(what: str, n_ctx: int) -> PromptError:
    """`what` is a clause that gives the number of tokens."""
    return PromptError(f"{what}, and the context holds {n_ctx:,}. {_SHORTEN}")


def is_too_long(error: object) -> bool:
    """Of an error, or of its message."""
    return str(error).endswith(_SHORTEN)
