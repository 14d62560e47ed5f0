"""`join`: each row beside its closest partners in another frame."""

import collections
from typing import Any

from jupyter_llm.common.reporting import reporter
from jupyter_llm.common.row_results import RowResult
from jupyter_llm.common.texts import Texts
from jupyter_llm.errors import PromptError, SettingError
from jupyter_llm.frames.backends import local
from jupyter_llm.frames.pipeline import existing, provenance
from jupyter_llm.frames.pipeline.call import ModelOrName, read_call
from jupyter_llm.frames.pipeline.inputs import RowReader, reader_of
from jupyter_llm.frames.pipeline.matching import matching_plan
from jupyter_llm.frames.pipeline.rows import compute_rows, texts_of
from jupyter_llm.frames.pipeline.tables import Table, table_of, whole_table
from jupyter_llm.frames.run import show_prompt
from jupyter_llm.labelling.model_choice import ModelsOrNames
from jupyter_llm.matching.matcher import make_matcher
from jupyter_llm.matching.partners import find_partners
from jupyter_llm.settings.declared import EMBED_OPTIONS, TABLE_OPTIONS, TABLE_SETTINGS
from jupyter_llm.settings.options import check_count
from jupyter_llm.settings.signatures import takes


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
    into: str = "similarity",
    model: ModelsOrNames = None,
    embedder: ModelOrName = None,
    **settings: Any,
) -> Any:
    """Put each row beside its closest partner in another frame, by meaning and by spelling.

    Args:
        other: A frame of the same library. Its columns get `_right` where their names are taken.
        left_on: This frame's column of texts, a list of columns, or a template.
        right_on: The same for the other frame; by default, `left_on`.
        condition: Such as "{left} and {right} are the same product". The chat model then judges the candidates.
        k: The most partners for a row.
        threshold: The least similarity, from 0 to 1; by default 0.5, or 0 with a condition.
        how: "inner" drops the rows with no partner, and "left" keeps them.
        into: The name of the similarity's column.
        model: The chat model for a condition, and without one the embedding model.
        embedder: The embedding model; by default, the last one, or else minilm is loaded.
        **settings: With a condition, the chat model's; without one, `cache`, `pooling`, `long` and `kind`.

    Example:
        >>> shop = pd.DataFrame({"name": ["Kettle KT-200", "Desk lamp"]})
        >>> maker = pd.DataFrame({"name": ["Toaster", "KT200 kettle"]})
        >>> shop.llm.join(maker, "name", model=embedder).name_right.tolist()
        ['KT200 kettle']
    """
    table = whole_table(frame, "join", "use llm.embed and pyspark.ml's LSH, or toPandas")
    others, k = _other_table(table, other), check_count(k, "k")
    if how not in ("inner", "left"):
        raise SettingError(f'how is "inner" or "left", not {how!r}. For a right join, swap the two frames.')
    call = read_call("join", frame, reader_of(frame, left_on), into, settings)
    right = reader_of(other, left_on if right_on is None else right_on)
    matcher = make_matcher(condition, threshold, 0.5, model, embedder, call.options.instructions, call.settings)

    def compute(rows: list[Texts]) -> list[RowResult]:
        """A row's values are its k best partners, each as its position, similarity and confidence."""
        positions = _positions_by_text(others, right, call.options.errors)
        texts = list(dict.fromkeys(text for (text,) in rows))
        results = {}
        for text, (found, warnings, error) in zip(
            texts, find_partners(matcher, texts, list(positions), k), strict=True
        ):
            partners = [(at, each.similarity, each.confidence) for each in found for at in positions[each.text][:k]]
            results[text] = RowResult(partners[:k], warnings, error)
        return [results[text] for (text,) in rows]

    outputs = [(into, "float"), *([] if condition is None else [("match_confidence", "float")])]
    plan = matching_plan(call, matcher, outputs, compute, right_on=right.fields, k=k, how=how)
    if call.options.show_prompt:
        return show_prompt(frame, plan)
    existing.check_columns(plan, table.columns, records := provenance.of_table(table))
    stale = existing.stale_columns(plan, table.columns, records)
    with local.running(plan):
        results = compute_rows(plan, list(map(table.values, call.reader.columns)), finished={})
    record = provenance.describe(plan) | {"counts": local.report(plan, results)}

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


def _positions_by_text(others: Table, reader: RowReader, errors: str) -> dict[str, list[int]]:
    positions, unread = collections.defaultdict[str, list[int]](list), list[int]()
    for position, text in enumerate(texts_of(reader, others)):
        (unread if text is None else positions[text]).append(position)
    if unread:
        problem = f"{len(unread):,} of the other frame's rows have no text; the first is at position {unread[0]}."
        if errors == "raise":
            raise PromptError(f"{problem} Drop them, or convert them to text.")
        reporter().notice(f"{problem} They match nothing.")
    return positions
