"""Users' frames, columns and copies of our objects, and texts that a model has no tokens for."""

import copy
import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest

import jupyter_llm
import jupyter_llm.frames
from jupyter_llm import LLMError, LLMWarning, PromptError
from jupyter_llm.common.texts import in_order_of
from jupyter_llm.frames import install
from jupyter_llm.retrieval import maps
from jupyter_llm.templating.fields import Fields
from support.frames import column
from support.scripted import says, scripted

pytestmark = pytest.mark.usefixtures("empty_home")


def test_a_lazy_frame_is_told_to_collect():
    lazy = pl.LazyFrame({"text": ["a"]})
    with pytest.raises(PromptError, match=r"collect\(\)"):
        lazy.llm.embed("text")


@pytest.mark.parametrize(
    ("columns", "name"),
    [
        ([7], np.int64(7)),
        ([1.5], 1.5),
        (pd.to_datetime(["2020-01-02"]), pd.Timestamp("2020-01-02")),
        (pd.to_datetime(["2020-01-02"]), "2020-01-02"),
        (pd.MultiIndex.from_tuples([("a", "b")]), ("a", "b")),
        (pd.MultiIndex.from_tuples([("a", "")]), "a"),
        (pd.CategoricalIndex(["a"]), "a"),
        (pd.period_range("2020-01", periods=1, freq="M"), "2020-01"),
        (pd.interval_range(0, 1), pd.Interval(0, 1)),
    ],
)
def test_any_column_that_the_frame_finds_is_found(columns, name):
    table = pd.DataFrame([["x"]], columns=columns)
    assert table.llm.summarize(name, model=scripted(says("ok"))[0]).iloc[0].tolist()[:2] == ["x", "ok"]


def test_a_column_named_llm_gets_one_notice():
    install._tell_of_hidden_column.cache_clear()
    table = pd.DataFrame({"llm": ["a"]})
    with pytest.warns(LLMWarning, match=r'df\["llm"\]'):
        assert table.llm.provenance == {}
    assert table.llm.provenance == {}


@pytest.mark.parametrize("duplicate", [copy.copy, copy.deepcopy])
def test_a_copy_has_a_future_of_its_own(duplicate, embedder):
    index = jupyter_llm.Index(["green tea"], embedder)
    (other := duplicate(index)).add("a bus")
    index.add("a red apple")
    assert index.search("apple").text.tolist() == ["a red apple", "green tea"]
    assert sorted(other.search("apple").text) == ["a bus", "green tea"]
    (chat := scripted(says("ok"))[0].chat(system="Be brief.")).send("One")
    (branch := duplicate(chat)).send("Two")
    assert (len(chat.messages), branch.messages[:3]) == (3, chat.messages)


@pytest.mark.parametrize("duplicate", [copy.copy, copy.deepcopy, lambda each: pickle.loads(pickle.dumps(each))])
def test_each_public_object_is_copied_or_refuses_clearly(duplicate, embedder):
    model, table = scripted(says("a"), n_ctx=2000)[0], pd.DataFrame({"text": ["x", "y"], "label": ["a", "b"]})
    classifier = table.llm.teach("text", ["a", "b"], budget=0, model=model, embedder=embedder)
    response, evaluation = model.generate("Hi"), table.llm.evaluate("label", "label")
    for each in (response, model.info, classifier.report, evaluation, LLMError("x")):
        assert repr(duplicate(each)) == repr(each)
    for each in (model, model.stream("Hi"), classifier, table.llm.review("text")):
        with pytest.raises(LLMError, match="pickled"):
            duplicate(each)
    for each in (model.chat(), jupyter_llm.Index("a", embedder)):
        with pytest.raises(LLMError, match="Use save"):
            pickle.dumps(each)


def test_texts_that_a_model_has_no_tokens_for_are_not_called_alike(minilm, frame):
    table = frame({"a": ["😀", "วันนี้อากาศดี", "Great 😀"], "b": ["😡", "บัตรของฉันหาย", "Great"]})
    with pytest.warns(LLMWarning, match="2 of 3.*minilm-multilingual"):
        assert [each is None for each in column(table.llm.similarity("a", "b", model=minilm), "similarity")] == [
            1,
            1,
            0,
        ]
    with pytest.warns(LLMWarning, match="2 of 3.*position 1"):
        minilm.embed(["a", "😀", "😀"])


def test_a_phrase_needs_no_spaces_and_a_variable_may_have_vowel_signs():
    with jupyter_llm.load("minilm-multilingual") as model:
        assert pd.DataFrame({"a": ["中国"]}).llm.similarity("a", "中国", model=model).similarity[0] == pytest.approx(1)
    assert Fields({"नाम": "Ada"}).fill("{नाम}") == "Ada"


def test_two_series_are_matched_by_index():
    texts, colours = pd.Series(["b", "a"]).sort_values(), pd.Series(["of b", "of a"])
    assert in_order_of(colours, texts, "--color").tolist() == ["of a", "of b"]
    with pytest.raises(LLMError, match="index of --color"):
        in_order_of(colours.set_axis([5, 6]), texts, "--color")


def test_twelve_cluster_numbers_get_a_legend():
    drawn = maps.figure(np.eye(12, dtype="f4"), ["x"] * 12, range(12))
    assert [(trace.name, trace.hoverinfo) for trace in drawn.data] == [(str(n), "text+name") for n in range(12)]
