"""A conversation with one model."""

import copy
import dataclasses
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, NoReturn, Self, Unpack

from jupyter_llm.api import saved_chats
from jupyter_llm.api.conversation import Conversation
from jupyter_llm.api.stream import Stream, read_to_end
from jupyter_llm.common.paths import PathLike, user_path
from jupyter_llm.common.reporting import BufferedReporter, reporter, reporting_to
from jupyter_llm.decoding.slots import common_prefix
from jupyter_llm.engines.decoder import Decoder
from jupyter_llm.engines.vision import tile_keys
from jupyter_llm.errors import LLMError, PromptError
from jupyter_llm.prompts.messages import Message, as_messages, with_images
from jupyter_llm.runtime.as_code import savable_settings
from jupyter_llm.runtime.generation import Generation
from jupyter_llm.runtime.response import Response
from jupyter_llm.runtime.runner import Runner
from jupyter_llm.runtime.submit import first_prompt
from jupyter_llm.runtime.weights_key import WeightsKey
from jupyter_llm.settings.declared import SETTINGS
from jupyter_llm.settings.keywords import SettingKeywords
from jupyter_llm.settings.resolve import check_settings
from jupyter_llm.settings.signatures import takes


class Chat:
    """Made by `Model.chat`. Each turn computes only what is new since the last one."""

    def __init__(self, runner: Runner, answer: Callable[..., Stream], settings: Mapping[str, Any]) -> None:
        self._runner, self._answer = runner, answer
        self._conversation = Conversation(settings=check_settings(settings))
        if (system := self._conversation.settings.pop("system", None)) is not None:
            self.messages = [{"role": "system", "content": system}]

    @property
    def messages(self) -> list[dict[str, Any]]:
        """The whole conversation, even the turns that no longer fit the context. It may be edited."""
        return self._conversation.messages

    @messages.setter
    def messages(self, messages: list[dict[str, Any]]) -> None:
        self._conversation = Conversation(messages, self._conversation.settings)

    @property
    def settings(self) -> dict[str, Any]:
        """A copy of the settings that hold for each turn. The system prompt is in `messages`."""
        return dict(self._conversation.settings)

    @takes(SETTINGS)
    def send(
        self,
        text: str,
        *,
        images: Any = None,
        on_text: Callable[[str], object] | None = None,
        **settings: Unpack[SettingKeywords],
    ) -> Response:
        """Add a turn. An interrupted answer is kept as far as it got; a failed one adds nothing.

        Args:
            text: The user's message.
            images: Pictures, as for `Model.generate`. They stay in `messages`, and so in a saved chat.
            on_text: Gets each piece of the answer as it comes.
            **settings: For this turn, over the chat's own.

        Example:
            >>> chat = model.chat(temperature=0)
            >>> chat.send("What is the capital of France?").text
            'The capital of France is Paris.'
        """
        return read_to_end(self.stream(text, images=images, **settings), on_text)

    @takes(SETTINGS)
    def stream(self, text: str, *, images: Any = None, **settings: Unpack[SettingKeywords]) -> Stream:
        """As `send`, piece by piece. The turn is added when the stream ends.

        Args:
            text: The user's message.
            images: As for `send`.
            **settings: For this turn, over the chat's own.

        Example:
            >>> "".join(model.chat(temperature=0).stream("What is the capital of France?"))
            'The capital of France is Paris.'
        """
        if not isinstance(text, str):
            raise PromptError(f"A chat message is text, not {type(text).__name__}. Edit chat.messages for more.")
        merged = self._conversation.settings_over({}, settings)
        (question,) = as_messages(with_images(text, images))
        return self._conversation.stream(self._answer, question, merged)

    def save(self, path: PathLike) -> None:
        """Write the messages, the settings and, where the engine allows, the computed state to one file.

        Args:
            path: The file, which `Model.restore` opens.

        Example:
            >>> model.chat(system="Be brief.").save("talk.llm")
        """
        file, key = user_path(path), next(iter(_state_keys(self._runner)), None)
        saved = saved_chats.SavedChat(_checked(self.messages), savable_settings(self._conversation.settings))
        if key is not None and (tokens := self._next_turn_start(saved)):
            saved = dataclasses.replace(saved, tokens=tokens, pictures_key=_pictures_keys(self._runner, tokens)[0])
            with self._runner.loop.locked_slots() as slots:
                saved = dataclasses.replace(saved, state=slots.save(tokens))
        saved_chats.write(file, saved, key, self._runner.origin.source)

    def reset(self) -> None:
        """Forget every turn, and keep the system prompt."""
        self.messages = [message for message in self.messages[:1] if message["role"] == "system"]

    def __repr__(self) -> str:
        return f"<Chat with {self._runner.origin.source}: {len(self.messages)} messages>"

    def __copy__(self) -> Self:
        """A branch: the same model and turns so far, and a future of its own."""
        twin = type(self)(self._runner, self._answer, self.settings)
        twin.messages = copy.deepcopy(self.messages)
        return twin

    def __deepcopy__(self, _memo: object) -> Self:
        return self.__copy__()

    def __reduce__(self) -> NoReturn:
        raise LLMError("A chat holds a model, so it cannot be pickled. Use save and model.restore.")

    def _next_turn_start(self, saved: saved_chats.SavedChat) -> list[int]:
        """The tokens that the next turn's prompt will begin with, whatever the user says."""
        try:
            with reporting_to(BufferedReporter()):
                generation = Generation(self._runner, saved.settings)
                first, second = (first_prompt(generation, [*saved.messages, Message.of("user", text)]) for text in "AZ")
        except PromptError:  # The messages are worth saving even so.
            return []
        return first.ids[: common_prefix(first.ids, second.ids)]


def restored_chat(runner: Runner, answer: Callable[..., Stream], file: Path) -> Chat:
    saved, is_restored = saved_chats.read(file, _state_keys(runner)), False
    chat = Chat(runner, answer, saved.settings)
    chat.messages = _checked(saved.messages)
    if saved.state is not None:
        tokens = saved.tokens
        # The file has only their numbers, and a picture's tokens are more than that.
        if runner.engine.vision and list(map(int, made_anew := chat._next_turn_start(saved))) == tokens:
            tokens = made_anew
        if saved.pictures_key in _pictures_keys(runner, tokens):
            with runner.loop.locked_slots() as slots:
                is_restored = slots.restore(tokens, saved.state)
    if saved.tokens and not is_restored:
        reporter().notice("The saved state does not fit this model or engine, so it will be computed again.")
    return chat


def _state_keys(runner: Runner) -> list[str]:
    """The keys under which saved state fits this model. New state is saved under the first."""
    runner.engine.check_usable()
    key = runner.engine.state_key() if isinstance(runner.engine, Decoder) else None
    return [] if key is None else WeightsKey(runner.engine.info.weights).lookups(key)


def _pictures_keys(runner: Runner, tokens: list[int]) -> list[str | None]:
    """As `_state_keys`, for the pictures among the tokens."""
    vision, tiles = runner.engine.vision, tile_keys(tokens)
    projector = WeightsKey(vision.weights if vision and tiles else ())
    return [projector.bind(" ".join(tiles)), *([None] if projector.inherits else [])]


def _checked(messages: list[dict[str, Any]]) -> list[dict[str, Any]]:
    return [message.as_dict() for message in as_messages(messages)] if messages else []
