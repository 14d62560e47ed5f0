"""`top`, `topics`, and the names of clusters."""

import numpy as np
import pandas as pd
import pytest

import jupyter_llm.frames  # noqa: F401
from jupyter_llm import LLMWarning, SettingError
from jupyter_llm.labelling.search import search
from jupyter_llm.retrieval import maps
from jupyter_llm.retrieval.keywords import distinct, keywords_of, names_of
from support.frames import column
from support.scripted import SIZE, says, scripted

pytestmark = pytest.mark.usefixtures("empty_home")
TEXTS = ["My card was stolen.", "Someone stole my card!", "My card is lost.", "The soup is cold.", "Lovely soup."]


def counting_marks():
    """The more "!" a statement has, the truer it is."""

    def script(tokens):
        logits = np.zeros(SIZE, np.float32)
        logits[ord("t")] = bytes(token % 256 for token in tokens).rpartition(b"\n\n")[2].count(b"!")
        return logits

    return scripted(script, n_ctx=1000, batch_tokens=500)


@pytest.mark.quick
def test_top_keeps_the_likeliest_rows_best_first(frame):
    with pytest.warns(LLMWarning, match="1 of 4"):
        best = frame({"text": ["a!", "b", None, "c!!"]}).llm.top("{text} is urgent", k=2, model=counting_marks()[0])
    assert column(best, "text") == ["c!!", "a!"]
    assert column(best, "score") == pytest.approx([1 / (1 + np.exp(-2)), 1 / (1 + np.exp(-1))], abs=0.02)


def test_with_a_budget_it_reads_only_so_many_and_finds_the_best(embedder):
    texts = [f"Fire in room {n}!!!" if n % 25 == 0 else f"Please order {n} pencils." for n in range(200)]
    model, engine = counting_marks()
    best = pd.DataFrame({"text": texts}).llm.top("{text} is urgent", k=8, budget=24, model=model, embedder=embedder)
    read = b"".join(bytes(token % 256 for token in feed.tokens) for batch in engine.batches for feed in batch)
    assert sorted(best.index) == [*range(0, 200, 25)]
    assert 8 <= read.count(b"pencils") + read.count(b"Fire") <= 24
    with pytest.raises(SettingError, match="budget must be at least"):
        best.llm.top("{text} is urgent", k=8, budget=4, into="again", model=model)


@pytest.mark.quick
def test_the_search_learns_what_the_claims_words_do_not_say():
    vectors, read = np.random.default_rng(0).normal(size=(2000, 8)), []

    def probs_of(rows):
        read.extend(rows)
        return [np.nan if row % 10 == 0 else 1 / (1 + np.exp(-vectors[row, 3])) for row in rows]

    search(vectors, np.eye(8)[0], probs_of, 81, seed=0)
    assert len(read) == len(set(read)) == 81
    assert set(np.argsort(-vectors[:, 3])[:10]) <= set(read)


def test_topics_get_distinct_names_that_colour_the_map(frame, embedder):
    model, _ = scripted(says("Problems"), n_ctx=2000, batch_tokens=500)
    topics = column(frame({"text": TEXTS}).llm.topics("text", k=2, model=model, embedder=embedder), "topic")
    assert topics == ["Problems"] * 3 + ["Problems (soup)"] * 2
    assert [trace.name for trace in maps.figure(embedder.embed(TEXTS), TEXTS, topics).data] == sorted(set(topics))


@pytest.mark.parametrize("name", ["word " * 40, "Keeping bees", "Hive questions"])
def test_a_model_that_rambles_or_copies_its_example_leaves_the_keywords_as_the_name(name, embedder):
    model, _ = scripted(says(name), n_ctx=2000, batch_tokens=500)
    with pytest.warns(LLMWarning, match="named by its keywords"):
        assert (
            pd.DataFrame({"text": TEXTS}).llm.topics("text", 2, model=model, embedder=embedder).topic[0][:4] == "card"
        )


@pytest.mark.quick
@pytest.mark.parametrize(
    ("texts", "first_words"),
    [
        (
            ["I don't know, it doesn't arrive", "Didn’t arrive", "The shop's closed", "Shop won't open"],
            ["arrive", "shop"],
        ),
        (["मेरा कार्ड खो गया", "कार्ड चोरी हुआ", "खाना ठंडा था", "खाना अच्छा लगा"], ["कार्ड", "खाना"]),
        (["我的信用卡丢了", "信用卡被盗", "这家餐厅很好", "餐厅太吵"], ["信用卡", "餐厅"]),
    ],
)
def test_names_are_of_whole_words_in_any_script(texts, first_words):
    assert [name.split(", ")[0] for name in names_of(keywords_of(texts, [0, 0, 1, 1]))] == first_words


@pytest.mark.quick
def test_no_two_names_are_the_same():
    assert distinct(["a, b", "B, a", "a, b", "a, b"], [[], ["c"], [], []]) == [
        "a, b",
        "B, a (c)",
        "a, b (2)",
        "a, b (3)",
    ]
