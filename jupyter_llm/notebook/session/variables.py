"""The variables that results go into, and the typed texts that they are made of."""

import keyword
from typing import Any

from IPython.core.interactiveshell import InteractiveShell

from jupyter_llm.errors import SettingError


def check_variable_name(name: str, spelt: str, otherwise: str = "answer") -> None:
    if not name.isidentifier() or keyword.iskeyword(name):
        nearest = "".join(each if f"_{each}".isidentifier() else "_" for each in name).lstrip("0123456789_")
        nearest = nearest if nearest.isidentifier() and not keyword.iskeyword(nearest) else otherwise
        raise SettingError(f"{spelt} needs a Python variable's name, not {name!r}. Try {spelt} {nearest}.")


def user_variables(shell: InteractiveShell) -> dict[str, Any]:
    return {
        name: value
        for name, value in list(shell.user_ns.items())
        if isinstance(name, str) and not name.startswith("_") and name not in shell.user_ns_hidden
    }


def lines_of(typed: str) -> list[str]:
    return [line.strip() for line in typed.split("\n") if line.strip()]


def describe_vectors(name: str | None, vectors: Any, model: str) -> str:
    what = (
        f"{len(vectors):,} arrays, with a row for each token"
        if isinstance(vectors, list)
        else f"float32 array of shape {vectors.shape}"
    )
    return f"{name or 'Vectors'}: {what}, by {model}."
