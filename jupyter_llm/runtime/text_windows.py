"""Cutting a long text's tokens into overlapping windows, at the ends of sentences where it can."""

from bisect import bisect_left, bisect_right
from collections.abc import Callable, Iterator, Sequence
from itertools import pairwise

_CLOSERS = "\"')]”’ "
_WIDE_STOPS = ("。", "！", "？", "।", "؟")
_STOPS = (".", "!", "?", "…")


def sentence_ends(ids: list[int], piece: Callable[[int], bytes]) -> list[int]:
    """The position after each sentence or line. The last is the text's length."""
    texts = {token: piece(token).decode(errors="replace") for token in set(ids)}
    certain = {token for token, text in texts.items() if "\n" in text or text.endswith(_WIDE_STOPS)}
    stops = {token for token, text in texts.items() if text.rstrip(_CLOSERS).endswith(_STOPS)}
    ends = (
        position
        for position, (token, following) in enumerate(pairwise(ids), 1)
        if token in certain or (token in stops and texts[following].startswith(" "))
    )
    return [*ends, len(ids)]


def spans(ends: Sequence[int], size: int, longest: int, stride: int) -> Iterator[tuple[int, int]]:
    """The start and stop of each window. `ends` are where the sentences stop, and the last is the text's length.

    A window has up to `size` tokens, or one sentence of up to `longest`. The next begins at the first sentence that is
    `stride` tokens further on, so the last windows get shorter.
    """
    cuts = [0]
    for end in ends:
        if end - cuts[-1] > longest:
            cuts += range(cuts[-1], end, max(size // 2, 1))[1:]
        cuts.append(end)
    first = 0
    while first < len(cuts) - 1:
        last = max(bisect_right(cuts, cuts[first] + size) - 1, first + 1)
        yield cuts[first], cuts[last]
        first = min(bisect_left(cuts, cuts[first] + max(stride, 1)), last)
