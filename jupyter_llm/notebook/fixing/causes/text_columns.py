"""Numbers and dates that a column holds as text, and how to convert them."""

import re
import warnings
from functools import cached_property
from typing import Any

MOST_ROWS = 100_000
_SAMPLE, _MOST_MARKS = 50, 3
_LIKE_A_DATE = re.compile(r"\d{4}-\d\d|\d+[-/.]\d\d?[-/.]\d|[A-Za-z]{3}.*\b(19|20)\d\d\b")
_LIKE_A_NUMBER = re.compile(r"\D{0,4}\d[\d,. ]*\D{0,6}")
_DECIMAL_COMMA = re.compile(r",(?!\d{3}(?!\d))\d")


class TextColumn:
    def __init__(self, name: str, column: Any) -> None:
        """`column` is a pandas or Polars Series, and `name` the code that gives it."""
        self._name = name
        self._texts = [cell for cell in column.head(MOST_ROWS).to_list() if isinstance(cell, str)]

    @cached_property
    def kind(self) -> str | None:
        """What most of its first texts look like: "dates", "numbers" or "words". None if it has no text."""
        first = [text[:100] for text in self._texts[:_SAMPLE]]
        for kind, fits in (("dates", _LIKE_A_DATE.search), ("numbers", _LIKE_A_NUMBER.fullmatch)):
            if sum(bool(fits(text)) for text in first) > len(first) / 2:
                return kind
        return "words" if first else None

    def no_numbers(self) -> list[str]:
        import pandas as pd

        texts = pd.Series(self._texts, dtype=object)
        return list(texts[pd.to_numeric(texts, errors="coerce").isna()])

    def no_dates(self, form: str | None = None) -> list[str]:
        return _no_dates(self._texts, form)

    def converts_whole(self) -> bool:
        """Whether its texts are all numbers, or all dates, as they stand."""
        return (self.kind == "numbers" and not self.no_numbers()) or (self.kind == "dates" and not self.no_dates())

    def number_advice(self) -> str:
        """None is given where taking characters out could change a value, as with 2.5k or (300)."""
        if self.kind != "numbers":
            return ""
        numbers = [text for text in self._texts if re.search(r"\d", text)]
        bad = [text for text in self.no_numbers() if re.search(r"\d", text)]
        if any(map(_DECIMAL_COMMA.search, bad)):
            return "The comma is their decimal mark. Take out any other characters, and then make it a point."
        marks = sorted({mark for text in bad for mark in re.findall(r"[^\d.-]+", text)}, key=lambda it: (-len(it), it))
        units = [mark for mark in marks if mark.strip(",$€£¥ ")]
        if len(marks) > _MOST_MARKS or any(unit in "()" or not all(unit in text for text in numbers) for unit in units):
            return ""
        cleaned = self._name + "".join(f".str.replace({mark!r}, '')" for mark in marks)
        coerce = ", errors='coerce'" if len(numbers) < len(self._texts) else ""
        return f"Write pd.to_numeric({cleaned}{coerce}) in its place."

    def date_advice(self, bad: list[str]) -> str:
        if self.kind != "dates":
            return ""
        options = ", format='mixed'" if bad else ""
        if any(re.match(r"(1[3-9]|2\d|3[01])[./-]\d\d?[./-]", text) for text in self._texts):
            options = ", dayfirst=True"
        elif bad and _no_dates(bad[:_SAMPLE], "mixed") == bad[:_SAMPLE]:
            options = ", errors='coerce'"
        return f"Write pd.to_datetime({self._name}{options}) in its place."


def _no_dates(texts: list[str], form: str | None) -> list[str]:
    import pandas as pd

    column = pd.Series(texts, dtype=object)
    with warnings.catch_warnings(action="ignore"):
        return list(column[pd.to_datetime(column, errors="coerce", format=form, utc=True).isna()])
