"""Booleans and choices. Each answer is a claim, and a field is null unless a sentence of its text supports one."""

from typing import Any, NamedTuple

import numpy as np
import regex

from jupyter_llm.api.batch import entail_pairs
from jupyter_llm.api.model import Model
from jupyter_llm.common.words import is_unspaced, words
from jupyter_llm.extraction.fields import Field
from jupyter_llm.extraction.passage import Found, Passage, Span
from jupyter_llm.labelling.hypotheses import as_statement

# The least support that an answer needs, and how much is added if the sentence names it or the chat model gives it.
_BAR, _NAMED, _PROPOSED = 0.55, 0.2, 0.05
_STEM = 4
_AUXILIARY = r"is|are|was|were|can|will|should|must|does|did"
_VERB = r"has|wants|needs|mentions|contains|includes|requires|asks|uses|allows|offers|accepts|owns|likes|recommends"
_NEGATED = regex.compile(
    r"(?<=(?:\b(?:no|not|never|non|neither|nor|without|cannot|denie[sd]|quit|stopped|former|ex)|n['’]t)"
    r"[ -](?:(?!but\b|and\b)\w+ ){0,4})|\w*(?: \w+)?(?:-free\b|\s*[:=?]\s*(?:no|false|n|0|none|never)\b)",
    regex.IGNORECASE,
)


class _Answer(NamedTuple):
    value: Any
    claims: list[str]
    """A sentence that supports the answer entails these."""
    opposites: list[str]
    """And it contradicts these."""


def judge(model: Model, field: Field, passages: list[Passage], proposed: list[Any], cache: bool) -> list[Found | None]:
    """With an NLI model. `proposed` has the chat model's answer for each passage, or None."""
    answers = _answers(field)
    claims = list(dict.fromkeys(claim for each in answers for claim in (*each.claims, *each.opposites)))
    texts = [each.text[slice(*span)] for each in passages for span in each.sentences]
    logprobs, _ = entail_pairs(model, [text for text in texts for _ in claims], claims * len(texts), cache)
    probs = np.nan_to_num(np.exp(logprobs)).reshape(len(texts), len(claims), 3)
    # A two-way model has no contradiction, so what it does not entail counts as contradicted.
    against = probs[..., 2] if probs[..., 2].any() else probs[..., 1] * probs[..., 0].max(1, keepdims=True, initial=0)
    support = np.empty((len(texts), len(answers)))
    for column, answer in enumerate(answers):
        entailed = [probs[:, claims.index(each), 0] for each in answer.claims]
        support[:, column] = np.mean([*entailed, *(against[:, claims.index(each)] for each in answer.opposites)], 0)
        support[:, column] += [_NAMED * _says(text, field, answer.value) for text in texts]
    results: list[Found | None] = []
    ends = np.cumsum([len(each.sentences) for each in passages])
    for passage, given, scores in zip(passages, proposed, np.split(support, ends), strict=False):
        scores = scores + [_PROPOSED * (each.value == given) for each in answers]
        sentence, best = np.unravel_index(scores.argmax(), scores.shape)
        results.append(Found(answers[best].value, (passage.sentences[sentence],)) if scores.max() > _BAR else None)
    return results


def judge_by_wording(field: Field, passage: Passage, proposed: Any = None) -> Found | None:
    """With no NLI model, a sentence must name the answer. If several are named, the `proposed` one wins."""
    sentences = ((each.value, sentence_that_says(passage, field, each.value)) for each in _answers(field))
    found = [Found(value, (span,)) for value, span in sentences if span]
    return found[0] if len(found) == 1 else next((each for each in found if each.value == proposed), None)


def sentence_that_says(passage: Passage, field: Field, value: Any) -> Span | None:
    return next((span for span in passage.sentences if _says(passage.text[slice(*span)], field, value)), None)


def _truth_of(field: Field, value: Any) -> bool | None:
    """A choice of yes and no is a boolean by other names."""
    truths = {"yes": True, "no": False, "true": True, "false": False}
    is_yes_or_no = field.kind == "boolean" or any(truths.get(str(each).lower()) is False for each in field.choices)
    return truths.get(str(value).lower()) if is_yes_or_no else None


def _answers(field: Field) -> list[_Answer]:
    answers = []
    for value in [True, False] if field.kind == "boolean" else field.choices:
        if (truth := _truth_of(field, value)) is None:
            name = str(value).replace("_", " ")
            answers.append(_Answer(value, [f"The {field.words} is {name}.", f"It is {name}."], []))
        else:
            claim, opposite = _claim_and_opposite(field)[:: 1 if truth else -1]
            answers.append(_Answer(value, [claim], [opposite]))
    return answers


def _claim_and_opposite(field: Field) -> tuple[str, str]:
    """A description is used if it reads as a sentence, such as "whether the guest has paid"."""
    told = regex.sub(r"(?i)^(?:(?:true |yes )?(?:if|when)|whether(?: or not)?) ", "", field.description)
    if told != field.description or told.endswith("?"):
        claim = as_statement(told)
        opposite, count = regex.subn(rf"\b({_AUXILIARY})\b", r"\1 not", claim, count=1)
        return claim, opposite if count else f"It is not true that {claim[0].lower()}{claim[1:]}"
    first, _, rest = field.words.partition(" ")
    if rest and regex.fullmatch(_AUXILIARY, first):
        return f"It {first} {rest}.", f"It {first} not {rest}."
    if rest and regex.fullmatch(_VERB, first):
        verb = "have" if first == "has" else first.removesuffix("s")
        return f"They {verb} {rest}.", f"They do not {verb} {rest}."
    return f"It is {field.words}.", f"It is not {field.words}."


def _says(sentence: str, field: Field, value: Any) -> bool:
    """Whether it has a choice's words, or the stems of a boolean's name, and is negated just if the value is false."""
    truth = _truth_of(field, value)
    if truth is None:
        terms = [
            regex.escape(word) if is_unspaced(word) else rf"\b{regex.escape(word)}(?:e?s)?\b"
            for word in words(str(value).replace("_", " "))
        ]
    else:
        name = regex.sub(f"^(?:{_AUXILIARY}|{_VERB}) ", "", field.words)
        stems = (regex.sub(rf"(?<=\w{{{_STEM}}})(?:ers?|ed|ing|e|s)$", "", word) for word in words(name))
        terms = [rf"\b{regex.escape(stem)}(?:e|ers?|ed|ing|e?s|ly)?\b" for stem in stems]
    found = [regex.search(term, sentence, regex.IGNORECASE) for term in terms]
    starts = [each.start() for each in found if each]
    if not starts or len(starts) < len(terms) or (truth is not None and sentence.endswith("?")):
        return False
    return bool(_NEGATED.match(sentence, min(starts))) == (truth is False)
