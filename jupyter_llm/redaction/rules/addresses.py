"""Street addresses and postcodes. A street or a flat marks an address, which then takes in the names around it."""

from collections.abc import Iterable, Iterator

import regex

from jupyter_llm.redaction.spans import Span, spans_of, without_overlaps

_STREET = """street|st|str|road|rd|avenue|ave|av|boulevard|blvd|lane|ln|crescent|terrace|parkway|pkwy|highway|hwy
    |turnpike|mews|plaza|alley|straße|strasse|marg|nagar"""
# These are also ordinary words, so they need a house number, and a name with a capital.
_WEAK_STREET = """drive|dr|way|court|ct|place|pl|square|sq|close|circle|gardens?|grove|hill|park|row|walk|trail|loop
    |green|view|rise|quay|wharf|heights|crossing|ridge|parade|broadway"""
_BEFORE_THE_NAME = r"""rue|chemin|allée|impasse|quai|viale|vicolo|piazza|piazzale|corso|strada|calle|carrer
    |carrera|paseo|avenida|avda\.?|av\.|rua|praça|travessa|estrada|ul\.|ulica|aleja|náměstí|trg|jalan
    |улица|ул\.|οδός|λεωφόρος"""
_AFTER_THE_NAME = r"""straße|strasse|str\.?|weg|gasse|platz|allee|damm|ufer|straat|laan|gracht|plein|kade|gatan?
    |vägen|väg|gade|vej|veien|vegen|vei|katu|tie|kuja|vegur|braut|stræti|utca|útja|cesta|ulice|sokak|caddesi"""
_NUMBER = r"(?:(?<![\w.,:$€£-])\#?\d{1,6}(?:[a-z]|[/-]\d{1,5}[a-z]?)?(?![\w%]|[.,:]\d))"
_SPACE = r"(?:[ \t]{1,4}+(?:\r?\n[ \t>]{0,20}+)?|\r?\n[ \t>]{0,20}+)"
_FUNCTION_WORD = r"""(?:i|a|an|the|and|or|but|to|of|in|on|at|for|from|by|with|is|are|was|it|we|you|he|she|they|my
    |our|your|this|that|if|please|thanks|thank|up|down|across|along|per
    |minutes?|hours?|miles?|years?|days?)\b(?!\.\w)"""
_WORD = rf"""(?:(?!{_FUNCTION_WORD}) \p{{L}}[\p{{L}}\p{{M}}'-]{{0,40}}+ (?:(?<=\b\p{{L}}{{1,3}})\.(?=[ ]?\w))?
    | \d{{1,3}}(?:st|nd|rd|th)\b)"""
_NAME = rf"(?:(?-i:(?=\p{{Lu}}|\d{{1,3}}[a-z]{{2}})){_WORD})"
_PARTICLE = r"(?:(?:de[lsr]?|della|dei|d[aiou]s?|l[ae]s?|los|van|von|den|am|na|upon|sur)[ ]|[dl]')"
_NAMES = rf"(?:{_PARTICLE}{{0,2}}{_NAME}(?:{_SPACE}{_PARTICLE}{{0,2}}{_NAME}){{0,3}})"
_FLAT = (
    r"(?:\b(?:apt|apartment|suite|ste|flat|unit|floor|room|building|box)\b\.?[ ]?\#?(?:\d{1,6}[a-z]?|[a-z]\d{0,4})\b)"
)
_INTRODUCTION = r"""\b(?:address(?:es)?(?:[ ](?:is|to|of))?
    |(?:lives?|lived|living|resides?|located|stay(?:ing)?)[ ](?:at|on|in)
    |(?:send|sent|ship|shipped|deliver|delivered|mail|return|moved?|come)(?:[ ]\w{1,12}){0,3}[ ]to
    |(?:is|me|you|us|off)[ ]at)"""
_FLAGS = regex.VERBOSE | regex.IGNORECASE
_MARKS = [
    regex.compile(pattern, _FLAGS)
    for pattern in (
        rf"{_NUMBER},?(?:{_SPACE}{_WORD}){{1,4}}?{_SPACE}(?:{_STREET})\b",
        rf"{_NUMBER},?(?:{_SPACE}{_NAME}){{1,4}}?{_SPACE}(?:{_WEAK_STREET})\b",
        rf"{_NUMBER}(?:{_SPACE}{_WORD}){{1,2}}?{_SPACE}(?:drive|way|court|place|square|close|gardens|grove)(?=,|\.?$)",
        rf"\b(?:{_NAME}[ ]){{1,3}}(?:{_STREET})\b(?!\.?[ ](?<=st\.?[ ])(?-i:\p{{Lu}}\p{{Ll}}))",
        rf"\b(?:{_BEFORE_THE_NAME}){_SPACE}{_PARTICLE}{{0,2}}{_WORD}(?:(?:[ ]{_WORD}){{0,3}},?[ ]{_NUMBER})?",
        rf"\b(?:via|plaza|avenue|av|boulevard|place){_SPACE}{_NAMES},?[ ]{_NUMBER}",
        rf"{_NUMBER},?[ ](?:via|plaza|avenue|av|boulevard|place){_SPACE}{_NAMES}",
        rf"\b(?:{_NAME}[ ]){{0,2}}\p{{L}}[\p{{L}}-]{{2,40}}+(?<={_AFTER_THE_NAME})\.?{_SPACE}{_NUMBER}",
        rf"\b{_NAMES}[ ](?:{_AFTER_THE_NAME}|u\.|út|tér){_SPACE}{_NUMBER}",
        r"\b(?:p\.?[ ]?o\.?[ ]?box|post(?:[ ]office[ ])?box|postfach|postbus|psc)[ ]?\d{1,6}\b",
        r"\b(?:(?:us(?:s|ns|nv|cgc)[ ]\w{1,30}\s{1,3})?[adf]po[ ]a[aep][ ]\d{5})",
        rf"(?=apt|apartment|suite|flat|unit[ ]\d+,?[ ]box){_FLAT}(?<=\d[a-z]?)",
        rf"{_NUMBER}[ ]{_NAMES}[ ]{_NUMBER}(?=,?\s{{1,3}}{_NAME}|\s{{0,3}}$)",
        rf"{_INTRODUCTION}[\s:]{{1,6}}\K(?:{_NUMBER}[ ]){{1,2}}{_NAMES}",
        rf"{_INTRODUCTION}[\s:]{{1,6}}\K{_NAMES}[ ]{_NUMBER}",
    )
]
_US_STATE = """A[KLRZ]|C[AOT]|D[CE]|FL|GA|HI|I[ADLN]|K[SY]|LA|M[ADEINOST]|N[CDEHJMVY]|O[HKR]|P[AR]|RI|S[CD]|T[NX]
    |UT|V[AT]|W[AIVY]"""
