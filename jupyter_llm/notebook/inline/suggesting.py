"""From a cursor to the text that is suggested there."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import closing
from typing import Any

from jupyter_llm.api.completion import continue_code
from jupyter_llm.api.model import Model
from jupyter_llm.notebook.inline.context import Cursor, context_at
from jupyter_llm.notebook.inline.endings import suggestion_of


def suggestions(
    model: Model, cursor: Cursor, variables: Mapping[str, Any], is_cancelled: Callable[[], bool] = bool
) -> Iterator[str]:
    """The suggestion as it grows, after each of the model's steps."""
    if is_cancelled() or (context := context_at(cursor, variables)) is None:
        return
    with closing(continue_code(model, context, is_cancelled)) as steps:
        for written, has_ended in steps:
            text, is_whole = suggestion_of(written, context.before, context.after, has_ended)
            yield text
            if is_whole:
                return
