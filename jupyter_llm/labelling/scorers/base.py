"""The scorer interface: rows of text in, and out a logit for each label.

Logits add up, so an `Ensemble` can weigh those of several models. With `multi`, a logit is the log-odds that its label
applies. With a residual label, such as `other`, it is the log-odds against that label, whose own logit is 0.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Protocol

import numpy as np
from numpy.typing import NDArray

from jupyter_llm.api.model import Model
from jupyter_llm.common.row_results import RowError, Warnings
from jupyter_llm.common.texts import Texts
from jupyter_llm.decoding.sampling import Sampler

Logits = NDArray[np.float64]
"""A row for each text, and a column for each label."""
Mask = NDArray[np.bool_]


@dataclass
class Scores:
    logits: Logits
    """NaN where nothing was computed."""
    warnings: dict[int, Warnings] = field(default_factory=dict)
    errors: dict[int, RowError] = field(default_factory=dict)
    samplers: dict[int, Sampler] = field(default_factory=dict)
    """A chat model's, if it has a temperature."""

    def note(self, rows: Sequence[int], warnings: Sequence[Warnings]) -> None:
        """Keep an encoder's warnings. Where it cannot read a row, it has an error and no say."""
        for row, own in zip(rows, warnings, strict=True):
            for warning in own:
                if warning.kind in ("unreadable", "too long"):
                    self.errors[row] = RowError(warning.kind, warning.message)
            if own and row not in self.errors:
                self.warnings[row] = own
        self.logits[list(self.errors)] = np.nan


class Scorer(Protocol):
    @property
    def model(self) -> Model: ...

    def score(self, rows: list[Texts], wanted: Mask) -> Scores:
        """At least the logits that are `wanted`. Each row stands alone. With no rows it checks its settings."""
