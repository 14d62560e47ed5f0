"""What is installed, what works, and the command that fixes what does not."""

import os
import platform
from collections.abc import Iterator
from importlib import import_module, metadata

from jupyter_llm.common import disk, machine
from jupyter_llm.common.extras import command_that_adds, pip_install
from jupyter_llm.common.reporting import counted, format_bytes
from jupyter_llm.engines import hardware
from jupyter_llm.engines.onnx import packages
from jupyter_llm.engines.registry import backend
from jupyter_llm.errors import LLMError, one_line

OK, NOTE, PROBLEM = "ok", "note", "PROBLEM"
Finding = tuple[str, str, str]


def findings(version: str) -> Iterator[Finding]:
    yield OK, "jupyter-llm", f"{version}, on Python {platform.python_version()} and {platform.system()}"
    memory = format_bytes(machine.available_memory())
    yield OK, "machine", f"{counted(machine.usable_cores(), 'core')} ({machine.cpu_features()}), {memory} free"
    home = disk.home()
    if os.access(next(folder for folder in (home, *home.parents) if folder.exists()), os.W_OK):
        yield OK, "home", str(home)
    else:
        yield PROBLEM, "home", f"{home} cannot be written. Set JUPYTER_LLM_HOME to another folder."
    # Before the import, which can succeed on a mix of two packages' files.
    clash = packages.clash()
    yield (PROBLEM, "onnx packages", clash) if clash else (OK, "onnx packages", _versions(*packages.NAMES))
    for engine in ("onnx", "llamacpp"):
        yield from _engine(engine)
    yield _extension()
    lab = _versions("jupyterlab")
    yield (OK, "JupyterLab", lab) if lab else (NOTE, "JupyterLab", f"not installed. Run: {command_that_adds('lab')}")


def _engine(name: str) -> Iterator[Finding]:
    try:
        chosen = backend(name)
    except LLMError as error:
        optional = name == "llamacpp" and isinstance(error.__cause__, ImportError)
        yield NOTE if optional else PROBLEM, name, str(error)
        return
    try:
        gpus = chosen.gpus()
    except (OSError, RuntimeError) as error:
        yield PROBLEM, name, f"cannot look for a GPU ({one_line(error)}). Check the GPU's driver."
        return
    yield OK, name, f"runs on {', '.join([*gpus, 'cpu'])}"
    if hardware.has_nvidia_gpu() and "cuda" not in gpus:
        yield NOTE, name, f"does not use this machine's NVIDIA GPU. Run: {chosen.how_to_get('cuda')}"
    if name == "onnx" and _versions(packages.GENAI["cuda"]) and not hardware.has_nvidia_gpu():
        yield NOTE, name, "has its CUDA package, but no NVIDIA GPU answers. Check `nvidia-smi`."


def _extension() -> Finding:
    try:
        import_module("jupyter_llm.notebook.extension")
    except ImportError as error:
        return PROBLEM, "extension", f"does not import ({error}). Run: {pip_install('--upgrade', 'ipython')}"
    return OK, "extension", f"%load_ext jupyter_llm imports, with {_versions('ipython', 'ipykernel')}"


def _versions(*names: str) -> str:
    return ", ".join(f"{name} {found.version}" for name in names for found in [*metadata.distributions(name=name)][:1])
