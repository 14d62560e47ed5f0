"""What `load` makes of its options and sources, and what `download` and `convert` write where."""

import numpy as np
import pytest

import jupyter_llm
from jupyter_llm import ModelError
from support import tiny
from support.hub import COMMIT, files_in
from support.released import ENGINES, adapter

IDS = list(range(10, 30))


def logits_of(source, **options):
    with jupyter_llm.load(source, **options) as model:
        return model.logits(IDS)


def info_of(source, **options):
    with jupyter_llm.load(source, **options) as model:
        return model.info


@pytest.fixture(scope="module")
def gguf_file(checkpoint, tmp_path_factory):
    return jupyter_llm.convert(checkpoint, tmp_path_factory.mktemp("gguf") / "tiny.gguf", quant="f16")


@pytest.fixture
def served(hub, checkpoint):
    hub.repositories["acme/tiny"] = files_in(checkpoint)
    return hub


@pytest.mark.parametrize("engine", ENGINES)
def test_engine_quant_and_sizes(checkpoint, engine):
    for quant in ("int4", "int8", "f16", "f32"):
        info = info_of(checkpoint, engine=engine, quant=quant, device="cpu", n_ctx=128, threads=1)
        assert (info.engine, info.quant, info.device, info.n_ctx, info.threads) == (engine, quant, "cpu", 128, 1)
    exact = {"engine": engine, "quant": "f32"}
    np.testing.assert_allclose(logits_of(checkpoint, batch_size=4, **exact), logits_of(checkpoint, **exact), atol=1e-3)


def test_the_default_engine_precision_and_context(checkpoint):
    info = info_of(checkpoint, device="cpu")
    assert (info.engine, info.quant, info.n_ctx) == ("onnx", "int8", 512)


def test_kv_type_sets_the_size_of_the_cache(tmp_path):
    # A quantized cache needs heads of 32.
    folder = tiny.checkpoint(tmp_path, hidden_size=128)
    sizes = [info_of(folder, engine="llamacpp", kv_type=kind).memory for kind in ("q4_0", "q8_0", "f16", "f32")]
    assert sizes == sorted(set(sizes))


@pytest.mark.parametrize(
    ("engine", "device"), [("onnx", "cuda"), ("onnx", "directml"), ("llamacpp", "cuda"), ("llamacpp", "metal")]
)
def test_a_gpu_is_used_or_reported_missing(checkpoint, engine, device):
    """An unknown option or value would be a SettingError."""
    try:
        outcome = info_of(checkpoint, engine=engine, device=device).device
    except ModelError as error:
        outcome = str(error)
    assert device in outcome


@pytest.mark.parametrize("engine", ENGINES)
def test_a_lower_log_level_shows_more(checkpoint, engine, capfd):
    logged = {}
    for level in ("debug", "info", "warning", "error"):
        capfd.readouterr()
        info_of(checkpoint, engine=engine, log_level=level)
        logged[level] = len(capfd.readouterr().err)
    assert min(logged["debug"], logged["info"]) > logged["warning"] >= logged["error"]


def test_revision_dir_and_offline(served, empty_home, tmp_path):
    with pytest.raises(ModelError):
        jupyter_llm.load("acme/tiny", offline=True)
    assert served.requests == []
    assert info_of("acme/tiny", revision="v1", dir=tmp_path / "mine").revision == COMMIT
    assert served.requests[0].endswith("/v1")
    assert (tmp_path / "mine/model.safetensors").is_file()
    assert info_of("https://huggingface.co/acme/tiny").path.is_relative_to(empty_home)
    served.requests.clear()
    assert (info_of("acme/tiny", offline=True).revision, served.requests) == (COMMIT, [])


def test_variants_and_gguf_types(hub, gguf_file, tmp_path):
    hub.repositories["acme/tiny-GGUF"] = {
        f"tiny-{kind}.gguf": jupyter_llm.quantize(gguf_file, tmp_path / f"{kind}.gguf", kind).read_bytes()
        for kind in ("Q4_0", "Q8_0")
    }
    assert jupyter_llm.download("acme/tiny-GGUF", engine="llamacpp", quant="Q4_0").name == "tiny-Q4_0.gguf"
    assert jupyter_llm.download("acme/tiny-GGUF", variant="tiny-Q4_0.gguf").name == "tiny-Q4_0.gguf"
    assert hub.downloads == ["tiny-Q4_0.gguf"]
    assert info_of("acme/tiny-GGUF", variant="tiny-Q4_0.gguf").variant == "tiny-Q4_0.gguf"
    assert (info_of("acme/tiny-GGUF:Q4_0").quant, info_of("acme/tiny-GGUF").quant) == ("Q4_0", "Q8_0")


def test_download(served, checkpoint, empty_home, tmp_path):
    with pytest.raises(ModelError):
        jupyter_llm.download("acme/tiny", offline=True)
    assert jupyter_llm.download("acme/tiny", tmp_path / "a") == tmp_path / "a"
    assert (tmp_path / "a/model.safetensors").read_bytes() == (checkpoint / "model.safetensors").read_bytes()
    assert jupyter_llm.download(source="acme/tiny", dir=tmp_path / "b") == tmp_path / "b"
    assert jupyter_llm.download("acme/tiny", revision="v1") == empty_home / "hub/acme--tiny/v1"
    built = jupyter_llm.convert(checkpoint, tmp_path / "built")
    served.repositories["acme/built"] = files_in(built, "cpu/") | files_in(built, "cuda/")
    assert [jupyter_llm.download("acme/built", device=each).name for each in ("cpu", "cuda")] == ["cpu", "cuda"]


def test_convert(served, checkpoint, tmp_path):
    with pytest.raises(ModelError):
        jupyter_llm.convert("acme/tiny", tmp_path / "none", offline=True)
    folder = jupyter_llm.convert(source="acme/tiny", out=tmp_path / "onnx", engine="onnx", quant="f32", revision="v1")
    file = jupyter_llm.convert(checkpoint, str(tmp_path / "a.gguf"), quant="f32")
    assert (folder, file, served.requests[0][-3:]) == (tmp_path / "onnx", tmp_path / "a.gguf", "/v1")
    assert (info_of(folder).engine, info_of(file).engine) == ("onnx", "llamacpp")
    np.testing.assert_allclose(logits_of(folder), logits_of(file), atol=0.02)
    merged = jupyter_llm.convert(checkpoint, tmp_path / "b.gguf", quant="f32", lora=adapter(tmp_path / "lora"))
    assert np.abs(logits_of(merged) - logits_of(file)).max() > 0.3
    for_cpu, for_gpu = (jupyter_llm.convert(checkpoint, tmp_path / each, device=each) for each in ("cpu", "cuda"))
    assert (for_cpu / "model.onnx").read_bytes() != (for_gpu / "model.onnx").read_bytes()
