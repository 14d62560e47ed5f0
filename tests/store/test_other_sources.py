"""GGUF repositories, pasted addresses, Ollama, the catalogue, and what is stored on disk."""

import json
import shutil

import gguf
import numpy as np
import pytest

import jupyter_llm
from jupyter_llm import LLMWarning, ModelError, SettingError
from jupyter_llm.reports import overview
from jupyter_llm.store.catalogue import catalogue
from jupyter_llm.store.repos import selection
from jupyter_llm.store.sources import inventory
from support import tiny
from support.hub import files_in


@pytest.fixture(scope="module")
def gguf_file(checkpoint, tmp_path_factory):
    return jupyter_llm.convert(checkpoint, tmp_path_factory.mktemp("gguf") / "tiny.gguf", quant="f32")


@pytest.fixture(scope="module")
def gguf_repository(gguf_file):
    folder = gguf_file.with_name("repository")
    for kind in ("Q4_K_M", "Q5_0", "F16"):
        jupyter_llm.quantize(gguf_file, folder / f"tiny-{kind}.gguf", kind)
    return files_in(folder) | files_in(split(gguf_file, folder / "F32"), "F32/") | {"mmproj-F16.gguf": b"x"}


def split(source, folder):
    folder.mkdir()
    reader, writer = gguf.GGUFReader(source), gguf.GGUFWriter(folder / "tiny-F32.gguf", "llama", split_max_tensors=9)
    tiny.copy_fields(source, writer, ("general.file_type", "llama.", "tokenizer."))
    for tensor in reader.tensors:
        writer.add_tensor(tensor.name, np.array(tensor.data))
    tiny.write_gguf(writer)
    return folder


@pytest.mark.parametrize(
    ("source", "options", "quant", "files"),
    [
        ("acme/tiny-GGUF", {}, "Q4_K_M", 1),
        ("acme/tiny-GGUF:q5_0", {}, "Q5_0", 1),
        ("hf.co/acme/tiny-GGUF:F16", {}, "F16", 1),
        ("acme/tiny-GGUF", {"quant": "f32"}, "F32", 3),
        ("acme/tiny-GGUF", {"variant": "tiny-F16.gguf", "revision": "v1"}, "F16", 1),
        ("https://huggingface.co/acme/tiny-GGUF/", {"quant": "int4"}, "Q4_K_M", 1),
        ("https://huggingface.co/acme/tiny-GGUF/resolve/main/tiny-Q5_0.gguf?download=true", {}, "Q5_0", 1),
        ("https://huggingface.co/acme/tiny-GGUF/blob/v1/F32/tiny-F32-00001-of-00003.gguf", {}, "F32", 3),
    ],
)
def test_one_model_is_fetched_from_a_gguf_repository(hub, gguf_repository, source, options, quant, files):
    hub.repositories["acme/tiny-GGUF"] = gguf_repository
    with jupyter_llm.load(source, **options) as model:
        assert (model.info.quant, len(hub.downloads)) == (quant, files)
        assert model.generate("Hi", max_tokens=2).finish_reason


@pytest.mark.parametrize(
    ("source", "options", "message"),
    [
        ("acme/tiny-GGUF:Q6_K", {}, "no Q6_K file. It has: F16, F32, Q4_K_M, Q5_0"),
        ("acme/tiny-GGUF:F16", {"quant": "int4"}, "Keep one"),
        ("acme/tiny-GGUF", {"revision": "v2"}, "no such revision"),
        ("https://example.org/a/b", {}, "not a model's address"),
    ],
)
def test_a_wrong_choice_downloads_nothing(hub, gguf_repository, source, options, message):
    hub.repositories["acme/tiny-GGUF"] = gguf_repository
    with pytest.raises(jupyter_llm.LLMError, match=message):
        jupyter_llm.load(source, **options)
    assert hub.downloads == []


@pytest.mark.parametrize(("q8_size", "chosen"), [(600e6, "m-Q8_0.gguf"), (4e9, "m.Q4_K_M.gguf")])
def test_a_small_model_gets_eight_bits(q8_size, chosen):
    files = {"m-Q8_0.gguf": q8_size, "m.Q4_K_M.gguf": 1, "m-IQ4_XS.gguf": 1, "m-UD-Q4_K_XL.gguf": 1}
    assert selection.choose_gguf("acme/m", files, None) == [chosen]


def test_a_split_file_needs_its_first_part_and_all_the_others(gguf_file, tmp_path):
    first, second, _ = sorted(split(gguf_file, tmp_path / "parts").iterdir())
    with pytest.raises(ModelError, match="numbered 00001"):
        jupyter_llm.load(second)
    second.unlink()
    with pytest.raises(ModelError, match="00002-of-00003"):
        jupyter_llm.load(first)


