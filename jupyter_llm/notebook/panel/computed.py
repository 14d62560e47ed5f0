"""A question about an attached table, answered by a query over all of its rows."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from jupyter_llm.api.model import Model
from jupyter_llm.errors import LLMError
from jupyter_llm.notebook.panel import markup
from jupyter_llm.notebook.panel.attachments import Attachment


@dataclass(frozen=True)
class Computed:
    table: str
    """The variable's name."""
    text: str
    html: str

    def as_attachment(self, question: str) -> Attachment:
        return Attachment(f"Computed: {question}", f"I asked about {self.table}: {question}\nThe result:\n{self.text}")


def compute(namespace: Mapping[str, Any], table: str, question: str, model: Model) -> Computed | str:
    """The answer, or the reason why there is none. That is empty if the question asks for no computation."""
    from jupyter_llm.queries.asking import ask, is_query

    if table not in namespace:
        return f"There is no variable named {table} any more."
    try:
        if not is_query(namespace[table], question):
            return ""
        answer = ask(namespace[table], question, model, name=table)
    except LLMError as error:
        return str(error)
    if answer.code is None:
        return answer.description
    return Computed(table, str(answer), markup.computed_answer(answer._repr_html_(), answer.code))
