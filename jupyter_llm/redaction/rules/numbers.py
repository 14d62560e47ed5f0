"""Card, account, id and phone numbers: those that a check or their words prove, and then those that are in doubt."""

import contextlib
from collections.abc import Iterator

import regex

from jupyter_llm.redaction.spans import Span, blanked, spans_of

_FLAGS = regex.VERBOSE | regex.IGNORECASE
# Where a check digit decides, anything but letters may separate the parts.
_ANY_GAP = r"(?:\s{0,80}+(?:[^\s\p{L}\p{N}]\s{0,80}+){0,3})"
_SPACES = r"[ \t]{0,8}+(?:\r?\n[ \t>]{0,40}+){0,2}+"
_GAP = rf"(?:{_SPACES}[./_·•*|~-]{{0,2}}+{_SPACES})"
_CARD_LENGTHS = range(13, 20)
# It starts at a group of four, at a group that a line break has cut, or where a run of groups starts.
_CARD = regex.compile(
    rf"(?<!\d)(?!0)(?=\d{{4}}|\d{{1,3}}\r?\n|(?<!\d\W{{1,3}})\d)(\d{{1,19}}+)(?:{_ANY_GAP}(?<!\d)(\d{{1,18}}+)){{0,18}}"
)
_IBAN = regex.compile(rf"[A-Z]{{2}}{_ANY_GAP}\d\d(?:{_ANY_GAP}([A-Z\d])){{11,30}}", regex.IGNORECASE)


def _after(words: str, number: str) -> regex.Pattern[str]:
    """A number that has no check, so that the words before it must tell."""
    between = r"(?:\W{1,3}(?:numbers?|num|no|nr|id|card|code|is|was|me|us|him|her|on|at|in|with)\b){0,4}"
    return regex.compile(rf"(?<![a-z])(?:{words})(?![a-z]){between}[^\w+(]{{0,12}}\K(?:{number})", _FLAGS)


def _digits(fewest: int, most: int) -> str:
    return rf"\d(?:{_GAP}\d){{{fewest - 1},{most - 1}}}\d*+"


_CODE = rf"""(?=(?:[a-z .-]{{0,6}}\d){{4}}) [a-z]{{0,6}}+[ -]?\d[a-z\d]{{0,30}}+
    (?:{_GAP}[a-z]{{0,4}}\d[a-z\d]{{0,30}}+){{0,8}}"""
_EXTENSION = r"(?:[ ]?(?:x|ext\.?|extension)[ ]?\d{1,6})"
_PHONE_GAP = rf"(?:\)?{_GAP}\(?)"
_BY_WORDS = {
    "card": _after(
        "card|cc|visa|mastercard|amex",
        rf"{_digits(12, 19)}|(?:[x*•]{{4}}[ -]?){{1,3}}\d{{4}}|(?:ending|ends)(?:[ ](?:in|with))?[ ]\K\d{{4}}\b",
    ),
    "account": _after(r"account|acct|a/c|routing|sort[ ]code|iban", rf"{_digits(6, 30)}|(?=[a-z]{{2}}\d\d){_CODE}"),
    "id": _after(
        r"""id|ssn|sin|nino|nhs|mrn|tin|ein|dni|nie|nif|cpf|bsn|pesel|aadhaa?r|pan|passport|licen[cs]e|identity
        |identification|social[ ]security|insurance|tax|medicare|patient|member(?:ship)?|policy|personnummer""",
        rf"(?!(?:19|20)\d\d\b(?!{_GAP}\d)){_CODE}",
    ),
    "phone": _after(
        r"(?:tele|cell)?phone|tel|mobile|mob|cell|fax|call|ring|dial|whatsapp",
        rf"\+?\(?\d(?:{_PHONE_GAP}\d){{5,14}}(?!\d){_EXTENSION}?",
    ),
}
_NATIONAL_ID = regex.compile(
    rf"""
    (?<!\d[.-]?) (?: \d{{3}}\s?-\s?\d\d\s?-\s?\d{{4}}                 # The United States
                   | \d{{3}}\.\d{{3}}\.\d{{3}}-\d\d ) (?![.-]?\d)     # Brazil
    | (?<![a-z\d]) (?: [a-z]{{2}}(?:{_GAP}\d\d){{3}}{_GAP}(?-i:[A-D]|(?<=\d)[a-d])  # The United Kingdom
                     | [a-z]{{5}}\d{{4}}[a-z]                         # India
                     | [a-z]{{6}}\d\d[a-z]\d\d[a-z]\d{{3}}[a-z]       # Italy
                     | (?:\d|[xyz]-?)\d{{7}}-?[a-z] ) (?![a-z\d])     # Spain
    """,
    _FLAGS,
)
_PHONE = regex.compile(
    rf"""
    (?: (?<!\d[ .-]?) (?:\+?1[ .-]?)? (?:\(\d{{3}}\)[ -]?|\d{{3}}[.-]) \d{{3}}[.-]\d{{4}} (?![.-]?\d)
      | \b1-8\d\d-(?-i:[A-Z\d]{{3}}-?[A-Z]{{4}})\b ) {_EXTENSION}?
    """,
    _FLAGS,
)
# Groups of digits with no word between them. A wide gap parts a run only if each side could be a whole number.
_RUN = regex.compile(rf"(?:\(?\+[ ]?\(?|\((?=\d{{1,5}}\)))?\d++(?:{_PHONE_GAP}\d++)*+{_EXTENSION}?", _FLAGS)
_UP_TO_A_WIDE_GAP = regex.compile(
    r"[+(\d](?:\D*+\d){6}.*?(?:$|(?<=\d)(?=(?:\s\s|[\n\t/]| [/-] )(?:\D*+\d){7}))", regex.S
)
_ROUND, _DECIMAL, _YEAR = r"[1-9]\d{0,2}(?:[ .]\d{3}){0,3}[ .]000", r"(?:0|[1-9]\d*+)\.\d++", r"(?:1[89]|20)\d\d"
_QUANTITIES = regex.compile(rf"(?>(?:{_ROUND}|{_DECIMAL}|{_YEAR})(?:[\s-]++|$))++")
_CURRENCY = r"(?:\p{Sc}|\b(?:USD|EUR|GBP|CHF|INR|JPY|dollars|euros|pounds)\b)"
_IN_AN_AMOUNT = regex.compile(rf"(?<={_CURRENCY} ?)\d[\d.]*+(?![ -]\d)|[\d. ]++(?:,\d\d ?)?(?:{_CURRENCY}(?! ?\d)|%)")
_IN_FOURS = regex.compile(r"\d{4}(?:\D+\d{4}){3}")
_DIGIT_WORD = r"(?:(?:zero|oh|one|two|three|four|five|six|seven|eight|nine|double)\b)"
_SPOKEN = regex.compile(rf"\b{_DIGIT_WORD}(?:[\s,-]{{1,3}}{_DIGIT_WORD}){{6,}}+", regex.IGNORECASE)
_MIXED_CODE = regex.compile(r"(?<![a-z\d])(?=[a-z\d]{0,40}[a-z])(?:[a-z]*+\d){6}[a-z\d]*+", regex.IGNORECASE)


