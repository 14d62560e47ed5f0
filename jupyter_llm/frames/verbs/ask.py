"""`ask`: the answer to a question about the whole table, computed over all its rows."""

from typing import TYPE_CHECKING, Any

from jupyter_llm.api import registry
from jupyter_llm.frames.pipeline.call import ModelOrName

if TYPE_CHECKING:
    from jupyter_llm.queries.answer import TableAnswer


def ask(frame: Any, question: str, *, model: ModelOrName = None, cache: bool = False) -> "TableAnswer":
    """Compute the answer to a question, such as a count, a mean for each group, or the top five.

    Args:
        question: In English. One that cannot be computed as it stands is declined, with the reason.
        model: A model, or a loaded one's name; by default, the last chat model. It only chooses the query.
        cache: Stores the chosen query on disk, with the names and values in it, and takes it from there the next time.

    Returns:
        The `value`, which is a scalar or a frame; a `description` of what was computed, or of why nothing was; pandas
        `code` that gives the same value; and whether it was `answered`.

    Example:
        >>> df.llm.ask("How many rows are there?", model=model).value
        2
    """
    from jupyter_llm.queries import asking  # It needs pandas, which a user of Polars may not have imported.

    chat = registry.find(model, "chat")
    with registry.in_use([chat]):
        return asking.ask(frame, question, chat, {"cache": cache})
