"""Reading claims and labels as the statements that a model judges."""

import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from jupyter_llm import PromptError
from jupyter_llm.frames.pipeline.claims import claim_of
from jupyter_llm.labelling.hypotheses import hypothesis_for

ROW = {"text": "We loved the place by the harbour", "city": "Leeds", "a": "Steel kettle KT-200", "b": "KT200"}
FRAME = pd.DataFrame([ROW])


def read(claim, evidence=None, cells=ROW):
    statement, reader = claim_of(FRAME, claim, evidence)
    return statement.sign, statement.nli_pairs(reader.read([cells[name] for name in reader.columns]))


@pytest.mark.parametrize(
    ("claim", "sign", "hypothesis"),
    [
        ("{text} complains about the service", 1, "This text complains about the service."),
        ("Does {text} mention the price?", 1, "This text mentions the price."),
        ("doesn't {text} worry about money?", 1, "This text worries about money."),
        ("Is the author of {text} angry?", 1, "The author of this text is angry."),
        ("Is it true that {text} is rude?", 1, "This text is rude."),
        ("{text} does not discuss the price", -1, "This text discusses the price."),
        ("{text} doesn’t say anything about food.", -1, "This text says something about food."),
        ("Is {text} not a complaint?", -1, "This text is a complaint."),
        ("{text} never mentions food", -1, "This text mentions food."),
        ("{text} mentions neither food nor price", -1, "This text mentions either food or price."),
        ("{text} says that the card does not work", 1, "This text says that the card does not work."),
        ("{text} is not only rude", 1, "This text is not only rude."),
        ("In {text}, the guest is not happy", 1, "In this text, the guest is not happy."),
        ("Review: {text}\nIs it rude?", 1, "This text is rude."),
        ("The guest is angry: {text}", 1, "The guest is angry."),
        ('The review "{text}" is rude', 1, "This text is rude."),
        ("{text} does not mention {city}", -1, "This text mentions Leeds."),
        ("{city} is mentioned in {text}", 1, "Leeds is mentioned in this text."),
        ("{text} is about a match in {city}", 1, "This text is about a match in Leeds."),
        ("{city} follows from {text}", 1, "Leeds"),
    ],
)
def test_a_claim_becomes_a_plain_statement_about_its_text(claim, sign, hypothesis):
    assert read(claim) == (sign, [(ROW["text"], hypothesis)])


def test_fields_side_by_side_are_one_text_and_sameness_goes_both_ways():
    assert read("{city}: {b} is a place") == (1, [("Leeds: KT200", "This text is a place.")])
    both_ways = [(ROW["a"], ROW["b"]), (ROW["b"], ROW["a"])]
    assert read("Are {a} and {b} the same product?") == (1, both_ways)
    assert read("{a} and {b} are not the same") == (-1, both_ways)


def test_evidence_is_the_premise_and_a_negation_in_its_claim_stays():
    assert read("{a}", "city") == (1, [("Leeds", "Steel kettle KT-200.")])
    assert read("The service was not slow", "text") == (1, [(ROW["text"], "The service was not slow.")])
    assert read("{city} is not far", "text") == (1, [(ROW["text"], "Leeds is not far.")])


@pytest.mark.parametrize(
    ("claim", "evidence", "message"),
    [("What is {text} about?", None, "true or false"), ("{text}", None, "evidence="), ("a", "text", '"{a}"')],
)
def test_what_is_no_claim_is_refused(claim, evidence, message):
    with pytest.raises(PromptError, match=message):
        read(claim, evidence)


@settings(max_examples=100, derandomize=True, deadline=None)
@given(st.text("ab \\1{}\0\1\2\3?\n", min_size=8).filter(str.strip), st.text("0\0\1\2\3\\", min_size=1, max_size=5))
def test_a_rows_text_is_never_read_as_part_of_the_claim(text, city):
    assert read("{text} mentions {city} too", cells={"text": text, "city": city}) == (
        1,
        [(text, f"This text mentions {city} too.")],
    )


@pytest.mark.parametrize(
    ("name", "description", "hypothesis"),
    [
        ("lost_card", "", "This example is lost card."),
        ("R1", "Asks for money back.", "This example asks for money back."),
        ("R1", "The guest waited too long", "The guest waited too long."),
        ("card", "lost or stolen", "This example is card: lost or stolen."),
    ],
)
def test_a_label_becomes_a_hypothesis(name, description, hypothesis):
    assert hypothesis_for(name, description) == hypothesis


@pytest.mark.parametrize(
    ("claim", "is_sameness"),
    [
        ("{a} and {b} are the same product", True),
        ("Do {a} and {b} refer to the same legal entity?", True),
        ("{a} is a duplicate of {b}", True),
        ("{a} has the same meaning as {b}", True),
        ("{a} is the same firm as {b}", True),
        ("{a} and {b} are the same colour", False),
        ("{a} and {b} have the same owner", False),
        ("{a} is in the same city as {b}", False),
        ("{a} and {b} are the same product in any size", False),
    ],
)
def test_sharing_a_trait_is_not_being_the_same(claim, is_sameness):
    assert (claim_of(FRAME, claim, None)[0].relation == "same") == is_sameness
