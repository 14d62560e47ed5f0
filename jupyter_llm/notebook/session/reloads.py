"""Letting a page that is reloaded during a cell find the kernel's widgets and the sidebar's link.

A new page asks the main shell what the kernel can do and what it holds, and uses no subshell until it is answered.
So while a cell runs, those questions are passed to a subshell of ours. None of them runs or changes anything.
"""

from functools import cache, cached_property
from typing import Any

import zmq

from jupyter_llm.notebook.session.busy import BusyStatus, keep_busy

_WIDGET_STATES = "jupyter.widget.control"


class _Router:
    """It runs in the thread that hands each request to its shell."""

    def __init__(self, kernel: Any, status: BusyStatus) -> None:
        self._kernel, self._status = kernel, status

    @cached_property
    def _subshell_id(self) -> str:
        return str(self._kernel.shell_channel_thread.manager._create_subshell())

    async def route(self, frames: list[zmq.Frame]) -> None:
        try:
            frames = self._readdressed(frames) if self._status.is_cell_running else frames
        finally:  # Whatever goes wrong in here, the kernel must get its request.
            await self._kernel.shell_channel_thread_main(frames)

    def _readdressed(self, frames: list[zmq.Frame]) -> list[zmq.Frame]:
        session = self._kernel.session
        senders, parts = session.feed_identities(frames, copy=False)
        request = session.deserialize(parts, content=False, copy=False)
        if request["header"].get("subshell_id") or not _only_asks(request, session.unpack(request["content"])):
            return frames
        request["header"]["subshell_id"] = self._subshell_id
        return list(map(zmq.Frame, session.serialize(request, senders)))


def _only_asks(request: dict[str, Any], content: dict[str, Any]) -> bool:
    match request["msg_type"]:
        case "comm_open":
            return bool(content["target_name"] == _WIDGET_STATES)
        case "comm_msg":
            return bool(content["data"] == {"method": "request_states"})
    return request["msg_type"] in ("kernel_info_request", "comm_info_request")


@cache
def answer_reloaded_pages(shell: Any) -> None:
    """Once for the kernel, and only for JupyterLab: another client may take an answer to mean that no cell runs."""
    if status := keep_busy(shell):
        stream = shell.kernel.shell_stream
        stream.io_loop.add_callback(stream.on_recv, _Router(shell.kernel, status).route, copy=False)
