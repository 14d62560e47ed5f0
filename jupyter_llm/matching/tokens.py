"""Cutting a text into words, numbers, dates and codes, so that two ways to write one of them compare as equal."""

import unicodedata
from decimal import Decimal
from typing import Literal, NamedTuple

import regex

from jupyter_llm.matching.units import MULTIPLIERS, UNITS, Unit

LONGEST_READ = 2000

Kind = Literal["word", "number", "digits", "code", "version", "date", "calendar", "letter"]


class Token(NamedTuple):
    kind: Kind
    """"digits" are groups such as 2024-0137, a "code" has letters too, and a "letter" stands alone or is a size."""
    text: str
    """Its usual spelling, in lower case."""
    value: Decimal | None = None
    unit: Unit | None = None
    is_spelt: bool = False
    """Whether it may be an ordinary word, as "one", "I" and "May" often are."""
    other_reading: str | None = None
    """For a date whose day and month could be swapped."""

    @property
    def is_plain(self) -> bool:
        """Whether it is a whole number in digits, with no sign or unit."""
        return self.kind == "number" and self.text.isdigit() and not self.unit and not self.is_spelt


_MONTH_NAMES = "january february march april may june july august september october november december"
_MONTHS = {name: at for at, month in enumerate(_MONTH_NAMES.split(), 1) for name in (month, month[:3])} | {"sept": 9}
_WEEKDAYS = {"monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday"}
_ROMAN_TENS = "", "x", "xx", "xxx", "xl", "l", "lx", "lxx", "lxxx"
_ROMAN_ONES = "", "i", "ii", "iii", "iv", "v", "vi", "vii", "viii", "ix"
_COUNTING = (
    "one two three four five six seven eight nine ten eleven twelve",
    "first second third fourth fifth sixth seventh eighth ninth tenth eleventh twelfth",
    " ".join(tens + ones for tens in _ROMAN_TENS for ones in _ROMAN_ONES),
)
_SPELT = {word: Decimal(value) for words in _COUNTING for value, word in enumerate(words.split(), 1)}
_SIZES = {"small": "s", "medium": "m", "large": "l"} | {size: size for size in ("xxs", "xs", "l", "xl", "xxl", "xxxl")}
_PLAIN = str.maketrans(
    {"−": "-", "⁄": "/", "’": "'", "′": "'", "”": '"', "″": '"', "×": " by ", "٫": ".", "٬": ","}
    | {fraction: f" {fraction}" for fraction in "¼½¾⅓⅔⅛⅜⅝⅞"}
)
_EXPONENT = regex.compile(r"(?<=\d)(?=[⁰¹²³⁴-⁹⁻])")
_UNSEEN = regex.compile(r"[\p{Cf}\p{InCombiningDiacriticalMarks}]")
_BEFORE_AN_AMOUNT = "amount|price|cost|total|balance|dose|eur|usd|gbp"
# These give each thing one spelling before the text is cut into tokens.
_REWRITES = [
    (regex.compile(pattern), replacement)
    for pattern, replacement in (
        (r"\p{Pd}", "-"),
        (r"[^\D0-9]", lambda digit: str(int(digit[0]))),
        (r"(?<=\b\d+(?:[.,]\d+)?(?:[cm]?m|['\"])? ?)x(?=\d|\b(?!-))", " by "),
        (r"\b(?:v|ver)\.?(?=\d\d?(?:\.\d+)*\b)|\bver\b\.?", "version "),
        (r"\b(?:no|nr|vol)\.(?=\d)", r"\g<0> "),
        # A third part keeps release 3.10 from being read as the number 3.1.
        (r"(?<=\b(?:version|release) )\d+\.\d+(?![.\d])", r"\g<0>.0"),
        (rf"(?<=[a-z] )(?<!(?:{_BEFORE_AN_AMOUNT}) )\d\d?\.10(?=$|[ ,]+[a-z]{{4}})", r"\g<0>.0"),
        (r"\b(?:extra|x)[ -]?(s)mall\b|\b(?:extra|x)[ -]?(l)arge\b", r"x\1\2"),
        (r"\b([23])xl\b", lambda size: "x" * int(size[1]) + "l"),
        (r"(?<=\d)(?:st|nd|rd|th)\b", ""),
        (
            r"(?<![a-z]-)\b(\d\d?)(?::(\d\d))? ?([ap])\.?m\b",
            lambda t: f"{int(t[1]) % 12 + 12 * (t[3] == 'p')}:{t[2] or '00'}",
        ),
        # I.B.M., AT&T and e-mail are one word each.
        (r"(?<=\b[a-z])\.(?=[a-z]\b)|(?<=[a-z])&(?=[a-z])|(?<=\b[a-z]{1,2})-(?=[a-z]{2})", ""),
    )
]
_MONTH = f"(?P<month>{'|'.join(_MONTHS)})\\b\\.?"
# These scripts put no space between a word and a number.
_LETTER = r"[[\p{L}\p{M}]--[\p{Han}\p{Hiragana}\p{Katakana}\p{Hangul}\p{Thai}]]"
_END = rf"(?!{_LETTER}|\d)"
_UNIT = "|".join(map(regex.escape, sorted(UNITS, key=len, reverse=True)))
_CURRENCY = r"(?P<currency>[$€£¥₹]|(?:usd|eur|gbp|jpy|inr)(?=[ ]?-?\d))[ ]?"
_AMOUNT = r"""(?:
      (?:\d{1,3}[ -])? [1-7]/[2348] (?![\d/])           # 1 1/2
    | [1-9]\d{0,2} (?:,\d\d)* (?:[,']\d{3})+ (?:\.\d+)?   # 1,250.50 and 1,00,000 and 1'250
    | [1-9]\d{0,2} (?:[. ]\d{3})+ ,\d\d?                 # 1.250,50 and 1 250,50
    | [1-9]\d{0,2} (?: (?:\.\d{3}){2,} | (?:[ ]000)+ )    # 1.250.000 and 5 000
    | \d+ (?:[.,]\d+)? | (?<![\w.]) \.\d+
)"""
_YEAR, _DAY = r"(?P<year>[12]\d{3})", r"[0-3]?\d"
_DATE = rf"""(?:
      {_YEAR} (?P<mark>[-/.]) (?P<month>0?[1-9]|1[012]) (?P=mark) (?P<day>{_DAY})
    | (?P<either>{_DAY}) (?P<mark>[-/.]) (?P<either>{_DAY}) (?P=mark) {_YEAR}
    | (?P<either>{_DAY}) / (?P<either>{_DAY}) / (?P<year>\d\d)
    | (?: (?P<day>{_DAY}) \.?[ -]?(?:of[ ])? {_MONTH} | {_MONTH} [ ] (?P<day>{_DAY}) ) (?:,?[ -]{_YEAR})?
) (?: t(?=\d) | {_END}(?![-/.]\d) )"""
_NUMBER = rf"""
    (?P<minus> \((?=[$€£¥₹]?[\d,]+\.\d\d\)) | (?<![\w)'"%])- )?      # Accounts write -300 as (300.00).
    (?: {_CURRENCY} (?P<minus>-)? )? (?P<amount>{_AMOUNT})
    (?(currency) (?P<times>k|m|bn)? ) (?: [ ] (?P<times>thousand|[mb]illion) )?
    (?: (?![ ]in\b(?!\.)|-in-) [ -]? (?P<unit>{_UNIT}) (?: (?<=[$€£¥₹%]) | {_END} )
      | {_END} (?![-/.:]\d|-{_LETTER}{{1,2}}\b|-{_LETTER}+\d)          # It is not the start of a code.
        (?P<minus> (?<=[.,]\d\d)-(?!\S) )? )"""
