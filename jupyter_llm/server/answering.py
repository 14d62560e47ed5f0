"""Running one request's answers side by side, to their end or as server-sent events."""

import asyncio
import json
import secrets
from collections.abc import AsyncGenerator, Callable
from contextlib import aclosing, suppress

from starlette.responses import StreamingResponse
from starlette.types import Send

from jupyter_llm.api.clients import WantedCall, whole_response
from jupyter_llm.api.stream import Stream
from jupyter_llm.common.reporting import BufferedReporter, reporting_to
from jupyter_llm.errors import AnswerError
from jupyter_llm.runtime.response import Response, raise_for
from jupyter_llm.server.bodies import GeneratingBody
from jupyter_llm.server.errors import refusal_of
from jupyter_llm.server.replies import Json, Reply, usage_of

Sample = Stream | WantedCall


class Answering:
    def __init__(self, body: GeneratingBody, reply: Reply, samples: list[Sample], notices: list[str]) -> None:
        self._body, self._reply, self._samples, self._notices = body, reply, samples, notices

    async def whole(self) -> Json:
        async with asyncio.TaskGroup() as group:
            tasks = [group.create_task(self._whole_choice(*each)) for each in enumerate(self._samples)]
        return self._reply.body([task.result() for task in tasks], usage=self._usage(), warnings=self._warnings())

    async def events(self) -> AsyncGenerator[str]:
        chunks = asyncio.Queue[Json | None]()
        writing = asyncio.create_task(self._write_chunks(chunks.put_nowait))
        try:
            while (chunk := await chunks.get()) is not None:
                yield f"data: {json.dumps(chunk)}\n\n"
            yield "data: [DONE]\n\n"
        finally:
            writing.cancel()
            await asyncio.wait([writing])

    async def _whole_choice(self, index: int, sample: Sample) -> Json:
        if isinstance(sample, WantedCall):
            return self._reply.choice(index, {"tool_calls": [_call_of(sample)]}, finish=_finish_reason(sample))
        with reporting_to(_Listener(self._notices)):
            response = await whole_response(sample)
        thoughts = {"reasoning_content": response.reasoning} if response.reasoning else {}
        return self._reply.choice(index, {"content": response.text, **thoughts}, response, _finish_reason(sample))

    async def _write_chunks(self, put: Callable[[Json | None], None]) -> None:
        try:
            async with asyncio.TaskGroup() as group:
                for index, sample in enumerate(self._samples):
                    group.create_task(self._stream_choice(index, sample, put))
            if self._body.stream_options.include_usage:
                put(self._reply.body([], usage=self._usage()))
        except Exception as error:  # The status has been sent, so clients look for an error among the events.
            put(refusal_of(error).body)
        put(None)

    async def _stream_choice(self, index: int, sample: Sample, put: Callable[[Json], None]) -> None:
        def send(delta: Json, response: Response | None = None) -> None:
            put(self._reply.body([self._reply.choice(index, delta, response)]))

        if isinstance(sample, WantedCall):
            send({"role": "assistant", "tool_calls": [{"index": 0, **_call_of(sample)}]})
        else:
            send({"role": "assistant", "content": ""})
            has_logprobs = sample.response.logprobs is not None
            listener = _Listener(self._notices, lambda text: send({"reasoning_content": text}))
            with reporting_to(listener), suppress(AnswerError):  # `_finish_reason` tells a cut from a fault.
                async for piece in sample:
                    send({"content": piece}, sample.response if has_logprobs else None)
        last = self._reply.choice(index, {}, sample.response, _finish_reason(sample))
        put(self._reply.body([last], warnings=self._warnings()))

    def _usage(self) -> Json:
        return usage_of([sample.response for sample in self._samples], self._body.n)

    def _warnings(self) -> list[str]:
        return list(dict.fromkeys(self._notices))


class EventStream(StreamingResponse):
    def __init__(self, events: AsyncGenerator[str]) -> None:
        super().__init__(events, media_type="text/event-stream", headers={"Cache-Control": "no-cache"})
        self._events = events

    async def stream_response(self, send: Send) -> None:
        async with aclosing(self._events):  # Starlette would leave it, and its slots, to the garbage collector.
            await super().stream_response(send)


class _Listener(BufferedReporter):
    def __init__(self, notices: list[str], on_thought: Callable[[str], object] = str) -> None:
        self.notices, self._on_thought = notices, on_thought

    def thinking(self, text: str) -> None:
        self._on_thought(text)


def _call_of(call: WantedCall) -> Json:
    function = {"name": call.name, "arguments": call.response.text}
    # Mistral's template insists on nine letters and digits.
    return {"id": secrets.token_hex(5)[:9], "type": "function", "function": function}


def _finish_reason(sample: Sample) -> str:
    """JSON that was cut short is sent as it stands, as clients know that by this reason."""
    response = sample.response
    if response.finish_reason == "length":
        return "length"
    raise_for(response)
    return "tool_calls" if isinstance(sample, WantedCall) else "stop"
