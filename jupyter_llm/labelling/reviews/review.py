"""Which row a person sees next, and what they have said. The widget only draws this."""

import collections
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple, NoReturn

from jupyter_llm.errors import LLMError, PromptError, SettingError
from jupyter_llm.labelling.hashes import digest
from jupyter_llm.labelling.labels import as_labels, read_labels
from jupyter_llm.labelling.reviews import files, folder, picking
from jupyter_llm.labelling.reviews.files import PICKS, Question, Verdict
from jupyter_llm.labelling.reviews.picking import Progress

if TYPE_CHECKING:
    import pandas

COLUMN_NOTE = "jupyter_llm.column"
"""In the `attrs` of a review's frames: how their texts were read from the table."""


class Row(NamedTuple):
    text: str
    given: Any
    """The model's label."""
    confidence: float | None


class Review:
    """Made by `df.llm.review`. As a cell's last value it shows a widget, and each verdict is written to `file`."""

    def __init__(
        self, rows: list[Row], column: Any, question: Question, n: int, pick: str, file: Path | None, seed: int
    ) -> None:
        if not rows:
            raise PromptError("No row has a text, so there is nothing to review.")
        self.copies = collections.Counter(row.text for row in rows)
        self._rows = {digest(text): row for text, row in {row.text: row for row in rows}.items()}
        self.n, self.column = n, column
        self.has_confidences = any(row.confidence is not None for row in rows)
        self.choose_pick(pick)
        self._random_order = picking.random_order({key: self.copies[row.text] for key, row in self._rows.items()}, seed)
        self._unsure_order = sorted(dict.fromkeys(self._random_order), key=lambda key: self._rows[key].confidence or 0)
        self.file = (file and folder.moved(file)) or folder.file_for(question, self._rows)
        stored = files.read_for(self.file, question)
        self._question, self._verdicts = stored.question, stored.verdicts
        self.labels = read_labels(self._question.labels, question.multi)

    @property
    def labelled(self) -> "pandas.DataFrame":
        """The `text` and your `label` of each row of the current pick."""
        return self._frame(self.pick)

    @property
    def sample(self) -> "pandas.DataFrame":
        """The rows that were drawn at random, for `evaluate`. A text that was drawn twice stands twice."""
        return self._frame("random")

    @property
    def examples(self) -> "pandas.DataFrame":
        """The least sure rows, for `examples=`."""
        return self._frame("unsure")

    @property
    def done(self) -> int:
        return len(self._progress(self.pick).done)

    @property
    def wanted(self) -> int:
        return self._progress(self.pick).wanted

    @property
    def gaps(self) -> int:
        """Rows that belong in the sample so far and have no verdict, as they came into the table later."""
        return self._progress("random").gaps

    @property
    def can_undo(self) -> bool:
        return bool(self._given_under(self.pick))

    def choose_pick(self, pick: str) -> None:
        if pick not in PICKS:
            raise SettingError(f'pick is "random", to measure, or "unsure", to improve; not {pick!r}.')
        if pick == "unsure" and not self.has_confidences:
            raise SettingError('The least sure rows need the confidence column that classify adds. Use pick="random".')
        self.pick = pick

    def current(self) -> Row | None:
        """None once `n` rows have a label, or no row is left."""
        key = self._progress(self.pick).next
        return None if key is None else self._rows[key]

    def answer(self, label: Any, row: Row | None = None) -> None:
        """Store a verdict on a row, by default the current one. None skips it."""
        if row := row or self.current():
            if label is not None:
                label = self.labels.chosen(self.labels.one_hot(label, "This row"))
            with files.editing(self.file, self._question) as stored:
                stored.verdicts.append(Verdict(digest(row.text), self.pick, label))
            self._verdicts = stored.verdicts

    def undo(self) -> None:
        """Take back the last verdict of the current pick."""
        last = self._given_under(self.pick)[-1:]
        with files.editing(self.file, self._question) as stored:
            stored.verdicts = [each for each in stored.verdicts if each not in last]
        self._verdicts = stored.verdicts

    def __repr__(self) -> str:
        return f"<Review: {self.done:,} of {max(self.n, self.done):,} {self.pick} rows are labelled>"

    def _repr_mimebundle_(self, **keywords: Any) -> Any:
        from jupyter_llm.notebook.review import ReviewWidget

        return ReviewWidget(self).box._repr_mimebundle_(**keywords) | {"text/plain": repr(self)}

    def __reduce__(self) -> NoReturn:
        raise LLMError("A review writes to its file, so it cannot be copied or pickled. Use review.labelled.")

    def _given_under(self, pick: str) -> list[Verdict]:
        return [each for each in self._verdicts if each.pick == pick and each.digest in self._rows]

    def _labels_by_digest(self) -> dict[str, Any]:
        """The latest verdict on a text counts. Labels go by their names, as CSV turns "1" into 1."""
        own = dict(zip(self.labels.names, self.labels.values, strict=True))
        given = {each.digest: as_labels(each.label) for each in self._verdicts if each.label is not None}
        lists = {key: [own.get(str(label), label) for label in labels] for key, labels in given.items()}
        return lists if self.labels.multi else {key: labels[0] for key, labels in lists.items()}

    def _progress(self, pick: str) -> Progress:
        labelled, asked = self._labels_by_digest(), dict.fromkeys(each.digest for each in self._given_under(pick))
        if pick == "random":
            return picking.random_rows(self._random_order, self.n, labelled, asked)
        return picking.unsure_rows(self._unsure_order, self.n, labelled, asked)

    def _frame(self, pick: str) -> "pandas.DataFrame":
        import pandas

        self._verdicts = files.read_for(self.file, self._question).verdicts  # Another kernel may have added some.
        keys, labels = self._progress(pick).done, self._labels_by_digest()
        frame = pandas.DataFrame(
            {"text": [self._rows[key].text for key in keys], "label": [labels[key] for key in keys]}
        )
        frame.attrs[COLUMN_NOTE] = self.column
        return frame
