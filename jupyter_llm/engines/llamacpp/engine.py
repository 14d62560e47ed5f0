"""The llama.cpp engine: one context, whose slots are sequences in one shared cache."""

import bisect
import ctypes
import dataclasses
import hashlib
import weakref
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, closing
from pathlib import Path

import numpy as np

from jupyter_llm.common import machine
from jupyter_llm.common.hashes import WeightFile
from jupyter_llm.engines import hardware
from jupyter_llm.engines.base import EngineInfo
from jupyter_llm.engines.budget import check_memory, check_second_cache, context_size
from jupyter_llm.engines.decoder import (
    GPU_STEP_COST,
    SPARE_SLOTS,
    CacheFull,
    Decoder,
    Feed,
    Limits,
    Logits,
    StepCost,
    split_logits,
)
from jupyter_llm.engines.encoder import Encoder, chat_recipe
from jupyter_llm.engines.llamacpp import layouts, runtime
from jupyter_llm.engines.llamacpp.encoder import LlamaEncoder
from jupyter_llm.engines.llamacpp.handles import Context, Handles, Part, kv_type_for, on_gpu
from jupyter_llm.engines.llamacpp.preflight import kv_width, state_width, trained_context
from jupyter_llm.engines.llamacpp.runtime import native
from jupyter_llm.engines.llamacpp.vision import (
    ProjectedTile,
    ProjectedVision,
    placeholder_in,
    positions_after,
    tile_ended_by,
)
from jupyter_llm.engines.llamacpp.vocabulary import GgufVocabulary
from jupyter_llm.engines.vision import PictureToken
from jupyter_llm.errors import ModelError, PromptError
from jupyter_llm.settings.declared import LoadOptions
from jupyter_llm.store.formats.adapters import adapter_of
from jupyter_llm.store.formats.gguf_header import SAMPLING_KEYS, GgufHeader
from jupyter_llm.store.repos.selection import gguf_parts

_CPU_BATCH, _GPU_BATCH = 128, 512
_CPU_STEP_COST = StepCost(0.85, 0.63, group=2)
_ROWS = 32
_FIRST_CELLS = 256
# A recurrent model allocates a whole state for each slot. Those beyond its rows hold checkpoints.
_RECURRENT_ROWS, _RECURRENT_SLOTS = 4, 12
_KV_BYTES = {"f32": 4, "f16": 2, "q8_0": 34 / 32, "q4_0": 18 / 32}


