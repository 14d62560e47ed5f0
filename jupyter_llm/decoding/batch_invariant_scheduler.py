"""Schedules the `reproducible` sequences. It has the interface of `Scheduler`, and runs one sequence at a time."""

import weakref
from dataclasses import dataclass, field

from jupyter_llm.decoding.batch_invariant import Append, BatchInvariantCache, Steps
from jupyter_llm.decoding.scheduler import Batch, Priority
from jupyter_llm.decoding.sequence import Sequence
from jupyter_llm.engines.decoder import Decoder, Feed, Logits
from jupyter_llm.errors import LLMError, ModelError

# Two tables that alternated would prefill their prefixes for every row, so one keeps the cache for this many rows.
_LONGEST_RUN = 32


@dataclass
class _Progress:
    history: list[Append] = field(default_factory=list)
    """Replaying these rebuilds the same cache after a preemption."""
    was_preempted: bool = False
    """A sequence is preempted at most once, because resuming repeats all its steps."""


class BatchInvariantScheduler:
    def __init__(self, model: Decoder) -> None:
        self._model = model
        self._cache: BatchInvariantCache | None = None
        self._priorities: dict[Sequence, Priority] = {}
        self._progress = weakref.WeakKeyDictionary[Sequence, _Progress]()
        self._current: Sequence | None = None
        """The sequence that is in the cache. A paused stream stays there until another sequence comes."""
        self._steps: Steps | None = None
        self._feeds: list[Feed] = []
        self._run_length = 0

    @property
    def engine(self) -> Decoder:
        return self._cache.engine if self._cache else self._model

    def sequences(self, priority: Priority | None = None) -> list[Sequence]:
        return [sequence for sequence, own in self._priorities.items() if priority in (None, own)]

    def add(self, sequence: Sequence, priority: Priority) -> None:
        self._priorities.setdefault(sequence, priority)

    def remove(self, sequence: Sequence) -> None:
        self._priorities.pop(sequence, None)

    def suspend(self) -> None:
        """Call this after an aborted step, which may have lost any part of the cache."""
        self._steps = None

    def close(self) -> None:
        """Free the cache. The next sequence makes a new one."""
        cache, self._cache, self._current, self._steps = self._cache, None, None, None
        if cache:
            cache.engine.close()

    def plan(self) -> Batch:
        if not self._priorities:
            return []
        self._cache = cache = self._cache or BatchInvariantCache(self._model)
        sequence = self._next(cache)
        if sequence is not self._current or self._steps is None:
            if self._current is not None and sequence is not self._current:
                self._progress[self._current].was_preempted = True
            self._current, self._steps = sequence, None
            steps = cache.steps(sequence, self._progress.setdefault(sequence, _Progress()).history)
            self._feeds = next(steps)
            self._steps = steps
        return [(sequence, feed) for feed in self._feeds]

    def record(self, batch: Batch, results: list[Logits]) -> None:
        if not batch or self._cache is None or self._steps is None:
            return
        sequence = batch[0][0]
        if sequence.finish_reason is None:  # It may have been cancelled since the plan.
            sequence.num_computed_tokens = self._cache.num_computed_tokens()
            try:
                self._feeds = self._steps.send(results)
            except StopIteration:
                pass
            except ModelError as error:  # A NaN, for example, need not end the other rows.
                sequence.fail(error)
        if sequence.finish_reason is not None:
            self.remove(sequence)
            del self._progress[sequence]
            self._current = self._steps = None

    def make_room(self, batch: Batch) -> None:
        raise ModelError("The engine's cache is full. Load the model with a larger --n-ctx.")

    def fail(self, sequence: Sequence, error: LLMError) -> None:
        sequence.fail(error)
        self.remove(sequence)

    def _next(self, cache: BatchInvariantCache) -> Sequence:
        """Interactive requests go before bulk ones, and any sequence goes before a paused stream."""
        current, interactive = self._current, self.sequences(Priority.INTERACTIVE)
        if current is not None and current.finish_reason is None:
            is_first = current in interactive or (current in self._priorities and not interactive)
            if is_first or self._progress[current].was_preempted:
                return current
        if interactive:
            return interactive[0]
        alike = next(filter(cache.shares_prefix, self._priorities), None) if self._run_length < _LONGEST_RUN else None
        self._run_length = 0 if alike is None else self._run_length + 1
        return alike or next(iter(self._priorities))
