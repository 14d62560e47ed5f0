"""The fixed way to compute a sequence, for `reproducible`: its logits are the same to the last bit, whatever else runs.

Kernels round by the shape of a pass and by the order of the cache's cells, and 8-bit activations magnify that. So
here one sequence runs at a time, in a cache of its own, and its passes follow from its own tokens. All that it takes
over from the one before is chunks of a prefix, which it would have computed in the very same passes.
"""

import itertools
from collections.abc import Generator, Iterator
from typing import NamedTuple

from jupyter_llm.decoding.choices import ChoiceSequence, Path
from jupyter_llm.decoding.constraints import compute_masks
from jupyter_llm.decoding.sequence import Sequence
from jupyter_llm.decoding.slots import common_prefix
from jupyter_llm.engines.decoder import Decoder, Feed, Logits

Passes = Generator[list[Feed], list[Logits], None]
"""It yields each pass, and is sent that pass's logits."""

_PREFIX_SLOT = 0


class Read(NamedTuple):
    """A slot was cut to `kept` tokens, and given `tokens`."""

    kept: int
    tokens: list[int]
    outputs: int


class _Branch(NamedTuple):
    """A way through a tree of choices, of which the trunk has `shared` tokens."""

    path: Path
    shared: int
    starts: list[Path]
    """The last few starts on it, whose logits no earlier branch gives."""


