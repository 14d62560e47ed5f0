"""What becomes of a stored conversion when its converter is fixed."""

import json
import os
import shutil
import subprocess
import sys

import pytest

import jupyter_llm
from jupyter_llm import LLMWarning, ModelError
from jupyter_llm.common.paths import stamps
from jupyter_llm.store.convert.checkpoint import Checkpoint
from jupyter_llm.store.convert.versions import WRITER_VERSIONS
from jupyter_llm.store.sources import inventory
from support import tiny
from support.hub import files_in
from support.paths import FORMATS


@pytest.fixture(autouse=True)
def set_version(monkeypatch):
    """Every writer starts at version 1, whatever it has reached by now."""

    def set_version(version, *writers):
        for writer in writers or WRITER_VERSIONS:
            monkeypatch.setitem(WRITER_VERSIONS, writer, version)

    set_version(1)
    return set_version


@pytest.fixture
def served(hub, checkpoint):
    hub.repositories["acme/tiny"] = files_in(checkpoint)
    return hub


def loaded_from(source, **options):
    with jupyter_llm.load(source, **options) as model:
        path = model.info.path
    return path if path.is_dir() else path.parent


def converted_again(source, **options):
    with pytest.warns(LLMWarning, match="older converter, so it is converted again"):
        return loaded_from(source, **options)


def stored():
    return [each.what for each in inventory.stored_models()]


def let_days_pass(days, home):
    for path in home.rglob("*"):
        then = path.stat().st_mtime - days * 86400
        os.utime(path, (then, then))


def start_kernel(source):
    """A process that has loaded a conversion of version 1, and that uses it once it is sent a line."""
    code = (
        "import sys, jupyter_llm; from jupyter_llm.store.convert.versions import WRITER_VERSIONS\n"
        "WRITER_VERSIONS['onnx_writer'] = 1\n"
        "model = jupyter_llm.load(sys.argv[1]); print(flush=True); input()\n"
        "assert model.generate('Hi', max_tokens=1).finish_reason and (model.info.path / 'model.onnx.data').exists()"
    )
    process = subprocess.Popen([sys.executable, "-c", code, source], stdin=subprocess.PIPE, stdout=subprocess.PIPE)
    assert process.stdout.readline()
    return process


def end_kernel(process):
    process.communicate(b"\n")
    assert process.returncode == 0


def test_a_fixed_converter_reaches_a_stored_model_once(served, engine, set_version):
    old = loaded_from("acme/tiny", engine=engine)
    before = stamps(old)
    served.requests.clear()
    set_version(2)
    new = converted_again("acme/tiny", engine=engine)
    versions = [json.loads((folder / "conversion.json").read_text())["converter_version"] for folder in (old, new)]
    assert versions == [1, 2]
    assert loaded_from("acme/tiny", engine=engine) == new
    assert (stamps(old), served.requests) == (before, [])


def test_fixing_one_writer_leaves_the_others_conversions(checkpoint, empty_home, tmp_path, set_version):
    bert = tiny.bert(tmp_path / "bert")
    loads = {
        "onnx_writer": (checkpoint, "onnx"),
        "gguf_writer": (checkpoint, "llamacpp"),
        "bert_onnx": (bert, "onnx"),
        "bert_gguf": (bert, "llamacpp"),
    }
    folders = {writer: loaded_from(source, engine=engine) for writer, (source, engine) in loads.items()}
    for fixed, (source, engine) in loads.items():
        set_version(2, fixed)
        folders[fixed] = converted_again(source, engine=engine)
        assert {writer: loaded_from(each, engine=kind) for writer, (each, kind) in loads.items()} == folders


def install(fixture, name, checkpoint, engine, home):
    """The fixtures have the layout and the records; the weights are made here."""
    for layer in ("home-1", fixture):
        shutil.copytree(FORMATS / layer, home, dirs_exist_ok=True)
    (folder,) = home.glob(f"converted/*/{name}")
    made = jupyter_llm.convert(checkpoint, home / "made", engine=engine)
    return shutil.copytree(made, folder, ignore=shutil.ignore_patterns("conversion.json"), dirs_exist_ok=True)


