"""Whether some passages hold what a prompt asks for."""

from collections.abc import Sequence
from typing import NamedTuple

import regex
from rapidfuzz import fuzz, process

from jupyter_llm.api.batch import answer_pairs, can_read
from jupyter_llm.api.loading import find_or_load
from jupyter_llm.api.model import Model
from jupyter_llm.common.reporting import WithoutProgress, reporter, reporting_to
from jupyter_llm.common.terms import Analyzer, is_code
from jupyter_llm.common.words import SENTENCE
from jupyter_llm.errors import ModelError
from jupyter_llm.readers.grids import TABLE, records_of
from jupyter_llm.retrieval import questions
from jupyter_llm.retrieval.ranking import Hit
from jupyter_llm.runtime.answering import Candidate

_READER = "roberta-qa"
# These are log-odds of a span against no answer. The model is less sure of a question in other words than the
# passage's, so the bar starts low, and rises with each term that the two share.
_LOWEST_BAR, _BAR_FOR_A_TERM, _MOST_TERMS = -5.0, 2.0, 3
# A passage about something else can look like an answer, so one that fits the question less well needs more.
_BAR_FOR_LOWER_RANK, _BAR_FOR_FEWER_TERMS = 1.0, 7.0
_BAR_FOR_NEGATION = 3.0
_BAR_OF_YES_OR_NO = -6.0
_LEAST_ALIKE = 80
_NEGATION = regex.compile(r"(?i)\b(?:not|never|no|without|cannot)\b|n['’]t\b")
_NAME_OR_YEAR = regex.compile(
    r"(?<=\b\p{Ll}+,? )\p{Lu}\p{Ll}{3,}|(?<=\b(?:in|for|since|during) )(?:1\d|20)\d\d\b(?! \w+s\b)"
)
_HEADING = regex.compile(r"^#+ .*\n*", regex.MULTILINE)
_FIELD_END = regex.compile(r"(?<=^[^:\n]{1,80}: .*)\n(?=[^:\n]{1,80}: )", regex.MULTILINE)


class Lead(NamedTuple):
    """The words that seem to answer a question."""

    rank: int
    sentence: str
    words: str


class Verdict(NamedTuple):
    is_answered: bool
    leads: Sequence[Lead] = ()


def judge(prompt: str, hits: list[Hit]) -> Verdict:
    """A question is put to a question-answering model. For any other request, a passage need only be on its subject."""
    texts, analyzer = list(map(_as_prose, hits)), Analyzer()
    terms = [set(analyzer.terms(text)) for text in texts]
    wh, yes_or_no = questions.open_questions(prompt), questions.yes_or_no_questions(prompt)
    if (wh or yes_or_no) and (reader := _reader()) and all(can_read(reader, [prompt, "\n".join(texts)])):
        leads = [lead for each in wh if (lead := _lead(reader, each, texts, terms))]
        return Verdict(bool(leads) or any(_bears_on(reader, each, texts, terms) for each in yes_or_no), leads)
    has_subject = any(map(questions.subject_terms(prompt).intersection, terms))
    return Verdict(has_subject or any(hit["is_close"] for hit in hits) or questions.is_about_the_documents(prompt))


def _reader() -> Model | None:
    try:
        return find_or_load(None, "qa", _READER)
    except ModelError as error:
        reporter().notice(
            f"{_READER} could not be loaded, so a question is declined only if no passage is on its subject. {error}"
        )
        return None


def _lead(reader: Model, question: str, texts: list[str], terms: list[set[str]]) -> Lead | None:
    if _names_something_else(question, set[str]().union(*terms)):
        return None
    asked = set(Analyzer().telling_terms(question))
    shared = [len(asked & each) for each in terms]
    bar = _LOWEST_BAR + _BAR_FOR_A_TERM * min(max(shared), _MOST_TERMS)
    bar += _BAR_FOR_NEGATION * bool(_NEGATION.search(question))

    def margin_of(found: tuple[int, Candidate]) -> float:
        rank, span = found
        fewer = (max(shared) - shared[rank]) / max(len(asked), 2)
        return span.margin - _BAR_FOR_LOWER_RANK * min(rank, 2) - _BAR_FOR_FEWER_TERMS * fewer

    best = max(_best_spans(reader, question, texts).items(), key=margin_of, default=None)
    if best is None or margin_of(best) <= bar:
        return None
    rank, (start, end, *_) = best
    around = [each[0] for each in SENTENCE.finditer(texts[rank]) if each.start() < end and start < each.end()]
    return Lead(rank, " ".join(around), texts[rank][start:end])


def _bears_on(reader: Model, question: str, texts: list[str], terms: list[set[str]]) -> bool:
    """The model never learnt yes-or-no questions, so it only has to find some words that bear on this one."""
    subject = questions.subject_terms(question)
    if any(2 * len(subject & each) >= len(subject) for each in terms):
        return True
    return any(span.margin > _BAR_OF_YES_OR_NO for span in _best_spans(reader, question, texts).values())


def _best_spans(reader: Model, question: str, texts: list[str]) -> dict[int, Candidate]:
    with reporting_to(WithoutProgress(reporter())):
        found = answer_pairs(reader, [question] * len(texts), texts, cache=False)
    return {rank: spans[0] for rank, spans in enumerate(found) if spans}


def _names_something_else(question: str, known: set[str]) -> bool:
    """The model would take the hotel limit in Paris for that in Tokyo. A name may be misspelt, but not a number."""
    analyzer = Analyzer()
    codes = [term for term in analyzer.terms(question) if is_code(term) and term[0].isalpha()]
    for term in [*codes, *analyzer.terms(" ".join(_NAME_OR_YEAR.findall(question)))]:
        is_misspelt = term.isalpha() and process.extractOne(term, known, scorer=fuzz.ratio, score_cutoff=_LEAST_ALIKE)
        if term not in known and not is_misspelt:
            return True
    return False


def _as_prose(hit: Hit) -> str:
    """The model reads a row best as a sentence that names each value. The context has the headings."""
    text = _FIELD_END.sub(", ", _HEADING.sub("", hit["text"]))
    text = TABLE.sub(lambda table: "".join(f"{', '.join(fields)}.\n" for fields in records_of(table[0])), text)
    return f"{hit['context']}\n{text}" if "context" in hit else text
