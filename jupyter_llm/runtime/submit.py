"""Making a request from a user's prompt."""

from collections.abc import Callable

from jupyter_llm.errors import AnswerError, PromptError
from jupyter_llm.prompts.builder import BuiltPrompt
from jupyter_llm.prompts.messages import as_messages
from jupyter_llm.runtime.generation import Generation
from jupyter_llm.runtime.request import Request
from jupyter_llm.runtime.tools import ToolRounds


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
    rounds = ToolRounds(generation, messages, seed)
    rounds.run()
    request = generation.request(rounds.chooser.answer_prompt(), messages, seed)
    request.tool_calls = rounds.calls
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
    if generation.settings.tools:
        return ToolRounds(generation, messages, seed=0).chooser.first_prompt()
    return generation.build_prompt(generation.with_format_instruction(messages))
