"""The conversation named "panel". It has no widgets, as the sidebar and `%llm_panel` each draw it their own way."""

import inspect
import itertools
import time
import uuid
from collections.abc import Callable, Sequence
from functools import cache, partial
from typing import Any

from jupyter_llm.api import registry
from jupyter_llm.api.conversation import Conversation, Sender, makes_a_turn
from jupyter_llm.api.registry import Loaded
from jupyter_llm.common.reporting import BufferedReporter, reporting_to
from jupyter_llm.errors import ModelError, PromptError
from jupyter_llm.notebook.panel import markup
from jupyter_llm.notebook.panel.activity import Activity
from jupyter_llm.notebook.panel.attachments import Attachment, attach_variable
from jupyter_llm.notebook.panel.computed import Computed, compute
from jupyter_llm.notebook.panel.transcript import Drawing, Exchange, Transcript
from jupyter_llm.notebook.render.answer import footer_of, plain_tool_call
from jupyter_llm.notebook.render.display import pause_after
from jupyter_llm.notebook.session.replay import state_as_code
from jupyter_llm.notebook.session.state import NotebookState
from jupyter_llm.notebook.session.variables import user_variables
from jupyter_llm.prompts.messages import Message

_NAME = "panel"
_MOST_VARIABLES = 200


class PanelChat(Activity):
    def __init__(self, state: NotebookState) -> None:
        super().__init__(state)
        self.listeners: list[Callable[[], object]] = []
        self._known = Transcript(Conversation())
        self._cleared: Transcript | None = None
        self._drawn: dict[Drawing, str] = {}
        self._next_at = 0.0

    @property
    def can_retry(self) -> bool:
        return not self.is_busy and self._last() is not None

    @property
    def can_undo(self) -> bool:
        """Whether New chat has been pressed, and nothing has been asked since."""
        return self._cleared is not None and not self._transcript().entries()

    def redraw(self) -> None:
        for listener in self.listeners:
            listener()

    def send(self, question: str, attached: Sequence[Attachment] = ()) -> bool:
        """Says whether the question was taken. If not, it is the caller's to keep."""
        return not self.is_busy and self.attempt(lambda: self._ask(question.strip(), attached, uuid.uuid4().hex))

    def retry(self) -> None:
        if (last := self._last()) and not self.is_busy:
            self.attempt(lambda: self._ask(last.question, last.attached, last.sender.id))

    def clear(self) -> None:
        self.stop()
        if self._work is not None:
            self._work.wait()
        if (transcript := self._transcript()).entries():
            self._cleared = transcript
        self.state.conversations.pop(_NAME, None)
        self.attempt(str)

    def undo(self) -> None:
        """Bring back what `clear` took."""
        if self._cleared is not None and self.can_undo:
            self.state.conversations[_NAME] = self._cleared.conversation
            self._known, self._cleared = self._cleared, None
            self.redraw()

    def variables(self) -> list[str]:
        named = user_variables(self.state.shell).items()
        return sorted(name for name, value in named if not inspect.ismodule(value))[:_MOST_VARIABLES]

    def attachment(self, variable: str) -> Attachment | None:
        """None comes with an error in the status."""
        made: list[Attachment] = []
        self.attempt(lambda: made.append(attach_variable(self.state.shell.user_ns, variable)))
        return next(iter(made), None)

    def turns_html(self) -> list[str]:
        """Only what has changed is drawn again."""
        transcript = self._transcript()
        system = transcript.conversation.settings_over(self.state.defaults.chosen(), {}).get("system")
        system = " ".join(self.state.origins.fields_of("system", system)) or system
        opening: list[Drawing] = [(markup.folded_text, "System prompt", system)] if system else []
        wanted = [*opening, *transcript.drawings()]
        self._drawn = drawn = {each: self._drawn.get(each) or each[0](*each[1:]) for each in wanted}
        return [drawn[each] for each in wanted]

    def as_cells(self, keeps_fields: bool = False) -> list[str]:
        names = (f"talk{number if number > 1 else ''}" for number in itertools.count(1))
        name = next(each for each in names if each not in self.state.conversations)
        return self._transcript().as_cells(name, keeps_fields, partial(self._setup, keeps_fields))

    def reading(self, done: int, total: int) -> None:
        if total - done > 1 and time.monotonic() >= self._next_at:
            self._next_at = time.monotonic() + pause_after(0)
            self.show_progress("Reading", done / total)

    def thinking(self, text: str) -> None:
        if exchange := self._known.open:
            exchange.thoughts += text
            self._offer_redraw(exchange)

    def tool_called(self, call: dict[str, Any]) -> None:
        self.notice(plain_tool_call(call))

    def _setup(self, keeps_fields: bool) -> str:
        return state_as_code(self.state, with_embeddings=False, keeps_fields=keeps_fields)

    def _transcript(self) -> Transcript:
        """A new one, if New chat, `%llm_reset` or `%llm_restore` has replaced the conversation."""
        conversation = self.state.conversations.setdefault(_NAME, Conversation())
        if self._known.conversation is not conversation:
            self._known = Transcript(conversation)
        return self._known

    def _last(self) -> Exchange | None:
        return next((each for each in self._transcript().entries()[-1:] if isinstance(each, Exchange)), None)

    def _ask(self, question: str, attached: Sequence[Attachment], sender_id: str | None) -> None:
        if (loaded := registry.current("chat")) is None:
            raise ModelError("No chat model is loaded yet. Press Load above.")
        transcript, setups = self._transcript(), {each: self._setup(each) for each in (False, True)}
        exchange = Exchange(Sender(sender_id), question, tuple(attached), setups)
        exchange.sent = transcript.attachments_for(exchange)
        if not question and set(exchange.sent).isdisjoint(attached):
            raise PromptError("There is no question. Type one.")
        seen = transcript.conversation.seen_by(exchange.sender)
        settings = seen.settings_over(self.state.defaults.chosen(), {})
        table = attached[0].table if question and len(attached) == 1 else ""
        if not table:
            with reporting_to(BufferedReporter()):  # One that does not fit is refused while the user still has it.
                loaded.model.preview([*seen.messages, Message.of("user", exchange.prompt)], **settings)

        def answer() -> str:
            try:
                if not (table and self._compute(loaded, transcript, exchange, table)):
                    self._write(loaded, transcript, exchange, settings)
            finally:
                transcript.close(exchange)
            return ""

        transcript.open, self._cleared, self._next_at = exchange, None, time.monotonic() + pause_after(0)
        self.start(answer, [loaded.model])

    def _compute(self, loaded: Loaded, transcript: Transcript, exchange: Exchange, table: str) -> bool:
        """Says whether the question could be answered over all of the table's rows."""
        outcome = compute(self.state.shell.user_ns, table, exchange.question, loaded.model)
        if isinstance(outcome, Computed):
            transcript.conversation.rewind(exchange.sender)
            exchange.computed = outcome
        elif outcome:
            exchange.notices.append(f"This answer is not computed, so do not rely on its numbers. {outcome}")
        return exchange.computed is not None

    def _write(self, loaded: Loaded, transcript: Transcript, exchange: Exchange, settings: dict[str, Any]) -> None:
        exchange.notices += [each.notice for each in exchange.attached if each.notice]
        question = Message.of("user", exchange.prompt)
        stream = transcript.conversation.stream(loaded.model.stream, question, settings, exchange.sender)
        try:
            used = stream.response.settings
            exchange.flags = f" --seed {used['seed']}" if used["temperature"] else ""
            for piece in stream:
                exchange.text += piece
                self._offer_redraw(exchange)
        finally:
            stream.close()
            if makes_a_turn(response := stream.response):
                was_stopped = response.finish_reason == "interrupted"
                exchange.flags += f" --max-tokens {response.usage.completion_tokens}" if was_stopped else ""
                exchange.text, exchange.footer = response.text, footer_of(loaded.name, response)

    def _offer_redraw(self, exchange: Exchange) -> None:
        if (start := time.monotonic()) >= self._next_at:
            self._bar = self._message = ""
            self.redraw()
            # Markup and its buttons are several times the size of the text.
            self._next_at = start + max(pause_after(8 * len(exchange.text)), 20 * (time.monotonic() - start))


@cache
def chat_of(state: NotebookState) -> PanelChat:
    chat = PanelChat(state)
    state.listeners.append(chat.redraw)
    return chat
