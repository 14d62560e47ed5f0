"""Dates, in digits or with a month's name, and years where the word before them shows that they are years."""

from collections.abc import Iterator

import regex

from jupyter_llm.redaction.spans import Span, spans_of

_ENGLISH_MONTH = r"""(?:jan(?:uary)?|feb(?:ruary)?|mar(?:ch)?|apr(?:il)?|may|june?|july?|aug(?:ust)?|sep(?:t|tember)?
    |oct(?:ober)?|nov(?:ember)?|dec(?:ember)?)"""
# German, French, Spanish, Italian, Portuguese and Dutch.
_MONTH = rf"""(?<![a-z])(?:{_ENGLISH_MONTH}|januari?|februari?|märz|mai|ju[nl]io?|oktober|dezember
    |janvier|février|mars|avril|juin|juillet|août|(?:septem|octo|novem|décem|dicem|otto|settem)bre
    |enero|febrero|marzo|abril|mayo|agosto|(?:septiem|octu|noviem|diciem)bre|gennaio|febbraio|aprile|maggio|giugno
    |luglio|janeiro|fevereiro|março|maio|ju[nl]ho|(?:setem|outu|novem|dezem)bro|maart|mei|augustus)(?![a-z])"""
_DAY = r"(?:3[01]|[12]\d|0?[1-9])"
_UNITS = "first|second|third|fourth|fifth|sixth|seventh|eighth|ninth"
_ORDINAL = rf"""\b(?:(?:twenty|thirty)[ -])?(?:{_UNITS}|tenth|eleventh|twelfth
    |(?:thir|four|fif|six|seven|eigh|nine)teenth|twentieth|thirtieth)\b"""
_NAMED_DAY = rf"(?:(?<!\d){_DAY}(?:st|nd|rd|th|er|º)?(?!\d)|{_ORDINAL})"
_YEAR = r"(?:1[89]|20)\d\d"
_GAP = r"(?:[\s,./-]{0,12}+(?:(?:of|the|del?)\s{1,12})?)"
_TIME = r"(?:(?:T|,?[ ](?:at[ ])?)\d\d?:\d\d(?::\d\d(?:\.\d{1,9})?)?(?:[ ]?[ap]m\b|Z|[+-]\d\d:?\d\d)?)"
_SEPARATOR = r"\s{0,12}(?P<separator>[./_-])\s{0,12}"
_AGAIN = r"\s{0,12}(?P=separator)\s{0,12}"
_DATE = regex.compile(
    rf"""
    (?: (?<!\d) (?:{_YEAR}{_SEPARATOR}{_DAY}{_AGAIN}{_DAY} | {_DAY}{_SEPARATOR}{_DAY}{_AGAIN}{_YEAR}) (?!\d)
      | (?<!\d[./-]?) {_DAY}(?P<separator>[./-]){_DAY}(?P=separator)\d\d (?![./-]?\d)
      | (?<!\d[ ]?) (?:{_DAY}\s{{1,3}}{_DAY}\s{{1,3}}{_YEAR} | (?:0[1-9]|1[0-2])/{_YEAR}) (?![ ]?\d)
      | (?<!\d) (?:{_YEAR}[年년][ ]?)? \d\d?[月월][ ]?\d\d?[日일]
      | (?:{_NAMED_DAY}[ ]?-[ ]?)? {_NAMED_DAY}{_GAP}{_MONTH} (?:{_GAP}(?:{_YEAR}|'\d\d)(?!\d)|[ ./-]?\d\d(?![\d:]))?
      | (?:(?<!\d){_YEAR}{_GAP})? {_MONTH}{_GAP}{_NAMED_DAY} (?:-{_NAMED_DAY})? (?![a-z])
        (?:{_GAP}(?:{_YEAR}|'\d\d)(?!\d))?
      | {_MONTH}{_GAP}(?:{_YEAR}|'\d\d)(?!\d)
      | \b(?:on|since|until|by|dated)[ ] \K {_DAY}/{_DAY} (?![./]?\d)
      | \b(?:born|dob|d\.o\.b|birth(?:day|date)?)\b (?:\W{{1,3}}(?:on|is|in)\b)? \W{{1,3}}
        \K (?:\d{{6,8}}|\d\d?[ ./-]\d\d?(?:[ ./-]\d{{2,4}})?|\d\d|{_MONTH}) (?!\d)
    ) {_TIME}?
    """,
    regex.VERBOSE | regex.IGNORECASE,
)
_LONE_YEAR = regex.compile(
    rf"""
    (?:\b(?:in|since|of|from|until|till|before|after|during|born|dob|birth|year|circa|early|late|mid)[\s:-]{{1,3}}|\()
    \K {_YEAR} (?:[ ]?(?:-|to|and)[ ]?{_YEAR})? (?![\w%]|[.,]\d)
    """,
    regex.VERBOSE | regex.IGNORECASE,
)


def find_dates(text: str) -> Iterator[Span]:
    return spans_of(_DATE, text, "date")


def find_years(text: str) -> Iterator[Span]:
    return spans_of(_LONE_YEAR, text, "date")
