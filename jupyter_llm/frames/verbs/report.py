"""`report`: the methods paragraph, written from provenance and the checked rows."""

from typing import Any

from jupyter_llm.errors import SettingError
from jupyter_llm.frames.findings import methods
from jupyter_llm.frames.findings.arguments import read_columns, read_level
from jupyter_llm.frames.findings.checks import checks_of
from jupyter_llm.frames.findings.validation import validation
from jupyter_llm.frames.pipeline.inputs import check_is_column
from jupyter_llm.frames.run import provenance_of


class Markdown(str):
    """Text that a notebook renders."""

    __slots__ = ()

    def _repr_markdown_(self) -> str:
        return str(self)

    def _repr_pretty_(self, printer: Any, _is_cycle: bool) -> None:
        printer.text(str(self))


def report(frame: Any, column: Any, truth: Any = None, by: Any = None, level: float = 0.95) -> Markdown:
    """Write how a column was made and checked, for a paper's methods section. No model runs, and no row is quoted.

    Args:
        column: A result column.
        truth: As for `estimate`. With it, the text gives the sample, accuracy, agreement and each label's share.
        by: The groups to give shares for, as for `estimate`.
        level: How often a share's interval holds.

    Returns:
        Markdown text, which a notebook renders.

    Example:
        >>> print(df.llm.classify("text", ["lost card", "refund"], model=embedder).llm.report("label"))
        The column label was made from text by the classify method of jupyter-llm ...
    """
    check_is_column(column, list(frame.columns))
    by, level = read_columns(frame, by), read_level(level)
    if by and truth is None:
        raise SettingError("by gives shares for groups, and shares need checked rows. Give truth too.")
    record = provenance_of(frame).get(column)
    paragraphs = methods.how_made(column, record)
    if truth is None:
        paragraphs.append(methods.NOT_CHECKED)
    else:
        paragraphs += validation(checks_of(frame, [column], truth, by)[0], level)
    return Markdown("\n\n".join(paragraphs) + "\n")
