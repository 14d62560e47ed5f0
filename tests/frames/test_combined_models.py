"""`classify` and `verify` as a user gets them: on the real small models, which are chosen and loaded for them."""

import numpy as np
import pandas as pd
import pytest

import jupyter_llm
import jupyter_llm.frames
from jupyter_llm import LLMWarning, ModelError, SettingError
from jupyter_llm.api import registry
from jupyter_llm.common import reporting
from jupyter_llm.labelling import model_choice
from jupyter_llm.labelling.distillation import active_learning
from jupyter_llm.runtime.encoder_batches import EncoderBatches
from support.frames import column
from support.tickets import LABELS, teacher, tickets

SERVICE = "{text} complains about the service"
REVIEWS = [
    "Service was fantastic.",
    "The service was terrible, and our waiter was rude.",
    "The pasta was delicious.",
    "The soup was cold and tasted awful.",
    "Great value, with a lunch for only nine dollars.",
]
JAPANESE = "クレジットカードをなくしてしまいました。"
FILLER = "The committee met in the old town hall, and went through the minutes of its last meeting. " * 30


@pytest.fixture(scope="module")
def encoders():
    with jupyter_llm.load("minilm") as embedder, jupyter_llm.load("minilm-nli") as nli:
        yield embedder, nli


@pytest.fixture(autouse=True)
def only_encoders(encoders, monkeypatch):
    """Other files' models are hidden, and those that a test loads are not."""
    listed = registry.listed
    others = {each.model for each in listed()} - set(encoders)
    monkeypatch.setattr(registry, "listed", lambda: [each for each in listed() if each.model not in others])


def models_of(result, name):
    return [each["kind"] for each in result.llm.provenance[name]["models"]]


@pytest.mark.parametrize(
    ("claim", "matches"),
    [
        (SERVICE, [1]),
        ("Does {text} complain about the service?", [1]),
        ("{text} mentions the price", [4]),
        ("{text} does not mention the price", [0, 1, 2, 3]),
    ],
)
def test_verify_keeps_every_row_and_filter_the_matches(frame, claim, matches):
    table = frame({"text": REVIEWS})
    result = table.llm.verify(claim)
    assert np.flatnonzero(column(result, "match")).tolist() == matches
    assert column(result, "match") == [each >= 0.5 for each in column(result, "match_confidence")]
    assert column(table.llm.filter(claim), "text") == [REVIEWS[at] for at in matches]


def test_top_and_the_threshold_rest_on_the_same_probability():
    table = pd.DataFrame({"text": REVIEWS})
    probs = table.llm.verify(SERVICE).match_confidence
    assert table.llm.top(SERVICE, k=5).score.tolist() == sorted(probs, reverse=True)
    assert len(table.llm.filter(SERVICE, threshold=probs.median())) == 3
    with pytest.raises(SettingError, match="from 0 to 1"):
        table.llm.verify(SERVICE, threshold=50)


def test_one_column_is_checked_against_another(frame):
    summaries = ["Sales rose in March.", "Sales fell in March.", "The firm hired a new chef.", "word " * 600]
    table = frame(
        {
            "text": ["In March, the firm's sales went up by a tenth. " * (1 + 20 * (at == 3)) for at in range(4)],
            "summary": summaries,
        }
    )
    with pytest.warns(LLMWarning, match="Split the claim"):
        assert column(table.llm.verify("{summary}", evidence="text"), "match") == [True, False, False, None]
    trips = frame({"text": ["We flew to Madrid on Monday."] * 2, "city": ["Madrid", "Oslo"]})
    assert column(trips.llm.verify("{text} mentions {city}"), "match") == [True, False]


def test_the_end_of_a_long_text_counts():
    table = pd.DataFrame({"text": [FILLER, f"{FILLER}\n\n{REVIEWS[1]}"]})
    result = table.llm.verify(SERVICE)
    assert (result.match.tolist(), "match_warning" in result) == ([False, True], False)
    student = tickets()[:60].llm.teach("text", LABELS, budget=16)
    long = pd.DataFrame({"text": ["My card was stolen. " * 55 + "Please refund my order, I want my money back. " * 90]})
    for options in ({}, {"long": "mean"}):
        result = long.llm.classify("text", student, **options)
        assert (result.label[0], "label_warning" in result) == ("refund", False)


