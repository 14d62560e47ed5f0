"""Continuous batching: sequences join as rows come free, and each step is plan, run, record."""

import collections
from collections.abc import Iterable
from dataclasses import dataclass

from jupyter_llm import interrupts
from jupyter_llm.decoding.sequence import Sequence
from jupyter_llm.decoding.slots import Slots, common_prefix
from jupyter_llm.engines.base import CacheFull, Engine, Feed
from jupyter_llm.errors import ModelError

# A newcomer waits for a prefix that another row is still reading, if that saves it this many tokens.
_WORTH_WAITING = 8


@dataclass(frozen=True)
class _Row:
    sequence: Sequence
    slot: int
    ticket: int


class Scheduler:
    """Runs one call's sequences. The caller holds the model's lock during each step."""

    def __init__(self, engine: Engine, slots: Slots, sequences: Iterable[Sequence]) -> None:
        self._engine = engine
        self._slots = slots
        self._waiting = collections.deque(each for each in sequences if each.finish_reason is None)
        self._alone = len(self._waiting) == 1
        self._rows: list[_Row] = []
        self._crowded = False

    @property
    def done(self) -> bool:
        return not self._waiting and not self._rows

    def unread(self) -> int:
        """Tokens that the running sequences have yet to read."""
        return sum(map(self._unread, self._rows))

    def step(self) -> int:
        """One forward pass. Returns how many sequences it finished."""
        self._engine.check_usable()
        interrupts.check()
        with interrupts.deferred():
            self._admit()
            batch = self._plan()
            try:
                results = self._engine.forward([feed for _, feed in batch])
            except CacheFull:
                self._make_room()
                return 0
            for (row, _), logits in zip(batch, results, strict=True):
                if len(logits):
                    row.sequence.advance(logits[0])
            return self._retire()

    def _admit(self) -> None:
        # Another call may have taken a slot between our steps.
        for row in [row for row in reversed(self._rows) if self._slots.ticket(row.slot) != row.ticket]:
            self._send_back(row)
        for row in self._rows:
            if self._unread(row) <= 0:  # It has shifted.
                self._engine.trim(row.slot, common_prefix(self._engine.held[row.slot], row.sequence.tokens[:-1]))
        while self._waiting and (not self._rows or self._has_room_for(self._waiting[0])):
            sequence = self._waiting.popleft()
            slot = self._slots.claim(sequence.tokens, self._busy())
            sequence.start(cached_tokens=len(self._engine.held[slot]))
            self._rows.append(_Row(sequence, slot, self._slots.ticket(slot)))

    def _has_room_for(self, sequence: Sequence) -> bool:
        limits = self._engine.limits
        if self._crowded or len(self._rows) == limits.rows or self.unread() >= limits.batch_tokens:
            return False
        coming = max(common_prefix(row.sequence.tokens, sequence.tokens) for row in self._rows)
        return not limits.can_fork or coming - self._slots.longest_prefix(sequence.tokens) < _WORTH_WAITING

    def _plan(self) -> list[tuple[_Row, Feed]]:
        """One token for each row that is answering; the rest of the batch goes to prompts, oldest first."""
        batch, budget = [], self._engine.limits.batch_tokens
        for row in sorted(self._rows, key=lambda row: self._unread(row) > 1):
            start, unread = len(self._engine.held[row.slot]), self._unread(row)
            # A repeated prompt has only its last token left to read, and kernels round a lone token
            # differently. Reading it alone the first time too makes a seed repeat at any precision.
            count = min(budget, unread - 1 if self._alone and unread > 1 else unread)
            if count:
                batch.append((row, Feed(row.slot, row.sequence.tokens[start : start + count], int(count == unread))))
                budget -= count
        return batch

    def _make_room(self) -> None:
        """Empty an idle slot, or else send the newest row back to wait; it loses only its cache."""
        if self._slots.empty_oldest(self._busy()):
            return
        if len(self._rows) == 1:
            raise ModelError("The engine's cache is full. Load the model with a larger --n-ctx.")
        newest = self._rows[-1]
        self._slots.empty(newest.slot)
        self._send_back(newest)
        self._crowded = True

    def _retire(self) -> int:
        running = [row for row in self._rows if row.sequence.finish_reason is None]
        finished, self._rows = len(self._rows) - len(running), running
        if finished:
            self._crowded = False
        return finished

    def _send_back(self, row: _Row) -> None:
        self._rows.remove(row)
        self._waiting.appendleft(row.sequence)

    def _busy(self) -> set[int]:
        return {row.slot for row in self._rows}

    def _unread(self, row: _Row) -> int:
        return len(row.sequence.tokens) - len(self._engine.held[row.slot])
