"""Asking a model which tool it wants next, and with what arguments.

It picks a name from a list, and writes arguments that fit a schema. Nothing is run here.
"""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from jupyter_llm.common.reporting import BufferedReporter, reporting_to
from jupyter_llm.decoding.choices import Choices
from jupyter_llm.errors import SettingError
from jupyter_llm.prompts.builder import BuiltPrompt
from jupyter_llm.prompts.messages import Message
from jupyter_llm.runtime.generation import Generation
from jupyter_llm.runtime.response import Response
from jupyter_llm.schemas.functions import Tool
from jupyter_llm.schemas.outline import outline
from jupyter_llm.settings.declared import SETTINGS, STRUCTURED_OUTPUTS

_NO_TOOL = "none"


class ToolChooser:
    def __init__(self, generation: Generation, tools: Sequence[Tool], messages: list[Message], seed: int) -> None:
        self._generation, self._seed = generation, seed
        self._tools = {tool.name: tool for tool in tools}
        if len(self._tools) < len(tools) or _NO_TOOL in self._tools:
            raise SettingError(f"Each tool needs a name of its own, and none can be named {_NO_TOOL}. Rename one.")
        with generation.runner.tokenizing():
            self._format = generation.runner.builder.tool_format(generation.settings)
        self._described = [tool.described for tool in tools] if self._format else None
        end = len(messages)
        while end > 1 and (messages[end - 1].role == "tool" or messages[end - 1].tool_calls):
            end -= 1
        self._messages = messages[:end]
        self.exchanges = messages[end:]
        """The calls that have been made for the last request, and their results."""

    def pick(self, is_required: bool = False) -> str | None:
        """A tool's name, or None if the model would rather answer."""
        step, names, form = self._step(), list(self._tools), self._format
        if is_required and len(names) == 1:
            return names[0]
        if form is None:
            # A model with no tool format favours some names, so its scores for an empty request are subtracted.
            step.choose_among([f'{name}"' for name in (*names, _NO_TOOL)], whole=False)
            scores = self._scores(step, self._menu(step, self._request())) - self._scores(step, self._menu(step, "N/A"))
            return [*names, None][int((scores[:-1] if is_required else scores).argmax())]
        with self._generation.runner.tokenizing():
            first = self._generation.runner.tokenizer.encode(["", form.opening])[:1]
        # The first token of its turn says whether the model wants a tool.
        step.choices = Choices([form.opening], [first], frozenset(), whole=False)
        if not is_required and self._scores(step, self._prompt(step, ""))[0] < math.log(0.5):
            return None
        # The next character tells a name from a longer one that begins the same way.
        step.choose_among([name + form.middle[:1] for name in names], whole=False)
        return names[self._scores(step, self._prompt(step, form.opening)).argmax()]

    def write_arguments(self, name: str, max_tokens: int) -> Response:
        tool, form = self._tools[name], self._format
        step = self._step(schema=tool.schema, max_tokens=max_tokens)
        if form is None:
            ask = f"The tool {name} will be used: {tool.summary} Give its arguments."
            prompt = step.build_prompt(
                step.with_format_instruction(self._with_last(f"Request: {self._request()}\n\n{ask}"))
            )
        else:
            prompt = self._prompt(step, form.opening + name + form.middle)
        return step.request(prompt, self._messages).wait().response

    def has_called(self, name: str, arguments: object) -> bool:
        """Whether this very call was made already. Small models tend to repeat a call."""
        calls = (call for message in self.exchanges for call in message.tool_calls)
        return any((call.name, call.arguments) == (name, arguments) for call in calls)

    def first_prompt(self) -> BuiltPrompt:
        return self._prompt(self._step(), "") if self._format else self._menu(self._step(), self._request())

    def answer_prompt(self) -> BuiltPrompt:
        generation = self._generation
        if self._format:
            messages = [*generation.with_format_instruction(self._messages), *self.exchanges]
            return generation.build_prompt(messages, tools=self._described)
        text = "\n\n".join(filter(None, [self._results(), self._messages[-1].text]))
        return generation.build_prompt(generation.with_format_instruction(self._with_last(text)))

    def _step(self, **own: Any) -> Generation:
        plain: dict[str, Any] = {
            **dict.fromkeys(STRUCTURED_OUTPUTS),
            "tools": None,
            "logprobs": None,
            "stop": [],
            "think": False,
            "prefill": None,
            "cache": False,
            "max_tokens": SETTINGS["max_tokens"].default,
            "seed": self._seed,
        }
        with reporting_to(BufferedReporter()):
            return Generation(self._generation.runner, self._generation.settings.as_dict() | plain | own)

    def _scores(self, step: Generation, prompt: BuiltPrompt) -> NDArray[np.float64]:
        return np.array(step.request(prompt, self._messages).wait().sequence.scores)

    def _prompt(self, step: Generation, prefill: str) -> BuiltPrompt:
        return step.build_prompt([*self._messages, *self.exchanges], prefill, self._described)

    def _menu(self, step: Generation, request: str) -> BuiltPrompt:
        listed = [
            f"- {each.name}, with the arguments {outline(each.schema)}: {each.summary}" for each in self._tools.values()
        ]
        lines = ["You can use these tools:", *listed, f"- {_NO_TOOL}: For a request that no tool helps with.", ""]
        messages = self._with_last("\n".join([*lines, f"Request: {request}"]))
        return step.build_prompt(messages, 'The best tool for this request is "')

    def _request(self) -> str:
        return "\n".join(filter(None, [self._messages[-1].text, self._results()]))

    def _with_last(self, text: str) -> list[Message]:
        return [*self._messages[:-1], self._messages[-1].with_text(text)]

    def _results(self) -> str:
        calls = {call.id: str(call) for message in self.exchanges for call in message.tool_calls}
        lines = (
            f"{calls.get(each.tool_call_id or '') or each.name or 'The tool'} gave: {each.text}"
            if each.role == "tool"
            else each.text
            for each in self.exchanges
        )
        return "\n".join(filter(None, lines))
