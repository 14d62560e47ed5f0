"""`top`: the rows of which a claim is most likely true."""

from typing import Any

from jupyter_llm.api import registry
from jupyter_llm.common.row_results import RowResult
from jupyter_llm.common.texts import Texts
from jupyter_llm.errors import SettingError
from jupyter_llm.frames.pipeline.call import ModelOrName, read_call
from jupyter_llm.frames.pipeline.inputs import template_of
from jupyter_llm.frames.pipeline.plan import KeepTop, Plan
from jupyter_llm.frames.pipeline.tables import whole_table
from jupyter_llm.frames.run import run
from jupyter_llm.labelling.scorers.base import LabelScores
from jupyter_llm.labelling.scorers.claim import TRUE, ClaimScorer
from jupyter_llm.labelling.search import score_likeliest
from jupyter_llm.labelling.vectors import Vectorizer, find_embedder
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
    model: ModelOrName = None,
    embedder: ModelOrName = None,
    **settings: Any,
) -> Any:
    """Keep the rows of which a claim is most likely true, best first, with that probability.

    Args:
        claim: A statement with `{column}` fields.
        k: How many rows.
        budget: The most rows that the chat model reads. An embedding model learns which those should be.
        into: The result column's name.
        model: A model, or a loaded one's name; by default, the last chat model.
        embedder: The embedding model for a budget.
        **settings: The same for all rows.

    Example:
        >>> df.llm.top("{text} is about a theft", k=1, model=model).shape
        (1, 3)
    """
    call, k = read_call("top", frame, template := template_of(frame, claim), into, settings), check_count(k, "k")
    if budget is not None:
        whole_table(frame, "top with a budget", "leave the budget out")
        if (budget := check_count(budget, "budget")) < k:
            raise SettingError(f"The chat model reads each of the {k:,} rows, so budget must be at least that.")
    scorer = ClaimScorer(registry.find(model, "chat"), template, True, call.options.instructions, call.settings)

    def compute(rows: list[Texts]) -> list[RowResult]:
        if budget is None or len(different := sorted(set(rows))) <= budget:
            return list(map(_result, scorer.score_rows(rows)))
        vectorizer = Vectorizer.beside_chat(find_embedder(embedder), call.settings)
        with registry.in_use([vectorizer.model]):
            scores = score_likeliest(scorer, different, vectorizer, budget, call.settings.get("seed") or 0)
        return [_result(scores[row]) if row in scores else RowResult() for row in rows]

    plan = Plan(
        call,
        [(into, "float")],
        compute,
        models=scorer.models,
        settings=call.settings,
        arguments={"k": k, "budget": budget},
        prompt=scorer.prompt,
        keep=KeepTop(into, k),
        is_row_wise=budget is None,
    )
    return run(frame, plan)


def _result(score: LabelScores) -> RowResult:
    return RowResult(error=score.error) if (probs := score.probs) is None else RowResult([float(probs[TRUE])])
