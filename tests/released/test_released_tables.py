"""Release 0.1.0's `df.llm`, on pandas and Polars."""

import datetime
import inspect

import numpy as np
import pandas as pd
import polars as pl
import pytest

import jupyter_llm.frames
from jupyter_llm import LLMWarning, PromptError, SettingError

TEXTS = ["My card was stolen.", "I want my money back.", "I lost my card.", "Please refund my money."]
LABELS = {"card": "a lost or stolen card", "refund": "asks for money back"}
# The tiny model can write nothing else, and it ends well.
SAYS_OK = {"regex": "ok"}


@pytest.fixture(scope="module")
def small(checkpoint):
    with jupyter_llm.load(checkpoint, quant="f32") as model:
        yield model


@pytest.fixture(scope="module")
def embedder():
    """Loaded for this file, since some calls take the last embedding model, and other files load theirs."""
    with jupyter_llm.load("minilm") as model:
        yield model


@pytest.fixture(params=[pd, pl], ids=["pandas", "polars"])
def df(request):
    return request.param.DataFrame({"text": TEXTS, "other": TEXTS[:1] * 4})


def added(df, result):
    assert type(result) is type(df)
    assert list(df.columns) == list(result.columns)[:2] == ["text", "other"]
    return set(result.columns) - {"text", "other"}


@pytest.mark.parametrize(
    ("method", "arguments", "column"),
    [
        ("generate", {"prompt": "Reply to {text}"}, "answer"),
        ("summarize", {"column": "text"}, "summary"),
        ("translate", {"column": "text", "to": "French"}, "translation"),
        ("fix_grammar", {"column": "text"}, "corrected"),
    ],
)
def test_the_methods_that_write(df, small, method, arguments, column):
    write = getattr(df.llm, method)
    result = write(*arguments.values(), model=small, **SAYS_OK)
    assert added(df, result) >= {column, f"{column}_error"}
    assert (list(result[column]), pd.isna(list(result[f"{column}_error"])).all()) == (["ok"] * 4, True)
    named = write(**arguments, into="mine", model=small.info.source, **SAYS_OK)
    assert (added(df, named) >= {"mine", "mine_error"}, list(named["mine"])) == (True, ["ok"] * 4)
    with pytest.raises(SettingError):
        write(**arguments, into="other", model=small)


def test_a_row_gets_the_greedy_answer_to_its_prompt_from_the_last_chat_model(df, checkpoint, empty_home):
    settings = {"regex": "[a-z]{6}", "system": "Be brief."}
    with jupyter_llm.load(checkpoint, quant="f32") as model:
        df.llm.generate("Unstored {text}", cache=False, **settings)
        assert not (empty_home / "answers/answers.sqlite").exists()
        answers = list(df.llm.generate("Reply to {text}", **settings)["answer"])
        assert (empty_home / "answers/answers.sqlite").exists()
        assert answers == [model.generate(f"Reply to {text}", temperature=0, **settings).text for text in TEXTS]


def test_a_bad_row_is_marked_and_the_warning_names_the_users_line(small):
    df = pd.DataFrame({"text": ["Hi", None]}, index=["a", "b"])
    with pytest.warns(LLMWarning) as caught:
        result, line = df.llm.summarize("text", model=small, **SAYS_OK), inspect.currentframe().f_lineno
    assert {(each.filename, each.lineno) for each in caught} == {(__file__, line)}
    assert result["summary"].isna().to_dict() == result["summary_error"].notna().to_dict() == {"a": False, "b": True}


def test_classify_with_a_chat_model(df, small):
    result = df.llm.classify("text", ["card", "refund"], model=small, probabilities=True)
    assert added(df, result) >= {"label", "label_confidence", "label_card", "label_refund", "label_error"}
    card, refund = np.array(result["label_card"]), np.array(result["label_refund"])
    assert list(result["label"]) == np.where(card > refund, "card", "refund").tolist()
    np.testing.assert_allclose(card + refund, 1, atol=1e-5)
    np.testing.assert_allclose(np.array(result["label_confidence"]), np.maximum(card, refund))
    by_place = df.llm.classify("text", ["card", "refund"], None, False, model=small)
    by_name = df.llm.classify(column="text", labels=["card", "refund"], calibrate=False, into="x", model=small)
    assert "label_card" not in by_place.columns
    assert list(by_place["label_confidence"]) == pytest.approx(list(by_name["x_confidence"]))
    assert list(by_place["label_confidence"]) != pytest.approx(list(result["label_confidence"]))


