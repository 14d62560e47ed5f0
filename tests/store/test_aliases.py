"""An alias whose makers publish both a checkpoint and a GGUF file."""

import warnings

import pytest

import jupyter_llm
from jupyter_llm import LLMWarning, ModelError
from jupyter_llm.reports import advice
from support.hub import COMMIT, files_in

ALIAS, CHECKPOINT = "smollm2-1.7b", "HuggingFaceTB/SmolLM2-1.7B-Instruct"
GGUF, FILE = f"{CHECKPOINT}-GGUF", "smollm2-1.7b-instruct-q4_k_m.gguf"


@pytest.fixture
def both(hub, checkpoint):
    hub.repositories.update({CHECKPOINT: files_in(checkpoint), GGUF: {FILE: b"GGUF"}})
    with warnings.catch_warnings():
        warnings.simplefilter("error", LLMWarning)
        yield hub


def lose_llamacpp(monkeypatch):
    for module in ("store.sources.aliases", "reports.advice", "engines.registry"):
        monkeypatch.setattr(f"jupyter_llm.{module}.find_spec", lambda name: None if name == "llama_cpp" else name)


def fetched(**options):
    path = jupyter_llm.download(ALIAS, **options)
    return CHECKPOINT if (path / "model.safetensors").exists() else path.name


def test_the_base_install_loads_the_checkpoint(both, monkeypatch):
    lose_llamacpp(monkeypatch)
    with jupyter_llm.load(ALIAS) as model:
        assert model.info.engine == "onnx"
        assert model.generate("Hi", max_tokens=2).finish_reason
    assert not any(GGUF in request for request in both.requests)
    assert advice.obstacle(advice.catalogue()[ALIAS], 10**11) == ""


@pytest.mark.parametrize(
    ("options", "source"),
    [
        ({}, FILE),
        ({"engine": "llamacpp", "quant": "int4", "revision": COMMIT}, FILE),
        ({"engine": "onnx"}, CHECKPOINT),
        ({"engine": "llamacpp", "quant": "int8"}, CHECKPOINT),
    ],
)
def test_llamacpp_gets_the_smaller_download_if_it_serves(both, options, source):
    assert fetched(**options) == source


def test_a_gguf_on_disk_is_used_with_no_request_and_is_never_replaced_in_silence(both, monkeypatch):
    file = jupyter_llm.download(GGUF)
    both.requests.clear()
    assert (fetched(), both.requests) == (FILE, [])
    assert any(offer.source == ALIAS and "on disk" in offer.facts for offer in advice.offers())
    with monkeypatch.context() as patch:
        lose_llamacpp(patch)
        with pytest.warns(LLMWarning, match=f"{GGUF}.*stays.*3.4 GB"):
            assert fetched() == CHECKPOINT
        assert fetched() == CHECKPOINT
    assert (file.exists(), fetched()) == (True, FILE)


def test_a_checkpoint_on_disk_serves_both_engines(both):
    fetched(engine="onnx")
    both.requests.clear()
    assert (fetched(engine="llamacpp"), fetched(offline=True), both.requests) == (CHECKPOINT, CHECKPOINT, [])


def test_a_mirror_that_has_only_the_checkpoint(both):
    del both.repositories[GGUF]
    with pytest.warns(LLMWarning, match=f"Using {CHECKPOINT} .*3.4 GB"):
        assert fetched() == CHECKPOINT


def test_a_folder_keeps_to_what_it_holds(both, tmp_path):
    assert fetched(dir=tmp_path / "a", quant="f32") == CHECKPOINT
    assert (fetched(dir=tmp_path / "a"), fetched(dir=tmp_path / "b")) == (CHECKPOINT, FILE)


def test_offline_asks_for_nothing(both):
    with pytest.raises(ModelError, match="offline mode is on"):
        fetched(offline=True)
    assert both.requests == []