_LETTERED_POSTCODE = r"""(?<![a-z\d])
    (?:[a-z]{1,2}\d[a-z\d]?[\s-]{0,3}\d(?!st|nd|rd|th|[ap]m|[gmt]b)[abd-hjlnp-uw-z]{2}
    |[a-z]\d[a-z][\s-]{0,3}\d[a-z]\d|(?-i:[A-Z]\d\d[ ][A-Z][A-Z\d]{3}(?<=\d.{0,2})))(?![a-z\d])"""
_POSTCODE = regex.compile(
    rf"""
    {_LETTERED_POSTCODE}
    | (?<![\d-]) (?:\d{{5}}-\d{{3,4}}|\d{{4}}-\d{{3}}|\d\d-\d{{3}}(?=[ ]{_NAME})) (?![\d-])
    | (?-i:\b(?:{_US_STATE})),?\s{{1,3}} \K \d{{5}}\b
    | (?-i:\b(?:NSW|VIC|QLD|TAS|ACT|NT|SA|WA)),?\s{{1,3}} \K \d{{4}}\b
    | (?<![\w.,$€£\#-]) (?:\d{{5}}|\d{{4}}[ ]?(?-i:[A-Z]{{2}})) (?=[ ](?-i:\p{{Lu}}\p{{Ll}}))
    | \b(?:zip|post(?:al)?(?=[ -]?code)|pin(?=[ ]?code)|plz|cep|eircode)(?:[ -]?code)?(?:[ ]is)?\W{{1,4}}
      \K [a-z]{{0,2}}\d[a-z\d]{{1,7}} (?:[\s-]{{1,3}}(?:\d[a-z\d]{{1,3}}|(?!{_FUNCTION_WORD})[a-z]{{2}})\b)?
    """,
    _FLAGS,
)
_DIGITS_OF_A_POSTCODE = r"(?<![\w.,-])(?!(?:19|20)\d\d\b)(?:\d{4,6}|\d{3}[ ]\d{2,3})(?![\w%]|[.,]\d)"
_POSTCODE_AFTER = regex.compile(rf"[\s,-]{{1,4}}\K{_DIGITS_OF_A_POSTCODE}")
_POSTCODE_BEFORE = regex.compile(rf"(?<=({_DIGITS_OF_A_POSTCODE})\s{{1,3}})")

_PART = rf"(?:{_FLAT}|{_LETTERED_POSTCODE}|{_NUMBER}|\(?{_PARTICLE}{{0,2}}{_NAME}\)?(?!:))"
_COMMA_OR_SPACE = rf"(?:{_SPACE}?,{_SPACE}?|{_SPACE})"
# A full stop ends an address, unless a flat follows it, or it ends a short form and a comma follows.
_REST = regex.compile(
    rf"""
    (?: (?:\.(?=,|\s{{1,3}}{_FLAT}|(?<=\d\.|\b(?:st|rd|ave|str)\.)\r?\n))? {_COMMA_OR_SPACE}
        (?:{_PART} | {_WORD}(?=[ ]\d{{4,6}}\b|{_SPACE}{_FLAT})) ){{0,14}}
    """,
    _FLAGS,
)
_START = regex.compile(rf"(?r)(?:{_NUMBER},?[ ]){{0,2}}(?:\b{_NAMES}[ ]{_NUMBER}\.?{_COMMA_OR_SPACE})?", _FLAGS)


def find_addresses(text: str) -> Iterator[Span]:
    for start, end, kind in without_overlaps(span for mark in _MARKS for span in spans_of(mark, text, "address")):
        before, after = _START.match(text, 0, start), _REST.match(text, end)
        yield Span(before.start() if before else start, after.end() if after else end, kind)


def find_postcodes(text: str, places: Iterable[Span]) -> Iterator[Span]:
    """Most countries' postcodes are plain numbers, which only the place next to them shows for what they are."""
    yield from spans_of(_POSTCODE, text, "postcode")
    for place in places:
        if found := _POSTCODE_AFTER.match(text, place.end):
            yield Span(*found.span(), "postcode")
        if found := _POSTCODE_BEFORE.match(text, place.start):
            yield Span(*found.span(1), "postcode")
