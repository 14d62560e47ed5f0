"""What `join` and `dedupe` share: candidates by vectors and spelling, and perhaps a judge of a condition."""

import numbers
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, cast

from jupyter_llm.api.batch import UNREADABLE
from jupyter_llm.api.model import Model
from jupyter_llm.common.reporting import counted, reporter
from jupyter_llm.common.row_results import RowError, RowWarning, Warnings
from jupyter_llm.common.texts import Texts
from jupyter_llm.errors import PromptError, SettingError
from jupyter_llm.labelling.assembly import Options, for_claim
from jupyter_llm.labelling.claims import marks_for, read_claim
from jupyter_llm.labelling.ensemble import Ensemble
from jupyter_llm.labelling.model_choice import ModelsOrNames
from jupyter_llm.labelling.predictions import Prediction
from jupyter_llm.labelling.scorers.claim import ChatClaimScorer
from jupyter_llm.labelling.vectors import Vectorizer, find_embedder
from jupyter_llm.matching.candidates import Features
from jupyter_llm.matching.spelling import trigrams_of
from jupyter_llm.runtime.scoring import ScoringPrompt
from jupyter_llm.templating.row_templates import RowTemplate

CANDIDATES_JUDGED = 3
_SIDES = ("left", "right")


@dataclass(frozen=True)
class Judge:
    ensemble: Ensemble
    condition: RowTemplate

    @property
    def chat(self) -> ChatClaimScorer | None:
        return next((each.scorer for each in self.ensemble.members if isinstance(each.scorer, ChatClaimScorer)), None)

    def judge(self, pairs: list[tuple[str, str]]) -> list[Prediction]:
        if pairs and self.chat:
            reporter().notice(
                f"{self.chat.model.info.source} will judge {counted(len(pairs), 'pair')}, one call for each. "
                "A higher threshold leaves fewer."
            )
        return self.ensemble.predict_rows([self._row_of(*pair) for pair in pairs])

    def prompt(self, row: Texts) -> ScoringPrompt:
        """The partner stays a field, as it is known only once all rows are embedded."""
        assert self.chat
        return self.chat.prompt(self._row_of(row[0], "{right}"))

    def _row_of(self, left: str, right: str) -> Texts:
        return self.condition.read([left if side == "left" else right for side in self.condition.columns])


@dataclass(frozen=True)
class Matcher:
    vectorizer: Vectorizer
    threshold: float
    judge: Judge | None = None

    @property
    def models(self) -> list[Model]:
        return list(dict.fromkeys([*(self.judge.ensemble.models if self.judge else []), self.vectorizer.model]))

    def features_of(self, texts: list[str]) -> tuple[Features, list[Warnings]]:
        """A text in a script that the embedding model lacks can still be matched by its spelling."""
        if self.judge:
            self.judge.judge([])  # This refuses a wrong setting before anything is embedded.
        vectors, warnings = self.vectorizer.rows(texts)
        if unread := [row for row, own in enumerate(warnings) if UNREADABLE in own]:
            vectors[unread] = 0
            reporter().notice(f"{counted(len(unread), 'text')} can be matched by spelling alone. {UNREADABLE.message}")
        return Features(vectors, trigrams_of(texts)), [() if UNREADABLE in own else own for own in warnings]


def make_matcher(
    condition: str | None,
    threshold: float | None,
    default_threshold: float,
    model: ModelsOrNames,
    embedder: Model | str | None,
    instructions: str | None,
    settings: Mapping[str, Any],
) -> Matcher:
    """With a condition, `model` is the judge and `settings` are its own. Without one, both are the embedder's."""
    if threshold is not None and (not isinstance(threshold, numbers.Real) or not 0 <= threshold <= 1):
        raise SettingError(f"threshold is a similarity from 0 to 1, not {threshold!r}.")
    if condition is None:
        vectorizer = Vectorizer.from_options(find_embedder(embedder or cast(Model | str | None, model)), settings)
        return Matcher(vectorizer, float(default_threshold if threshold is None else threshold))
    if not isinstance(condition, str) or not all(f"{{{side}" in condition for side in _SIDES):
        example = '"{left} and {right} are the same product"'
        raise PromptError(
            f"condition is a statement about {{left}} and {{right}}, such as {example}, not {condition!r}."
        )
    template, options = RowTemplate(condition, _SIDES), Options(model, embedder, True, instructions, settings)
    claim = read_claim(template.fill(marks_for(template.fields)), len(template.fields))
    judge = Judge(for_claim(claim, options), template)
    return Matcher(Vectorizer.beside_chat(find_embedder(embedder), settings), float(threshold or 0), judge)


def unjudged(error: RowError) -> RowWarning:
    return RowWarning("incomplete", f"A candidate could not be judged. {error.message}")
