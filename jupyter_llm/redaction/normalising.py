"""A plain copy of a text, so that each rule need know only one way to write a digit, a dash or a space."""

import bisect
import html
import unicodedata
from urllib.parse import unquote

import regex

from jupyter_llm.redaction.spans import Span

_UNUSUAL = regex.compile(
    r"""
    (?P<invisible>[\p{Cf}\p{Variation_Selector}\u20e3])
    | (?P<escaped>%[2-7][0-9A-Fa-f] | %[C-Ec-e][0-9A-Fa-f](?:%[89ABab][0-9A-Fa-f]){1,2})
    | (?P<entity>&(?:\#\d{2,5}|\#x[0-9A-Fa-f]{2,4}|[A-Za-z]{2,8});)
    | (?P<dash>(?!-)[\p{Pd}−]) | (?P<apostrophe>[’‘ʼ´]) | (?P<space>(?![ ])[\p{Zs}\p{Cs}\0])
    | (?P<digit>(?![0-9])\d)
    | \p{L}[\u0300-\u036f]{1,4} | (?=\p{NFKC_QC=N})[\p{L}\uff01-\uff5e]
    """,
    regex.VERBOSE,
)
_FIXED = {"invisible": "", "dash": "-", "apostrophe": "'", "space": " "}
_ACCENTS = regex.compile(r"[\u0300-\u036f]")


class Normalised:
    def __init__(self, original: str) -> None:
        self._changes: list[tuple[int, int, int, int]] = []
        """Where each change of length starts and ends in the copy, and then in the original."""
        self.text = _UNUSUAL.sub(self._change, original)

    def in_original(self, span: Span) -> Span:
        return Span(self._source(span.start)[0], self._source(span.end - 1)[1], span.kind)

    def _change(self, found: regex.Match[str]) -> str:
        plain = _plain(found)
        if (len(plain), len(found[0])) != (1, 1):
            start = found.start() + (self._changes[-1][1] - self._changes[-1][3] if self._changes else 0)
            self._changes.append((start, start + len(plain), *found.span()))
        return plain

    def _source(self, position: int) -> tuple[int, int]:
        """The characters of the original that one character of the copy came from."""
        before = bisect.bisect_right(self._changes, position, key=lambda change: change[0])
        _, end, source_start, source_end = self._changes[before - 1] if before else (0, 0, 0, 0)
        if position < end:
            return source_start, source_end
        return source_end + position - end, source_end + position - end + 1


def folded(text: str) -> str:
    """Without case or accents."""
    return text.lower() if text.isascii() else _ACCENTS.sub("", unicodedata.normalize("NFD", text.upper().casefold()))


def _plain(found: regex.Match[str]) -> str:
    if found.lastgroup in _FIXED:
        return _FIXED[found.lastgroup]
    if found["digit"]:
        return str(unicodedata.decimal(found[0], 0))
    if found["escaped"] or found["entity"]:
        decoded = unquote(found[0]) if found["escaped"] else html.unescape(found[0])
        # A space would end the URL that it stands in.
        return "+" if found[0] == "%20" else decoded if decoded == found[0] else Normalised(decoded).text
    return unicodedata.normalize("NFKC", found[0])
