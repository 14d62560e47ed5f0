import gc
import itertools
import linecache
import signal
import sys
import weakref

import pytest

from jupyter_llm import ModelError
from jupyter_llm.api import registry
from support.scripted import scripted


@pytest.fixture(autouse=True)
def nothing_loaded(monkeypatch):
    monkeypatch.setattr(registry, "_entries", weakref.WeakKeyDictionary())
    monkeypatch.setattr(registry, "_kept", set())


def loaded(name):
    model, _ = scripted()
    registry.register(model, registry.Entry(name, name, "chat"))
    return model


def test_the_default_is_the_latest_model_that_is_open():
    old, new = loaded("old"), loaded("new")
    assert (registry.find(None, "chat"), registry.find("old", "chat")) == (new, old)
    registry.register(old, registry.get("old").entry)
    assert registry.find(None, "embedding", "chat") is old
    old.close()
    assert registry.find(None, "chat") is new
    with pytest.raises(ModelError, match="No loaded model is named old"):
        registry.find("old", "chat")
    with pytest.raises(ModelError, match="No embedding model is loaded"):
        registry.find(None, "embedding")


def test_a_retired_model_closes_when_its_last_user_ends():
    busy, idle = loaded("busy"), loaded("idle")
    with registry.in_use([busy]):
        with registry.in_use([busy]):
            assert (registry.retire(busy), registry.retire(idle)) == (False, True)
        assert (busy.closed, idle.closed) == (False, True)
        with pytest.raises(ModelError, match="No chat model is loaded"):
            registry.find(None, "chat")
    assert busy.closed


def test_the_latest_model_is_kept_until_it_is_retired():
    old, new = loaded("old"), weakref.ref(loaded("new"))
    registry.retire(old)
    gc.collect()
    assert registry.find(None, "chat") is new()
    registry.retire(new())
    gc.collect()
    assert new() is None


def is_interrupted_in_use(model, at_line, retire):
    lines, tracer = itertools.count(), sys.gettrace()

    def interrupt(frame, event, _argument):
        # Python itself never interrupts between a `with` block's last line and its exit, where a tracer is called.
        is_exit = linecache.getline(frame.f_code.co_filename, frame.f_lineno).lstrip().startswith("with ")
        if event == "line" and not is_exit and next(lines) == at_line:
            sys.settrace(None)
            signal.raise_signal(signal.SIGINT)
        return interrupt if frame.f_code.co_name in ("in_use", "deferred") else None

    try:
        sys.settrace(interrupt)
        with registry.in_use([model]):
            if retire:
                registry.retire(model)
    except KeyboardInterrupt:
        return True
    finally:
        sys.settrace(tracer)
    return False


@pytest.mark.parametrize("retire_in_use", [False, True])
def test_an_interrupt_at_any_line_of_a_use_does_not_keep_the_model(retire_in_use):
    for line in itertools.count():
        model = loaded("model")
        if not is_interrupted_in_use(model, line, retire_in_use):
            break
        registry.retire(model)
        model = weakref.ref(model)
        gc.collect()
        assert model() is None, line
    assert line > 8
