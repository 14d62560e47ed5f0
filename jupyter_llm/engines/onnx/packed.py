"""The ONNX engine for a CPU: a packed graph, whose one row holds the tokens of many sequences."""

import hashlib
from collections.abc import Sequence
from contextlib import AbstractContextManager, closing
from typing import Any

import numpy as np

from jupyter_llm.common import interrupts, machine
from jupyter_llm.engines.decoder import SPARE_SLOTS, CacheFull, Decoder, Feed, Limits, Logits, StepCost, split_logits
from jupyter_llm.engines.encoder import Encoder, Ids, Vectors, chat_recipe
from jupyter_llm.engines.onnx import sessions
from jupyter_llm.engines.onnx.cells import Cells
from jupyter_llm.engines.onnx.folder import GenaiFolder
from jupyter_llm.engines.onnx.load_plan import OnnxLoadPlan
from jupyter_llm.engines.onnx.packing import BIAS, PAST, POSITIONS, PRESENT, STATES, WANTED, WINDOW_KEY
from jupyter_llm.engines.onnx.vision import TiledVision, picture_inputs, takes_pictures
from jupyter_llm.engines.vision import PictureToken

_ROWS = 16
_SLOTS = _ROWS + SPARE_SLOTS
_STEP_COST, _INTEGER_STEP_COST = StepCost(0.45, 0.37), StepCost(0.85, 0.17)


class _Runner:
    """A session, bound to one cache."""

    def __init__(self, session: Any, folder: GenaiFolder, slots: int, capacity: int, most_kept: int) -> None:
        names = [each.name for each in session.get_inputs() if each.name.startswith(PAST)]
        window = int(session.get_modelmeta().custom_metadata_map[WINDOW_KEY])
        self.cells = Cells((len(names), folder.kv_heads, folder.head_size), slots, capacity, most_kept, window)
        self._session, self._mask = session, np.ones((1, capacity), np.int64)
        self._tensors = {
            name: sessions.as_tensor(half[None]) for name, half in zip(names, self.cells.buffer, strict=True)
        }
        self._picture_width = folder.width if takes_pictures(session) else 0
        self._no_pictures = picture_inputs([], self._picture_width)
        self._binding: Any = None
        self._lone: Any = None
        self._token, self._position, self._first = (np.zeros(shape, np.int64) for shape in ((1, 1), (1, 1), (1,)))
        self._no_bias, self._logits = (
            np.zeros(shape, np.float32) for shape in ((1, 1, 1, capacity), (1, 1, folder.vocabulary))
        )

    def run(self, batch: Sequence[Feed], output: str = "logits") -> Logits:
        slots, counts = [feed.slot for feed in batch], [len(feed.tokens) for feed in batch]
        try:
            is_one_word = counts == [1] and not isinstance(batch[0].tokens[0], PictureToken)
            is_lone_token = is_one_word and batch[0].outputs and self.cells.goes_on_alone(slots[0])
            result = self._run_one(batch[0]) if is_lone_token else self._run_many(batch, slots, counts, output)
        except CacheFull:
            raise
        except Exception as error:  # Its errors share no base class.
            raise sessions.run_failure(error) from error
        self.cells.commit(slots, counts)
        return result

    def _run_one(self, feed: Feed) -> Logits:
        """A step leaves the CPU's caches cold, so each call here slows a stream. Most inputs therefore stay bound."""
        if self._lone is None:
            self._lone = self._bind("logits")
            inputs = {"input_ids": self._token, POSITIONS: self._position, WANTED: self._first, **self._no_pictures}
            for name, values in inputs.items():
                self._lone.bind_ortvalue_input(name, sessions.as_tensor(values))
            self._lone.bind_ortvalue_output("logits", sessions.as_tensor(self._logits))
        position = self.cells.length(feed.slot)
        self._token[0, 0], self._position[0, 0] = feed.tokens[0], position
        self._lone.bind_cpu_input("attention_mask", self._mask[:, : position + 1])
        self._lone.bind_cpu_input(BIAS, self._no_bias[..., : position + 1])
        self._session.run_with_iobinding(self._lone)
        return np.array(self._logits[0])

    def _run_many(self, batch: Sequence[Feed], slots: list[int], counts: list[int], output: str) -> Logits:
        positions, bias = self.cells.prepare(slots, counts)
        ends = np.cumsum(counts).tolist()
        tokens = [[token for feed in batch for token in feed.tokens]]
        inputs = {
            "input_ids": np.array(tokens, np.int64),
            **picture_inputs(tokens, self._picture_width),
            "attention_mask": self._mask[:, : bias.shape[1]],
            POSITIONS: positions[None],
            BIAS: bias[None, None],
            WANTED: np.array(
                [row for feed, end in zip(batch, ends, strict=True) for row in range(end - feed.outputs, end)], np.int64
            ),
        }
        binding = self._binding = self._binding or self._bind(output)
        for name, values in inputs.items():
            binding.bind_cpu_input(name, values)
        binding.bind_output(output)
        self._session.run_with_iobinding(binding)
        return np.array(binding.get_outputs_as_ortvaluevector()[0].numpy()[0])

    def _bind(self, output: str) -> Any:
        binding = self._session.io_binding()
        binding.bind_output(output)
        # With the past and the present in one buffer, the graph appends in place.
        for name, tensor in self._tensors.items():
            binding.bind_ortvalue_input(name, tensor)
            binding.bind_ortvalue_output(name.replace(PAST, PRESENT), tensor)
        return binding


