"""All the spans to hide in one text: the user's own, those of the rules, and the names."""

from collections.abc import Iterator, Sequence

import regex

from jupyter_llm.redaction.names import NAME_KINDS, Reading, has_one_case, repeats, whole_names
from jupyter_llm.redaction.normalising import Normalised
from jupyter_llm.redaction.patterns import Patterns
from jupyter_llm.redaction.phrases import Phrases
from jupyter_llm.redaction.rules.addresses import find_addresses, find_postcodes
from jupyter_llm.redaction.rules.dates import find_dates, find_years
from jupyter_llm.redaction.rules.internet import find_internet
from jupyter_llm.redaction.rules.numbers import find_numbers, guess_numbers
from jupyter_llm.redaction.spans import Span, blanked, without_overlaps

KINDS = (*NAME_KINDS, "email", "account", "card", "phone", "date", "address", "postcode", "url", "handle", "ip", "id")

_ALPHANUMERIC = regex.compile(r"[\p{L}\p{N}]")
_NOT_KEPT = regex.compile(r"[\p{L}\p{N}](?:[^\0]*[\p{L}\p{M}\p{N}])?")
_USUAL_CARD = regex.compile(r"\d{4}(?:\D*\d){11}")
_DIGIT = regex.compile(r"\d")
_IN_A_LONGER_NUMBER = regex.compile(r"(?<=\d)[ .-]?\d{3}|(?<=\d{3}[ .-])\d")


class Finder:
    def __init__(
        self, kinds: Sequence[str], regions: Sequence[str], patterns: Patterns, names: list[str], keep: list[str]
    ) -> None:
        self.kinds, self._regions, self._patterns = kinds, tuple(regions), patterns
        self._names = Phrases((form, "person") for name in names for form in _in_either_order(Normalised(name).text))
        self._keep = Phrases((Normalised(word).text, "") for word in keep)

    def find(self, original: str, plain: Normalised, reading: Reading) -> list[Span]:
        """In characters of the original, in order, and with no overlap. It may raise `PatternTimeout`."""
        text = plain.text
        unkept = blanked(text, self._keep.find(text))
        listed = self._names.find(text)
        tagged = [span for span in reading.names if span.kind in self.kinds]
        names = list(_less_kept(whole_names(reading.recased, tagged), unkept))
        ruled = [span for span in self._by_rules(text, reading) if span.kind in self.kinds]
        # Among equal spans the first gives the kind, and a tagger often takes a lone surname for a firm.
        spans = [
            *self._patterns.find(text),
            *listed,
            *ruled,
            *(span for span in names if span.kind != "organisation"),
            *repeats(text, reading, [*listed, *names]),
            *names,
        ]
        hidden = [plain.in_original(span) for span in spans if not _is_kept(span, text, unkept)]
        # A user writes a pattern for the characters that they see.
        return without_overlaps([*(self._as_written(original, plain) if text != original else ()), *hidden])

    def _as_written(self, original: str, plain: Normalised) -> list[Span]:
        spans = self._patterns.find(original)
        kept = (plain.in_original(span) for span in self._keep.find(plain.text))
        unkept = blanked(original, kept) if spans else original
        return [span for span in spans if not _is_kept(span, original, unkept)]

    def _by_rules(self, text: str, reading: Reading) -> list[Span]:
        """A guess is made only at what no surer rule has taken, whether or not that rule's kind is wanted."""
        sure = [*find_internet(text), *find_dates(text), *(find_numbers(text) if _DIGIT.search(text) else ())]
        cased = [reading.recased] if has_one_case(text) else dict.fromkeys([text, reading.recased])
        wanted = [span for span in sure if span.kind in self.kinds]
        streets = [span for each in cased if "address" in self.kinds for span in find_addresses(blanked(each, wanted))]
        rest = blanked(text, sure)
        postcodes = find_postcodes(rest, [span for span in reading.names if span.kind != "person"])
        guesses = guess_numbers(blanked(text, (span for span in sure if _is_whole(span, text))), self._regions)
        return [*sure, *streets, *postcodes, *find_years(rest), *guesses]


def _is_whole(span: Span, text: str) -> bool:
    """A part of a longer number may look like a date or pass a check by chance, and the rest must not be left."""
    if span.kind == "card" and not _USUAL_CARD.match(text, span.start, span.end):
        return False
    return not _IN_A_LONGER_NUMBER.match(text, span.start) and not _IN_A_LONGER_NUMBER.match(text, span.end)


def _in_either_order(name: str) -> list[str]:
    """A list may have "Lopez, Maria" where a text has "Maria Lopez"."""
    first, *rest = name.split(",") if "," in name else name.rsplit(maxsplit=1) or [name]
    return [name, " ".join([*rest, first])]


def _is_kept(span: Span, text: str, unkept: str) -> bool:
    bounds = span.start, span.end
    return bool(_ALPHANUMERIC.search(text, *bounds)) and not _ALPHANUMERIC.search(unkept, *bounds)


def _less_kept(names: list[Span], unkept: str) -> Iterator[Span]:
    """A kept word is cut out of a place or an organisation. In a person's longer name, it is hidden."""
    for name in names:
        parts = [Span(*found.span(), name.kind) for found in _NOT_KEPT.finditer(unkept, name.start, name.end)]
        yield from [name] if parts and name.kind == "person" else parts