def test_codes_that_mix_topic_and_tone():
    codes = [*(f"complaint about {each}" for each in ("food", "service", "price", "noise", "hygiene")), "no complaint"]
    result = pd.DataFrame({"text": REVIEWS}).llm.classify("text", codes)
    assert result.label.tolist() == [codes[at] for at in (5, 1, 5, 0, 5)]


def test_tone_rests_on_nli_and_topics_on_vectors():
    table = pd.DataFrame({"text": ["Not bad at all, I would come again.", "I would not call it good."]})
    toned, by_topic = table.llm.sentiment("text"), table.llm.classify("text", LABELS)
    assert toned.sentiment.tolist() == ["positive", "negative"]
    tone, topic = toned.llm.provenance["sentiment"], by_topic.llm.provenance["label"]
    assert [max(each["arguments"]["weights"], key=each["arguments"]["weights"].get) for each in (tone, topic)] == [
        "minilm-nli",
        "minilm",
    ]


def test_a_codebooks_descriptions_and_examples_count(frame):
    codebook = frame({"label": ["A", "B"], "description": ["a bank card", "the weather"], "example": [None, "Hail!"]})
    result = frame({"text": ["My Visa was stolen.", "It may snow.", "Hail!"]}).llm.classify("text", codebook)
    assert (column(result, "label"), column(result, "label_confidence")[2]) == (["A", "B", "B"], 1)


def test_a_chat_model_joins_for_labels_and_a_small_one_stays_out_of_claims(encoders, empty_home):
    table = tickets()[:3]
    with teacher()[0] as chat:
        registry.register(chat, registry.Entry("scripted", "scripted", "chat"))
        assert models_of(table.llm.classify("text", LABELS), "label") == ["chat", "nli", "embedding"]
        assert models_of(table.llm.verify(SERVICE), "match") == ["nli", "embedding"]
        assert models_of(table.llm.verify(SERVICE, model=chat), "match") == ["chat"]
        assert models_of(table.llm.classify("text", LABELS, model=[encoders[0], chat]), "label") == [
            "chat",
            "embedding",
        ]
        with pytest.warns(LLMWarning, match="only the chat model reads instructions"):
            assert models_of(table.llm.verify(SERVICE, instructions="Be strict."), "match")[0] == "chat"


def test_missing_models_are_loaded_and_offline_the_rest_go_on(encoders, monkeypatch, request):
    listed, table = registry.listed, tickets()[:3]
    monkeypatch.setattr(registry, "listed", lambda: [each for each in listed() if each.model is not encoders[1]])
    with pytest.warns(LLMWarning, match="this loads minilm-nli"):
        assert models_of(table.llm.classify("text", LABELS), "label") == ["nli", "embedding"]
    registry.retire(registry.find(None, "nli"))

    request.getfixturevalue("hub")  # It has no model, and the home is empty.
    monkeypatch.setenv("HF_HUB_CACHE", str(request.getfixturevalue("tmp_path")))
    with reporting.reporting_to(told := reporting.BufferedReporter()):
        assert models_of(table.llm.classify("text", LABELS), "label") == ["embedding"]
        assert "minilm-nli could not be loaded, so this goes on with minilm" in told.notices[-1]
        with pytest.raises(ModelError, match="alone cannot judge"):
            table.llm.verify(SERVICE)
        monkeypatch.setattr(registry, "listed", list)
        with pytest.raises(ModelError, match="No model is loaded, and minilm could not be"):
            model_choice.default_models(["embedding", "nli"], None, None)


def test_a_text_that_no_model_can_read_gets_no_label(encoders):
    table = pd.DataFrame({"text": [JAPANESE, "I lost my card."]})
    student = tickets()[:60].llm.teach("text", LABELS, budget=16)
    for labels, model in ((LABELS, None), (LABELS, encoders[0]), (LABELS, encoders[1]), (student, None)):
        with pytest.warns(LLMWarning, match="1 of 2 rows have an error"):
            assert column(table.llm.classify("text", labels, model=model), "label") == [None, "card"]
    with pytest.warns(LLMWarning, match="1 of 2 rows have an error"):
        assert column(table.llm.verify("{text} is about a card"), "match") == [None, True]


def test_labels_that_no_model_can_read_are_not_told_apart():
    with pytest.warns(LLMWarning, match="judged without minilm-nli"):
        assert tickets()[:1].llm.classify("text", ["потерянная карта", "возврат денег"]).label_confidence[0] == 0.5


