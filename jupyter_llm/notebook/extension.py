"""Installing the magics in a shell, and taking them out again."""

from typing import Any

from IPython.core.inputtransformer2 import HelpEnd
from IPython.core.interactiveshell import InteractiveShell

from jupyter_llm.commands.specs import COMMANDS
from jupyter_llm.notebook.magics import actions
from jupyter_llm.notebook.magics.completion import matcher_for
from jupyter_llm.notebook.magics.invocation import as_magic
from jupyter_llm.notebook.magics.syntax import HelpUnlessPrompt, asks_a_question, keep_cell_as_typed
from jupyter_llm.notebook.panel.sidebar import link_sidebar
from jupyter_llm.notebook.render.display import CellReporter
from jupyter_llm.notebook.session.busy import keep_busy
from jupyter_llm.notebook.session.held_cells import skip_if_held
from jupyter_llm.notebook.session.state import state_of


def install(shell: InteractiveShell) -> None:
    # The running cell was read before this point, by IPython's own rules.
    history = shell.history_manager.input_hist_raw if shell.history_manager else [""]
    if "jupyter_llm" not in shell.meta and "load_ext" in history[-1] and asks_a_question(history[-1]):
        CellReporter(shell).notice("IPython takes this cell's `%llm …?` for a request for help. Run the cell again.")
    remove(shell)
    state = state_of(shell)
    for action in actions.ACTIONS:
        kind = "line_cell" if COMMANDS[action.__name__].takes else "line"
        shell.register_magic_function(as_magic(action, state), kind, action.__name__)
    _configurables(shell).append(state.defaults)
    shell.events.register("pre_run_cell", state.begin_cell)
    shell.events.register("post_run_cell", state.end_cell)
    shell.input_transformers_cleanup[:0] = [skip_if_held, keep_cell_as_typed]
    _swap_transformer(shell, HelpEnd, HelpUnlessPrompt)
    state.matcher = matcher_for(state)
    shell.Completer.custom_matchers.append(state.matcher)
    keep_busy(shell)
    link_sidebar(state)
    state.begin_cell()


def remove(shell: InteractiveShell) -> None:
    """Models and conversations stay, since `%reload_ext` comes through here too."""
    state = state_of(shell)
    if state.defaults not in _configurables(shell):
        return
    for table in shell.magics_manager.magics.values():
        for action in actions.ACTIONS:
            table.pop(action.__name__, None)
    _configurables(shell).remove(state.defaults)
    shell.events.unregister("pre_run_cell", state.begin_cell)
    shell.events.unregister("post_run_cell", state.end_cell)
    shell.input_transformers_cleanup.remove(skip_if_held)
    shell.input_transformers_cleanup.remove(keep_cell_as_typed)
    shell.Completer.custom_matchers.remove(state.matcher)
    _swap_transformer(shell, HelpUnlessPrompt, HelpEnd)


def _swap_transformer(shell: InteractiveShell, old: type, new: type) -> None:
    transformers = shell.input_transformer_manager.token_transformers
    transformers[:] = [new if each is old else each for each in transformers]


def _configurables(shell: InteractiveShell) -> list[Any]:
    """The objects that `%config` can see."""
    return shell.configurables
