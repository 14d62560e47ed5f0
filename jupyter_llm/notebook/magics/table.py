"""`%%llm --table`: the computed answer to a question about a DataFrame."""

from collections.abc import Mapping
from typing import Any

from jupyter_llm.api import registry
from jupyter_llm.errors import SettingError
from jupyter_llm.notebook.magics.cell import check_variables
from jupyter_llm.notebook.magics.invocation import Invocation
from jupyter_llm.queries.asking import ask

_FLAGS = ("table", "model", "output", "response", "quiet", "literal", "cache")


def ask_table(call: Invocation, question: str, flags: Mapping[str, Any]) -> None:
    if other := next((option.flag for option, _ in call.line.flags if option.name not in _FLAGS), None):
        raise SettingError(f"--table computes its answer, so {other} does not go with it. Leave one out.")
    if len(names := flags.get("model") or [None]) > 1:
        raise SettingError("--table takes one model. Give -m once.")
    check_variables(flags)
    typed = next(getattr(word, "text", "") for option, word in call.line.flags if option.name == "table").strip("{}")
    model = registry.get(names[0], "chat").model
    with registry.in_use([model]):
        settings = {"cache": flags.get("cache", False)}
        answer = ask(flags["table"], question, model, settings, typed if typed.isidentifier() else "df")
    # A declined question stores None, so that a later cell cannot take an older value for its answer.
    for flag, value in (("output", answer.value), ("response", answer)):
        if flag in flags:
            call.state.shell.user_ns[flags[flag]] = value
    if not flags.get("quiet"):
        call.out.output.show({"text/plain": repr(answer), "text/html": answer._repr_html_()})
    elif not answer.answered:
        call.out.notice(repr(answer))
