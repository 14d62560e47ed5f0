"""Finding the dates, times and durations in a text, and reading them with dateparser."""

import datetime
from collections.abc import Iterator
from functools import cache, lru_cache
from typing import Any

import regex

from jupyter_llm.extraction.conventions import Ambiguous, Conventions, Incomplete
from jupyter_llm.extraction.numbers import Match, find_numbers, read_number

# To try all of dateparser's languages takes seconds.
_LANGUAGES = ("en", "de", "fr", "es", "it", "pt", "nl", "sv", "pl", "tr", "ru", "ja")
# A year of two digits is in the 1900s if it is above this.
_LAST_SHORT_YEAR = 40
# Whatever the words leave open differs between these, which are both in leap years.
_BASES = (datetime.datetime(2000, 1, 1), datetime.datetime(2004, 3, 3))

_MONTH = (
    r"(?:jan(?:uary)?|feb(?:ruary)?|mar(?:ch)?|apr(?:il)?|may|june?|july?|aug(?:ust)?|sep(?:t|tember)?|oct(?:ober)?|"
    r"(?:nov|dec)(?:ember)?)(?!\p{L})"
)
_DAY = r"\d\d?(?:st|nd|rd|th|er)?(?![\d\p{L}]|:\d)"
_ORDINAL = r"(?:(?:twenty|thirty)[ -])?(?:first|second|third|[a-z]{3,9}th)\b"
_YEAR = r"(?P<year>(?:1\d|2[01])\d\d)(?!\d)"
_DATE = rf"""
    {_YEAR}(?:(?P<mark>[-/.])\d\d?(?P=mark)\d\d?(?!\d)|年\d\d?月\d\d?日)
    |(?P<first>\d\d?)(?P<mark>[-/.])(?P<second>\d\d?)(?P=mark)(?:{_YEAR}|(?P<short_year>\d\d)(?!\.?\d))
    |(?P<first>\d\d)/(?P<second>\d\d)(?![\d/])
    |\d\d?(?P<mark>[-/]?){_MONTH}(?P=mark)(?:{_YEAR}|(?P<short_year>\d\d)(?!\d))
    |(?:(?:{_DAY}\.?|(?P<ordinal>{_ORDINAL}))\s+(?:of\s+)?{_MONTH}
        |{_MONTH}\.?\s+(?:the\s+)?(?:{_DAY}|(?P<ordinal>{_ORDINAL})))
    (?:\.?,?\s+(?:of\s+)?(?:{_YEAR}|['’](?P<short_year>\d\d)\b))?
    |{_DAY}\.?\s+(?:de\s+)?(?P<foreign>\p{{L}}{{3,12}})\.?\s+(?:de\s+)?{_YEAR}
    |(?P<vague>{_MONTH},?\s+{_YEAR}|(?:today|tomorrow|yesterday|(?:next|last)\ (?:week|month))\b
        |(?:mon|tues|wednes|thurs|fri|satur|sun)day\b(?!,?\s+(?:the\s+)?(?:\d\d?(?!\d|:|\ ?[ap]m)|\d{{4}}|{_MONTH})))
"""
_TIME = r"""
    (?:\d\d?(?:[:.]\d\d){0,2}\ ?[ap](?:m\b|\.m\.)|\d\d?:\d\d(?::\d\d(?:\.\d+)?)?(?!\d)|(?:noon|midnight)\b)
    (?:Z\b|(?<=:\d\d:\d\d|\.\d+|T[\d:]+)[-+]\d\d:?\d\d|\ (?-i:UTC|GMT|[CEMP][SD]T|CES?T)\b(?:[-+]\d\d?(?::\d\d)?)?)?
"""
_START, _FLAGS = r"(?<![\p{Latin}\d]|\d[./:])", regex.IGNORECASE | regex.VERBOSE
_DATES = regex.compile(rf"{_START}(?P<date>{_DATE})", _FLAGS)
_TIMES = regex.compile(rf"(?:{_START}|(?<=\dT))(?P<time>{_TIME})", _FLAGS)
_DATETIMES = regex.compile(
    rf"{_START}(?:(?P<time>{_TIME}),?\s+(?:on\s+)?)?(?P<date>{_DATE})(?:(?:T|,?\s+(?:at\s+)?)(?P<time>{_TIME}))?",
    _FLAGS,
)
_UNIT = regex.compile(r"[ -]?(?:(w)eek|(d)ay|(h)(?:our|r|\b)|(m)in(?:ute)?|(s)ec(?:ond)?)s?\b", regex.IGNORECASE)
_SECONDS = {"w": 604_800, "d": 86_400, "h": 3600, "m": 60, "s": 1}
_BETWEEN_UNITS = regex.compile(r",? (?:and )?")


