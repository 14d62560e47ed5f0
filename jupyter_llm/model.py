"""A loaded model."""

import dataclasses
import operator
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal, NoReturn, Self

import numpy as np

from jupyter_llm import machine, saved_chats
from jupyter_llm.answering import Call, Job, raise_for
from jupyter_llm.as_code import Origin, plain_settings
from jupyter_llm.chat import Chat
from jupyter_llm.decoding.sampling import log_softmax
from jupyter_llm.decoding.slots import common_prefix
from jupyter_llm.embedding import Embedder
from jupyter_llm.engines.base import Engine, Logits
from jupyter_llm.errors import AnswerError, ModelError, PromptError, SettingError
from jupyter_llm.paths import PathLike, user_path
from jupyter_llm.prompts.messages import Message, Prompt, as_messages, well_formed
from jupyter_llm.reporting import Held, reporter, reporting_to
from jupyter_llm.response import Response, Score
from jupyter_llm.runner import Runner
from jupyter_llm.settings import EmbedOptions, check_embed_options, check_settings, usable_settings
from jupyter_llm.stream import Stream
from jupyter_llm.texts import as_texts
from jupyter_llm.tools import first_prompt, prepare


@dataclass(frozen=True, kw_only=True)
class ModelInfo:
    source: str
    kind: str
    """Either "chat" or "embedding"; "vocabulary" if no weights are loaded."""
    engine: str
    device: str
    quant: str | None
    n_ctx: int
    n_vocab: int
    n_embd: int
    bos_id: int | None
    eos_ids: list[int]
    threads: int
    memory: int
    """Bytes of weights and KV cache."""
    runtime: str
    """The engine's version, and the CPU features that it uses."""
    path: Path | None
    """The file or folder that the engine opened."""
    variant: str | None
    """The subfolder or file that was chosen from the source."""
    revision: str | None
    """The commit of a Hub repository."""


