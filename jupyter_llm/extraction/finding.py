"""Finding the fields that must stand in a text, with whichever models there are."""

from collections.abc import Mapping
from typing import Any, NamedTuple

from jupyter_llm.api.batch import answer_pairs, can_read
from jupyter_llm.api.model import Model
from jupyter_llm.common.row_results import RowError, RowWarning, Warnings
from jupyter_llm.extraction.choosing import choose, questions_for
from jupyter_llm.extraction.fields import Field
from jupyter_llm.extraction.grounding import ground
from jupyter_llm.extraction.judging import judge, judge_by_wording
from jupyter_llm.extraction.passage import Found, Passage
from jupyter_llm.extraction.writing import Written
from jupyter_llm.runtime.answering import Candidate

_UNREAD = "has no tokens for most of this text"


class Findings(NamedTuple):
    """The fields that one text gives, by name."""

    found: dict[str, Found]
    warnings: Warnings = ()
    error: RowError | None = None


class Finder:
    def __init__(self, fields: list[Field], models: Mapping[str, Model], cache: bool) -> None:
        """`models` are by their kinds, and any of them may be missing."""
        self._reader, self._judge, self._cache = models.get("qa"), models.get("nli"), cache
        self._judged = [field for field in fields if field.is_judged]
        self._compound = [field for field in fields if field.kind == "compound"]
        self._plain = [field for field in fields if not field.is_judged and field.kind != "compound"]

    def find(self, passages: list[Passage], written: list[Written] | None) -> list[Findings]:
        """`written` has the chat model's answers for each passage, if there is one."""
        drafts = written or [Written([])] * len(passages)
        candidates, verdicts = self._candidates(passages), self._verdicts(passages, drafts)
        return [
            self._of_row(passage, draft, candidates.get(row), verdicts.get(row))
            for row, (passage, draft) in enumerate(zip(passages, drafts, strict=True))
        ]

    def _candidates(self, passages: list[Passage]) -> dict[int, list[list[Candidate]]]:
        """For each plain field, in each row that the model can read."""
        if self._reader is None:
            return {}
        rows, questions = _readable(self._reader, passages), list(map(questions_for, self._plain))
        asked = [question for of_field in questions for question in of_field]
        texts = [passages[row].text for row in rows for _ in asked]
        found = iter(answer_pairs(self._reader, asked * len(rows), texts, self._cache))
        return {row: [[each for _ in of_field for each in next(found)] for of_field in questions] for row in rows}

    def _verdicts(self, passages: list[Passage], drafts: list[Written]) -> dict[int, dict[str, Found | None]]:
        if self._judge is None:
            return {}
        verdicts = {row: dict[str, Found | None]() for row in _readable(self._judge, passages)}
        for field in self._judged:
            proposed = [_first(drafts[row], field) for row in verdicts]
            found = judge(self._judge, field, [passages[row] for row in verdicts], proposed, self._cache)
            for of_row, each in zip(verdicts.values(), found, strict=True):
                of_row[field.name] = each
        return verdicts

    def _of_row(
        self,
        passage: Passage,
        draft: Written,
        candidates: list[list[Candidate]] | None,
        verdicts: dict[str, Found | None] | None,
    ) -> Findings:
        warnings: list[RowWarning] = []
        is_unread = (self._reader and candidates is None) or (self._judge and verdicts is None)
        if draft.error and (self._compound or is_unread or (self._plain and not self._reader) or not self._has_encoder):
            return Findings({}, error=draft.error)
        if draft.error:
            warnings.append(RowWarning("fallback", f"It was read without the chat model. {draft.error.message}"))
        elif is_unread and not draft.answers:
            return Findings({}, error=RowError("unreadable", f"The model {_UNREAD}. Load a multilingual model."))
        elif is_unread:
            warnings.append(RowWarning("fallback", f"Only the chat model read it, as the other {_UNREAD}."))
        proposed = {field.name: _all(draft, field) for field in self._plain} if draft.answers else None
        if verdicts is None:
            verdicts = {each.name: judge_by_wording(each, passage, _first(draft, each)) for each in self._judged}
        found = {**choose(self._plain, passage, candidates, proposed), **verdicts}
        found |= {field.name: ground(merged(draft, field, passage), field, passage) for field in self._compound}
        warnings += self._conflicts(passage, draft)
        return Findings({name: each for name, each in found.items() if each}, tuple(warnings))

    @property
    def _has_encoder(self) -> bool:
        return bool(self._reader or self._judge)

    def _conflicts(self, passage: Passage, draft: Written) -> list[RowWarning]:
        disputed = []
        for field in self._plain if len(draft.answers) > 1 else ():
            found = (ground(value, field, passage) for value in _all(draft, field))
            if len({str(each.value).casefold() for each in found if each}) > 1:
                disputed.append(field.name)
        note = f"Parts of the text give different values, and one is kept: {', '.join(disputed)}."
        return [RowWarning("conflict", note)] if disputed else []


def merged(draft: Written, field: Field, passage: Passage) -> Any:
    """One value from those of a text's parts. Lists are joined. Otherwise the first that is in `passage` wins."""
    values = _all(draft, field)
    if len(values) > 1 and all(isinstance(each, list) for each in values):
        return [item for at, each in enumerate(values) for item in each if not any(item in one for one in values[:at])]
    grounded = (each for each in values if len(values) > 1 and ground(each, field, passage))
    return next(grounded, _first(draft, field))


def _all(draft: Written, field: Field) -> list[Any]:
    return [answer[field.name] for answer in draft.answers if answer.get(field.name) is not None]


def _first(draft: Written, field: Field) -> Any:
    return next(iter(_all(draft, field)), None)


def _readable(model: Model, passages: list[Passage]) -> list[int]:
    return [row for row, is_read in enumerate(can_read(model, [each.text for each in passages])) if is_read]
