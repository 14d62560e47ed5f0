"""The chat model that was last loaded in any notebook, for a new kernel's panel to offer."""

from collections.abc import Mapping
from contextlib import suppress
from typing import Any

from jupyter_llm.common import disk
from jupyter_llm.common.paths import user_path
from jupyter_llm.errors import LLMError

_FORMAT, _FILE = 1, "last-model.json"
# Without these, loading it again could mean another download or conversion.
_CHOOSING_FILES = ("engine", "quant", "variant", "revision")


def remember(source: str, options: Mapping[str, Any]) -> None:
    with suppress(OSError, LLMError):  # The home may be read-only.
        path, kept = user_path(source), {name: options[name] for name in _CHOOSING_FILES if options.get(name)}
        record = {"format": _FORMAT, "source": str(path.resolve()) if path.exists() else source, "options": kept}
        disk.write_json(disk.home() / _FILE, record)


def recall() -> tuple[str, dict[str, Any]]:
    """Its source and options. The source is empty if none is known."""
    try:
        record = disk.read_json(file := disk.home() / _FILE)
        disk.check_format(record, _FORMAT, file)
        return str(record["source"]), dict(record["options"])
    except (LLMError, KeyError, TypeError, ValueError):
        return "", {}
