"""Checking the values that a user gives, and laying them over the defaults."""

import numbers
import secrets
from collections.abc import Mapping
from typing import Any

from jupyter_llm.common.reporting import reporter
from jupyter_llm.errors import SettingError, did_you_mean
from jupyter_llm.settings.declared import (
    EMBED_OPTIONS,
    FILTERS,
    LOAD_OPTIONS,
    SETTINGS,
    STRUCTURED_OUTPUTS,
    TABLE_OPTIONS,
    TOKEN_RULES,
    EmbedOptions,
    LoadOptions,
    Settings,
    TableOptions,
)
from jupyter_llm.settings.old_names import hint_for
from jupyter_llm.settings.options import check_all

_RIVALS = ((STRUCTURED_OUTPUTS, STRUCTURED_OUTPUTS), (("mirostat",), FILTERS), (FILTERS, ("mirostat",)))


def check_settings(values: Mapping[str, object]) -> dict[str, Any]:
    return check_all(SETTINGS, values, "setting", hint_for)


def check_load_options(values: Mapping[str, object]) -> LoadOptions:
    checked = check_all(LOAD_OPTIONS, values, "load option", hint_for)
    if quant := checked.get("quant"):
        checked["quant"] = {"fp16": "f16", "fp32": "f32"}.get(quant.lower(), quant)
    return LoadOptions(**checked)


def check_embed_options(values: Mapping[str, object]) -> EmbedOptions:
    return EmbedOptions(**check_all(EMBED_OPTIONS, values, "embedding option", lambda _name: ""))


def split_table_options(values: Mapping[str, object]) -> tuple[TableOptions, dict[str, Any]]:
    """What every table method takes, checked; and the other keywords, which are for the model."""
    for name in values.keys() - TABLE_OPTIONS.keys() - SETTINGS.keys():
        if hint := did_you_mean(name, TABLE_OPTIONS, cutoff=0.8):
            raise SettingError(f"There is no option named {name}. {hint}")
    own = {name: value for name, value in values.items() if name in TABLE_OPTIONS}
    others = {name: value for name, value in values.items() if name not in TABLE_OPTIONS}
    return TableOptions(**check_all(TABLE_OPTIONS, own, "table option", lambda _name: "")), others


def usable_settings(recommended: Mapping[str, object]) -> dict[str, object]:
    """A model's recommended values, less any that are out of range."""
    usable = {}
    for name, value in recommended.items():
        try:
            usable[name] = SETTINGS[name].check(value)
        except SettingError as error:
            reporter().notice(f"A setting that the model recommends is not used: {error}")
    return usable


def resolve_settings(given: Mapping[str, object], recommended: Mapping[str, Any]) -> Settings:
    """A call's values over the model's recommended ones over ours, with a seed drawn if there is none."""
    values = check_settings(given)
    if values.get("temperature") == 0:  # With nothing else given, that is plain arg-max.
        recommended = {name: value for name, value in recommended.items() if name not in TOKEN_RULES}
    if values.get("seed") is None:
        values["seed"] = 0 if values.get("reproducible") else secrets.randbits(32)
    settings = Settings(**merge_settings(recommended, values))
    if settings.mirostat and settings.filters:
        raise SettingError(f"mirostat takes the place of {' and '.join(settings.filters)}. Set one or the other.")
    outputs = [name for name in STRUCTURED_OUTPUTS if values.get(name) is not None]
    if len(outputs) > 1:
        raise SettingError(f"An answer has one structured output, and {' and '.join(outputs)} are both set. Keep one.")
    if settings.choices is not None and settings.think:
        raise SettingError(
            "choices are scored straight after the prompt, with no thinking. Use regex, or leave out think."
        )
    if settings.prefill and (settings.choices is not None or settings.think):
        rival = "think" if settings.think else "choices"
        raise SettingError(f"prefill and {rival} each decide how the answer begins. Keep one.")
    for name in ("stop", *TOKEN_RULES) if settings.choices is not None else ("stop",) if outputs else ():
        if values.get(name):
            reporter().notice(f"{name} has no effect with {outputs[0]}.")
    needs = {"keep": "overflow set to shift"} if settings.overflow != "shift" else {}
    needs |= {} if settings.mirostat else {"mirostat_tau": "mirostat", "mirostat_eta": "mirostat"}
    for name, need in needs.items():
        if getattr(settings, name) != SETTINGS[name].default:
            reporter().notice(f"{name} has no effect without {need}.")
    return settings


def is_seeded(given: Mapping[str, object]) -> bool:
    """Whether the same call draws the same numbers. With `reproducible`, the seed is 0 unless it is set."""
    return given.get("seed") is not None or bool(given.get("reproducible"))


def merge_settings(*layers: Mapping[str, Any]) -> dict[str, Any]:
    """Later layers win. A structured output displaces any other beneath it, as do Mirostat and the filters."""
    merged: dict[str, Any] = {}
    for layer in layers:
        for winners, losers in _RIVALS:
            if any(_is_on(name, layer.get(name)) for name in winners):
                merged = {name: value for name, value in merged.items() if name not in losers}
        merged |= layer
    return merged


def _is_on(name: str, value: object) -> bool:
    # Some values have yet to be checked, and an array has no plain truth.
    return value is not None and not (isinstance(value, numbers.Real) and value == SETTINGS[name].off)