class BatchInvariantCache:
    """The passes that compute a sequence. Whenever one begins, the cells lie in the order of their tokens."""

    def __init__(self, model: Decoder) -> None:
        limits = model.limits
        # One for the prefix, one for the sequence, and the rest for the branches of its choices.
        self._can_fork = limits.can_fork and limits.slots > 2
        self.engine = model.with_own_cache(min(limits.slots, limits.rows + 2) if self._can_fork else 1)
        self._slot = 1 if self._can_fork else _PREFIX_SLOT
        self._chunk_ends: list[int] = []
        """Where each of the passes ended that made the prefix."""

    def shares_prefix(self, sequence: Sequence) -> bool:
        return self._reusable(sequence) > 0 and self._prefix_ends(sequence) == self._chunk_ends

    def passes(self, sequence: Sequence, reads: list[Read]) -> Passes:
        """`reads` are those that it has had already, and grows with it."""
        yield from self._read_prefix(sequence)
        if isinstance(sequence, ChoiceSequence) and self._can_fork:
            yield from self._read_tree(sequence)
            return
        for read in reads:
            self._cut(read.kept)
            yield from self._read(read.tokens, read.outputs)
        while sequence.finish_reason is None:
            limits, kept = self.engine.limits, self._cut(sequence.num_valid_tokens)
            if limits.step_cost:
                sequence.draft(limits.batch_tokens - (len(sequence.tokens) - kept), limits.step_cost)
            read = Read(kept, sequence.tokens[kept:], sequence.outputs)
            logits = yield from self._read(read.tokens, read.outputs)
            reads.append(read)
            compute_masks([sequence.constraint] if sequence.constraint else [])
            sequence.advance(logits)

    def num_computed_tokens(self) -> int:
        return max(len(self.engine.slot_tokens[slot]) for slot in (_PREFIX_SLOT, self._slot))

    def _prefix_ends(self, sequence: Sequence) -> list[int]:
        """Where its prefix is cut into passes. With no known start, the prefix is each turn before the last."""
        limits, ids = self.engine.limits, sequence.prompt_ids
        if not limits.can_fork and limits.batch_tokens >= limits.n_ctx:  # It reads a prompt whole, or token by token.
            return []
        if sequence.shared_tokens is None:
            stops = [end for end, token in enumerate(ids, 1) if token in self.engine.vocabulary.end_ids][:-1]
        else:
            stops = [min(sequence.shared_tokens, len(ids) - 1)]
            # A row that begins otherwise takes the last chunk back, which would cost a recurrent model its prefix.
            if sequence.usual_tokens > sequence.shared_tokens and not limits.is_recurrent:
                stops.append(min(sequence.usual_tokens, len(ids) - 1))
        return [
            min(start + limits.batch_tokens, stop)
            for first, stop in itertools.pairwise([0, *stops])
            for start in range(first, stop, limits.batch_tokens)
        ]

    def _reusable(self, sequence: Sequence) -> int:
        shared, reusable = common_prefix(self.engine.slot_tokens[_PREFIX_SLOT], sequence.prompt_ids), 0
        for held, wanted in zip(self._chunk_ends, self._prefix_ends(sequence), strict=False):
            if held != wanted or held > shared:
                break
            reusable = held
        return reusable

    def _read_prefix(self, sequence: Sequence) -> Passes:
        engine, ends = self.engine, self._prefix_ends(sequence)
        self._release_from(_PREFIX_SLOT + 1)
        engine.trim(_PREFIX_SLOT, self._reusable(sequence))
        self._chunk_ends = ends
        sequence.start(cached_tokens=len(engine.slot_tokens[_PREFIX_SLOT]))
        for start, end in itertools.pairwise([0, *ends]):
            if end > len(engine.slot_tokens[_PREFIX_SLOT]):
                yield [Feed(_PREFIX_SLOT, sequence.prompt_ids[start:end], outputs=0)]
        if self._can_fork and ends:
            engine.fork(_PREFIX_SLOT, self._slot, ends[-1])

    def _cut(self, length: int) -> int:
        """Returns how many tokens are left, which on some engines is none."""
        self.engine.trim(self._slot, length)
        kept = len(self.engine.slot_tokens[self._slot])
        if self._chunk_ends and kept < self._chunk_ends[-1]:
            self._chunk_ends = []
            if self._can_fork:
                self.engine.release(_PREFIX_SLOT)
        return kept

    def _read(self, tokens: list[int], outputs: int) -> Generator[list[Feed], list[Logits], Logits]:
        most = self.engine.limits.batch_tokens
        while len(tokens) > most:
            count = min(most, len(tokens) - outputs)
            yield [Feed(self._slot, tokens[:count], outputs=0)]
            tokens = tokens[count:]
        (logits,) = yield [Feed(self._slot, tokens, outputs)]
        return logits

    def _read_tree(self, sequence: ChoiceSequence) -> Passes:
        """A trunk goes with the prompt. The other branches fork from that, and share their passes."""
        engine, prompt = self.engine, sequence.prompt_ids
        trunk = self._trunk(sequence)
        unread = [*prompt, *trunk][len(engine.slot_tokens[self._slot]) :]
        logits = yield from self._read(unread, len(trunk) + 1)
        sequence.advance_to([trunk[:length] for length in range(len(trunk) + 1)], logits)
        most = engine.limits.batch_tokens
        for group in self._groups(_branches(sequence.choices.leaves, trunk), len(prompt) + len(trunk)):
            self._release_from(self._slot + 1)
            slots = range(self._slot + 1, self._slot + 1 + len(group))
            for slot, branch in zip(slots, group, strict=True):
                engine.fork(self._slot, slot, len(prompt) + branch.shared)
            # Only a branch that is alone in its group can take more than one pass.
            for offset in range(0, len(group[0].path) - group[0].shared, most):
                feeds, starts = [], []
                for slot, (path, shared, wanted) in zip(slots, group, strict=True):
                    first = shared + offset
                    starts.append([start for start in wanted if first < len(start) <= first + most])
                    feeds.append(Feed(slot, path[first : first + most], len(starts[-1])))
                for each, logits in zip(starts, (yield feeds), strict=True):
                    if each:
                        sequence.advance_to(each, logits)

    def _trunk(self, sequence: ChoiceSequence) -> Path:
        limits, leaves = self.engine.limits, sequence.choices.leaves
        trunk = max(leaves, key=len)
        # A recurrent state forks only from its end, and the cache must hold any branch beside the trunk.
        if limits.is_recurrent or len(sequence.prompt_ids) + 2 * len(trunk) > limits.n_ctx:
            trunk = trunk[: min(common_prefix(list(trunk), list(leaf)) for leaf in leaves)]
        return trunk[: limits.batch_tokens - 1]

    def _groups(self, branches: list[_Branch], held: int) -> Iterator[list[_Branch]]:
        limits = self.engine.limits
        most_tokens, most_branches = min(limits.batch_tokens, limits.n_ctx - held), limits.slots - self._slot - 1
        group: list[_Branch] = []
        for branch in branches:
            tokens = sum(len(each.path) - each.shared for each in (*group, branch))
            if group and (tokens > most_tokens or len(group) == most_branches):
                yield group
                group = []
            group.append(branch)
        if group:
            yield group

    def _release_from(self, first: int) -> None:
        for slot in range(first, self.engine.limits.slots):
            if self.engine.slot_tokens[slot]:
                self.engine.release(slot)


def _branches(leaves: list[Path], trunk: Path) -> list[_Branch]:
    seen, branches = {trunk[:length] for length in range(len(trunk) + 1)}, []
    for leaf in leaves:
        if starts := [leaf[:length] for length in range(len(leaf) + 1) if leaf[:length] not in seen]:
            seen.update(starts)
            branches.append(_Branch(leaf, common_prefix(list(leaf), list(trunk)), starts))
    return branches
