"""Excel's dates, times and durations, which it stores as a count of days."""

import re
from datetime import datetime, timedelta

DATE_TOKEN = re.compile(r"am/pm|a/p|\[h+\]|\[m+\]|\[s+\]|y+|m+|d+|h+|s+|e+|g+", re.I)

# Not those of the calendar module, which follow the locale of the kernel.
_MONTHS = "January February March April May June July August September October November December"
_DAYS = "Monday Tuesday Wednesday Thursday Friday Saturday Sunday"
_SECONDS_IN = {"h": 3600, "m": 60, "s": 1}
_LAST_DAY = 2_957_000


def days_of(moment: datetime, is_from_1904: bool) -> float:
    return (moment.replace(tzinfo=None) - _epoch(is_from_1904)) / timedelta(days=1)


def format_date(days: float, tokens: list[str], is_from_1904: bool) -> str | None:
    """None for a number that is no date. A token of literal text begins with a quote."""
    if abs(days) > _LAST_DAY or (days < 0 and any(token[0] in "yde" for token in tokens)):
        return None
    if not any(token[0] in "hs[" for token in tokens):  # The last instant of a day must not round to the next.
        days //= 1
    decimals = min(tokens.count("0"), 3)
    seconds, fraction = divmod(round(abs(days) * 86400 * 10**decimals), 10**decimals)
    # Excel counts a 29 February 1900 that never was.
    moment = _epoch(is_from_1904) + timedelta(days=days < 60 and not is_from_1904, seconds=seconds)
    digits = iter(f"{fraction:0{decimals}}")
    is_of_12_hours = "am/pm" in tokens or "a/p" in tokens
    minutes = _places_of_minutes(tokens)

    def text_of(place: int, token: str) -> str:
        if token == "0":
            return next(digits, "0")
        if not DATE_TOKEN.fullmatch(token):
            return token.removeprefix('"')
        if token[0] == "[":
            return f"{seconds // _SECONDS_IN[token[1]]:0{len(token) - 2}}"
        if token[0] == "a":
            return token.upper().split("/")[moment.hour >= 12]
        if token[0] in "hs" or place in minutes:
            hour = (moment.hour % 12 or 12) if is_of_12_hours else moment.hour
            return str({"h": hour, "m": moment.minute, "s": moment.second}[token[0]]).zfill(len(token[:2]))
        return _of_calendar(token, moment)

    return ("-" if days < 0 else "") + "".join(text_of(place, token) for place, token in enumerate(tokens))


def _epoch(is_from_1904: bool) -> datetime:
    return datetime(1904, 1, 1) if is_from_1904 else datetime(1899, 12, 30)


def _places_of_minutes(tokens: list[str]) -> set[int]:
    """An m is a month, unless it follows hours or comes before seconds."""
    places = [place for place, token in enumerate(tokens) if DATE_TOKEN.fullmatch(token)]
    units = " " + "".join(tokens[place].lstrip("[")[0] for place in places) + " "
    return {
        place
        for place, before, after in zip(places, units, units[2:], strict=False)
        if tokens[place] in ("m", "mm") and (before == "h" or after == "s")
    }


def _of_calendar(token: str, moment: datetime) -> str:
    if token[0] == "g":  # The Japanese era, which is left out because its year is given in full.
        return ""
    if token[0] in "ye":
        return f"{moment.year % 100:02}" if token in ("y", "yy") else str(moment.year)
    if len(token) <= 2:
        return str(moment.month if token[0] == "m" else moment.day).zfill(len(token))
    name = _MONTHS.split()[moment.month - 1] if token[0] == "m" else _DAYS.split()[moment.weekday()]
    return name[0] if token == "mmmmm" else name[:3] if len(token) == 3 else name
