"""Reading the frame of examples that a method is given."""

from collections.abc import Sequence
from typing import Any

from jupyter_llm.errors import PromptError, SettingError
from jupyter_llm.frames.pipeline.inputs import RowReader, reader_of
from jupyter_llm.frames.pipeline.tables import table_of
from jupyter_llm.labelling.reviews.review import Review


def read_examples(examples: Any, reader: RowReader, answers: Sequence[str]) -> list[tuple[str, list[Any]]]:
    """Each example's text, and its values of the `answers` columns. The text is read as a row's, or from `text`."""
    if examples is None:
        return []
    if isinstance(examples, Review):
        if not len(examples.examples):
            raise SettingError(
                'This review has no examples yet. A random sample is kept to measure; use pick="unsure".'
            )
        examples = examples.examples
    table = table_of(examples.toPandas() if hasattr(examples, "toPandas") else examples)
    columns = [] if table is None else table.columns
    # If the rows are read from one column, the examples' `text` is preferred to a column of that name.
    if table and "text" in columns and (len(reader.columns) == 1 or not set(reader.columns) <= set(columns)):
        reader = reader if reader.columns == ["text"] else reader_of(table.frame, "text")
    if table is None or not {*reader.columns, *answers} <= set(columns):
        raise SettingError(f"examples must be a DataFrame with the columns text and {', '.join(answers)}.")
    texts: list[str] = []
    for position, cells in enumerate(zip(*map(table.values, reader.columns), strict=True)):
        try:
            texts += reader.read(cells)
        except PromptError as error:
            raise SettingError(f"Example {position} has no text, as {error} Drop it.") from error
    return list(zip(texts, map(list, zip(*map(table.values, answers), strict=True)), strict=True))


def read_labelled(examples: Any, reader: RowReader) -> tuple[list[str], list[Any]]:
    """The examples' texts, and their labels."""
    found = read_examples(examples, reader, ["label"])
    return [text for text, _ in found], [label for _, (label,) in found]
