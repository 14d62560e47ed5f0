"""Downloads, against a loopback server."""

import errno
import hashlib
import os
import shutil
import signal
import subprocess
import sys
from contextlib import contextmanager

import pytest

import jupyter_llm
from jupyter_llm import LLMWarning, ModelError
from jupyter_llm.common.reporting import Reporter, reporting_to
from support.hub import COMMIT, files_in

EXTRAS = {"README.md": b"Hello", "pytorch_model.bin": b"PK", "onnx/model.onnx": b"x", "modeling.py": b"raise"}


@pytest.fixture
def served(hub, checkpoint):
    hub.repositories["acme/tiny"] = files_in(checkpoint) | EXTRAS
    return hub


@contextmanager
def loading_elsewhere():
    code = "import jupyter_llm; jupyter_llm.load('acme/tiny').generate('Hi', max_tokens=2)"
    with subprocess.Popen([sys.executable, "-c", code], stderr=subprocess.DEVNULL) as process:
        try:
            yield process
        finally:
            process.kill()


def test_only_the_needed_files_are_fetched_under_one_bar(served, checkpoint):
    bars = []

    class Recorder(Reporter):
        @contextmanager
        def progress(self, label, total, unit):
            amounts = []
            yield amounts.append
            bars.append((label, total, sum(amounts)))

    with reporting_to(Recorder()):
        jupyter_llm.load("acme/tiny").close()
    assert sorted(served.downloads) == sorted(files_in(checkpoint))
    assert [label for label, _, _ in bars] == ["Downloading acme/tiny", "Converting to ONNX int8"]
    assert all(total == done for _, total, done in bars)
    assert not any("torch" in agent or "agent/" in agent for agent in served.agents)


def test_a_model_on_disk_needs_no_request(served, empty_home):
    jupyter_llm.load("acme/tiny").close()
    served.requests.clear()
    jupyter_llm.load("acme/tiny", engine="llamacpp").close()
    next(empty_home.rglob("model.safetensors")).unlink()
    jupyter_llm.load("acme/tiny").close()
    jupyter_llm.load("acme/tiny", offline=True).close()
    assert served.requests == []


def test_offline_never_asks(served):
    with pytest.raises(ModelError, match="offline mode is on"):
        jupyter_llm.load("acme/tiny", offline=True)
    assert served.requests == []


def test_an_unsupported_architecture_is_refused_before_its_weights(served):
    served.repositories["acme/tiny"]["config.json"] = b'{"model_type": "mamba"}'
    with pytest.raises(ModelError, match="GGUF"):
        jupyter_llm.load("acme/tiny")
    assert served.downloads == ["config.json"]


def test_gated_and_misspelt_repositories_say_which(served):
    served.gated.add("acme/tiny")
    with pytest.raises(ModelError, match=r"acme/tiny is gated.*hf auth login"):
        jupyter_llm.load("acme/tiny")
    with pytest.raises(ModelError, match=r"no folder or Hub repository.*mean HuggingFaceTB/SmolLM2-135M-Instruct"):
        jupyter_llm.load("HuggingFaceTB/SmolLM2-135M-Instrct")


def test_a_mirror_that_announces_a_commit_it_lacks_gives_the_one_it_holds(served):
    served.announced = "f" * 40
    with jupyter_llm.load("acme/tiny") as model:
        assert model.info.revision == COMMIT


def test_no_network_is_a_clear_error(served):
    served.shutdown()
    served.server_close()
    with pytest.raises(ModelError, match=r"Cannot fetch acme/tiny.*Check the network"):
        jupyter_llm.load("acme/tiny")


@pytest.mark.parametrize("name", ["../out.gguf", "/out.gguf", "a/../../out.gguf", "..\\out.gguf", "C:out.gguf"])
def test_a_file_name_cannot_leave_the_folder(hub, name):
    hub.repositories["acme/odd"] = {name: b"GGUF"}
    with pytest.raises(ModelError, match="outside its own folder"):
        jupyter_llm.load("acme/odd")


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGKILL])
def test_half_a_download_is_never_taken_for_a_model(served, empty_home, stop):
    served.stall_on = "model.safetensors"
    with loading_elsewhere() as process:
        assert served.stalled.wait(60)
        process.send_signal(stop)
        assert process.wait(20) == -stop
    assert not list(empty_home.rglob("model.safetensors"))
    served.resume.set()
    jupyter_llm.load("acme/tiny").close()
    assert not list(empty_home.rglob("*.incomplete"))


def test_a_full_disk_is_an_error_and_the_next_run_recovers(served):
    limit = "import resource; resource.setrlimit(resource.RLIMIT_FSIZE, (100_000, 100_000))"
    code = f"{limit}; import jupyter_llm; jupyter_llm.load('acme/tiny')"
    failed = subprocess.run([sys.executable, "-B", "-c", code], capture_output=True, text=True)
    assert "ModelError: Cannot write in" in failed.stderr.splitlines()[-1]
    assert jupyter_llm.load("acme/tiny").generate("Hi", max_tokens=1).finish_reason


