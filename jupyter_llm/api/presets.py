"""Named system prompts with their settings, in one JSON file in the user's config folder."""

import json
import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import platformdirs

from jupyter_llm.common import disk
from jupyter_llm.common.textfiles import read_text
from jupyter_llm.errors import SettingError, did_you_mean, one_line
from jupyter_llm.runtime.as_code import savable_settings
from jupyter_llm.settings.resolve import check_settings

_FORMAT = 1


def presets_file() -> Path:
    is_moved = bool(os.environ.get("JUPYTER_LLM_HOME"))
    return (
        disk.home() / "config" if is_moved else platformdirs.user_config_path("jupyter-llm", appauthor=False)
    ) / "presets.json"


def all_presets() -> dict[str, dict[str, Any]]:
    file = presets_file()
    if not file.exists():
        return {}
    try:
        record = json.loads(read_text(file))
        disk.check_format(record, _FORMAT, file)
        return {name: dict(settings) for name, settings in record["presets"].items()}
    except (ValueError, KeyError, TypeError, AttributeError, RecursionError) as error:
        raise SettingError(f"{file} does not hold presets ({one_line(error)}). Correct it, or delete it.") from error


def preset(name: str) -> dict[str, Any]:
    known = all_presets()
    if name not in known:
        hint = did_you_mean(name, known, f"There are: {', '.join(known)}." if known else "%llm_panel saves one.")
        raise SettingError(f"There is no preset named {name}. {hint}")
    return check_settings(known[name])


def save(name: str, settings: Mapping[str, Any]) -> None:
    if not name.strip():
        raise SettingError("A preset needs a name. Type one.")
    with _changing() as presets:
        presets[name] = savable_settings(settings)


def delete(name: str) -> None:
    with _changing() as presets:
        presets.pop(name, None)


@contextmanager
def _changing() -> Iterator[dict[str, dict[str, Any]]]:
    """Another kernel may be saving one too."""
    with disk.writing(presets_file().parent):
        presets_file().parent.chmod(0o700)
        presets = all_presets()
        yield presets
        disk.write_json(presets_file(), {"format": _FORMAT, "presets": presets}, private=True)
