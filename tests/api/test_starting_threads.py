"""Ctrl-C at the moment when one of our threads starts, or is waited for."""

import signal
import socket
import threading
import time
from types import SimpleNamespace
from unittest import mock

import pytest

import jupyter_llm
from jupyter_llm.api import registry
from jupyter_llm.common.reporting import Reporter
from jupyter_llm.notebook.render.display import live_progress
from jupyter_llm.notebook.session.work import Work
from support.scripted import scripted


@pytest.fixture(params=["before", "after"])
def interrupted_start(request, monkeypatch):
    start = threading.Thread.start

    def interrupted(thread):
        monkeypatch.setattr(threading.Thread, "start", start)
        if request.param == "before":
            signal.raise_signal(signal.SIGINT)
        start(thread)
        if request.param == "after":
            signal.raise_signal(signal.SIGINT)

    monkeypatch.setattr(threading.Thread, "start", interrupted)


def test_a_progress_bar_ends_with_the_interrupt(interrupted_start):
    output = SimpleNamespace(seconds_until_updatable=1, shown=False)
    with pytest.raises(KeyboardInterrupt), live_progress(output, "Embedding", 3, "text"):
        pytest.fail("The work began.")
    assert "jupyter-llm-progress" not in [thread.name for thread in threading.enumerate()]


def test_background_work_does_not_hold_its_model_for_ever(interrupted_start):
    model, _ = scripted()
    work = Work(list, Reporter(), lambda _problem: None, [model])
    with pytest.raises(KeyboardInterrupt):
        work.start()
    work.wait()
    assert not work.is_running
    assert registry.retire(model)


def test_a_server_gives_its_port_back(interrupted_start):
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    with pytest.raises(KeyboardInterrupt):
        jupyter_llm.serve(port=port)
    with jupyter_llm.serve(port=port) as server:
        assert f":{port}/" in server.url


@pytest.mark.skipif(not hasattr(signal, "pthread_kill"), reason="It needs a signal that ends a wait")
def test_a_server_whose_closing_is_interrupted_is_not_taken_for_closed():
    with jupyter_llm.serve() as server:
        while not server._uvicorn.started:
            time.sleep(0.01)
        interrupt = threading.Timer(0.1, signal.pthread_kill, [threading.get_ident(), signal.SIGINT])
        with mock.patch.object(server, "_uvicorn"), pytest.raises(KeyboardInterrupt):  # It is not told to end.
            interrupt.start(), server.close()
        assert not server.closed
    assert server.closed
