"""The prompt of an inline completion.

What changes least comes first, and a part that is too long loses its start in large jumps. So most of one prompt
is a cached prefix of the next.
"""

import math
from collections.abc import Callable
from typing import NamedTuple

from jupyter_llm.prompts.messages import well_formed
from jupyter_llm.prompts.tokenizer import Tokenizer

_HEADING = "# A Jupyter notebook, in Python\n\n"
# The most tokens of each part. On a CPU, every token slows each later step. A small context scales them all down.
_BUDGETS = {"above": 512, "variables": 384, "before": 448, "after": 96}
_CHARACTERS_PER_TOKEN = 3


class CodeContext(NamedTuple):
    above: str
    """The cells above. They change when the user moves on to another cell."""
    variables: str
    """Comments that describe the variables. They change when a cell runs."""
    before: str
    """The cell's own text before the cursor."""
    after: str


def completion_prompt(tokenizer: Tokenizer, context: CodeContext, room: int) -> list[int]:
    """About `room` ids at most: a fill-in-the-middle prompt if the model has the marks, or else text to continue."""

    def encode(text: str) -> list[int]:
        return tokenizer.encode(tokenizer.cut(text))

    scale = min(1, room / sum(_BUDGETS.values()))
    budgets = {part: math.ceil(scale * most) for part, most in _BUDGETS.items()}
    parts = {part: well_formed(text) for part, text in context._asdict().items()}
    after = parts.pop("after")
    prefix = _HEADING + "".join(_stable_tail(text, budgets[part], encode) for part, text in parts.items())
    if (marks := tokenizer.infill_marks) is None:
        return tokenizer.with_bos(encode(prefix))

    def mark(text: str) -> int:
        return tokenizer.vocabulary.encode(text)[-1]

    suffix = tokenizer.encode_following(f"{after[: _CHARACTERS_PER_TOKEN * budgets['after']]}\n")[: budgets["after"]]
    if marks.middle is None:
        return tokenizer.with_bos([mark(marks.suffix), *suffix, mark(marks.prefix), *encode(prefix)])
    # The line that is being typed opens the middle, so that a key does not have the suffix prefilled again.
    lines, line_break, line = prefix.rpartition("\n")
    ids = [mark(marks.prefix), *encode(lines + line_break), mark(marks.suffix), *suffix, mark(marks.middle)]
    return tokenizer.with_bos(ids + tokenizer.encode_following(line))


def _stable_tail(text: str, budget: int, encode: Callable[[str], list[int]]) -> str:
    """An end of `text` that has at most `budget` tokens. It starts at the same line until the text has grown much."""
    jump = budget  # In characters, so about a third of what fits.
    first = max(0, math.ceil((len(text) - _CHARACTERS_PER_TOKEN * budget) / jump) * jump)
    for start in range(first, len(text), jump):
        line_start = text.find("\n", start, len(text) - 1) + 1 if start else 0
        if len(encode(tail := text[line_start or start :])) <= budget:
            return tail
    # No character takes more than four tokens.
    return text[-math.ceil(budget / 4) :]