def test_a_record_without_a_version_is_version_1(served, checkpoint, engine, empty_home, set_version):
    folder = install("home-1", f"{engine}-int8", checkpoint, engine, empty_home)
    before = stamps(folder)
    assert loaded_from("acme/tiny", engine=engine) == folder
    set_version(2)
    with pytest.warns(LLMWarning, match="Using .* older converter.*offline mode is on"):
        assert loaded_from("acme/tiny", engine=engine, offline=True) == folder
    assert (stamps(folder), served.requests) == (before, [])


@pytest.mark.parametrize("ours", [1, 2])
def test_our_version_or_a_newer_one_is_used_as_it_is(served, checkpoint, engine, empty_home, set_version, ours):
    folder = install("converter-2", f"{engine}-int8-v2", checkpoint, engine, empty_home)
    set_version(ours)
    assert (loaded_from("acme/tiny", engine=engine), served.requests) == (folder, [])


def test_deleted_weights_are_fetched_again_or_the_old_conversion_is_used(served, empty_home, set_version):
    old = loaded_from("acme/tiny")
    next(empty_home.rglob("model.safetensors")).unlink()
    files = served.repositories.pop("acme/tiny")
    set_version(2)
    with pytest.warns(LLMWarning, match="Using .* older converter.*no folder or Hub repository"):
        assert loaded_from("acme/tiny") == old
    served.repositories["acme/tiny"] = files
    assert converted_again("acme/tiny") != old


def test_a_full_disk_leaves_the_old_conversion_in_use(checkpoint, empty_home, set_version, monkeypatch):
    def fail(*_args):
        raise OSError(28, "No space left on device")

    old = loaded_from(checkpoint)
    set_version(2)
    monkeypatch.setattr(Checkpoint, "rows", fail)
    with pytest.warns(LLMWarning, match="older converter") as notices:
        assert loaded_from(checkpoint) == old
    assert "No space left" in str(notices[-1].message)


def test_a_newer_format_is_passed_over_and_deletes_nothing(checkpoint, empty_home, set_version):
    end_kernel(start_kernel(checkpoint))
    set_version(2)
    tiny.edit_json(converted_again(checkpoint) / "conversion.json", format=2)
    set_version(1)
    let_days_pass(99, empty_home)
    loaded_from(checkpoint, quant="f32")
    assert stored() == ["onnx-f32", "onnx-int8", "onnx-int8-v2"]
    assert loaded_from(checkpoint).name == "onnx-int8"


@pytest.mark.parametrize(
    ("change", "message"),
    [({"format": 2}, "Upgrade"), ({"converter_version": "2"}, "damaged"), ({"converter_version": 0}, "damaged")],
)
def test_a_record_that_cannot_be_read_is_an_error(checkpoint, empty_home, change, message):
    tiny.edit_json(loaded_from(checkpoint) / "conversion.json", **change)
    with pytest.raises(ModelError, match=message):
        jupyter_llm.load(checkpoint)


def test_an_old_conversion_stays_as_long_as_its_kernel_runs(checkpoint, empty_home, set_version, monkeypatch):
    monkeypatch.setattr("jupyter_llm.store.convert.versions.GRACE_DAYS", 0)
    with start_kernel(checkpoint) as kernel:
        set_version(2)
        converted_again(checkpoint)
        end_kernel(kernel)
    loaded_from(checkpoint, quant="f32")
    assert stored() == ["onnx-f32-v2", "onnx-int8-v2"]


def test_an_old_conversion_stays_two_weeks_for_kernels_that_cannot_be_seen(checkpoint, empty_home, set_version):
    end_kernel(start_kernel(checkpoint))
    let_days_pass(99, empty_home)
    set_version(2)
    converted_again(checkpoint)
    let_days_pass(13, empty_home)
    loaded_from(checkpoint)
    assert stored() == ["onnx-int8", "onnx-int8-v2"]
    let_days_pass(2, empty_home)
    loaded_from(checkpoint)
    assert stored() == ["onnx-int8-v2"]
