"""Keeping a kernel Busy while a cell runs.

A kernel ends each request with the status "idle", even a click that a subshell handled beside a running cell. The
server and the status bar believe the last status, and a hub shuts down a kernel that has been idle for long.
"""

import threading
from functools import cache
from typing import Any

Request = dict[str, Any]


class BusyStatus:
    def __init__(self, kernel: Any) -> None:
        self._kernel, self._publish = kernel, kernel._publish_status
        self._lock = threading.RLock()
        self._cells: dict[threading.Thread, Request] = {}
        """The running ones. Each shell has a thread of its own."""
        if threading.current_thread() is threading.main_thread():
            self._note_start(kernel.get_parent("shell"))  # The cell that imports us has begun already.
        kernel._publish_status = self._publish_status

    @property
    def is_cell_running(self) -> bool:
        return threading.main_thread() in self._cells

    def _note_start(self, request: Request) -> None:
        if request.get("msg_type") == "execute_request":
            self._cells[threading.current_thread()] = request

    def _publish_status(self, status: str, channel: str, parent: Request | None = None) -> None:
        request = parent or self._kernel.get_parent(channel)
        with self._lock:
            self._cells.pop(threading.current_thread(), None)
            if status == "busy":
                self._note_start(request)
            if status == "idle" and (cell := next(iter(self._cells.values()), None)):
                # The sender waits for this "idle", and knows it by its id. Servers ignore it under this type.
                self._publish(status, channel, {"header": request["header"] | {"msg_type": "status"}})
                # For older servers, which ignore none, and for a page that was reloaded since the cell began.
                self._publish("busy", "shell", cell)
            else:
                self._publish(status, channel, request)


@cache
def keep_busy(shell: object) -> BusyStatus | None:
    """Once for the kernel. One with no subshells handles no click beside a cell, and is left as it is."""
    kernel = getattr(shell, "kernel", None)
    return BusyStatus(kernel) if getattr(kernel, "_supports_kernel_subshells", False) else None
