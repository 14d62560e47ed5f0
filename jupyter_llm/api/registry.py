"""The models that this process has loaded, for the calls that are not given one."""

import threading
import weakref
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from jupyter_llm.api.model import Model
from jupyter_llm.common import interrupts
from jupyter_llm.errors import ModelError, SettingError, did_you_mean

Kind = Literal["chat", "embedding", "tagger", "reranker"]
_EXAMPLES = {"chat": "smollm2-360m", "embedding": "minilm", "tagger": "bert-ner", "reranker": "minilm-reranker"}


@dataclass(eq=False)
class _Use:
    models: list[Model]


# Oldest first.
_names: weakref.WeakKeyDictionary[Model, str] = weakref.WeakKeyDictionary()
# The last of each kind stays loaded even if nobody keeps what `load` returned.
_kept: dict[str, Model] = {}
# Weak, so that a use whose ending was interrupted goes with its traceback, and its retired models with it.
_uses: weakref.WeakSet[_Use] = weakref.WeakSet()
_retired: weakref.WeakSet[Model] = weakref.WeakSet()
_lock = threading.Lock()


def remember(model: Model, name: str) -> None:
    _names.pop(model, None)
    if model.info.kind in _EXAMPLES:
        _names[model], _kept[model.info.kind] = name, model


def find(given: object, *kinds: Kind) -> Model:
    """`given` is a model, a loaded one's name, or None for the latest of the first of `kinds` that is loaded."""
    if isinstance(given, Model):
        return given
    named = _open()
    if given is None:
        for kind in kinds:
            if latest := next((model for _, model in named if model.info.kind == kind), None):
                return latest
        example = _EXAMPLES[kinds[0]]
        raise ModelError(f'No {kinds[0]} model is loaded. Run %llm_load {example}, or jupyter_llm.load("{example}").')
    if not isinstance(given, str):
        raise SettingError(f"model must be a loaded model or its name, not a {type(given).__name__}.")
    if given not in (models := loaded()):
        listing = f"Loaded: {', '.join(models)}." if models else "Load it first."
        raise ModelError(f"No loaded model is named {given}. {did_you_mean(given, models, listing)}")
    return models[given]


def retire(model: Model) -> bool:
    """Close a model, or if work has it `in_use`, once that has ended. Says whether it is closed already."""
    with _lock:
        _names.pop(model, None)
        if _kept.get(model.info.kind) is model:  # Even closed, it holds its vocabulary.
            del _kept[model.info.kind]
        if is_used := _is_in_use(model):
            _retired.add(model)
    if not is_used:
        model.close()
    return not is_used


@contextmanager
def in_use(models: Iterable[Model]) -> Iterator[None]:
    """Keep the models from being retired from under the block."""
    use = _Use(list(models))
    with _lock:
        _uses.add(use)
    try:
        yield
    finally:
        with interrupts.deferred(), _lock:
            _uses.remove(use)
            idle = [model for model in _retired if not _is_in_use(model)]
            _retired.difference_update(idle)
        for model in idle:
            model.close()


def name_of(model: Model) -> str:
    return _names.get(model, model.info.source)


def loaded() -> dict[str, Model]:
    """Of two with one name, the later."""
    return dict(reversed(_open()))


def paths_in_use() -> list[Path]:
    return [model.info.path for model in [*_names, *_retired] if model.info.path and not model.closed]


def _is_in_use(model: Model) -> bool:
    return any(model in use.models for use in _uses)


def _open() -> list[tuple[str, Model]]:
    """Latest first."""
    return [(name, model) for model, name in reversed(list(_names.items())) if not model.closed]
