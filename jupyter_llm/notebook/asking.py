"""`%%llm`: from checked flags and a prompt to a streamed answer, variables and a turn."""

from collections.abc import Mapping
from typing import Any

from jupyter_llm import interrupts
from jupyter_llm.errors import SettingError
from jupyter_llm.model import Model
from jupyter_llm.notebook.answer_view import answer_view, footer_of
from jupyter_llm.notebook.conversation import LASTING_SETTINGS, Conversation, Turn
from jupyter_llm.notebook.state import NotebookState
from jupyter_llm.notebook.values import check_variable_name
from jupyter_llm.reporting import reporter, reporting_to
from jupyter_llm.response import Response, makes_a_turn
from jupyter_llm.retrieval.grounding import PASSAGES, Passage, grounded
from jupyter_llm.retrieval.index import Index
from jupyter_llm.settings import SETTINGS


def ask(state: NotebookState, prompt: str, flags: Mapping[str, Any]) -> None:
    _check_variables(flags)
    chat = _chat_name(flags)
    loaded = state.models.get(flags.get("model"))
    earlier = state.conversations.get(chat or "", Conversation()).before(state.run)
    given = {name: value for name, value in flags.items() if name in SETTINGS}
    settings = {**state.defaults.chosen(), **earlier.own_settings, **given}
    prompt, sources = _grounded(loaded.model, prompt, flags, settings)
    view = answer_view(state.shell, flags.get("format", "markdown"), flags.get("quiet", False))

    def keep(response: Response) -> None:
        with interrupts.deferred():
            view.end(response, footer_of(loaded.name, response))
            for flag, value in (("output", response.value), ("response", response)):
                if flags.get(flag):
                    state.shell.user_ns[flags[flag]] = value
            if chat and makes_a_turn(response):
                lasting = {name: flags[name] for name in LASTING_SETTINGS if name in flags}
                _add_turn(state, chat, Turn(state.run, prompt, response.text, lasting))

    with reporting_to(view):
        stream = loaded.model._stream([*earlier.messages, {"role": "user", "content": prompt}], settings, sources)
        try:
            for piece in stream:
                view.add(piece)
        except KeyboardInterrupt:
            keep(stream.response)
            raise
        keep(stream.response)


def _check_variables(flags: Mapping[str, Any]) -> None:
    for flag, spelt in (("output", "-o"), ("response", "--response")):
        if flags.get(flag) is not None:
            check_variable_name(flags[flag], spelt)
    if flags.get("output") and flags.get("output") == flags.get("response"):
        raise SettingError("-o and --response name the same variable. Give each its own.")


def _grounded(
    model: Model, prompt: str, flags: Mapping[str, Any], settings: Mapping[str, Any]
) -> tuple[str, list[Passage]]:
    index = flags.get("with")
    if index is None:
        if "passages" in flags:
            raise SettingError("--passages counts the passages of --with. Add --with and an index, or leave it out.")
        return prompt, []
    if not isinstance(index, Index):
        raise SettingError(f"--with needs an index, not a {type(index).__name__}. Make one: jupyter_llm.Index(texts)")
    return grounded(model, prompt, index._closest(prompt, flags.get("passages", PASSAGES)), settings)


def _chat_name(flags: Mapping[str, Any]) -> str | None:
    name: str | None = flags.get("chat")
    if name == "":
        raise SettingError("--chat needs a name, such as --chat review.")
    return name or ("main" if flags.get("continue") else None)


def _add_turn(state: NotebookState, chat: str, turn: Turn) -> None:
    if dropped := state.conversations.setdefault(chat, Conversation()).record(turn):
        turns = "turn was" if dropped == 1 else f"{dropped} turns were"
        reporter().notice(f"This cell ran again, so the later {turns} dropped from {chat}. Run those cells again.")
