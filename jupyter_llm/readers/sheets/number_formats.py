"""A cell's value as its Excel number format shows it (ECMA-376, part 1, 18.8.31)."""

import math
import operator
import re
from decimal import Decimal
from functools import lru_cache
from typing import NamedTuple

from jupyter_llm.readers.sheets.dates import DATE_TOKEN, format_date
from jupyter_llm.readers.sheets.digits import format_digits

# Excel shows these in the style of the reader's own country, so we take the one style that nobody misreads.
_LOCAL = {
    **dict.fromkeys([14, *range(27, 32), 36, *range(50, 55), 57, 58], "yyyy-mm-dd"),
    **dict.fromkeys([*range(32, 36), 55, 56], "h:mm:ss"),
    22: "yyyy-mm-dd h:mm",
}
_BUILT_IN = {
    **dict(enumerate(["0", "0.00", "#,##0", "#,##0.00", *["$#,##0;($#,##0)"] * 2, *["$#,##0.00;($#,##0.00)"] * 2], 1)),
    **dict(enumerate(["0%", "0.00%", "0.00E+00", "# ?/?", "# ??/??"], 9)),
    **dict(enumerate(["d-mmm-yy", "d-mmm", "mmm-yy", "h:mm AM/PM", "h:mm:ss AM/PM", "h:mm", "h:mm:ss"], 15)),
    **dict(enumerate([*["#,##0;(#,##0)"] * 2, *["#,##0.00;(#,##0.00)"] * 2], 37)),
    **dict(enumerate(["#,##0;(#,##0);-", "$#,##0;$(#,##0);$-", "#,##0.00;(#,##0.00);-"], 41)),
    **dict(enumerate(["$#,##0.00;$(#,##0.00);$-", "mm:ss", "[h]:mm:ss", "mm:ss.0", "##0.0E+0", "@"], 44)),
}
# pandas and openpyxl give this format to every date, so its midnight says nothing.
_TIMESTAMP = re.compile(r"yyyy\\?-mm\\?-dd\\? hh?:mm:ss", re.I)
_LONGEST_CODE = 255
_TOKEN = re.compile(rf'"[^"]*"?|[\\_*].|general|e[+-]|{DATE_TOKEN.pattern}|\[[^\]]*\]|.', re.I | re.S)
_DIGITS = re.compile(r"general|[#?]|(?<![.,\d])0(?![^\[]*\])", re.I)
_CONDITION = re.compile(r"\[(<=|>=|<>|<|>|=) *(-?\d+(?:\.\d+)?)\]")
_COMPARISONS = {
    "<": operator.lt,
    "<=": operator.le,
    "=": operator.eq,
    "<>": operator.ne,
    ">=": operator.ge,
    ">": operator.gt,
}


class _Section(NamedTuple):
    """One of a format's parts between semicolons."""

    tokens: list[str]
    """In lower case. Literal text is one token that begins with a quote."""
    condition: tuple[str, float] | None
    is_date: bool

    def takes(self, value: float, usual: tuple[str, float]) -> bool:
        comparison, bound = self.condition or usual
        return bool(_COMPARISONS[comparison](value, bound))


def format_code(number: int, declared: str | None) -> str:
    """The code of a workbook's format of that number, which the workbook need not declare if it is built in."""
    return _LOCAL.get(number) or declared or _BUILT_IN.get(number, "General")


def format_text(text: str, code: str) -> str:
    sections = _sections(code)
    if len(sections) < 4 and "@" not in sections[-1].tokens:
        return text
    return "".join(text if token in ("@", "general") else token.removeprefix('"') for token in sections[-1].tokens)


def format_number(value: float, code: str, is_from_1904: bool = False) -> str:
    if code == "General" or not math.isfinite(value):
        return _general(value)
    if value % 1 == 0 and _TIMESTAMP.fullmatch(code):
        code = "yyyy-mm-dd"
    section, is_signed = _section_for(value, _sections(code))
    sign = "-" if value < 0 and is_signed else ""
    if section.is_date:
        return format_date(value, section.tokens, is_from_1904) or _general(value)
    if "general" in section.tokens or "@" in section.tokens:
        plain = _general(abs(value))
        text = "".join(plain if token in ("general", "@") else token.removeprefix('"') for token in section.tokens)
    else:
        text = format_digits(Decimal(_general(abs(value))), section.tokens)
    return (sign if re.search("[1-9]", text) else "") + " ".join(text.split())


def _general(value: float) -> str:
    """Excel keeps 15 digits of a fraction. A long whole number is an id, and keeps all of its own."""
    return str(int(value)) if value % 1 == 0 and abs(value) < 1e20 else f"{value:.15g}".upper()


def _section_for(value: float, sections: list[_Section]) -> tuple[_Section, bool]:
    """Also whether a minus must be added, as a section for negative numbers writes its own, or only a colour."""
    first, *others = [section for section in sections[:3] if "@" not in section.tokens] or sections
    if not others or first.takes(value, (">", 0) if others[1:] else (">=", 0)):
        return first, not (others and first.takes(-math.inf, (">", 0)) and not first.takes(0, (">", 0)))
    if others[0].takes(value, ("<", 0)):
        return others[0], others[0].tokens == first.tokens or others[0].takes(0, ("<", 0))
    return others[-1], True


@lru_cache(maxsize=1024)
def _sections(code: str) -> list[_Section]:
    groups: list[list[str]] = [[]]
    for token in _TOKEN.findall(code if len(code) <= _LONGEST_CODE else "General"):
        if token == ";":
            groups.append([])
        else:
            groups[-1].append(token)
    return [_section(group) for group in groups]


def _section(written: list[str]) -> _Section:
    conditions = [(found[1], float(found[2])) for token in written if (found := _CONDITION.fullmatch(token))]
    # Letters beside a number's digits are a unit that lacks its quotes, as in 0.00 USD.
    has_digits = _DIGITS.search("".join(token for token in written if token[0] not in '"\\_*' and token[:2] != "[$"))
    is_date = not has_digits and any(map(DATE_TOKEN.fullmatch, written))
    tokens = [token for each in written if (token := _plain_token(each, is_date)) != '"']
    return _Section(tokens, conditions[0] if conditions else None, is_date)


def _plain_token(token: str, is_date: bool) -> str:
    if token[0] in '"\\':
        return '"' + (token[1:].removesuffix('"') if token[0] == '"' else token[1:])
    if token.startswith("[$"):  # A currency and its country, such as [$€-407].
        return '"' + token[2:-1].partition("-")[0]
    if DATE_TOKEN.fullmatch(token):
        return token.lower() if is_date else '"' + token
    if token.lower() in ("general", "e+", "e-"):
        return token.lower()
    if token[0] in "_*[":  # Padding, a colour or a condition.
        return '"'
    return token
