import gc
import weakref

import pytest

from jupyter_llm import ModelError
from jupyter_llm.api import registry
from support.scripted import scripted


@pytest.fixture(autouse=True)
def nothing_loaded(monkeypatch):
    monkeypatch.setattr(registry, "_names", weakref.WeakKeyDictionary())
    monkeypatch.setattr(registry, "_kept", {})


def loaded(name):
    model, _ = scripted()
    registry.remember(model, name)
    return model


def test_the_default_is_the_latest_model_that_is_open():
    old, new = loaded("old"), loaded("new")
    assert (registry.find(None, "chat"), registry.find("old", "chat")) == (new, old)
    registry.remember(old, "old")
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
