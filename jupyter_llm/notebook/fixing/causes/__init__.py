"""Finding why a cell failed. Each finder reads a `Failure`, and yields the causes that it is sure of."""

from contextlib import suppress

from jupyter_llm.notebook.fixing.causes import columns, contents, idioms, names, sizes
from jupyter_llm.notebook.fixing.failure import Cause, Failure

_FINDERS = (*columns.FINDERS, *names.FINDERS, *idioms.FINDERS, *contents.FINDERS, *sizes.FINDERS)
_MOST_CAUSES = 4


def causes_of(failure: Failure) -> list[Cause]:
    """Those of the first finder that has any."""
    for finder in _FINDERS:
        with suppress(Exception):  # The values may be anything, and the model can still be asked without a cause.
            if causes := list(dict.fromkeys(finder(failure))):
                return causes[:_MOST_CAUSES]
    return []
