"""Finding the numbers and amounts in a text, and reading them with price-parser and number-parser."""

from collections.abc import Iterator
from decimal import Decimal

import regex

from jupyter_llm.extraction.conventions import Ambiguous, Conventions

Match = regex.Match[str]

_SCALES = {"dozen": 12, "hundred": 100, "k": 10**3, "thousand": 10**3, "万": 10**4, "lakh": 10**5, "crore": 10**7}
_SCALES |= dict.fromkeys(["m", "mn", "mio", "million"], 10**6) | dict.fromkeys(["b", "bn", "billion"], 10**9)
_SCALES |= {"亿": 10**8, "億": 10**8, "trillion": 10**12}
_LONGEST = 200
_GAP = r"[ '’\u00a0\u202f]"
# The digits of a number under each decimal mark. Groups of two are India's.
_FORMS = {
    ".": rf"(?!0)\d{{1,3}}(?:(?:,\d\d)*(?:,\d{{3}})+|(?:{_GAP}\d{{3}})+)(?:\.\d+)?|\d*\.\d+|\d+",
    ",": rf"(?!0)\d{{1,3}}(?:(?:\.\d{{3}})+|(?:{_GAP}\d{{3}})+)(?:,\d+)?|\d+,\d+|\d+",
}
_DIGITS = rf"(?!0)\d{{1,3}}(?:{_GAP}\d{{3}})+,\d+|{_FORMS['.']}|{_FORMS[',']}"
_CURRENCY = r"(?:\p{Sc}|\b(?-i:US\$|R\$|USD|EUR|GBP|CHF|INR|JPY|CAD|AUD|Rs\.?))"
_WRITES_A_POINT = regex.compile(r"(?<!R)\$|[£¥₹]|\b(?:USD|GBP|INR|JPY|dollars)\b")
_WORD = (
    r"(?:zero|one|two|three|four|five|six|seven|eight|nine|ten|eleven|twelve|(?:thir|four|fif|six|seven|eigh|nine)teen|"
    r"(?:twen|thir|for|fif|six|seven|eigh|nine)ty|hundred|thousand|[mb]illion)\b"
)
_NUMBER = regex.compile(
    rf"""
    (?<![\p{{Latin}}\d])(?P<minus>[-−–](?=\S)|minus\ )?(?:(?P<currency>{_CURRENCY})\ ?(?P<minus>[-−])?)?
    (?:
        (?:(?<!\d[.,:/]|\.)|(?<=/)(?=\d{{4}}))
        (?:
            (?:(?P<digits>\d{{1,3}})\ )?(?P<over>[1-7])/(?P<under>[2348])(?![\d/])
            |(?P<digits>{_DIGITS})(?![.,:]?\d|/(?!(?:5|10|100)\b(?!/))\d)(?:e(?P<power>[-+]?\d\d?)\b)?
            (?P<vulgar>\ ?[½¼¾])?
        )
        |(?<![\d.:/])(?P<digits>\d+(?=,\d+,)|(?<=\d,)\d+)(?![\d.])
        |\b(?P<words>{_WORD}(?:(?:[ -]|(?<=dred|sand|llion),?\ and\ ){_WORD}){{0,20}})
        (?:\ point(?:\ (?P<decimals>{_WORD}))+)?
        |(?P<vulgar>[½¼¾]|\bhalf(?:\ a)?(?=\ (?:dozen|[mb]illion)))|\ba(?=\ dozen)
    )
    (?P<vulgar>\ and\ a\ half)?
    (?:\ ?(?P<scale>(?:dozen|hundred|thousand|lakh|crore|mn|mio|bn|(?:m|b|tr)illion)\b|[万亿億])
        |(?P<scale>k|(?(currency)[mb]|(?-i:M)))\b)?
    """,
    regex.IGNORECASE | regex.VERBOSE,
)
_PRONOUN = regex.compile(
    r"one (?:of|another|day I)\b|(?<=\b(?:no|any|which|each|(?:the|this|that|an?|another)(?: \w+)?) )one\b",
    regex.IGNORECASE,
)
# An amount in brackets is negative where it stands as a value, and not where it is an aside, as in "a lamp (30.00)".
_IN_A_LEDGER = regex.compile(
    r"(?<=(?:^|[:=|\t\n]|\p{Sc}|\b(?:balance|total|net|loss|income|profit|amount|earnings|due|is|was|of|USD|EUR|GBP))"
    r" {0,20}\()[^()]{0,30}[.,]\d[^()]{0,8}\)",
    regex.IGNORECASE,
)


def find_numbers(text: str) -> list[Match]:
    """The digits of a time, a version or a code such as A12 are no number, and nor is the "one" in "one of them"."""
    return [
        each for each in _NUMBER.finditer(text) if not (each[0].lower() == "one" and _PRONOUN.match(text, each.start()))
    ]


def decimal_marks(text: str) -> Iterator[str]:
    """The decimal mark of each number that can be read in only one way."""
    for number in _NUMBER.finditer(text):
        if number["digits"] and len(marks := _marks_of(number["digits"])) == 1:
            yield marks[0]


def read_number(number: Match, conventions: Conventions, is_whole: bool = False) -> Decimal | None:
    """None if the words make no one number, or if it `is_whole` and they give a fraction."""
    readings = _readings(number) if len(number[0]) <= _LONGEST else {}
    if len(set(readings.values())) > 1:
        around = number.string[max(number.start() - 1, 0) : number.end() + 8]
        if mark := conventions.decimal or (_WRITES_A_POINT.search(around) and "."):
            readings = {mark: readings[mark]}
    values = {value for value in readings.values() if not is_whole or value == int(value)}
    if len(values) > 1:
        raise Ambiguous('has a point or comma that may mark thousands or decimals. Give decimal="." or decimal=",".')
    return next(iter(values), None)


def _marks_of(digits: str) -> list[str]:
    return [mark for mark, form in _FORMS.items() if regex.fullmatch(form, digits)]


def _readings(number: Match) -> dict[str, Decimal]:
    """Its value under each decimal mark that it may have."""
    from price_parser import Price

    if number["digits"]:
        digits = regex.sub(_GAP, "", number["digits"])
        amounts = {mark: Price.fromstring(digits, decimal_separator=mark).amount for mark in _marks_of(digits)}
    else:
        amounts = {".": _in_words(number) if number["words"] else Decimal(not (number["over"] or number["vulgar"]))}
    return {mark: _completed(amount, number) for mark, amount in amounts.items() if amount is not None}


def _in_words(number: Match) -> Decimal | None:
    from number_parser import parse_number

    whole, *decimals = (parse_number(each, "en") for each in (number["words"], *number.captures("decimals")))
    return None if None in (whole, *decimals) else Decimal(f"{whole}.{''.join(map(str, decimals))}")


def _completed(amount: Decimal, number: Match) -> Decimal:
    """With the fraction, scale and sign that stand around the digits, which the libraries leave out."""
    if number["over"]:
        amount += Decimal(number["over"]) / Decimal(number["under"])
    if number["vulgar"]:
        amount += Decimal({"¼": "0.25", "¾": "0.75"}.get(number["vulgar"].strip(), "0.5"))
    if number["power"]:
        amount = amount.scaleb(int(number["power"]))
    if number["scale"]:
        amount *= _SCALES[number["scale"].casefold()]
    is_negative = number["minus"] or _IN_A_LEDGER.match(number.string, number.start())
    return amount.copy_negate() if is_negative else amount
