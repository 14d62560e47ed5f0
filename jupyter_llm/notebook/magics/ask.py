"""`%%llm`: from checked flags and a prompt to streamed answers, variables and a turn."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from typing import Any

from jupyter_llm.api import registry
from jupyter_llm.api.conversation import Sender, makes_a_turn
from jupyter_llm.api.model import Model
from jupyter_llm.api.registry import Loaded
from jupyter_llm.api.stream import Stream
from jupyter_llm.common import interrupts
from jupyter_llm.common.reporting import counted, reporter, reporting_to
from jupyter_llm.common.terminal import printable
from jupyter_llm.common.texts import shortened
from jupyter_llm.errors import AnswerError
from jupyter_llm.notebook.fixing.checks import CodeCheck
from jupyter_llm.notebook.magics.cell import CellRequest
from jupyter_llm.notebook.magics.code import CodeAttempts, usual_check, usual_example
from jupyter_llm.notebook.render.answer import RenderedAnswer
from jupyter_llm.notebook.render.answer_view import answer_view
from jupyter_llm.notebook.render.display import CellReporter
from jupyter_llm.notebook.render.thumbnails import show_thumbnails
from jupyter_llm.notebook.session.background import run_in_background
from jupyter_llm.notebook.session.code_cells import code_in
from jupyter_llm.notebook.session.history import history_notices
from jupyter_llm.notebook.session.state import NotebookState
from jupyter_llm.pictures import marks
from jupyter_llm.prompts.messages import Message, shown_content
from jupyter_llm.retrieval.grounding import grounded
from jupyter_llm.retrieval.index import passages_for
from jupyter_llm.runtime.response import Response, raise_for
from jupyter_llm.settings.declared import PASSAGES


def ask(
    state: NotebookState,
    text: str,
    flags: Mapping[str, Any],
    check: CodeCheck | None = None,
    example: Sequence[dict[str, Any]] = (),
) -> None:
    """`%llm_fix` gives its own `check` of the code, and the messages of a worked `example` to go before the text."""
    request = CellRequest(state, flags)
    if request.style == "code" and not request.chat and not request.settings.get("raw"):
        request.conversation.messages += example or usual_example(text)
    cell, models = _Cell(state, text, request, check), [loaded.model for loaded in request.models]
    if not flags.get("quiet"):
        show_thumbnails(state.shell, cell.pictures)
    if flags.get("show_prompt"):
        cell.show_prompt()
        state.sender = Sender()  # Looking at a cell's prompt does not take its turn out of the conversation.
    elif flags.get("background"):
        cell.rewind()  # By the time that the answer is there, the cell's earlier turn will have been forgotten.
        work = run_in_background(state, cell.run, cell.view, models, request.withdraw)
        if request.chat:
            state.unfinished_turns[request.chat] = work
    else:
        with reporting_to(cell.view), registry.in_use(models):
            cell.run()


def show_prompt(out: CellReporter, model: Model, prompt: Any, settings: Mapping[str, Any], what: str = "") -> None:
    built = model.preview(prompt, **settings)
    out.say(f"{built.text}\n\n[{what}{len(built.ids):,} tokens, in a context of {model.info.n_ctx:,}]")


class _Cell:
    def __init__(self, state: NotebookState, text: str, request: CellRequest, check: CodeCheck | None) -> None:
        self._state, self._text, self._request, self._sender = state, text, request, state.sender
        self.pictures = marks.pictures_in(text)
        self.view = answer_view(state.shell, request.flags.get("quiet", False))
        self._responses: list[Response] = []
        self._code = CodeAttempts(check or usual_check(state, text)) if request.style == "code" else None
        self._history_notices = history_notices(state, request.chat, request.conversation) if request.chat else []
        # Where the turns are known to follow the order of the cells, they need no naming.
        is_placed = not request.chat or self._sender.id is None or self._sender.id in state.cell_order
        self._history = "" if is_placed else _describe(request.conversation.seen_by(self._sender).messages)

    def show_prompt(self) -> None:
        request = self._request
        for loaded in request.models:
            messages = [*request.conversation.seen_by(self._sender).messages, self._question(loaded)]
            name = f"{loaded.name}: " if len(request.models) > 1 else ""
            show_prompt(CellReporter(self._state.shell), loaded.model, messages, request.settings, name)

    def rewind(self) -> None:
        self._request.conversation.rewind(self._sender)
        self._report_history()

    def run(self) -> None:
        try:
            for loaded in self._request.models:
                streams = self._streams(loaded)
                for _ in range(self._request.samples):
                    self._answer(loaded, streams)
                while self._code and self._code.asks_again(self._responses[-1]):
                    self._take_back()
                    self._answer(loaded, self._streams(loaded))
        finally:
            with interrupts.deferred():
                self._keep()
        for response in self._responses:
            raise_for(response, self._responses)

    def _answer(self, loaded: Loaded, streams: Iterator[Stream]) -> None:
        # Begun first, so that it shows the tools that run as its stream is made.
        self.view.begin(answer := RenderedAnswer(loaded.name, loaded.model, self._request.style))
        answer.history = self._history
        if self._request.flags.get("background"):  # A reload or a restart can leave it as it stands.
            answer.footer = f"{printable(loaded.name)} · incomplete so far"
        self._show(next(streams), answer, loaded.model)

    def _take_back(self) -> None:
        """The next answer takes the last one's place, on the screen and in the conversation."""
        self._responses.pop()
        self.view.answers.pop()
        self._request.conversation.take_back(self._sender)

    def _question(self, loaded: Loaded) -> Message:
        request, text = self._request, self._text + (self._code.correction if self._code else "")
        if request.index is None:
            return Message.of("user", text)
        flags = request.flags
        search = flags.get("passages", PASSAGES), flags.get("mode", "hybrid"), flags.get("rerank"), flags.get("sources")
        closest = passages_for(request.index, marks.replaced(self._text, ""), *search)
        return grounded(loaded.model, text, closest, request.settings, flags.get("decline", True))

    def _streams(self, loaded: Loaded) -> Iterator[Stream]:
        request, question = self._request, self._question(loaded)
        if request.chat:
            self._state.conversations.setdefault(request.chat, request.conversation)
            yield request.conversation.stream(
                loaded.model.stream, question, request.settings, self._sender, request.lasting
            )
        else:
            yield from loaded.model.stream_samples(
                [*request.conversation.messages, question], request.samples, **request.settings
            )

    def _show(self, stream: Stream, answer: RenderedAnswer, model: Model) -> None:
        try:
            answer.record = self._request.record(model, stream.response.settings) | {"stored": stream.response.stored}
            if not self._request.is_several:
                self.view.output.expect({"jupyter_llm": answer.record})
            with suppress(AnswerError):  # It is in the response, and is raised once all is shown and kept.
                for piece in stream:
                    self.view.add(piece)
        finally:
            stream.close()
            with interrupts.deferred():
                self._responses.append(stream.response)
                text = stream.response.text.strip()
                answer.is_bare_code = self._request.style == "code" and text != "" and code_in(text) == text
                answer.finish(stream.response)
                is_last = len(self._responses) == len(self._request.models) * self._request.samples
                self.view.end(is_last=is_last and self._code is None)

    def _keep(self) -> None:
        request, responses = self._request, self._responses
        if not responses:
            return
        if request.is_several:
            request.store(response=responses)
            if any(response.text or response.finish_reason != "interrupted" for response in responses):
                request.store(output=[response.value for response in responses])
            return
        (response,) = responses
        request.store(response=response)
        if makes_a_turn(response):
            self._report_history()
            if response.finish_reason != "interrupted" or response.value is not None:
                request.store(output=(self._code and self._code.code_of(response)) or response.value)
        if self._code and response.finish_reason != "interrupted" and response.answered is not False:
            self._code.propose(response, self._state.proposals, is_shown=not request.flags.get("quiet"))

    def _report_history(self) -> None:
        while self._history_notices:
            reporter().notice(self._history_notices.pop(0))


def _describe(messages: list[dict[str, Any]]) -> str:
    """The turns that a cell follows, for a front end in which they need not be those above it."""
    asked = [shown_content(each["content"]) for each in messages if each["role"] == "user"]
    quoted = [f"“{shortened(text, 30)}”" for text in asked[-3:]]
    listed = ", ".join(["…", *quoted] if len(asked) > 3 else quoted)
    return printable(f"Sent after {counted(len(asked), 'turn')}: {listed}") if asked else ""
