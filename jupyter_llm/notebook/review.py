"""A review on the screen. It has only core widgets, so that it works in VS Code too."""

import html
import weakref
from collections.abc import Callable
from functools import partial
from typing import Any

import ipywidgets as widgets

from jupyter_llm.common.terminal import printable
from jupyter_llm.errors import LLMError
from jupyter_llm.labelling.labels import as_labels
from jupyter_llm.labelling.reviews.review import Review

_PICKS = [("Random, to measure", "random"), ("Least sure, to improve", "unsure")]
# A new row's buttons ignore the mouse at first, or the second half of a double click would land on them.
_STYLE = """<style>
.llm-review-text { white-space: pre-wrap; overflow: auto; overflow-wrap: anywhere; height: 7em; line-height: 1.4;
  padding: 0.5em 0.8em; border-left: 3px solid #1e88e5; max-width: 56em }
.llm-review .widget-hbox button { animation: llm-review-wait 0.5s }
@keyframes llm-review-wait { from { pointer-events: none; opacity: 0.4 } to { pointer-events: none } }
</style>"""

_views: weakref.WeakKeyDictionary[Review, weakref.WeakSet["ReviewWidget"]] = weakref.WeakKeyDictionary()


class ReviewWidget:
    """Each row gets a new card. So a click that arrives late, as when the kernel was busy, says which row it is for."""

    def __init__(self, review: Review) -> None:
        self._review, self._cards = review, list[Card]()
        self.pick = widgets.ToggleButtons(options=_PICKS[: 1 + review.has_confidences], style={"button_width": "auto"})
        self._style = widgets.HTML(_STYLE, layout={"display": "none"})
        self.box = widgets.VBox().add_class("llm-review")
        self._draw()
        self.pick.observe(lambda change: self._act(self.card, partial(review.choose_pick, change["new"])), "value")
        _views.setdefault(review, weakref.WeakSet()).add(self)

    @property
    def card(self) -> "Card":
        return self._cards[-1]

    def _act(self, card: "Card", action: Callable[[], object]) -> None:
        if card is not self.card:
            return
        try:
            action()
        except LLMError as error:  # From a callback it would go to a log that nobody reads.
            card.status.value = html.escape(f"That was not saved. {error}")
            return
        for view in list(_views[self._review]):
            view._draw()

    def _draw(self) -> None:
        self._cards.append(Card(self._review, self._act))
        self.box.children = [self._style, self.pick, self.card.box]
        self.pick.value = self._review.pick
        # The previous card stays open, as clicks on it may still be on their way.
        if len(self._cards) > 2:
            _close(self._cards.pop(0).box)


class Card:
    """One row's text, and the buttons that give a verdict on it."""

    def __init__(self, review: Review, act: Callable[["Card", Callable[[], object]], None]) -> None:
        self._review, self._act, self._row = review, act, review.current()
        use = "evaluate(column, truth=review)" if review.pick == "random" else "examples=review"
        text = html.escape(printable(self._row.text if self._row else f"Done. Give these rows to {use}."))
        self.text = widgets.HTML(f'<div class="llm-review-text">{text}</div>')
        self.status = widgets.HTML(html.escape(printable(self._status())))
        names = list(map(printable, review.labels.names))
        if review.labels.multi:
            self.labels = [widgets.ToggleButton(description=name, layout={"width": "auto"}) for name in names]
            self.answers = [*self.labels, self._button("Next", self._answer_with_toggles, button_style="primary")]
        else:
            pairs = zip(names, review.labels.values, strict=True)
            self.answers = self.labels = [self._button(name, partial(self._answer, label)) for name, label in pairs]
        self.skip = self._button("Skip", partial(self._answer, None))
        self.undo = self._button("Undo", review.undo, disabled=not review.can_undo)
        for button in (*self.answers, self.skip):
            button.disabled = self._row is None
        choices = widgets.HBox(self.answers, layout={"flex_flow": "row wrap"})
        self.box = widgets.VBox([self.text, choices, widgets.HBox([self.undo, self.skip, self.status])])

    def _status(self) -> str:
        review, row = self._review, self._row
        status = f"{review.done:,} of {review.wanted:,} labelled"
        # In a random sample the model's label is not shown, as it would sway the measure.
        if row and review.pick == "unsure" and row.confidence is not None:
            status += f" · the model said {', '.join(map(str, as_labels(row.given))) or 'none'} ({row.confidence:.2f})"
        return status

    def _button(self, name: str, action: Callable[[], object], **traits: Any) -> Any:
        button = widgets.Button(description=name, layout={"width": "auto"}, **traits)
        button.on_click(lambda _button: self._act(self, action))
        return button

    def _answer(self, label: Any) -> None:
        if self._row:
            self._review.answer(label, self._row)

    def _answer_with_toggles(self) -> None:
        pairs = zip(self._review.labels.values, self.labels, strict=True)
        self._answer([label for label, toggle in pairs if toggle.value])


def _close(widget: Any) -> None:
    """ipywidgets keeps every widget, with its layout and style, until it is closed."""
    for child in getattr(widget, "children", ()):
        _close(child)
    for part in filter(None, (widget, widget.layout, getattr(widget, "style", None))):
        part.close()
