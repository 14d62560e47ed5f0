"""Loading a small model on a verb's behalf, with and without a network."""

import pytest

import jupyter_llm
from jupyter_llm import LLMWarning, ModelError
from jupyter_llm.api import loading, registry
from jupyter_llm.api.loading import find_or_load
from support import tiny
from support.hub import files_in

NAME = "acme/small"


@pytest.fixture(autouse=True)
def _nothing_loaded(monkeypatch):
    monkeypatch.setattr(registry, "_entries", type(registry._entries)())
    monkeypatch.setattr(registry, "_kept", set())
    monkeypatch.setattr(loading, "_PAUSE_FACTOR", 1e6)


@pytest.fixture
def files(tmp_path):
    folder = tiny.bert(tmp_path / "small")
    return files_in(folder) | files_in(folder / "1_Pooling", "1_Pooling/")


def loaded_with_a_notice():
    with pytest.warns(LLMWarning, match=f"so this loads {NAME}"):
        return find_or_load(None, "embedding", NAME)


def test_it_is_loaded_once_beside_the_users_model_and_then_needs_no_network(hub, files, checkpoint, monkeypatch):
    hub.repositories[NAME] = files
    with jupyter_llm.load(checkpoint) as chat:
        with loaded_with_a_notice() as model:
            assert find_or_load(None, "embedding", NAME) is model
            assert registry.find(None) is chat
        hub.requests.clear()
        monkeypatch.setenv("HF_HUB_OFFLINE", "1")
        loaded_with_a_notice().close()
    assert not hub.requests


def test_offline_and_absent_it_raises_with_no_request(hub, monkeypatch):
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")
    with pytest.warns(LLMWarning), pytest.raises(ModelError, match="offline mode is on"):
        find_or_load(None, "embedding", NAME)
    assert not hub.requests


def test_after_a_failure_a_loop_tries_only_the_disk(hub, files):
    with pytest.warns(LLMWarning), pytest.raises(ModelError, match="no folder or Hub repository"):
        find_or_load(None, "embedding", NAME)
    hub.requests.clear()
    hub.repositories[NAME] = files
    with pytest.raises(ModelError, match=f"no folder or Hub repository.*run %llm_load {NAME}"):
        find_or_load(None, "embedding", NAME)
    assert not hub.requests
    jupyter_llm.download(NAME)
    loaded_with_a_notice().close()


def test_the_network_is_tried_again_after_the_pause(hub, files, monkeypatch):
    monkeypatch.setattr(loading, "_PAUSE_FACTOR", 0)
    with pytest.warns(LLMWarning), pytest.raises(ModelError):
        find_or_load(None, "embedding", NAME)
    hub.repositories[NAME] = files
    loaded_with_a_notice().close()