def test_a_multilingual_model_labels_it_and_an_english_chat_model_only_guesses():
    table = pd.DataFrame({"text": [JAPANESE]})
    with jupyter_llm.load("minilm-multilingual"):
        with pytest.warns(LLMWarning, match="judged without minilm-nli"):
            assert table.llm.classify("text", ["lost card", "stolen card", "weather"]).label[0].endswith("card")
        with pytest.warns(LLMWarning, match="1 of 1 rows have an error"):  # Vectors alone cannot judge a claim.
            assert column(table.llm.verify("{text} is about a card"), "match") == [None]
    with jupyter_llm.load("smollm2-135m") as chat, pytest.warns(LLMWarning, match="a guess"):
        assert table.llm.classify("text", LABELS, model=chat).label_confidence[0] < 0.45


def test_a_sequence_classifier_brings_its_labels():
    table = pd.DataFrame({"text": REVIEWS[:2]})
    with jupyter_llm.load("distilbert-sst2") as model:
        result = table.llm.classify("text", model=model)
        assert result.label.tolist() == ["POSITIVE", "NEGATIVE"]
        assert result.label_confidence.tolist() == pytest.approx(model.predict_proba(REVIEWS[:2]).max(axis=1), abs=1e-5)
        assert table.llm.sentiment("text", model=model).sentiment.tolist() == ["positive", "negative"]
        with pytest.raises(SettingError, match="trained on the labels NEGATIVE, POSITIVE"):
            table.llm.classify("text", LABELS, model=model)
    with pytest.raises(SettingError, match="needs labels"):
        table.llm.classify("text")


def test_verdicts_correct_the_labels_in_any_order_and_no_model_runs_again(tmp_path, monkeypatch):
    table = tickets()
    table["truth"] = table.truth.map({"card": "money", "refund": "shopping", "weather": "home"})
    labels = sorted(set(table.truth))
    before = table.llm.classify("text", labels)
    review = before.llm.review("text", pick="diverse", n=24, file=tmp_path / "review.json")
    review.record(table.truth[review.rows.index])
    with monkeypatch.context() as patch:
        patch.setattr(EncoderBatches, "run", None)
        after = table.llm.classify("text", labels, examples=review)
    assert (before.label == table.truth).mean() < 0.9 < 0.99 < (after.label == table.truth).mean()
    part = table.sample(40, random_state=0).llm.classify("text", labels, examples=review, cache=False)
    assert part.label_confidence.tolist() == after.label_confidence[part.index].tolist()
    assert after.llm.provenance["label"]["arguments"]["picks"] == {"diverse": 24}


def test_verdicts_move_a_claims_bar(tmp_path):
    table, claim = tickets()[:120], "{text} is about money"
    before, truth = table.llm.verify(claim), table.truth == "card"
    review = before.llm.review("text", "match", pick="diverse", n=24, file=tmp_path / "review.json")
    review.record(truth[review.rows.index])
    assert (
        (before.match == truth).mean() < 0.8 < 0.95 < (table.llm.verify(claim, examples=review).match == truth).mean()
    )


def test_a_review_of_several_columns_teaches_a_claim_about_them(tmp_path):
    table = pd.DataFrame({"text": ["We flew to Madrid."] * 2, "city": ["Madrid", "Oslo"]})
    review = table.llm.verify("{text} mentions {city}").llm.review(
        ["text", "city"], "match", pick="unsure", file=tmp_path / "r"
    )
    review.record({1: True})
    assert table.llm.verify("{text} mentions {city}", examples=review).match.tolist() == [True, True]


def test_a_budget_distils_the_combination_and_counts_the_examples_that_it_reads():
    table = tickets()[:120]
    result = table.llm.classify("text", LABELS, table[:30].rename(columns={"truth": "label"}), budget=20)
    report = result.llm.provenance["label"]["arguments"]["report"]
    assert (report["teacher"], report["teacher_rows"]) == ("minilm-nli + minilm", 20)
    assert result.label.tolist() == table.truth.tolist()


def test_an_interrupt_while_the_student_is_fitted_shows_one_line(monkeypatch):
    def interrupted(*_arguments):
        raise KeyboardInterrupt

    monkeypatch.setattr(active_learning, "fit_head", interrupted)
    with pytest.raises(KeyboardInterrupt) as caught:
        tickets()[:20].llm.classify("text", LABELS, budget=8)
    assert caught.value._render_traceback_() == ["Interrupted."]
