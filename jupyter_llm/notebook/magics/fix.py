"""`%llm_fix`: saying why the last cell failed, and proposing a corrected one."""

from collections.abc import Mapping, Sequence
from typing import Any

from jupyter_llm.api import registry
from jupyter_llm.common.escaping import escape, small
from jupyter_llm.common.reporting import reporter
from jupyter_llm.common.terminal import printable
from jupyter_llm.notebook.fixing.causes import causes_of
from jupyter_llm.notebook.fixing.checks import CodeCheck
from jupyter_llm.notebook.fixing.failure import Cause, Failure
from jupyter_llm.notebook.fixing.prompt import fix_prompt, worked_example
from jupyter_llm.notebook.magics.ask import ask
from jupyter_llm.notebook.render.display import LiveOutput
from jupyter_llm.notebook.render.front_end import fitted
from jupyter_llm.notebook.session.failed_cell import FailedCell
from jupyter_llm.notebook.session.state import NotebookState
from jupyter_llm.notebook.session.variables import check_variable_name
from jupyter_llm.settings.declared import STRUCTURED_OUTPUTS
from jupyter_llm.templating.tables import is_frame

_FLAGS_FOR_A_MODEL = ("model", "response", "show_prompt")


def fix(state: NotebookState, failed: FailedCell, hint: str, flags: Mapping[str, Any]) -> None:
    namespace = state.shell.user_global_ns
    failure = Failure(failed.code, failed.error, namespace)
    tables = [name for name, value in list(namespace.items()) if is_frame(value)]
    causes, check = causes_of(failure), CodeCheck(namespace, kept=tables, failed=failure.code)
    code = None if hint or any(map(flags.get, _FLAGS_FOR_A_MODEL)) else next((each.fix for each in causes), None)
    problems = check.problems(code) if code else []
    if code and not (problems and registry.current("chat")):
        if name := flags.get("output"):
            check_variable_name(name, "-o")
            state.shell.user_ns[name] = code
        _show(state, [Cause(cause.fact) for cause in causes], "Found and fixed without a model.")
        if problems:
            reporter().notice(f"The cell has more faults. {' '.join(problems)}")
        state.proposals.offer(code)
        return
    if causes and not flags.get("show_prompt"):
        _show(state, causes, "Found without a model.")
    # There is one right fix, so the likeliest answer is wanted, unless the user has chosen a temperature.
    temperature = state.defaults.chosen().get("temperature", 0)
    usual = {"temperature": temperature, **dict.fromkeys((*STRUCTURED_OUTPUTS, "tools"))}
    asked = {**usual, **flags, "format": "code", "model": [flags.get("model")]}
    ask(state, fix_prompt(failure, causes, hint), asked, check, worked_example(bool(causes)))


def _show(state: NotebookState, causes: Sequence[Cause], source: str) -> None:
    lines = [printable(f"{cause.fact} {cause.advice}".strip()) for cause in causes]
    plain = "\n".join([*lines, f"[{source}]"])
    formatted = "\n\n".join([*(escape(" ".join(line.splitlines())) for line in lines), small(source)])
    LiveOutput(state.shell).show({"text/plain": fitted(state.shell, plain), "text/markdown": formatted})