def test_a_file_that_was_cut_short_is_fetched_again(served, empty_home):
    jupyter_llm.load("acme/tiny").close()
    next(empty_home.rglob("model.safetensors")).write_bytes(b"cut")
    jupyter_llm.load("acme/tiny", quant="f32").close()
    assert served.downloads.count("model.safetensors") == 2


def test_two_processes_share_one_download(served):
    class ResumeOnceWaiting(Reporter):
        def progress(self, label, total, unit):
            assert served.resume.is_set() or label.startswith("Waiting for another process")
            served.resume.set()
            return super().progress(label, total, unit)

    served.stall_on = "model.safetensors"
    with loading_elsewhere() as process:
        assert served.stalled.wait(60)
        with reporting_to(ResumeOnceWaiting()):
            jupyter_llm.load("acme/tiny").close()
        assert process.wait(60) == 0
    assert served.downloads.count("model.safetensors") == 1


def test_a_folder_with_no_links_works(served, engine, monkeypatch):
    def unsupported(*_args, **_options):
        raise OSError(errno.ENOTSUP, "Not supported")

    for name in ("os.symlink", "os.link"):
        monkeypatch.setattr(name, unsupported)
    with jupyter_llm.load("acme/tiny", engine=engine) as model:
        assert model.generate("Hi", max_tokens=1).finish_reason


@pytest.mark.parametrize("name", ["../out.gguf", "a/../../out.gguf", "{folder}/out.gguf"])
def test_a_file_name_cannot_leave_the_users_folder(hub, tmp_path, name):
    hub.repositories["acme/odd"] = {name.format(folder=tmp_path): b"GGUF"}
    with pytest.raises(ModelError, match="outside its own folder"):
        jupyter_llm.download("acme/odd", tmp_path / "models")
    assert (hub.downloads, list(tmp_path.rglob("out.gguf"))) == ([], [])


@pytest.mark.parametrize("code", ["ENOSYS", "ENOLCK", "ENOTSUP"])
def test_a_home_with_no_locks_is_downloaded_to(served, empty_home, engine, code, monkeypatch):
    fcntl = pytest.importorskip("fcntl")
    flock = fcntl.flock

    def only_elsewhere(descriptor, operation):
        if any(os.path.samestat(os.fstat(descriptor), file.stat()) for file in empty_home.rglob("*")):
            raise OSError(getattr(errno, code), "Not supported")
        flock(descriptor, operation)

    monkeypatch.setattr(fcntl, "flock", only_elsewhere)
    with jupyter_llm.load("acme/tiny", engine=engine) as model:
        assert model.generate("Hi", max_tokens=1).finish_reason


def test_cancel_stops_a_file_that_the_hub_offers_through_xet(hub, empty_home, monkeypatch):
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_DISABLE_XET", False)
    monkeypatch.setattr("huggingface_hub.constants.DOWNLOAD_CHUNK_SIZE", 1000)
    hub.repositories["acme/big"], hub.offers_xet, hub.stall_on = {"a.gguf": bytes(100_000)}, True, "a.gguf"
    amounts = []

    def cancel(amount):
        amounts.append(amount)
        raise KeyboardInterrupt

    class Cancelling(Reporter):
        @contextmanager
        def progress(self, label, total, unit):
            yield cancel

    with reporting_to(Cancelling()), pytest.raises(KeyboardInterrupt):
        jupyter_llm.download("acme/big")
    assert (amounts, list(empty_home.rglob("a.gguf"))) == ([1000], [])
    assert not any("xet" in path for path in hub.requests)


def test_a_file_too_large_for_plain_http_still_arrives_with_a_notice(hub, monkeypatch):
    monkeypatch.setattr("huggingface_hub.constants.MAX_HTTP_DOWNLOAD_SIZE", 3)
    # This server has no Xet, so the client's last step is replaced.
    monkeypatch.setattr("huggingface_hub.file_download.http_get", lambda _url, file, **_: file.write(b"GGUF"))
    hub.repositories["acme/big"] = {"a.gguf": b"GGUF"}
    with pytest.warns(LLMWarning, match="only through Xet"):
        file = jupyter_llm.download("acme/big")
    assert (file.read_bytes(), [each for each in file.parent.iterdir() if each.is_dir()]) == (b"GGUF", [])


def test_every_request_carries_the_users_token(served, monkeypatch):
    monkeypatch.setenv("HF_TOKEN", "hf_made_up")
    jupyter_llm.download("acme/tiny")
    assert served.authorizations == {"Bearer hf_made_up"}


