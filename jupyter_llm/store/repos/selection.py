"""Choosing, from a repository's listing, the few files that one model needs."""

import re
from collections.abc import Collection, Mapping
from pathlib import PurePosixPath

from jupyter_llm.common.reporting import reporter
from jupyter_llm.errors import ModelError, SettingError, did_you_mean
from jupyter_llm.settings.declared import LoadOptions
from jupyter_llm.store.formats.precision import PRECISIONS, gguf_type_in, onnx_precision_in, satisfies
from jupyter_llm.store.formats.recipe import recipe_files
from jupyter_llm.store.formats.tokenizer_files import TOKENIZER_FILES, WORD_LISTS
from jupyter_llm.store.formats.vision_graph import PREPROCESSOR

_SPLIT = re.compile(r"-(\d{5})-of-(\d{5})\.gguf$")
_NOT_FOR_CPU = re.compile(r"cuda|directml|dml|gpu|npu|qnn|web")
_BUILT_FOR = {
    "cpu": re.compile(r"cpu"),
    "cuda": re.compile(r"cuda|(?<!web)gpu"),
    "directml": re.compile(r"directml|dml|(?<!web)gpu"),
}
_BEST_GGUF_FIRST = (
    *("Q4_K_M", "Q4_0", "Q4_K_S", "Q4_K", "Q4", "Q5_K_M", "Q6_K", "Q8_0"),
    *("Q4_K_L", "Q4_K_XL", "IQ4_XS", "IQ4_NL", "Q4_1", "MXFP4", "Q5_K", "Q5_K_S", "Q5_K_L", "Q5_K_XL", "Q5_0", "Q5_1"),
    *("Q5", "Q6_K_L", "Q6_K_XL", "Q6", "Q8_K_XL", "Q8", "F16", "BF16", "F32"),
)
# Words in the names of draft heads, adapters and the like, but also of some whole models.
_COMPANION = re.compile(
    r"(?<![a-z])(mtp|nextn|draft(er)?|assistant|eagle|dflash|dspark|lora|adapter|projector|vocoder|vocab|imatrix)"
    r"(?![a-z])"
)
# A Q8_0 file of this size holds a billion parameters.
_LARGEST_DEFAULT_Q8 = 1_062_500_000


def is_gguf_name(quant: str | None) -> bool:
    return quant is not None and quant.lower() not in PRECISIONS and gguf_type_in(quant) is not None


def within(repository: str, files: Mapping[str, int], variant: str | None) -> Mapping[str, int]:
    """The files of one subfolder or GGUF model, named by its whole path or by the last or first parts of it."""
    if variant is None:
        return files
    if variant.endswith(".onnx"):  # It stands for the folder that holds it.
        return within(repository, files, variant.rpartition("/")[0] or None)
    offered, wanted = [*onnx_folders(files), *gguf_files(files)], variant.replace("\\", "/").strip("/")
    found = [wanted] if wanted in offered else [name for name in offered if f"/{wanted}/" in f"/{name}/"]
    if not found:
        hint = did_you_mean(wanted, offered, f"It has: {', '.join(offered)}." if offered else "Leave out --variant.")
        raise SettingError(f"{repository} has no variant {variant}. {hint}")
    names = {part for name in found for part in (gguf_parts(name) if name in files else onnx_files(files, name))}
    return {name: size for name, size in files.items() if name in names}


def checkpoint_files(files: Collection[str]) -> list[str]:
    """What a conversion reads, or nothing if this is no safetensors checkpoint."""
    shards = sorted(name for name in files if re.fullmatch(r"model[^/]*-of-\d+\.safetensors", name))
    weights = ["model.safetensors"] if "model.safetensors" in files else shards
    if not weights or "config.json" not in files:
        return []
    word_lists = sorted({name for names in WORD_LISTS.values() for name in names})
    tokenizer = TOKENIZER_FILES if "tokenizer.json" in files else (*TOKENIZER_FILES, *word_lists)
    return [
        "config.json",
        *(name for name in (*tokenizer, PREPROCESSOR) if name in files),
        *recipe_files(files),
        *weights,
    ]


def onnx_folders(files: Collection[str]) -> list[str]:
    paths = map(PurePosixPath, files)
    return sorted(str(path.parent) for path in paths if path.name == "genai_config.json")


