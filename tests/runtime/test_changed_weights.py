"""A change to any byte of the weights is a miss, even between the samples and with the size and mtime kept."""

import contextlib
import hashlib
import json
import os
import shutil
import warnings
from types import SimpleNamespace

import gguf
import numpy as np
import onnx
import pytest
from PIL import Image
from safetensors.numpy import load_file, save, save_file

import jupyter_llm
from jupyter_llm import LLMWarning
from jupyter_llm.api import chat
from jupyter_llm.api.batch import embed_column, fingerprint
from jupyter_llm.common import hashes, paths
from jupyter_llm.frames.backends.shipping import ship
from jupyter_llm.notebook.session import loading
from jupyter_llm.runtime import stored_vectors
from jupyter_llm.runtime.weights_key import WeightsKey
from jupyter_llm.store.convert.first_seen import is_first_seen
from support import projectors, state_kinds, tiny
from support.paths import FORMATS

pytestmark = pytest.mark.usefixtures("empty_home")
WEIGHTS = {"onnx": "model.onnx.data", "llamacpp": "model.gguf"}
DOWN_PROJ = "base_model.model.model.layers.1.mlp.down_proj"
SHARED_SPARK = SimpleNamespace(conf={"spark.jupyter_llm.shared": "true"})


@pytest.fixture(scope="module")
def base(tmp_path_factory):
    """A checkpoint of a few MB, so that there are gaps between its samples."""
    return tiny.checkpoint(tmp_path_factory.mktemp("base"), vocab_size=8192, dtype="float32")


@pytest.fixture(scope="module")
def minilm_files():
    return jupyter_llm.download("minilm")


@pytest.fixture
def built(base, engine, tmp_path):
    """The weights' file of a model that has no recorded checksums."""
    folder = jupyter_llm.convert(base, tmp_path / "built", engine=engine, quant="f32")
    (folder / "conversion.json").unlink()
    return folder / WEIGHTS[engine]


@pytest.fixture
def hashed(monkeypatch):
    """Treats files of over 1 MB as large, and lists those that are read whole."""
    names, compute = [], hashes.compute_sha256

    def spy(file):
        names.extend([file.name] * (file.stat().st_size > hashes.SMALL_FILE))
        return compute(file)

    monkeypatch.setattr(hashes, "SMALL_FILE", 1_000_000)
    monkeypatch.setattr(hashes, "compute_sha256", spy)
    return names


def overwrite(file, content):
    """As `cp -p` does, from a file with the same mtime."""
    before = file.stat()
    with file.open("r+b") as stream:
        stream.write(content)
    os.utime(file, ns=(before.st_atime_ns, before.st_mtime_ns))


