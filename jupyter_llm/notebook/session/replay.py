"""The lines that bring a new kernel to this one's models, defaults and embeddings, for "Copy as code"."""

import re
import weakref
from collections.abc import Mapping
from typing import Any

from jupyter_llm.api import registry
from jupyter_llm.notebook.render.front_end import cell_source
from jupyter_llm.notebook.session.state import Embedding, NotebookState
from jupyter_llm.runtime.as_code import imports_for, python_value
from jupyter_llm.settings.declared import EMBED_OPTIONS, LOAD_OPTIONS, SETTINGS, is_template_text
from jupyter_llm.settings.options import Option

_BARE = re.compile(r"[\w./:@~+][\w./:@~+-]*")
_QUOTABLE = re.compile(r'[^"“”{}\\]*')
_TEXTS = "llm_texts"


def note_embedding(
    state: NotebookState, variable: str, expression: str, loaded: registry.Loaded, options: Mapping[str, Any]
) -> None:
    """Remember how a click or `%llm_embed` has just filled a variable."""
    if expression == _TEXTS:  # Copied code uses this name for one embedding after another.
        pattern = rf"^{_TEXTS} = (.+)\n%llm_embed {_TEXTS} -o {re.escape(variable)}\b"
        expression = next(iter(re.findall(pattern, cell_source(state.shell), re.MULTILINE)), expression)
    state.embeddings.pop(variable, None)
    if (array := _array_in(state, variable)) is not None:
        entry = loaded.entry
        state.embeddings[variable] = Embedding(expression, entry.source, entry.options, options, weakref.ref(array))


def state_as_code(state: NotebookState, with_embeddings: bool = True, keeps_fields: bool = False) -> str:
    """With `keeps_fields`, a text that came from a variable is written as it was typed, and not as its value."""
    opening = ["%load_ext jupyter_llm", *imports_for(state.defaults.chosen())]
    script = _Script(opening, state, keeps_fields)
    # A load replaces an unnamed model of its kind, so those come last. Loading one again only makes it current.
    listed = [each for each in registry.listed() if each.entry.kind != "vocabulary"]
    models = sorted(listed, key=_is_unnamed)
    last_loaded = {each.entry.kind: each for each in models}
    models += [each for kind, each in {each.entry.kind: each for each in listed}.items() if each != last_loaded[kind]]
    names = {repr((each.entry.source, each.entry.options)): each.name for each in models}
    embeddings = {
        variable: each
        for variable, each in dict(state.embeddings).items()
        if with_embeddings and (array := each.array()) is not None and _array_in(state, variable) is array
    }
    for variable, each in embeddings.items():
        if repr((each.source, each.load_options)) not in names:
            script.load(each.source, "llm_embedder", each.load_options)
            script.embed(variable, each, "llm_embedder")
            script.lines.append("%llm_unload llm_embedder")
    for loaded in models:
        script.load(loaded.entry.source, None if _is_unnamed(loaded) else loaded.name, loaded.entry.options)
    script.add("%llm_set --reset", *script.flags(SETTINGS, state.defaults.chosen()))
    for variable, each in embeddings.items():
        if name := names.get(repr((each.source, each.load_options))):
            script.embed(variable, each, name)
    return "\n".join(script.lines)


def _array_in(state: NotebookState, variable: str) -> object:
    """With no pooling a variable holds a list of arrays, and the first stands for them."""
    value = state.shell.user_ns.get(variable)
    return next(iter(value), None) if isinstance(value, list) else value


def _is_unnamed(loaded: registry.Loaded) -> bool:
    return loaded.entry.replaceable and loaded.name == loaded.entry.source


class _Script:
    def __init__(self, lines: list[str], state: NotebookState, keeps_fields: bool) -> None:
        self.lines, self._state, self._keeps_fields = lines, state, keeps_fields

    def add(self, *words: str) -> None:
        self.lines.append(" ".join(words))

    def load(self, source: str, name: str | None, options: Mapping[str, Any]) -> None:
        named = ["--as", self._word("name", name)] if name else []
        self.add("%llm_load", self._word("source", source), *named, *self.flags(LOAD_OPTIONS, options))

    def embed(self, variable: str, embedding: Embedding, model: str) -> None:
        texts = embedding.expression
        if not texts.isidentifier():
            self.add(texts := _TEXTS, "=", embedding.expression)
        flags = self.flags(EMBED_OPTIONS, embedding.options)
        self.add("%llm_embed", texts, "-o", variable, "-m", self._word("name", model), *flags)

    def flags(self, options: Mapping[str, Option], values: Mapping[str, Any]) -> list[str]:
        return [self._flag(options[name], value) for name, value in values.items() if value not in (None, [])]

    def _flag(self, option: Option, value: Any) -> str:
        if isinstance(value, bool):
            return option.flag if value else f"--no-{option.flag[2:]}"
        words = self._fields_of(option.name, value) or [self._word(option.name, value)]
        return " ".join(f"{option.flag} {word}" for word in words)

    def _fields_of(self, name: str, value: Any) -> list[str]:
        """The words that stand for a value which the notebook must not be saved with."""
        if not self._keeps_fields or name not in SETTINGS | LOAD_OPTIONS:
            return []
        fields = self._state.origins.fields_of(name, value)
        if fields == [f"{{llm_{name}}}"] and self._was_typed(_assignment(name, value)):
            return []  # Copied code has set it, so a cell shows the value already.
        if not fields and name == "chat_template" and is_template_text(value):
            return ["{chat_template}"]  # It was given in Python, where the variable's name is not known.
        return fields

    def _was_typed(self, line: str) -> bool:
        history = self._state.shell.history_manager
        return history is not None and any(line in cell for cell in history.input_hist_raw)

    def _word(self, name: str, value: Any) -> str:
        """Whatever a flag could misread is passed in a variable."""
        if isinstance(value, int | float) or (isinstance(value, str) and _BARE.fullmatch(value)):
            return str(value)
        if isinstance(value, str) and value.isprintable() and _QUOTABLE.fullmatch(value):
            return f'"{value}"'
        self.lines.append(_assignment(name, value))
        return f"{{llm_{name}}}"


def _assignment(name: str, value: Any) -> str:
    return f"llm_{name} = {python_value(name, value)}"
