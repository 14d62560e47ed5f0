"""Schema linking: which words of a question name the table's columns and values."""

from collections import defaultdict
from collections.abc import Callable, Iterator
from itertools import pairwise

import regex

from jupyter_llm.queries.literals import QUOTED, literals_in
from jupyter_llm.queries.names import WORD, entity_of, is_misspelling, stem, telling_words, words_of
from jupyter_llm.queries.near_matches import link_other_words
from jupyter_llm.queries.plan import Column
from jupyter_llm.queries.question import Mention, Question, use
from jupyter_llm.queries.vocabulary import PHRASES

_LONGEST_NAME = 8
_LONGEST_VALUE = 80
_PHRASE = regex.compile(
    "|".join(
        (r"(?<!\w)" if phrase[0].isalpha() else "")
        + "[ -]".join(map(regex.escape, phrase.split()))
        + (r"(?!\w)" if phrase[-1].isalpha() else "")
        for phrase in sorted(PHRASES, key=len, reverse=True)
    )
)
_CONTRACTION = regex.compile(r"\b\w+n['’]t\b|\bcannot\b")
_FUNCTIONS = ("function", "extreme")
Found = dict[Column, list[str]]


def link(text: str, columns: list[Column]) -> Question:
    """The longest match wins, and among equals the one that is found first."""
    lowered = "".join(letter if len(letter.lower()) > 1 else letter.lower() for letter in text)
    spans = [each.span() for each in WORD.finditer(text)]
    runs = [(start, end) for at, (start, _) in enumerate(spans) for _, end in spans[at : at + _LONGEST_NAME]]
    exact = list(_exact(lowered, columns))
    candidates = [
        *(each for each in exact if _is_meant(each, text, exact)),
        *literals_in(lowered),
        *(Mention("not", *found.span()) for found in _CONTRACTION.finditer(lowered)),
        *_vocabulary(lowered),
        *(each for each in _inflected(text, runs, columns) if _is_meant(each, text, exact)),
        *(Mention("word", *found.span("text"), "quoted") for found in regex.finditer(QUOTED, text)),
        *(Mention("word", *found.span()) for found in regex.finditer(r"[^\W_]+(?:_[^\W_]+)*", text)),
    ]
    chosen: list[Mention] = []
    for mention in sorted(candidates, key=lambda each: each.start - each.end):
        if all(mention.end <= other.start or other.end <= mention.start for other in chosen):
            mention.text = text[mention.start : mention.end]
            chosen.append(mention)
    is_glue = lambda each: each.text == "-" and not regex.match(r"[$€£]?\d| ", text[each.end :])
    mentions = [each for each in chosen if each.kind != "filler" and not is_glue(each)]
    question = Question(text, sorted(mentions, key=lambda each: each.start), columns)
    _settle_clashes(question, exact)
    link_other_words(question)
    _settle_clashes(question, exact)
    return question


def _vocabulary(lowered: str) -> Iterator[Mention]:
    for found in _PHRASE.finditer(lowered, overlapped=True):
        kind, meaning = PHRASES.get(found[0]) or PHRASES[found[0].replace("-", " ")]
        yield Mention(kind, *found.span(), meaning)


def _exact(lowered: str, columns: list[Column]) -> Iterator[Mention]:
    """Names and values as they are spelt, signs and all, in any case."""
    for kind, found in _spellings(columns, lambda spelt: spelt.strip().lower()):
        for spelling in (each for each in found if each and each in lowered):
            for match in regex.finditer(rf"(?<!\w|\w['’]|\d[.,]){regex.escape(spelling)}(?!\w|[.,]\d)", lowered):
                yield _mention(kind, match.span(), found[spelling])


def _inflected(text: str, runs: list[tuple[int, int]], columns: list[Column]) -> Iterator[Mention]:
    """Names and values with other spacing or endings, and then with a slip of spelling."""
    keys = {run: "".join(words_of(text[slice(*run)])) for run in runs}
    # Only the end of a phrase is inflected, and a number is never spelt another way.
    keys = {run: key for run, key in keys.items() if not key.isdigit() and key not in PHRASES}
    tables = list(_spellings(columns, lambda spelt: "".join(words_of(spelt))))
    short: dict[str, Found] = defaultdict(dict)
    for column in columns:
        for words in filter(None, (telling_words(column), entity_of(column))):
            short["".join(words)][column] = []
    tables.insert(1, ("column", short))
    for form in (str, _singular, stem):
        for kind, found in tables:
            forms = {form(key): each for key, each in found.items() if key and key[0] in text.lower()}
            yield from (_mention(kind, run, forms[form(key)]) for run, key in keys.items() if form(key) in forms)
    for kind, found in tables:
        for run, key in keys.items():
            near = [
                known
                for known in found
                if abs(len(known) - len(key)) < 3 and is_misspelling(_singular(key), _singular(known))
            ]
            if len(near) == 1 and len(text[slice(*run)].split()[-1]) > 2:
                yield _mention(kind, run, found[near[0]], is_near=True)