class Model:
    """Made by `jupyter_llm.load`. Threads may share it; their calls take turns."""

    def __init__(
        self,
        source: str,
        engine: Engine,
        path: Path | None = None,
        variant: str | None = None,
        options: Mapping[str, Any] | None = None,
    ) -> None:
        facts, vocabulary = engine.facts, engine.vocabulary
        self.info = ModelInfo(
            source=source,
            kind=facts.kind,
            engine=facts.engine,
            device=facts.device,
            quant=facts.quant,
            n_ctx=engine.limits.n_ctx,
            n_vocab=facts.n_vocab,
            n_embd=facts.n_embd,
            bos_id=vocabulary.bos_id,
            eos_ids=sorted(vocabulary.end_ids),
            threads=facts.threads,
            memory=facts.memory,
            runtime=facts.runtime,
            path=path,
            variant=variant,
            revision=(options or {}).get("revision"),
        )
        self._engine = engine
        self._runner = Runner(engine, Origin(source, options or {}, usable_settings(facts.recommended), facts.quant))
        self._tokenizer, self._slots, self._in_use = self._runner.tokenizer, self._runner.slots, self._runner.in_use
        self._last_call: tuple[Call, list[Job]] | None = None

    def generate(self, prompt: Prompt, *, on_text: Callable[[str], object] | None = None, **settings: Any) -> Response:
        """Answer a text, or a list of `{"role", "content"}`. `on_text` gets each piece as it comes."""
        return self.stream(prompt, **settings)._finish(on_text)

    def stream(self, prompt: Prompt, **settings: Any) -> Stream:
        """The answer as an iterator of text pieces."""
        return self._stream(prompt, settings)

    def generate_many(
        self, prompts: Iterable[Prompt], *, errors: Literal["raise", "keep"] = "raise", **settings: Any
    ) -> list[Response]:
        """Answer each prompt, in order. A bad one raises before any work, or with "keep" gets an `.error`."""
        if errors not in ("raise", "keep"):
            raise SettingError(f'errors must be "raise" or "keep", not {errors!r}.')
        if (
            isinstance(prompts, str | bytes | Mapping)
            or not isinstance(prompts, Iterable)
            or hasattr(prompts, "columns")
        ):
            raise PromptError(f"generate_many takes a list of prompts, not one {type(prompts).__name__}.")
        call = Call(self._runner, settings)
        with self._in_use():
            jobs = [self._job(call, position, prompt, errors) for position, prompt in enumerate(prompts)]
            self._last_call = call, jobs
            with reporter().progress("Generating", len(jobs), "prompt") as advance:
                for _ in call.run(enumerate(jobs)):
                    advance(1)
        responses = list(map(call.response, jobs))
        for position, response in enumerate(responses if errors == "raise" else ()):
            raise_for(response, f"Prompt {position} (model.last_responses has every answer): ")
        return responses

    def chat(self, **settings: Any) -> Chat:
        """Start a conversation. The settings, `system` among them, hold for each of its turns."""
        self._engine.check_usable()
        return Chat(self, **settings)

    def render(self, messages: Prompt, **settings: Any) -> str:
        """The text that the chat template makes of a prompt."""
        call = Call(self._runner, settings)
        if call.settings.tools:
            return first_prompt(call, messages).text
        with self._in_use():
            return self._runner.builder.render(call.told(messages), call.prompt_settings)

    def tokenize(self, text: str, special: bool = False) -> list[int]:
        """Token ids, with no BOS added. Control tokens are ordinary text unless `special` is true."""
        if not isinstance(text, str):
            raise PromptError(f"tokenize takes text, not {type(text).__name__}.")
        with self._in_use():
            text = well_formed(text)
            self._tokenizer.report_unreadable(text)
            return self._tokenizer.encode([text] if special else self._tokenizer.cut(text))

    def detokenize(self, ids: Iterable[int]) -> str:
        with self._in_use():
            return self._tokenizer.decode(self._token_ids(ids))

    def logits(self, text: str | Iterable[int]) -> Logits:
        """Row i scores what follows token i of `tokenize(text)`, or of the ids. No chat template is applied."""
        with self._in_use():
            given, ids = self._plain_ids(text)
            rows = list(self._slots.read(ids, for_each_token=True)) if given else []
        return np.concatenate([np.empty((0, self.info.n_vocab), np.float32), *rows])[len(ids) - given if given else 0 :]

    def score(self, text: str | Iterable[int]) -> Score:
        """Each token's log-probability. The first has none, unless the model puts a BOS before it."""
        with self._in_use():
            _, ids = self._plain_ids(text)
            if len(ids) < 2:
                raise PromptError("There is no token with another before it, so nothing to score. Give a longer text.")
            logprobs: list[float] = []
            for rows in self._slots.read(ids[:-1], for_each_token=True):
                following = ids[len(logprobs) + 1 :][: len(rows)]
                logprobs += log_softmax(rows)[np.arange(len(rows)), following].tolist()
        return Score(token_ids=ids[1:], logprobs=logprobs)

    def embed(self, texts: Any, **options: Any) -> Any:
        """Float32 vectors of unit length: one for a `str`, or a row for each text of a list or Series.

        With `pooling="none"` each text gives an array, with a row for each token. The options are in docs/reference.md.
        """
        vectors, _ = self._embed([texts] if isinstance(texts, str) else as_texts(texts), check_embed_options(options))
        return vectors[0] if isinstance(texts, str) else vectors

    def restore(self, path: PathLike) -> Chat:
        """Open a conversation that `Chat.save` wrote, with any model."""
        with self._in_use():
            saved = saved_chats.read(user_path(path), self._engine.state_key())
            chat = Chat(self, **check_settings(saved.settings))
            chat.messages = as_messages(saved.messages) if saved.messages else []
            restored = saved.state is not None and self._slots.restore(saved.tokens, saved.state)
            if saved.tokens and not restored:
                reporter().notice("The saved state does not fit this model or engine, so it will be computed again.")
        return chat

    @property
    def last_response(self) -> Response | None:
        """The latest answer, as far as it got if it was interrupted."""
        call, jobs = self._last_call or (None, [])
        return call.response(jobs[-1]) if call and jobs else None

    @property
    def last_responses(self) -> list[Response]:
        """Every answer of the latest call, so that interrupting `generate_many` loses none."""
        return list(map(self._last_call[0].response, self._last_call[1])) if self._last_call else []

    def close(self) -> None:
        """Give the memory back."""
        with self._runner.lock:
            self._engine.close()
        machine.return_freed_memory()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_error: object) -> None:
        self.close()

    def __reduce__(self) -> NoReturn:
        raise ModelError("A model cannot be pickled or copied. Call jupyter_llm.load where it is needed.")

    def __repr__(self) -> str:
        info = self.info
        state = "closed" if self._engine.closed else f"{info.engine}, {info.quant}, n_ctx={info.n_ctx}"
        return f"<Model {info.source}: {state}>"

    def _stream(
        self, prompt: Prompt, settings: Mapping[str, object], sources: list[dict[str, Any]] | None = None
    ) -> Stream:
        call = Call(self._runner, settings)
        job = prepare(call, prompt)
        job.sources = sources or []
        return self._start(call, job)

    def _start(self, call: Call, job: Job) -> Stream:
        self._last_call = call, [job]
        return Stream(call, job)

    def _embed(self, texts: list[str], options: EmbedOptions) -> tuple[Any, set[int]]:
        """The vectors, and the positions of the texts that were cut."""
        with self._in_use(), self._engine.encoder() as encoder:
            embedder = Embedder(encoder, self._tokenizer, options, self.info.n_embd)
            return (embedder.token_vectors if options.pooling == "none" else embedder.vectors)(texts), embedder.cut

    def _forget_prefixes(self) -> None:
        with self._in_use():
            for slot in range(self._engine.limits.slots):
                self._slots.empty(slot)

    def _piece(self, token: int) -> bytes:
        with self._in_use():  # Another thread may be closing the model, and freeing its vocabulary.
            return self._tokenizer.piece(token)

    def _count_tokens(self, text: str) -> int:
        with self._in_use():
            return len(self._tokenizer.encode(self._tokenizer.cut(text.encode(errors="replace").decode())))

    def _leaves_room(self, prompt: str, settings: Mapping[str, object]) -> bool:
        with self._in_use(), reporting_to(Held()):
            call = Call(self._runner, settings)
            return self._runner.builder.leaves_room(call.told(prompt), call.prompt_settings)

    def _plain_ids(self, text: str | Iterable[int]) -> tuple[int, list[int]]:
        """How many tokens were given, and what the model reads: text gets the model's BOS, and ids do not."""
        given = self.tokenize(text) if isinstance(text, str) else self._token_ids(text)
        ids = self._tokenizer.with_bos(given) if isinstance(text, str) else given
        if len(ids) > self.info.n_ctx:
            raise PromptError(
                f"The text has {len(ids):,} tokens, and the context holds {self.info.n_ctx:,}. "
                "Shorten it, or load the model with a larger --n-ctx (n_ctx= in Python)."
            )
        return len(given), ids

    def _save(self, path: Path, messages: list[Message], settings: dict[str, Any]) -> None:
        with self._in_use():
            if settings.get("tools"):
                reporter().notice("Functions are not saved. Give tools again after you restore the conversation.")
            settings = plain_settings({name: value for name, value in settings.items() if name != "tools"})
            saved = saved_chats.SavedChat(as_messages(messages) if messages else [], settings)
            key = self._engine.state_key()
            if key is not None and (tokens := self._next_turn_start(saved.messages, settings)):
                saved = dataclasses.replace(saved, tokens=tokens, state=self._slots.save(tokens))
            saved_chats.write(path, saved, key, self.info.source)

    def _next_turn_start(self, messages: list[Message], settings: dict[str, Any]) -> list[int]:
        """The tokens that the next turn's prompt will begin with, whatever the user says."""
        try:
            with reporting_to(Held()):
                call = Call(self._runner, settings)
                first, second = (
                    first_prompt(call, [*messages, {"role": "user", "content": text}]).ids for text in "AZ"
                )
        except PromptError:  # The messages are worth saving even so.
            return []
        return first[: common_prefix(first, second)]

    def _job(self, call: Call, position: int, prompt: object, errors: str) -> Job:
        try:
            return prepare(call, prompt)
        except (PromptError, AnswerError) as error:
            if errors == "keep":
                return call.failed(error)
            raise type(error)(f'Prompt {position}: {error} With errors="keep" the others are answered.') from error

    def _token_ids(self, ids: Iterable[int]) -> list[int]:
        try:
            checked = list(map(operator.index, ids))
        except TypeError as error:
            raise PromptError(f"Token ids are a list of whole numbers ({error}).") from error
        for id_ in checked:
            if not 0 <= id_ < self.info.n_vocab:
                raise PromptError(f"There is no token {id_}: this model's ids run from 0 to {self.info.n_vocab - 1}.")
        return checked
