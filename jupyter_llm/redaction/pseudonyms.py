"""Telling which spans are the same person or thing, and giving each one a placeholder."""

import collections
import hashlib
import hmac
from collections.abc import Iterable

import regex

from jupyter_llm.redaction.names import NAME_KINDS
from jupyter_llm.redaction.normalising import Normalised, folded
from jupyter_llm.redaction.rules.numbers import national_number
from jupyter_llm.redaction.spans import Span

Identity = tuple[str, str]
"""A family of kinds, and a detail's one spelling. Keyed pseudonyms are made of it, so it must never change."""

_PLACEHOLDER = regex.compile(r"\[\w{1,40}_\d{1,20}\]")
_WORD = regex.compile(r"[\p{L}\p{M}\p{N}]+")
_WITHOUT_PUNCTUATION = ("card", "account", "id", "postcode", "address", *NAME_KINDS)
# Among a million people, the chance that any two share a number is 1 in 2,000.
_DIGITS = 15
_SALT, _ROUNDS = b"jupyter-llm pseudonyms 1", 200_000
_MOST_NAMESAKES = 100


def identities(text: str, spans: list[Span]) -> list[Identity]:
    """They depend on this text alone, so that any split of a table gives the same."""
    details = [(Normalised(text[start:end]).text, kind) for start, end, kind in spans]
    full_names = _full_names([detail for detail, kind in details if kind == "person"])
    return [_identity(full_names[each] if kind == "person" else each, kind) for each, kind in details]


class Counting:
    """Numbers each kind from 1, in the order of first mention."""

    def __init__(self, texts: Iterable[str]) -> None:
        """A placeholder that one of the texts already has is not given again."""
        self._taken = {found for text in texts for found in _PLACEHOLDER.findall(text)}
        self._counts = collections.Counter[str]()
        self._given: dict[Identity, str] = {}

    def placeholder(self, kind: str, identity: Identity) -> str:
        while identity not in self._given:
            self._counts[_label(kind)] += 1
            if (placeholder := f"[{_label(kind)}_{self._counts[_label(kind)]}]") not in self._taken:
                self._given[identity] = placeholder
        return self._given[identity]


class Keyed:
    """Numbers that are an HMAC of the detail. The key is stretched, so that each guess at it is slow."""

    def __init__(self, key: str | bytes) -> None:
        secret = key.encode(errors="surrogatepass") if isinstance(key, str) else key
        self._key = hashlib.pbkdf2_hmac("sha256", secret, _SALT, _ROUNDS)

    def placeholder(self, kind: str, identity: Identity) -> str:
        digest = hmac.digest(self._key, "\0".join(identity).encode(), "sha256")
        return f"[{_label(kind)}_{int.from_bytes(digest) % 10**_DIGITS:0{_DIGITS}}]"


def _label(kind: str) -> str:
    return regex.sub(r"\W", "_", kind.upper())


def _identity(detail: str, kind: str) -> Identity:
    if kind == "phone":
        return kind, national_number(detail)
    if kind in _WITHOUT_PUNCTUATION:
        # A tagger may take one name for a person here, and for a firm there.
        return "name" if kind in NAME_KINDS else kind, "".join(_words(detail))
    return kind, "".join(detail.split()).lower()


def _words(name: str) -> tuple[str, ...]:
    return tuple(_WORD.findall(folded(name).replace("'", "")))


def _full_names(names: list[str]) -> dict[str, str]:
    """For "Maria", "M. Lopez" or "mlopez", the "Maria Lopez" of the same text, if only one name there fits."""
    words = {name: _words(name) for name in names}
    by_word = collections.defaultdict[str, list[str]](list)
    full_names = {}
    for name in sorted(words, key=lambda name: (-len(words[name]), -len("".join(words[name])))):
        own = words[name]
        candidates = min((by_word[word] for word in own if len(word) > 1), key=len, default=[])
        fitting = [other for other in candidates[:_MOST_NAMESAKES] if set(own) <= _short_forms(words[other])]
        full_names[name] = fitting[0] if len(fitting) == 1 else name
        for form in _short_forms(own) if own and not fitting else ():
            by_word[form].append(name)
    return full_names


def _short_forms(words: tuple[str, ...]) -> set[str]:
    first, last = words[0], words[-1]
    joined = ("".join(words), first + last, last + first, first[0] + last) if len(words) > 1 else ()
    return {*words, *(word[0] for word in words[:-1]), last[0], *joined}
