"""What a `%%llm` cell asks for, once its flags, preset, conversation and defaults are put together and checked."""

from collections.abc import Mapping
from typing import Any

from jupyter_llm.api import presets, registry
from jupyter_llm.api.conversation import Conversation
from jupyter_llm.api.model import Model
from jupyter_llm.commands.specs import MAIN
from jupyter_llm.common.reporting import BufferedReporter, reporter, reporting_to
from jupyter_llm.errors import SettingError
from jupyter_llm.notebook.session.state import NotebookState
from jupyter_llm.notebook.session.variables import check_variable_name
from jupyter_llm.retrieval.index import Index
from jupyter_llm.runtime.as_code import plain_settings, strict_json
from jupyter_llm.settings.declared import LASTING_SETTINGS, SETTINGS, STRUCTURED_OUTPUTS
from jupyter_llm.settings.resolve import merge_settings

_ALTERNATIVES = 5
_SEVERAL = "several answers (-n, or -m twice)"
_CLASHES = (
    ("--each", ("a conversation", _SEVERAL, "-f code", "-f tokens", "--with")),
    (_SEVERAL, ("a conversation", "-f code")),
    ("--background", ("-f code", "--show-prompt")),
)


class CellRequest:
    def __init__(self, state: NotebookState, flags: Mapping[str, Any]) -> None:
        self.flags, self._namespace = flags, state.shell.user_ns
        self.chat = _chat_name(flags)
        self.samples: int = flags.get("samples") or 1
        self.is_several = len(flags.get("model") or ()) > 1 or flags.get("samples") is not None
        self.index = _index(flags)
        self._check()
        self.models = [registry.get(name, "chat") for name in flags.get("model") or [None]]
        self.conversation = state.conversation(self.chat) if self.chat else Conversation()
        preset = presets.preset(flags["preset"]) if flags.get("preset") is not None else {}
        given = merge_settings(preset, {name: value for name, value in flags.items() if name in SETTINGS})
        self.lasting = {name: given[name] for name in LASTING_SETTINGS if name in given}
        self.settings = self.conversation.seen_by(state.sender).settings_over(state.defaults.chosen(), given)
        self._origins, self._unseen = state.origins, state.origins.unseen(self.settings)
        self.style: str = flags.get("format") or ("markdown" if self.settings.get("schema") is None else "json")
        if self.style == "json" and all(self.settings.get(name) is None for name in STRUCTURED_OUTPUTS):
            self.settings["schema"] = {"type": "object"}
        if self.style == "tokens" and self.settings.get("logprobs") is None:
            self.settings["logprobs"] = _ALTERNATIVES
        if self.samples > 1 and self.settings.get("temperature") == 0:
            reporter().notice("At temperature 0 every sample is the same.")
        if flags.get("background") or "each" in flags or len(self.models) > 1:
            self._check_settings()

    def store(self, **values: object) -> None:
        """Set the variables that the flags `output` and `response` name."""
        for flag, value in values.items():
            if self.flags.get(flag):
                self._namespace[self.flags[flag]] = value

    def record(self, model: Model, settings: Mapping[str, Any]) -> dict[str, Any]:
        """What made an answer, for its output's metadata. Nobody sees that, so it only names what no cell shows."""
        info, options = model.info, dict(model.info.load_options)
        engine, revision = options.pop("engine", None), options.pop("revision", None)
        withheld = self._unseen | (self._origins.unseen(options) - {"quant"})
        kept = {name: value for name, value in settings.items() if name not in withheld and value not in (None, [])}
        return strict_json(
            {
                "model": {"source": info.source, "revision": revision, "quant": info.quant},
                "engine": engine,
                "load_options": {name: value for name, value in options.items() if name not in withheld},
                "settings": plain_settings(kept),
                "seed": kept.get("seed"),
                "withheld": sorted(withheld),
            }
        )

    def withdraw(self) -> None:
        """From now on, results go into no variable."""
        self._namespace = {}

    def _check_settings(self) -> None:
        """So that a mistake fails this cell, before any model starts."""
        with reporting_to(BufferedReporter()):
            for loaded in self.models:
                loaded.model.stream_samples("", 1, **self.settings)  # No stream is taken, so nothing runs.

    def _check(self) -> None:
        flags = self.flags
        check_variables(flags)
        if "each" not in flags and (alone := next(filter(flags.__contains__, ("errors", "progress")), None)):
            raise SettingError(f"--{alone} is for the rows of --each. Add that, or leave it out.")
        used = {
            **{f"--{name.replace('_', '-')}": flags.get(name) for name in ("background", "show_prompt")},
            **{"--each": "each" in flags, "--with": self.index is not None, f"-f {flags.get('format')}": True},
            **{"a conversation": self.chat, _SEVERAL: self.is_several},
        }
        for first, others in _CLASHES:
            if used.get(first) and (other := next(filter(used.get, others), None)):
                raise SettingError(f"You asked for {first} and {other}, which do not go together. Leave one out.")


def check_variables(flags: Mapping[str, Any]) -> None:
    for flag, spelt in (("output", "-o"), ("response", "--response")):
        if flags.get(flag) is not None:
            check_variable_name(flags[flag], spelt)
    if flags.get("output") and flags.get("output") == flags.get("response"):
        raise SettingError("-o and --response name the same variable. Give each its own.")


def _chat_name(flags: Mapping[str, Any]) -> str | None:
    name: str | None = flags.get("chat")
    if name == "":
        raise SettingError("--chat needs a name, such as --chat review.")
    return name or (MAIN if flags.get("continue") else None)


def _index(flags: Mapping[str, Any]) -> Index | None:
    if "with" not in flags:
        if alone := next(filter(flags.__contains__, ("passages", "mode", "rerank", "sources", "decline")), None):
            raise SettingError(f"--{alone} is for the passages of --with. Add --with and an index, or leave it out.")
        return None
    if not isinstance(index := flags["with"], Index):
        raise SettingError(f"--with needs an index, not a {type(index).__name__}. Make one: jupyter_llm.Index(texts)")
    return index
