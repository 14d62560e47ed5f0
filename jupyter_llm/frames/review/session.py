"""Which row a reviewer sees next, and what they have said. The widget only draws this."""

import json
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from jupyter_llm.common import disk
from jupyter_llm.common.paths import PathLike, user_path
from jupyter_llm.common.texts import is_null
from jupyter_llm.errors import PromptError, SettingError
from jupyter_llm.frames.backends.local import provenance_of
from jupyter_llm.frames.inputs import check_is_column, reader_of, texts_of
from jupyter_llm.frames.review import verdicts
from jupyter_llm.frames.review.verdicts import PICKS, Verdict
from jupyter_llm.frames.tables import Table
from jupyter_llm.labelling.hashes import digest
from jupyter_llm.labelling.labels import Labels, as_labels, read_labels

if TYPE_CHECKING:
    import pandas

COLUMN_NOTE = "jupyter_llm.column"
"""In the `attrs` of a review's frames: how their texts were read from the table."""


class Row(NamedTuple):
    text: str
    given: Any
    confidence: float | None


class Session:
    """Each verdict is written to disk at once, so the same call goes on where it stopped."""

    def __init__(
        self, table: Table, column: Any, label: Any, n: int, pick: str, labels: Any, file: PathLike | None, seed: int
    ) -> None:
        check_is_column(label, table.columns)
        texts, given = texts_of(reader_of(column, table.columns), table), table.values(label)
        self.has_confidences = f"{label}_confidence" in table.columns
        confidences = table.values(f"{label}_confidence") if self.has_confidences else [None] * len(given)
        self._rows = {
            digest(text): Row(text, answer, None if is_null(confidence) else confidence)
            for text, answer, confidence in zip(texts, given, confidences, strict=True)
            if text is not None
        }
        if not self._rows:
            raise PromptError("No row has a text, so there is nothing to review.")
        self.labels = _labels_of(table, label, given, labels)
        self.n, self._column = n, column
        self.choose_pick(pick)
        # By hashes, so that the sample is the same after a shuffle, and stays random as rows come and go.
        shuffled = sorted(self._rows, key=lambda key: digest(f"{seed}{key}"))
        self._orders = {"random": shuffled, "unsure": sorted(shuffled, key=lambda key: self._rows[key].confidence or 0)}
        name = digest(json.dumps([sorted(self._rows), str(label), sorted(self.labels.names)]))
        self.file: Path = disk.home() / "reviews" / f"{name}.json" if file is None else user_path(file)
        self._verdicts = verdicts.read(self.file)

    @property
    def labelled(self) -> "pandas.DataFrame":
        """The `text` and your `label` of each row of the current pick, so that the two kinds never mix."""
        return self._frame(self.pick)

    @property
    def sample(self) -> "pandas.DataFrame":
        """The rows that were drawn at random, for `evaluate`."""
        return self._frame("random")

    @property
    def examples(self) -> "pandas.DataFrame":
        """The least sure rows, for `examples=`."""
        return self._frame("unsure")

    @property
    def done(self) -> int:
        return sum(each.label is not None for each in self._of(self.pick))

    @property
    def wanted(self) -> int:
        return min(self.n, max(len(self._rows), self.done))

    @property
    def can_undo(self) -> bool:
        return bool(self._of(self.pick))

    def choose_pick(self, pick: str) -> None:
        if pick not in PICKS:
            raise SettingError(f'pick is "random", to measure, or "unsure", to improve; not {pick!r}.')
        if pick == "unsure" and not self.has_confidences:
            raise SettingError('The least sure rows need the confidence column that classify adds. Use pick="random".')
        self.pick = pick

    def current(self) -> Row | None:
        """None once `n` rows have a label, or no row is left."""
        seen = {each.digest for each in self._verdicts}
        key = next((key for key in self._orders[self.pick] if key not in seen), None)
        return None if key is None or self.done >= self.n else self._rows[key]

    def answer(self, label: Any) -> None:
        """For the current row. None skips it."""
        if row := self.current():
            if label is not None:
                label = self.labels.chosen(self.labels.certain(label, "This row"))
            # Read again, as another widget may have the same file.
            self._store([*verdicts.read(self.file), Verdict(digest(row.text), self.pick, label)])

    def undo(self) -> None:
        last = self._of(self.pick)[-1:]
        self._store([each for each in verdicts.read(self.file) if each not in last])

    def __repr__(self) -> str:
        return f"<Review: {self.done:,} of {self.n:,} {self.pick} rows are labelled>"

    def _store(self, new: list[Verdict]) -> None:
        verdicts.write(self.file, new)
        self._verdicts = new

    def _of(self, pick: str) -> list[Verdict]:
        return [each for each in self._verdicts if each.pick == pick and each.digest in self._rows]

    def _frame(self, pick: str) -> "pandas.DataFrame":
        import pandas

        labels = {self._rows[each.digest].text: each.label for each in self._of(pick) if each.label is not None}
        frame = pandas.DataFrame({"text": list(labels), "label": list(labels.values())})
        frame.attrs[COLUMN_NOTE] = self._column
        return frame


def _labels_of(table: Table, label: Any, given: list[Any], labels: Any) -> Labels:
    """Unless told: those that the column has, and any more that its provenance names."""
    multi = any(hasattr(cell, "__len__") and not isinstance(cell, str) for cell in given)
    if labels is None:
        found = {str(each): each for cell in given for each in as_labels(cell)}
        kind = type(next(iter(found.values()), ""))
        recorded = provenance_of(table).get(label, {}).get("arguments", {}).get("labels", {})
        labels = [True, False] if kind is bool else sorted({*found.values(), *map(kind, recorded)})
    return read_labels(labels, multi)