class LlamaEngine(Decoder):
    def __init__(self, path: Path, header: GgufHeader, options: LoadOptions, handles: Handles) -> None:
        self._handles, self._header, self._options = handles, header, options
        n_ctx = context_size(options.n_ctx, trained_context(header, options))
        device = options.device if on_gpu(options) else "cpu"
        self._kv_per_token = kv_per_token = kv_width(header) * _KV_BYTES[kv_type_for(header, options)]
        states = state_width(header) * _KV_BYTES["f32"] * _limits(True, n_ctx, options).slots
        parts = [path.with_name(name) for name in gguf_parts(path.name)]
        # Some of the layers, or several GPUs, are left to llama.cpp, which refuses what does not fit.
        if device != "cuda" or (_all_on_gpu(options) and hardware.cuda_devices() == 1):
            check_memory(sum(part.stat().st_size for part in parts) + states, kv_per_token, n_ctx, device)
        weights = list(map(WeightFile, parts))
        handles.load_model(path, header, options)
        limits = _limits(handles.is_recurrent, n_ctx, options)
        # A recurrent model never goes back, so it may as well lose what leaves its window.
        self._window = 0 if limits.is_recurrent else handles.window
        # LongRoPE's factors follow the size of the context.
        is_long = n_ctx > header.get("rope.scaling.original_context_length", n_ctx)
        # llama.cpp fills its whole cache with zeros, so one that starts small saves memory and time.
        can_grow = not limits.is_recurrent and not is_long
        self._fewest_cells = min(n_ctx, max(_FIRST_CELLS, limits.batch_tokens)) if can_grow else n_ctx
        limits = dataclasses.replace(limits, repeats_cheaply=device == "cpu" and not is_long)
        is_plain = can_grow and not self._window and handles.kv_type == "f16" and layouts.can_switch(header)
        self._layout = (
            layouts.LayoutChoice() if is_plain and device == "cpu" and options.flash_attention is None else None
        )
        self._is_flash = options.flash_attention if self._layout is None else False
        self._context = self._make_context(limits, self._fewest_cells if device == "cpu" else n_ctx)
        if not self._context.memory:
            raise ModelError(f"{path} keeps no state between tokens, so it cannot write. Load a chat model.")
        content: list[object] = [handles.kv_type, device, is_long, *(each.samples for each in weights)]
        content += [] if options.flash_attention is None else [options.flash_attention]  # It lays the cache out.
        if self._window:  # Answers and states from a cache that did not pin its cells may be wrong.
            content += ["pinned cells"]
        if (adapter := adapter_of(options)) and adapter.kind == "gguf":
            weights.append(WeightFile(adapter.path))
            content += [weights[-1].samples, adapter.scale]
        self._state_key = hashlib.sha256(repr([runtime.BOUND_VERSION, *content]).encode()).hexdigest()
        vocabulary = GgufVocabulary(handles.model, header)
        info = EngineInfo(
            engine="llamacpp",
            device=device,
            quant=handles.quant,
            n_vocab=vocabulary.size,
            n_embd=native.llama_model_n_embd(handles.model),
            threads=options.threads or machine.usable_cores(),
            memory=native.llama_model_size(handles.model) + int(kv_per_token * n_ctx + states),
            recommended=_recommended(header),
            runtime=runtime.description(),
            identity=repr(content),
            weights=weights,
        )
        super().__init__(info, limits, vocabulary, mapped=parts if options.mmap else ())
        finalizer = weakref.finalize(self, handles.free)
        # At exit another thread may still be decoding, and the system takes the memory back anyway.
        finalizer.atexit = False
        self._free: Callable[[], object] | None = finalizer
        """None in a decoder that has only borrowed the weights."""

    def encoder(self) -> AbstractContextManager[Encoder]:
        self.check_files()
        return closing(LlamaEncoder(self._handles, self._header, chat_recipe(self.n_ctx), self._options))

    def offer_projector(self, fetch: Callable[[], Path]) -> None:
        if placeholder := placeholder_in(self.vocabulary):
            self.vision = ProjectedVision(placeholder, self.vocabulary, fetch, self._handles, self._options)

    def state_key(self) -> str:
        return self._state_key

    def shortest_prefix(self, slot: int) -> int:
        if not self._window:
            return super().shortest_prefix(slot)
        # Saved state holds only the last window, so a restored slot and its forks lack the cells before that.
        first: int = native.llama_memory_seq_pos_min(self._context.memory, slot)
        if first <= 0:
            return 0
        tokens = self.slot_tokens[slot]
        return min(bisect.bisect_left(self._positions_after(tokens), first + self._window - 1), len(tokens))

    @property
    def _has_pictures(self) -> bool:
        return isinstance(self.vision, ProjectedVision) and self.vision.is_open

    def _positions_after(self, tokens: Sequence[int]) -> Sequence[int]:
        return positions_after(tokens) if self._has_pictures else range(len(tokens) + 1)

    def _make_context(self, limits: Limits, cells: int) -> Context:
        if self._window:
            # Each slot has a twin for `_pin`, and more sequences than a batch has tokens would abort.
            sequences = 2 * limits.slots
            limits = dataclasses.replace(limits, slots=sequences, batch_tokens=max(limits.batch_tokens, sequences))
            cells = max(cells, sequences)
        options = dataclasses.replace(self._options, flash_attention=self._is_flash)
        return self._handles.make_context(dataclasses.replace(limits, n_ctx=cells), options)

    def _make_own_cache(self) -> None:
        states = state_width(self._header) * _KV_BYTES["f32"] * self.limits.slots
        if self.info.device == "cpu":  # On a GPU, llama.cpp refuses what does not fit.
            check_second_cache(self._kv_per_token * self._fewest_cells + states, "cpu")
        self._layout, self._is_flash = None, self._options.flash_attention  # A table's rows must all round alike.
        self._context, self._free = self._make_context(self.limits, self._fewest_cells), None

    def _forward(self, batch: Sequence[Feed]) -> list[Logits]:
        self._choose_layout(batch)
        if self._has_pictures:
            parts = [part for feed in batch if (part := self._prefill_pictures(feed))]
        else:
            parts = [(feed.slot, len(self.slot_tokens[feed.slot]), feed.tokens, feed.outputs) for feed in batch]
        if parts:
            self._forward_text(parts)
        count, width = sum(feed.outputs for feed in batch), self.info.n_vocab
        # A copy, as the next call writes over llama.cpp's own.
        copied = ctypes.string_at(native.llama_get_logits(self._context.pointer), 4 * count * width) if count else b""
        return split_logits(np.ndarray((count, width), np.float32, copied), batch)

    def _choose_layout(self, batch: Sequence[Feed]) -> None:
        if self._layout is not None:
            was_flash, held = bool(self._is_flash), [len(self.slot_tokens[feed.slot]) for feed in batch]
            self._is_flash = self._layout.wants_flash(batch, held, was_flash)
            if self._is_flash != was_flash:
                try:
                    self._move(self._context.n_ctx, self._context.batch_tokens)
                except (ModelError, MemoryError):  # It is only slower as it is.
                    self._is_flash = was_flash
                    self._layout.is_settled = True

    def _prefill_pictures(self, feed: Feed) -> Part | None:
        """A tile needs a step of its own. The text after the last tile is returned, to be batched with other feeds."""
        position, text = positions_after(self.slot_tokens[feed.slot])[-1], list[int]()
        for token in feed.tokens:
            if not isinstance(token, PictureToken):
                text.append(token)
            elif text:
                self._forward_text([(feed.slot, position, text, 0)])
                position, text = position + len(text), []
            if tile := tile_ended_by(token):
                self._prefill_tile(feed.slot, position, tile)
                position += tile.chunk.n_positions
        if len(text) < feed.outputs:
            raise PromptError("On llama.cpp a prompt cannot end in a picture. Put some text after it.")
        return (feed.slot, position, text, feed.outputs) if text else None

    def _forward_text(self, parts: list[Part]) -> None:
        self._with_room(lambda: self._context.decode(parts))
        for slot, start, _, _ in parts:
            self._pin(slot, start)

    def _prefill_tile(self, slot: int, position: int, tile: ProjectedTile) -> None:
        vectors, count = tile.vectors(), tile.chunk.n_tokens
        # If a tile took two steps, the first one's tokens would neither see the second's nor be pinned.
        if count > self._context.batch_tokens and (tile.projector.looks_both_ways or self._window):
            self._move(max(self._context.n_ctx, count), count)

        def decode() -> None:
            self._remove(slot, position)  # What an attempt left that ran out of room.
            tile.projector.decode(self._context, slot, position, tile.chunk, vectors)

        self._with_room(decode)
        self._pin(slot, position)

    def _with_room(self, decode: Callable[[], None]) -> None:
        while True:
            try:
                return decode()
            except CacheFull:
                if not self._grow():
                    raise
            except BaseException:
                # A step also moves idle slots' states about, so an aborted one may leave any of them wrong.
                for slot in range(self.limits.slots) if self.limits.is_recurrent else ():
                    self._cut(slot, 0)
                raise

    def _pin(self, slot: int, start: int) -> None:
        """Keep a slot's cells from `start` on, for the trims and forks that will bring them back into the window.

        Even in a cache of the full size, llama.cpp writes over a cell that has left the window of its only
        sequence. It spares one that two sequences hold, so each slot has a twin that holds the same cells.
        """
        if self._window:
            native.llama_memory_seq_cp(self._context.memory, slot, self.limits.slots + slot, start, -1)

    def _remove(self, slot: int, start: int) -> bool:
        if self._window:
            native.llama_memory_seq_rm(self._context.memory, self.limits.slots + slot, start, -1)
        return bool(native.llama_memory_seq_rm(self._context.memory, slot, start, -1))

    def _grow(self) -> bool:
        """Move every slot to a cache of twice the size, unless this one is already of the full size."""
        if self._context.n_ctx >= self.limits.n_ctx:
            return False
        self._move(min(2 * self._context.n_ctx, self.limits.n_ctx), self._context.batch_tokens)
        return True

    def _move(self, cells: int, batch_tokens: int) -> None:
        old = self._context
        state = (ctypes.c_uint8 * native.llama_state_get_size(old.pointer))()
        size = native.llama_state_get_data(old.pointer, state, len(state))
        if self._layout is not None:
            layouts.lay_out(np.ctypeslib.as_array(state)[:size], self._header, bool(self._is_flash), is_one_slot=False)
        new = self._make_context(dataclasses.replace(self.limits, batch_tokens=batch_tokens), cells)
        if not size or native.llama_state_set_data(new.pointer, state, size) != size:
            self._handles.free_context(new)
            raise ModelError(f"llama.cpp cannot enlarge its cache: {runtime.logged_error()}. Try a smaller --n-ctx.")
        self._context = new
        self._handles.free_context(old)

    def _trim(self, slot: int, length: int) -> int:
        positions = self._positions_after(self.slot_tokens[slot][:length])
        if length > 0 and self._remove(slot, positions[-1]) and self._ends_at(slot, positions):
            return length
        self._remove(slot, 0)
        return 0

    def _ends_at(self, slot: int, positions: Sequence[int]) -> bool:
        """Whether the cache's last position lies in the last token or tile that these positions follow."""
        before = bisect.bisect_left(positions, positions[-1]) - 1
        last: int = native.llama_memory_seq_pos_max(self._context.memory, slot)
        return (positions[before] if before >= 0 else -1) <= last < positions[-1]

    def _fork(self, source: int, target: int, length: int) -> None:
        # Some hybrid caches abort on any range but the open one.
        end = -1 if self.limits.is_recurrent else self._positions_after(self.slot_tokens[source])[length]
        native.llama_memory_seq_cp(self._context.memory, source, target, 0, end)
        self._pin(target, 0)

    def _save(self, slot: int) -> bytes:
        size = native.llama_state_seq_get_size(self._context.pointer, slot)
        buffer = (ctypes.c_uint8 * size)()
        native.llama_state_seq_get_data(self._context.pointer, buffer, size, slot)
        return bytes(buffer)

    def _restore(self, slot: int, tokens: Sequence[int], state: bytes) -> bool:
        buffer = (ctypes.c_uint8 * len(state)).from_buffer_copy(state)
        if self._layout is not None:
            layouts.lay_out(np.ctypeslib.as_array(buffer), self._header, bool(self._is_flash), is_one_slot=True)
        while not (read := native.llama_state_seq_set_data(self._context.pointer, buffer, len(state), slot)):
            if not self._grow():
                break
        self._pin(slot, 0)
        return bool(read) and self._ends_at(slot, self._positions_after(tokens))

    def _close(self) -> None:
        if self._free is None:
            self._handles.free_context(self._context)
        else:
            self._free()


