"""What every engine has, whether it writes text (`decoder.py`) or only embeds it (`encoder.py`)."""

import os
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from pathlib import Path

from jupyter_llm.common import interrupts
from jupyter_llm.common.hashes import WeightFile
from jupyter_llm.common.paths import stamp
from jupyter_llm.engines.encoder import Encoder
from jupyter_llm.engines.vision import Vision
from jupyter_llm.engines.vocabulary import Vocabulary
from jupyter_llm.errors import ModelError


@dataclass(frozen=True)
class EngineInfo:
    engine: str
    device: str
    quant: str | None
    n_vocab: int
    n_embd: int
    threads: int
    memory: int
    """Bytes of weights and KV cache."""
    recommended: Mapping[str, object]
    """Sampling settings that came with the model."""
    runtime: str = ""
    """The native library's version, and the CPU features that it was built for."""
    identity: str = ""
    """The weights' samples, and the load options that change the results. A key needs `weights` too."""
    weights: Sequence[WeightFile] = ()
    identity_lacks_device: bool = False
    """Whether the same `identity` can also be computed on a device other than this one."""
    kind: str = "chat"
    """Or "vocabulary", or the kind of an encoder's head."""
    labels: tuple[str, ...] = ()
    """The name of each output of an encoder's head."""
    is_multi_label: bool = False


class Engine(ABC):
    def __init__(self, info: EngineInfo, n_ctx: int, vocabulary: Vocabulary, mapped: Iterable[Path] = ()) -> None:
        """`mapped` are the files that the runtime may have mapped into memory."""
        self.info = info
        self.n_ctx = n_ctx
        self.vocabulary = vocabulary
        self.vision: Vision | None = None
        self.closed = False
        self._process = os.getpid()
        self._mapped = {file: found for file in mapped if (found := stamp(file))}

    def encoder(self) -> AbstractContextManager[Encoder]:
        """The model's hidden states, for one call's texts."""
        raise self._cannot_embed()

    def offer_projector(self, fetch: Callable[[], Path]) -> None:  # noqa: B027
        """An `mmproj` file goes with the model. Only an engine that writes text with llama.cpp has a use for it."""

    def close(self) -> None:
        with interrupts.deferred():
            if not self.closed:
                self.closed = True
                self._close()
                self.vision = None

    def check_usable(self) -> None:
        if self.closed:
            raise ModelError("This model is closed. Load it again.")
        self.check_process()

    @property
    def is_forked(self) -> bool:
        """The engine's threads do not survive a fork, and waiting for them or for a lock would hang."""
        return os.getpid() != self._process

    def check_process(self) -> None:
        if self.is_forked:
            raise ModelError("This model was loaded in another process. Load it again in this one.")

    def check_files(self) -> None:
        """Reading a mapped file that has shrunk kills the process. Deleting or replacing it does no harm."""
        for file, before in self._mapped.items():
            now = stamp(file)
            if now is not None and now != before and now[0] == before[0]:
                raise ModelError(f"{file} was written over while it was loaded. Load the model again.")

    @abstractmethod
    def _close(self) -> None: ...

    def cannot_write(self) -> ModelError:
        """For an engine that is no `Decoder`."""
        return ModelError("An embedding model writes no text, and has no logits. Load one such as smollm2-360m.")

    def _cannot_embed(self) -> ModelError:
        return ModelError(
            "This build gives no hidden states, so it cannot embed. Load an embedding model, such as minilm."
        )


class EmbeddingEngine(Engine):
    """An encoder with any head. It writes no text."""

    def __init__(self, info: EngineInfo, vocabulary: Vocabulary, encoder: Encoder, mapped: Iterable[Path]) -> None:
        super().__init__(info, encoder.recipe.limit, vocabulary, mapped)
        self._encoder = encoder

    def encoder(self) -> AbstractContextManager[Encoder]:
        self.check_files()
        return nullcontext(self._encoder)

    def _close(self) -> None:
        self._encoder.close()
