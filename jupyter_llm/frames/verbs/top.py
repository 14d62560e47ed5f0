"""`top`: the rows of which a claim is most likely true."""

from dataclasses import replace
from typing import Any

from jupyter_llm.api import registry
from jupyter_llm.common.row_results import RowResult
from jupyter_llm.common.texts import Texts
from jupyter_llm.errors import SettingError
from jupyter_llm.frames.pipeline.call import ModelOrName, read_call
from jupyter_llm.frames.pipeline.claims import claim_of
from jupyter_llm.frames.pipeline.labels import plan_of
from jupyter_llm.frames.pipeline.plan import KeepTop
from jupyter_llm.frames.pipeline.tables import whole_table
from jupyter_llm.frames.run import run
from jupyter_llm.labelling.assembly import Options, for_claim
from jupyter_llm.labelling.claims import TRUE
from jupyter_llm.labelling.model_choice import ModelsOrNames
from jupyter_llm.labelling.predictions import Prediction
from jupyter_llm.labelling.search import score_likeliest
from jupyter_llm.labelling.vectors import find_embedder
from jupyter_llm.settings.declared import TABLE_OPTIONS, TABLE_SETTINGS
from jupyter_llm.settings.options import check_count
from jupyter_llm.settings.signatures import takes


@takes(TABLE_OPTIONS, TABLE_SETTINGS)
def top(
    frame: Any,
    claim: str,
    k: int = 10,
    *,
    budget: int | None = None,
    into: str = "score",
    model: ModelsOrNames = None,
    embedder: ModelOrName = None,
    **settings: Any,
) -> Any:
    """Keep the rows of which a claim is most likely true, best first, with that probability.

    Args:
        claim: A statement or a yes-or-no question, with `{column}` fields.
        k: How many rows.
        budget: The most rows that the slow models read. An embedding model learns which those should be.
        into: The result column's name.
        model: One model to work alone, or a list of them. By default, those that suit the claim are combined.
        embedder: The embedding model; by default, the last one, or else minilm is loaded.
        **settings: The same for all rows.

    Example:
        >>> df.llm.top("{text} is about a theft", k=1).index.tolist()
        [0]
    """
    statement, reader = claim_of(frame, claim)
    call, k = read_call("top", frame, reader, into, settings), check_count(k, "k")
    if budget is not None:
        whole_table(frame, "top with a budget", "leave the budget out")
        if (budget := check_count(budget, "budget")) < k:
            raise SettingError(f"Each of the {k:,} rows must be read, so budget must be at least that.")
    options = Options(model, embedder, True, call.options.instructions, call.settings, has_student=budget is not None)
    judge = for_claim(statement, options)

    def compute(rows: list[Texts]) -> list[RowResult]:
        return list(map(_result, judge.predict_rows(rows)))

    def compute_likeliest(rows: list[Texts]) -> list[RowResult]:
        if budget is None or len(different := sorted(set(rows))) <= budget:
            return compute(rows)
        vectorizer = options.vectorizer(find_embedder(embedder))
        with registry.in_use([vectorizer.model]):
            found = score_likeliest(judge, statement, different, vectorizer, budget, call.settings.get("seed") or 0)
        return [_result(found[row]) if row in found else RowResult() for row in rows]

    arguments = {"claim": claim, "k": k, "budget": budget}
    plan = plan_of(call, judge, [(into, "float")], compute if budget is None else compute_likeliest, arguments)
    return run(frame, replace(plan, keep=KeepTop(into, k), is_row_wise=budget is None))


def _result(found: Prediction) -> RowResult:
    return RowResult(None if found.probs is None else [float(found.probs[TRUE])], found.warnings, found.error)
