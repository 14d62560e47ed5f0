"""Batch-invariant computation, for `reproducible`: a sequence gets the very same logits whatever else runs.

Kernels round by the shape of a batch and by the order of the KV cache's cells, and 8-bit activations magnify that.
So one sequence runs at a time, in a cache of its own, and its own tokens alone decide its forward steps. It reuses
only those chunks of the previous sequence's prefix that it would have computed in the same steps itself.
"""

import itertools
from collections.abc import Generator, Iterator
from typing import NamedTuple

from jupyter_llm.decoding.choices import ChoiceSequence, Path
from jupyter_llm.decoding.constraints import compute_masks
from jupyter_llm.decoding.sequence import Sequence
from jupyter_llm.decoding.slots import common_prefix
from jupyter_llm.engines.decoder import Decoder, Feed, Logits

Steps = Generator[list[Feed], list[Logits], None]
"""A generator that yields the batch of each forward step, and is sent that step's logits."""

_PREFIX_SLOT = 0


class Append(NamedTuple):
    """A record of one append: the slot was trimmed to `kept` tokens, and then fed `tokens`."""

    kept: int
    tokens: list[int]
    outputs: int


class _Branch(NamedTuple):
    """A path through the tree of choices. Its first `shared` tokens are also the trunk's."""

    path: Path
    shared: int
    prefixes: list[Path]
    """The prefixes of the path whose logits no earlier branch gives."""


class BatchInvariantCache:
    """Plans the forward steps of one sequence. Each sequence starts with the cells in the order of their tokens."""

    def __init__(self, model: Decoder) -> None:
        limits = model.limits
        # One slot holds the prefix, one the sequence, and the rest hold the branches of its choices.
        self._can_fork = limits.can_fork and limits.slots > 2
        self.engine = model.with_own_cache(min(limits.slots, limits.rows + 2) if self._can_fork else 1)
        self._slot = 1 if self._can_fork else _PREFIX_SLOT
        self._chunk_ends: list[int] = []
        """The position at which each chunk of the cached prefix ended."""

    def shares_prefix(self, sequence: Sequence) -> bool:
        return self._reusable(sequence) > 0 and self._prefix_ends(sequence) == self._chunk_ends

    def steps(self, sequence: Sequence, history: list[Append]) -> Steps:
        """`history` is replayed first, to rebuild the cache after a preemption. New appends are added to it."""
        yield from self._prefill_prefix(sequence)
        if isinstance(sequence, ChoiceSequence) and self._can_fork:
            yield from self._score_tree(sequence)
            return
        for past in history:
            self._trim(past.kept)
            yield from self._forward(past.tokens, past.outputs)
        while sequence.finish_reason is None:
            limits, kept = self.engine.limits, self._trim(sequence.num_valid_tokens)
            if limits.step_cost:
                sequence.draft(limits.batch_tokens - (len(sequence.tokens) - kept), limits.step_cost)
            new = Append(kept, sequence.tokens[kept:], sequence.outputs)
            logits = yield from self._forward(new.tokens, new.outputs)
            history.append(new)
            compute_masks([sequence.constraint] if sequence.constraint else [])
            sequence.advance(logits)

    def num_computed_tokens(self) -> int:
        return max(len(self.engine.slot_tokens[slot]) for slot in (_PREFIX_SLOT, self._slot))

    def _prefix_ends(self, sequence: Sequence) -> list[int]:
        """The end of each chunk of its prefix. Outside a table, the prefix is every turn before the last."""
        limits, ids = self.engine.limits, sequence.prompt_ids
        if not limits.can_fork and limits.batch_tokens >= limits.n_ctx:  # This engine cannot prefill in chunks.
            return []
        if sequence.shared_tokens is None:
            stops = [end for end, token in enumerate(ids, 1) if token in self.engine.vocabulary.end_ids][:-1]
        else:
            stops = [min(sequence.shared_tokens, len(ids) - 1)]
            # A row that lacks this chunk has to trim it off, which would cost a recurrent model its whole prefix.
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

    def _prefill_prefix(self, sequence: Sequence) -> Steps:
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

    def _trim(self, length: int) -> int:
        """Trim the slot, and return how many tokens are left. Some engines can only empty it."""
        self.engine.trim(self._slot, length)
        kept = len(self.engine.slot_tokens[self._slot])
        if self._chunk_ends and kept < self._chunk_ends[-1]:
            self._chunk_ends = []
            if self._can_fork:
                self.engine.release(_PREFIX_SLOT)
        return kept

    def _forward(self, tokens: list[int], outputs: int) -> Generator[list[Feed], list[Logits], Logits]:
        most = self.engine.limits.batch_tokens
        while len(tokens) > most:
            count = min(most, len(tokens) - outputs)
            yield [Feed(self._slot, tokens[:count], outputs=0)]
            tokens = tokens[count:]
        (logits,) = yield [Feed(self._slot, tokens, outputs)]
        return logits

    def _score_tree(self, sequence: ChoiceSequence) -> Steps:
        """Prefill the longest choice, the trunk, with the prompt. The other branches fork from it, and share steps."""
        engine, prompt = self.engine, sequence.prompt_ids
        trunk = self._trunk(sequence)
        uncomputed = [*prompt, *trunk][len(engine.slot_tokens[self._slot]) :]
        logits = yield from self._forward(uncomputed, len(trunk) + 1)
        sequence.advance_to([trunk[:length] for length in range(len(trunk) + 1)], logits)
        most = engine.limits.batch_tokens
        for group in self._groups(_branches(sequence.choices.leaves, trunk), len(prompt) + len(trunk)):
            self._release_from(self._slot + 1)
            slots = range(self._slot + 1, self._slot + 1 + len(group))
            for slot, branch in zip(slots, group, strict=True):
                engine.fork(self._slot, slot, len(prompt) + branch.shared)
            # Only a branch that is alone in its group can take more than one step.
            for offset in range(0, len(group[0].path) - group[0].shared, most):
                feeds, prefixes = [], []
                for slot, (path, shared, wanted) in zip(slots, group, strict=True):
                    first = shared + offset
                    prefixes.append([each for each in wanted if first < len(each) <= first + most])
                    feeds.append(Feed(slot, path[first : first + most], len(prefixes[-1])))
                for each, logits in zip(prefixes, (yield feeds), strict=True):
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
        if prefixes := [leaf[:length] for length in range(len(leaf) + 1) if leaf[:length] not in seen]:
            seen.update(prefixes)
            branches.append(_Branch(leaf, common_prefix(list(leaf), list(trunk)), prefixes))
    return branches
