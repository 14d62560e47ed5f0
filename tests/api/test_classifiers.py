"""The real NLI model and a real classifier: their scores, long texts, the cache, and scripts that they cannot read."""

import numpy as np
import pandas as pd
import pytest

import jupyter_llm
from jupyter_llm import LLMWarning, ModelError, PromptError
from jupyter_llm.api.batch import UNREADABLE, can_read, classify_texts, embed_column, entail_pairs
from jupyter_llm.engines.encoder import Encoder
from jupyter_llm.reports.overview import model_report

TEXTS = ["The waiter was rude.", "The soup was cold.", "The view was great.", "The bill was wrong.", "", "We left."]
CLAIM = "The staff were impolite."
FILLER = (
    "The council met on Tuesday to discuss the new bridge. Work on it will begin in March. "
    "Rain is expected in the north by the weekend. The home team won by two goals. "
)
FOREIGN = [
    "このレストランのサービスはひどかったです。",
    "すしがとてもおいしかった",
    "iPhoneが壊れました",
    "这家餐厅的服务很差。",
    "Обслуживание было ужасным, см. https://example.com/reviews/page",
    "Η εξυπηρέτηση ήταν απαίσια.",
    "كانت الخدمة سيئة للغاية",
    "השירות היה נורא",
    "सेवा बहुत खराब थी",
    "บริการร้านนี้แย่มาก",
    "서비스가 정말 나빴어요",
]
ENGLISH = [
    "Loved it 😀 😀 😀 🎉 🎉",
    "for i in range(3): x[i] += λ * 2  # →",
    "€1,250.00 – 3½ × 10²",
    "https://example.com/café?q=東京",
    "A naïve crème brûlée in São Paulo",
    "I met 山田太郎 today",
    "Thanks, Владимир",
    "α = 0.05",
    "fine ¯\\_(ツ)_/¯",
    "…",
]


@pytest.fixture(scope="module")
def judge():
    with jupyter_llm.load("minilm-nli") as model:
        yield model


@pytest.fixture(scope="module")
def classifier():
    with jupyter_llm.load("distilbert-sst2") as model:
        yield model


def by_transformers(model, *columns):
    import transformers

    (folder,) = (model.info.path.parents[2] / "hub").glob(f"{model.info.path.parent.name.rpartition('--')[0]}/main")
    theirs = transformers.AutoModelForSequenceClassification.from_pretrained(folder)
    inputs = transformers.AutoTokenizer.from_pretrained(folder)(*columns, padding=True, return_tensors="pt")
    return theirs(**inputs).logits.detach().softmax(-1).numpy()


def test_the_real_models_match_transformers(judge, classifier):
    texts = TEXTS[:4]
    theirs = by_transformers(judge, texts, [CLAIM] * 4)[:, 1]
    np.testing.assert_allclose(judge.entailment(texts, CLAIM), theirs, atol=0.05)
    with jupyter_llm.load("minilm-nli", quant="f32") as exact:
        np.testing.assert_allclose(exact.entailment(texts, CLAIM), theirs, atol=1e-4)
    np.testing.assert_allclose(classifier.predict_proba(texts), by_transformers(classifier, texts), atol=1e-4)


def test_texts_and_claims_pair_up(judge):
    each = judge.entailment(pd.Series(TEXTS[:2]), [CLAIM, "The soup was hot."])
    assert each[0] == judge.entailment(TEXTS[0], CLAIM) == judge.entailment(TEXTS[0], ["No.", CLAIM])[1] > 0.5 > each[1]
    assert judge.entailment([], CLAIM).shape == (0,)
    with pytest.raises(PromptError, match="6 texts and 2 claims"):
        judge.entailment(TEXTS, [CLAIM] * 2)
    with pytest.raises(PromptError, match="position 1 is blank"):
        judge.entailment(TEXTS[:2], [CLAIM, " "])


def test_the_wrong_kind_of_model_is_named(judge, classifier):
    with pytest.raises(ModelError, match=r"is a classifier\. .* such as minilm-nli"):
        classifier.entailment("a", "b")
    for call in (judge.predict_proba, judge.embed, judge.generate):
        with pytest.raises(ModelError, match="is an NLI model"):
            call("a")


def test_the_report_lists_the_labels(classifier):
    assert "NEGATIVE, POSITIVE" in model_report(classifier)


