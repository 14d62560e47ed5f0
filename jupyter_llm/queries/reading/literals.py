"""The numbers, dates and search texts that a question spells out."""

import calendar
from collections.abc import Iterator
from datetime import date
from decimal import Decimal
from typing import NamedTuple

import regex

from jupyter_llm.queries.plan import MONTHS, WEEKDAYS, Declined
from jupyter_llm.queries.reading.question import Mention

_SCALES = {"k": 3, "thousand": 3, "hundred": 2, "m": 6, "million": 6, "bn": 9, "billion": 9}
_ORDINALS = ("first", "second", "third", "fourth")
_NUMBER = regex.compile(
    r"(?<![\w.])(?P<sign>(?<![\w%] ?)[-−]|(?<=[a-z]{2} )[-−])?(?P<money>[$€£¥])?"
    r"(?P<digits>\d{1,3}(?:,\d{3})+(?:\.\d+)?|\d+(?:\.\d+)?|\.\d+)(?:st|nd|rd|th)?"
    # Only after a currency's sign is "m" a million, and not metres.
    r"(?: ?(?P<scale>k|thousand|hundred|million|bn|billion|(?(money)m|(?!)))\b)?"
    r"(?P<percent> ?(?:%|percent\b|per cent\b))?"
)
_NUMBER_WORD = (
    "(?:zero|one|two|three|four|five|six|seven|eight|nine|ten|eleven|twelve|(?:thir|four|fif|six|seven|eigh|nine)teen"
    "|(?:twen|thir|for|fif|six|seven|eigh|nine)ty|hundred|thousand|million)"
)
_NUMBER_WORDS = regex.compile(rf"\b(?:{_NUMBER_WORD}(?:[ -]{_NUMBER_WORD})*|second|third|fourth)\b")
_MONTH = rf"(?P<name>{'|'.join(f'{name[:3]}(?:{name[3:]})?' for name in map(str.lower, MONTHS))}|sept)\b\.?"
_DAY, _YEAR = r"(?P<day>\d{1,2})(?:st|nd|rd|th)?\b", r"(?P<year>[12]\d{3})"
_PART = (
    r"(?:(?P<size>[qh])(?P<nth>[1-4])|(?P<nth>first|second|third|fourth|last|1st|2nd|3rd|4th) (?P<size>quarter|half))"
)
_PERIODS = [
    regex.compile(rf"\b{pattern}(?!\w)")
    for pattern in (
        rf"{_YEAR}[-/](?P<month>\d\d?)(?:[-/]{_DAY})?",
        rf"(?P<either>\d\d?)[/.](?P<either>\d\d?)[/.]{_YEAR}",
        rf"{_MONTH}(?: {_DAY})?(?:,? (?:of )?{_YEAR})?",
        rf"{_DAY} (?:of )?{_MONTH}(?:,? {_YEAR})?",
        rf"{_PART}(?: (?:of )?{_YEAR})?",
        rf"{_YEAR}[ -]?{_PART}",
        _MONTH,
        _PART,
    )
]
_BEFORE_A_MONTH = regex.compile(r"\b(in|of|for|to|from|and|or|since|before|after|until|during|between|through) $")
_WEEKDAY = regex.compile(rf"\b({'|'.join(map(str.lower, WEEKDAYS))}|weekend|(?<=on (?:a )?)weekday|weekday(?=s))s?\b")
_DECADE = regex.compile(r"\b([12]\d\d0)'?s\b")
QUOTED = "(?<!\\w)(?:{})(?!\\w)".format(
    "|".join(f"{opening}(?P<text>[^{closing}]+){closing}" for opening, closing in ('""', "''", "“”", "‘’", "``"))
)
_SEARCH = regex.compile(
    r"\b(?:(?:contain|mention|include)(?:s|d|ed|ing)? |(?=the (?:word|phrase) )"
    r"|(?:(?P<starts>start|beginn?)|(?P<ends>end))(?:s|ed|ing)? (?:with|in(?= ['\"])) )"
    rf"(?:the (?:word|phrase|text|letter|string) |an? (?=\w))?(?:{QUOTED}|(?P<text>[\w@.-]*\w))"
)


class Number(NamedTuple):
    value: float
    is_percent: bool = False
    is_year: bool = False


class Period(NamedTuple):
    year: int | None
    first_month: int = 1
    last_month: int = 12
    day: int | None = None
    years: int = 1

    def days(self, year: int) -> tuple[date, date]:
        """Its first and last. `year` serves if it has none of its own."""
        year = self.year or year
        try:
            last = self.day or calendar.monthrange(year + self.years - 1, self.last_month)[1]
            return date(year, self.first_month, self.day or 1), date(year + self.years - 1, self.last_month, last)
        except ValueError:
            raise Declined("The question names a date that does not exist.") from None


def literals_in(lowered: str) -> Iterator[Mention]:
    """They may overlap."""
    for found in _NUMBER.finditer(lowered):
        amount = Decimal(found["digits"].replace(",", "")).scaleb(_SCALES.get(found["scale"], 0)) * (
            -1 if found["sign"] else 1
        )
        is_year = regex.fullmatch(r"1[89]\d\d|2[01]\d\d", found[0]) is not None
        value = int(amount) if amount == int(amount) else float(amount)
        if abs(value) < 2**63:
            yield Mention("number", *found.span(), Number(value, bool(found["percent"]), is_year))
    for found in _NUMBER_WORDS.finditer(lowered):
        from number_parser import parse_number, parse_ordinal

        if (spelt := parse_ordinal(found[0]) if found[0] in _ORDINALS else parse_number(found[0], "en")) is not None:
            yield Mention("number", *found.span(), Number(spelt))
    for pattern in _PERIODS:
        for found in pattern.finditer(lowered):
            if found[0] != "may" or _BEFORE_A_MONTH.search(lowered[: found.start()]):
                yield Mention("period", *found.span(), _period(found))
    for found in _DECADE.finditer(lowered):
        yield Mention("period", *found.span(), Period(int(found[1]), years=10))
    for found in _WEEKDAY.finditer(lowered):
        days = {"weekend": (6, 7), "weekday": (1, 2, 3, 4, 5)}.get(found[1]) or (WEEKDAYS.index(found[1].title()) + 1,)
        yield Mention("weekdays", *found.span(), days)
    for found in _SEARCH.finditer(lowered):
        test = "starts with" if found["starts"] else "ends with" if found["ends"] else "contains"
        yield Mention("search", *found.span(), (test, found["text"]))


def _period(found: regex.Match[str]) -> Period:
    parts = found.groupdict()
    year, day = (int(parts[name]) if parts.get(name) else None for name in ("year", "day"))
    if parts.get("either"):
        month, day = sorted(map(int, found.captures("either")))
        if month != day <= 12:
            raise Declined(f"“{found[0]}” could have the day or the month first. Write it as YYYY-MM-DD.")
    elif parts.get("size"):
        months, nth = 3 if parts["size"][0] == "q" else 6, parts["nth"]
        count = 12 // months if nth == "last" else int(nth[0]) if nth[0].isdigit() else _ORDINALS.index(nth) + 1
        return Period(year, (count - 1) * months + 1, count * months)
    else:
        month = int(parts.get("month") or [name[:3].lower() for name in MONTHS].index(parts["name"][:3]) + 1)
    return Period(year, month, month, day)
