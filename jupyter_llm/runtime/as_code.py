"""Writing down what made an answer: as Python that repeats it, and as plain JSON."""

import json
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from jupyter_llm.common.callables import name_of
from jupyter_llm.common.reporting import reporter
from jupyter_llm.schemas.json_schema import read_schema
from jupyter_llm.settings.declared import SETTINGS


@dataclass(frozen=True)
class Origin:
    source: str
    options: Mapping[str, Any] = field(default_factory=dict)
    """The load options that were given, with the engine, precision and revision that were settled on."""
    recommended: Mapping[str, Any] = field(default_factory=dict)


def python_lines(origin: Origin, messages: list[dict[str, Any]], settings: Mapping[str, Any]) -> str:
    turns = [message for message in messages if message["role"] != "system" or message is not messages[0]]
    prompt = turns[0]["content"] if [message["role"] for message in turns] == ["user"] else turns or messages
    # The seed is what repeats it, and the stored answer may be gone by then.
    changed = {
        name: value
        for name, value in settings.items()
        if (value != SETTINGS[name].default or name in origin.recommended or name == "temperature") and name != "cache"
    }
    loading = ", ".join([repr(origin.source), *(f"{name}={value!r}" for name, value in origin.options.items())])
    arguments = "".join(
        f"    {each},\n"
        for each in [repr(prompt), *(f"{name}={python_value(name, value)}" for name, value in changed.items())]
    )
    imports = "\n".join(["import jupyter_llm", *imports_for(settings)])
    return f"{imports}\n\nmodel = jupyter_llm.load({loading})\nresponse = model.generate(\n{arguments})\n"


def imports_for(settings: Mapping[str, Any]) -> list[str]:
    """Classes and functions go by their names. Those that the notebook defines need no import."""
    named = list(settings.get("tools") or ())
    if isinstance(settings.get("schema"), type):
        named.insert(0, settings["schema"])
    homes = ((getattr(each, "__module__", "__main__"), getattr(each, "__qualname__", "")) for each in named)
    return [f"from {module} import {name}" for module, name in homes if module != "__main__" and name.isidentifier()]


def python_value(name: str, value: Any) -> str:
    if name == "tools" and value:
        return f"[{', '.join(name_of(tool) for tool in value)}]"
    if isinstance(value, type):
        return value.__name__
    if name == "logit_bias":
        return repr(value).replace("-inf", "float('-inf')")
    return repr(plain_settings({name: value})[name])


def plain_settings(settings: Mapping[str, Any]) -> dict[str, Any]:
    """With a class as its JSON Schema, and functions as their names."""
    plain = dict(settings)
    if not isinstance(plain.get("schema"), str | None):
        plain["schema"] = read_schema(plain["schema"])[0]
    if plain.get("tools"):
        plain["tools"] = [name_of(tool) for tool in plain["tools"]]
    return plain


def savable_settings(settings: Mapping[str, Any]) -> dict[str, Any]:
    """For a file, which can hold neither functions nor classes."""
    if settings.get("tools"):
        reporter().notice("Functions are not saved. Give tools again when you use the file.")
    if isinstance(settings.get("schema"), type):
        reporter().notice("A class is saved as its JSON Schema, so answers under the saved settings will be dicts.")
    return plain_settings({name: value for name, value in settings.items() if name != "tools"})


def strict_json(record: Mapping[str, Any]) -> dict[str, Any]:
    """With an infinity as text, and a tuple as a list."""
    return dict(json.loads(json.dumps(record), parse_constant=lambda word: word.replace("Infinity", "inf")))
