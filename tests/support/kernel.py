"""A real kernel, driven as a front end drives it."""

import ast
import queue
import time
from dataclasses import dataclass, field
from pathlib import Path

from jupyter_client.manager import start_new_kernel

from jupyter_llm.notebook.session.proposals import PROPOSAL


@dataclass
class Cell:
    status: str = ""
    outputs: list = field(default_factory=list)
    """What a saved notebook would hold: an update replaces its display."""
    updates: list = field(default_factory=list)
    """Every state of every display, with its time."""
    metadata: list = field(default_factory=list)
    interrupted_at: float | None = None
    ended_at: float = 0.0

    def of_kind(self, kind):
        return [content for found, content in self.outputs if found == kind]

    @property
    def shown(self):
        (display,) = (each for each in self.of_kind("display_data") if PROPOSAL not in each["data"])
        return display["data"]

    @property
    def proposed(self):
        """The code that is offered for acceptance."""
        offers = (each["data"][PROPOSAL] for each in self.of_kind("display_data") if PROPOSAL in each["data"])
        return next((offer["code"] for offer in offers), None)

    @property
    def text(self):
        return self.shown["text/plain"]

    @property
    def stderr(self):
        return "".join(stream["text"] for stream in self.of_kind("stream") if stream["name"] == "stderr")

    @property
    def notices(self):
        stdout = "".join(stream["text"] for stream in self.of_kind("stream") if stream["name"] == "stdout")
        return "".join(stdout.partition("Note: ")[1:])

    @property
    def error(self):
        (error,) = self.of_kind("error")
        assert self.status == "error"
        return "\n".join(error["traceback"])


class Kernel:
    def __enter__(self):
        # Started in tests/, so that it can import `support`.
        self.manager, self.client = start_new_kernel(kernel_name="python3", cwd=str(Path(__file__).parents[1]))
        self._displays = {}
        return self

    def __exit__(self, *error):
        self.client.stop_channels()
        self.manager.shutdown_kernel(now=True)

    def run(self, code, cell_id=None, deleted=(), interrupt_when=None, interrupt_after=None, metadata=()):
        content = {"code": code, "silent": False, "store_history": True, "allow_stdin": False, "stop_on_error": False}
        metadata = dict(metadata) | ({"cellId": cell_id} if cell_id else {})
        metadata |= {"deletedCells": list(deleted)} if cell_id and deleted is not None else {}
        request = self.client.session.msg("execute_request", content, metadata=metadata)
        self.client.shell_channel.send(request)
        cell = Cell()
        while True:
            message = self.client.get_iopub_msg(timeout=180)
            kind, content = message["msg_type"], message["content"]
            display_id = content.get("transient", {}).get("display_id")
            if kind == "update_display_data":  # It may be for an earlier cell's output.
                owner, place = self._displays[display_id]
                owner.outputs[place] = "display_data", content
            if message["parent_header"].get("msg_id") != request["header"]["msg_id"]:
                continue
            if kind == "execute_input" and interrupt_after is not None:
                time.sleep(interrupt_after)
                self.manager.interrupt_kernel()
            if kind == "status" and content["execution_state"] == "idle":
                break
            if kind in ("display_data", "stream", "error", "execute_result"):
                self._displays[display_id] = cell, len(cell.outputs)
                cell.outputs.append((kind, content))
            if kind.endswith("display_data"):
                cell.updates.append((time.monotonic(), content["data"]))
                cell.metadata.append(content["metadata"])
                if interrupt_when and not cell.interrupted_at and interrupt_when(content["data"]["text/plain"]):
                    cell.interrupted_at = time.monotonic()
                    self.manager.interrupt_kernel()
        cell.ended_at = time.monotonic()
        try:
            reply = self._reply_to(request, timeout=30 if interrupt_after is None else 1)
        except queue.Empty:
            # ipykernel sends none if the interrupt lands in its own code, just before or after the cell's.
            assert interrupt_after is not None
            reply = {"status": "abort"}
        cell.status, cell.payload = reply["status"], reply.get("payload")
        return cell

    def _reply_to(self, request, timeout):
        while True:
            reply = self.client.get_shell_msg(timeout=timeout)
            if reply["parent_header"]["msg_id"] == request["header"]["msg_id"]:
                return reply["content"]

    def ok(self, code, **request):
        cell = self.run(code, **request)
        assert cell.status == "ok", cell.outputs
        return cell

    def value(self, expression):
        (result,) = self.ok(f"repr(({expression}))").of_kind("execute_result")
        return ast.literal_eval(ast.literal_eval(result["data"]["text/plain"]))

    def use_script(self, answer=None, **limits):
        """Load a scripted model that always says `answer`, or else babbles."""
        script = "babble" if answer is None else f"says({answer!r})"
        self.ok(
            "from unittest import mock\nfrom support.scripted import *\n"
            f"scripted_model, scripted_engine = scripted({script}, **{limits!r})\n"
            "with mock.patch('jupyter_llm.api.loading.load', side_effect=[scripted()[0], scripted_model]):\n"
            "    %llm_load another\n    %llm_load scripted"
        )
