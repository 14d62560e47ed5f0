"""Letting a model call the functions that the user names, before it answers.

Nothing that the model writes is run. It picks a name from a list, and writes arguments that fit a schema.
"""

import json
from collections.abc import Iterator
from itertools import islice
from os import PathLike
from typing import Any

from jupyter_llm.common import interrupts
from jupyter_llm.common.reporting import reporter
from jupyter_llm.errors import one_line
from jupyter_llm.prompts.messages import ToolCall, tool_exchange
from jupyter_llm.runtime.response import raise_for
from jupyter_llm.runtime.tool_choice import ToolChooser
from jupyter_llm.schemas.functions import Function
from jupyter_llm.settings.declared import Settings
from jupyter_llm.templating.values import as_text

_ARGUMENT_TOKENS = 512
# This is more than any context holds, so an endless generator gives an error and is never silently truncated.
_MOST_ITEMS = 1_000_000


def call_tools(chooser: ToolChooser, functions: list[Function], settings: Settings) -> list[dict[str, Any]]:
    """Make the calls that the model asks for, and return them. The chooser is told each result."""
    by_name = {function.name: function for function in functions}
    calls: list[dict[str, Any]] = []
    while (name := chooser.pick()) is not None:
        # The user's `max_tokens` is meant for the answer, so the arguments may take more.
        response = chooser.write_arguments(name, max(settings.max_tokens, _ARGUMENT_TOKENS))
        raise_for(response, place=f"{name} was not called. ")
        arguments = dict(response.value)
        if chooser.has_called(name, arguments):
            break
        if len(calls) == settings.tool_rounds:
            reporter().notice(f"The model had to answer after {len(calls)} tool calls. See tool_rounds.")
            break
        interrupts.check()
        try:
            result = by_name[name].call(arguments)
            result = list(islice(result, _MOST_ITEMS + 1)) if isinstance(result, Iterator) else result
        except Exception as error:  # The model is told, as it may do better with other arguments.
            result = f"{type(error).__name__}: {one_line(error)}"
        made = {"name": name, "arguments": arguments, "result": result}
        reporter().tool_called(made)
        chooser.exchanges += tool_exchange(len(calls), name, arguments, result_text(made))
        calls.append(made)
    return calls


def spelt_call(made: dict[str, Any]) -> str:
    return str(ToolCall("", made["name"], made["arguments"]))


def result_text(made: dict[str, Any]) -> str:
    result = made["result"]
    try:
        return result if isinstance(result, str) else json.dumps(result, ensure_ascii=False)
    except (TypeError, ValueError):
        is_table = hasattr(result, "to_csv") or hasattr(result, "write_csv")
        return str(result) if isinstance(result, PathLike) else as_text(result, "csv" if is_table else "", made["name"])
