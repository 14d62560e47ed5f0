"""A claim with `{column}` fields, read as a text and a plain statement about it.

Small models misjudge negation, so "{text} does not mention a price" is judged as its opposite, and turned round.
"""

import re
from dataclasses import dataclass
from functools import cache
from typing import Literal

from jupyter_llm.common.texts import Texts
from jupyter_llm.errors import PromptError
from jupyter_llm.labelling.hypotheses import as_statement, is_open_question, without_negation
from jupyter_llm.labelling.labels import read_labels

TRUE_OR_FALSE = read_labels([True], other=False)
TRUE = 0
"""The position of True among those labels."""

Relation = Literal["entails", "contradicts", "same"]

# In a pattern, a field is its number between two characters that nobody types.
_FIELD = "\0\\d+\1"
# Fields with only punctuation between them, as in "{subject}: {body}", are one text. Quotes around it are dropped.
_TEXT = re.compile(f"[\"'“‘]?({_FIELD}(?:[\\s:;,.|/–—-]*{_FIELD})*)[\"'”’]?")
_SLOT = re.compile("\2(\\d+)\3")
_A, _B = "\x020\x03", "\x021\x03"
# Two things can be the same colour, or from the same maker, without being one thing.
_TRAITS = "colou?r|size|shape|length|height|width|weight|age|price|brand|make|kind|type|sort|category|genre|species|sex"
_BE = "is|are|means?|says?|names?|describes?|denotes?|asks?|refers? to|stands? for|ha(s|ve)(?= the same meaning)"
_THE_SAME = f"the same( (?!({_TRAITS})s?\\b)[\\w-]+){{0,2}}"
_SAME = f"({_BE}) (exactly |really |an? )?({_THE_SAME}|equivalent|identical|duplicates?|paraphrases?|synonyms?)"
_RELATIONS: dict[str, Relation] = {
    f"{_A} (supports|entails|implies|confirms|proves|(says|shows|states|means) that) {_B}\\.": "entails",
    f"{_A} (is (supported|entailed|implied|confirmed) by|follows from) {_B}\\.": "entails",
    f"{_A} (contradicts|refutes|disagrees with) {_B}\\.|{_A} and {_B} (contradict|disagree).*": "contradicts",
    f"{_A} and {_B} ({_SAME}|match)\\.|{_A} (matches|{_SAME} (as|to|of)) {_B}\\.": "same",
}


@dataclass(frozen=True)
class Claim:
    """Made by `read_claim`. A row has a text for each field, and then one for the evidence if there is any."""

    texts: tuple[str, ...]
    """The pattern of each text that the claim speaks of."""
    statement: str
    """It is not negated, and has a slot for each of `texts`."""
    sign: int
    """-1 if the claim is the opposite of `statement`."""
    width: int
    """The number of texts in a row."""
    has_evidence: bool = False
    relation: Relation | None = None
    """If the claim is one of the relations between two texts that NLI models know."""

    @property
    def is_description(self) -> bool:
        """Whether the same thing is said of every row."""
        return len(self.texts) == 1

    @property
    def description(self) -> str:
        return self.text_and_statement(("",) * self.width)[1]

    def text_and_statement(self, row: Texts) -> tuple[str, str]:
        """The statement is about the evidence, or else about the longest text. Any other text stands in it."""
        texts = self._texts_of(row)
        main = len(texts) - 1 if self.has_evidence else max(range(len(texts)), key=lambda at: len(texts[at]))
        pattern = self.statement if self.has_evidence else _about(self.statement, main)
        quoted = [text if self.has_evidence or len(text.split()) < 4 else f'"{text}"' for text in texts]
        statement = _SLOT.sub(lambda slot: quoted[int(slot[1])], pattern)
        return texts[main], statement[:-1] if statement.endswith(("..", "!.", "?.")) else statement

    def nli_pairs(self, row: Texts) -> list[tuple[str, str]]:
        """Premises with their hypotheses. The claim's log-odds are the mean of theirs."""
        if self.relation is None:
            return [self.text_and_statement(row)]
        first, second = self._texts_of(row)
        if self.relation == "entails":
            return [(second, first) if re.search(" (by|from) ", self.statement) else (first, second)]
        return [(first, second), (second, first)]

    def _texts_of(self, row: Texts) -> list[str]:
        return [re.sub(_FIELD, lambda field: row[int(field[0][1:-1])], pattern) for pattern in self.texts]


def marks_for(fields: Texts) -> list[str]:
    """What to fill a claim's template with for `read_claim`. A field that is repeated gets the same mark."""
    return [f"\0{fields.index(field)}\1" for field in fields]


def read_claim(marked: str, width: int, has_evidence: bool = False) -> Claim:
    """`marked` is the claim, filled with `marks_for` its fields."""
    texts = list(dict.fromkeys(found[1] for found in _TEXT.finditer(marked)))
    sentence = _TEXT.sub(lambda found: f"\2{texts.index(found[1])}\3", marked).strip()
    if len(texts) == 1 and not has_evidence:
        sentence = _with_subject(sentence)
    if is_open_question(sentence):
        raise PromptError("A claim is true or false, so it cannot ask what, who or how. Use classify or extract.")
    statement = as_statement(sentence)
    if not has_evidence and not re.search(r"[^\W\d_]", statement):
        raise PromptError(
            'The claim says nothing about its fields. Write one such as "{text} mentions a price", '
            "or name the column to check it against with evidence=."
        )
    subject = re.match("(\2\\d+\3( and \2\\d+\3)?|(This|The) (text|row|review|message|comment)) ", statement)
    opposite = subject and not (has_evidence and texts) and without_negation(statement[subject.end() :])
    statement = f"{subject[0]}{opposite}" if subject and opposite else statement
    if has_evidence:
        return Claim((*texts, f"\0{width - 1}\1"), statement, -1 if opposite else 1, width, True)
    relations = (name for form, name in _RELATIONS.items() if len(texts) == 2 and re.fullmatch(form, statement))
    return Claim(tuple(texts), statement, -1 if opposite else 1, width, relation=next(relations, None))


def _with_subject(sentence: str) -> str:
    """A text that only stands beside its claim, as in "Review: {text}\\nIs it rude?", is no part of the sentence."""
    for beside in (f"^([\\w ]+:\\s*)?{_A}\\s*([\\n:.|–—]|- )\\s*", f"(\\n+[\\w ]+:|(?<=[.?!])|[\\n:])\\s*{_A}\\W*$"):
        if (rest := re.sub(beside, "", sentence).strip()) != sentence and rest:
            sentence = re.sub(
                r"(?i)^((?:is|does|was) )?(?:it|this(?! text)(?= (?:is|an?|about)\b))\b", f"\\1{_A}", rest
            )
            break
    return re.sub(f"(?i)^((?:is|does|was) )?(?:the|this) \\w+ {_A}", f"\\1{_A}", sentence)


@cache
def _about(statement: str, main: int) -> str:
    statement = statement.replace(f"\2{main}\3", "this text")
    return statement[0].upper() + statement[1:]
