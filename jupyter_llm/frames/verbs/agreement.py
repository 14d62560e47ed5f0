"""`agreement`: how far coders, or models, give the same labels."""

from dataclasses import replace
from typing import Any

from jupyter_llm.errors import SettingError
from jupyter_llm.frames.findings.arguments import read_two_or_more
from jupyter_llm.frames.findings.checks import check_label_count
from jupyter_llm.frames.findings.spark_source import SparkSource
from jupyter_llm.frames.pipeline.tables import table_of
from jupyter_llm.labelling.spelling import LabelColumn, read_label_column, spelt_alike
from jupyter_llm.statistics.agreement import Agreement, agreement_of


def agreement(frame: Any, columns: Any) -> Agreement:
    """Measure how far several columns of labels agree, beyond chance.

    Args:
        columns: A column for each coder, with nulls for the rows that they did not label.

    Returns:
        Krippendorff's `alpha` with its `interval`, Cohen's `kappa` for two columns, and the rows that are
        `disagreements`.

    Example:
        >>> pd.DataFrame({"ana": ["a", "a", "b", "b"], "ben": ["a", "b", "b", "B"]}).llm.agreement(["ana", "ben"]).kappa
        0.5
    """
    import pandas

    columns = read_two_or_more(frame, columns, "agreement")
    table = table_of(frame) or SparkSource(frame).rows_with_values(columns, 2)
    coded = [read_label_column(table.values(name)) for name in columns]
    for name, each in zip(columns, coded, strict=True):
        check_label_count(name, each)
    # All coders' labels take one spelling, so that case, spaces and a trip through CSV make no disagreement.
    everybody = LabelColumn([cell for each in coded for cell in each.cells], any(each.multi for each in coded))
    not_text = frozenset(label for label in everybody.labels if not isinstance(label, str))
    _, alike = spelt_alike(LabelColumn([not_text], everybody.multi), everybody)
    rows = len(table.frame)
    cells = [alike.cells[place * rows : (place + 1) * rows] for place in range(len(columns))]
    _check_comparable(columns, cells)
    found = agreement_of(pandas.DataFrame(dict(enumerate(cells)), dtype=object))
    return replace(found, coders=columns, disagreements=table.taken(found.disagreements.index.tolist()).frame)


def _check_comparable(columns: list[Any], cells: list[list[frozenset[Any] | None]]) -> None:
    are_text = [{type(label) is str for label in LabelColumn(each, False).labels} for each in cells]
    if {True} in are_text and {False} in are_text:
        texts, others = (columns[are_text.index({each})] for each in (True, False))
        raise SettingError(f"The labels of {texts} are text, and those of {others} are not. Convert one of them.")
