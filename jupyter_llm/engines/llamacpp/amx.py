"""Keeping weights away from llama.cpp's AMX kernels.

They set up the CPU's tiles only once for each thread. ONNX Runtime then sets them up otherwise, and they compute
nonsense. Older compilers, such as GCC 12.2, drop the set-up altogether, and the first step kills the process.
"""

import ctypes
from collections.abc import Callable
from itertools import takewhile
from typing import Any

_CPU = 0


def withdraw(library: ctypes.CDLL) -> None:
    """Take AMX out of the CPU's list of layouts. The one option for that would take repacking out as well."""
    pointer = ctypes.c_void_p

    def bound(name: str, result: Any, *arguments: Any) -> Callable[..., Any]:
        return ctypes.CFUNCTYPE(result, *arguments)((name, library))

    device = bound("ggml_backend_dev_by_type", pointer, ctypes.c_int)(_CPU)
    backend = bound("ggml_backend_dev_backend_reg", pointer, pointer)(device)
    find = bound("ggml_backend_reg_get_proc_address", pointer, pointer, ctypes.c_char_p)
    layouts_of = ctypes.CFUNCTYPE(ctypes.POINTER(pointer), pointer)(find(backend, b"ggml_backend_dev_get_extra_bufts"))
    layouts = layouts_of(device)
    name_of = bound("ggml_backend_buft_name", ctypes.c_char_p, pointer)
    kept = [each for each in takewhile(bool, layouts) if name_of(each) != b"AMX"]
    for place, each in enumerate([*kept, None]):
        layouts[place] = each
