"""`redact`, and the token classifier under it."""

import re

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import jupyter_llm
import jupyter_llm.frames
from jupyter_llm import LLMError, LLMWarning
from jupyter_llm.redaction.identifiers import Span
from jupyter_llm.redaction.masking import masked, with_repeats, without_overlaps
from jupyter_llm.runtime.embedding import encode
from jupyter_llm.settings.declared import EmbedOptions
from support.frames import column

NUMBERS = ["email", "phone", "card", "account"]


@pytest.fixture(scope="module")
def tagger():
    with jupyter_llm.load("bert-ner") as model:
        yield model


def redacted(text, *arguments, **keywords):
    return pd.DataFrame({"text": [text]}, dtype=object).llm.redact("text", *arguments, **keywords).redacted[0]


def test_our_conversion_gives_the_logits_of_transformers(tagger):
    import torch
    import transformers

    folder, text = jupyter_llm.download("bert-ner"), "Zoë Okonkwo-Lund flew from São Paulo to 東京 for Acme."
    ids = transformers.AutoTokenizer.from_pretrained(folder)(text, return_tensors="pt")
    with torch.no_grad():
        expected = transformers.AutoModelForTokenClassification.from_pretrained(folder)(**ids).logits[0]
    (found,) = encode(tagger._runner, [text], EmbedOptions(pooling="none", normalize=False)).vectors
    np.testing.assert_allclose(found, expected, atol=0.001)


def test_names_get_placeholders_and_all_else_stays(tagger, frame):
    text = (
        " 🦩 Maria Lopez of Siemens met John Baker in Lisbon.\r\n\tMaria Lopez [SEP] wrote  from m.lopez@example.org. "
    )
    result = frame({"text": [text]}).llm.redact("text", model=tagger)
    assert column(result, "redacted") == [
        " 🦩 [PERSON_1] of [ORGANISATION_1] met [PERSON_2] in [PLACE_1].\r\n\t[PERSON_1] [SEP] wrote  from [EMAIL_1]. "
    ]
    assert column(result, "redacted_spans")[0][0] == {"start": 3, "end": 14, "kind": "person"}
    assert redacted("John Baker is in Lisbon.", ["place"], model=tagger) == "John Baker is in [PLACE_1]."


def test_a_text_far_past_the_models_limit_is_read_to_its_end(tagger):
    names = ["John Baker", "Maria Lopez", "Peter Olsen", "Anna Novak", "David Chen", "Sarah Klein"]
    text = "".join(
        "Then nothing happened for a while. " * (15 + n) + f"We met {name}. " for n, name in enumerate(names)
    )
    assert re.findall(r"We met (.*?)\. ", redacted(text, model=tagger)) == [f"[PERSON_{n}]" for n in range(1, 7)]


def test_a_script_that_the_tagger_lacks_is_an_error_and_a_tagger_does_no_other_work(tagger, embedder):
    with pytest.warns(LLMWarning, match="names may be left"):
        assert pd.isna(redacted("สมชายอาศัยอยู่ในกรุงเทพ", model=tagger))
    for wrong in (lambda: tagger.embed("Hi"), lambda: tagger.generate("Hi"), lambda: redacted("Hi", model=embedder)):
        with pytest.raises(LLMError, match=r"finds (no )?names|is a tagger"):
            wrong()


@pytest.mark.quick
@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("Mail <a.o'neil+x@mail.example.co.uk>, or bob@corp.local.", "Mail <[EMAIL_1]>, or [EMAIL_2]."),
        ("Call (202) 555-0143, +44 20 7946 0958 or 202.555.0143", "Call [PHONE_1], [PHONE_2] or [PHONE_1]"),
        ("Call 0301234567 or 555-123-4567.", "Call [PHONE_1] or [PHONE_2]."),
        ("Card 4111 1111 1111 1111 12/27, or 378282246310005.", "Card [CARD_1] 12/27, or [CARD_2]."),
        ("On 12 4111-1111-1111-1111", "On 12 [CARD_1]"),
        ("Pay DE89 3704 0044 0532 0130 00 now, or gb82west12345698765432", "Pay [ACCOUNT_1] now, or [ACCOUNT_2]"),
        ("My account number is 12345678.", "My account number is [ACCOUNT_1]."),
        ("[EMAIL_1] is a@example.org", "[EMAIL_1] is [EMAIL_2]"),
        ("Order 4111 1111 1111 1112 of 2023-02-28 cost 1,250,000.00 @ 5%", None),
    ],
)
def test_numbers_and_addresses_need_no_model(text, expected):
    assert redacted(text, NUMBERS) == (expected or text)


@pytest.mark.quick
@pytest.mark.parametrize("arguments", [{"kinds": ["persons"]}, {"kinds": []}, {"regions": "XX"}, {"temperature": 0}])
def test_a_wrong_argument_is_named(arguments):
    with pytest.raises(LLMError, match=next(iter(arguments))):
        redacted("Hi", **{"kinds": NUMBERS} | arguments)


@pytest.mark.quick
def test_a_name_that_is_found_once_is_hidden_wherever_it_stands_whole():
    text = "Al met Alice, and Al's dog."
    assert masked(text, without_overlaps(with_repeats(text, [Span(0, 2, "person")]))) == (
        "[PERSON_1] met Alice, and [PERSON_1]'s dog."
    )


@pytest.mark.quick
@given(st.text("ab é\n", min_size=20, max_size=20), st.lists(st.tuples(st.integers(0, 15), st.integers(1, 5))))
def test_exactly_the_characters_outside_the_spans_are_left(text, places):
    spans = [Span(start, start + length, "person") for start, length in places]
    left = "".join(each for at, each in enumerate(text) if not any(span.start <= at < span.end for span in spans))
    assert re.sub(r"\[PERSON_\d+\]", "", masked(text, without_overlaps(spans))) == left
