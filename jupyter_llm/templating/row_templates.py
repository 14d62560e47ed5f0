"""A prompt with `{column}` fields, read once and filled for each row."""

import re
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from jupyter_llm.common.reporting import reporter
from jupyter_llm.common.texts import is_null
from jupyter_llm.errors import PromptError, did_you_mean
from jupyter_llm.pictures.marks import pictures_first
from jupyter_llm.templating.fields import FIELD, Fields, field_pattern

_LIKE_A_COLUMN = re.compile(r"(?<![{\w])\{ *(?P<name>\w[\w -]*?) *(?:[.\[(][^{}\n]*)?\}")


class EmptyRow(PromptError):
    """A row is null or blank where it is read."""


class RowTemplate:
    def __init__(self, text: str, columns: Iterable[object], namespace: Mapping[str, Any] | None = None) -> None:
        """Fields that name no column are filled from `namespace`, once."""
        by_name = {str(column): column for column in columns}
        self._pattern = field_pattern("|".join(map(re.escape, by_name)) or "(?!)")
        parts, unknown = Fields(namespace or {}).split(text, later=self._pattern)
        if unknown:
            raise no_such_column(unknown[0], by_name, f"To keep the braces as text, write {{{{{unknown[0]}}}}}.")
        for found in _LIKE_A_COLUMN.finditer(text):
            if not self._pattern.fullmatch(found[0]) and not FIELD.fullmatch(found[0]):
                _check_unfilled(found, by_name)
        self._texts = [part for part in parts[::2] if isinstance(part, str)]
        self.fields = tuple(part[0] for part in parts if not isinstance(part, str))
        """As they were typed, braces and all."""
        self._names = list(dict.fromkeys(part["name"] for part in parts if not isinstance(part, str)))
        self.columns = [by_name[name] for name in self._names]
        if not self.columns:
            example = next(iter(by_name), "text")
            raise PromptError(
                f"The prompt names no column, so every row would be asked the same. Add one, as in {{{example}}}."
            )

    def read(self, cells: Sequence[Any], nulls_are_empty: bool = False) -> tuple[str, ...]:
        """The text of each field, from one row's values of `columns`."""
        values = dict(zip(self._names, cells, strict=True))
        nulls = [name for name, cell in values.items() if is_null(cell)]
        if nulls and not nulls_are_empty:
            raise EmptyRow(f"{nulls[0]} is null.")
        fields = Fields(values)
        matches = filter(None, map(self._pattern.fullmatch, self.fields))
        texts = tuple("" if found["name"] in nulls else fields.text_of(found) for found in matches)
        if not any(text.strip() for text in texts):
            raise all_empty(self._names)
        return texts

    def fill(self, texts: Sequence[str]) -> str:
        return pictures_first("".join(fixed + text for fixed, text in zip(self._texts, [*texts, ""], strict=True)))


def all_empty(columns: Sequence[object]) -> EmptyRow:
    return EmptyRow(f"{' and '.join(map(str, columns))} {'is' if len(columns) == 1 else 'are'} empty.")


def _check_unfilled(found: re.Match[str], columns: Mapping[str, object]) -> None:
    """Braces that are no field stay as typed, which would spoil every row if a column was meant."""
    if found["name"] in columns:
        raise PromptError(
            f"{found[0]} is not a field, as nothing in a prompt is computed. "
            f"Write {{{found['name']}}}, or make a column first."
        )
    if did_you_mean(found["name"], columns):
        raise no_such_column(found["name"], columns)
    reporter().notice(f"{found[0]} names no column, so it stays as typed.")


def no_such_column(name: object, columns: Iterable[object], advice: str = "") -> PromptError:
    names = list(map(str, columns))
    listed = ", ".join(names[:50])
    if len(names) > 50:
        listed += ", …"
    hint = did_you_mean(str(name), names, advice)
    return PromptError(f"There is no column named {name}. The columns are: {listed}. {hint}".strip())