def _singular(word: str) -> str:
    return regex.sub(r"ies$", "y", word).removesuffix("s") if len(word) > 3 else word


def _spellings(columns: list[Column], key_of: Callable[[str], str]) -> Iterator[tuple[str, dict[str, Found]]]:
    names: dict[str, Found] = defaultdict(dict)
    values: dict[str, Found] = defaultdict(lambda: defaultdict(list))
    for column in columns:
        names[key_of(str(column.name))][column] = []
        for value in column.values if column.flag is None else ():
            if len(value) <= _LONGEST_VALUE:
                values[key_of(value)][column].append(value)
    yield from (("column", names), ("value", values))


def _mention(kind: str, span: tuple[int, int], found: Found, is_near: bool = False) -> Mention:
    return Mention(kind, *span, dict(found) if kind == "value" else None, tuple(found), is_near)


def _is_meant(mention: Mention, text: str, exact: list[Mention]) -> bool:
    """A value such as "IT", "A" or "3", or a column such as 0, is also an ordinary word or number."""
    typed, before, after = text[mention.start : mention.end], text[: mention.start], text[mention.end :]
    if regex.search(r"(['\"“‘`]|\bcolumn )$", before):
        return True
    is_number = regex.fullmatch(r"[\d.,]+", typed) is not None
    if is_number and regex.search(
        r"(\b(top|than|over|under|above|below|least|most|since|before|after)|[<>]=?) ?$", before.lower()
    ):
        return False
    if mention.kind == "column":
        return len(typed) > 2 or not (is_number or typed.lower() in PHRASES)
    if len(typed) > 2 and typed.lower() not in PHRASES and typed.lower() not in ("high", "low"):
        return True
    is_spelt_so = any(typed in values for values in mention.meaning.values()) and typed != typed.lower()
    names = {stem(word) for column in mention.columns for word in telling_words(column)}
    neighbours = [*words_of(regex.sub(r"\b(is|was|of|the)\b", "", before))[-1:], *words_of(after)[:1]]
    is_beside_name = not names.isdisjoint(map(stem, neighbours))
    if PHRASES.get(typed.lower(), ("",))[0] in ("filler", "preposition", "and", "or", "by", "be", "not", "to"):
        return is_spelt_so and bool(before.strip()) and typed != "I"
    return (
        is_beside_name
        or (is_spelt_so and bool(before.strip()))
        or (
            typed.lower() not in PHRASES
            and not is_number
            and not any(each.kind == "column" and each.start == mention.end + 1 for each in exact)
        )
    )


def _settle_clashes(question: Question, exact: list[Mention]) -> None:
    """A column's name may also be a value, or a word such as "total". Its neighbours tell which is meant."""
    for mention in question.unused("column"):
        value = next(
            (each for each in exact if each.kind == "value" and (each.start, each.end) == (mention.start, mention.end)),
            None,
        )
        kind, meaning = PHRASES.get(mention.text.lower(), ("", None))
        following = question.after(
            mention,
            "column",
            "rows",
            "function",
            "word",
            over=["preposition"] * (kind == "function" and question.text[mention.end :].startswith(" of")),
        )
        place = question.before(mention, "preposition")
        if value and (
            (following and set(following.columns) & set(value.columns))
            or (place and place.text.lower() in ("in", "from"))
        ):
            mention.kind, mention.meaning, mention.columns = "value", value.meaning, value.columns
        elif (
            kind in _FUNCTIONS and following and following.kind != "word" and not question.before(mention, *_FUNCTIONS)
        ):
            mention.kind, mention.meaning, mention.columns = kind, meaning, ()
    for mention, following in pairwise(question.mentions):
        if mention.kind == following.kind == "column" and mention.columns == following.columns:
            use(following)
