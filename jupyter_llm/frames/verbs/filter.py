"""`filter`: `verify`, and then only the matches."""

from typing import Any

from jupyter_llm.frames.pipeline.call import CALLED_AS
from jupyter_llm.frames.verbs.verify import verify


def filter(frame: Any, claim: str, evidence: Any = None, threshold: float = 0.5, **others: Any) -> Any:
    """Keep the rows of which a claim holds, and those that could not be judged.

    Args:
        claim: A statement or a yes-or-no question, with `{column}` fields.
        evidence: The column, list of columns or template that must support the claim.
        threshold: The least probability that counts as a match.
        **others: Any other argument of `verify`, such as `examples`, `model` or `budget`.

    Example:
        >>> df.llm.filter("{text} asks for money back").index.tolist()
        [1]
    """
    others[CALLED_AS] = "filter"
    return verify(frame, claim, evidence, threshold, **others)