_TOKEN = regex.compile(
    rf"""
      (?P<date> {_DATE} )
    | (?P<number> {_NUMBER} )
    | (?P<digits> \d+ (?:[-/.:]\d+)+ {_END} )
    | (?P<code> (?:{_LETTER}{{1,5}}[-/]){{0,2}} {_LETTER}*\d (?:{_LETTER}|\d|\.(?=\d))*
        (?:[-/] (?:{_LETTER}*\d(?:{_LETTER}|\d|\.(?=\d))* | {_LETTER}{{1,3}}\b))* (?:\+(?!\w))? )
    | (?P<word> {_LETTER}+ (?:'{_LETTER}+)* (?:\#(?![ ]?\w*\d))?
        | [[\p{{L}}\p{{M}}]--{_LETTER}]+ | \p{{So}}+ | \++(?!\d) )
    """,
    regex.VERBOSE | regex.V1,
)


def tokens_of(text: str) -> list[Token]:
    """The words, numbers, dates and codes of a text, without case, accents or punctuation."""
    text = _EXPONENT.sub("e", text[:LONGEST_READ].encode(errors="replace").decode().translate(_PLAIN))
    text = _UNSEEN.sub("", unicodedata.normalize("NFKD", text).casefold()).translate(_PLAIN)
    for pattern, replacement in _REWRITES:
        text = pattern.sub(replacement, text)
    return [_READERS[str(found.lastgroup)](found) for found in _TOKEN.finditer(text)]


