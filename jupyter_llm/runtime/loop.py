"""The engine loop of one model, which all its callers share.

It has no thread of its own. A caller that waits for an answer runs the next step, for every sequence in the next
lane, while the other callers sleep. So a lone caller pays for no thread switch, and an idle model does nothing.
Only coroutines, which must not block, have a thread started for them.

A step runs no user's code and writes no file. Text, notices and errors wait in their sequence for its caller.

Work outside the batches takes a "turn": exclusive use of the engine. It lets a few steps run first, and then goes
before any more, so neither can starve. A turn may take the runner's vocabulary lock, and never the reverse.
"""

import asyncio
import atexit
import collections
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import Future
from contextlib import AbstractContextManager, contextmanager
from typing import NamedTuple

from jupyter_llm.common import interrupts
from jupyter_llm.decoding.batch_invariant_scheduler import BatchInvariantScheduler
from jupyter_llm.decoding.scheduler import Batch, Priority, Scheduler
from jupyter_llm.decoding.sequence import Sequence
from jupyter_llm.decoding.slots import Slots
from jupyter_llm.engines.base import Engine
from jupyter_llm.engines.decoder import CacheFull, Decoder, Logits
from jupyter_llm.errors import LLMError, ModelError
from jupyter_llm.runtime.lanes import Lane, Lanes, new_completion_lane

# While its consumer is busy, a stream keeps decoding in other threads' batches for up to this many pieces.
_READ_AHEAD = 16
# Interactive answers get this many steps before each turn. A table's steps are long, so it gets one.
_STEPS_BEFORE_A_TURN = 16
# How often a waiting thread checks for an interrupt, and how long the coroutines' thread stays idle.
_POLL_SECONDS = 0.1
_ASYNC_THREAD = "jupyter-llm-async"

_exiting = threading.Event()


class _Reader(NamedTuple):
    thread: int
    wanted_pieces: int


