"""The lines that bring a new kernel to this one's models, defaults and clicked embeddings, for "Copy as code"."""

import re
from collections.abc import Mapping
from typing import Any

from jupyter_llm.api import registry
from jupyter_llm.notebook.session.flag_origins import FlagOrigins
from jupyter_llm.notebook.session.state import ClickedEmbedding, NotebookState
from jupyter_llm.runtime.as_code import imports_for, python_value
from jupyter_llm.settings.declared import LOAD_OPTIONS, SETTINGS, is_template_text
from jupyter_llm.settings.options import Option

_BARE = re.compile(r"[\w./:@~+][\w./:@~+-]*")
_QUOTABLE = re.compile(r'[^"“”{}\\]*')


def state_as_code(state: NotebookState, with_embeddings: bool = True, keeps_fields: bool = False) -> str:
    """With `keeps_fields`, a text that came from a variable is written as it was typed, and not as its value."""
    opening = ["%load_ext jupyter_llm", *imports_for(state.defaults.chosen())]
    script = _Script(opening, state.origins if keeps_fields else None)
    # A load replaces an unnamed model of its kind, so those come last. Loading one again only makes it current.
    listed = [each for each in registry.listed() if each.entry.kind != "vocabulary"]
    models = sorted(listed, key=_is_unnamed)
    last_loaded = {each.entry.kind: each for each in models}
    models += [each for kind, each in {each.entry.kind: each for each in listed}.items() if each != last_loaded[kind]]
    names = {repr((each.entry.source, each.entry.options)): each.name for each in models}
    embeddings = {
        variable: each
        for variable, each in dict(state.clicked_embeddings).items()
        if with_embeddings and (vectors := each.vectors()) is not None and state.shell.user_ns.get(variable) is vectors
    }
    for variable, each in embeddings.items():
        if repr((each.source, each.options)) not in names:
            script.load(each.source, "llm_embedder", each.options)
            script.embed(variable, each, "llm_embedder")
            script.lines.append("%llm_unload llm_embedder")
    for loaded in models:
        script.load(loaded.entry.source, None if _is_unnamed(loaded) else loaded.name, loaded.entry.options)
    script.add("%llm_set --reset", *script.flags(SETTINGS, state.defaults.chosen()))
    for variable, each in embeddings.items():
        if name := names.get(repr((each.source, each.options))):
            script.embed(variable, each, name)
    return "\n".join(script.lines)


def _is_unnamed(loaded: registry.Loaded) -> bool:
    return loaded.entry.replaceable and loaded.name == loaded.entry.source


class _Script:
    def __init__(self, lines: list[str], origins: FlagOrigins | None) -> None:
        self.lines, self._origins = lines, origins

    def add(self, *words: str) -> None:
        self.lines.append(" ".join(words))

    def load(self, source: str, name: str | None, options: Mapping[str, Any]) -> None:
        named = ["--as", self._word("name", name)] if name else []
        self.add("%llm_load", self._word("source", source), *named, *self.flags(LOAD_OPTIONS, options))

    def embed(self, variable: str, embedding: ClickedEmbedding, model: str) -> None:
        texts = embedding.expression
        if not texts.isidentifier():
            self.add(texts := "llm_texts", "=", embedding.expression)
        self.add("%llm_embed", texts, "-o", variable, "-m", self._word("name", model))

    def flags(self, options: Mapping[str, Option], values: Mapping[str, Any]) -> list[str]:
        return [self._flag(options[name], value) for name, value in values.items() if value not in (None, [])]

    def _flag(self, option: Option, value: Any) -> str:
        if isinstance(value, bool):
            return option.flag if value else f"--no-{option.flag[2:]}"
        fields = self._origins and self._origins.fields_of(option.name, value)
        if self._origins and not fields and option.name == "chat_template" and is_template_text(value):
            fields = ["{chat_template}"]  # It was given in Python, where the variable's name is not known.
        words = fields or [self._word(option.name, value)]
        return " ".join(f"{option.flag} {word}" for word in words)

    def _word(self, name: str, value: Any) -> str:
        """Whatever a flag could misread is passed in a variable."""
        if isinstance(value, int | float) or (isinstance(value, str) and _BARE.fullmatch(value)):
            return str(value)
        if isinstance(value, str) and value.isprintable() and _QUOTABLE.fullmatch(value):
            return f'"{value}"'
        self.lines.append(f"llm_{name} = {python_value(name, value)}")
        return f"{{llm_{name}}}"
