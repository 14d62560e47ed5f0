"""`redact(share=)`: a frame that holds the redacted text, and nothing else that the user did not ask for."""

from collections.abc import Sequence
from typing import Any

from jupyter_llm.common.texts import Texts
from jupyter_llm.errors import PromptError, SettingError
from jupyter_llm.frames.backends.spark import column_of
from jupyter_llm.frames.pipeline import provenance
from jupyter_llm.frames.pipeline.inputs import RowReader, check_is_column
from jupyter_llm.frames.pipeline.plan import Plan
from jupyter_llm.frames.pipeline.tables import table_of
from jupyter_llm.templating.row_templates import EmptyRow


class DiscreetReader:
    """Another reader's error may quote a cell or a file's name. This one's never does."""

    def __init__(self, reader: RowReader) -> None:
        self._reader, self.columns, self.fields = reader, reader.columns, reader.fields

    def read(self, cells: Sequence[Any]) -> Texts:
        try:
            return self._reader.read(cells)
        except EmptyRow:
            raise
        except PromptError:
            raise PromptError("This row could not be read as text. Without share=, its error says why.") from None


def columns_to_share(frame: Any, share: object, reader: RowReader) -> list[Any]:
    """The user's own columns that go with the redacted text."""
    names = [] if share is True else list(share) if isinstance(share, list | tuple) else [share]
    for name in names:
        check_is_column(name, list(frame.columns))
        if name in reader.columns:
            raise SettingError(f"share cannot hold {name}, as that is the text before it is redacted. Leave it out.")
    return names


def shared(result: Any, plan: Plan, others: list[Any]) -> Any:
    """It has a new index, and no notes but this plan's record. The spans would tell each name's length."""
    ours = [plan.call.into, plan.error_column]
    others = [name for name in dict.fromkeys(others) if name not in ours]
    table = table_of(result)
    if table is None:
        selected = result.select(*(column_of(result, name) for name in [*others, *ours]))
        for name in others:
            selected = selected.withMetadata(name, {})
        return selected
    bare = table.keys_of([*others, *ours], list(range(len(result))))
    bare.set_note(provenance.KEY, [provenance.of_table(table)[plan.call.into] | {"columns": ours}])
    return bare.frame