class PackedEngine(Decoder):
    def __init__(self, plan: OnnxLoadPlan, graph: bytes) -> None:
        folder, n_ctx = plan.folder, plan.n_ctx
        batch_tokens = min(plan.cpu_chunk, n_ctx - 1)
        rows, cost = min(_ROWS, batch_tokens), _INTEGER_STEP_COST if folder.has_integer_products else _STEP_COST
        limits = Limits(n_ctx, _SLOTS, rows, batch_tokens, can_fork=True, step_cost=cost, repeats_cheaply=True)
        info = plan.info(caches=1, runtime=f"ONNX Runtime {sessions.VERSION}")
        super().__init__(info, limits, plan.vocabulary, mapped=folder.weight_files)
        self._folder = folder
        with folder.without_symlinks() as path:
            self._session = sessions.open_session(graph, path, info.threads, plan.options)
            self.vision = TiledVision(plan, path) if takes_pictures(self._session) else None
        most_kept = n_ctx * (2 if plan.has_room_for_two else 1)
        self._runner: Any = _Runner(self._session, folder, _SLOTS, n_ctx, most_kept)

    def state_key(self) -> str:
        return hashlib.sha256(f"cells {self.info.identity}".encode()).hexdigest()

    def encoder(self) -> AbstractContextManager[Encoder]:
        self.check_files()
        if STATES not in {each.name for each in self._session.get_outputs()}:
            raise self._cannot_embed()
        return closing(_ChatEncoder(self._session, self._folder, self.limits))

    def _make_own_cache(self) -> None:
        # What it may keep must not depend on the free memory, since a full cache changes the batches.
        self._runner = _Runner(self._session, self._folder, self.limits.slots, self.n_ctx, most_kept=self.n_ctx)

    def _forward(self, batch: Sequence[Feed]) -> list[Logits]:
        return split_logits(self._runner.run(batch), batch)

    def _trim(self, slot: int, length: int) -> int:
        self._runner.cells.trim(slot, length)
        return length

    def _fork(self, source: int, target: int, length: int) -> None:
        self._runner.cells.fork(source, target, length)

    def _save(self, slot: int) -> bytes:
        return bytes(self._runner.cells.read(slot).astype("<f4", copy=False).tobytes())

    def _restore(self, slot: int, tokens: Sequence[int], state: bytes) -> bool:
        length = len(tokens)
        if len(state) != length * self._folder.kv_per_token:
            return False
        values = np.frombuffer(state, "<f4").reshape(-1, self._folder.kv_heads, length, self._folder.head_size)
        # A NaN would reach other sequences too, as a hidden cell is still multiplied by zero.
        return bool(np.isfinite(values).all() and self._runner.cells.write(slot, values))

    def _close(self) -> None:
        self._runner = self._session = None


class _ChatEncoder(Encoder):
    """It has a cache of its own, so that no conversation's is touched."""

    def __init__(self, session: Any, folder: GenaiFolder, limits: Limits) -> None:
        super().__init__(chat_recipe(limits.n_ctx), folder.vocabulary, limits.batch_tokens)
        self._runner: Any = _Runner(session, folder, limits.batch_tokens, limits.n_ctx, limits.n_ctx + 1)

    def _hidden_states(self, ids: Ids) -> Vectors:
        for slot in range(self.batch_tokens):
            self._runner.cells.trim(slot, 0)
        step, chunks = self.batch_tokens // len(ids), []
        for start in range(0, ids.shape[1], step):
            interrupts.check()
            batch = [Feed(slot, text, outputs=0) for slot, text in enumerate(ids[:, start : start + step].tolist())]
            states = self._runner.run(batch, STATES)
            chunks.append(states.reshape(len(ids), -1, states.shape[-1]))
        return np.concatenate(chunks, axis=1)

    def close(self) -> None:
        self._runner = None
        machine.return_freed_memory()
