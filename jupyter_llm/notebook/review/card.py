"""One row's text, and the buttons that give a verdict on it."""

from collections.abc import Callable
from functools import partial
from typing import Any

import ipywidgets as widgets

from jupyter_llm.common.reporting import counted
from jupyter_llm.common.terminal import printable
from jupyter_llm.errors import LLMError
from jupyter_llm.labelling.labels import as_labels
from jupyter_llm.labelling.reviews.review import Review
from jupyter_llm.notebook.review import markup
from jupyter_llm.notebook.review.keys import Menu, Typed


class Card:
    """Each row gets a new card. So a click that arrives late, as when the kernel was busy, says which row it is for."""

    def __init__(self, review: Review) -> None:
        self._review, self._labels, self.row, self.is_current = review, review.labels, review.current(), True
        said = markup.opinions(review, self.row).values() if self.row else ()
        places = {name: place for place, name in enumerate(self._labels.names)}
        suggested = [places[name] for each in said for name in map(str, as_labels(each)) if name in places]
        self.menu = Menu(self._labels, suggested)
        self._chosen, self._typed, self._made = frozenset[int](), Typed(), list[Any]()
        self._offers: dict[tuple[int, str], list[Any]] = {}

        self.text = self._keep(widgets.HTML(markup.question(review, self.row)))
        self._choices = self._keep(widgets.Box()).add_class("llm-review-choices")
        if any(self._labels.descriptions):
            self._choices.add_class("llm-review-codebook")
        self.note = self._keep(widgets.HTML())
        self.undo = self._button("Undo", review.undo, disabled=review.last_verdict is None)
        self.skip = self._button("Skip", partial(self._answer, None), disabled=self.row is None)
        controls = [self.undo, self.skip]
        if self._labels.multi:
            self.next = self._button("Next", self._answer_chosen, button_style="primary", disabled=self.row is None)
            controls.append(self.next)
        if self.menu.is_long and self.row:
            self.all_labels = self._dropdown()
            controls.append(self.all_labels)
        self._draw_choices()
        row_of_controls = self._keep(widgets.HBox([*controls, self.note])).add_class("llm-review-controls")
        self.box = self._keep(widgets.VBox([self.text, self._choices, row_of_controls]))

    def follow(self, typed: Typed) -> None:
        """Show and do what the text box says."""
        self._chosen ^= typed.chosen ^ self._typed.chosen
        self._typed = typed
        if typed.action == "answer":
            self._act(self._answer_chosen)
        elif typed.action:
            self._act(self._review.undo if typed.action == "undo" else partial(self._answer, None))
        else:
            self._draw_choices()

    def close(self) -> None:
        """ipywidgets keeps every widget, with its layout and style, until it is closed."""
        for widget in self._made:
            for part in filter(None, (widget, widget.layout, getattr(widget, "style", None))):
                part.close()

    def _act(self, action: Callable[[], object]) -> None:
        try:
            if self.is_current:
                action()
        except LLMError as error:  # From a callback it would go to a log that nobody reads.
            self.note.value = markup.element("error", f"That was not saved. {error}")

    def _choose(self, place: int) -> None:
        if self._labels.multi:
            self._chosen ^= {place}
            self._draw_choices()
        else:
            self._answer(self._labels.values[place])

    def _answer_chosen(self) -> None:
        labels = [self._labels.values[place] for place in sorted(self._chosen)]
        self._answer(labels if self._labels.multi else labels[0])

    def _answer(self, label: Any) -> None:
        if self.row:
            self._review.answer(label, self.row)

    def _draw_choices(self) -> None:
        shown = self.menu.shown(self._typed.query) if self.row else {}
        offers = [self._offer(place, key) for place, key in shown.items()]
        self.labels = [button for button, *_ in offers]
        for place, button in zip(shown, self.labels, strict=True):
            button.button_style = "info" if self._labels.multi and place in self._chosen else ""
        self._choices.children = [widget for offer in offers for widget in offer]
        notes = []
        if self._labels.multi and self.row:
            notes.append(
                f"Chosen: {markup.label_text([self._labels.values[place] for place in sorted(self._chosen)])}."
            )
        if self.row and not shown:
            notes.append("No label has those words.")
        elif self.row and (more := len(self.menu.matches(self._typed.query)) - len(shown)):
            notes.append(f"Type to search {counted(more, 'more label')}.")
        self.note.value = markup.element("note", " ".join(notes))

    def _offer(self, place: int, key: str) -> list[Any]:
        """A label's button, and in a codebook its description. A button never comes to stand for another label."""
        if (place, key) not in self._offers:
            button = self._button(printable(self._labels.names[place]), partial(self._choose, place))
            self._offers[place, key] = [button.add_class(f"llm-review-key-{key}") if key else button]
            if any(self._labels.descriptions):
                meaning = widgets.HTML(markup.element("meaning", self._labels.descriptions[place]))
                self._offers[place, key].append(self._keep(meaning))
        return self._offers[place, key]

    def _dropdown(self) -> Any:
        options = [(printable(name), place) for place, name in enumerate(self._labels.names)]
        dropdown = self._keep(widgets.Dropdown(options=[(f"All {len(options):,} labels", -1), *options]))

        def choose(change: dict[str, Any]) -> None:
            if change["new"] >= 0:
                dropdown.index = 0
                self._act(partial(self._choose, change["new"]))

        dropdown.observe(choose, "value")
        return dropdown

    def _button(self, name: str, action: Callable[[], object], **traits: Any) -> Any:
        button = self._keep(widgets.Button(description=name, layout={"width": "auto"}, **traits))
        button.on_click(lambda _button: self._act(action))
        return button

    def _keep(self, widget: Any) -> Any:
        self._made.append(widget)
        return widget
