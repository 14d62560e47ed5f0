"""The places where a text gives a value of some kind, such as a date, and the value of each."""

import datetime
from collections.abc import Callable, Iterable
from decimal import Decimal
from functools import partial
from typing import Any, NamedTuple

import regex

from jupyter_llm.extraction import dates, numbers
from jupyter_llm.extraction.conventions import Conventions, the_only
from jupyter_llm.extraction.fields import Kind

_ADDRESSES = {
    "email": regex.compile(r"(?<![\w.+'%-])['.]*+\K[\w.+'%-]++@[\w-]++(?:\.[\w-]++)+"),
    "url": regex.compile(
        r"(?<![\w@.-])(?:[a-z]++://[\w-]++|[\w-]++(?=(?:\.[\w-]+){0,5}\.[a-z]{2,}\b))(?:\.[\w-]++)*+(?!@)(?::\d+)?"
        r"(?:[/?#](?:[^\s<>\"]*[\w/=])?)?",
        regex.IGNORECASE,
    ),
}


class Mention(NamedTuple):
    start: int
    end: int
    read: Callable[[Conventions], Any]
    """It gives the value or None, or raises `Ambiguous` or `Incomplete`."""


def find_mentions(text: str, kind: Kind) -> list[Mention]:
    """In the text's order. Plain text has none, as any words may be its value."""
    read: Callable[..., Any]
    match kind:
        case "integer" | "number":
            found, read = numbers.find_numbers(text), partial(numbers.read_number, is_whole=kind == "integer")
        case "date":
            found, read = dates.find_dates(text), dates.read_date
        case "datetime":
            found, read = dates.find_dates(text, with_times=True), dates.read_datetime
        case "time":
            found, read = dates.find_times(text), lambda time, _: dates.read_time(time)
        case "email" | "url":
            found, read = list(_ADDRESSES[kind].finditer(text)), lambda address, _: address[0]
        case "duration":
            runs = dates.find_durations(text)
            return [Mention(run[0][0].start(), run[-1][1].end(), partial(dates.read_duration, run)) for run in runs]
        case _:
            return []
    return [Mention(*each.span(), partial(read, each)) for each in found]


def conventions_in(texts: list[str], kinds: Iterable[Kind]) -> Conventions:
    """What all of the texts' numbers and dates agree on, as far as these kinds of field need it."""
    kinds = set(kinds)
    with_dates = texts if kinds & {"date", "datetime", "compound"} else []
    with_numbers = texts if kinds & {"integer", "number", "duration", "compound"} else []
    return Conventions(
        the_only(each for text in with_dates for each in dates.day_orders(text)),
        the_only(each for text in with_numbers for each in numbers.decimal_marks(text)),
        the_only(each for text in with_dates for each in dates.years(text)),
    )


def as_json_value(value: Any) -> Any:
    """A mention's value as a schema's parser takes it. A number that a float would round stays a `Decimal`."""
    if isinstance(value, Decimal):
        return int(value) if value == int(value) else float(value) if Decimal(str(float(value))) == value else value
    if isinstance(value, datetime.timedelta):
        return f"{'-' * (value.days < 0)}PT{abs(value.total_seconds()):.15g}S"
    return value.isoformat() if isinstance(value, datetime.date | datetime.time) else value
