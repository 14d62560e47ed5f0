"""The models that a notebook has loaded, by name."""

import gc
import threading
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

from jupyter_llm.common import interrupts
from jupyter_llm.common.paths import stamps, user_path
from jupyter_llm.common.reporting import reporter
from jupyter_llm.errors import ModelError, did_you_mean

if TYPE_CHECKING:
    from jupyter_llm.api.model import Model

KINDS = ("chat", "embedding", "tagger", "reranker")


@dataclass(frozen=True)
class Loaded:
    name: str
    model: "Model"
    source: str
    options: dict[str, Any]
    files: list[object]
    """The state of its local files when it was loaded."""
    pinned: bool
    """Whether it was named with `--as`, and so outlives the next load."""

    def serves(self, source: str, options: dict[str, Any]) -> bool:
        if options.get("verify"):  # Only a load reads the files.
            return False
        is_same = (self.source, self.options) == (source, options) and not self.model.closed
        return is_same and self.files == _files(self.model, source, options)


class LoadedModels:
    def __init__(self, on_change: Callable[[], object] = object) -> None:
        self.on_change = on_change
        self._lock = threading.Lock()
        # The current model of a kind is the last.
        self._by_name: dict[str, Loaded] = {}

    def load(self, source: str, name: str | None, options: dict[str, Any]) -> Loaded:
        """What it replaces is closed only once the new model works."""
        from jupyter_llm.api.loading import load
        from jupyter_llm.frames import accessor
        from jupyter_llm.notebook.session import last_model

        accessor.install()
        pinned, name = name is not None, name or source
        same = next(
            (
                old
                for old in sorted(self._by_name.values(), key=lambda old: old.name != name)
                if old.serves(source, options) and (old.name == name or not old.pinned)
            ),
            None,
        )
        model = same.model if same else load(source, **options)
        if same is None and interrupts.pending():  # An engine's own load cannot always be stopped half way.
            model.close()
            raise KeyboardInterrupt
        is_unchanged = same is not None and same.name == name and same.pinned == pinned
        with interrupts.deferred():  # As in `unload`.
            with self._lock:
                replaced = [
                    old
                    for old in self._by_name.values()
                    if old.name == name or (not old.pinned and _kind(old.model) == _kind(model) and not is_unchanged)
                ]
                for old in replaced:
                    del self._by_name[old.name]
                loaded = self._by_name[name] = Loaded(
                    name, model, source, options, _files(model, source, options), pinned
                )
            for old in replaced:
                if old.model is not model:
                    _retire(old)
        if model.info.kind == "chat":
            last_model.remember(source, options)
        return self.use(loaded.name)

    def use(self, name: str) -> Loaded:
        """Make a loaded model the current one of its kind."""
        from jupyter_llm.api import registry

        with self._lock:
            loaded = self._by_name[name] = self._by_name.pop(self.get(name).name)
        registry.remember(loaded.model, name)
        self.on_change()
        return loaded

    def get(self, name: str | None = None, *kinds: str) -> Loaded:
        """The named model, or else the current one of the first of `kinds` that is loaded; by default, a chat model."""
        by_name = dict(self._by_name)
        if not name or not by_name:
            if current := next(filter(None, map(self.current, kinds or ["chat"])), None):
                return current
            example = "minilm" if kinds[:1] == ("embedding",) else "smollm2-360m"
            raise ModelError(f"No {'chat model' if by_name else 'model'} is loaded. Run %llm_load {example} first.")
        if name not in by_name:
            hint = did_you_mean(name, by_name, f"Loaded: {', '.join(by_name)}.")
            raise ModelError(f"No loaded model is named {name}. {hint}")
        return by_name[name]

    def current(self, kind: str) -> Loaded | None:
        return next((each for each in reversed(self.in_order()) if kind in ("any", _kind(each.model))), None)

    def keep_all(self) -> None:
        """As if each had been named with `--as`."""
        with self._lock:
            self._by_name = {name: replace(loaded, pinned=True) for name, loaded in self._by_name.items()}

    def in_order(self) -> list[Loaded]:
        return list(self._by_name.values())

    def all(self) -> dict[str, "Model"]:
        return {name: loaded.model for name, loaded in dict(self._by_name).items()}

    def unload(self, name: str | None = None) -> str:
        # A model that lost its name and stayed open could never be unloaded.
        with interrupts.deferred():
            with self._lock:
                loaded = self._by_name.pop(self.get(name, *KINDS).name)
            gc.collect()  # Old tracebacks hold earlier models' leftovers, whose pages can then go back too.
            _retire(loaded)
            self.on_change()
        return loaded.name


def _retire(loaded: Loaded) -> None:
    from jupyter_llm.api import registry

    if not registry.retire(loaded.model):
        reporter().notice(f"{loaded.name} is still at work, and gives its memory back when that ends or is stopped.")


def _files(model: "Model", source: str, options: dict[str, Any]) -> list[object]:
    from jupyter_llm.store.formats.adapters import split_scale

    adapter = options.get("lora") and split_scale(options["lora"])[0]
    named = [source, model.info.path, adapter, options.get("chat_template")]
    return [stamps(user_path(each)) for each in named if each]


def _kind(model: "Model") -> str:
    """A vocabulary alone takes a chat model's place."""
    return "chat" if model.info.kind == "vocabulary" else model.info.kind