class Loop:
    def __init__(self, engine: Engine) -> None:
        self._engine = engine
        self._lanes = Lanes(engine) if isinstance(engine, Decoder) else None
        self._lock = threading.RLock()
        """Guards the lanes, their sequences and the attributes below. It is not held during a forward step."""
        # Never use `with self._changed`: that runs Python code, in which Ctrl-C could leave the lock held.
        self._changed = threading.Condition(self._lock)
        self._is_stepping = False
        self._steps = 0
        self._turns: collections.deque[object] = collections.deque()
        """The queue for turns. The first in it gets the engine as soon as no step runs."""
        self._readers: dict[Sequence, _Reader] = {}
        self._awaited: dict[Future[None], Callable[[], bool]] = {}
        self._has_async_thread = False

    @property
    def lanes(self) -> Lanes:
        if self._lanes is None:
            raise self._engine.cannot_write()
        return self._lanes

    @property
    def scheduler(self) -> Scheduler:
        """The shared lane's scheduler."""
        return self.lanes.shared

    def start(
        self, sequence: Sequence, priority: Priority, wanted_pieces: int | None = None, lane: Lane | None = None
    ) -> None:
        """Schedule a sequence, if it is not yet. With `wanted_pieces`, it pauses soon after that many pieces."""
        self._engine.check_process()  # Check first, as `os.fork` may have copied the lock while it was held.
        with self._lock:
            if sequence.finish_reason is None:
                self._engine.check_usable()
                (lane.scheduler if lane else self.lanes.scheduler_for(sequence)).add(sequence, priority)
                if wanted_pieces is None:
                    self._readers.pop(sequence, None)
                else:
                    self._readers[sequence] = _Reader(threading.get_ident(), wanted_pieces)

    def cancel(self, sequence: Sequence) -> None:
        """End a running sequence as interrupted, without waiting for the current step."""
        self._engine.check_process()
        with interrupts.deferred(), self._lock:
            sequence.finish("interrupted")
            self._readers.pop(sequence, None)
            if self._lanes is not None:
                self._lanes.remove(sequence)
            self._wake_all()

    def wait(self, is_ready: Callable[[], bool], own_lane: Lane | None = None) -> None:
        """Run steps, or sleep through another thread's, until `is_ready()`. That is called under the lock."""
        with interrupts.deferred(), self._running(own_lane, is_ready):
            while True:
                with self._lock:
                    if is_ready():
                        return
                    interrupts.check()
                    if self._is_stepping or self._turns or not (lane := self.lanes.next()).is_for_this_thread:
                        self._changed.wait(_POLL_SECONDS)
                        continue
                    self._is_stepping = True
                try:
                    self._step(lane)
                finally:
                    with self._lock:
                        self._is_stepping, self._steps = False, self._steps + 1
                        self._wake_all()

    async def wait_async(self, is_ready: Callable[[], bool]) -> None:
        """As `wait`, without blocking the event loop."""
        future: Future[None] = Future()
        try:
            with interrupts.deferred(), self._lock:
                self._awaited[future] = is_ready
                if not self._has_async_thread:
                    threading.Thread(target=self._step_for_coroutines, name=_ASYNC_THREAD, daemon=True).start()
                    self._has_async_thread = True
                self._wake_all()
            await asyncio.wrap_future(future)
        finally:
            with self._lock:
                self._awaited.pop(future, None)

    @contextmanager
    def locked(self) -> Iterator[None]:
        """Take a turn. Within it, Ctrl-C arrives only at `interrupts.check`. Turns do not nest."""
        self._engine.check_usable()
        self._give_way()
        with self._turn(can_stop=True):
            self._engine.check_usable()
            yield

    @contextmanager
    def locked_slots(self) -> Iterator[Slots]:
        """As `locked`, for work that computes in a slot outside the batches."""
        with self.locked():
            with self._lock:
                self.scheduler.suspend()
            yield self.scheduler.slots

    @contextmanager
    def own_lane(self) -> Iterator[Lane]:
        """Add a lane that only this thread fills, with an empty cache, so that the same rows form the same batches."""
        engine, lanes, lane = self.scheduler.engine, self.lanes, None
        try:
            with self.locked():
                lane = Lane(Scheduler(engine.with_own_cache(engine.limits.slots)), owner=threading.get_ident())
                with self._lock:
                    lanes.all.append(lane)
            yield lane
        finally:
            if lane is not None:
                with self.locked_to_free(), self._lock:
                    lanes.all.remove(lane)
                    lane.scheduler.engine.close()

    def completion_lane(self) -> Lane:
        """Give this thread the lane of inline completion. Its cache is made at first use, and goes with the model."""
        lanes = self.lanes
        with self.locked():
            if lanes.completion is None:
                lanes.completion = new_completion_lane(self.scheduler.engine)
                with self._lock:
                    lanes.all.append(lanes.completion)
            lanes.completion.owner = threading.get_ident()
            return lanes.completion

    def forget_prefixes(self) -> None:
        with self.locked_slots() as slots, self._lock:
            slots.empty_all()
            self.lanes.batch_invariant.close()

    def close_caches(self) -> None:
        """Call this within a turn, before the engine is closed."""
        with self._lock:
            if self._lanes is not None:
                self._lanes.close_caches()

    def locked_to_free(self) -> AbstractContextManager[None]:
        """Take a turn to free memory. It lets no step go first, ignores Ctrl-C, and works on a closed model."""
        return self._turn(can_stop=False)

    @property
    def is_wanted(self) -> bool:
        """Whether the holder of a turn is keeping somebody waiting."""
        with self._lock:
            return len(self._turns) > 1 or bool(self._sequences())

    def fail_all(self, error: LLMError) -> None:
        with self._lock:
            for lane in self._lanes.all if self._lanes else ():
                for sequence in lane.scheduler.sequences():
                    lane.scheduler.fail(sequence, error)
            self._readers.clear()

    @contextmanager
    def _running(self, own_lane: Lane | None, is_ready: Callable[[], bool]) -> Iterator[None]:
        if own_lane is None:
            yield
            return
        try:
            with self._lock:
                own_lane.is_owner_ready = is_ready
            yield
        finally:
            with self._lock:
                own_lane.is_owner_ready = None
                self._wake_all()

    def _step(self, lane: Lane) -> None:
        scheduler = lane.scheduler
        batch: Batch = []
        try:
            with self._lock:
                self._pause_unread_streams()
                batch = scheduler.plan()
                self.lanes.charge(lane, batch)
            try:
                results = scheduler.engine.forward([feed for _, feed in batch]) if batch else []
            except CacheFull:
                with self._lock:
                    scheduler.make_room(batch)
            else:
                self._record(scheduler, batch, results)
        except LLMError as error:  # The model's own failure, which each caller in the batch raises for itself.
            with self._lock:
                for sequence in [sequence for sequence, _ in batch] or scheduler.sequences():
                    scheduler.fail(sequence, error)
        except BaseException:  # An interrupt or a signal handler's error is this thread's alone.
            with self._lock:
                scheduler.suspend()
            raise

    def _record(self, scheduler: Scheduler | BatchInvariantScheduler, batch: Batch, results: list[Logits]) -> None:
        with self._lock:
            try:
                scheduler.record(batch, results)
            except BaseException as error:  # Any of the sequences may be half changed.
                for sequence, _ in batch:
                    scheduler.fail(sequence, ModelError(f"A step of the model failed: {error!r}. Ask again."))
                raise

    def _pause_unread_streams(self) -> None:
        for sequence, reader in list(self._readers.items()):
            # If the stream's consumer is this thread, it is waiting for something else, so do not decode ahead.
            allowed = 0 if reader.thread == threading.get_ident() else _READ_AHEAD
            if sequence.finish_reason or len(sequence.text.pieces) >= reader.wanted_pieces + allowed:
                del self._readers[sequence]
                self.lanes.remove(sequence)

    def _step_for_coroutines(self) -> None:
        while True:
            try:
                with interrupts.stopped_by(_exiting):
                    self.wait(lambda: not self._awaited)
            except BaseException as error:  # This thread has no caller of its own to raise it in.
                with self._lock:
                    while self._awaited:
                        future, _ = self._awaited.popitem()
                        if future.set_running_or_notify_cancel():
                            future.set_exception(error)
            with self._lock:
                if _exiting.is_set() or not self._changed.wait_for(lambda: self._awaited, _POLL_SECONDS):
                    self._has_async_thread = False
                    return

    def _give_way(self) -> None:
        start = self._steps

        def has_waited_enough() -> bool:
            owed = _STEPS_BEFORE_A_TURN if self._sequences(Priority.INTERACTIVE) else 1
            return not self._sequences() or self._steps >= start + owed

        self.wait(has_waited_enough)

    @contextmanager
    def _turn(self, can_stop: bool) -> Iterator[None]:
        ticket = object()
        with interrupts.deferred():
            try:
                with self._lock:
                    self._turns.append(ticket)
                    while self._is_stepping or self._turns[0] is not ticket:
                        if can_stop:
                            interrupts.check()
                        self._changed.wait(_POLL_SECONDS)
                yield
            finally:
                with self._lock:
                    self._turns.remove(ticket)
                    self._wake_all()

    def _sequences(self, priority: Priority | None = None) -> list[Sequence]:
        lanes = self._lanes.all if self._lanes else ()
        return [sequence for lane in lanes if lane.has_work for sequence in lane.scheduler.sequences(priority)]

    def _wake_all(self) -> None:
        for future in [future for future, is_ready in self._awaited.items() if is_ready()]:
            del self._awaited[future]
            if future.set_running_or_notify_cancel():
                future.set_result(None)
        self._changed.notify_all()


@atexit.register
def _stop_async_threads() -> None:
    """A thread that is inside an engine when the process ends can abort it."""
    _exiting.set()
    for thread in threading.enumerate():
        if thread.name == _ASYNC_THREAD:
            thread.join(2)
