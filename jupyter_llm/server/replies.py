"""Answers in OpenAI's two forms, whole or as a stream's chunks."""

import secrets
import time
from collections.abc import Iterator, Sequence
from typing import Any, ClassVar

from jupyter_llm.api.model import Model
from jupyter_llm.runtime.response import Response

Json = dict[str, Any]
_Chance = tuple[int, float]
# JSON has no -inf, and OpenAI writes this for it.
_IMPOSSIBLE = -9999.0


class Reply:
    """One request's. A `delta` is in a chat's form, with "content", "reasoning_content" or "tool_calls"."""

    _ID: ClassVar[str]
    _OBJECTS: ClassVar[tuple[str, str]]

    def __init__(self, name: str, model: Model, is_streamed: bool) -> None:
        self._model, self._is_streamed = model, is_streamed
        self._head = {
            "id": f"{self._ID}-{secrets.token_hex(12)}",
            "object": self._OBJECTS[is_streamed],
            "created": int(time.time()),
            "model": name,
        }
        self._tokens_sent: dict[int, int] = {}

    def body(self, choices: list[Json], **more: Any) -> Json:
        return {**self._head, "choices": choices, **{name: value for name, value in more.items() if value}}

    def choice(self, index: int, delta: Json, response: Response | None = None, finish: str | None = None) -> Json:
        """With the log-probabilities that `response` has gained since the last one."""
        logprobs = None
        if response is not None and response.logprobs is not None:
            logprobs = self._logprobs(index, list(self._new_tokens(index, response)))
        return {"index": index, **self._content(delta), "logprobs": logprobs, "finish_reason": finish}

    def _new_tokens(self, index: int, response: Response) -> Iterator[tuple[_Chance, list[_Chance]]]:
        start, self._tokens_sent[index] = self._tokens_sent.get(index, 0), len(response.token_ids)
        for place in range(start, len(response.token_ids)):
            assert response.logprobs is not None
            assert response.top_logprobs is not None
            others = [(token, max(each, _IMPOSSIBLE)) for token, each in response.top_logprobs[place].items()]
            yield (response.token_ids[place], max(response.logprobs[place], _IMPOSSIBLE)), others

    def _text_of(self, token: int) -> str:
        return self._model.token_bytes(token).decode(errors="backslashreplace")

    def _content(self, delta: Json) -> Json:
        raise NotImplementedError

    def _logprobs(self, index: int, tokens: list[tuple[_Chance, list[_Chance]]]) -> Json:
        raise NotImplementedError


class ChatReply(Reply):
    _ID, _OBJECTS = "chatcmpl", ("chat.completion", "chat.completion.chunk")

    def _content(self, delta: Json) -> Json:
        return {"delta": delta} if self._is_streamed else {"message": {"role": "assistant", "content": None, **delta}}

    def _logprobs(self, index: int, tokens: list[tuple[_Chance, list[_Chance]]]) -> Json:
        def entry(token: int, logprob: float) -> Json:
            return {"token": self._text_of(token), "logprob": logprob, "bytes": list(self._model.token_bytes(token))}

        return {
            "content": [entry(*drawn) | {"top_logprobs": [entry(*each) for each in others]} for drawn, others in tokens]
        }


class CompletionReply(Reply):
    _ID, _OBJECTS = "cmpl", ("text_completion", "text_completion")

    def __init__(self, name: str, model: Model, is_streamed: bool) -> None:
        super().__init__(name, model, is_streamed)
        self._characters_sent: dict[int, int] = {}

    def _content(self, delta: Json) -> Json:
        thoughts = {key: delta[key] for key in ("reasoning_content",) if key in delta}
        return {"text": delta.get("content", ""), **thoughts}

    def _logprobs(self, index: int, tokens: list[tuple[_Chance, list[_Chance]]]) -> Json:
        texts, offsets = [self._text_of(token) for (token, _), _ in tokens], [self._characters_sent.get(index, 0)]
        for text in texts:
            offsets.append(offsets[-1] + len(text))
        self._characters_sent[index] = offsets.pop()
        return {
            "tokens": texts,
            "token_logprobs": [logprob for (_, logprob), _ in tokens],
            "top_logprobs": [{self._text_of(token): each for token, each in others} for _, others in tokens],
            "text_offset": offsets,
        }


def usage_of(responses: Sequence[Response], samples: int) -> Json:
    """A prompt counts once, however many samples it has."""
    prompts = [response.usage for response in responses[::samples]]
    read, written = sum(each.prompt_tokens for each in prompts), sum(each.usage.completion_tokens for each in responses)
    return {
        "prompt_tokens": read,
        "completion_tokens": written,
        "total_tokens": read + written,
        "prompt_tokens_details": {"cached_tokens": sum(each.cached_tokens for each in prompts)},
    }
