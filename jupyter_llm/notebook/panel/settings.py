"""Every setting. The controls, `%llm_set` and `%config` are views of one state."""

from typing import Any

from jupyter_llm.api import registry
from jupyter_llm.api.batch import count_tokens
from jupyter_llm.common.reporting import counted
from jupyter_llm.errors import SettingError
from jupyter_llm.notebook.panel.controls import Control
from jupyter_llm.notebook.panel.section import Section, column, folded, row
from jupyter_llm.notebook.panel.wording import COMMON, GROUPS, Wording
from jupyter_llm.notebook.session.state import NotebookState
from jupyter_llm.settings.declared import SETTINGS
from jupyter_llm.settings.resolve import merge_settings, resolve_settings


class SettingsSection(Section):
    def __init__(self, state: NotebookState, presets: Any) -> None:
        super().__init__(state)
        wordings = COMMON | {name: Wording(label) for group in GROUPS.values() for name, label in group.items()}
        self._controls = {name: Control(option, wordings[name], self._edited) for name, option in SETTINGS.items()}
        self._counted: object = None
        state.defaults.observe(lambda change: self._changed(change.name), list(SETTINGS))
        others = [name for name in SETTINGS if name != "system"]
        reset = self.button(
            "Reset", "Clear all but the system prompt", lambda: state.defaults.choose(dict.fromkeys(others))
        )
        self.widget = column(
            *(self._controls[name].widget for name in COMMON),
            self.status,
            *(folded(title, *(self._controls[name].widget for name in group)) for title, group in GROUPS.items()),
            folded("Presets", presets),
            row(reset),
        )

    def refresh(self) -> None:
        for name in SETTINGS:
            self._show(name)
        self._count_system_prompt()

    def _changed(self, name: str) -> None:
        self._show(name)
        self._controls[name].explain()
        if name == "system":
            self._counted = None
            self._count_system_prompt()

    def _show(self, name: str) -> None:
        loaded = registry.current("chat")
        in_force = {**(loaded.model.info.recommended if loaded else {}), **self.state.defaults.chosen()}
        value = in_force.get(name, SETTINGS[name].default)
        self._controls[name].show(value, self.state.origins.fields_of(name, value))

    def _count_system_prompt(self) -> None:
        text, loaded = self.state.defaults.chosen().get("system"), registry.current("chat")
        if text and loaded and not loaded.model.closed and self._counted != id(loaded.model):
            self._counted = id(loaded.model)
            count = counted(count_tokens(loaded.model, text), "token")
            self._controls["system"].explain(more=f"{count}, before every question.")

    def _edited(self, control: Control, typed: Any) -> None:
        self.attempt(lambda: self._choose(control, typed))
        self.state.changed()

    def _choose(self, control: Control, typed: Any) -> None:
        option, defaults = control.option, self.state.defaults
        control.explain()
        try:
            value = control.read(typed, self.state.shell.user_ns)
            wanted = merge_settings(defaults.chosen(), {option.name: value})
            resolve_settings(wanted, {})
        except SettingError as error:
            control.explain(str(error).replace(option.flag, "This", 1))
        else:
            defaults.choose(dict.fromkeys(defaults.chosen()) | wanted)
