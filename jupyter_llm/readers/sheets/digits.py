"""Filling the digit places of a number format, as in #,##0.00, 000-0000, 0.0E+00 and # ?/?."""

import re
from decimal import ROUND_HALF_UP, Context, Decimal
from fractions import Fraction

_PLACES = ("0", "#", "?")
# Enough digits for the largest float, with every decimal place that a format can ask for.
_ROUNDING = Context(prec=1200, rounding=ROUND_HALF_UP)


def format_digits(value: Decimal, tokens: list[str]) -> str:
    """The value is not negative. A token of literal text begins with a quote."""
    shape = "".join("0" if token in _PLACES else token[0] for token in tokens)  # One character for each token.
    value = value.scaleb(2 * shape.count("%"))
    if fraction := re.search(r"(0+)/([0-9]+)", shape):
        return _fraction(value, tokens, fraction)
    if "e" in shape:
        return _scientific(value, tokens[: shape.index("e")], tokens[shape.index("e") :])
    thousands = sum(map(len, re.findall(r"(?<=[0.]),++(?!0)", shape)))  # Commas after the digits divide.
    return _decimal(value.scaleb(-3 * thousands), tokens, "0,0" in shape)


def _decimal(value: Decimal, tokens: list[str], is_grouped: bool = False) -> str:
    before, after = _around_point([token for token in tokens if token != ","])
    whole, _, decimals = f"{_rounded(value, _count(after)):f}".partition(".")
    if after and not _count(before):
        before.append("#")
    digits = iter(decimals.rstrip("0"))
    fraction = (next(digits, _padding(token)) if token in _PLACES else token.removeprefix('"') for token in after)
    return _whole(int(whole), before, is_grouped) + "".join(fraction)


def _whole(value: int, tokens: list[str], is_grouped: bool = False) -> str:
    """The places are filled from the right, and the first one takes all the digits that are left."""
    places = [index for index, token in enumerate(tokens) if token in _PLACES]
    digits = str(value or "").zfill(tokens.count("0"))
    if is_grouped:
        digits = re.sub(r"(?<=\d)(?=(\d{3})+$)", ",", digits)
    texts = [token.removeprefix('"') for token in tokens]
    for index in reversed(places):
        digits, texts[index] = ("", digits) if index == places[0] else (digits[:-1], digits[-1:])
    return "".join(texts)


def _scientific(value: Decimal, mantissa: list[str], exponent: list[str]) -> str:
    before, after = _around_point(mantissa)
    step = max(_count(before), 1)
    power = value.adjusted() // step * step if value else 0
    if _rounded(value.scaleb(-power), _count(after)) >= 10**step:
        power += step
    sign = "-" if power < 0 else exponent[0][1:].strip("-")
    return f"{_decimal(value.scaleb(-power), mantissa)}E{sign}{_whole(abs(power), exponent[1:])}"


def _fraction(value: Decimal, tokens: list[str], found: re.Match[str]) -> str:
    before, below = tokens[: found.start()], "".join(tokens[found.start(2) : found.end()])
    if below.isdigit() and int(below):
        numerator, denominator = int(_rounded(value * int(below), 0)), int(below)
    else:
        numerator, denominator = Fraction(value).limit_denominator(10 ** len(below) - 1).as_integer_ratio()
    after = _whole(0, tokens[found.end() :])
    if not _count(before):
        return f"{_whole(0, before)}{numerator}/{denominator}{after}"
    whole, numerator = divmod(numerator, denominator)
    text = _decimal(Decimal(whole), before, "," in before)
    return text + (f"{numerator}/{denominator}" if numerator else "" if whole or "0" in before else "0") + after


def _around_point(tokens: list[str]) -> tuple[list[str], list[str]]:
    point = tokens.index(".") if "." in tokens else len(tokens)
    return tokens[:point], tokens[point:]


def _rounded(value: Decimal, decimals: int) -> Decimal:
    return _ROUNDING.quantize(value, Decimal(1).scaleb(-decimals))


def _count(tokens: list[str]) -> int:
    return sum(token in _PLACES for token in tokens)


def _padding(place: str) -> str:
    return "0" if place == "0" else ""
