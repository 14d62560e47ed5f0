"""The HTML of a review. Every text of the user's is escaped here."""

import html
import re
from typing import Any

from jupyter_llm.common.terminal import printable
from jupyter_llm.common.texts import is_null, shortened
from jupyter_llm.labelling.labels import as_labels
from jupyter_llm.labelling.reviews.picking import Row
from jupyter_llm.labelling.reviews.review import Review

_CHARACTERS_IN_A_LINE = 100
_MOST_LINES = 16
_LONGEST_CELL = 1000
_WHEN_DONE = {
    "random": "Done. Measure with truth=review, in evaluate or estimate.",
    "diverse": "Done. Teach with examples=review.",
    "unsure": "Done. Teach with examples=review.",
    "disputed": "Done. No disagreement is left.",
}


def element(kind: str, text: object) -> str:
    return f'<div class="llm-review-{kind}">{_escaped(text)}</div>'


def question(review: Review, row: Row | None) -> str:
    """The row's text, with what is known of it. The box suits most rows of the pick, so the buttons stay in place."""
    needs = sorted(_lines(each.text) for each in review.progress.rows) or [1]
    lines = min(max(needs[len(needs) * 9 // 10], 2), _MOST_LINES)
    text = _escaped(row.text if row else _WHEN_DONE[review.pick])
    parts = [f'<div class="llm-review-text" style="height: {lines * 1.5}em">{text}</div>']
    if row and review.task.claim:
        parts.append(element("claim", f"True or false: {_claim_about(review, review.task.claim, row)}"))
    if row and (said := opinions(review, row)):
        hint = " · ".join(f"{who} said {label_text(label)}" for who, label in said.items())
        if review.pick == "unsure" and row.confidence is not None:
            hint += f" ({row.confidence:.2f}{' that it holds' if review.task.claim else ''})"
        parts.append(element("note", hint))
    return "".join(parts)


def opinions(review: Review, row: Row) -> dict[str, Any]:
    """Other people's labels and the model's would sway a person, so they show only where they are the point."""
    if review.pick == "disputed":
        return review.opinions_on(row)
    return {"the model": row.given} if review.pick == "unsure" and row.given is not None else {}


def progress_line(review: Review) -> str:
    done, wanted, skipped = review.done, review.wanted, len(review.progress.skipped)
    parts = [f"{done:,} of {wanted:,} {'settled' if review.pick == 'disputed' else 'labelled'}"]
    parts += [f"{skipped:,} skipped"] if skipped else []
    parts += [f"coder {review.coder}"] if review.coder else []
    if last := review.last_verdict:
        parts.append(f"last: {'skipped' if last.label is None else shortened(label_text(last.label), 60)}")
    bar = f'<progress value="{done}" max="{max(wanted, 1)}"></progress>'
    return f'<div class="llm-review-progress">{bar}<span>{_escaped(" · ".join(parts))}</span></div>'


def other_columns(review: Review, row: Row) -> str:
    table = review.task.table
    hidden = [review.column, *([] if review.pick == "unsure" else table.model_columns)]
    cells = [(name, column.iloc[0]) for name, column in table.at([row.position]).items() if name not in hidden]
    shown = [(name, "" if is_null(cell) else shortened(str(cell), _LONGEST_CELL)) for name, cell in cells]
    lines = [f"<tr><th>{_escaped(name)}</th><td>{_escaped(text)}</td></tr>" for name, text in shown]
    return (
        f'<table class="llm-review-columns">{"".join(lines)}</table>' if lines else element("note", "There are none.")
    )


def label_text(label: Any) -> str:
    return ", ".join(map(str, as_labels(label))) or "no label"


def _claim_about(review: Review, claim: str, row: Row) -> str:
    """A field that is not the text on the screen shows its value."""
    cells = {str(name): column.iloc[0] for name, column in review.task.table.at([row.position]).items()}

    def filled(field: re.Match[str]) -> str:
        if field[1] not in cells:
            return field[0]
        return (
            "this text" if str(cells[field[1]]) == row.text else f"“{shortened(str(cells[field[1]]), _LONGEST_CELL)}”"
        )

    return re.sub(r"\{([^{}]+)\}", filled, claim)


def _lines(text: str) -> int:
    return sum(1 + len(line) // _CHARACTERS_IN_A_LINE for line in text.splitlines())


def _escaped(text: object) -> str:
    return html.escape(printable(str(text)))
