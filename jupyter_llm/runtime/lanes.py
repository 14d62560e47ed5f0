"""A model's schedulers, each with a cache of its own, and whose turn it is to have a pass.

Most sequences share one lane. The `reproducible` ones have another, and a table may have one for itself.
"""

import threading
from collections.abc import Callable
from dataclasses import dataclass

from jupyter_llm.decoding.batch_invariant_scheduler import BatchInvariantScheduler
from jupyter_llm.decoding.scheduler import Batch, Scheduler
from jupyter_llm.decoding.sequence import Sequence
from jupyter_llm.engines.decoder import Decoder, StepCost

# A lane that was idle may use so many one-token passes' time before the others go on. A short answer takes less.
_HEAD_START = 64
_DEFAULT_STEP_COST = StepCost(0.7, 0.3)


@dataclass(eq=False)
class Lane:
    scheduler: Scheduler | BatchInvariantScheduler
    owner: int | None = None
    """The only thread that may run its passes, so that no other's Ctrl-C cuts one short."""
    is_owner_ready: Callable[[], bool] | None = None
    """While the owner waits. It adds rows in between, and a pass before that would make the batches a race."""
    time_used: float = 0

    @property
    def has_work(self) -> bool:
        is_held = self.owner is not None and (self.is_owner_ready is None or self.is_owner_ready())
        return not is_held and bool(self.scheduler.sequences())

    @property
    def is_for_this_thread(self) -> bool:
        return self.owner in (None, threading.get_ident())


class Lanes:
    """Those with work get equal shares of time, as the engine's `StepCost` reckons it."""

    def __init__(self, engine: Decoder) -> None:
        self.shared, self.batch_invariant = Scheduler(engine), BatchInvariantScheduler(engine)
        self.all = [Lane(self.shared), Lane(self.batch_invariant)]
        self._cost = engine.limits.step_cost or _DEFAULT_STEP_COST
        self._now = 0.0

    def scheduler_for(self, sequence: Sequence) -> Scheduler | BatchInvariantScheduler:
        return self.batch_invariant if sequence.settings.reproducible else self.shared

    def next(self) -> Lane:
        return min((lane for lane in self.all if lane.has_work), key=lambda lane: lane.time_used, default=self.all[0])

    def charge(self, lane: Lane, batch: Batch) -> None:
        start = max(lane.time_used, self._now - _HEAD_START)
        self._now = max(self._now, start)
        lane.time_used = start + self._cost.of(sum(len(feed.tokens) for _, feed in batch))

    def remove(self, sequence: Sequence) -> None:
        for lane in self.all:
            lane.scheduler.remove(sequence)

    def close_caches(self) -> None:
        """All but the shared one, which is the engine's own."""
        self.batch_invariant.close()
        for lane in self.all:
            if lane.owner is not None:
                lane.scheduler.engine.close()
