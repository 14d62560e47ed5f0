"""Map-reduce over more text than a context holds: ask about each part, then about the answers, until one is left."""

from collections.abc import Callable, Mapping
from typing import Any

from jupyter_llm.api.batch import count_tokens, preview_row
from jupyter_llm.api.model import Model
from jupyter_llm.api.rows import error_of, map_rows, table_settings, warnings_of
from jupyter_llm.common import interrupts
from jupyter_llm.common.reporting import BufferedReporter, reporting_to
from jupyter_llm.common.row_results import RowError, RowResult, Warnings
from jupyter_llm.common.texts import Texts
from jupyter_llm.errors import SettingError
from jupyter_llm.retrieval.chunking import split
from jupyter_llm.runtime.response import Response
from jupyter_llm.runtime.scoring import ScoringPrompt
from jupyter_llm.settings.declared import SETTINGS, STRUCTURED_OUTPUTS

Ask = Callable[[Texts], ScoringPrompt]
"""The prompt for one text."""

FOLD_ADVICE = ' With long="fold" it is read in parts.'
SEPARATOR = "\n\n"
_SEPARATOR_TOKENS = 2
_SLACK = 8
_FEWEST_TOKENS = 16


def with_room_to_answer(model: Model, given: Mapping[str, Any]) -> dict[str, Any]:
    """The settings with `max_tokens` fixed, since text will fill the rest of the context."""
    usual = min(SETTINGS["max_tokens"].default, model.info.n_ctx // 8)
    asked = table_settings(given).get("max_tokens")
    return {**given, "max_tokens": usual if asked is None or asked < 0 else asked, "overflow": "error"}


def room_for_text(model: Model, ask: Ask, settings: Mapping[str, Any], answers: int = 0) -> int:
    """How many tokens of text fit beside the prompt and its answer. There must be room for `answers` earlier ones."""
    with reporting_to(BufferedReporter()):
        prompt = len(preview_row(model, ask(("x",)), table_settings(settings)).ids)
    room: int = model.info.n_ctx - prompt - settings["max_tokens"] - _SLACK
    if room < max(_FEWEST_TOKENS, answers * (settings["max_tokens"] + _SLACK)):
        raise SettingError(
            f"A context of {model.info.n_ctx:,} tokens has too little room for text beside a prompt of {prompt:,} "
            f"and answers of {settings['max_tokens']:,}. Lower max_tokens, or load the model with a larger n_ctx."
        )
    return room


def parts_of(model: Model, texts: list[str], room: int) -> list[str]:
    """All of the texts, in order, in as few parts as fit. Only a text that is too long alone is split."""
    parts: list[list[str]] = []
    left = 0
    for text in texts:
        interrupts.check()
        for piece in split(text, lambda some: count_tokens(model, some), room):
            piece = piece.strip()
            size = count_tokens(model, piece) + _SEPARATOR_TOKENS
            if size > left:
                parts.append([])
                left = room
            parts[-1].append(piece)
            left -= size
    return list(map(SEPARATOR.join, parts))


def map_reduce(
    model: Model, groups: list[list[str]], ask: Ask, ask_again: Ask, given: Mapping[str, Any]
) -> list[RowResult]:
    """One answer for each group of texts. `ask_again` is for the answers of a round. Groups share their batches."""
    settings = with_room_to_answer(model, given)
    if wrong := [name for name in (*STRUCTURED_OUTPUTS, "tools") if settings.get(name)]:
        raise SettingError(
            f"{wrong[0]} does not apply here, as each round answers in prose. Use extract on the result."
        )
    results, warnings = dict[int, RowResult](), dict[int, Warnings]()
    waiting, round_ = dict(enumerate(groups)), 1
    while waiting:
        room = room_for_text(model, ask, settings, answers=0 if round_ == 1 else 2)
        parts = {number: parts_of(model, texts, room) for number, texts in waiting.items()}
        # If the next round cannot fit, say so before this one's work.
        if any(len(each) > 1 for each in parts.values()):
            room_for_text(model, ask_again, settings, answers=2)
        responses = iter(_answers(model, [(part,) for each in parts.values() for part in each], ask, settings, round_))
        before, waiting = waiting, {}
        for number, asked in parts.items():
            answers = [next(responses) for _ in asked]
            warnings[number] = next(filter(None, map(warnings_of, answers)), warnings.get(number, ()))
            if error := _error_in(answers, is_stuck=round_ > 1 and len(answers) >= len(before[number]) > 1):
                results[number] = RowResult(error=error)
            elif len(answers) == 1:
                results[number] = RowResult([answers[0].text], warnings[number])
            else:
                waiting[number] = [each.text for each in answers]
        ask, round_ = ask_again, round_ + 1
    return [results[number] for number in range(len(groups))]


def _answers(model: Model, rows: list[Texts], ask: Ask, settings: Mapping[str, Any], round_: int) -> list[Response]:
    label = "Reading" if round_ == 1 else f"Joining answers, round {round_}"
    return map_rows(model, rows, lambda row: ask(row).messages, settings, label, lambda _row, response: response)


def _error_in(answers: list[Response], is_stuck: bool) -> RowError | None:
    """A group is stuck if a round leaves it as many answers as it had."""
    if error := next(filter(None, map(error_of, answers)), None):
        return error
    if len(answers) > 1 and not all(each.text.strip() for each in answers):
        return RowError("bad answer", "The model said nothing about a part of the text. Reword the instruction.")
    return RowError("too long", "The answers are too long to be joined. Lower max_tokens.") if is_stuck else None


def check_long(long: object) -> bool:
    """Whether a text that is too long for the context is to be read in parts."""
    if long not in ("error", "fold"):
        raise SettingError(f'long is "error" or "fold", not {long!r}.')
    return long == "fold"
