"""`dedupe`: groups of rows that name the same thing."""

from typing import Any

from jupyter_llm.common.row_results import RowResult
from jupyter_llm.common.texts import Texts
from jupyter_llm.frames.pipeline.call import ModelOrName, read_call
from jupyter_llm.frames.pipeline.inputs import reader_of
from jupyter_llm.frames.pipeline.matching import (
    block_numbers,
    by_names,
    check_switch,
    column_names,
    is_by_column,
    matching_plan,
    records_of,
)
from jupyter_llm.frames.pipeline.tables import whole_table
from jupyter_llm.frames.run import run
from jupyter_llm.labelling.assembly import Options
from jupyter_llm.labelling.model_choice import ModelsOrNames
from jupyter_llm.matching.duplicates import find_duplicates
from jupyter_llm.matching.matcher import make_matcher
from jupyter_llm.settings.declared import EMBED_OPTIONS, TABLE_OPTIONS, TABLE_SETTINGS
from jupyter_llm.settings.signatures import takes

# Rows of three columns or more seldom agree by chance, so their bar can be lower.
_THRESHOLD, _THRESHOLD_FOR_MANY_COLUMNS = 0.65, 0.6


@takes(TABLE_OPTIONS, TABLE_SETTINGS, EMBED_OPTIONS)
def dedupe(
    frame: Any,
    columns: Any,
    threshold: float | None = None,
    condition: str | None = None,
    *,
    by: Any = None,
    check_numbers: bool = True,
    into: str = "duplicate",
    model: ModelsOrNames = None,
    embedder: ModelOrName = None,
    **settings: Any,
) -> Any:
    """Mark the rows that name the same thing as an earlier one. No row is dropped.

    Args:
        columns: A column of texts, a template such as "{name}, {city}", or a list of columns to compare one by one.
        threshold: The least similarity, from 0 to 1; by default 0.65, 0.6 for over two columns, or 0 with a condition.
        condition: Such as "{left} and {right} are the same firm". The candidates are then judged as by `verify`.
        by: A column, or a list of them. Only rows that are equal in these are compared.
        check_numbers: Whether numbers and codes that conflict keep rows apart.
        into: The results are `<into>_group` and `is_<into>`, which is false for a group's first row.
        model: With a condition, its judges: an NLI model, a chat model, or both. Without one, the embedding model.
        embedder: The embedding model; by default, the last one, or else minilm is loaded.
        **settings: With a condition, `cache` and a chat model's; without one, `cache`, `pooling`, `long` and `kind`.

    Example:
        >>> firms = pd.DataFrame({"name": ["Northwind Ltd.", "Blue Kiln", "NORTHWIND LTD"]})
        >>> firms.llm.dedupe("name", model=embedder).is_duplicate.tolist()
        [False, False, True]
    """
    table = whole_table(frame, "dedupe", "use dropDuplicates, and then toPandas")
    call = read_call("dedupe", frame, reader_of(frame, columns), into, settings)
    by, names = by_names(by), column_names(call.reader)
    (blocks,) = block_numbers(by, table)
    options = Options(model, embedder, True, call.options.instructions, call.settings)
    usual = _THRESHOLD_FOR_MANY_COLUMNS if len(names) > 2 else _THRESHOLD
    matcher = make_matcher(condition, threshold, usual, check_switch(check_numbers, "check_numbers"), options)

    def compute(_: list[Texts]) -> list[RowResult]:
        records = list(filter(None, records_of(table, call.reader, blocks, is_by_column(columns))))
        numbers, results = dict[int, int](), []
        for group, warnings in find_duplicates(matcher, records, names):
            is_duplicate = group in numbers
            results.append(RowResult([numbers.setdefault(group, len(numbers)), is_duplicate], warnings))
        return results

    outputs = [(f"{into}_group", "int"), (f"is_{into}", "bool")]
    return run(frame, matching_plan(call, matcher, outputs, compute, by=list(map(str, by))))
