import pytest
from hypothesis import given
from hypothesis import strategies as st

from jupyter_llm.runtime.support import supporting_spans, unsupported

SOURCE = "Maria Müller paid 1,250.00 euros on 2024-03-04, for twenty-five lamps of 2.5 kg and 10⁶ lumens."


@pytest.mark.parametrize(
    ("answer", "lacking"),
    [
        ("Yes, Muller paid 1250 for 25 lamps [1], as passage 2 says.", []),
        ("She paid €1.250,00 on March 4, 2024.", []),
        ("1. Order one of the lamps.\n2. Payment is due.", []),
        ("## Key Points\n**Total Cost:** 1 250", []),
        ("They weigh 25.5 kg and give 106 lumens.", ["25.5", "106"]),
        ("She bought nine lamps in June.", ["9", "June"]),
        ("Omar paid. It was in Cairo, for ACME.", ["Cairo", "ACME"]),
        ("Omar Haddad was there.", ["Omar", "Haddad"]),
        ("Four.", []),
        ("Omar.", ["Omar"]),
    ],
)
def test_what_no_source_has_is_found_however_it_is_spelt(answer, lacking):
    assert unsupported(answer, [SOURCE]) == lacking


def marked(answer, question, texts):
    spans = supporting_spans(answer, question, texts)
    return [[text[start:end] for start, end in each] for text, each in zip(texts, spans, strict=True)]


def test_only_the_sentence_that_has_the_answer_is_marked():
    texts = ["You may claim 40 euros a day.", "Book early. You may claim 55 euros a day."]
    assert marked("It is 55 euros a day.", "What is the limit?", texts) == [[], ["55 euros a day"]]
    both = marked("Book early, as it is 55 euros.", "What is the limit?", texts)
    assert both == [[], ["Book early", "55 euros"]]
    assert marked("Bananas are yellow.", "What is the limit?", texts) == [[], []]
    assert marked("No.", "Is alcohol paid for?", ["Tea is free. Alcohol is not paid."]) == [["Alcohol", "paid"]]
    assert marked("四番線です。", "どこ", ["列車は四番線から出ます。"])[0][0] == "四番線"


WORDS = st.lists(st.sampled_from(["tea ", "is ", "4", ".", ", ", "\n", "Omar ", "東京", "é", "'", "six "]), max_size=12)


@given(WORDS.map("".join), WORDS.map("".join))
def test_spans_are_in_order_and_a_text_supports_itself(answer, text):
    (spans,) = supporting_spans(answer, "What?", [text])
    edges = [edge for span in spans for edge in span]
    assert edges == sorted(set(edges))
    assert all(0 <= edge <= len(text) for edge in edges)
    assert unsupported(text, [text]) == []
