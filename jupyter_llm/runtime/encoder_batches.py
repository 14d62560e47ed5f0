"""Running windows of texts through an encoder, in batches of one length, on all of its threads."""

import collections
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass

import numpy as np

from jupyter_llm.common import interrupts
from jupyter_llm.engines.encoder import Encoder, Vectors
from jupyter_llm.errors import ModelError
from jupyter_llm.runtime.loop import Loop


@dataclass(frozen=True, slots=True)
class Window:
    """A text, or a part of a long one, as the model reads it."""

    row: int
    ids: list[int]
    order: int = 0
    share: float = 1.0
    """The fraction of the text's tokens that it holds, which is its weight in the mean."""


Receiver = Callable[[list[Window], Vectors], None]


class EncoderBatches:
    """It locks the engine, and releases it between batches if another caller waits."""

    def __init__(self, loop: Loop, encoder: Encoder, pooling: str) -> None:
        self._loop, self._encoder, self._pooling = loop, encoder, pooling

    def run(self, windows: Iterable[Window], receive: Receiver) -> None:
        """The windows are taken as the batches have room, and their results come in another order."""

        def receive_and_check(batch: list[Window], vectors: Vectors) -> None:
            receive(batch, vectors)
            interrupts.check()

        batches, is_done = self._batches(windows), False
        while not is_done:
            with self._loop.locked():
                is_done = self._take_turn(batches, receive_and_check)

    def _take_turn(self, batches: Iterator[list[Window]], receive: Receiver) -> bool:
        """Encode in order, with only a few batches ahead, and say whether all are done."""
        workers = self._encoder.workers
        ahead: collections.deque[tuple[list[Window], Future[Vectors]]] = collections.deque()
        pool, is_done = ThreadPoolExecutor(workers, thread_name_prefix="jupyter-llm-embed"), True
        try:
            for batch in batches:
                if workers == 1:  # It runs in this thread, where an interrupt can reach it.
                    receive(batch, self._encode(batch))
                else:
                    ahead.append((batch, pool.submit(self._encode, batch)))
                if len(ahead) > 3 * workers:
                    oldest, future = ahead.popleft()
                    receive(oldest, future.result())
                if self._loop.is_wanted:
                    is_done = False
                    break
            for batch, future in ahead:
                receive(batch, future.result())
        finally:
            with interrupts.deferred():  # The engine is not free until the running batches have ended.
                pool.shutdown(cancel_futures=True)
        return is_done

    def _batches(self, windows: Iterable[Window]) -> Iterator[list[Window]]:
        """Each length fills a batch of its own, so at most one batch of each length waits in memory."""
        filling: dict[int, list[Window]] = collections.defaultdict(list)
        for window in windows:
            length = len(window.ids)
            filling[length].append(window)
            if (len(filling[length]) + 1) * length > self._encoder.batch_tokens:
                yield filling.pop(length)
        yield from filling.values()

    def _encode(self, batch: list[Window]) -> Vectors:
        vectors = self._encoder.encode(np.array([window.ids for window in batch], np.int64), self._pooling)
        if not np.isfinite(vectors).all():
            raise ModelError("The model computed NaN. Its weights may be damaged: fetch them, or try another --quant.")
        return vectors
