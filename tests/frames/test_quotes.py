"""`extract(quotes=True)`, and a second `extract` on one frame."""

import json

import pandas as pd
import pydantic
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import jupyter_llm.frames  # noqa: F401
from jupyter_llm import LLMWarning
from jupyter_llm.api.rows import generate_rows
from jupyter_llm.extraction.evidence import evidence_for
from jupyter_llm.schemas.json_schema import read_schema
from jupyter_llm.schemas.quoted import quoted_grammar, quoted_schema
from support.frames import column
from support.marks import on_one_engine
from support.scripted import says, scripted

WORDS = [
    "Ada",
    "36",
    "é",
    '"so"',
    "\\",
    "\n",
    "\t",
    " ",
    ", ",
    "東京",
    "नमस्ते",
    "🦩",
    "<|im_end|>",
    "null",
    "{}",
    "\x01",
]


def saying(answer):
    return scripted(says(json.dumps(answer)), n_ctx=2000, batch_tokens=500)[0]


@settings(max_examples=4)
@given(st.lists(st.lists(st.sampled_from(WORDS), min_size=1, max_size=8).map("".join), min_size=8, max_size=8))
def test_whatever_a_model_draws_its_quotes_are_substrings(model, texts):
    """The grammar alone must see to it, so this looks at the answers before anything checks them."""
    schema, quotes = read_schema("size s|m")[0], []

    def receive(numbers, response):
        quotes.append((response.value["size_quote"] or "", texts[numbers[0]]))

    banned = {token: -100 for word in ("null", " null", " n", "n", " nu") for token in model.tokenize(word)[:1]}
    given = {"schema": quoted_schema(schema), "temperature": 2, "seed": 0, "cache": False, "logit_bias": banned}
    rows = [(text,) for text in texts]
    generate_rows(model, rows, lambda _: "Quote.", given, "", receive, lambda row: quoted_grammar(schema, row[0]))
    assert all(quote in text for quote, text in quotes)
    assert any(quote for quote, _ in quotes)


@on_one_engine
def test_a_real_model_invents_less_with_quotes(model, frame):
    result = frame({"text": ["Ada is 36."]}).llm.extract("text", "age int, city", quotes=True, model=model)
    assert list(result.columns) == ["text", "age", "age_quote", "city", "city_quote", "extract_error"]
    assert (column(result, "age"), "36" in column(result, "age_quote")[0]) == ([36], True)
    assert column(result, "city")[0] in (None, "Ada")


@pytest.mark.quick
@pytest.mark.parametrize(
    ("field", "value", "quote", "evidence"),
    [
        ("a", "Oslo", "lives in Oslo", "lives in Oslo"),
        ("a", "oslo", "Ada", "Oslo"),
        ("a", "New York", "lives in Oslo", None),
        ("a", "Os", "", None),
        ("a", "東京", "", "東京"),
        ("a float", 1250.5, "Ada", "1.250,50"),
        ("a int", 25, "paid 1.250,50", None),
        ("a int", 3, "three cats", "three cats"),
        ("a date", "2020-01-02", "Ada", None),
        ("a bool", True, "three cats", "three cats"),
        ("a bool", True, ".", None),
        ("a cat|dog", "dog", "two dogs", None),
        ("a list", ["pigs", "cats"], "", "cats"),
    ],
)
def test_a_value_needs_words_that_support_it(field, value, quote, evidence):
    schema, text = read_schema(field)[0], "Ada lives in Oslo with three cats, and paid 1.250,50 在東京。"
    assert evidence_for(value, quote, text, schema["properties"]["a"], schema) == evidence


@pytest.mark.quick
def test_a_class_still_validates_and_its_default_is_not_taken_for_the_texts_word():
    class Person(pydantic.BaseModel):
        name: str
        city: str = "Rome"

        @pydantic.field_validator("name")
        def shout(cls, name):
            return name.upper()

    def read(name):
        model = saying({"name": name, "city": "Paris", "name_quote": "Ada", "city_quote": "Ada"})
        result = pd.DataFrame({"text": ["Ada"]}).llm.extract("text", Person, quotes=True, model=model, cache=False)
        return [column(result, each)[0] for each in result.columns[1:]]

    assert (read("Ada"), read("Bob")) == (["ADA", "Ada", None, None, None], [None] * 5)


@pytest.mark.quick
def test_examples_are_shown_with_their_quotes(capsys):
    examples = pd.DataFrame({"text": ["Bo is 7."], "age": [7], "city": [None]})
    arguments = {"examples": examples, "quotes": True, "show_prompt": True, "model": saying({})}
    pd.DataFrame({"text": ["Ada"]}).llm.extract("text", "age int, city", **arguments)
    assert '{"age": 7, "city": null, "age_quote": "7", "city_quote": null}' in capsys.readouterr().out


@pytest.mark.quick
def test_a_second_extract_has_its_own_error_column_and_can_be_retried(frame):
    first = frame({"text": ["x"], "note": [None]}).llm.extract("text", "age int", model=saying({"age": 3}), cache=False)
    city = {"model": saying({"city": "Oslo"}), "cache": False}
    with pytest.warns(LLMWarning, match="see extract_city_error"):
        second = first.llm.extract("note", "city", **city)
    again = second.llm.extract("text", "city", existing="retry", **city)
    assert [column(again, name)[0] for name in again.columns[2:]] == [3, None, "Oslo", None]
