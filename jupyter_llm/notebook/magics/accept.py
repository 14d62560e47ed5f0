"""`%llm_accept`, for front ends that have no Accept button."""

from jupyter_llm.notebook.magics.invocation import Invocation


def llm_accept(call: Invocation) -> None:
    call.refuse_words("%llm_accept takes nothing.")
    call.state.proposed.accept()
