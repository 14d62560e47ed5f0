"""What is sent along with a question in the panel."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from jupyter_llm.common.reporting import BufferedReporter, reporting_to
from jupyter_llm.errors import PromptError
from jupyter_llm.notebook.render.markdown import fenced
from jupyter_llm.templating.tables import is_frame
from jupyter_llm.templating.values import variable_text

_LONGEST = 100_000


@dataclass(frozen=True)
class Attachment:
    label: str
    text: str
    """Exactly what goes into the message."""
    notice: str = ""
    """What the text leaves out."""
    table: str = ""
    """The variable's name, if it holds a DataFrame."""


def attach_variable(namespace: Mapping[str, Any], name: str) -> Attachment:
    """As a prompt's `{field}` would give it."""
    if name not in namespace:
        raise PromptError(f"There is no variable named {name} any more. Run the cell that defines it.")
    value = namespace[name]
    with reporting_to(told := BufferedReporter()):
        text = variable_text(value, name)
    if len(text) > _LONGEST:
        raise PromptError(f"{name} has {len(text):,} characters, which no chat holds. Attach a part of it.")
    # A notice's later sentences are advice for cells.
    notice = " ".join(f"{each.partition('. ')[0].removesuffix('.')}." for each in told.notices)
    return Attachment(name, f"The variable {name}:\n{fenced(text, '')}", notice, name if is_frame(value) else "")
