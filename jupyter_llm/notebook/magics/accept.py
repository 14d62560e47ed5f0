"""`%llm_accept`, for front ends that have no Accept button."""

from jupyter_llm.notebook.magics.invocation import Invocation
from jupyter_llm.notebook.render.front_end import has_front_end


def llm_accept(call: Invocation) -> None:
    call.refuse_words("%llm_accept takes nothing.")
    call.state.proposals.accept()
    if has_front_end(call.state.shell):
        call.out.notice("The code takes this cell's place, and has not been run. If it is not here, copy it.")
