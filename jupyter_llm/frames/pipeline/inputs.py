"""What a verb reads of a row: a column, a list of columns, or a template."""

from collections.abc import Hashable, Sequence
from typing import Any, Protocol

from jupyter_llm.common.texts import Texts, is_null
from jupyter_llm.errors import PromptError
from jupyter_llm.pictures.marks import stand_in
from jupyter_llm.pictures.picture import is_picture
from jupyter_llm.templating.row_templates import EmptyRow, RowTemplate, all_empty, no_such_column
from jupyter_llm.templating.values import as_text


class RowReader(Protocol):
    columns: list[Any]
    fields: Texts
    """What stands for each text where a prompt is written down, such as `{body}`."""

    def read(self, cells: Sequence[Any]) -> Texts:
        """One row's texts, from its values of `columns`. It raises PromptError if the row has none."""


def reader_of(frame: Any, given: Any) -> RowReader:
    """For a verb's `column` argument. It reads one text. A real column's name wins over any other meaning."""
    columns = list(frame.columns)
    given = [own_name(frame, each) for each in given] if isinstance(given, list) else own_name(frame, given)
    if isinstance(given, Hashable) and given in columns:
        return _Column(given)
    if isinstance(given, str) and "{" in given:
        return _Filled(RowTemplate(given, columns))
    if isinstance(given, list) and given:
        for name in given:
            check_is_column(name, columns)
        return _Joined(given)
    check_is_column(given, columns)
    return _Column(given)


def template_of(frame: Any, text: object) -> RowTemplate:
    """For a prompt or a claim. It reads a text for each of its fields."""
    if not isinstance(text, str):
        raise PromptError(f'The prompt is text with fields, such as "Reply to {{text}}", not a {type(text).__name__}.')
    return RowTemplate(text, frame.columns)


def own_name(frame: Any, name: Any) -> Any:
    """The name that a column really has. pandas also finds one by other spellings, such as a date's text."""
    columns = frame.columns
    if hasattr(columns, "get_loc") and isinstance(name, Hashable) and name not in list(columns) and name in columns:
        found = columns[columns.get_loc(name)]
        if not hasattr(found, "get_loc"):
            return found
        if len(found) == 1:
            return found[0]
    return name


def is_plain(reader: RowReader) -> bool:
    """Whether its texts are one column's cells as they stand, so that a library can search for them."""
    return isinstance(reader, _Column)


def check_is_column(name: Any, columns: list[Any]) -> None:
    if not isinstance(name, Hashable) or name is None:
        raise PromptError(
            'A column is given by its name, such as "text", or as a list of names or a template, '
            f"and not as {'an empty list' if isinstance(name, list) and not name else f'a {type(name).__name__}'}."
        )
    if name not in columns:
        raise no_such_column(name, columns)


class _Column:
    def __init__(self, name: Any) -> None:
        self.columns = [name]
        self.fields: Texts = (f"{{{name}}}",)

    def read(self, cells: Sequence[Any]) -> Texts:
        (name,), (cell,) = self.columns, cells
        if is_null(cell):
            raise EmptyRow(f"{name} is null.")
        if not isinstance(cell, str):
            if is_picture(cell):
                return (stand_in(cell, str(name)),)
            # The value is not quoted, as the error column may be shared where the text may not.
            raise PromptError(f"{name} is not text: its type is {type(cell).__name__}. Convert it first.")
        if not cell.strip():
            raise all_empty(self.columns)
        return (cell,)


class _Joined:
    """A line for each column that has a value."""

    def __init__(self, names: list[Any]) -> None:
        self.columns = list(names)
        self.fields: Texts = ("\n".join(f"{{{name}}}" for name in names),)

    def read(self, cells: Sequence[Any]) -> Texts:
        named = zip(self.columns, cells, strict=True)
        lines = (as_text(cell, "", str(name)) for name, cell in named if not is_null(cell))
        if text := "\n".join(filter(str.strip, lines)).strip():
            return (text,)
        raise all_empty(self.columns)


class _Filled:
    def __init__(self, template: RowTemplate) -> None:
        self._template = template
        self.columns = template.columns
        self.fields: Texts = (template.fill(template.fields),)

    def read(self, cells: Sequence[Any]) -> Texts:
        return (self._template.fill(self._template.read(cells, nulls_are_empty=True)).strip(),)


class Pair:
    """Two readers' texts, side by side."""

    def __init__(self, first: RowReader, second: RowReader) -> None:
        self._first, self._second = first, second
        self.columns = [*first.columns, *second.columns]
        self.fields = first.fields + second.fields

    def read(self, cells: Sequence[Any]) -> Texts:
        count = len(self._first.columns)
        return self._first.read(cells[:count]) + self._second.read(cells[count:])
