"""The primitives that the server is built on. They are not public, and leave `model.last_response` to the user."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from jupyter_llm.api.model import Model
from jupyter_llm.api.stream import Stream
from jupyter_llm.prompts.messages import Prompt, as_messages
from jupyter_llm.runtime.generation import Generation
from jupyter_llm.runtime.response import Response
from jupyter_llm.runtime.submit import submit
from jupyter_llm.runtime.tool_choice import ToolChooser
from jupyter_llm.schemas.functions import Tool


@dataclass(frozen=True)
class WantedCall:
    """A tool that the model asks for. Whoever offered it runs it."""

    name: str
    response: Response
    """Its text is the arguments."""


def samples(
    model: Model,
    prompt: Prompt,
    settings: Mapping[str, Any],
    count: int,
    tools: Sequence[Tool] = (),
    must_call: bool = False,
) -> list[Stream | WantedCall]:
    """No stream has begun, so one that is never read costs nothing."""
    generation, messages = Generation(model._runner, settings), as_messages(prompt)

    def sample(seed: int) -> Stream | WantedCall:
        if not tools:
            return Stream(submit(generation, messages, seed))
        chooser = ToolChooser(generation, tools, messages, seed)
        if (name := chooser.pick(must_call)) is not None:
            response = chooser.write_arguments(name, generation.settings.max_tokens)
            if must_call or not chooser.has_called(name, response.value):
                return WantedCall(name, response)
        return Stream(generation.request(chooser.answer_prompt(), messages, seed))

    return [sample(generation.next_seed() + number) for number in range(count)]


async def whole_response(stream: Stream) -> Response:
    """Without being woken for each piece. A fault of the answer is left in its `error`."""
    return (await stream._request).response
