"""What is matched of a row."""

from typing import NamedTuple

from jupyter_llm.common.texts import Texts


class Record(NamedTuple):
    block: int
    """Only records of one block are compared."""
    text: str
    cells: Texts = ()
    """The text of each column, if several are compared one by one. A null is an empty text."""
