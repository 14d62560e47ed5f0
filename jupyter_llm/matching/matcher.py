"""What `join` and `dedupe` share: candidates by meaning and spelling, a check of their numbers, and perhaps a judge."""

import numbers
from collections.abc import Sequence
from dataclasses import dataclass
from typing import cast

from jupyter_llm.api.model import Model
from jupyter_llm.errors import SettingError
from jupyter_llm.labelling.assembly import Options
from jupyter_llm.labelling.vectors import Vectorizer, find_embedder
from jupyter_llm.matching.candidates import Link
from jupyter_llm.matching.conflicts import NoCheck, NumberCheck
from jupyter_llm.matching.judge import Judge, Verdict, make_judge
from jupyter_llm.matching.records import Record


@dataclass(frozen=True)
class Matcher:
    vectorizer: Vectorizer
    threshold: float
    """The least similarity of a candidate."""
    usual_threshold: float
    """The verb's default with no condition. At this similarity, a claim of sameness is as likely true as false."""
    checks_numbers: bool = True
    judge: Judge | None = None

    @property
    def models(self) -> list[Model]:
        return list(dict.fromkeys([*(self.judge.ensemble.models if self.judge else []), self.vectorizer.model]))

    def number_check(self, records: list[Record], columns: Sequence[str]) -> NumberCheck:
        return (NumberCheck if self.checks_numbers else NoCheck)(records, columns)

    def verdicts(self, records: list[Record], links: list[Link]) -> list[Verdict]:
        if self.judge is None:
            return [Verdict(True)] * len(links)
        pairs = [(records[link.left].text, records[link.right].text) for link in links]
        return self.judge.judge(pairs, [link.similarity - self.usual_threshold for link in links])


def make_matcher(
    condition: str | None, threshold: float | None, usual_threshold: float, check_numbers: bool, options: Options
) -> Matcher:
    """With a condition, the options' model and settings are the judge's. Without one, they are the embedder's."""
    if threshold is not None and (not isinstance(threshold, numbers.Real) or not 0 <= threshold <= 1):
        raise SettingError(f"threshold is a similarity from 0 to 1, not {threshold!r}.")
    if condition is None:
        embedder = find_embedder(options.embedder or cast(Model | str | None, options.model))
        least = float(usual_threshold if threshold is None else threshold)
        return Matcher(Vectorizer.from_options(embedder, options.settings), least, usual_threshold, check_numbers)
    judge = make_judge(condition, options)
    judge.judge([], [])  # This refuses a wrong setting before anything is embedded.
    vectorizer = Vectorizer.beside_chat(find_embedder(options.embedder), options.settings)
    return Matcher(vectorizer, float(threshold or 0), usual_threshold, check_numbers and judge.is_sameness, judge)
