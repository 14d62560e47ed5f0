"""Finding the rows of which a claim is most likely true, while the judge reads only a few."""

from collections.abc import Callable

import numpy as np

from jupyter_llm.common.reporting import IntoOneBar, reporter, reporting_to
from jupyter_llm.common.texts import Texts
from jupyter_llm.engines.encoder import Vectors
from jupyter_llm.labelling.claims import TRUE, Claim
from jupyter_llm.labelling.predictions import Prediction, Predictor
from jupyter_llm.labelling.vectors import Vectorizer, as_one_text

_ROUNDS = 4


def score_likeliest(
    judge: Predictor, claim: Claim, rows: list[Texts], vectorizer: Vectorizer, budget: int, seed: int
) -> dict[Texts, Prediction]:
    """The scores of `budget` of the rows, which must all be different."""
    judge.predict_rows([])  # This refuses a wrong setting before anything is embedded.
    vectors, _ = vectorizer.rows(list(map(as_one_text, rows)))
    wanted = claim.sign * vectorizer.quietly([claim.description])[0]
    scores: dict[Texts, Prediction] = {}

    def probs_of(numbers: list[int]) -> list[float]:
        asked = [rows[number] for number in numbers]
        scores.update(zip(asked, judge.predict_rows(asked), strict=True))
        return [np.nan if (probs := scores[row].probs) is None else probs[TRUE] for row in asked]

    with reporter().progress("Judging", budget, "row") as advance, reporting_to(IntoOneBar(reporter(), advance)):
        search(vectors, wanted, probs_of, budget, seed)
    return scores


def search(
    vectors: Vectors, wanted: Vectors, probs_of: Callable[[list[int]], list[float]], budget: int, seed: int
) -> None:
    """Give `budget` different rows to `probs_of`, which has NaN for a row that it cannot read.

    First come rows near `wanted`, and random ones. Then come those that a regression on all scores so far puts highest.
    """
    from scipy.special import logit
    from sklearn.linear_model import Ridge

    probs = np.full(len(vectors), np.nan)
    is_read = np.zeros(len(vectors), bool)

    def read_highest(expected: np.ndarray, count: int) -> None:
        rows = np.argsort(-np.where(is_read, -np.inf, expected), kind="stable")[:count]
        probs[rows], is_read[rows] = probs_of(rows.tolist()), True

    first, *later = (len(part) for part in np.array_split(np.arange(budget), _ROUNDS))
    expected = vectors @ wanted
    read_highest(expected, first - first // 2)
    read_highest(np.random.default_rng(seed).random(len(vectors)), first // 2)
    for count in later:
        if (known := ~np.isnan(probs)).sum() > 1:
            expected = Ridge(alpha=0.5).fit(vectors[known], logit(probs[known].clip(1e-6, 1 - 1e-6))).predict(vectors)
        read_highest(expected, count)
