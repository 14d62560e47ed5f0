"""The words that no part of a query has used. Each may be a condition that would be lost, and so is not let pass."""

from jupyter_llm.errors import did_you_mean
from jupyter_llm.queries.plan import Condition, Declined, Field
from jupyter_llm.queries.reading.names import is_participle
from jupyter_llm.queries.reading.question import ANY, VERBS, Mention, Question, use
from jupyter_llm.queries.reading.ranges import Slot

_FEW_VALUES = 30
_HARMLESS = (
    *VERBS,
    "preposition",
    "to",
    "relative",
    "comma",
    "and",
    "rows",
    "values",
    "which",
    "who",
    "list",
    "how much",
    "exclusive",
    "word",
)
SOMETHING_ELSE = Condition(Field(ANY), "is", (ANY,))


def unknown_words(question: Question) -> tuple[list[Mention], list[Mention]]:
    """Those that must stand for a condition, going by their place, and those that may be a mere noun or verb."""
    needed: list[Mention] = []
    doubtful: list[Mention] = []
    for word in question.unused("word"):
        if needed and question.before(word, "word") is needed[-1] and _is_name(question, word):
            needed[-1].text = question.text[needed[-1].start : word.end]
            use(word)
        else:
            (needed if _is_name(question, word) or _is_condition(question, word) else doubtful).append(word)
    return needed, doubtful


def guessed_slot(question: Question, word: Mention, slots: list[Slot]) -> Slot:
    """A name may stand for any value, as "Dutch" does for "Netherlands". Other words must begin as the value does."""
    taken = {slot.options[0].field.column for slot in slots if len(slot.options) == 1}
    name = question.after(word, "column") or question.before(word, "column", over=["be", "preposition"])
    name = name if name and not name.is_used and not name.is_plural else None
    negation = question.before(word, "not", over=[*VERBS, "preposition"])
    use(name, negation)
    question.guessed.append(word)
    options = [
        Condition(Field(column), "is", (value,), is_negated=negation is not None)
        for column in (name.columns if name else question.shown)
        if column not in taken and column.has_all_values and len(column.values) <= _FEW_VALUES and not column.flag
        for value in column.values
        if (word.text[0].isupper() and word.text.isalpha()) or value.lower()[:2] == word.text.lower()[:2]
    ]
    if not options or word.meaning == "quoted" or any(map(str.isdigit, word.text)):
        raise Declined(lacking(question, [word]))
    return Slot(word, word, [*options, SOMETHING_ELSE])


def check_all_used(question: Question) -> None:
    for mention in question.mentions:
        if not mention.is_used and mention.kind not in _HARMLESS and not _only_carries_condition(question, mention):
            raise Declined(f"No query was found that takes “{mention.text}” into account. Ask for one thing at a time.")


def lacking(question: Question, words: list[Mention]) -> str:
    known = [str(each) for column in question.columns for each in (column.name, *column.values[:_FEW_VALUES])]
    quoted = " or ".join(dict.fromkeys(f"“{each.text}”" for each in words))
    advice = did_you_mean(words[0].text, known, "Use the table's own names and values.", cutoff=0.75)
    return f"No column or value of the table was found for {quoted}. {advice}"


def _is_name(question: Question, word: Mention) -> bool:
    has_plain_case = not question.text.istitle() and not question.text.isupper()
    is_capitalised = word.start > 0 and word.text[0].isupper() and has_plain_case
    return is_capitalised or word.meaning == "quoted" or not (word.text.isalpha() and word.text.isascii())


def _is_condition(question: Question, word: Mention) -> bool:
    """As in "urgent orders", "with a pool" and "have resigned", but not "guests" or "flown by Delta"."""
    place = question.before(word, "preposition", "have", "to", "not", "by")
    if word.is_plural:
        return place is not None and not place.says("of", "for", "among", "across")
    noun = question.after(word, "rows", "word", "unit")
    if noun and (noun.kind != "word" or noun.is_plural):
        return True
    leads_on = question.after(word, "condition", "by", "extreme", "function", over=["preposition", "to"])
    if place and place.says("to") and (earlier := question.before(place, "condition")):
        # A place follows a value, as in "from Oslo to rome", and a verb follows an amount: "over an hour to fix".
        return bool(earlier.meaning.options[0].test == "is")
    if place and not (leads_on and (is_participle(word.text) or word.text.endswith("ing"))):
        return not (place.says("of") and question.after(word, "column", "condition"))
    follows_value = question.before(word, "condition") and not is_participle(word.text)  # As in "the Sales team".
    return not (leads_on or follows_value or question.after(word, "column", "word", *VERBS))


def _only_carries_condition(question: Question, mention: Mention) -> bool:
    """As "customers" does in "the sales to customers in Peru", and "by" in "sold by Ana"."""
    if mention.kind == "by":
        return mention.says("by", "across") and any(
            each.meaning.options[0].field.part is None for each in [question.after(mention, "condition")] if each
        )
    if mention.kind != "column" or mention.columns[0].kind != "text":
        return False
    if mention.is_plural and question.before(mention, "word") in question.guessed:
        return True
    links = ["preposition", "relative", "who", *VERBS]
    beside = question.after(mention, "condition", over=links) or question.before(mention, "condition")
    return beside is not None and (mention.is_plural or beside.meaning.options[0].field.column in mention.columns)
