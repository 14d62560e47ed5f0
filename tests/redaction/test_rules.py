"""The kinds that need no model: each is hidden whatever separates its parts, and whatever stands next to it."""

import itertools
import re

import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from stdnum import luhn

import jupyter_llm.frames  # noqa: F401
from jupyter_llm.redaction.finding import KINDS
from jupyter_llm.redaction.normalising import Normalised
from jupyter_llm.redaction.spans import Span

RULED = list(KINDS[3:])
NUMBERS = ["email", "phone", "card", "account"]


def redacted(texts, kinds=RULED):
    return list(pd.DataFrame({"text": texts}, dtype=object).llm.redact("text", kinds).redacted)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("Mail <a.o'neil+x@mail.example.co.uk>, or bob@corp.local.", "Mail <[EMAIL_1]>, or [EMAIL_2]."),
        ("Call (202) 555-0143, +44 20 7946 0958 or 202.555.0143", "Call [PHONE_1], [PHONE_2] or [PHONE_1]"),
        ("Call 0301234567 or 555-123-4567.", "Call [PHONE_1] or [PHONE_2]."),
        ("+1 202 555 0143 is 2025550143", "[PHONE_1] is [PHONE_1]"),
        ("020 7946 0958\n020 7946 0959", "[PHONE_1]\n[PHONE_2]"),
        ("Card 4111 1111 1111 1111 12/27, or 378282246310005.", "Card [CARD_1] 12/27, or [CARD_2]."),
        ("On 12 4111-1111-1111-1111", "On 12 [CARD_1]"),
        ("Pay DE89 3704 0044 0532 0130 00 now, or gb82west12345698765432", "Pay [ACCOUNT_1] now, or [ACCOUNT_2]"),
        ("My account number is 12345678.", "My account number is [ACCOUNT_1]."),
        ("[EMAIL_1] is a@example.org", "[EMAIL_1] is [EMAIL_2]"),
        ("请写信给bob@example.com谢谢", "请写信给[EMAIL_1]谢谢"),
        ("Ask bob@example.com. It is urgent, no doubt.", "Ask [EMAIL_1]. It is urgent, no doubt."),
        ("Order 4111 1111 1111 1112 of 2023-02-28 cost 1,250,000.00 @ 5%", None),
    ],
)
def test_numbers_and_addresses_need_no_model(text, expected):
    assert redacted([text], NUMBERS) == [expected or text]


DETAILS = {
    "email": [
        *("john..doe@example.com", "bob@mail_gw.acme.com", "maria%40example.org", "maria&#64;example.org"),
        *("root@localhost", "bob@192.0.2.7", '"bob smith"@example.com', "bob@example,com", "bob @ example.com"),
        *(
            "bob [at] example [dot] com",
            "bob at example dot com",
            "bob(at)example.com",
            "ｂｏｂ＠ｅｘａｍｐｌｅ．ｃｏｍ",
        ),
        *("bob@\nexample.com", "bob@example.\ncom", "bob@exam\nple.com", "bob.\nsmith@example.com", "zoë@müller.de"),
        *("bo\u200bb@exam\u00adple.com", "b" * 300 + "@example.com", "иван@пример.рф"),
    ],
    "phone": ["+41 (0)96 471 07 95", "06.12.34.56.78", "(99) 645-791", "345-899-3560x4587", "٠٢٠ ٧٩٤٦ ٠٩٥٨"],
    "date": [
        *("4 March 1985", "March 4th, 1985", "04/03/1985", "1985-03-04", "4.3.85", "04-MAR-85", "04MAR1985", "Sept. 4"),
        *("fourth of March 1985", "March 1985", "4. März 1985", "4 de marzo de 1985", "1985-03-04T12:30:00Z"),
        *("4 March\n1985", "04 / 03 / 1985", "1985–03–04", "1985年3月4日", "04 03 1985"),
    ],
    "address": [
        *("221B Baker Street", "12 main st", "1600 PENNSYLVANIA AVENUE", "350 5th Ave, Suite 12", "12 Elm\nRoad"),
        *("Flat 3, 7 Rose Hill, Leeds LS1 4AB", "Hauptstraße 5, 10115 Berlin", "Berliner Str. 12a", "P.O. Box 123"),
        *("12 rue de la Paix", "Calle Mayor 5", "Via Roma 12", "Kerkstraat 12", "742 Evergreen Terrace, Springfield"),
        *("9 Oak  Drive", "12 May Street", "1 Infinite Loop, Cupertino, CA 95014"),
    ],
    "postcode": ["SW1A 2AA", "sw1a2aa", "SW1A\n2AA", "K1A 0B1", "20500-0003", "D02 X285"],
    "url": [
        *("https://example.com/a?b=c&d=%20e#f", "www.example.org", "example.com/maria-lopez", "HTTP://EXAMPLE.ORG"),
        *("maria.example.de", "https://example.com/people/\nmaria-lopez", "ftp://maria:pw@example.org/file"),
    ],
    "handle": ["@maria_lopez", "@maria.lopez99", "u/maria_l", "@maria@example.social", "＠maria"],
    "ip": ["192.0.2.7", "192.0.\n2.7", "192[.]0[.]2[.]7", "2001:db8::8a2e:370:7334", "fe80::1", "00:1A:2B:3C:4D:5E"],
    "id": ["078-05-1120", "078 05 1120", "QQ 12 34 56 C", "12345678Z", "ABCDE1234F", "123.456.789-09", "X1234567"],
}


