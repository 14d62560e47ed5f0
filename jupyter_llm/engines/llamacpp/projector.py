"""llama.cpp's `mtmd`, which reads an `mmproj` file: it cuts a picture into chunks, and makes vectors of each."""

import ctypes
import itertools
import os
import weakref
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from jupyter_llm.common import interrupts, machine
from jupyter_llm.engines.budget import check_memory
from jupyter_llm.engines.llamacpp import runtime
from jupyter_llm.engines.llamacpp.handles import Context, Handles, on_gpu, with_flash_attention
from jupyter_llm.engines.llamacpp.runtime import native, with_fields
from jupyter_llm.errors import ModelError, PromptError, one_line
from jupyter_llm.settings.declared import LoadOptions
from jupyter_llm.store.formats.gguf_header import GgufHeader, read_header

if TYPE_CHECKING:
    from PIL.Image import Image

_OPERATIONS_BETWEEN_CHECKS = 16


class Chunk:
    """Either text that goes around a picture's tiles, or one tile."""

    def __init__(self, mtmd: Any, pointer: Any) -> None:
        if not pointer:
            raise ModelError(f"llama.cpp cannot keep a picture: {runtime.logged_error()}. Try a smaller one.")
        self._mtmd, self.pointer = mtmd, pointer
        weakref.finalize(self, mtmd.mtmd_input_chunk_free, pointer).atexit = False
        self.is_text: bool = mtmd.mtmd_input_chunk_get_type(pointer) == mtmd.MTMD_INPUT_CHUNK_TYPE_TEXT
        self.n_tokens: int = mtmd.mtmd_input_chunk_get_n_tokens(pointer)
        self.n_positions: int = mtmd.mtmd_input_chunk_get_n_pos(pointer)
        """Qwen's tiles take fewer positions than they have tokens."""

    def text_tokens(self) -> list[int]:
        tokens = self._mtmd.mtmd_input_chunk_get_tokens_text(self.pointer, ctypes.byref(ctypes.c_size_t()))
        return list(tokens[: self.n_tokens])

    def without_pixels(self) -> "Chunk":
        return Chunk(self._mtmd, self._mtmd.mtmd_input_chunk_get_placeholder(self.pointer))


