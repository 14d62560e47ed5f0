"""Loading and unloading for magics and the panel, where a load replaces the last unnamed model of its kind.

It never replaces a model from `jupyter_llm.load`, which a variable or an index may still be using.
"""

import gc
import threading
from typing import Any

from jupyter_llm.api import loading, registry
from jupyter_llm.api.model import Model
from jupyter_llm.api.registry import Entry, Loaded
from jupyter_llm.common import interrupts
from jupyter_llm.common.paths import stamps, user_path
from jupyter_llm.common.reporting import reporter
from jupyter_llm.frames import install
from jupyter_llm.notebook.session import last_model
from jupyter_llm.store.formats.adapters import split_scale

# A cell and the panel can load at once, and each would then close the other's model.
_replacing = threading.Lock()


def load(source: str, name: str | None, options: dict[str, Any]) -> Model:
    """A model with a `name` stays loaded beside later ones. What it replaces is closed only once it has loaded."""
    install.install()
    same = _already_loaded(source, name or source, options)
    model = same.model if same else loading.load(source, **options)
    if same is None and interrupts.pending():  # An engine's own load cannot always be stopped half way.
        model.close()
        raise KeyboardInterrupt
    # A vocabulary takes the chat model's place, so that `%llm_tokens` and `--show-prompt` use it.
    kind = "chat" if model.info.kind == "vocabulary" else model.info.kind
    files = _files(model, source, options)
    entry = Entry(name or source, source, kind, options, from_notebook=True, replaceable=name is None, files=files)
    is_repeat = same is not None and same.entry == entry
    with interrupts.deferred(), _replacing:
        registry.register(model, entry)
        for old in _notebook_models():
            is_replaced = old.entry.replaceable and old.entry.kind == kind and not is_repeat
            if old.model is not model and (is_replaced or old.entry.name == entry.name):
                _retire(old.model, old.entry.name, successor=entry.name)
    if model.info.kind == "chat":
        last_model.remember(source, options)
    return model


def unload(name: str | None = None) -> str:
    """Close the named or the current model, whoever loaded it. Returns its name."""
    # An interrupt must not leave a model open and off the list, where it could never be unloaded.
    with interrupts.deferred():
        loaded = registry.get(name)
        gc.collect()  # Old tracebacks hold what is left of earlier models, whose memory can then be returned too.
        _retire(loaded.model, loaded.name)
    return loaded.name


def keep_all() -> None:
    """Let no later load replace the models that are loaded now, as if each had been named with `--as`."""
    for loaded in _notebook_models():
        loaded.entry.replaceable = False


def _notebook_models() -> list[Loaded]:
    return [each for each in registry.listed() if each.entry.from_notebook]


def _already_loaded(source: str, name: str, options: dict[str, Any]) -> Loaded | None:
    """The model of this name, or else an unnamed one, if the same load of the same files made it."""
    if options.get("verify"):  # Only a load reads the files.
        return None
    for loaded in sorted(_notebook_models(), key=lambda each: each.entry.name != name):
        entry = loaded.entry
        is_same_load = (entry.source, entry.options) == (source, options) and (entry.name == name or entry.replaceable)
        if is_same_load and entry.files == _files(loaded.model, source, options):
            return loaded
    return None


def _retire(model: Model, name: str, successor: str | None = None) -> None:
    if not registry.retire(model, successor):
        reporter().notice(f"{name} is still at work, and gives its memory back when that ends or is stopped.")


def _files(model: Model, source: str, options: dict[str, Any]) -> list[object]:
    adapter = options.get("lora") and split_scale(options["lora"])[0]
    named = [source, model.info.path, adapter, options.get("draft_model"), options.get("chat_template")]
    return [stamps(user_path(each)) for each in named if each]
