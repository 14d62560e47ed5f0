"""`join`: each row beside its closest partners in another frame."""

from typing import Any

from jupyter_llm.common.reporting import reporter
from jupyter_llm.common.row_results import RowResult
from jupyter_llm.common.texts import Texts
from jupyter_llm.errors import PromptError, SettingError
from jupyter_llm.frames.backends import local
from jupyter_llm.frames.pipeline import existing, provenance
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
from jupyter_llm.frames.pipeline.rows import compute_rows
from jupyter_llm.frames.pipeline.tables import Table, table_of, whole_table
from jupyter_llm.frames.run import show_prompt
from jupyter_llm.labelling.assembly import Options
from jupyter_llm.labelling.model_choice import ModelsOrNames
from jupyter_llm.matching.matcher import make_matcher
from jupyter_llm.matching.partners import find_partners
from jupyter_llm.matching.records import Record
from jupyter_llm.settings.declared import EMBED_OPTIONS, TABLE_OPTIONS, TABLE_SETTINGS
from jupyter_llm.settings.options import check_count
from jupyter_llm.settings.signatures import takes

# With one_to_one, most wrong pairs lose to a better one, so the bar can be lower.
_THRESHOLD, _THRESHOLD_ONE_TO_ONE = 0.5, 0.4


@takes(TABLE_OPTIONS, TABLE_SETTINGS, EMBED_OPTIONS)
def join(
    frame: Any,
    other: Any,
    left_on: Any,
    right_on: Any = None,
    condition: str | None = None,
    k: int = 1,
    threshold: float | None = None,
    how: str = "inner",
    *,
    one_to_one: bool = False,
    by: Any = None,
    check_numbers: bool = True,
    into: str = "similarity",
    model: ModelsOrNames = None,
    embedder: ModelOrName = None,
    **settings: Any,
) -> Any:
    """Put each row beside its closest partner in another frame, by meaning and by spelling.

    Args:
        other: A frame of the same library. Its columns get `_right` where their names are taken.
        left_on: This frame's column of texts, a template, or a list of columns, which are compared one by one.
        right_on: The same for the other frame; by default, `left_on`.
        condition: Such as "{left} and {right} are the same product". The candidates are then judged as by `verify`.
        k: The most partners for a row.
        threshold: The least similarity, from 0 to 1; by default 0.5, or 0.4 with `one_to_one`, or 0 with a condition.
        how: "inner" drops the rows with no partner, and says how many. "left" keeps them.
        one_to_one: Use each row of the other frame once at most. The most similar pairs are made first.
        by: A column of both frames, or a list of them. Only rows that are equal in these are compared.
        check_numbers: Whether numbers and codes that conflict keep rows apart.
        into: The name of the similarity's column.
        model: With a condition, its judges: an NLI model, a chat model, or both. Without one, the embedding model.
        embedder: The embedding model; by default, the last one, or else minilm is loaded.
        **settings: With a condition, `cache` and a chat model's; without one, `cache`, `pooling`, `long` and `kind`.

    Example:
        >>> shop = pd.DataFrame({"name": ["Kettle KT-200", "Desk lamp"]})
        >>> maker = pd.DataFrame({"name": ["Toaster", "KT200 kettle"]})
        >>> shop.llm.join(maker, "name", how="left", model=embedder).name_right.fillna("none").tolist()
        ['KT200 kettle', 'none']
    """
    table = whole_table(frame, "join", "use llm.embed and pyspark.ml's LSH, or toPandas")
    others, k = _other_table(table, other), check_count(k, "k")
    if how not in ("inner", "left"):
        raise SettingError(f'how is "inner" or "left", not {how!r}. For a right join, swap the two frames.')
    call = read_call("join", frame, reader_of(frame, left_on), into, settings)
    right_on = left_on if right_on is None else right_on
    right, with_cells = reader_of(other, right_on), is_by_column(left_on, right_on)
    one_to_one, by = check_switch(one_to_one, "one_to_one"), by_names(by)
    our_blocks, their_blocks = block_numbers(by, table, others)
    options = Options(model, embedder, True, call.options.instructions, call.settings)
    usual = _THRESHOLD_ONE_TO_ONE if one_to_one else _THRESHOLD
    matcher = make_matcher(condition, threshold, usual, check_switch(check_numbers, "check_numbers"), options)

    def compute(_: list[Texts]) -> list[RowResult]:
        """A row's values are its k best partners, each as its position, similarity and confidence."""
        ours = list(filter(None, records_of(table, call.reader, our_blocks, with_cells)))
        theirs = records_of(others, right, their_blocks, with_cells)
        _report_unread(theirs, call.options.errors)
        found = find_partners(matcher, ours, theirs, column_names(call.reader, right), k, one_to_one)
        return [RowResult(*each) for each in found]

    outputs = [(into, "float"), *([] if condition is None else [("match_confidence", "float")])]
    arguments = {"right_on": right.fields, "k": k, "how": how, "one_to_one": one_to_one, "by": list(map(str, by))}
    plan = matching_plan(call, matcher, outputs, compute, **arguments)
    if call.options.show_prompt:
        return show_prompt(frame, plan)
    existing.check_columns(plan, table.columns, records := provenance.of_table(table))
    stale = existing.stale_columns(plan, table.columns, records)
    with local.running(plan):
        results = compute_rows(plan, list(map(table.values, call.reader.columns)), finished={})
    unmatched = sum(not result.values and not result.error for result in results)
    record = provenance.describe(plan) | {"counts": local.report(plan, results) | {"unmatched": unmatched}}
    if unmatched and how == "inner":
        reporter().notice(
            f'{unmatched:,} of {len(results):,} rows have no partner, and are left out. how="left" keeps them.'
        )

    left_rows, right_rows, paired = [], [], []
    for position, result in enumerate(results):
        # A row with an error stays, as nobody knows whether it has a partner.
        for partner, *values in result.values or ([(None, None, None)] if how == "left" or result.error else []):
            left_rows.append(position)
            right_rows.append(partner)
            paired.append(result._replace(values=values))
    both = (
        table.without(stale)
        .taken(left_rows)
        .beside(others.taken(right_rows), reserved=[name for name, _ in plan.columns])
    )
    return local.write(both, plan, paired, record, source=table)


def _other_table(table: Table, other: Any) -> Table:
    others = table_of(other)
    if others is None or type(others) is not type(table):
        ours, theirs = (
            f"{type(each).__module__.partition('.')[0]} {type(each).__name__}" for each in (table.frame, other)
        )
        raise PromptError(f"other must be a {ours} too, and not a {theirs}. Convert it first.")
    return others


def _report_unread(records: list[Record | None], errors: str) -> None:
    if unread := [position for position, record in enumerate(records) if record is None]:
        problem = f"{len(unread):,} of the other frame's rows have no text; the first is at position {unread[0]}."
        if errors == "raise":
            raise PromptError(f"{problem} Drop them, or convert them to text.")
        reporter().notice(f"{problem} They match nothing.")
