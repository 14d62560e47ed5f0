"""`join`: each row beside its closest partners in another frame."""

import collections
from collections.abc import Mapping
from typing import Any, NamedTuple

from jupyter_llm.api.model import Model
from jupyter_llm.common.reporting import reporter
from jupyter_llm.errors import PromptError, SettingError
from jupyter_llm.frames.inputs import RowReader, Texts, texts_of
from jupyter_llm.frames.operation import Columns, RowResult
from jupyter_llm.frames.ops.matching import CANDIDATES_JUDGED, Matching
from jupyter_llm.frames.tables import Table
from jupyter_llm.matching.candidates import Link, closest


class Partner(NamedTuple):
    row: int | None
    similarity: float | None
    confidence: float | None = None
    warning: str | None = None


class Join(Matching):
    """Until the frame is assembled, a row's first value is the list of its partners."""

    needs_whole_table = (
        "join needs both tables in one place. On Spark, use llm.embed and pyspark.ml's LSH, or toPandas."
    )
    usual_threshold = 0.5

    def __init__(
        self,
        reader: RowReader,
        other: Table,
        other_reader: RowReader,
        condition: str | None,
        k: int,
        threshold: float | None,
        how: str,
        embedder: Model | str | None,
        into: str,
        keywords: Mapping[str, Any],
    ) -> None:
        if how not in ("inner", "left"):
            raise SettingError(f'how is "inner" or "left", not {how!r}. For a right join, swap the two frames.')
        outputs = [(into, "float"), *([] if condition is None else [("match_confidence", "float")])]
        super().__init__(reader, outputs, condition, threshold, embedder, into, keywords)
        self._other, self._other_reader, self._k, self._how = other, other_reader, k, how

    def arguments(self) -> dict[str, Any]:
        return super().arguments() | {"right_on": self._other_reader.fields, "k": self._k, "how": self._how}

    def process_rows(self, model: Model, rows: list[Texts]) -> list[RowResult]:
        rows_with = self._rows_of_the_other()
        left, right = list(dict.fromkeys(text for (text,) in rows)), list(rows_with)
        if not left or not right:
            return [RowResult([[]])] * len(rows)
        features, notes = self.features_of([*left, *right])
        truncated, notes = notes, list[str | None]([None] * len(notes))
        if cut := list(filter(None, truncated[: len(left)])):
            reporter().notice(f"{len(cut):,} texts were not read whole. {cut[0]}")
        if cut := list(filter(None, truncated[len(left) :])):
            reporter().notice(f"Of the other frame's texts, {len(cut):,} were not read whole. {cut[0]}")
        count = max(self._k, CANDIDATES_JUDGED) if self.uses_settings(model) else self._k
        found = closest(features[: len(left)], features[len(left) :], count)
        links = [link for each in found for link in each if link.similarity >= self.threshold]
        confidences: dict[Link, float | None] = dict.fromkeys(links)
        if self.uses_settings(model):
            confidences = {}
            choices = self.judged(model, [(left[link.left], right[link.right]) for link in links])
            for link, choice in zip(links, choices, strict=True):
                notes[link.left] = choice.error or notes[link.left]
                if choice.chances is not None and choice.chosen == 0:
                    confidences[link] = float(choice.chances[0])
        partners: list[list[Partner]] = [[] for _ in left]
        for link, confidence in confidences.items():
            room = self._k - len(partners[link.left])
            partners[link.left] += [
                Partner(row, link.similarity, confidence, truncated[link.left])
                for row in rows_with[right[link.right]][:room]
            ]
        results = {text: RowResult([partners[number]], notes[number]) for number, text in enumerate(left)}
        return [results[text] for (text,) in rows]

    def assemble(self, table: Table, results: Columns) -> Any:
        """A row that failed stays, as nobody knows whether it has a partner."""
        errors, pairs = results[self.error_column], []
        for row, found in enumerate(results[self.outputs[0][0]]):
            stays = self._how == "left" or errors[row]
            pairs += [(row, partner) for partner in found or ([Partner(None, None)] if stays else [])]
        rows, names = [row for row, _ in pairs], [name for name, _ in self.outputs]
        both = table.taken(rows).beside(self._other.taken([partner.row for _, partner in pairs]), reserved=names)
        values = {
            "match_confidence": [partner.confidence for _, partner in pairs],
            names[0]: [partner.similarity for _, partner in pairs],
            self.error_column: [errors[row] for row in rows],
        }
        warnings = [partner.warning and f"truncated: {partner.warning}" for _, partner in pairs]
        added = {f"{names[0]}_warning": warnings} if any(warnings) else {}
        return both.extended(dict(self.outputs) | dict.fromkeys(added, "string"), values | added, None)

    def _rows_of_the_other(self) -> dict[str, list[int]]:
        rows_with, unread = collections.defaultdict[str, list[int]](list), list[int]()
        for row, text in enumerate(texts_of(self._other_reader, self._other)):
            (unread if text is None else rows_with[text]).append(row)
        if unread:
            problem = f"{len(unread):,} of the other frame's rows have no text; the first is at position {unread[0]}."
            if self.options.errors == "raise":
                raise PromptError(f"{problem} Drop them, or convert them to text.")
            reporter().notice(f"{problem} They match nothing.")
        return rows_with
