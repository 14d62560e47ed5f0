"""`sentiment`: `classify` by tone."""

from typing import Any

from jupyter_llm.frames.pipeline.call import CALLED_AS
from jupyter_llm.frames.verbs.classify import classify


def sentiment(
    frame: Any, column: Any, *, labels: Any = ("positive", "negative"), into: str = "sentiment", **others: Any
) -> Any:
    """Classify each row by its tone.

    Args:
        column: A column of texts, a list of columns, or a template such as "{subject}: {body}".
        labels: The tones.
        into: The result column's name.
        **others: Any other argument of `classify`.

    Example:
        >>> pd.DataFrame({"text": ["I loved it!"]}).llm.sentiment("text").sentiment[0]
        'positive'
    """
    others[CALLED_AS] = "sentiment"
    return classify(frame, column, labels, into=into, **others)