@pytest.fixture
def cached(checkpoint, tmp_path, monkeypatch):
    """Fills a cache as the Hub's client lays it out, and gives the snapshot's folder."""
    monkeypatch.setenv("HF_HUB_CACHE", str(tmp_path / "cache"))
    root = tmp_path / "cache/models--acme--tiny"

    def fill(commit):
        for folder in ("blobs", "refs", f"snapshots/{commit}"):
            (root / folder).mkdir(parents=True)
        (root / "refs/main").write_text(commit)
        for name, data in files_in(checkpoint).items():
            blob = root / "blobs" / hashlib.sha256(data).hexdigest()
            blob.write_bytes(data)
            (root / "snapshots" / commit / name).symlink_to(f"../../blobs/{blob.name}")
        return root / "snapshots" / commit

    return fill


def test_a_model_in_hugging_faces_cache_is_neither_fetched_nor_stored_again(served, cached):
    snapshot = cached(COMMIT)
    folder = jupyter_llm.download("acme/tiny")
    assert served.downloads == []
    assert (folder / "model.safetensors").samefile(snapshot / "model.safetensors")
    assert not (folder / "config.json").samefile(snapshot / "config.json")
    shutil.rmtree(snapshot.parents[1])
    assert jupyter_llm.load("acme/tiny", offline=True).generate("Hi", max_tokens=1).finish_reason


@pytest.mark.parametrize("has_changed", [False, True])
def test_an_earlier_commits_weights_serve_only_if_they_are_the_same(served, cached, has_changed):
    cached("a" * 40)
    files = served.repositories["acme/tiny"]
    if has_changed:
        files["model.safetensors"] = files["model.safetensors"][:-4] + b"four"
    assert (jupyter_llm.download("acme/tiny") / "model.safetensors").read_bytes() == files["model.safetensors"]
    assert ("model.safetensors" in served.downloads) == has_changed


def test_a_damaged_file_in_the_cache_is_passed_over_and_left_alone(served, cached):
    weights = cached(COMMIT) / "model.safetensors"
    weights.write_bytes(b"cut")
    jupyter_llm.download("acme/tiny")
    assert (served.downloads, weights.read_bytes()) == (["model.safetensors"], b"cut")


def test_a_cache_on_another_disk_is_copied_from(served, cached, checkpoint, monkeypatch):
    def across_disks(*_args, **_options):
        raise OSError(errno.EXDEV, "Invalid cross-device link")

    cached(COMMIT)
    monkeypatch.setattr("os.link", across_disks)
    assert files_in(jupyter_llm.download("acme/tiny")).items() >= files_in(checkpoint).items()
    assert served.downloads == []


def test_offline_loads_what_only_hugging_faces_cache_has(served, cached, engine, empty_home):
    cached(COMMIT)
    with pytest.warns(LLMWarning, match="Offline, so using those files"):
        model = jupyter_llm.load("acme/tiny", offline=True, engine=engine)
    assert (model.info.revision, served.requests) == (COMMIT, [])
    # The cache may hold only some files, so neither its listing nor this conversion stands for the commit's.
    assert not (empty_home / "hub").exists()
    assert jupyter_llm.load("acme/tiny", engine=engine).info.path != model.info.path


def test_two_names_for_one_commit_share_the_weights(served):
    main, tag = (jupyter_llm.download("acme/tiny", revision=name) / "model.safetensors" for name in ("main", "v1"))
    assert (main.samefile(tag), served.downloads.count("model.safetensors")) == (True, 1)


def test_a_download_is_copied_to_a_folder_offline_which_loads_on_another_machine(served, tmp_path, monkeypatch):
    at_home = jupyter_llm.download("acme/tiny")
    served.requests.clear()
    folder = jupyter_llm.download("acme/tiny", tmp_path / "stick", offline=True)
    assert not (folder / "model.safetensors").samefile(at_home / "model.safetensors")
    there = folder.rename(tmp_path / "there")
    monkeypatch.setenv("JUPYTER_LLM_HOME", str(tmp_path / "another home"))
    assert jupyter_llm.download("acme/tiny", there, offline=True) == there
    for source, options in ((there, {}), ("acme/tiny", {"dir": there, "offline": True})):
        assert jupyter_llm.load(source, **options).generate("Hi", max_tokens=1).finish_reason
    assert served.requests == []


def test_offline_names_the_file_that_is_missing(served):
    (jupyter_llm.download("acme/tiny") / "tokenizer.json").unlink()
    with pytest.raises(ModelError, match=r"acme/tiny's tokenizer\.json is not on this disk"):
        jupyter_llm.download("acme/tiny", offline=True)


@pytest.mark.parametrize(("out", "engine"), [("built", "onnx"), ("built", "llamacpp"), ("built.gguf", "llamacpp")])
def test_a_converted_model_knows_its_sources_commit(served, tmp_path, out, engine):
    with jupyter_llm.load(jupyter_llm.convert("acme/tiny", tmp_path / out, engine=engine)) as model:
        assert model.info.revision == COMMIT
        assert "revision" not in model.info.load_options  # It would not go with a path.
