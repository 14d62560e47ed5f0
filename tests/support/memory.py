"""What holds a process's memory, so that a soak which grows also says where."""

import ctypes
import gc
import sys
import threading

import psutil


class _MallocInfo(ctypes.Structure):
    _fields_ = (("numbers", ctypes.c_size_t * 10),)


def _malloc_in_use():
    if not (report := getattr(ctypes.CDLL(None), "mallinfo2", None)):
        return 0
    report.restype = _MallocInfo
    numbers = report().numbers
    mapped, in_arenas = numbers[4], numbers[7]
    return mapped + in_arenas


def holders():
    gc.collect()
    info = psutil.Process().memory_info()
    return {
        "resident MB": round(info.rss / 1e6),
        # The system takes mapped files' pages back as it likes.
        "anonymous MB": round((info.rss - getattr(info, "shared", 0)) / 1e6),
        "malloc's in use": round(_malloc_in_use() / 1e6),
        "Python's blocks": sys.getallocatedblocks(),
        "modules": len(sys.modules),
        "threads": threading.active_count(),
    }