@pytest.mark.parametrize("kind", DETAILS)
@pytest.mark.parametrize("around", ["{}", "see {} for more", "({})", "so: {}.", "x\n{}\ny", "'{}', and", "**{}**"])
def test_a_detail_is_hidden_whole(kind, around):
    found = redacted([around.format(detail) for detail in DETAILS[kind]], [kind])
    left = dict(zip(DETAILS[kind], found, strict=True))
    words = re.findall(r"\w+", around.format(f"{kind.upper()}_1"))
    assert {detail: text for detail, text in left.items() if re.findall(r"\w+", text) != words} == {}


@pytest.mark.parametrize(
    ("kind", "parts"),
    [
        ("card", "4111 1111 1111 1111"),
        ("card", "3782 822463 10005"),
        ("account", "DE89 3704 0044 0532 0130 00"),
        ("account", "GB82 WEST 1234 5698 7654 32"),
        ("phone", "+44 20 7946 0958"),
        ("phone", "202 555 0143"),
        ("id", "078 05 1120"),
        ("id", "2345 6789 0123"),
    ],
)
@pytest.mark.parametrize("is_alone", [True, False])
def test_nothing_between_or_beside_its_parts_saves_a_number(kind, parts, is_alone):
    spaces = ["", " ", "  ", "\n", "\r\n", "\n\n", "\n> ", "\t", "\xa0", "\u2009", "\u200b"]
    gaps = [*spaces, "-\n", "\n-", "–", " — ", "‑", "--", ".", "/", "_", "*", " | "]
    arounds = ["{}", "no{}ok", "#{}.", "ref_{}_x", "号{}号", "7 {}", "{} 12/27", "2023-02-28 {}", "{} $5", "{} EUR 5"]
    texts = [around.format(gap.join(parts.split())) for gap, around in itertools.product(gaps, arounds)]
    found = redacted(texts, [kind] if is_alone else RULED)
    rests = {text: re.sub(r"\[\w+\]|2023-02-28|12/27", "", each) for text, each in zip(texts, found, strict=True)}
    assert {text: rest for text, rest in rests.items() if re.search(r"\d\d|WEST|DE|GB", rest)} == {}


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("DOB: 850304, born in 1985", "DOB: [DATE_1], born in [DATE_2]"),
        ("My zip code is 02134, ZIP: 7412 SL", "My zip code is [POSTCODE_1], ZIP: [POSTCODE_2]"),
        ("Boston, MA 02134 or 10115 Berlin", "Boston, MA [POSTCODE_1] or [POSTCODE_2] Berlin"),
        ("passport no. K12345, patient ID: 4471", "passport no. [ID_1], patient ID: [ID_2]"),
        ("Sydney NSW 2000, on 12/03", "Sydney NSW [POSTCODE_1], on [DATE_1]"),
        ("It is five five five, oh one four three.", "It is [PHONE_1]."),
        ("username: mlopez", "username: [HANDLE_1]"),
        ("the card ending in 4242", "the card ending in [CARD_1]"),
        ("A mistyped 4111 1111 1111 1112 is in doubt", "A mistyped [ID_1] is in doubt"),
        ("I live at 12 Main Street. It is small.", "I live at [ADDRESS_1]. It is small."),
        ("IP192.0.2.7:8080", "IP[IP_1]:8080"),
        ("1.11.1.1 is not 11.1.1.1", "[IP_1] is not [IP_2]"),
    ],
)
def test_the_words_around_a_detail_tell_its_kind(text, expected):
    assert redacted([text]) == [expected]


def test_ordinary_numbers_and_words_stay():
    texts = [
        "It cost $1,250,000.00, or 12500000 EUR, or 1 000 000 in all; up 3.5% to 12.75.",
        "Take 2.5 mg 3 times a day for 10 days, at 10:30 or @5pm. Version 3.11.2 is in notes.txt.",
        "We waited 45 minutes on the street, 2 hours on the road, and it is a 5 minute drive.",
        "Order 5521 has 2000 parts, e.g. x[1::2]. Pi is 3.14159265. It may be so.",
        "THE FOOD WAS 2 HOURS LATE AND THE PLACE WAS COLD",
    ]
    assert redacted(texts) == texts


@settings(max_examples=50, derandomize=True, deadline=None)
@given(st.text("0123456789", min_size=14, max_size=14), st.integers(1, 15), st.sampled_from(["\n", "\r\n  ", " "]))
def test_any_card_is_hidden_wherever_its_line_breaks(digits, at, gap):
    number = f"4{digits}{luhn.calc_check_digit(f'4{digits}')}"
    assert redacted([f"Use {number[:at]}{gap}{number[at:]} now"], ["card"]) == ["Use [CARD_1] now"]


@settings(max_examples=200, derandomize=True)
@given(
    st.lists(st.sampled_from(["a", " ", "\u200b", "%40", "&amp;", "ﬁ", "e\u0301", "７", "–", "%C3%A9", "\ud800"])),
    st.data(),
)
def test_a_span_of_the_plain_copy_leads_back_to_its_own_characters(pieces, data):
    at = data.draw(st.integers(0, len(pieces)))
    before, after = "".join(pieces[:at]), "".join(pieces[at:])
    plain = Normalised(f"{before}X\u00adY{after}")
    start = plain.text.index("XY")
    assert plain.in_original(Span(start, start + 2, "id")) == (len(before), len(before) + 3, "id")


@pytest.mark.parametrize("piece", ["1", ".", "a", "a.", "a@", " ", "-"])
def test_a_long_run_is_read_to_its_end(piece):
    """A rule that took quadratic time would not end on these."""
    (found,) = redacted([f"{piece * (50_000 // len(piece))} and so to bob@example.org"])
    assert re.search(r" and so to \[EMAIL_\d+\]$", found)