def test_ollama(gguf_file, tmp_path, monkeypatch):
    monkeypatch.setenv("OLLAMA_MODELS", str(tmp_path))
    (tmp_path / "blobs").mkdir()
    (tmp_path / "blobs/sha256-abc").write_bytes(gguf_file.read_bytes())
    for place, kinds in (("library/tiny/latest", ["model"]), ("ada/tiny/1b", ["model", "system"])):
        manifest = tmp_path / "manifests/registry.ollama.ai" / place
        manifest.parent.mkdir(parents=True)
        layers = [{"mediaType": f"application/vnd.ollama.image.{kind}", "digest": "sha256:abc"} for kind in kinds]
        manifest.write_text(json.dumps({"layers": layers}))
    assert jupyter_llm.load("ollama:tiny").generate("Hi", max_tokens=2).finish_reason
    with pytest.warns(LLMWarning, match="not its Modelfile's system"):
        jupyter_llm.load("ollama:ada/tiny:1b")
    with pytest.raises(ModelError, match="Did you mean tiny:latest"):
        jupyter_llm.load("ollama:tiny:lates")


def keep_in_ollama(folder, place, kind="model"):
    """The path that its weights belong at."""
    manifest = folder / "manifests/registry.ollama.ai/library" / place
    manifest.parent.mkdir(parents=True)
    layer = {"mediaType": f"application/vnd.ollama.image.{kind}", "digest": "sha256:abc"}
    manifest.write_text(json.dumps({"layers": [layer]}))
    (folder / "blobs").mkdir()
    return folder / "blobs/sha256-abc"


@pytest.mark.parametrize(
    ("name", "architecture", "keys", "message"),
    [
        ("qwen3.5:4b", "qwen35", {"rope.dimension_sections": [11, 11, 10]}, "RoPE.*Load qwen3.5-4b, or a GGUF"),
        ("gemma3:1b-it-qat", "gemma3", {}, "a setting.*Load gemma-3-1b, or"),
        ("gemma3:latest", "gemma3", {"vision.block_count": 27}, "vision.*Load gemma-3-4b or gemma-3-1b, or"),
        ("gpt-oss:20b", "gptoss", {}, "only Ollama knows.*Load a GGUF of the same model"),
    ],
)
def test_ollamas_own_layouts_get_advice_that_works(tmp_path, monkeypatch, name, architecture, keys, message):
    monkeypatch.setenv("OLLAMA_MODELS", str(tmp_path))
    writer = gguf.GGUFWriter(keep_in_ollama(tmp_path, name.replace(":", "/")), architecture)
    for key, value in keys.items():
        (writer.add_array if isinstance(value, list) else writer.add_uint32)(f"{architecture}.{key}", value)
    tiny.write_gguf(writer)
    with pytest.raises(ModelError, match=f"Ollama's {name} is laid out for Ollama's own engine.*{message}"):
        jupyter_llm.load(f"ollama:{name}")


@pytest.mark.parametrize(("kind", "message"), [("tensor", "no GGUF file"), ("model", "gone.*ollama pull tiny")])
def test_an_ollama_model_with_no_gguf_file(tmp_path, monkeypatch, kind, message):
    monkeypatch.setenv("OLLAMA_MODELS", str(tmp_path))
    keep_in_ollama(tmp_path, "tiny/latest", kind)
    with pytest.raises(ModelError, match=message):
        jupyter_llm.load("ollama:tiny")


@pytest.mark.parametrize(
    "kind", ["Q4_0", "Q4_1", "Q5_0", "Q5_1", "Q8_0", "Q3_K_M", "Q4_K_M", "Q5_K_S", "Q6_K", "F16", "F32"]
)
def test_quantize(gguf_file, tmp_path, kind):
    with jupyter_llm.load(jupyter_llm.quantize(gguf_file, tmp_path / "out.gguf", kind.lower())) as model:
        found = model.logits("Hello, world")
        assert model.info.quant == kind
    assert np.corrcoef(found.ravel(), jupyter_llm.load(gguf_file).logits("Hello, world").ravel())[0, 1] > 0.9
    assert [path.name for path in tmp_path.iterdir()] == ["out.gguf"]


def test_a_checkpoint_goes_straight_to_a_k_quant(reference):
    with jupyter_llm.load("smollm2-135m", quant="Q6_K") as model:
        assert (model.info.engine, model.info.quant) == ("llamacpp", "Q6_K")
        assert "Paris" in model.generate(reference[0]["messages"], temperature=0).text


