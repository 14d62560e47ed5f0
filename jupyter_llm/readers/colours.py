"""Whether text can be told from what is behind it."""

import re

Colour = tuple[int, ...]
"""Red, green and blue, from 0 to 255."""

WHITE: Colour = (255, 255, 255)
BLACK: Colour = (0, 0, 0)
LEAST_CONTRAST = 12
_HEX = re.compile(r"(?:#|[0-9a-f]{2})?([0-9a-f]{6})", re.IGNORECASE)


def from_hex(text: str) -> Colour | None:
    """From "FF0000", also after a # or Excel's two digits of opacity; None for any other text."""
    return tuple(bytes.fromhex(found[1])) if (found := _HEX.fullmatch(text)) else None


def are_alike(colour: Colour | None, other: Colour | None) -> bool:
    """None stands for a colour that is not known, which is like no other."""
    if colour is None or other is None:
        return False
    return max(abs(one - another) for one, another in zip(colour, other, strict=True)) < LEAST_CONTRAST
