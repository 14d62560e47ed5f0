"""The words of a text that support a value. A grammar ensures that a quote is real, but not that it is relevant."""

from typing import Any

import regex

from jupyter_llm.common.words import is_unspaced, words
from jupyter_llm.schemas.formats import TOLD_AS
from jupyter_llm.schemas.json_schema import resolved

_NUMBER_WORD = regex.compile(
    r"\b(?:zero|none|one|two|three|four|five|six|seven|eight|nine|ten|eleven|twelve|\w{3,5}teen|(?:twen|thir|for|fif|six|"
    r"seven|eigh|nine)ty|hundred|thousand|[mb]illion|half|dozen|once|twice|first|second|third|noon|midnight)\b"
    r"|[\p{Numeric_Type=Numeric}]",
    regex.IGNORECASE,
)
_NUMBER = regex.compile(r"\d+(?:[.,' ]\d{3})*(?:[.,]\d+)?")
_SCALE = regex.compile(r"\d\s*(?:%|(?:k|m|bn|[mb]illion|thousand|percent)\b|[万亿])", regex.IGNORECASE)
_STEM = 4


def evidence_for(value: Any, quote: str, text: str, part: Any, root: dict[str, Any]) -> str | None:
    """The model's quote, or if that is beside the point, the place where the value itself stands."""
    options = (quote, as_written(value, text))
    return next((each for each in options if each and each in text and _supports(each, value, part, root)), None)


def as_written(value: Any, text: str) -> str | None:
    if isinstance(value, list):
        return next(filter(None, (as_written(item, text) for item in value)), None)
    if isinstance(value, str):
        edge = "" if is_unspaced(value) else r"\w"
        pattern = regex.escape(value.strip())
        found = regex.search(rf"(?<!{edge}){pattern}(?!{edge})" if edge else pattern, text, regex.IGNORECASE)
        return found[0] if found else None
    if isinstance(value, int | float) and not isinstance(value, bool):
        return next((number for number in _numbers_in(text) if abs(value) in _readings(number)), None)
    return None


def _numbers_in(text: str) -> list[str]:
    return [*_NUMBER.findall(text), *regex.findall(r"\d+", text)]


def _supports(quote: str, value: Any, part: Any, root: dict[str, Any]) -> bool:
    """A choice or a yes or no is a judgement, and any words may support it."""
    if not any(map(str.isalnum, quote)):
        return False
    schema = resolved(part, root)
    options = [resolved(each, root) for each in schema.get("anyOf") or schema.get("oneOf") or [schema]]
    if isinstance(value, bool | dict) or any("enum" in each or "const" in each for each in options):
        return True
    if isinstance(value, list):
        return any(_supports(quote, item, each.get("items"), root) for item in value for each in options)
    if any(TOLD_AS in each or each.get("format") in ("date", "time", "date-time", "duration") for each in options):
        return any(map(str.isdigit, quote)) or bool(_NUMBER_WORD.search(quote))
    if isinstance(value, str):
        return _shares_words(quote, value)
    if _SCALE.search(quote) or _NUMBER_WORD.search(quote):
        return True
    return as_written(value, quote) is not None


def _shares_words(quote: str, value: str) -> bool:
    """Whether the quote has more than half of the value's words. Only their stems count, as they may be inflected."""
    quote = quote.casefold()
    terms = [term for word in words(value.casefold()) for term in (word if is_unspaced(word) else [word[:_STEM]])]
    return bool(terms) and 2 * sum(term in quote for term in terms) > len(terms)


def _readings(number: str) -> set[float]:
    """Both values that the digits can have, since the last point or comma may or may not be the decimal one."""
    *groups, last = regex.split(r"\D", number)
    return {float("".join([*groups, last])), float(f"{''.join(groups)}.{last}" if groups else last)}
