import pickle

import pytest

from jupyter_llm import Index, LLMWarning, ModelError
from jupyter_llm.retrieval import answerability
from jupyter_llm.retrieval.questions import open_questions
from jupyter_llm.runtime.sources import NO_ANSWER
from support.scripted import says, scripted

POLICY = """# Travel policy

## Meals

You may claim up to 55 euros a day. Alcohol is <b>not</b> reimbursed.

## Hotels

| City | Limit |
| --- | --- |
| London | 190 euros |
| Paris | 170 euros |"""


@pytest.fixture(scope="module")
def index(embedder, reader):
    return Index(POLICY, model=embedder)


def ask(index, question, answer="Yes.", **options):
    with scripted(says(answer), n_ctx=1000)[0] as model:
        return index.ask(question, model=model, **options)


@pytest.mark.parametrize(
    "question",
    [
        "How much can I spend on food?",
        "Can you tell me what the limit is in Paris? Be brief.",
        "Is alcohol reimbursed?",
        "Summarize the policy.",
        "Give me an overview.",
        "List the hotel limits.",
    ],
)
def test_what_the_documents_cover_is_answered(index, question):
    response = ask(index, question)
    assert (response.answered, response.text) == (True, "Yes.")


@pytest.mark.filterwarnings("ignore:Nothing in the index is close")
@pytest.mark.parametrize(
    "question",
    [
        "What is the hotel limit in Tokyo?",
        "What was the meal allowance in 2019?",
        "Who books the hotels?",
        "Does the company pay for a gym?",
        "Explain how volcanoes form.",
    ],
)
def test_anything_else_is_declined_and_the_closest_passages_are_listed(index, question):
    pieces = []
    response = ask(index, question, on_text=pieces.append)
    assert (response.answered, response.text, pieces, response.token_ids) == (False, NO_ANSWER, [NO_ANSWER], [])
    assert [source["support"] for source in response.sources] == [[], []]


def test_a_declined_structured_answer_has_no_value_and_declining_can_be_turned_off(index):
    assert ask(index, "Who books the hotels?", schema=int).value is None
    response = ask(index, "Who books the hotels?", decline=False)
    assert (response.answered, response.text) == (None, "Yes.")


def test_without_the_reader_only_another_subject_is_declined(index, monkeypatch):
    def fail(*_):
        raise ModelError("No network.")

    monkeypatch.setattr(answerability, "find_or_load", fail)
    with pytest.warns(LLMWarning, match="roberta-qa could not be loaded|Nothing in the index"):
        assert [ask(index, each).answered for each in ("Who books the hotels?", "Why do owls hoot?")] == [True, False]


def test_the_prompt_has_each_passages_headings_and_the_supporting_words_are_marked(index):
    with scripted(says("Up to 55 euros."), n_ctx=1000)[0] as model:
        response = index.ask("What may I claim for meals?", model=model)
        prompt = model.detokenize(response.prompt_ids)
    assert "[1] Travel policy › Meals\n" in prompt
    assert "Most relevant, from [1]: You may claim up to 55 euros a day.\nLikely answer: " in prompt
    page = pickle.loads(pickle.dumps(response))._repr_html_()
    assert ("<mark>up to 55 euros</mark>" in page, page.count("<mark>"), "<b>not" in page) == (True, 1, False)


def test_numbers_and_names_from_no_source_are_flagged(index):
    with pytest.warns(LLMWarning, match="none of its sources has: 60, Berlin"):
        response = ask(index, "What may I claim for meals?", "It is 55 euros, or 60 in Berlin.")
    assert (response.unsupported, "none of its sources has" in response._repr_html_()) == (["60", "Berlin"], True)


def test_an_answer_that_is_cut_off_gets_a_notice(index):
    with pytest.warns(LLMWarning, match="cut off by max_tokens"):
        ask(index, "Summarize the policy.", "you may claim for meals", max_tokens=5)


@pytest.mark.parametrize(
    ("prompt", "questions"),
    [
        ("please tell me who Dr. Lee is. Answer briefly.", ["Who Dr. Lee is?"]),
        ("Tell me the price.", ["What is the price?"]),
        ("In 2024, who won? And when?", ["In 2024, who won?", "When?"]),
        ("The rent is due on which day?", ["The rent is due on which day?"]),
        ("Is it paid when I ask?", []),
        ("What is the report about?", []),
        ("What are the main points?", []),
        ("Write a note that says when to pay.", []),
        ("Wie hoch ist die Miete?", []),
    ],
)
def test_open_questions_are_told_from_other_requests(prompt, questions):
    assert open_questions(prompt) == questions
