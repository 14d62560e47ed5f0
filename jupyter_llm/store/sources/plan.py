"""From a source to files that an engine can open, fetching and converting as needed."""

import dataclasses
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from typing import Protocol

from jupyter_llm.common.reporting import reporter
from jupyter_llm.errors import ModelError, SettingError
from jupyter_llm.settings.declared import LoadOptions
from jupyter_llm.store.convert import damage
from jupyter_llm.store.convert.architecture import FAMILIES, only_engine, read_architecture
from jupyter_llm.store.convert.bert import ENCODER_FAMILIES
from jupyter_llm.store.convert.conversion import Conversion
from jupyter_llm.store.formats.adapters import adapter_of
from jupyter_llm.store.formats.filetypes import check_is_gguf
from jupyter_llm.store.formats.tokenizer_files import TOKENIZER_FILES
from jupyter_llm.store.repos import encoders, selection
from jupyter_llm.store.repos.hub import HubRepository
from jupyter_llm.store.repos.projectors import choose_projector
from jupyter_llm.store.repos.repository import LocalFolder, Repository
from jupyter_llm.store.sources.names import read_source

_PICKLES = (".bin", ".pt", ".pth", ".ckpt")
_ENGINE_OF_ADAPTER = {"gguf": "llamacpp", "onnx": "onnx"}


class Runtimes(Protocol):
    def device_for(self, engine: str) -> str:
        """The device that this engine will use. It raises if the engine is missing or cannot honour an option."""

    def default_engine(self) -> str:
        """For a checkpoint, which either can run."""

    def quantize(self, source: Path, target: Path, gguf_type: str) -> None: ...


@dataclass(frozen=True)
class Plan:
    """Which files make the model, decided from a listing alone."""

    engine: str
    options: LoadOptions
    """With the device settled."""
    repository: Repository
    files: list[str]
    entry: str
    """What the engine opens: a GGUF file or a folder, within the repository."""
    is_checkpoint: bool = False

    @property
    def variant(self) -> str | None:
        """What was chosen, where there was a choice to make."""
        return self.entry if self.files and self.entry != "." else None

    def download(self) -> Path:
        return self.repository.fetch(self.files) / self.entry

    def projector(self, model: Path) -> Callable[[], Path] | None:
        """How to get the `mmproj` file of the prepared model, if it has one. Most users never need it."""
        if self.engine != "llamacpp" or model.is_dir():
            return None
        if self.files and not self.is_checkpoint:
            holder, name = self.repository, choose_projector(self.repository.files, self.entry)
        else:  # The folder may be a user's whole home, so no subfolder is listed.
            beside = {file.name: file.stat().st_size for file in model.parent.glob("[!.]*.gguf") if file.is_file()}
            holder, name = LocalFolder(model.parent), choose_projector(beside, model.name)
        return (lambda: holder.fetch([name]) / name) if name else None

    def conversion(self, runtimes: Runtimes) -> Conversion:
        return Conversion(self.repository, self.engine, self.options, runtimes.quantize)

    def prepare(self, runtimes: Runtimes) -> tuple[Path, str | None]:
        """The path to open, and its precision if we made it."""
        if self.options.vocab_only:
            if self.options.verify:
                raise SettingError("--verify reads the weights, and --vocab-only loads none. Leave one out.")
            return self.download(), None
        if not self.is_checkpoint:
            path = self.download()
            damage.check_users_copy(path, self.options.verify)
            return path, None
        conversion = self.conversion(runtimes)
        if self.options.dir is not None:  # The folder must be whole even if the conversion is already made.
            self.download()
        return conversion.cached(self.options.verify), conversion.precision


def make_plan(text: str, options: LoadOptions, runtimes: Runtimes) -> Plan:
    source = read_source(text, options)
    options, path, adapter = source.options, source.path, adapter_of(options)
    if path is not None and not path.is_dir():
        plan = _single_file(path, options, runtimes)
    else:
        # Only a model with a repository for each device needs the device this early.
        device = runtimes.device_for("onnx") if "{device}" in source.repository else ""
        repository = (
            LocalFolder(path) if path else HubRepository(source.repository.replace("{device}", device), options)
        )
        plan = _choose(repository, options, runtimes)
    if adapter and not (
        plan.is_checkpoint if adapter.kind == "peft" else _ENGINE_OF_ADAPTER[adapter.kind] == plan.engine
    ):
        raise SettingError(
            f"{adapter.path.name} does not go with this model. A GGUF adapter needs llamacpp, an .onnx_adapter "
            "needs onnx, and a PEFT folder needs a safetensors checkpoint to be merged into."
        )
    if options.vocab_only and (plan.engine == "onnx" or plan.is_checkpoint):
        small = (*TOKENIZER_FILES, "config.json", "genai_config.json")
        files = [name for name in plan.files if PurePosixPath(name).name in small]
        return dataclasses.replace(plan, files=files, entry="." if plan.entry.endswith(".onnx") else plan.entry)
    return plan


def _single_file(file: Path, options: LoadOptions, runtimes: Runtimes) -> Plan:
    check_is_gguf(file)
    if options.engine == "onnx" or options.variant is not None:
        raise SettingError(f"{file.name} is one GGUF file, for llama.cpp. Leave out --engine and --variant.")
    options = dataclasses.replace(options, device=runtimes.device_for("llamacpp"))
    return Plan("llamacpp", options, LocalFolder(file.parent), [], file.name)


