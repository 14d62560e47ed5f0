"""Turning English phrases into the plain statements that NLI models were trained on."""

import re

# A description that begins with one of these goes on from "This example".
_VERBS = [
    "is",
    "has",
    "was",
    "asks",
    "says",
    "complains",
    "mentions",
    "praises",
    "wants",
    "describes",
    "reports",
    "requests",
    "expresses",
    "contains",
    "discusses",
    "talks",
    "refers",
    "needs",
    "criticises",
    "criticizes",
    "thanks",
    "shows",
    "states",
    "gives",
    "offers",
    "recommends",
    "likes",
    "dislikes",
    "concerns",
    "cannot",
    "does",
    "suggests",
    "threatens",
    "blames",
    "supports",
    "opposes",
    "explains",
    "includes",
]
_AUXILIARIES = "is|are|was|were|does|do|did|has|have|had|can|could|will|would|should|must|might"
_NEGATED = rf"(?P<auxiliary>{_AUXILIARIES})(?: not|n['’]t)|can(?:not|['’]t)|won['’]t"
_SUBJECT = r"(?:(?:the|this|these|that|an?|any) (?:two )?)?\S+(?: (?:of|in|and) (?:this text|\S+))?"
_QUESTION = re.compile(
    rf"(?P<verb>{_AUXILIARIES})(?:n['’]t)? (?P<subject>{_SUBJECT}) (?P<rest>.+)\?", re.IGNORECASE | re.DOTALL
)
_NO_OBJECT = {" no ": " ", " nothing ": " something ", " neither ": " either "}
_OPEN_QUESTION = re.compile(r"(what|which|who|whom|whose|when|where|why|how) .*\?", re.IGNORECASE | re.DOTALL)


def hypothesis_for(name: str, description: str, is_tone: bool = False) -> str:
    """What holds of a text that has this label."""
    name, description = name.replace("_", " "), description.strip().removesuffix(".")
    first = description.partition(" ")[0].lower()
    if first in _VERBS:
        return f"This example {first}{description[len(first) :]}."
    if first in ("the", "this") and description[0].isupper():
        return f"{description}."
    opening = "This text expresses" if is_tone else "This example is"
    return f"{opening} {name}: {description}." if description else f"{opening} {name}."


def is_open_question(sentence: str) -> bool:
    return bool(_OPEN_QUESTION.fullmatch(sentence))


def as_statement(sentence: str) -> str:
    """ "Does this text mention a price?" becomes "This text mentions a price." """
    if asked := re.fullmatch(r"is it true that (.+)\?", sentence, re.IGNORECASE | re.DOTALL):
        sentence = asked[1]
    elif asked := _QUESTION.fullmatch(sentence):
        sentence = f"{asked['subject']} {_with_verb(asked['verb'].lower(), asked['rest'])}"
    sentence = sentence.rstrip(" .?!:")
    return f"{sentence[:1].upper()}{sentence[1:]}."


def without_negation(predicate: str) -> str | None:
    """The opposite of a predicate such as "does not mention a price", or None if its main verb is not negated."""
    if found := re.match(rf"(?:{_NEGATED}) (?!only\b)", predicate):
        auxiliary = found["auxiliary"] or ("can" if found[0].startswith("can") else "will")
        return (
            _with_verb(auxiliary, predicate[found.end() :]).replace(" anything ", " something ").replace(" any ", " ")
        )
    if predicate.startswith("never "):
        return predicate.removeprefix("never ")
    verb, _, rest = predicate.partition(" ")
    for word, opposite in _NO_OBJECT.items():
        if f" {rest}".startswith(word) and not rest.startswith("no longer"):
            return verb + f" {rest}".replace(word, opposite, 1).replace(" nor ", " or ")
    return None


def _with_verb(auxiliary: str, rest: str) -> str:
    """A statement needs no "does": "does mention" is "mentions"."""
    verb, space, rest_of_rest = rest.partition(" ")
    if auxiliary == "do" and verb != "not":
        return rest
    if auxiliary != "does" or verb == "not" or (verb.endswith("ly") and verb not in ("imply", "reply", "apply")):
        return f"{auxiliary} {rest}"
    verb, stop = verb.removesuffix("."), "." * verb.endswith(".")
    ending = "es" if re.search("(s|sh|ch|x|z|o)$", verb) else "s"
    inflected = "has" if verb == "have" else re.sub("(?<![aeiou])y$", "ie", verb) + ending
    return f"{inflected}{stop}{space}{rest_of_rest}"
