"""The rows of CSV and TSV text."""

import csv
import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import groupby, islice

from jupyter_llm.readers.sheets.sheet import Row

_SEPARATORS = "\t;,|"
_NO_SEPARATOR = "\x1f"
_SAMPLE, _LONGEST_RETRY = 100_000, 2000
_ROWS_COMPARED = 10
_DECIMAL = re.compile(r"-?[\d.]+,\d+")
_QUOTED = re.compile(rf'(?<![^\n{_SEPARATORS}]) *+"(?:[^"]|"")*+(?:"|\Z)')
# A first line that tells Excel the separator, and that Excel does not show.
_DECLARATION = re.compile(r'"?sep=(.)"?[\t;,| ]*\n', re.I)


@dataclass(frozen=True)
class Delimited:
    """Can be iterated over many times, and holds only the text."""

    text: str
    separator: str

    @classmethod
    def of(cls, text: str) -> "Delimited":
        if declared := _DECLARATION.match(text):
            return cls(text[declared.end() :], declared[1])
        sample = text[:_SAMPLE]
        separator = _separator(sample)
        # Spark and MySQL write a quote inside a quoted field as \".
        if '\\"' in sample and _stray_quotes(sample.replace('\\"', '""')) < _stray_quotes(sample):
            text = text.replace('\\"', '""')
        return cls(separator + text if _has_unnamed_row_labels(cls(sample, separator)) else text, separator)

    @property
    def has_columns(self) -> bool:
        return self.separator != _NO_SEPARATOR

    def __iter__(self) -> Iterator[Row]:
        with _fields_of_up_to(len(self.text)):
            for number, fields in enumerate(self._records(), 1):
                if cells := {column: text for column, field in enumerate(fields) if (text := field.strip())}:
                    yield Row(number, cells)

    def _records(self) -> Iterator[list[str]]:
        """A quote that is not closed in the proper way is text, and never swallows the rows below it."""
        text, start, stop, last_failure = self.text, 0, 0, 0

        def lines() -> Iterator[str]:
            nonlocal stop
            while (first := stop) < len(text):
                stop = text.find("\n", first) + 1 or len(text)
                yield text[first:stop]

        while start < len(text):
            try:
                for fields in csv.reader(lines(), delimiter=self.separator, skipinitialspace=True, strict=True):
                    if self.separator == "\t" and _holds_rows(fields, text[start:stop]):
                        break
                    yield fields
                    start = stop
                else:
                    return
            except csv.Error:
                pass
            # To try again from each line of a stretch that always fails at its end would take quadratic time.
            loose_until = stop if stop == last_failure and stop - start > _LONGEST_RETRY else start + 1
            last_failure, stop = stop, start
            while stop < loose_until:
                yield _loose_fields(next(lines()), self.separator)
            start = stop


def _separator(sample: str) -> str:
    """The one that cuts the longest run of lines, and then the one that cuts them most evenly."""
    lines = [line for line in _QUOTED.sub("x", sample).split("\n") if line.strip()]

    def runs(separator: str) -> tuple[int, int]:
        counts = [line.count(separator) for line in lines]
        return _longest_run(list(map(bool, counts))), _longest_run(counts)

    best = max(_SEPARATORS, key=runs)
    cut = [line for line in lines if best in line]
    if cut and cut[0] == lines[0]:
        return best
    # The first line is a title, or else the name of a single column whose commas belong to its numbers or its prose.
    even = runs(best)[1]
    if all(_DECIMAL.fullmatch(line) for line in cut):
        return _NO_SEPARATOR
    if best in ",;" and all(line.count(best) == line.count(best + " ") for line in cut):
        return best if even == len(cut) > max(1, 0.7 * len(lines)) else _NO_SEPARATOR
    return best if even > 1 or 2 * len(cut) > len(lines) else _NO_SEPARATOR


def _has_unnamed_row_labels(sample: Delimited) -> bool:
    """R's write.table begins each row with a label, and gives that column no place in the header."""
    with _fields_of_up_to(len(sample.text)):
        header, *rows = list(islice(filter(any, sample._records()), _ROWS_COMPARED)) or [[]]
    is_one_short = len(header) > 1 and bool(rows) and all(len(row) == len(header) + 1 and row[-1] for row in rows)
    return is_one_short and len({row[0] for row in rows}) == len(rows)


def _longest_run(counts: list[int]) -> int:
    return max((len(list(run)) for count, run in groupby(counts) if count), default=0)


def _stray_quotes(sample: str) -> int:
    """Those that stand outside a quoted field, and those that close one in the middle of its text."""
    rest = _QUOTED.sub("\0", sample)
    return rest.count('"') + len(re.findall(rf"\0[^\n{_SEPARATORS}]", rest))


def _holds_rows(fields: list[str], record: str) -> bool:
    """Whether a field runs over lines that are each a whole row, as from a stray quote to a later one."""
    if not any("\n" in field and "\t" in field for field in fields):
        return False
    return len({line.count("\t") for line in record.split("\n") if line}) == 1


def _loose_fields(line: str, separator: str) -> list[str]:
    cut = re.escape(separator)
    field = re.compile(rf'{cut}(?: *+"((?:(?!{cut} *").)*?)" *+(?={cut}|$)|([^{cut}]*))')
    return [quoted.replace('""', '"') or plain for quoted, plain in field.findall(separator + line.rstrip())]


@contextmanager
def _fields_of_up_to(size: int) -> Iterator[None]:
    before = csv.field_size_limit(max(size, csv.field_size_limit()))
    try:
        yield
    finally:
        csv.field_size_limit(before)
