"""A review on the screen. It has only core widgets, so that it works in VS Code too."""

import html
from collections.abc import Callable
from functools import partial
from typing import Any

import ipywidgets as widgets

from jupyter_llm.common.terminal import printable
from jupyter_llm.errors import LLMError
from jupyter_llm.labelling.labels import as_labels
from jupyter_llm.labelling.reviews.review import Review

_PICKS = [("Random, to measure", "random"), ("Least sure, to improve", "unsure")]
_TEXT_STYLE = (
    "white-space: pre-wrap; overflow: auto; overflow-wrap: anywhere; height: 7em; line-height: 1.4; "
    "padding: 0.5em 0.8em; border-left: 3px solid #1e88e5; max-width: 56em"
)


class ReviewWidget:
    def __init__(self, review: Review) -> None:
        self._review = review
        self.pick = widgets.ToggleButtons(
            options=_PICKS[: 1 + review.has_confidences], value=review.pick, style={"button_width": "auto"}
        )
        self.pick.observe(lambda change: self._act(partial(review.choose_pick, change["new"])), "value")
        self.text, self.status = widgets.HTML(), widgets.HTML()
        if review.labels.multi:
            self.labels = [widgets.ToggleButton(layout={"width": "auto"}) for _ in review.labels.values]
            self.answers = [*self.labels, self._button("Next", self._answer_with_toggles)]
        else:
            self.labels = [self._button("", partial(review.answer, label)) for label in review.labels.values]
            self.answers = list(self.labels)
        for button, name in zip(self.labels, review.labels.names, strict=True):
            button.description = printable(name)
        self.answers[-1].button_style = "primary" if review.labels.multi else ""
        self.undo, self.skip = self._button("Undo", review.undo), self._button("Skip", partial(review.answer, None))
        choices = widgets.HBox(self.answers, layout={"flex_flow": "row wrap"})
        self.box = widgets.VBox([self.pick, self.text, choices, widgets.HBox([self.undo, self.skip, self.status])])
        self._draw()

    def _button(self, name: str, action: Callable[[], object]) -> Any:
        button = widgets.Button(description=name, layout={"width": "auto"})
        button.on_click(lambda _button: self._act(action))
        return button

    def _answer_with_toggles(self) -> None:
        pairs = zip(self._review.labels.values, self.labels, strict=True)
        self._review.answer([label for label, toggle in pairs if toggle.value])

    def _act(self, action: Callable[[], object]) -> None:
        """An error in a callback would go to a log that nobody reads."""
        try:
            action()
        except LLMError as error:
            self.status.value = html.escape(f"That was not saved. {error}")
        else:
            self._draw()

    def _draw(self) -> None:
        review, row = self._review, self._review.current()
        status = f"{review.done:,} of {review.wanted:,} labelled"
        # In a random sample the model's label is not shown, as it would sway the measure.
        if row and review.pick == "unsure" and row.confidence is not None:
            status += f" · the model said {', '.join(map(str, as_labels(row.given))) or 'none'} ({row.confidence:.2f})"
        use = "evaluate(column, truth=review)" if review.pick == "random" else "examples=review"
        text = row.text if row else f"Done. Give these rows to {use}."
        self.text.value = f'<div style="{_TEXT_STYLE}">{html.escape(printable(text))}</div>'
        self.status.value = html.escape(printable(status))
        for button in (*self.answers, self.skip):
            button.disabled = row is None
        for toggle in self.labels if review.labels.multi else ():
            toggle.value = False
        self.undo.disabled = not review.can_undo
