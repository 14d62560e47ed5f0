"""Downloads are kept between runs. Conversions last for one run, so that every run tests the converters."""

import gc
import importlib
import json
import os
import shutil
import signal
import sys
import tempfile
from pathlib import Path

import pytest
from hypothesis import settings

import jupyter_llm
from jupyter_llm.common import disk
from support import tiny
from support.hub import FakeHub

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=200)
settings.load_profile("seeded")
# A shell starts a background job with SIGINT ignored, and many tests send it.
signal.signal(signal.SIGINT, signal.default_int_handler)
# Containers often turn bytecode caching off. Each kernel and subprocess would then compile the package again.
os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
sys.dont_write_bytecode = False
# A test's JVM ends before the optimizing compiler has paid for itself.
os.environ.setdefault("JAVA_TOOL_OPTIONS", "-XX:TieredStopAtLevel=1 -XX:+UseSerialGC")
ENGINES = ("onnx", "llamacpp")
_CONVERSIONS = pytest.StashKey[str]()


def pytest_configure(config):
    """Each worker keeps to its own cores, as an engine's threads spin while they wait, and two engines would crawl."""
    worker = getattr(config, "workerinput", None)
    if worker and hasattr(os, "sched_setaffinity"):
        cores, number = sorted(os.sched_getaffinity(0)), int(worker["workerid"].removeprefix("gw"))
        os.sched_setaffinity(0, cores[number :: worker["workercount"]] or cores)
    elif config.getoption("numprocesses", None):
        os.environ["OPENBLAS_NUM_THREADS"] = "1"  # A worker imports NumPy before it gets here.


@pytest.hookimpl(optionalhook=True)
def pytest_configure_node(node):
    """Gives all workers one folder for conversions, which goes when the run ends."""
    if _CONVERSIONS not in node.config.stash:
        node.config.stash[_CONVERSIONS] = folder = tempfile.mkdtemp(prefix="jupyter-llm-conversions-")
        node.config.add_cleanup(lambda: shutil.rmtree(folder))
    node.workerinput["conversions"] = node.config.stash[_CONVERSIONS]


@pytest.fixture(scope="session", autouse=True)
def home(request, tmp_path_factory):
    """Each worker has its own answers and presets."""
    shared = {"hub": disk.home() / "hub"}
    if os.environ.get("CHECK_MODEL"):  # The user's own conversion is the one to check.
        shared["converted"] = disk.home() / "converted"
    elif worker := getattr(request.config, "workerinput", None):
        shared |= {name: Path(worker["conversions"], name) for name in ("converted", "checked")}
    folder = tmp_path_factory.mktemp("home")
    for name, target in shared.items():
        target.mkdir(parents=True, exist_ok=True)
        (folder / name).symlink_to(target)
    os.environ["JUPYTER_LLM_HOME"] = str(folder)
    yield folder
    shutil.rmtree(folder)


@pytest.fixture(scope="module", autouse=True)
def _quick_collections():
    """Hides what earlier files imported from the garbage collector, which would take most of a second for each pass."""
    gc.collect()
    gc.freeze()


@pytest.fixture
def empty_home(tmp_path, monkeypatch):
    folder = tmp_path / "the model home é"
    monkeypatch.setenv("JUPYTER_LLM_HOME", str(folder))
    return folder


@pytest.fixture(scope="session", params=ENGINES)
def engine(request):
    return request.param


@pytest.fixture(scope="session")
def exact(engine):
    """SmolLM2-135M in float32, where answers do not depend on how they are computed."""
    with jupyter_llm.load("smollm2-135m", engine=engine, quant="f32", n_ctx=2048) as model:
        yield model


@pytest.fixture(scope="session")
def model(engine):
    """SmolLM2-135M as a user gets it."""
    with jupyter_llm.load("smollm2-135m", engine=engine) as model:
        yield model


@pytest.fixture(scope="session")
def minilm(engine):
    with jupyter_llm.load("minilm", engine=engine) as model:
        yield model


@pytest.fixture(scope="session")
def embedder():
    """MiniLM on the default engine, for what is written once above both."""
    with jupyter_llm.load("minilm") as model:
        yield model


@pytest.fixture(scope="module")
def reader():
    with jupyter_llm.load("roberta-qa") as model:
        yield model


@pytest.fixture(scope="session")
def reference():
    return json.loads((Path(__file__).parent / "reference/smollm2-135m.json").read_text(encoding="utf-8"))["cases"]


@pytest.fixture(scope="session")
def checkpoint(tmp_path_factory):
    """A tiny llama with random weights. Copy it before changing it."""
    return tiny.checkpoint(tmp_path_factory.mktemp("tiny"))


@pytest.fixture(params=["pandas", "polars"])
def frame(request):
    """Each library's DataFrame class."""
    return importlib.import_module(request.param).DataFrame


@pytest.fixture
def hub(empty_home, monkeypatch):
    with FakeHub() as server:
        monkeypatch.setenv("HF_ENDPOINT", server.url)
        yield server


_QUICK_FOLDERS = {
    "commands",
    "common",
    "decoding",
    "extraction",
    "labelling",
    "pictures",
    "prompts",
    "queries",
    "readers",
    "redaction",
    "runtime",
    "schemas",
    "statistics",
    "templating",
}
_QUICK_FILES = {
    "test_conversation.py",
    "test_registry.py",
    "test_prefill.py",
    "test_merging.py",
    "test_rows.py",
    "test_inputs.py",
    "test_table_options.py",
    "test_markdown.py",
    "test_docs.py",
    "test_protocol.py",
}
_SLOW_FILES = {"test_embedding.py"}
_SLOW_FIXTURES = {"engine", "embedder", "reader", "reranker", "tagger", "kernel", "notebook"}


@pytest.hookimpl(wrapper=True)
def pytest_collection_modifyitems(config, items):
    for item in items:
        is_light = item.path.parent.name in _QUICK_FOLDERS or item.path.name in _QUICK_FILES
        is_slow = item.path.name in _SLOW_FILES or _SLOW_FIXTURES & set(item.fixturenames)
        if is_light and not is_slow:
            item.add_marker(pytest.mark.quick)
    yield
    if hasattr(config, "workerinput"):  # The quick files go last, so that no worker ends alone on a long one.
        slow = {item.path for item in items if not item.get_closest_marker("quick")}
        items.sort(key=lambda item: (item.path not in slow, item.path))
