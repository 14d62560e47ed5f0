"""What all the calls on one model share."""

import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property

from jupyter_llm import interrupts
from jupyter_llm.as_code import Origin
from jupyter_llm.decoding.constraints import Grammars
from jupyter_llm.decoding.slots import Slots
from jupyter_llm.engines.base import Engine
from jupyter_llm.prompts.builder import PromptBuilder
from jupyter_llm.prompts.tokenizer import Tokenizer


class Runner:
    """One model's means of answering. Threads take turns at it."""

    def __init__(self, engine: Engine, origin: Origin) -> None:
        self.engine, self.origin = engine, origin
        self.tokenizer = Tokenizer(engine.vocabulary)
        self.builder = PromptBuilder(self.tokenizer, engine.limits.n_ctx)
        self.slots = Slots(engine)
        self.lock = threading.RLock()
        self._waiting: set[int] = set()

    @cached_property
    def grammars(self) -> Grammars:
        return Grammars(self.tokenizer, self.engine.facts.threads)

    @contextmanager
    def in_use(self) -> Iterator[None]:
        self.engine.check_usable()  # Before the lock too, which a fork may have copied while held.
        if not self.lock.acquire(blocking=False):
            self._wait_for_lock()
        try:
            self.engine.check_usable()
            yield
        finally:
            self.lock.release()
            if self._waiting:  # Locks are not fair, and this thread would take it straight back.
                time.sleep(0.001)

    def _wait_for_lock(self) -> None:
        self._waiting.add(threading.get_ident())
        try:
            while not self.lock.acquire(timeout=0.1):
                interrupts.check()
        finally:
            self._waiting.discard(threading.get_ident())
