"""What an English prompt asks of some documents. A prompt in another language counts as a request."""

import regex

from jupyter_llm.common.terms import Analyzer, stop_terms

_AUXILIARY = r"(?:is|are|was|were|am|do|does|did|can|could|may|must|should|will|would|has|have|had)(?:n['’]t)?"
_ASKS_WHAT = r"(?:what|which|who|whom|whose|when|where|why|how)"
# The stop in "Dr. Lee" or "U.S. law" ends no sentence.
_BETWEEN_SENTENCES = regex.compile(r"(?<=[?!]|\b\p{Ll}{2}\.|\p{Ll}{3}\.|\d\.)\s+(?=\p{Lu})|\s*\n\s*")
_COURTESY = regex.compile(
    r"(?i)^(?:(?:please|so|and|ok|hi|hello),? )*+(?:(?:can|could|would|will|do) you (?:please )?)?+"
    r"(?:(?:tell me|let me know|know|find out|I(?:['’]d| would)? (?:like|want|need) to know) )?"
)
_ASKS_FOR_A_THING = regex.compile(r"(?i)\b(?:tell me|know|find out) $")
_OPEN = regex.compile(rf"(?i)(?:.*, )?(?:\w+ )?{_ASKS_WHAT}\b|(?!{_AUXILIARY} ).*\b{_ASKS_WHAT}\b.*\?")
_YES_OR_NO = regex.compile(rf"(?i)(?:.*, )?(?:{_AUXILIARY}|whether) ")
# No few words of a passage answer these.
_BROAD = regex.compile(
    r"(?i)\b(?:summar|overview|gist|tl;?dr|takeaway|compare|differ(?:s|ences?)?\b|do you think\b"
    r"|(?:main|key) (?:point|idea|topic|theme|finding)|(?:what|how) about\b|about\W*$)"
)
_THE_DOCUMENTS = regex.compile(
    r"(?i)\b(?:th(?:e|is|ese|ose)|my|our|all|each) (?:document|doc|file|text|passage|polic|report|paper|article|note"
    r"|contract|agreement|e?mail|letter|manual|handbook|minutes|slide|deck|pdf)(?:s|y|ies)?\b"
    r"|\b(?:summari[sz]e|explain|translate|outline) (?:this|these|it|them|everything)\b"
)
_TASK_WORDS = (
    "summarize summarise summary overview gist tl dr tldr takeaway outline explain describe list give tell write "
    "translate main key important point idea topic theme finding brief briefly short bullet sentence please say"
)
_MOST_QUESTIONS, _LONGEST_QUESTION = 3, 300


def open_questions(prompt: str) -> list[str]:
    """Its sentences that ask what, who, when and the like, and that a few words can answer."""
    found = []
    for sentence in _BETWEEN_SENTENCES.split(prompt.strip()):
        courtesy, asked = _without_courtesy(sentence)
        if len(asked) > _LONGEST_QUESTION or _BROAD.search(asked) or _YES_OR_NO.match(asked):
            continue
        if _OPEN.match(asked):
            found.append(f"{asked[0].upper()}{asked[1:].rstrip('.?! ')}?")
        elif _ASKS_FOR_A_THING.search(courtesy):
            found.append(f"What is {asked.rstrip('.?! ')}?")
    return found[-_MOST_QUESTIONS:]


def yes_or_no_questions(prompt: str) -> list[str]:
    sentences = (_without_courtesy(each)[1] for each in _BETWEEN_SENTENCES.split(prompt.strip()))
    found = [each for each in sentences if len(each) <= _LONGEST_QUESTION and _YES_OR_NO.match(each) and "?" in each]
    return found[-_MOST_QUESTIONS:]


def is_about_the_documents(prompt: str) -> bool:
    """Any passages will do for a request such as "Summarize the policy"."""
    return bool(_THE_DOCUMENTS.search(prompt)) or not subject_terms(prompt)


def subject_terms(prompt: str) -> set[str]:
    """Its words, without those that speak of the task or of the documents as such."""
    analyzer = Analyzer()
    return set(analyzer.terms(_THE_DOCUMENTS.sub("", prompt))) - stop_terms() - set(analyzer.terms(_TASK_WORDS))


def _without_courtesy(sentence: str) -> tuple[str, str]:
    asked = _COURTESY.sub("", sentence, count=1)
    return sentence.removesuffix(asked), asked
