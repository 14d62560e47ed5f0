"""Whether this machine has a GPU, asked of its driver and not of an engine."""

import ctypes
import platform
import sys
from functools import cache


@cache
def _cuda_driver() -> ctypes.CDLL | None:
    try:
        driver = ctypes.CDLL("nvcuda.dll" if sys.platform == "win32" else "libcuda.so.1")
    except OSError:
        return None
    return driver if driver.cuInit(0) == 0 else None


def cuda_devices() -> int:
    driver, count = _cuda_driver(), ctypes.c_int()
    return count.value if driver and driver.cuDeviceGetCount(ctypes.byref(count)) == 0 else 0


def has_nvidia_gpu() -> bool:
    return cuda_devices() > 0


def free_cuda_memory() -> int:
    """Bytes on the first GPU; none if it has no room even for the context that an engine would make."""
    driver, context = _cuda_driver(), ctypes.c_void_p()
    free, total = ctypes.c_size_t(), ctypes.c_size_t()
    # The engines use this same context, so it is kept for them.
    if driver and driver.cuDevicePrimaryCtxRetain(ctypes.byref(context), 0) == 0:
        driver.cuCtxPushCurrent_v2(context)
        driver.cuMemGetInfo_v2(ctypes.byref(free), ctypes.byref(total))
        driver.cuCtxPopCurrent_v2(ctypes.byref(context))
    return free.value


def has_apple_gpu() -> bool:
    return sys.platform == "darwin" and platform.machine() == "arm64"