def find_dates(text: str, with_times: bool = False) -> list[Match]:
    found = (_DATETIMES if with_times else _DATES).finditer(text)
    return [each for each in found if not (each["foreign"] or each["ordinal"]) or _day_of(each, "DMY")]


def find_times(text: str) -> list[Match]:
    return list(_TIMES.finditer(text))


def day_orders(text: str) -> Iterator[bool]:
    """Whether the day is first, for each date in digits that can be read in only one way."""
    for date in _DATES.finditer(text):
        if date["first"] and (date["year"] or date["short_year"]):
            low, high = sorted([int(date["first"]), int(date["second"])])
            if 1 <= low <= 12 < high <= 31:
                yield int(date["first"]) == high


def years(text: str) -> Iterator[int]:
    return filter(None, map(_year_of, _DATES.finditer(text)))


def read_date(date: Match, conventions: Conventions) -> datetime.date | None:
    """None if there is no such day."""
    if date["vague"]:
        raise Incomplete("is null, as the text names no day of the calendar for it.")
    orders = {True: "DMY", False: "MDY"} if date["first"] else {True: "DMY"}
    days = {dayfirst: day for dayfirst, order in orders.items() if (day := _day_of(date, order))}
    if len(set(days.values())) > 1:
        if conventions.dayfirst is None:
            raise Ambiguous("may have its day or its month first. Give dayfirst=True or dayfirst=False.")
        days = {True: days[conventions.dayfirst]}
    if not days:
        return None
    if not (year := _year_of(date) or conventions.year):
        raise Ambiguous("has no year. Give one, as with year=2024.")
    try:
        return datetime.date(year, *days.popitem()[1])
    except ValueError:
        return None


def read_time(time: Match) -> datetime.time | None:
    words = regex.sub(r"^(\d\d?)\.(\d\d)", r"\1:\2", time["time"])
    parsed = _parser("DMY", _BASES[0], ("en",)).get_date_data(words)
    return parsed.date_obj.timetz() if parsed.period == "time" else None


def read_datetime(moment: Match, conventions: Conventions) -> datetime.datetime | None:
    """A date alone stands for its midnight."""
    date, time = read_date(moment, conventions), read_time(moment) if moment["time"] else datetime.time()
    return datetime.datetime.combine(date, time) if date and time else None


def find_durations(text: str) -> list[list[tuple[Match, Match]]]:
    """Each is a run of numbers with their units, such as "1 hour and 5 minutes"."""
    runs: list[list[tuple[Match, Match]]] = []
    for number in find_numbers(text):
        if unit := _UNIT.match(text, number.end()):
            if not runs or not _BETWEEN_UNITS.fullmatch(text, runs[-1][-1][1].end(), number.start()):
                runs.append([])
            runs[-1].append((number, unit))
    return runs


def read_duration(run: list[tuple[Match, Match]], conventions: Conventions) -> datetime.timedelta | None:
    seconds = 0.0
    for number, unit in run:
        if (count := read_number(number, conventions)) is None:
            return None
        seconds += float(count) * _SECONDS[unit[unit.lastindex or 0].casefold()]
    return datetime.timedelta(seconds=seconds) if abs(seconds) < datetime.timedelta.max.total_seconds() else None


def _year_of(date: Match) -> int | None:
    if short := date["short_year"]:
        return int(short) + (1900 if int(short) > _LAST_SHORT_YEAR else 2000)
    return int(date["year"]) if date["year"] else None


def _day_of(date: Match, order: str) -> tuple[int, int] | None:
    """Its month and day. dateparser would take any number for a missing year, so it always gets one."""
    from number_parser import parse_ordinal

    words = date["date"]
    if date["ordinal"]:
        words = words.replace(date["ordinal"], str(parse_ordinal(date["ordinal"], "en")))
    if date["short_year"]:
        words = regex.sub(r"['’]?\d\d$", str(_year_of(date)), words)
    elif not date["year"]:
        words += "/2000" if date["first"] else " 2000"
    is_year_first = date["year"] and date.start("year") == date.start("date")
    languages = _LANGUAGES if date["foreign"] or "年" in words else ("en",)
    return _month_and_day(words, "YMD" if is_year_first else order, languages)


@lru_cache(4096)
def _month_and_day(words: str, order: str, languages: tuple[str, ...]) -> tuple[int, int] | None:
    first, second = (_parser(order, base, languages).get_date_data(words).date_obj for base in _BASES)
    return (first.month, first.day) if first and first == second else None


@cache
def _parser(order: str, base: datetime.datetime, languages: tuple[str, ...]) -> Any:
    from dateparser.date import DateDataParser

    settings = {"DATE_ORDER": order, "RELATIVE_BASE": base, "PARSERS": ["absolute-time"], "RETURN_TIME_AS_PERIOD": True}
    return DateDataParser(list(languages), try_previous_locales=False, use_given_order=True, settings=settings)
