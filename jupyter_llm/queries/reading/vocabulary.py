"""The phrases of `vocabulary.toml`, each with its kind and its meaning."""

import tomllib
from importlib import resources
from typing import Any, NamedTuple


class Extreme(NamedTuple):
    direction: Any
    of: str = ""
    """What it measures: "age" for "oldest", "amount" for "most", "rows" for "most common", "merit" for "best"."""


class Comparison(NamedTuple):
    test: Any
    of: str = ""
    """What it compares: "age" for "older than"."""


def _read() -> dict[str, tuple[str, Any]]:
    types = {"extreme": Extreme, "comparative": Extreme, "compare": Comparison, "bound": Comparison}
    phrases: dict[str, tuple[str, Any]] = {}
    text = resources.files(__package__).joinpath("vocabulary.toml").read_text(encoding="utf-8")
    for kind, listed in tomllib.loads(text).items():
        for meaning, spellings in listed.items() if isinstance(listed, dict) else [("", listed)]:
            phrases |= dict.fromkeys(spellings, (kind, types[kind](*meaning.split()) if kind in types else meaning))
    return phrases


PHRASES = _read()
