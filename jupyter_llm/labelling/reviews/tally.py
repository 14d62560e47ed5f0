"""What a file's verdicts add up to: each coder's labels, and which label counts."""

import collections
from collections.abc import Iterable
from typing import Any

from jupyter_llm.labelling.labels import Labels, as_labels
from jupyter_llm.labelling.reviews.files import EXAMPLE_PICKS, Verdict


class Tally:
    """All of it goes by the digest of a text. A coder's latest verdict on a text replaces their earlier ones."""

    def __init__(self, verdicts: Iterable[Verdict], labels: Labels) -> None:
        self.verdicts, self._labels = list(verdicts), labels
        self._places = {name: place for place, name in enumerate(labels.names)}
        self.opinions = collections.defaultdict[str, dict[str | None, Any]](dict)
        """The label that each coder gave a text."""
        self.settled: dict[str, Any] = {}
        for each in self.verdicts:
            if each.label is not None and each.pick == "disputed":
                self.settled[each.digest] = self._read(each.label)
            elif each.label is not None:
                self.opinions[each.digest][each.coder] = self._read(each.label)
        self.contested = [key for key, given in self.opinions.items() if len(set(map(repr, given.values()))) > 1]
        """The texts on which coders differ, settled or not."""
        self.disputed = set(self.contested) - self.settled.keys()
        unanimous = {
            key: next(iter(given.values())) for key, given in self.opinions.items() if key not in self.disputed
        }
        self.final = unanimous | self.settled
        """The labels that count."""

    @property
    def coders(self) -> list[str | None]:
        """Those who have labelled a text. None stands for somebody who gave no name."""
        return sorted({coder for given in self.opinions.values() for coder in given}, key=lambda coder: coder or "")

    def is_alone(self, coder: str | None) -> bool:
        return coder is None and all(each.coder is None for each in self.verdicts)

    def labels_of(self, coder: str | None) -> dict[str, Any]:
        return {key: given[coder] for key, given in self.opinions.items() if coder in given}

    def seen_by(self, coder: str) -> set[str]:
        return {each.digest for each in self.verdicts if each.coder == coder}

    def example_picks(self) -> dict[str, str]:
        """The pick that each example came from. A text that anybody labelled for a random sample is no example."""
        labelled = [each for each in self.verdicts if each.label is not None]
        sampled = {each.digest for each in labelled if each.pick == "random"}
        return {
            each.digest: each.pick for each in labelled if each.pick in EXAMPLE_PICKS and each.digest not in sampled
        }

    def _read(self, label: Any) -> Any:
        """Labels go by their names, as CSV turns "1" into 1."""
        places = sorted(self._places[str(each)] for each in as_labels(label))
        values = [self._labels.values[place] for place in places]
        return values if self._labels.multi else values[0]