def test_a_claim_is_found_anywhere_in_a_long_text(judge):
    texts = [f"{FILLER * before}{TEXTS[0]} {FILLER * (16 - before)}" for before in (0, 8, 16)]
    assert len(judge.tokenize(texts[0])) > judge.info.n_ctx
    assert (judge.entailment([*texts, FILLER * 16], CLAIM) > 0.5).tolist() == [True, True, True, False]


@pytest.mark.usefixtures("empty_home")
def test_a_claim_that_is_too_long_fails_alone(judge):
    for _ in range(2):
        scores, warnings = entail_pairs(judge, TEXTS[:2], [CLAIM, FILLER * 16], cache=True)
        assert np.isnan(scores[:, 0]).tolist() == [False, True]
        assert [[each.kind for each in row] for row in warnings] == [[], ["too long"]]
    with pytest.warns(LLMWarning, match="1 of 2 pairs got NaN"):
        judge.entailment(TEXTS[:2], [CLAIM, FILLER * 16])


@pytest.fixture(scope="module", params=["nli", "classifier", "f32", "int8"])
def scores_of(request):
    """A function of texts and `cache`, for each head, and for MiniLM's vectors at each precision."""
    if request.param == "nli":
        model = request.getfixturevalue("judge")
        yield lambda texts, cache: entail_pairs(model, texts, [CLAIM] * len(texts), cache)
    elif request.param == "classifier":
        model = request.getfixturevalue("classifier")
        yield lambda texts, cache: classify_texts(model, texts, cache)
    else:
        with jupyter_llm.load("minilm", quant=request.param, n_ctx=32) as model:
            yield lambda texts, cache: embed_column(model, texts, {"long": "mean"}, cache)


def test_a_result_has_the_same_bits_in_any_batch_and_from_the_cache(scores_of, empty_home, monkeypatch):
    texts = [FILLER * 3, FILLER * 2 + "No.", *TEXTS, FOREIGN[0], TEXTS[0]]
    together, warnings = scores_of(texts, False)
    assert [row for row, each in enumerate(warnings) if each == (UNREADABLE,)] == [8]
    np.testing.assert_array_equal([scores_of([text], False)[0][0] for text in texts], together)
    np.testing.assert_array_equal(scores_of(texts[::-2], True)[0], together[::-2])
    np.testing.assert_array_equal(scores_of(texts, True)[0], together)
    monkeypatch.setattr(Encoder, "encode", None)
    stored, stored_warnings = scores_of(texts, True)
    np.testing.assert_array_equal(stored, together)
    assert stored_warnings == warnings


def test_a_cut_text_is_stored_with_its_warning(embedder, empty_home, monkeypatch):
    texts = [FILLER * 9, "Tea"]
    vectors, warnings = embed_column(embedder, texts, {}, cache=True)
    assert "cut at 256 tokens" in warnings[0][0].message
    monkeypatch.setattr(Encoder, "encode", None)
    stored, stored_warnings = embed_column(embedder, texts, {}, cache=True)
    np.testing.assert_array_equal(stored, vectors)
    assert stored_warnings == warnings


@pytest.mark.parametrize("alias", ["minilm", "minilm-nli", "distilbert-sst2", "bert-ner", "smollm2-135m"])
def test_an_english_model_reads_english_and_no_other_script(alias):
    with jupyter_llm.load(alias) as model:
        assert can_read(model, FOREIGN) == [False] * len(FOREIGN)
        assert can_read(model, ENGLISH) == [True] * len(ENGLISH)
        assert can_read(model, [FOREIGN[4] * 9999, ENGLISH[5] * 9999]) == [False, True]


def test_a_multilingual_model_reads_them_all():
    with jupyter_llm.load("minilm-multilingual") as model:
        assert all(can_read(model, FOREIGN + ENGLISH))


def test_a_text_of_unknown_symbols_alone_is_unreadable(embedder):
    assert can_read(embedder, ["😀 🎉!", "ok 😀 🎉!"]) == [False, True]


def test_the_public_methods_tell_of_unreadable_texts(judge, classifier):
    for call in (classifier.predict_proba, lambda texts: judge.entailment(texts, CLAIM)):
        with pytest.warns(LLMWarning, match="1 of 2 texts.* position 1"):
            call(["Good", FOREIGN[0]])
