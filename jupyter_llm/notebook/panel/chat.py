"""The conversation named "panel". It has no widgets, as the sidebar and `%llm_panel` each draw it their own way."""

import inspect
import itertools
import time
import uuid
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from typing import Any

from jupyter_llm.api import registry
from jupyter_llm.api.conversation import Conversation, Sender, makes_a_turn
from jupyter_llm.api.registry import Loaded
from jupyter_llm.common.reporting import BufferedReporter, reporting_to
from jupyter_llm.errors import ModelError, PromptError
from jupyter_llm.notebook.panel import markup
from jupyter_llm.notebook.panel.activity import Activity
from jupyter_llm.notebook.render.answer import footer_of, plain_tool_call
from jupyter_llm.notebook.render.display import pause_after
from jupyter_llm.notebook.render.markdown import fenced
from jupyter_llm.notebook.session.replay import state_as_code
from jupyter_llm.notebook.session.state import NotebookState
from jupyter_llm.notebook.session.variables import user_variables
from jupyter_llm.prompts.messages import Message, shown_content
from jupyter_llm.templating.values import as_text

_NAME = "panel"
_LONGEST_ATTACHMENT = 100_000
_MOST_VARIABLES = 200


@dataclass
class _Exchange:
    question: str
    sender: Sender
    setups: dict[bool, str]
    """The code that gives a kernel the model and settings that it was asked with, by `keeps_fields`."""
    flags: str = ""
    """Those that make a cell repeat its answer."""
    text: str = ""
    thoughts: str = ""
    footer: str = ""


