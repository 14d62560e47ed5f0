"""Describing a failure to a model: the code, the user's lines that led to the error, the values and the causes."""

import inspect
import re
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from jupyter_llm.common.objects import is_a
from jupyter_llm.notebook.fixing.failure import Cause, Failure
from jupyter_llm.templating.descriptions import headline
from jupyter_llm.templating.samples import CONTAINERS, brief, corner_of
from jupyter_llm.templating.tables import is_frame, is_series

_MOST_TABLES, _MOST_VALUES, _FIRST_VALUES = 4, 6, 3
_DOTTED_NAME = re.compile(r"(?<![\w.])[^\W\d]\w*(?:\.[^\W\d]\w*)*")


def fix_prompt(failure: Failure, causes: Sequence[Cause], hint: str = "") -> str:
    code, steps = failure.code, failure.steps
    sources = dict.fromkeys(step.source for step in steps if step.source and not _is_in(step.source, code))
    request = _request(bool(causes))
    if sources:
        request += " If a function is at fault, define it again in that block."
    paragraphs = [
        "\n".join([*_tables(failure), *list(_values(failure))[:_MOST_VALUES]]),
        f"This notebook cell failed:\n\n```python\n{code}\n```",
        *(f"It uses this function:\n\n```python\n{source}\n```" for source in sources),
        "\n".join([*(step.sentence for step in steps if step.line != code), f"The error was: {failure.message}"]),
        "\n".join(f"{cause.fact} {cause.advice}".strip() for cause in causes),
        hint and f"A hint: {hint}",
        request,
    ]
    return "\n\n".join(filter(None, paragraphs))


def worked_example(has_cause: bool) -> list[dict[str, Any]]:
    """Without one, a small model writes a whole program, which loads files that it has made up."""
    question = [
        "t is a pandas DataFrame with 9 rows and 2 columns: 'k' (str), 'v' (int64).",
        "This notebook cell failed:\n\n```python\nn = 2\ntop = t.nlargest(n)['k']\n```",
        "The error was: TypeError: DataFrame.nlargest() missing 1 required positional argument: 'columns'",
        *["nlargest needs a column. Write .nlargest(n, 'v')."] * has_cause,
        _request(has_cause),
    ]
    answer = "nlargest needs a column.\n\n" * (not has_cause) + "```python\nn = 2\ntop = t.nlargest(n, 'v')['k']\n```"
    return [{"role": "user", "content": "\n\n".join(question)}, {"role": "assistant", "content": answer}]


def _request(has_cause: bool) -> str:
    return "Say in one sentence what is wrong. " * (not has_cause) + "Give the cell again, with this error fixed."


def _tables(failure: Failure) -> list[str]:
    """Those in the failing lines come first, from the innermost out."""
    places: list[tuple[str, Mapping[str, Any]]] = [(step.line, step.variables) for step in reversed(failure.steps)]
    places += [(step.source, step.variables) for step in reversed(failure.steps)]
    found: dict[int, tuple[str, Any]] = {}
    for code, variables in [*places, (failure.code, failure.namespace)]:
        for name, value in _named_in(code, variables):
            if is_frame(value):
                found.setdefault(id(value), (name, value))
    question = f"{failure.message[:200]} {failure.code}"
    return [headline(table, name, question, resolves_plans=True) for name, table in list(found.values())[:_MOST_TABLES]]


def _values(failure: Failure) -> Iterator[str]:
    for name, value in failure.values.items():
        if is_series(value):
            yield f"{name} begins {brief(value.head(_FIRST_VALUES).to_list())}."
        elif is_a(value, "numpy", "ndarray") and value.ndim:
            yield f"{headline(value, name)} It begins {' '.join(corner_of(value)[1].splitlines()[:2])}."
        elif type(value) in CONTAINERS:
            yield f"{headline(value, name)} It begins {brief(value)}."
        elif not (is_frame(value) or inspect.ismodule(value) or callable(value)):
            yield headline(value, name)


def _named_in(code: str, variables: Mapping[str, Any]) -> Iterator[tuple[str, Any]]:
    """By a search of the text, as the cell may not parse."""
    for dotted in dict.fromkeys(_DOTTED_NAME.findall(code)):
        name, *attributes = dotted.split(".")
        value = variables.get(name)
        yield name, value
        for attribute in attributes:  # As in self.df. Looked up so that no property runs.
            name, value = f"{name}.{attribute}", inspect.getattr_static(value, attribute, None)
            yield name, value


def _is_in(source: str, cell: str) -> bool:
    return " ".join(source.split()) in " ".join(cell.split())