def choose_onnx_folder(repository: str, folders: list[str], options: LoadOptions, device: str) -> tuple[str, str]:
    """The best folder and its device, which is the CPU if `auto` finds no build for the GPU."""
    if "." in folders or len(folders) == 1:
        folder = "." if "." in folders else folders[0]
        names = f"{PurePosixPath(repository).name}/{folder}"
        is_for_cpu = bool(_BUILT_FOR["cpu"].search(names.lower())) and not _suits(names, device)
        if not (is_for_cpu and options.device == "auto" and device != "cpu"):
            return folder, device
    wanted = [each for each in folders if not options.quant or satisfies(onnx_precision_in(each), options.quant)]
    for choice in dict.fromkeys([device, "cpu"] if options.device == "auto" else [device]):
        if fitting := [each for each in wanted if _suits(each, choice)]:
            if choice != device:
                reporter().notice(f"Using the CPU, as {repository} has no build for {device}.")
            # Accuracy level 4 computes in 8 bits, which is much the fastest on a CPU.
            return max(fitting, key=lambda each: ("acc-level-4" in each, "int4" in each, "gpu" in each)), choice
    what = f"{options.quant} build" if options.quant else "build"
    raise SettingError(f"{repository} has no {what} for {device}. Give --variant one of: {', '.join(folders)}.")


def _suits(folder: str, device: str) -> bool:
    """A folder whose name tells no device is taken to be for the CPU."""
    if device == "cpu":
        return not _NOT_FOR_CPU.search(folder.lower())
    return device in _BUILT_FOR and bool(_BUILT_FOR[device].search(folder.lower()))


def onnx_files(files: Collection[str], folder: str) -> list[str]:
    def needed(name: str) -> bool:
        return name in ("genai_config.json", "config.json", *TOKENIZER_FILES) or bool(
            re.search(r"\.onnx|\.data$", name)
        )

    paths = map(PurePosixPath, files)
    return [str(path) for path in paths if str(path.parent) == folder and needed(path.name)]


def is_projector(name: str) -> bool:
    return name.lower().endswith(".gguf") and "mmproj" in name.lower()


def gguf_files(files: Collection[str]) -> list[str]:
    """Each model's first file. Vision projectors and importance matrices are not models."""

    def starts_model(name: str) -> bool:
        split = _SPLIT.search(name)
        # With a precision beside it, the word says how a model was quantized.
        is_matrix = "imatrix" in PurePosixPath(name).name.lower() and gguf_type_in(name) is None
        return not is_projector(name) and not is_matrix and (not split or int(split[1]) == 1)

    return sorted(name for name in files if name.lower().endswith(".gguf") and starts_model(name))


def choose_gguf(repository: str, files: Mapping[str, int], quant: str | None) -> list[str]:
    """The parts of the one model that fits `quant`, or of the best default."""
    names = models = without_companions(gguf_files(files), files)
    if len(names) > 1 or (quant and gguf_type_in(names[0])):
        offered = ", ".join(sorted({gguf_type_in(name) or name for name in names}))
        names = [name for name in names if not quant or satisfies(gguf_type_in(name), quant)]
        if not names:
            raise SettingError(f"{repository} has no {quant} file. It has: {offered}.")
        four_bits = [_size(name, files) for name in models if satisfies(gguf_type_in(name), "int4")]
        ranks = {name: _rank(name, files[name], min(four_bits, default=0)) for name in names}
        names = [name for name in names if ranks[name] == min(ranks.values())]
        if len(names) > 1:
            raise ModelError(f"{repository} holds several models: {', '.join(names)}. Give --variant one of them.")
    parts = gguf_parts(names[0])
    if missing := [part for part in parts if part not in files]:
        raise ModelError(f"{repository} lacks {missing[0]}. A split GGUF needs all of its parts, unrenamed.")
    return parts


def gguf_parts(first: str) -> list[str]:
    split = _SPLIT.search(first)
    if not split:
        return [first]
    return [f"{first[: split.start()]}-{part + 1:05}-of-{split[2]}.gguf" for part in range(int(split[2]))]


def without_companions(names: list[str], files: Mapping[str, int]) -> list[str]:
    """A companion is named as one, and is far smaller than the model beside it, unless the listing has no sizes."""
    plain = [name for name in names if not _COMPANION.search(name.lower())]
    if not plain:
        return names
    # From 16 bits down to 4, a model keeps over a quarter of its size.
    least = min(_size(name, files) for name in plain) // 4
    return [name for name in names if name in plain or _size(name, files) > least]


def _size(first: str, files: Mapping[str, int]) -> int:
    return sum(files.get(part, 0) for part in gguf_parts(first))


def _rank(name: str, size: int, size_at_four_bits: int) -> tuple[int, bool]:
    kind, is_split = gguf_type_in(name), bool(_SPLIT.search(name))
    # Eight bits that take less room than four are of some other model.
    if kind in ("Q8_0", "Q8") and not is_split and size_at_four_bits < size < _LARGEST_DEFAULT_Q8:
        return -1, False
    return _BEST_GGUF_FIRST.index(kind) if kind in _BEST_GGUF_FIRST else len(_BEST_GGUF_FIRST), is_split