def test_classify_with_an_embedding_model_and_examples(df, embedder):
    assert list(df.llm.classify("text", LABELS, model=embedder)["label"]) == ["card", "refund"] * 2
    # Only the examples can say what these labels mean.
    for labels in (["a", "b"], ["b", "a"]):
        examples = type(df)({"text": ["Someone took my card.", "Give my money back."], "label": labels})
        assert list(df.llm.classify("text", ["a", "b"], examples, model=embedder)["label"]) == labels * 2
        assert list(df.llm.classify("text", ["a", "b"], examples=examples, model=embedder)["label"]) == labels * 2


def test_sentiment(df, small):
    result = df.llm.sentiment("text", model=small, probabilities=True, calibrate=False)
    assert added(df, result) >= {f"sentiment{end}" for end in ("", "_confidence", "_positive", "_negative", "_error")}
    assert set(result["sentiment"]) <= {"positive", "negative"}
    named = df.llm.sentiment(column="text", labels=("glad", "sad"), examples=None, into="mood", model=small)
    assert set(named["mood"]) <= {"glad", "sad"}


def test_extract(df, small):
    result = df.llm.extract("text", "urgent bool, size small|large, day date", infer=True, model=small)
    assert added(df, result) >= {"urgent", "size", "day", "extract_error"}
    assert (set(result["urgent"]) <= {True, False}, set(result["size"]) <= {"small", "large"}) == (True, True)
    assert all(isinstance(day, datetime.date) for day in result["day"])
    schema = {"type": "object", "properties": {"n": {"type": "integer", "minimum": 3, "maximum": 3}}, "required": ["n"]}
    named = df.llm.extract(column="text", schema=schema, into="got", infer=True, model=small)
    assert (added(df, named) >= {"got_n", "got_error"}, list(named["got_n"])) == (True, [3] * 4)


def test_filter(small):
    df = pd.DataFrame({"text": [*(f"{number} {text}" for number in range(6) for text in TEXTS), None]})
    claim = "{text} says that the software is provided as is, without warranty of any kind"
    with pytest.warns(LLMWarning):
        kept = df.llm.filter(claim, model=small)
    assert len(kept) < len(df)
    assert kept["match"].iloc[:-1].all()
    assert (kept.index[-1], pd.notna(kept["match_error"].iloc[-1])) == (24, True)
    plain = df[:-1].llm.filter(claim=claim, calibrate=False, into="hit", model=small)
    assert {"hit", "hit_error"} <= set(plain.columns)
    assert len(plain) < len(df) - 1


def test_embed_and_its_options(df, embedder):
    result = df.llm.embed("text")
    assert added(df, result) >= {"embedding", "embedding_error"}
    np.testing.assert_allclose(np.stack(list(result["embedding"])), embedder.embed(TEXTS), atol=1e-5)
    options = {"pooling": "cls", "long": "mean", "kind": "query", "normalize": False}
    named = df.llm.embed(column="text", into="vector", model="minilm", **options)
    np.testing.assert_allclose(np.stack(list(named["vector"])), embedder.embed(TEXTS, **options), atol=1e-5)


def test_similarity_and_search(df, embedder):
    vectors = embedder.embed(TEXTS)
    result = df.llm.similarity("text", "other", model=embedder)
    assert added(df, result) >= {"similarity", "similarity_error"}
    assert list(result["similarity"]) == pytest.approx(vectors @ vectors[0], abs=1e-4)
    named = df.llm.similarity(column="text", other=TEXTS[1], into="near", model=embedder, long="mean")
    assert list(named["near"]) == pytest.approx(vectors @ vectors[1], abs=1e-4)
    found = df.llm.search("text", TEXTS[3], 2, model=embedder)
    assert (list(found["text"]), max(found["similarity"])) == ([TEXTS[3], TEXTS[1]], pytest.approx(1, abs=1e-4))
    named = df.llm.search(column="text", query=TEXTS[2], k=1, into="near", model=embedder, pooling="cls")
    assert (list(named["text"]), "near" in named.columns) == ([TEXTS[2]], True)
    assert len(type(df)({"text": TEXTS * 2}).llm.search("text", "card", model=embedder)) == 5


def test_cluster(df, embedder):
    result = df.llm.cluster("text", 2, model=embedder)
    assert added(df, result) >= {"cluster", "cluster_name", "cluster_error"}
    assert list(result["cluster"]) in ([0, 1, 0, 1], [1, 0, 1, 0])
    assert ["card" in name for name in result["cluster_name"]] == [True, False] * 2
    assert set(df.llm.cluster(column="text", k=3, into="group", model=embedder, kind="passage")["group"]) == {0, 1, 2}
    assert set(df.llm.cluster("text", model=embedder)["cluster"]) == {0, 1}


def test_an_unknown_column_is_a_prompt_error(df, small):
    with pytest.raises(PromptError):
        df.llm.generate("Reply to {missing}", model=small)