def test_making_files_never_writes_over_one_or_leaves_half(gguf_file, checkpoint, tmp_path):
    (tmp_path / "cut.gguf").write_bytes(gguf_file.read_bytes()[:-9])
    for call, error, message in [
        (lambda: jupyter_llm.quantize(gguf_file, gguf_file, "Q4_0"), ModelError, "already exists"),
        (lambda: jupyter_llm.quantize(gguf_file, tmp_path / "a.gguf", "Q4_KM"), SettingError, "Did you mean Q4_K_M"),
        (
            lambda: jupyter_llm.quantize(tmp_path / "cut.gguf", tmp_path / "a.gguf", "Q4_0"),
            ModelError,
            "cut short",
        ),
        (lambda: jupyter_llm.convert(checkpoint, tmp_path / "a.onnx", quant="Q4_K_M"), SettingError, "ONNX has"),
        (lambda: jupyter_llm.convert(checkpoint, tmp_path), ModelError, "already exists"),
        (lambda: jupyter_llm.convert(gguf_file, tmp_path / "a.gguf"), ModelError, "already built"),
        (lambda: jupyter_llm.convert(checkpoint, tmp_path / "a", n_ctx=99), SettingError, "no use for n_ctx"),
    ]:
        with pytest.raises(error, match=message):
            call()
    assert [path.name for path in tmp_path.iterdir()] == ["cut.gguf"]


def test_dir_never_writes_over_the_users_file(hub, checkpoint, tmp_path):
    hub.repositories["acme/tiny"] = files_in(checkpoint)
    (tmp_path / "config.json").write_text("mine")
    with pytest.raises(ModelError, match=r"already has another config\.json"):
        jupyter_llm.download("acme/tiny", tmp_path)
    assert (tmp_path / "config.json").read_text() == "mine"


def test_dir_never_writes_through_a_link(hub, checkpoint, tmp_path):
    hub.repositories["acme/tiny"] = files_in(checkpoint)
    weights = jupyter_llm.download("acme/tiny", tmp_path / "model") / "model.safetensors"
    (tmp_path / "blob").write_text("mine")
    weights.unlink()
    weights.symlink_to(tmp_path / "blob")
    jupyter_llm.download("acme/tiny", tmp_path / "model")
    assert (tmp_path / "blob").read_bytes() == b"mine"
    assert weights.read_bytes() == (checkpoint / "model.safetensors").read_bytes()


def test_a_model_is_converted_through_a_link_to_an_empty_folder(checkpoint, tmp_path):
    (tmp_path / "large disk").mkdir()
    (tmp_path / "link").symlink_to("large disk")
    jupyter_llm.convert(checkpoint, tmp_path / "link")
    assert (tmp_path / "large disk/model.onnx").is_file()


def test_remove_frees_our_copies_and_never_the_users(hub, checkpoint):
    hub.repositories["acme/tiny"] = files_in(checkpoint)
    for source in ("acme/tiny", checkpoint):
        jupyter_llm.load(source).close()
    assert [each.what for each in inventory.stored_models()] == ["onnx-int8", "download (main)", "onnx-int8"]
    assert inventory.remove("acme/tiny", []) > inventory.remove(str(checkpoint), []) > 0
    assert inventory.stored_models() == []
    assert (checkpoint / "model.safetensors").exists()
    with pytest.raises(ModelError, match="Nothing of acme/tiny"):
        inventory.remove("acme/tiny", [])
    jupyter_llm.load("acme/tiny").close()


def test_remove_takes_any_spelling_of_a_source_and_a_damaged_record(hub, checkpoint, empty_home):
    hub.repositories["acme/tiny"] = files_in(checkpoint)
    for source in ("https://huggingface.co/acme/tiny", "acme/tiny:Q4_K_M"):
        jupyter_llm.load("acme/tiny").close()
        for record in (*empty_home.rglob(".jupyter-llm.json"), *empty_home.rglob("conversion.json")):
            record.write_text("")
        assert inventory.remove(source, []) > 0
        assert inventory.stored_models() == []


def test_conversions_of_a_folders_earlier_contents_get_a_notice(checkpoint, empty_home, tmp_path, monkeypatch):
    monkeypatch.setattr("jupyter_llm.store.convert.conversion._WORTH_A_NOTICE", 0)
    folder = shutil.copytree(checkpoint, tmp_path / "finetune")
    jupyter_llm.load(folder).close()
    (folder / "model.safetensors").touch()
    jupyter_llm.load(folder).close()  # The same content is not converted again.
    (folder / "config.json").write_text((folder / "config.json").read_text() + "\n")
    with pytest.warns(jupyter_llm.LLMWarning, match="earlier contents.*--remove"):
        jupyter_llm.load(folder).close()


def test_the_catalogue_is_in_order_and_names_its_sources():
    entries = list(catalogue().values())
    assert [entry.billions for entry in entries] == sorted((entry.billions for entry in entries), reverse=True)
    assert all(entry.licence and entry.sources[0].startswith("https://") for entry in entries)


@pytest.mark.parametrize(
    ("cores", "free", "advice"),
    [(8, 16e9, "qwen3.5-4b"), (2, 16e9, "qwen3.5-2b"), (8, 1.1e9, "llama-3.2-1b"), (8, 1e8, "None")],
)
def test_the_recommendation_fits_the_machine(monkeypatch, cores, free, advice):
    monkeypatch.setattr("jupyter_llm.common.machine.usable_cores", lambda: cores)
    monkeypatch.setattr("jupyter_llm.common.machine.available_memory", lambda: free)
    assert advice in overview.catalogue_report().splitlines()[-1]
