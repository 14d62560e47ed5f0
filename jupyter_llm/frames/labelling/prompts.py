"""What `classify` asks a chat model, and the correction for its leaning. `benchmarks/accuracy.py` measures any change.

Labels are sorted, and a prior comes from made-up texts, so neither the labels' order nor the other rows matter.
"""

from collections.abc import Sequence

import numpy as np

from jupyter_llm.frames.labelling.chooser import Chooser, Scores
from jupyter_llm.labelling.labels import Labels
from jupyter_llm.prompts.messages import Message
from jupyter_llm.runtime.scoring import ScoringPrompt

Examples = Sequence[tuple[str, str]]

# With no examples of the user's, these show the form.
_FORM = (
    ("How long should I boil an egg?", "cooking time"),
    ("The ferry company said on Monday that it will add two crossings a day.", "travel"),
    ("My parcel still has not come, and nobody answers.", "late delivery"),
)
# A row fits none of the labels unless it makes one likelier than its prior by this log-factor.
_LIFT_OF_A_FIT = 1.0
_MOST_PRIOR_TEXTS = 24
_SHORT_WORDS = 25


def asks_in_quotes(examples: Examples) -> bool:
    """After short examples that form was 5 points better, and after news stories 40 points worse."""
    return bool(examples) and sum(len(text.split()) for text, _ in examples) <= _SHORT_WORDS * len(examples)


class LabelPrompt:
    """The text, and then `Label:`, which even a small model goes on from sensibly."""

    def __init__(
        self, labels: Labels, examples: Examples, instructions: str | None, has_prior: bool, lists_labels: bool = True
    ) -> None:
        self._labels, self._examples, self._lists_labels = labels, examples, lists_labels
        self._guidance = f" {instructions}" if instructions else ""
        # Unless examples show it, a small model never says "other". So that label has no ending, and a fixed score.
        self._is_other_fixed = labels.has_other and has_prior and not examples
        self.endings = [f" {name}\n" for name in labels.names[: len(labels) - self._is_other_fixed]]
        self.weight = 0.75 if has_prior and not examples else 1.0
        """What the log-probabilities are multiplied by, as a model with no examples is surer than it is right."""

    def of(self, text: str, examples: Examples = ()) -> ScoringPrompt:
        """`examples` are this row's own."""
        meanings = sorted(zip(self._labels.names[: len(self.endings)], self._labels.descriptions, strict=False))
        listed = ", ".join(f"{name} ({meaning})" if meaning else name for name, meaning in meanings)
        task = f"Label each text with one of these: {listed}." if self._lists_labels else "Label each text."
        shown = "".join(f"{each}\nLabel: {label}\n\n" for each, label in examples or self._examples or _FORM)
        return ScoringPrompt([Message.of("user", task + self._guidance)], f"{shown}{text}\nLabel:")

    def prior(self, chooser: Chooser) -> Scores:
        """Each label's mean log-probability over texts that name the labels: a table in which all are as common."""
        named = sorted(self._labels.names[: len(self._labels) - self._labels.has_other])
        picked = named[:: -(-2 * len(named) // _MOST_PRIOR_TEXTS)]
        texts = [
            text for name in picked for text in (f"{name[0].upper()}{name[1:]}.", f"I have a question about {name}.")
        ]
        scores = chooser.scores_of([(text,) for text in texts])
        if len(picked) < len(named):  # Only some labels have texts of their own, so none counts its own.
            for position, name in enumerate(picked):
                scores[2 * position : 2 * position + 2, self._labels.names.index(name)] = np.nan
        # After examples, part of the prior is what they taught.
        prior = np.nanmean(scores, axis=0) * (0.5 if self._examples else 1)
        return np.append(prior, [-_LIFT_OF_A_FIT] * self._is_other_fixed)


class QuotedLabelPrompt(LabelPrompt):
    """The user's examples, each with its label in quotes."""

    def __init__(self, labels: Labels, examples: Examples, instructions: str | None, has_prior: bool) -> None:
        super().__init__(labels, examples, instructions, has_prior)
        self.endings = [f'{name}".' for name in labels.names]

    def of(self, text: str, examples: Examples = ()) -> ScoringPrompt:
        meanings = sorted(zip(self._labels.names, self._labels.descriptions, strict=True))
        listed = ", ".join(f'"{name}" ({meaning})' if meaning else f'"{name}"' for name, meaning in meanings)
        question = Message.of("user", f"Which of these labels fits each text best? {listed}{self._guidance}")
        shown = "".join(f'{each}\nThe best label is "{label}".\n\n' for each, label in examples or self._examples)
        return ScoringPrompt([question], f'{shown}{text}\nThe best label is "')

    def prior(self, chooser: Chooser) -> Scores:
        return 0.75 * chooser.prior_of_empty_texts()
