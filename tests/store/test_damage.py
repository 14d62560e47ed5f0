"""Converted files that have changed on disk."""

import json
import os
import shutil

import numpy as np
import pytest

import jupyter_llm
from jupyter_llm import LLMWarning, ModelError, SettingError
from jupyter_llm.common import disk, hashes
from jupyter_llm.common.paths import stamps
from jupyter_llm.notebook.session import loading
from jupyter_llm.store.convert import damage, record
from jupyter_llm.store.convert.versions import WRITER_VERSIONS
from support import tiny
from support.hub import files_in
from support.paths import FORMATS

pytestmark = pytest.mark.usefixtures("empty_home")
WEIGHTS = {"onnx": "model.onnx.data", "llamacpp": "model.gguf"}


def load(source, **options):
    """The model's folder, and something that all its layers decide."""
    with jupyter_llm.load(source, **options) as model:
        path = model.info.path
        return (path if path.is_dir() else path.parent), model.logits("Hi").tolist()


def zero(file, start=None, length=8192, keep_time=False):
    before = file.stat()
    with file.open("r+b") as stream:
        stream.seek(before.st_size * 3 // 4 if start is None else start)
        stream.write(bytes(length))
    os.utime(file, ns=(before.st_atime_ns, before.st_mtime_ns + (0 if keep_time else 10**9)))


def cut(file):
    os.truncate(file, file.stat().st_size // 2)


def as_the_first_release_left_it(folder):
    content = json.loads((folder / record.NAME).read_text())
    content.pop("files", None)
    (folder / record.NAME).write_text(json.dumps(content))


def test_any_damaged_file_is_converted_again_once(checkpoint, engine):
    folder, _ = expected = load(checkpoint, engine=engine)
    harms = [(zero, WEIGHTS[engine]), (os.unlink, WEIGHTS[engine]), (os.unlink, record.NAME)]
    for harm, name in [*harms, *((cut, file.name) for file in folder.iterdir())]:
        harm(folder / name)
        with pytest.warns(LLMWarning, match=f"damaged: {name}.*converted again"):
            assert load(checkpoint, engine=engine) == expected
    assert load(checkpoint, engine=engine, verify=True) == expected


def test_a_conversion_with_no_checksums_is_kept_unless_it_is_cut_short(checkpoint, engine):
    folder, _ = expected = load(checkpoint, engine=engine)
    as_the_first_release_left_it(folder)
    before = stamps(folder)
    assert load(checkpoint, engine=engine) == expected
    with pytest.warns(LLMWarning, match="no checksums"):
        load(checkpoint, engine=engine, verify=True)
    assert stamps(folder) == before
    for file in [*folder.glob("model.*"), *folder.glob("tokenizer.json")]:
        as_the_first_release_left_it(folder)
        cut(file)
        with pytest.warns(LLMWarning, match="cut short.*converted again"):
            assert load(checkpoint, engine=engine) == expected


def test_a_damaged_older_conversion_is_never_the_fallback(hub, checkpoint, empty_home, monkeypatch):
    hub.repositories["acme/tiny"] = files_in(checkpoint)
    folder, logits = load("acme/tiny")
    zero(folder / "model.onnx.data")
    next(empty_home.rglob("model.safetensors")).unlink()
    monkeypatch.setitem(WRITER_VERSIONS, "onnx_writer", WRITER_VERSIONS["onnx_writer"] + 1)
    with pytest.raises(ModelError, match=r"damaged.*cannot be converted again.*offline"):
        load("acme/tiny", offline=True)
    with pytest.warns(LLMWarning, match="damaged.*converted again"):
        assert load("acme/tiny")[1] == logits


def test_a_users_own_conversion_is_refused_and_never_replaced(checkpoint, engine, tmp_path):
    folder = jupyter_llm.convert(checkpoint, tmp_path / "out", engine=engine)
    load(folder, verify=True)
    zero(folder / WEIGHTS[engine])
    before = stamps(folder)
    for source in (folder, *folder.glob("*.gguf")):
        with pytest.raises(ModelError, match=f"{WEIGHTS[engine]} does not match.*convert again"):
            load(source)
    assert stamps(folder) == before
    (folder / record.NAME).unlink()
    with pytest.warns(LLMWarning, match="--verify compared nothing"):
        load(folder, verify=True)


def test_a_users_edit_matters_only_to_verify(checkpoint, tmp_path):
    folder = jupyter_llm.convert(checkpoint, tmp_path / "out")
    tiny.edit_json(folder / "genai_config.json", search={"top_k": 3})
    load(folder)
    with pytest.raises(ModelError, match=r"genai_config\.json"):
        load(folder, verify=True)
    with pytest.raises(SettingError, match="Leave one out"):
        load(folder, verify=True, vocab_only=True)


@pytest.mark.parametrize("quant", ["f32", "f16", "int8"])
def test_a_converted_folder_loads_at_its_own_precision_whatever_its_name(checkpoint, engine, tmp_path, quant):
    folder = jupyter_llm.convert(checkpoint, tmp_path / "not-int4", engine=engine, quant=quant)
    load(folder, quant=quant)
    with pytest.raises(SettingError, match="int4"):
        load(folder, quant="int4")


@pytest.fixture
def large(tmp_path, monkeypatch):
    """A recorded file that is only sampled, and the list of the files that are read whole from now on."""
    monkeypatch.setattr(hashes, "SMALL_FILE", 1000)
    file, read, sha256_of = tmp_path / "large/model.gguf", [], hashes.compute_sha256
    file.parent.mkdir()
    file.write_bytes(np.random.default_rng(0).bytes(256 * 16384))
    record.write(file.parent, "acme/tiny", None, "llamacpp", "int8", 1)
    damage.trust(file.parent)
    monkeypatch.setattr(hashes, "compute_sha256", lambda each: read.append(each) or sha256_of(each))
    return file, read


def fault(file, verify=False):
    return damage.fault_in(file.parent, "llamacpp", verify)


def test_a_large_file_is_read_whole_only_once_after_it_is_touched(large):
    file, read = large
    assert (fault(file), read) == (None, [])
    zero(file, length=0)
    assert (fault(file), fault(file), read) == (None, None, [file])
    zero(file, start=5000, length=16)
    assert "checksum" in fault(file)


def test_samples_notice_a_stretch_that_left_the_time_alone(large):
    file, read = large
    zero(file, start=5000, length=16384, keep_time=True)
    assert "checksum" in fault(file)
    assert read == []


def test_verify_notices_what_lies_between_the_samples_and_so_do_later_loads(large):
    file, _ = large
    zero(file, start=5000, length=16, keep_time=True)
    assert fault(file) is None
    assert "checksum" in fault(file, verify=True)
    assert "checksum" in fault(file)


def test_a_home_that_keeps_no_marks_does_not_have_every_load_read_everything(large):
    file, read = large
    shutil.rmtree(disk.home() / "checked")
    (disk.home() / "checked").touch()
    assert (fault(file), read) == (None, [])


def test_stored_checksums_still_match(tmp_path, monkeypatch):
    monkeypatch.setattr(hashes, "SMALL_FILE", 0)
    folder = shutil.copytree(FORMATS / "checksums-1", tmp_path / "copy")
    file = folder / "model.gguf"
    file.write_bytes(bytes(range(251)) * 10_000)
    assert fault(file, verify=True) is None
    zero(file)
    assert "checksum" in fault(file)


def test_verify_reads_the_files_of_a_model_that_a_notebook_already_has(checkpoint, tmp_path):
    folder = str(jupyter_llm.convert(checkpoint, tmp_path / "converted"))
    first = loading.load(folder, None, {"verify": True})
    assert loading.load(folder, None, {"verify": True}) is not first
    loading.unload(folder)
