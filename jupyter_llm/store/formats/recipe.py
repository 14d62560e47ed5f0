"""How an embedding model's vectors are made from its hidden states, as its own files or the catalogue say."""

import dataclasses
import json
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path, PurePosixPath
from typing import Any

from jupyter_llm.common import disk
from jupyter_llm.common.reporting import reporter
from jupyter_llm.errors import ModelError, one_line
from jupyter_llm.store.catalogue import embedding_entry_named

RECIPE_KEY = "jupyter_llm.recipe"
"""Where a file that we convert carries its recipe, in ONNX and GGUF metadata alike."""
_RECIPE_FORMAT = 1
_TOP_FILES = ("modules.json", "sentence_bert_config.json", "config_sentence_transformers.json")
_POOLINGS = {"cls_token": "cls", "mean_tokens": "mean", "max_tokens": "max", "lasttoken": "last"}
_PASSAGE_NAMES = ("passage", "document", "corpus")


@dataclass(frozen=True)
class Recipe:
    pooling: str
    limit: int
    """The most tokens in one text, those that open and close it included."""
    normalized: bool = False
    lowercase: bool = False
    prefixes: Mapping[str, str] = field(default_factory=dict)
    """Text to put before a "query", a "passage", or by "default"."""

    def to_json(self) -> str:
        return json.dumps({"format": _RECIPE_FORMAT, **dataclasses.asdict(self)})


def recipe_from_json(text: str, file: Path) -> Recipe:
    try:
        record = dict(json.loads(text))
        disk.check_format(record, _RECIPE_FORMAT, file)
        del record["format"]
        return _checked(Recipe(**record))
    except (ValueError, TypeError) as error:
        raise ModelError(f"The pooling record in {file} is damaged ({one_line(error)}). Convert it again.") from error


def recipe_files(files: Collection[str]) -> list[str]:
    def is_pooling(path: PurePosixPath) -> bool:
        return path.name == "config.json" and path.parent.name.endswith("_Pooling")

    return [name for name in files if name in _TOP_FILES or is_pooling(PurePosixPath(name))]


def known_recipe(names: Iterable[object]) -> Recipe | None:
    """From the catalogue, for copies that leave out the original's files."""
    entry = embedding_entry_named(map(str, names))
    return Recipe(entry.pooling, entry.context, entry.normalized, prefixes=entry.prefixes) if entry else None


def read_recipe(folder: Path, name: str) -> Recipe:
    """From a sentence-transformers folder. `name` is what the model is known by."""
    try:
        return _checked(_read(folder, name))
    except NotImplementedError as error:
        raise ModelError(f"{name} has {error}, which is not supported. Use a GGUF copy, or try minilm.") from error
    except (KeyError, TypeError, ValueError, AttributeError, OSError) as error:
        raise ModelError(
            f"The pooling files of {name} have a missing or wrong value ({one_line(error)}). Fetch them again."
        ) from error


def first_position(config: dict[str, Any]) -> int:
    """The RoBERTa family counts its positions from just past the padding token's id."""
    if config.get("model_type") in ("roberta", "xlm-roberta", "camembert"):
        padding = config.get("pad_token_id")
        return padding + 1 if isinstance(padding, int) else 2
    return 2 if config.get("model_type") == "mpnet" else 0


def positions_in(config: dict[str, Any]) -> int:
    reserved = first_position(config)
    return int(config.get("max_position_embeddings") or 512 + reserved) - reserved


def _read(folder: Path, name: str) -> Recipe:
    config, tokenizer, sentences, prompts = (
        disk.read_json(folder / file, missing_ok=True)
        for file in ("config.json", "tokenizer_config.json", *_TOP_FILES[1:])
    )
    known = known_recipe([name, config.get("_name_or_path")])
    positions = positions_in(config)
    limit = int(min(sentences.get("max_seq_length") or tokenizer.get("model_max_length") or positions, positions))
    if not (folder / "modules.json").exists():
        if known is None:
            reporter().notice(f"{name} does not say how to pool its tokens, so their mean is taken. See pooling=.")
        return known or Recipe("mean", limit)
    modules = {
        each["type"].rpartition(".")[2]: each["path"] for each in json.loads((folder / _TOP_FILES[0]).read_bytes())
    }
    if others := set(modules) - {"Transformer", "Pooling", "Normalize"}:
        raise NotImplementedError(f"a {min(others)} module")
    pooling = disk.read_json(folder / PurePosixPath(modules["Pooling"]).name / "config.json")
    prefixes = _prefixes(prompts) or (known.prefixes if known else {})
    if prefixes and pooling.get("include_prompt") is False:
        raise NotImplementedError("pooling that leaves out the prefix")
    return Recipe(_pooling(pooling), limit, "Normalize" in modules, bool(sentences.get("do_lower_case")), prefixes)


def _pooling(config: dict[str, Any]) -> str:
    # Older files have a switch for each mode, and newer ones name it.
    modes = config.get("pooling_mode") or [
        key.removeprefix("pooling_mode_") for key, on in config.items() if key.startswith("pooling_mode_") and on
    ]
    mode = modes if isinstance(modes, str) else " and ".join(modes)
    if mode not in (*_POOLINGS, *_POOLINGS.values()):
        raise NotImplementedError(f"{mode or 'no'} pooling")
    return _POOLINGS.get(mode, mode)


def _prefixes(config: dict[str, Any]) -> dict[str, str]:
    prompts = config.get("prompts") or {}
    found = {
        "query": prompts.get("query"),
        "passage": next(filter(None, map(prompts.get, _PASSAGE_NAMES)), None),
        "default": prompts.get(config.get("default_prompt_name")),
    }
    return {kind: text for kind, text in found.items() if text}


def _checked(recipe: Recipe) -> Recipe:
    if recipe.pooling not in _POOLINGS.values() or not isinstance(recipe.limit, int) or recipe.limit < 4:
        raise ValueError("the pooling or the length limit")
    if not isinstance(recipe.prefixes, dict) or not all(isinstance(text, str) for text in recipe.prefixes.values()):
        raise ValueError("the prefixes")
    return recipe
