"""What `classify` asks a chat model, and how the model's label prior is estimated.

The labels are sorted, and the prior comes from made-up texts, so neither the labels' order nor the other rows matter.
`benchmarks/accuracy.py` measures any change.
"""

import dataclasses
import math
from collections.abc import Sequence

import numpy as np

from jupyter_llm.labelling.labels import Example, Labels
from jupyter_llm.labelling.scorers.base import Logits
from jupyter_llm.labelling.scorers.continuations import ContinuationScorer
from jupyter_llm.prompts.messages import Message
from jupyter_llm.runtime.scoring import ScoringPrompt

Examples = Sequence[tuple[str, str]]
"""Texts with their labels, as a prompt shows them."""

STAND_IN = (("{example}", "{label}"),)
"""It takes the place of the user's examples in a prompt that is recorded."""
_NONE = "none of these"
# If the user gives no examples, these show the model the format.
_FORMAT_EXAMPLES = (
    ("How long should I boil an egg?", "cooking time"),
    ("The ferry company said on Monday that it will add two crossings a day.", "travel"),
    ("My parcel still has not come, and nobody answers.", "late delivery"),
)
# A row fits none of the labels unless it makes one likelier than its prior by this log-factor.
_LIFT_OF_A_FIT = 3.0
# With no examples a model is overconfident, so its log-probabilities are multiplied by this.
_ZERO_SHOT_WEIGHT = 0.75
# Examples teach part of the prior. That part should stay, so only these shares of it are taken off.
_PRIOR_SHARE_AFTER_SHORT_EXAMPLES, _PRIOR_SHARE_AFTER_LONG_EXAMPLES = 0.75, 0.5
_MOST_PRIOR_TEXTS = 24
_SHORT_WORDS = 25


def as_shown(labels: Labels, examples: Sequence[Example]) -> Examples:
    return [(each.text, ", ".join(labels.names[at] for at in np.flatnonzero(each.probs)) or _NONE) for each in examples]


def are_short(examples: Examples) -> bool:
    """`QuotedLabelPrompt` was 5 points more accurate after short examples, and 40 points less after news stories."""
    return bool(examples) and sum(len(text.split()) for text, _ in examples) <= _SHORT_WORDS * len(examples)


class LabelPrompt:
    """The text and then `Label:`, which even a small model continues sensibly. Each label is one continuation."""

    _CONTINUATION = " {}\n"

    def __init__(
        self, labels: Labels, examples: Examples, instructions: str | None, calibrate: bool, lists_labels: bool = True
    ) -> None:
        if labels.multi:  # The model makes one choice, so one more label stands for the empty list.
            names, descriptions = (*labels.names, _NONE), (*labels.descriptions, "")
            labels = dataclasses.replace(labels, values=names, descriptions=descriptions, multi=False, has_other=True)
        self.labels, self._examples, self._lists_labels = labels, examples, lists_labels
        self._guidance = f" {instructions}" if instructions else ""
        # Unless examples show it, a small model never says "other". So that label gets a fixed score.
        self._is_other_fixed = labels.has_other and calibrate and not examples
        self.continuations = list(
            map(self._CONTINUATION.format, labels.named if self._is_other_fixed else labels.names)
        )
        self.weight = _ZERO_SHOT_WEIGHT if calibrate and not examples else 1.0

    def of(self, text: str, examples: Examples = ()) -> ScoringPrompt:
        """The prompt for one text. If `examples` are given, they take the place of those for all rows."""
        meanings = sorted(zip(self.labels.names[: len(self.continuations)], self.labels.descriptions, strict=False))
        listed = ", ".join(f"{name} ({meaning})" if meaning else name for name, meaning in meanings)
        task = f"Label each text with one of these: {listed}." if self._lists_labels else "Label each text."
        shown = "".join(f"{each}\nLabel: {label}\n\n" for each, label in examples or self._examples or _FORMAT_EXAMPLES)
        return ScoringPrompt([Message.of("user", task + self._guidance)], f"{shown}{text}\nLabel:")

    def prior(self, continuations: ContinuationScorer) -> Logits:
        """Each label's mean log-probability over a made-up table in which all labels are equally common."""
        named = sorted(self.labels.named)
        picked = named[:: math.ceil(2 * len(named) / _MOST_PRIOR_TEXTS)]
        texts = [
            text for name in picked for text in (f"{name[0].upper()}{name[1:]}.", f"I have a question about {name}.")
        ]
        scores = continuations.raw_logprobs([(text,) for text in texts])
        # If only some labels have texts of their own, those texts are left out of their means.
        if len(picked) < len(named):
            for position, name in enumerate(picked):
                scores[2 * position : 2 * position + 2, self.labels.names.index(name)] = np.nan
        prior = np.nanmean(scores, axis=0) * (_PRIOR_SHARE_AFTER_LONG_EXAMPLES if self._examples else 1)
        return np.append(prior, -_LIFT_OF_A_FIT) if self._is_other_fixed else np.asarray(prior)


class QuotedLabelPrompt(LabelPrompt):
    """Each example, and then the text, is followed by `The best label is "…"`."""

    _CONTINUATION = '{}".'

    def of(self, text: str, examples: Examples = ()) -> ScoringPrompt:
        meanings = sorted(zip(self.labels.names, self.labels.descriptions, strict=True))
        listed = ", ".join(f'"{name}" ({meaning})' if meaning else f'"{name}"' for name, meaning in meanings)
        question = Message.of("user", f"Which of these labels fits each text best? {listed}{self._guidance}")
        shown = "".join(f'{each}\nThe best label is "{label}".\n\n' for each, label in examples or self._examples)
        return ScoringPrompt([question], f'{shown}{text}\nThe best label is "')

    def prior(self, continuations: ContinuationScorer) -> Logits:
        return _PRIOR_SHARE_AFTER_SHORT_EXAMPLES * continuations.content_free_prior()
