"""Making a request from a user's prompt."""

from collections.abc import Callable

from jupyter_llm.errors import AnswerError, PromptError
from jupyter_llm.prompts.builder import BuiltPrompt
from jupyter_llm.prompts.messages import as_messages
from jupyter_llm.runtime.generation import Generation
from jupyter_llm.runtime.request import Request
from jupyter_llm.runtime.tool_choice import ToolChooser
from jupyter_llm.runtime.tools import call_tools
from jupyter_llm.schemas.functions import Function


def submit(
    generation: Generation, prompt: object, seed: int | None = None, grammar: Callable[[], str] | None = None
) -> Request:
    """Make the request for a prompt. Any tools that the model calls for it run first, in this thread.

    `grammar` returns a narrower grammar for this prompt. It is called only if the prompt fits the context.
    """
    messages = as_messages(prompt, generation.settings.system)
    if not generation.settings.tools:
        built = generation.build_prompt(generation.with_format_instruction(messages))
        return generation.request(built, messages, seed, grammar() if grammar else None)
    seed = generation.next_seed() if seed is None else seed
    functions = list(map(Function, generation.settings.tools))
    chooser = ToolChooser(generation, functions, messages, seed)
    calls = call_tools(chooser, functions, generation.settings)
    request = generation.request(chooser.answer_prompt(), messages, seed)
    request.tool_calls = calls
    return request


def submit_or_fail(generation: Generation, prompt: object, grammar: Callable[[], str] | None = None) -> Request:
    """As `submit`, but a bad prompt gives a request that has ended with its error, so that other prompts go on."""
    try:
        return submit(generation, prompt, grammar=grammar)
    except (PromptError, AnswerError) as error:
        return generation.failed(error)


def first_prompt(generation: Generation, prompt: object) -> BuiltPrompt:
    """What the model would be given first. No tool is called."""
    messages = as_messages(prompt, generation.settings.system)
    if tools := generation.settings.tools:
        return ToolChooser(generation, list(map(Function, tools)), messages, seed=0).first_prompt()
    return generation.build_prompt(generation.with_format_instruction(messages))
