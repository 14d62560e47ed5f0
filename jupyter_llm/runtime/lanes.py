"""A lane is a scheduler with its own KV cache. This decides which of a model's lanes runs the next step.

Most sequences share one lane. The `reproducible` ones use the batch-invariant lane, and a table may have its own.
Inline completion has one too, so that it and the conversations never evict each other's prefixes.
"""

import threading
from collections.abc import Callable
from dataclasses import dataclass, replace

from jupyter_llm.decoding.batch_invariant_scheduler import BatchInvariantScheduler
from jupyter_llm.decoding.scheduler import Batch, Scheduler
from jupyter_llm.decoding.sequence import Sequence
from jupyter_llm.engines.decoder import Decoder, StepCost

# A lane that was idle may run this many one-token steps before the others go on, which covers a short answer.
_HEAD_START = 64
_DEFAULT_STEP_COST = StepCost(0.7, 0.3)
# A recurrent model cannot go back, so it needs slots for checkpoints beside the one in which it completes.
_RECURRENT_COMPLETION_SLOTS = 4
_COMPLETION_STEP = 32


@dataclass(eq=False)
class Lane:
    scheduler: Scheduler | BatchInvariantScheduler
    owner: int | None = None
    """The only thread that may run its steps, so that another thread's Ctrl-C cannot abort one."""
    is_owner_ready: Callable[[], bool] | None = None
    """Set while the owner waits. Otherwise it is adding rows, and a step would make the batches depend on timing."""
    time_used: float = 0

    @property
    def has_work(self) -> bool:
        is_held = self.owner is not None and (self.is_owner_ready is None or self.is_owner_ready())
        return not is_held and bool(self.scheduler.sequences())

    @property
    def is_for_this_thread(self) -> bool:
        return self.owner in (None, threading.get_ident())


def new_completion_lane(engine: Decoder) -> Lane:
    """On a CPU its steps are short, since a cell may start during one, and ONNX Runtime cannot abort it."""
    limits = engine.limits
    own = engine.with_own_cache(min(_RECURRENT_COMPLETION_SLOTS, limits.slots) if limits.is_recurrent else 1)
    if engine.info.device == "cpu":
        own.limits = replace(own.limits, batch_tokens=min(limits.batch_tokens, _COMPLETION_STEP))
    return Lane(Scheduler(own))


class Lanes:
    """The lanes that have work get equal shares of time, as the engine's `StepCost` estimates it."""

    def __init__(self, engine: Decoder) -> None:
        self.shared, self.batch_invariant = Scheduler(engine), BatchInvariantScheduler(engine)
        self.all = [Lane(self.shared), Lane(self.batch_invariant)]
        self.completion: Lane | None = None
        self._cost = engine.limits.step_cost or _DEFAULT_STEP_COST
        self._now = 0.0

    def scheduler_for(self, sequence: Sequence) -> Scheduler | BatchInvariantScheduler:
        return self.batch_invariant if sequence.settings.reproducible else self.shared

    def next(self) -> Lane:
        return min((lane for lane in self.all if lane.has_work), key=lambda lane: lane.time_used, default=self.all[0])

    def has_sequences_beside(self, lane: Lane) -> bool:
        return any(other.scheduler.sequences() for other in self.all if other is not lane)

    def charge(self, lane: Lane, batch: Batch) -> None:
        start = max(lane.time_used, self._now - _HEAD_START)
        self._now = max(self._now, start)
        lane.time_used = start + self._cost.of(sum(len(feed.tokens) for _, feed in batch))

    def remove(self, sequence: Sequence) -> None:
        for lane in self.all:
            lane.scheduler.remove(sequence)

    def close_caches(self) -> None:
        """Free every lane's KV cache but the shared lane's, which belongs to the engine."""
        self.batch_invariant.close()
        for lane in self.all:
            if lane.owner is not None:
                lane.scheduler.engine.close()
