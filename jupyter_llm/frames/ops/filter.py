"""`filter`: the rows of which a claim holds."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from jupyter_llm.api.model import Model
from jupyter_llm.frames.inputs import Texts
from jupyter_llm.frames.labelling.chooser import BUDGET_ADVICE, Choice, Chooser
from jupyter_llm.frames.labelling.labellers import Task
from jupyter_llm.frames.operation import KeepUnlessFalse, Operation, RowResult
from jupyter_llm.labelling.labels import read_labels
from jupyter_llm.prompts.messages import Message
from jupyter_llm.runtime.scoring import ScoringPrompt
from jupyter_llm.templating.row_templates import RowTemplate

# Without examples, small models call every statement true.
_JUDGED = (
    '"The train was two hours late." mentions a delay: true\n"What time do you open?" is about cooking: false\n'
    '"Thanks, that solved it!" is angry: false\n"My dog keeps scratching." is about an animal: true\n'
)


class Filter(Operation):
    def __init__(self, claim: RowTemplate, calibrate: bool, into: str, settings: Mapping[str, Any]) -> None:
        super().__init__(claim, [(into, "bool")], into, settings)
        self.keeps = KeepUnlessFalse(into)
        self._claim, self.task = claim, Task(read_labels([True, False]), [], calibrate)
        self._prior = None if calibrate else np.zeros(2)

    def arguments(self) -> dict[str, Any]:
        return {"claim": self._claim.fill(self._claim.fields), "calibrate": self.task.calibrate}

    def choose(self, model: Model, rows: list[Texts], advice: str = BUDGET_ADVICE) -> list[Choice]:
        chooser = Chooser(model, self.prompt, [" true", " false"], self.settings)
        self._prior = prior = (
            chooser.prior_of_empty_texts(len(self._claim.fields)) if self._prior is None else self._prior
        )
        return chooser.choose(rows, lambda _texts: -prior, "Judging", advice=advice)

    def process_rows(self, model: Model, rows: list[Texts]) -> list[RowResult]:
        choices = self.choose(model, rows)
        return [RowResult(None if choice.error else [choice.chosen == 0], choice.error) for choice in choices]

    def prompt(self, texts: Texts) -> ScoringPrompt:
        claim = self._claim.fill([f'"{text}"' for text in texts])
        return ScoringPrompt(
            [Message.of("user", self.with_instructions("Say whether each statement is true or false."))],
            f"{_JUDGED}{claim}:",
        )