class Projector:
    def __init__(self, file: Path, handles: Handles, options: LoadOptions) -> None:
        self._mtmd = mtmd = _library()
        header = read_header(file)
        if not header.metadata.get("clip.has_vision_encoder"):
            raise ModelError(f"{file} is no projector for pictures. Put the model's own mmproj file in its place.")
        check_memory(file.stat().st_size, 0, 0, options.device)
        self._log_level, self._width = options.log_level, native.llama_model_n_embd_inp(handles.model)
        self._watch = _InterruptWatch()
        parameters = with_fields(
            mtmd.mtmd_context_params_default(),
            use_gpu=on_gpu(options),
            n_threads=options.threads or machine.usable_cores(),
            print_timings=False,
            warmup=False,
            image_max_tokens=_most_tokens(header, options.picture_size),
            cb_eval=self._watch.callback,
        )
        runtime.begin_call(self._log_level)
        with_flash_attention(parameters, handles.kv_type, options)
        self._pointer = mtmd.mtmd_init_from_file(os.fsencode(file), handles.model, parameters)
        if not self._pointer:
            raise ModelError(
                f"llama.cpp cannot use {file}: {runtime.logged_error()}. Put the model's own mmproj file in its place."
            )
        handles.before_free.append(self._free)
        self.looks_both_ways: bool = mtmd.mtmd_decode_use_non_causal(self._pointer, None)
        """Whether each of a tile's tokens sees the later ones too, as in Gemma 3."""

    def cut(self, image: "Image", name: str) -> list[Chunk]:
        mtmd, marker = self._mtmd, self._mtmd.mtmd_default_marker()
        self._begin_call()
        text = mtmd.mtmd_input_text(marker, len(marker), False, True)
        pixels = np.ascontiguousarray(image).ctypes.data_as(ctypes.POINTER(ctypes.c_uint8))
        bitmap, chunks = mtmd.mtmd_bitmap_init(*image.size, pixels), mtmd.mtmd_input_chunks_init()
        try:
            if mtmd.mtmd_tokenize(self._pointer, chunks, ctypes.byref(text), (ctypes.c_void_p * 1)(bitmap), 1):
                raise PromptError(f"llama.cpp cannot read {name}: {runtime.logged_error()}. Resize it.")
            found = (mtmd.mtmd_input_chunks_get(chunks, index) for index in range(mtmd.mtmd_input_chunks_size(chunks)))
            return [Chunk(mtmd, mtmd.mtmd_input_chunk_copy(each)) for each in found]
        finally:
            mtmd.mtmd_input_chunks_free(chunks)
            mtmd.mtmd_bitmap_free(bitmap)

    def encode(self, chunk: Chunk) -> NDArray[np.float32]:
        self._begin_call()
        self._watch.has_stopped = False
        status = self._mtmd.mtmd_encode_chunk(self._pointer, chunk.pointer)
        if self._watch.has_stopped:
            raise KeyboardInterrupt
        if status:
            raise ModelError(f"llama.cpp cannot encode a picture: {runtime.logged_error()}. Lower --picture-size.")
        vectors = self._mtmd.mtmd_get_output_embd(self._pointer)
        return np.ctypeslib.as_array(vectors, (chunk.n_tokens, self._width)).copy()

    def decode(self, context: Context, slot: int, position: int, chunk: Chunk, vectors: NDArray[np.float32]) -> None:
        """Append a tile to a slot. mtmd knows each family's positions and mask."""
        rows, end = vectors.ctypes.data_as(ctypes.POINTER(ctypes.c_float)), ctypes.byref(native.llama_pos())
        no_callback = self._mtmd.mtmd_helper_post_decode_callback()
        arguments = chunk.pointer, rows, position, slot, context.batch_tokens, end, no_callback, None
        context.begin_step(chunk.n_tokens)
        context.check(self._mtmd.mtmd_helper_decode_image_chunk(self._pointer, context.pointer, *arguments))

    def _begin_call(self) -> None:
        if not self._pointer:
            raise ModelError("This model is closed. Load it again.")
        runtime.begin_call(self._log_level)

    def _free(self) -> None:
        self._mtmd.mtmd_free(self._pointer)
        self._pointer = None


class _InterruptWatch:
    """A tile can take a minute, and mtmd has no way to stop but a callback that is meant for debugging."""

    def __init__(self) -> None:
        self.has_stopped = False
        self._operations = itertools.count()
        self.callback = native.ggml_backend_sched_eval_callback(self._observe)

    def _observe(self, _tensor: object, is_asking: bool, _data: object) -> bool:
        """It is asked whether to pause after an operation, and in the pause whether to go on."""
        if is_asking:
            return next(self._operations) % _OPERATIONS_BETWEEN_CHECKS == 0
        self.has_stopped |= interrupts.pending()
        return not self.has_stopped


def _library() -> Any:
    try:
        from llama_cpp import mtmd_cpp
    except (OSError, RuntimeError) as error:
        raise ModelError(
            f"This build of llama.cpp reads no pictures ({one_line(error)}). Run: {runtime.rebuild_command()}"
        ) from error
    mtmd: Any = mtmd_cpp
    mtmd.mtmd_helper_log_set(runtime.LOG_CALLBACK, None)
    return mtmd


def _most_tokens(header: GgufHeader, picture_size: int | None) -> int:
    """SmolVLM enlarges every picture, so shrinking one does not bound its tiles. -1 leaves it to the file."""
    if not picture_size or header.get("projector_type") != "idefics3":
        return -1
    pixels_in_a_token: int = header.get("vision.patch_size", 1) * header.get("vision.projector.scale_factor", 1)
    return max(1, picture_size // pixels_in_a_token) ** 2