def find_numbers(text: str) -> Iterator[Span]:
    """Those whose kind is certain."""
    checked = [*_ibans(text), *_cards(text)]
    yield from checked
    rest = blanked(text, checked)
    for kind, pattern in _BY_WORDS.items():
        yield from spans_of(pattern, rest, kind)
    yield from spans_of(_NATIONAL_ID, text, "id")
    yield from spans_of(_PHONE, text, "phone")


def guess_numbers(text: str, regions: tuple[str, ...]) -> Iterator[Span]:
    """Any long number that is no quantity. It comes once for each kind that it may be, the likelier first."""
    for run in _RUN.finditer(text):
        for found in _UP_TO_A_WIDE_GAP.finditer(text, *run.span()) if len(_digits_of(run[0])) >= 7 else ():
            if not _IN_AN_AMOUNT.match(text, found.start(), found.end() + 12):
                yield from (Span(*found.span(), kind) for kind in _possible_kinds(found[0], regions))
    yield from spans_of(_MIXED_CODE, text, "id")
    yield from (Span(*found.span(), kind) for found in _SPOKEN.finditer(text) for kind in ("phone", "id", "card"))


def national_number(phone: str) -> str:
    """Its digits without the prefix of its country, which the same number may have in one place and not in another."""
    import phonenumbers

    with contextlib.suppress(phonenumbers.NumberParseException):
        parsed = phonenumbers.parse(phone)
        return f"{parsed.national_number}{parsed.extension or ''}"
    return _digits_of(phone).lstrip("0") or phone.lower()


def _is_phone(digits: str, regions: tuple[str, ...]) -> bool:
    import phonenumbers

    for region in regions:
        with contextlib.suppress(phonenumbers.NumberParseException):
            if phonenumbers.is_valid_number(phonenumbers.parse(digits, region)):
                return True
    return False


def _digits_of(text: str) -> str:
    return "".join(filter(str.isdecimal, text))


def _possible_kinds(number: str, regions: tuple[str, ...]) -> list[str]:
    if number.lstrip("(").startswith("+"):
        return ["phone"]
    if number.isdecimal():
        return ["phone", "id"] if _is_phone(number, regions) else ["id"] if len(number) >= 8 else []
    if _QUANTITIES.fullmatch(number):
        return []
    if _IN_FOURS.fullmatch(number):
        return ["id"]
    return ["phone", "id"] if len(_digits_of(number)) <= 11 or number[0] in "0(" else ["id", "phone"]


def _ibans(text: str) -> Iterator[Span]:
    from stdnum import iban

    for found in _IBAN.finditer(text, overlapped=True):
        characters, ends = "".join(filter(str.isalnum, found[0])), found.ends(1)
        # The pattern runs on into the next word, and only the country's own length is valid.
        for length in range(15, len(characters) + 1) if sum(map(str.isdigit, characters[:18])) >= 8 else ():
            if iban.is_valid(characters[:length], check_country=False):
                yield Span(found.start(), ends[length - 5], "account")
                break


def _cards(text: str) -> Iterator[Span]:
    from stdnum import luhn

    # A date or a code may stand next to a card's number, in the same run of groups.
    for found in _CARD.finditer(text, overlapped=True):
        digits, lengths = "", _CARD_LENGTHS
        for start, end in (found.span(1), *found.spans(2)):
            digits += text[start:end]
            if len(digits) >= lengths.stop:
                break
            if len(digits) in lengths and luhn.is_valid(digits):
                yield Span(found.start(), end, "card")
                lengths = range(16 if len(digits) < 15 else 19, 20)
