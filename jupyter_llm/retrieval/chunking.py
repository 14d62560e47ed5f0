"""Splitting a document's section into passages that a model reads whole."""

import re
from collections.abc import Callable, Iterator
from functools import partial
from itertools import pairwise

from jupyter_llm.readers.grids import TABLE, records_of

# Where to split, best first: after a paragraph, a sentence, a line or a word.
_BREAKS = [re.compile(each) for each in (r"\n\s*\n", r"[.!?]\s+|[。！？]", r"\n", r"\s+")]
# Counting the tokens of a text far longer than a passage would be wasted.
_CHARACTERS_IN_A_TOKEN = 20

Count = Callable[[str], int]


def split(text: str, count: Count, limit: int) -> list[str]:
    """Passages of at most `limit` tokens, which together hold all of the text. A split table repeats its header."""
    prose, *rest = TABLE.split(text)
    if not rest or _size(text, count, limit) <= limit:
        return _split_prose(text, count, limit)
    passages = _split_prose(prose, count, limit)
    for table, after in zip(rest[::2], rest[1::2], strict=True):
        has_caption = passages and not TABLE.search(passages[-1]) and count(passages[-1]) + 2 <= limit // 4
        passages += _split_table(passages.pop().strip() if has_caption else "", table, count, limit)
        passages += _split_prose(after, count, limit)
    return [passage.strip() for passage in passages]


def split_record(text: str, count: Count, limit: int) -> list[str]:
    """A row whose lines are `name: value`. Each passage repeats the first, which mostly says whose row it is."""
    first, *others = text.split("\n")
    if not others or _size(text, count, limit) <= limit:
        return _split_prose(text, count, limit)
    if _size(first, count, limit) >= limit // 4:
        return _under("", [first, *others], count, limit)
    return _under(f"{first}\n", others, count, limit)


def _split_table(caption: str, table: str, count: Count, limit: int) -> list[str]:
    header, rule, *rows = table.strip().split("\n")
    lead = f"{caption}\n\n" if caption else ""
    head = f"{lead}{header}\n{rule}\n"
    room = limit - _size(head, count, limit)
    if room >= limit // 3 and all(_size(row, count, limit) < room for row in rows):
        return _under(head, rows, count, limit)
    # The table is too wide to repeat its header, so each value gets its column's name.
    room = limit - count(lead)
    passages = [lead + each for fields in records_of(table) for each in split_record("\n".join(fields), count, room)]
    return passages or _split_prose(head, count, limit)


def _under(head: str, lines: list[str], count: Count, limit: int) -> list[str]:
    """Passages of whole lines, each after the `head`."""
    room = limit - count(head)
    groups = _joined([f"{line}\n" for line in lines], lambda line: _size(line, count, room) + 1, room, scrap=0)
    return [head + each.strip() for group in groups for each in _split_prose(group, count, room)]


def _size(text: str, count: Count, limit: int) -> int:
    return count(text.strip()) if len(text) <= limit * _CHARACTERS_IN_A_TOKEN else limit + 1


def _split_prose(text: str, count: Count, limit: int) -> list[str]:
    size = partial(_size, count=count, limit=limit)

    def parts_of(whole: str, level: int, size_of_whole: int) -> Iterator[str]:
        if size_of_whole <= limit or len(whole) == 1:
            yield whole
            return
        breaks = _BREAKS[level].finditer(whole) if level < len(_BREAKS) else None
        cuts = [_middle(whole)] if breaks is None else [found.end() for found in breaks]
        pieces = [whole[start:stop] for start, stop in pairwise([0, *cuts, len(whole)]) if start < stop]
        for piece in pieces if breaks is None else _joined(pieces, size, limit, scrap=limit // 8):
            yield from parts_of(piece, level + 1, size_of_whole if piece == whole else size(piece))

    parts = list(parts_of(text, 0, size(text)))
    return parts if len(parts) == 1 and text.strip() else [part.strip() for part in parts if part.strip()]


def _joined(pieces: list[str], size: Count, limit: int, scrap: int) -> Iterator[str]:
    """Neighbours that fit together.

    A `scrap`, such as a heading, joins what follows even if that is then too long; a finer break will split it.
    """
    held: list[str] = []
    total = 0
    for piece in pieces:
        tokens = size(piece)
        if total > scrap and total + tokens > limit:
            yield "".join(held)
            held, total = [], 0
        held.append(piece)
        total += tokens
    yield "".join(held)


def _middle(text: str) -> int:
    return text.rfind(" ", len(text) // 4, len(text) // 2) + 1 or len(text) // 2