def flip(file):
    """Change one bit that no sample sees. A second call changes it back."""
    samples, content = hashes.hash_samples(file), bytearray(file.read_bytes())
    content[(len(content) // 256 * 200 + 4200) // 4 * 4] ^= 1
    overwrite(file, content)
    assert hashes.hash_samples(file) == samples


def is_stored(model, **more):
    return model.generate("Hi", temperature=0, max_tokens=2, cache=True, **more).stored


def is_restored(model, file):
    with warnings.catch_warnings(record=True) as notices:
        warnings.simplefilter("always", LLMWarning)
        assert model.restore(file).messages[0]["content"] == "Be brief."
    return not notices


def served(folder, monkeypatch, **options):
    """Whether a new load is given a stored answer, a stored vector and the saved state. It stores what is missing."""
    file, embedded, embed = folder.with_name("talk.llm"), [], stored_vectors.embed
    with jupyter_llm.load(folder, **options) as model, monkeypatch.context() as patch:
        patch.setattr(stored_vectors, "embed", lambda *given: embedded.append(given) or embed(*given))
        embed_column(model, ["Hi"], {}, cache=True)
        found = [is_stored(model), not embedded, file.exists() and is_restored(model, file)]
        if not file.exists():
            model.chat(system="Be brief.").save(file)
        return found


@contextlib.contextmanager
def keys_before_0_3(monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(WeightsKey, "bind", lambda _self, key: key)
        patch.setattr(WeightsKey, "inherits", False)
        patch.setattr(chat, "_pictures_keys", lambda *_: [None])
        yield


@pytest.mark.parametrize("keeps_mtime", [False, True])
def test_one_layer_norm_bias_of_a_checkpoint(minilm_files, tmp_path, keeps_mtime):
    file = shutil.copytree(minilm_files, tmp_path / "minilm") / "model.safetensors"
    tensors = load_file(file)
    file.write_bytes(save(tensors))
    with jupyter_llm.load(file.parent) as model:
        before, _ = embed_column(model, ["Green tea"], {}, cache=True)
    tensors["encoder.layer.5.output.LayerNorm.bias"] += 0.5
    overwrite(file, save(tensors)) if keeps_mtime else file.write_bytes(save(tensors))
    with jupyter_llm.load(file.parent) as model:
        after, _ = embed_column(model, ["Green tea"], {}, cache=True)
        np.testing.assert_allclose(after, model.embed(["Green tea"]), atol=1e-6)
    assert (before @ after.T).item() < 0.9


@pytest.mark.parametrize("is_from_the_release", [False, True])
def test_answers_vectors_and_state_go_only_to_their_own_weights(built, hashed, monkeypatch, is_from_the_release):
    with keys_before_0_3(monkeypatch) if is_from_the_release else contextlib.nullcontext():
        assert served(built.parent, monkeypatch) == [False] * 3
    assert served(built.parent, monkeypatch) == [True] * 3
    flip(built)
    assert served(built.parent, monkeypatch) == [False] * 3
    flip(built)
    assert served(built.parent, monkeypatch) == [True] * 3
    assert hashed == [built.name] * 3


def test_old_results_go_to_neither_of_two_conversions_with_the_same_samples(base, tmp_path, monkeypatch):
    folder = shutil.copytree(base, tmp_path / "base")
    with keys_before_0_3(monkeypatch), jupyter_llm.load(folder, quant="f32") as first:
        is_stored(first)
    flip(folder / "model.safetensors")
    with jupyter_llm.load(folder, quant="f32") as second:
        assert len({hashes.hash_samples(each.info.path / WEIGHTS["onnx"]) for each in (first, second)}) == 1
        assert not is_stored(second)


def test_a_conversion_of_the_release_is_used_until_its_checkpoint_changes(base, tmp_path, empty_home):
    folder = shutil.copytree(base, tmp_path / "base")
    listing = [(file.name, file.stat().st_size, file.stat().st_mtime_ns) for file in sorted(folder.iterdir())]
    digest = hashlib.sha256(ascii((str(folder.resolve()), listing)).encode()).hexdigest()
    old = jupyter_llm.convert(folder, empty_home / f"converted/local--{digest[:16]}/onnx-f32", quant="f32")
    for is_used in (True, False):
        with jupyter_llm.load(folder, quant="f32") as model:
            assert (model.info.path == old) == is_used
        flip(folder / "model.safetensors")


@pytest.mark.parametrize("kind", ["peft", "gguf"])
def test_a_changed_adapter(base, tmp_path, kind):
    down, up = (np.full(shape, 0.01, np.float32) for shape in ((4096, 96), (64, 4096)))
    (folder := tmp_path / "lora").mkdir()
    if kind == "peft":
        lora, file = folder, folder / "adapter_model.safetensors"
        save_file({f"{DOWN_PROJ}.lora_A.weight": down, f"{DOWN_PROJ}.lora_B.weight": up}, file)
        (folder / "adapter_config.json").write_text(json.dumps({"r": 4096, "lora_alpha": 8}))
    else:
        writer = gguf.GGUFWriter(lora := (file := folder / "lora.gguf"), "llama")
        writer.add_type("adapter")
        writer.add_string("adapter.type", "lora")
        writer.add_tensor("blk.1.ffn_down.weight.lora_a", down)
        writer.add_tensor("blk.1.ffn_down.weight.lora_b", up)
        tiny.write_gguf(writer)

    def loaded():
        with jupyter_llm.load(base, engine="llamacpp", quant="f32", lora=lora) as model:
            return model.info.path if kind == "peft" else fingerprint(model)

    before = loaded()
    assert loaded() == before
    flip(file)
    assert loaded() != before


def test_a_changed_projector(tmp_path):
    state_kinds.write("sliding", tmp_path / "tiny-F32.gguf", window=200)
    projectors.write("gemma3", file := tmp_path / "mmproj-F32.gguf")
    file.write_bytes(file.read_bytes() + bytes(4_000_000))  # So that there are gaps between its samples.
    picture = Image.new("RGB", (64, 64), "red")
    with jupyter_llm.load(tmp_path) as model:
        assert [is_stored(model, images=[picture]) for _ in range(2)] + [is_stored(model)] == [False, True, False]
        talk = model.chat(system="Be brief.", max_tokens=1)
        talk.send("Look", images=[picture])
        talk.save(tmp_path / "talk.llm")
        assert is_restored(model, tmp_path / "talk.llm")
        key = ship(model, SHARED_SPARK).key
    flip(file)
    with jupyter_llm.load(tmp_path) as model:
        assert (is_stored(model, images=[picture]), is_stored(model)) == (False, True)
        assert not is_restored(model, tmp_path / "talk.llm")
        assert ship(model, SHARED_SPARK).key != key


def test_external_weights_count_whatever_their_name(base, tmp_path):
    folder = jupyter_llm.convert(base, tmp_path / "built", quant="f32")
    graph = onnx.load(folder / "model.onnx")
    for name in ("model.onnx.data", "conversion.json"):
        (folder / name).unlink()
    onnx.save(graph, folder / "model.onnx", save_as_external_data=True, location="weights.bin")
    with jupyter_llm.load(folder) as model:
        key = ship(model, SHARED_SPARK).key
    flip(folder / "weights.bin")
    with jupyter_llm.load(folder) as model:
        assert ship(model, SHARED_SPARK).key != key


@pytest.mark.parametrize("changed", ["model", "draft model"])
def test_a_notebook_loads_a_changed_checkpoint_again(base, tmp_path, changed):
    small = shutil.copytree(base, tmp_path / "small")
    if changed == "model":
        source, options = str(small), {}
    else:
        large = tiny.checkpoint(tmp_path / "large", vocab_size=8192, num_hidden_layers=20)
        source, options = str(large), {"draft_model": str(small), "quant": "f32"}
    first = loading.load(source, None, options)
    assert loading.load(source, None, options) is first
    flip(small / "model.safetensors")
    assert loading.load(source, None, options) is not first
    loading.unload(source)


def test_a_load_hashes_nothing_and_a_conversion_is_not_hashed_again(built, base, engine, hashed):
    jupyter_llm.load(built.parent).close()
    assert hashed == []
    for _ in range(2):
        with jupyter_llm.load(base, engine=engine, quant="f32") as model:
            is_stored(model)
    assert hashed == ["model.safetensors", built.name]


def test_a_folder_of_symbolic_links_is_hashed_once(built, hashed, tmp_path):
    """ONNX Runtime is given hard links in their place, and making those changes each file's ctime."""
    (folder := tmp_path / "links").mkdir()
    for file in built.parent.iterdir():
        (folder / file.name).symlink_to(file)
    for expected in (False, True, True):
        with jupyter_llm.load(folder) as model:
            assert is_stored(model) == expected
    assert hashed == [built.name]


@pytest.mark.parametrize("is_hashed_first", [False, True])
def test_a_model_whose_file_changes_while_it_is_loaded_stores_nothing_for_others(built, hashed, is_hashed_first):
    with jupyter_llm.load(built.parent) as model:
        if is_hashed_first:
            fingerprint(model)
        flip(built)
        with pytest.warns(LLMWarning, match="changed since it was loaded"):
            is_stored(model)
    for _ in range(2):
        with jupyter_llm.load(built.parent) as model:
            assert not is_stored(model)
        flip(built)


def test_a_hash_is_not_remembered_within_a_coarse_clocks_step(tmp_path, hashed, monkeypatch):
    (file := tmp_path / "weights").write_bytes(bytes(2_000_000))
    stamp = paths.full_stamp(file)
    monkeypatch.setattr(hashes, "full_stamp", lambda _: stamp._replace(ctime=10**9))
    monkeypatch.setattr(hashes, "time", SimpleNamespace(time_ns=lambda: 10**9 + 5))
    before = hashes.sha256_of(file)
    flip(file)
    assert hashes.sha256_of(file) != before


def test_format_1_of_a_hash_opens(tmp_path, empty_home):
    (empty_home / "first-seen").mkdir(parents=True)
    for content, inherits in ((b"weights", True), (b"others", False)):
        (file := tmp_path / "weights").write_bytes(content)
        shutil.copy(FORMATS / "hash-1.json", empty_home / f"first-seen/{hashes.hash_samples(file)}.json")
        assert is_first_seen(hashes.WeightFile(file)) == inherits
