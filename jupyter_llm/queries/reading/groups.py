"""What a question is asked of: the subject of "which", and the groups of "by"."""

from jupyter_llm.queries.plan import Declined, Field
from jupyter_llm.queries.reading.lexicon import UNITS
from jupyter_llm.queries.reading.names import holds_classes, is_participle, singular
from jupyter_llm.queries.reading.question import NOUNS, VERBS, Mention, Question, use

Groups = list[list[Field]]
"""The options for each column to group by."""


def subject_of(question: Question, has_limit: bool) -> Mention | None:
    """The noun that is asked for: "city" in "which city", "the top 3 cities" and "the city with the most"."""
    extreme = question.first("extreme")
    ranked = extreme and _after_extreme(question, extreme, has_limit)
    if ranked and ranked.kind == "rows":  # In "which city is the oldest employee in", the city is only shown.
        return ranked
    for which in question.unused("which"):
        if noun := question.after(which, *NOUNS, over=["number", "condition", "values", "distinct", "preposition"]):
            noun = question.head(noun)
            if not noun.is_quantity or (extreme and question.after(noun, *VERBS)):
                return noun
    links = [*VERBS, "relative", "which", "who", "preposition", "condition"]
    for noun in question.unused(*NOUNS):
        is_free = not noun.is_quantity and not question.before(
            noun, "by", "function", "who", over=["preposition", *NOUNS]
        )
        is_sorted = question.before(noun, "sort") and question.after(noun, "by", over=links)
        if (
            not ranked
            and is_free
            and not is_participle(noun.text)
            and (is_sorted or question.after(noun, "extreme", "sort", over=links))
        ):
            return noun
    return ranked


def _after_extreme(question: Question, extreme: Mention, has_limit: bool) -> Mention | None:
    """The noun in "the oldest employee" and "the highest paid employee", but not in "the most orders"."""
    scale, has_argument = extreme.meaning.of, False
    for mention in question.mentions[question.mentions.index(extreme) + 1 :]:
        if mention.kind in NOUNS and question.head(mention) is mention:
            if mention.is_quantity or any(each.kind == "date" for each in mention.columns if mention.kind == "column"):
                has_argument = True
            elif scale == "amount" and not has_limit and not has_argument:
                return None
            elif mention.kind != "word" or has_limit or scale not in ("", "merit", "amount") or has_argument:
                is_verb = mention.kind == "word" and (is_participle(mention.text) or question.after(mention, "word"))
                if not is_verb:
                    return mention
            else:
                return None
        elif mention.kind not in (*NOUNS, "number", "condition", "extreme"):
            break
    return None


def groups_in(question: Question, subject: Mention | None, is_ranking: bool) -> Groups:
    """With `is_ranking`, as in "the top 3 cities by sales", a "by" may name the figure."""
    groups = [fields_of(question, cue) for cue in question.unused("periodic")]
    for cue in question.unused("by") or question.unused("breakdown"):
        noun = _noun_after(question, cue, is_ranking)
        while noun and not noun.is_used:
            if is_ranking and subject and cue.says("by") and (noun.is_quantity or noun.kind in ("word", "rows")):
                break
            use(cue, *question.unused("breakdown"))
            if noun is subject or _names_rows(question, noun):
                noun.is_used = noun is not subject
                break
            _check_is_no_ratio(cue, noun)
            groups.append(fields_of(question, noun))
            joiner = question.after(noun, "and", "comma")
            noun = joiner and question.after(joiner, "column", "unit", "word", over=["and"])
            noun = None if noun and noun.is_quantity and joiner and joiner.kind == "comma" else noun
    if versus := question.unused("versus"):
        slots = [each.meaning for each in question.mentions if each.kind == "condition"]
        for options in [
            each.options for each in slots if each.options[0].test == "is" and len(each.options[0].values) > 1
        ][:1]:
            groups += [[options[0].field]] if [options[0].field] not in groups else []
        use(*(versus if groups else ()))
    return groups


def fields_of(question: Question, noun: Mention) -> list[Field]:
    use(noun)
    if noun.kind in ("unit", "periodic"):
        named = [each for each in question.columns if str(each.name).lower() == noun.meaning]
        dates = named or question.dates(noun, takes_years=noun.meaning == "year")
        return [Field(each, noun.meaning if each.kind == "date" else None) for each in dates]
    if noun.kind != "column":
        return list(
            map(Field, question.guess(noun, [each for each in question.columns if each.kind == "text" or each.flag]))
        )
    if any(each.kind == "other" for each in noun.columns):
        raise Declined(f"{noun.columns[0].name} is not one column of numbers, texts, booleans or dates.")
    texts = [each for each in noun.columns if each.kind == "text"]
    return [Field(each, "day" if each.kind == "date" else None) for each in texts or noun.columns]


def _noun_after(question: Question, cue: Mention, is_ranking: bool) -> Mention | None:
    noun = question.after(cue, *NOUNS, over=["preposition", "values", "distinct"])
    if noun is None and cue.kind == "breakdown":
        return question.before(cue, "column")
    count = question.after(cue, "function")
    if count and not is_ranking and (noun := question.after(count, "column")):  # As in "by number of rooms".
        use(count)
    if noun is None and not is_ranking:
        return question.after(cue, "values")
    return noun and (noun if noun.kind == "column" else question.head(noun))


def _names_rows(question: Question, noun: Mention) -> bool:
    """As in "the mean bill per guest", if the question speaks of "guests" too."""
    plurals = [singular(each.text.lower()) for each in question.mentions if each.is_plural and each is not noun]
    return noun.kind == "rows" or (noun.kind == "word" and noun.text.lower() in plurals)


def _check_is_no_ratio(cue: Mention, noun: Mention) -> None:
    is_amount = noun.is_quantity and not all(map(holds_classes, noun.columns))
    is_unit = noun.kind == "word" and (
        noun.says("square", "capita") or any(noun.text.lower() in each for each in UNITS)
    )
    if cue.says("per") and (is_amount or is_unit or noun.says("unit")):
        raise Declined(f"A query does no arithmetic between columns (“per {noun.text}”). Add that column first.")