def _limits(recurrent: bool, n_ctx: int, options: LoadOptions) -> Limits:
    batch_tokens = min(options.batch_size or (_GPU_BATCH if on_gpu(options) else _CPU_BATCH), n_ctx)
    # More sequences than a batch has tokens would abort.
    if recurrent:
        rows, slots = min(_RECURRENT_ROWS, batch_tokens), min(_RECURRENT_SLOTS, batch_tokens)
        return Limits(n_ctx, slots, rows, batch_tokens, can_fork=True, is_recurrent=True)
    rows, slots = min(_ROWS, batch_tokens), min(_ROWS + SPARE_SLOTS, batch_tokens)
    cost = GPU_STEP_COST if _all_on_gpu(options) else _CPU_STEP_COST
    return Limits(n_ctx, slots, rows, batch_tokens, can_fork=True, step_cost=cost)


def _all_on_gpu(options: LoadOptions) -> bool:
    return on_gpu(options) and options.gpu_layers in (None, -1)


def _recommended(header: GgufHeader) -> dict[str, object]:
    values = {name: header.metadata.get(key) for name, key in SAMPLING_KEYS.items()}
    # Rounded, since the file's float32 would turn 0.7 into 0.699999988.
    return {name: round(value, 6) for name, value in values.items() if isinstance(value, int | float)}
