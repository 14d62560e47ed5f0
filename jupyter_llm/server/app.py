"""The four endpoints."""

import asyncio
import base64
import itertools
import threading
import time
from collections.abc import Awaitable, Callable, Mapping
from typing import TypeVar

from starlette.applications import Starlette
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import JSONResponse, Response
from starlette.routing import Route
from starlette.types import ASGIApp, Receive, Scope, Send

from jupyter_llm.api import registry
from jupyter_llm.api.batch import count_tokens
from jupyter_llm.api.clients import samples
from jupyter_llm.api.model import Model
from jupyter_llm.common import interrupts, machine
from jupyter_llm.common.reporting import BufferedReporter, reporting_to
from jupyter_llm.errors import one_line
from jupyter_llm.server.answering import Answering, EventStream, Sample
from jupyter_llm.server.bodies import Body, ChatBody, CompletionBody, EmbeddingBody, GeneratingBody
from jupyter_llm.server.errors import Refusal, refusal_of
from jupyter_llm.server.guard import Guard
from jupyter_llm.server.replies import ChatReply, CompletionReply, Json, Reply

Models = Callable[[], Mapping[str, Model]]
Result = TypeVar("Result")
Asked = TypeVar("Asked", bound=Body)

# Requests run on many threads, and glibc keeps what each of them has freed: about 35 MB for 1,000 requests.
_REQUESTS_BETWEEN_TRIMS = 32


def make_app(models: Models, key: str) -> ASGIApp:
    started = int(time.time())

    def entry(name: str) -> Json:
        return {"id": name, "object": "model", "created": started, "owned_by": "jupyter-llm"}

    async def list_models(_request: Request) -> Response:
        return JSONResponse({"object": "list", "data": list(map(entry, _open(models)))})

    async def one_model(request: Request) -> Response:
        _find(models, name := request.path_params["name"])
        return JSONResponse(entry(name))

    routes = [
        Route("/v1/models", list_models),
        Route("/v1/models/{name:path}", one_model),
        Route("/v1/chat/completions", _Endpoint(models, ChatBody, _chat, ("chat",)), methods=["POST"]),
        Route("/v1/completions", _Endpoint(models, CompletionBody, _complete, ("chat",)), methods=["POST"]),
        Route("/v1/embeddings", _Endpoint(models, EmbeddingBody, _embed, ("embedding", "chat")), methods=["POST"]),
    ]
    handlers = dict.fromkeys((HTTPException, Exception), _refuse)
    return Guard(Starlette(routes=routes, exception_handlers=handlers), key)


class _Endpoint:
    """Reads a body, and keeps its model loaded until the last byte of the answer has been sent."""

    def __init__(
        self,
        models: Models,
        kind: type[Asked],
        answer: Callable[[Asked, Model], Awaitable[Response]],
        model_kinds: tuple[str, ...],
    ) -> None:
        self._models, self._kind, self._answer, self._model_kinds = models, kind, answer, model_kinds
        self._served = itertools.count(1)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if next(self._served) % _REQUESTS_BETWEEN_TRIMS == 0:
            machine.return_freed_memory()
        body = self._kind.model_validate_json(await Request(scope, receive).body())
        model = _find(self._models, body.model)
        if model.info.kind not in self._model_kinds:
            wanted = " or ".join(self._model_kinds)
            raise Refusal(f"{body.model} is no {wanted} model. Name another.", code="wrong_model", param="model")
        with registry.in_use([model]):
            response = await self._answer(body, model)
            await response(scope, receive, send)


async def _chat(body: ChatBody, model: Model) -> Response:
    def prepare() -> list[Sample]:
        return samples(model, body.messages, body.settings(), body.n, body.offered_tools(), body.must_call)

    return await _generate(body, ChatReply(body.model, model, body.stream), prepare)


async def _complete(body: CompletionBody, model: Model) -> Response:
    def prepare() -> list[Sample]:
        return [each for prompt in body.prompt for each in samples(model, prompt, body.settings(), body.n)]

    return await _generate(body, CompletionReply(body.model, model, body.stream), prepare)


async def _generate(body: GeneratingBody, reply: Reply, prepare: Callable[[], list[Sample]]) -> Response:
    answering = Answering(body, reply, *await _in_thread(prepare))
    return EventStream(answering.events()) if body.stream else JSONResponse(await answering.whole())


async def _embed(body: EmbeddingBody, model: Model) -> Response:
    if body.dimensions not in (None, model.info.n_embd):
        raise Refusal(f"{body.model} gives {model.info.n_embd} dimensions. Leave that out.", param="dimensions")
    is_packed = body.encoding_format == "base64"

    def embed() -> Json:
        vectors = model.embed(body.input, long="error").astype("<f4")
        listed = [base64.b64encode(vector).decode() for vector in vectors] if is_packed else vectors.tolist()
        tokens = sum(count_tokens(model, text) for text in body.input)
        return {
            "object": "list",
            "data": [{"object": "embedding", "index": index, "embedding": each} for index, each in enumerate(listed)],
            "model": body.model,
            "usage": {"prompt_tokens": tokens, "total_tokens": tokens},
        }

    reply, notices = await _in_thread(embed)
    return JSONResponse(reply | ({"warnings": notices} if notices else {}))


async def _in_thread(work: Callable[[], Result]) -> tuple[Result, list[str]]:
    """Its result and its notices. Cancelling this stops it."""
    cancelled, reporter = threading.Event(), BufferedReporter()

    def run() -> Result:
        with interrupts.stopped_by(cancelled), reporting_to(reporter):
            return work()

    try:
        return await asyncio.to_thread(run), reporter.notices
    finally:
        cancelled.set()


def _open(models: Models) -> dict[str, Model]:
    return {name: model for name, model in models().items() if not model.closed}


def _find(models: Models, name: str) -> Model:
    if name not in (loaded := _open(models)):
        known = f"Name one of: {', '.join(loaded)}." if loaded else "Load one first."
        raise Refusal(f"No loaded model is named {one_line(name, 80)}. {known}", 404, "model_not_found", "model")
    return loaded[name]


async def _refuse(_request: Request, error: Exception) -> Response:
    return refusal_of(error).response
