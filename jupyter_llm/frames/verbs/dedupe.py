"""`dedupe`: groups of rows that name the same thing."""

from typing import Any

from jupyter_llm.common.row_results import RowResult
from jupyter_llm.common.texts import Texts
from jupyter_llm.frames.pipeline.call import ModelOrName, read_call
from jupyter_llm.frames.pipeline.inputs import reader_of
from jupyter_llm.frames.pipeline.matching import matching_plan
from jupyter_llm.frames.pipeline.tables import whole_table
from jupyter_llm.frames.run import run
from jupyter_llm.labelling.model_choice import ModelsOrNames
from jupyter_llm.matching.duplicates import find_duplicates
from jupyter_llm.matching.matcher import make_matcher
from jupyter_llm.settings.declared import EMBED_OPTIONS, TABLE_OPTIONS, TABLE_SETTINGS
from jupyter_llm.settings.signatures import takes


@takes(TABLE_OPTIONS, TABLE_SETTINGS, EMBED_OPTIONS)
def dedupe(
    frame: Any,
    columns: Any,
    threshold: float | None = None,
    condition: str | None = None,
    *,
    into: str = "duplicate",
    model: ModelsOrNames = None,
    embedder: ModelOrName = None,
    **settings: Any,
) -> Any:
    """Mark the rows that name the same thing as an earlier one. No row is dropped.

    Args:
        columns: A column of texts, a list of columns, or a template such as "{name}, {city}".
        threshold: The least similarity, from 0 to 1; by default 0.7, or 0 with a condition.
        condition: Such as "{left} and {right} are the same firm". The chat model then judges the candidates.
        into: The results are `<into>_group` and `is_<into>`, which is false for a group's first row.
        model: The chat model for a condition, and without one the embedding model.
        embedder: The embedding model; by default, the last one, or else minilm is loaded.
        **settings: With a condition, the chat model's; without one, `cache`, `pooling`, `long` and `kind`.

    Example:
        >>> firms = pd.DataFrame({"name": ["Northwind Ltd.", "Blue Kiln", "NORTHWIND LTD"]})
        >>> firms.llm.dedupe("name", model=embedder).is_duplicate.tolist()
        [False, False, True]
    """
    whole_table(frame, "dedupe", "use dropDuplicates, and then toPandas")
    call = read_call("dedupe", frame, reader_of(frame, columns), into, settings)
    matcher = make_matcher(condition, threshold, 0.7, model, embedder, call.options.instructions, call.settings)

    def compute(rows: list[Texts]) -> list[RowResult]:
        texts = sorted({text for (text,) in rows})  # Sorting makes the groups independent of the rows' order.
        found = dict(zip(texts, zip(*find_duplicates(matcher, texts), strict=True), strict=True))
        numbers, results = dict[int, int](), []
        for (text,) in rows:
            group, warnings = found[text]
            is_duplicate = group in numbers
            results.append(RowResult([numbers.setdefault(group, len(numbers)), is_duplicate], warnings))
        return results

    return run(frame, matching_plan(call, matcher, [(f"{into}_group", "int"), (f"is_{into}", "bool")], compute))