def _choose(repository: Repository, options: LoadOptions, runtimes: Runtimes) -> Plan:
    if graph := _encoder_graph(repository, options):
        names = encoders.graph_files(repository.name, repository.files, graph)
        return Plan("onnx", dataclasses.replace(options, device=runtimes.device_for("onnx")), repository, names, graph)
    files = selection.within(repository.name, repository.files, options.variant)
    onnx_folders, ggufs = selection.onnx_folders(files), selection.gguf_files(files)
    checkpoint = selection.checkpoint_files(files)

    def plan(engine: str, device: str, names: list[str], entry: str) -> Plan:
        return Plan(engine, dataclasses.replace(options, device=device), repository, names, entry, names is checkpoint)

    if onnx_folders and options.engine != "llamacpp":
        folder, device = selection.choose_onnx_folder(
            repository.name, onnx_folders, options, runtimes.device_for("onnx")
        )
        return plan("onnx", device, selection.onnx_files(files, folder), folder)
    wants_gguf = options.engine == "llamacpp" or (options.engine is None and selection.is_gguf_name(options.quant))
    if ggufs and options.engine != "onnx" and (wants_gguf or not checkpoint):
        parts = selection.choose_gguf(repository.name, files, options.quant)
        return plan("llamacpp", runtimes.device_for("llamacpp"), parts, parts[0])
    if checkpoint:
        engine, device = _runtime_for_checkpoint(repository, options, runtimes, wants_gguf)
        return plan(
            engine, _device_of_graph(repository, options, device) if engine == "onnx" else device, checkpoint, "."
        )
    if onnx_folders or ggufs or encoders.graphs_in(files):
        kind = "a GGUF model" if ggufs else "an ONNX model"
        raise SettingError(f"{repository.name} is {kind}, which {options.engine} cannot run. Leave out --engine.")
    raise _no_model_in(repository)


def _runtime_for_checkpoint(
    repository: Repository, options: LoadOptions, runtimes: Runtimes, wants_gguf: bool
) -> tuple[str, str]:
    """The engine and its device."""
    asked = "llamacpp" if wants_gguf else options.engine
    needed = None if asked or options.vocab_only else only_engine(repository.config())
    engine = asked or needed or runtimes.default_engine()
    try:
        return engine, runtimes.device_for(engine)
    except (ModelError, SettingError) as error:
        if needed is None:
            raise
        raise type(error)(f"{repository.name} converts only for the {needed} engine. {error}") from error


def _encoder_graph(repository: Repository, options: LoadOptions) -> str | None:
    """An embedding model's own ONNX file, if it is asked for or if we cannot write a faster one."""
    files, graphs = repository.files, encoders.graphs_in(repository.files)
    if options.variant is not None:
        graphs = [name for name in graphs if f"/{options.variant.strip('/')}/" in f"/{name}/"]
    elif (
        selection.onnx_folders(files)
        or selection.is_gguf_name(options.quant)
        or (graphs and _is_better_converted(repository, options))
    ):
        return None
    if not graphs or (options.engine == "llamacpp" and options.variant is None):
        return None
    if options.engine == "llamacpp":
        raise SettingError(f"{graphs[0]} is an ONNX graph, which llamacpp cannot run. Leave out --engine.")
    # Where there is one graph its name may say nothing, so its precision is checked once it is open.
    return graphs[0] if len(graphs) == 1 else encoders.choose_graph(repository.name, graphs, options.quant)


def _is_better_converted(repository: Repository, options: LoadOptions) -> bool:
    checkpoint = selection.checkpoint_files(repository.files)
    if not checkpoint:
        return False
    config = repository.config()
    if config.get("model_type") in (*FAMILIES, "bert") or "modules.json" not in repository.files:
        return True
    try:
        read_architecture(config, repository.name)
    except ModelError:
        return False
    # Earlier releases fetched the graph for BERT's kin, and what is on disk must load with no request.
    graphs = [name for name in encoders.graphs_in(repository.files) if repository.is_fetched([name])]
    has_graph = any(encoders.precision_of_graph(name) == (options.quant or "f32").lower() for name in graphs)
    return repository.is_fetched(checkpoint) or not has_graph


def _device_of_graph(repository: Repository, options: LoadOptions, device: str) -> str:
    """Where the ONNX graph that we write for a checkpoint can run."""
    if device == "cpu":
        return device
    # CUDA has no kernels for our encoders' integer products, or for a decoder's attention in 32 bits.
    cpu_only = "int8" if repository.config().get("model_type") in ENCODER_FAMILIES else "f32"
    if device == "cuda" and (options.quant or "").lower() != cpu_only:
        return device
    if device == "cuda":
        fault, advice = f"our ONNX graph of this model at {cpu_only} does not run on cuda", "Use another --quant"
    else:
        fault, advice = f"our ONNX graph of this model does not run on {device}", "Use a repository with a GPU build"
    if options.device != "auto":
        raise SettingError(f"{fault[0].upper()}{fault[1:]}. {advice}, or --device cpu.")
    reporter().notice(f"Using the CPU, as {fault}. {advice} for the GPU.")
    return "cpu"


def _no_model_in(repository: Repository) -> ModelError:
    suffixes = {PurePosixPath(name).suffix for name in repository.files}
    if "config.json" in repository.files and suffixes.intersection(_PICKLES):
        cause = "holds its weights only as PyTorch pickles, which can run code and are never opened"
    elif "adapter_config.json" in repository.files:
        return ModelError(f"{repository.name} is a LoRA adapter. Load its base model, with --lora and this folder.")
    else:
        cause = "holds no model"
    return ModelError(
        f"{repository.name} {cause}. Use one with a GGUF file, a genai_config.json, "
        "or safetensors beside a config.json."
    )
