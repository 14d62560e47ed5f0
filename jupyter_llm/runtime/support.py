"""Checking an answer against its sources: which of their words it rests on, and what it has from none of them."""

import calendar
from collections.abc import Iterator, Sequence
from decimal import Decimal
from itertools import compress, groupby

import regex

from jupyter_llm.common.intervals import merged
from jupyter_llm.common.terms import Analyzer, stop_terms
from jupyter_llm.common.words import SENTENCE, find_words, is_unspaced

Span = tuple[int, int]

_NUMBER = regex.compile(r"\d+(?:[.,]\d+|[ '’\u00a0\u202f]\d{3}\b)*")
_THOUSANDS = regex.compile(r"(?<=\d)[.,'’ \u00a0\u202f](?=\d{3}\b)")
# List numbers, citations, headings and labels claim nothing.
_LAYOUT = regex.compile(
    r"^\s*\d+[.)](?= )|\[\d+(?:, ?\d+)*\]|(?i:\b(?:passages?|sources?|step) \d+)|^#+ .*|\*\*[^*\n]+(?::\*\*|\*\*:)",
    regex.MULTILINE,
)
_SELDOM_A_NUMBER = regex.compile(r"(?i)(?<!-)\b(?:one|first|second)\b(?![- ](?:hundred|thousand|[mb]illion))")
_CAPITALISED = regex.compile(r"\b\p{Lu}[\p{L}\p{M}]+")
_OPENS_A_SENTENCE = regex.compile(r"(?<=(?:^|[.!?:|]\s)[^\p{L}\d\n]*)", regex.MULTILINE)
# Any word has a capital there, so it is a name only if it stands alone, or as a name would.
_OPENING_NAME = regex.compile(r"\w+(?<!s|ed|ing|ion|ment|ly)(?:\W*$|['’]s\b| \p{Lu}| (?:is|was|has|will|said|\w+ed)\b)")
_MONTHS = {name: number for names in (calendar.month_name, calendar.month_abbr) for number, name in enumerate(names)}
_LEAST_COVERED = 0.4
_WEIGHT_OF_A_NUMBER = 3


def supporting_spans(answer: str, question: str, texts: Sequence[str]) -> list[list[Span]]:
    """For each text, the answer's words in those sentences that have the most of what the answer adds."""
    analyzer = Analyzer()
    sentences = [
        (row, found, set(analyzer.terms(found[0])))
        for row, text in enumerate(texts)
        for found in SENTENCE.finditer(text)
    ]
    asked, spans = set(analyzer.telling_terms(question)), [set[Span]() for _ in texts]
    for claim in SENTENCE.findall(_LAYOUT.sub("", answer)):
        said = set(analyzer.terms(claim))
        # A bare yes or no rests on the words of its question.
        news = said - stop_terms() - asked - {"yes"} or asked
        said, least = said | news, _LEAST_COVERED * _weight(news)
        while news:  # A claim may draw on several sentences.
            covered = [(_weight(news & terms), len((said | asked) & terms)) for *_, terms in sentences]
            best = max(covered, default=(0, 0))
            if best[0] <= least:
                break
            for row, found, terms in compress(sentences, (each == best for each in covered)):
                spans[row].update(_runs(found, said, analyzer))
                news = news - terms
            least = 1
    return [merged(each) for each in spans]


def unsupported(answer: str, texts: Sequence[str]) -> list[str]:
    """The answer's numbers and names that are in none of the texts."""
    import number_parser

    analyzer, whole = Analyzer(), "\n".join(texts)
    answer = number_parser.parse(_SELDOM_A_NUMBER.sub("the", _LAYOUT.sub("", answer)), "en")
    written = _NUMBER.findall(f"{whole}\n{number_parser.parse(whole, 'en')}")
    numbers = {value for each in written for part in (each, *regex.split(r"[^\d.]", each)) for value in _values(part)}
    terms = set(analyzer.terms(whole)) | stop_terms() | {"yes"}
    lacking = [each for each in _NUMBER.findall(answer) if not _values(each) & numbers]
    for found in _CAPITALISED.finditer(answer):
        is_name = not _OPENS_A_SENTENCE.match(answer, found.start()) or _OPENING_NAME.match(answer, found.start())
        if is_name and not terms.issuperset(analyzer.terms(found[0])) and _MONTHS.get(found[0]) not in numbers:
            lacking.append(found[0])
    return list(dict.fromkeys(lacking))


def _values(number: str) -> set[Decimal | str]:
    """1,250 may have a decimal comma or a mark for thousands. What is no quantity, such as 1.2.3, stands for itself."""
    readings = {each.replace(",", ".") for each in (number, _THOUSANDS.sub("", number))}
    return {Decimal(each) if regex.fullmatch(r"\d+(?:\.\d+)?", each) else each for each in readings}


def _weight(terms: set[str]) -> int:
    return sum(_WEIGHT_OF_A_NUMBER if term[0].isdigit() else 1 for term in terms)


def _runs(sentence: regex.Match[str], said: set[str], analyzer: Analyzer) -> Iterator[Span]:
    """Neighbouring words that were all said, unless they are only the commonest ones."""
    units = [
        (start, start + len(unit), set(analyzer.terms(unit)))
        for word in find_words(sentence[0])
        for start, unit in enumerate(word[0] if is_unspaced(word[0]) else [word[0]], sentence.start() + word.start())
    ]
    for is_said, group in groupby(units, lambda unit: unit[2] <= said):
        starts, ends, terms = zip(*group, strict=True)
        if is_said and set[str]().union(*terms) - stop_terms():
            yield starts[0], ends[-1]
