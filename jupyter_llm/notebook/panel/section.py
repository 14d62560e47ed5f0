"""What the panel's widgets share: a status line, questions, and a few ways to lay things out."""

from collections.abc import Callable
from typing import Any

import ipywidgets as widgets

from jupyter_llm.notebook.panel.activity import Activity
from jupyter_llm.notebook.session import loading
from jupyter_llm.notebook.session.state import NotebookState


def row(*children: Any) -> Any:
    return widgets.HBox(children).add_class("llm-row")


def column(*children: Any) -> Any:
    return widgets.VBox(children).add_class("llm-column")


def show(widget: Any, is_shown: object) -> None:
    widget.layout.display = None if is_shown else "none"


def folded(title: str, *children: Any) -> Any:
    """The toggle's own class opens it, with no help from the kernel. An `Accordion` takes no keys."""
    return column(widgets.ToggleButton(description=title), column(*children)).add_class("llm-fold")


def button(label: str, tooltip: str, action: Callable[[], object], is_primary: bool = False) -> Any:
    made = widgets.Button(description=label, tooltip=tooltip, button_style="primary" if is_primary else "")
    made.on_click(lambda _button: action())
    return made


def offer_options(dropdown: Any, options: list[Any]) -> None:
    """What was chosen stays so, if it is still among them."""
    if options != list(dropdown.options):
        values = [option[1] if isinstance(option, tuple) else option for option in options]
        chosen, dropdown.options = dropdown.value, options
        dropdown.value = chosen if chosen in values else next(iter(values), None)


class Section(Activity):
    def __init__(self, state: NotebookState) -> None:
        super().__init__(state)
        self.widget: Any = None
        self._line = widgets.HTML()
        self._if_confirmed: Callable[[], object] | None = None
        self._confirm = button("Yes", "Go ahead", lambda: self.attempt(self._if_confirmed or str), is_primary=True)
        self._answers = row(self._confirm, self.button("Keep it", "Change nothing", str))
        self.status = column(self._line, self._answers)
        show(self._answers, False)

    def refresh(self) -> None:
        """Show the kernel's state, whoever changed it."""

    def redraw(self) -> None:
        self._line.value = self.status_html
        show(self._answers, self._line.value and self._if_confirmed)

    def button(self, label: str, tooltip: str, action: Callable[[], object], is_primary: bool = False) -> Any:
        return button(label, tooltip, lambda: self.attempt(action), is_primary)

    def load(self, source: str, name: str | None, options: dict[str, Any]) -> None:
        def run() -> str:
            loading.load(source, name, options)
            return f"Loaded {name or source}."

        self.show_progress(f"Loading {source}", None)
        self.start(run)

    def ask(self, question: str, answer: str, action: Callable[[], object]) -> None:
        """The question has its own buttons, which go when it does."""
        self.say(question)
        self._confirm.description, self._if_confirmed = answer, action
        self.redraw()

    def withdraw_question(self) -> None:
        if self._if_confirmed is not None:
            self.say("")

    def say(self, text: str, is_error: bool = False) -> None:
        self._if_confirmed = None
        super().say(text, is_error)