class PanelChat(Activity):
    def __init__(self, state: NotebookState) -> None:
        super().__init__(state)
        self.listeners: list[Callable[[], object]] = []
        self._exchanges: dict[str | None, _Exchange] = {}
        """Those that became turns, by their senders' ids."""
        self._open: _Exchange | None = None
        """One that is being answered, or whose answer failed."""
        self._drawn: dict[tuple[str, ...], str] = {}
        self._next_at = 0.0

    @property
    def can_retry(self) -> bool:
        return not self.is_busy and self._last() is not None

    def redraw(self) -> None:
        for listener in self.listeners:
            listener()

    def send(self, question: str) -> bool:
        """Says whether the question was taken. If not, it is the caller's to keep."""
        return not self.is_busy and self.attempt(lambda: self._ask(question.strip(), uuid.uuid4().hex))

    def retry(self) -> None:
        if (last := self._last()) and not self.is_busy:
            self.attempt(lambda: self._ask(last.question, last.sender.id))

    def clear(self) -> None:
        self.stop()
        if self._work is not None:
            self._work.wait()
        self.state.conversations.pop(_NAME, None)
        self._exchanges, self._open = {}, None
        self.attempt(str)

    def variables(self) -> list[str]:
        named = user_variables(self.state.shell).items()
        return sorted(name for name, value in named if not inspect.ismodule(value))[:_MOST_VARIABLES]

    def attachment(self, variable: str) -> str:
        """A variable as a prompt's `{field}` would give it; or nothing, and an error in the status."""
        read = [""]

        def describe() -> None:
            with reporting_to(BufferedReporter()):  # A table's text itself says which rows it has.
                text = as_text(self.state.shell.user_ns[variable], "", variable)
            if len(text) > _LONGEST_ATTACHMENT:
                raise PromptError(f"{variable} has {len(text):,} characters, which no chat holds. Attach a part of it.")
            read[0] = f"The variable {variable}:\n{fenced(text, '')}"

        self.attempt(describe)
        return read[0]

    def turns_html(self) -> list[str]:
        """All that the model is given. Only what has changed is drawn again."""
        conversation, opened = self._conversation(), self._open
        conversation = conversation.seen_by(opened.sender) if opened else conversation
        ours = {id(turn.messages[-1]): self._exchanges.get(turn.sender.id) for turn in conversation.turns}
        system = conversation.settings_over(self.state.defaults.chosen(), {}).get("system")
        system = " ".join(self.state.origins.fields_of("system", system)) or system
        wanted: list[tuple[str, ...]] = [("system", system)] if system else []
        for message in conversation.messages:
            made = ours.get(id(message))
            wanted.append(
                (message["role"], shown_content(message["content"]), *((made.thoughts, made.footer) if made else ()))
            )
        if opened:
            wanted += [("user", opened.question), ("assistant", opened.text, opened.thoughts)][: 1 + self.is_busy]
        self._drawn = drawn = {each: self._drawn.get(each) or _draw(*each) for each in wanted}
        return [drawn[each] for each in wanted]

    def as_cells(self, keeps_fields: bool = False) -> list[str]:
        """They load the same model and draw the same numbers, so the notebook needs no clicks."""
        names = (f"talk{number if number > 1 else ''}" for number in itertools.count(1))
        name = next(each for each in names if each not in self.state.conversations)
        conversation, cells, setup = self._conversation(), list[str](), ""
        ours = {id(turn.messages[0]): self._exchanges.get(turn.sender.id) for turn in conversation.turns}
        for message in (each for each in conversation.messages if each["role"] == "user"):
            made, question = ours.get(id(message)), shown_content(message["content"])
            wanted = made.setups[keeps_fields] if made else setup or self._setup(keeps_fields)
            if wanted != setup:
                cells.append((setup := wanted) + ("" if cells else f"\n%llm_reset {name}"))
            flags = f"{made.flags if made else ''}{' --literal' * ('{' in question or '}' in question)}"
            cells.append(f"%%llm --chat {name}{flags}\n{question}")
        return cells

    def reading(self, done: int, total: int) -> None:
        if total - done > 1 and time.monotonic() >= self._next_at:
            self._next_at = time.monotonic() + pause_after(0)
            self.show_progress("Reading", done / total)

    def thinking(self, text: str) -> None:
        if self._open:
            self._open.thoughts += text
            self._offer_redraw()

    def tool_called(self, call: dict[str, Any]) -> None:
        self.notice(plain_tool_call(call))

    def _setup(self, keeps_fields: bool) -> str:
        return state_as_code(self.state, with_embeddings=False, keeps_fields=keeps_fields)

    def _conversation(self) -> Conversation:
        return self.state.conversations.get(_NAME, Conversation())

    def _last(self) -> _Exchange | None:
        turns = self._conversation().turns
        return self._open or (self._exchanges.get(turns[-1].sender.id) if turns else None)

    def _ask(self, question: str, sender_id: str | None) -> None:
        if (loaded := registry.current("chat")) is None:
            raise ModelError("No chat model is loaded yet. Press Load above.")
        if not question:
            raise PromptError("There is no question. Type one.")
        exchange = _Exchange(question, Sender(sender_id), {each: self._setup(each) for each in (False, True)})
        seen = self._conversation().seen_by(exchange.sender)
        settings = seen.settings_over(self.state.defaults.chosen(), {})
        with reporting_to(BufferedReporter()):  # One that does not fit is refused while the user still has it.
            loaded.model.preview([*seen.messages, Message.of("user", question)], **settings)
        self._open, self._next_at = exchange, time.monotonic() + pause_after(0)
        self.start(lambda: self._answer(loaded, exchange, settings), [loaded.model])

    def _answer(self, loaded: Loaded, exchange: _Exchange, settings: dict[str, Any]) -> str:
        conversation = self.state.conversations.setdefault(_NAME, Conversation())
        stream = conversation.stream(
            loaded.model.stream, Message.of("user", exchange.question), settings, exchange.sender
        )
        try:
            for piece in stream:
                exchange.text += piece
                self._offer_redraw()
        finally:
            stream.close()
            if makes_a_turn(response := stream.response):
                was_stopped = response.finish_reason == "interrupted"
                exchange.flags = f" --seed {response.settings['seed']}" if response.settings["temperature"] else ""
                exchange.flags += f" --max-tokens {response.usage.completion_tokens}" if was_stopped else ""
                exchange.footer = footer_of(loaded.name, response)
                self._exchanges[exchange.sender.id], self._open = exchange, None
        return ""

    def _offer_redraw(self) -> None:
        if self._open and (start := time.monotonic()) >= self._next_at:
            self._bar = self._message = ""
            self.redraw()
            # Markup and its buttons are several times the size of the text.
            self._next_at = start + max(pause_after(8 * len(self._open.text)), 20 * (time.monotonic() - start))


def _draw(role: str, *texts: str) -> str:
    if role == "system":
        return markup.folded_text("System prompt", texts[0])
    return markup.answer(*texts) if role == "assistant" else markup.question(texts[0])


@cache
def chat_of(state: NotebookState) -> PanelChat:
    chat = PanelChat(state)
    state.listeners.append(chat.redraw)
    return chat