def _word(found: regex.Match[str]) -> Token:
    word = found[0].replace("'", "")
    if word in _SPELT and word not in _SIZES:
        return Token("number", str(_SPELT[word]), _SPELT[word], is_spelt=True)
    if word in _MONTHS or word in _WEEKDAYS:
        return Token("calendar", _MONTH_NAMES.split()[_MONTHS[word] - 1] if word in _MONTHS else word, is_spelt=True)
    if word in _SIZES or (len(word) == 1 and word.isascii() and word.isalpha()):
        return Token("letter", _SIZES.get(word, word), is_spelt=True)
    return Token("word", word)


def _number(found: regex.Match[str]) -> Token:
    unit = UNITS.get(found["unit"] or found["currency"])
    if found[0].isdigit():  # Its zeros are kept, as it may be an identifier.
        return Token("number", found[0], Decimal(found[0]))
    value = _value(found["amount"], unit == UNITS["€"]) * MULTIPLIERS.get(found["times"], 1)
    value = -value if found["minus"] else value
    return Token("number", f"{value.normalize():f}", value, unit)


def _value(amount: str, is_euros: bool) -> Decimal:
    """One mark before three digits is a decimal point in 1.250, and groups the thousands in 1,250 and €1.250."""
    if fraction := regex.fullmatch(r"(?:(\d+)[ -])?(\d)/(\d)", amount):
        return int(fraction[1] or 0) + Decimal(fraction[2]) / Decimal(fraction[3])
    *groups, last = regex.split(r"[.,' ]", amount)
    marks = regex.findall(r"\D", amount)
    may_group = len(last) == 3 and regex.match(r"[1-9]\d{0,2}\D", amount) and len(set(marks)) == 1
    if not marks or (may_group and (marks != ["."] or is_euros)):
        return Decimal("".join(groups) + last)
    return Decimal(f"{''.join(groups)}.{last}")


def _date(found: regex.Match[str]) -> Token:
    year = found["year"] or ""
    year = f"{19 if int(year) > 68 else 20}{year}" if len(year) == 2 else year
    if either := found.captures("either"):
        orders = sorted((either, either[::-1]), key=lambda order: int(order[0]) > 12)
        first, second = (f"{year}{int(month):02}{int(day):02}" for month, day in orders)
        return Token("date", first, other_reading=second if first != second and int(orders[1][0]) <= 12 else None)
    return Token("date", f"{year}{_MONTHS.get(found['month']) or int(found['month']):02}{int(found['day']):02}")


def _digits(found: regex.Match[str]) -> Token:
    """A long number is the same however it is grouped, but 1-23 is not 12-3, and 1.2.3 is not 1.23."""
    groups = regex.findall(r"\d+", found[0])
    if sum(map(len, groups)) >= 7 and (found[0].count(".") < 2 or min(map(len, groups)) > 2) and ":" not in found[0]:
        return Token("digits", "-".join(groups))
    return Token("version", regex.sub(r"(\.0)+$", "", ".".join(group.lstrip("0") or "0" for group in groups)))


def _code(found: regex.Match[str]) -> Token:
    """A point only groups a long code's characters, but it is a decimal point in a short one, such as f3.5."""
    return Token("code", regex.sub("[/.]" if len(found[0]) > 7 else "/", "-", found[0]))


_READERS = {"word": _word, "number": _number, "date": _date, "digits": _digits, "code": _code}
