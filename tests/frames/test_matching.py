"""`join` and `dedupe`."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import jupyter_llm.frames  # noqa: F401
from jupyter_llm import LLMError, LLMWarning
from jupyter_llm.matching import candidates
from jupyter_llm.matching.candidates import Features, Link, closest, similarities
from jupyter_llm.matching.groups import groups_of, mostly_confirmed, similar_on_average
from jupyter_llm.matching.spelling import trigrams_of
from support.frames import column
from support.scripted import SIZE, scripted

pytestmark = pytest.mark.usefixtures("empty_home")
SHOP = {"name": ["Kettle KT-200", "Kettle KT-350", "Garden hose", "Jon Smith pen"], "id": [1, 2, 3, 4]}
MAKER = {"name": ["KT350 kettle", "John Smith pen", "KT200 kettle", "Violin"], "id": [2**60 + 1, 12, 13, 14]}
SAME = "{left} and {right} are the same"


def judge(is_true):
    """It says true if `is_true` holds for the statement, and has no leaning on made-up texts."""

    def script(tokens):
        statement = bytes(token % 256 for token in tokens).decode(errors="replace").rpartition("\n\n")[2]
        logits = np.zeros(SIZE, np.float32)
        logits[ord("t")] = (9 if is_true(statement) else -9) if "ettle" in statement else 0
        logits[ord("f")] = 0 if "ettle" in statement or "pen" not in statement else 9
        return logits

    return scripted(script, n_ctx=1000, batch_tokens=500)


def test_part_numbers_and_misspellings_find_their_partners_and_the_rest_none(frame, embedder):
    joined = frame(SHOP).llm.join(frame(MAKER), "name", how="left", model=embedder)
    assert list(joined.columns) == ["name", "id", "name_right", "id_right", "similarity", "similarity_error"]
    assert column(joined, "id_right") == [13, 2**60 + 1, None, 12]
    assert column(frame(SHOP).llm.join(frame(MAKER), "name", model=embedder), "id") == [1, 2, 4]
    assert joined.llm.provenance["similarity"]["method"] == "join"


def test_k_partners_come_best_first_under_their_rows_index(embedder):
    shop = pd.DataFrame(SHOP, index=pd.MultiIndex.from_tuples([("a", 1)] * 2 + [("b", 2)] * 2))
    joined = shop[:1].llm.join(pd.DataFrame(MAKER), "name", k=2, threshold=0, model=embedder)
    assert (joined.id_right.tolist(), joined.index.tolist()) == ([13, 2**60 + 1], [("a", 1)] * 2)


def test_a_row_with_no_text_is_kept_on_the_left_and_told_of_on_the_right(frame, embedder):
    with pytest.warns(LLMWarning) as notices:
        joined = frame({"a": [None, "Violin"]}).llm.join(frame({"b": [None, "Violin"]}), "a", "b", model=embedder)
    assert (column(joined, "b"), column(joined, "similarity_error")) == ([None, "Violin"], ["a is null.", None])
    assert "other frame's rows have no text" in str(notices[0].message)


def test_empty_frames_and_names_that_clash_twice(frame, embedder):
    left, right = frame({"a": ["x"], "a_right": [1]}), frame({"a": ["x"], "similarity": [2]})
    assert list(left.llm.join(right, "a", model=embedder).columns)[2:4] == ["a_right_right", "similarity_right"]
    assert len(left[:0].llm.join(right, "a", model=embedder)) == len(left.llm.join(right[:0], "a", model=embedder)) == 0
    assert column(left.llm.join(right[:0], "a", how="left", model=embedder), "similarity") == [None]


def test_every_kind_of_pandas_column_survives_an_unmatched_row(embedder):
    kinds = {
        "name": pd.Categorical(["Violin"]),
        "flag": [True],
        "when": pd.to_datetime(["2020-01-01"], utc=True),
        "arrow": pd.array([7], "int64[pyarrow]"),
        "list": [[1]],
    }
    joined = pd.DataFrame({"text": pd.array(["Violin", "Hose"], "string")}).llm.join(
        pd.DataFrame(kinds), "text", "name", how="left", model=embedder
    )
    assert [column(joined, name) for name in kinds] == [[each[0], None] for each in kinds.values()]


def test_a_condition_is_judged_on_a_few_candidates_whose_number_is_told_first(frame, embedder):
    model, _ = judge(lambda statement: "KT-200" in statement and "KT350" in statement)
    with pytest.warns(LLMWarning, match="will judge 6 pairs"):
        joined = frame(SHOP)[:2].llm.join(frame(MAKER), "name", condition=SAME, model=model, embedder=embedder)
    assert (column(joined, "name"), column(joined, "name_right")) == (["Kettle KT-200"], ["KT350 kettle"])
    assert column(joined, "match_confidence")[0] > 0.99


def test_a_script_that_the_model_lacks_is_matched_by_spelling(embedder):
    left, right = pd.DataFrame({"a": ["บริษัทสยามไฟฟ้า", "ร้านข้าวมันไก่"]}), pd.DataFrame({"a": ["บริษัทสยามไฟฟ้า จำกัด"]})
    with pytest.warns(LLMWarning, match="spelling alone"):
        assert left.llm.join(right, "a", model=embedder).index.tolist() == [0]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"other": pl.DataFrame(MAKER)}, "must be a pandas DataFrame"),
        ({"right_on": "title"}, "no column named title"),
        ({"how": "outer"}, "swap"),
        ({"threshold": 80}, "from 0 to 1"),
        ({"k": 0}, "k"),
        ({"condition": "{left} is a kettle"}, "about {left} and {right}"),
        ({"instructions": "Be strict."}, "only embedded"),
        ({"temperature": 1}, "temperature"),
    ],
)
def test_a_wrong_argument_is_named(arguments, message, embedder):
    with pytest.raises(LLMError, match=message):
        pd.DataFrame(SHOP).llm.join(**{"other": pd.DataFrame(MAKER), "left_on": "name", "model": embedder} | arguments)


def test_dedupe_marks_all_but_each_groups_first_row(frame, embedder):
    table = frame({"name": ["Northwind Ltd.", "Blue Kiln", None, "NORTHWIND LTD", "Blue Kiln"], "n": range(5)})
    with pytest.warns(LLMWarning, match="1 of 5"):
        marked = table.llm.dedupe("name", model=embedder)
    assert column(marked, "duplicate_group") == [0, 1, None, 0, 1]
    assert column(marked, "is_duplicate") == [False, False, None, True, True]


def test_dedupe_follows_its_judge(embedder):
    model, _ = judge(lambda statement: statement.count("200") == 2)
    table = pd.DataFrame({"name": ["Kettle 200", "Kettle 2000", "Kettle 350", "Kettle 350 W"]})
    with pytest.warns(LLMWarning, match="will judge 6 pairs"):
        marked = table.llm.dedupe("name", condition=SAME, model=model, embedder=embedder)
    assert marked.duplicate_group.tolist() == [0, 0, 1, 2]


@pytest.mark.quick
def test_one_weak_link_does_not_chain_two_groups():
    angles = np.array([0, 0.1, 0.2, 0.75, 0.85, 0.95])
    features = Features(np.column_stack([np.cos(angles), np.sin(angles)]).astype("f4"), trigrams_of(["same"] * 6))
    links = [link for found in closest(features, features, 6) for link in found if link.similarity >= 0.93]
    assert Link(2, 3, pytest.approx(0.94, abs=0.01)) in links
    verdicts = {text: {link.right: True for link in links if link.left == text} for text in range(6)}
    for agree in (similar_on_average(features, 0.93), mostly_confirmed(verdicts)):
        groups = groups_of(6, links, agree)
        assert groups == [groups[0]] * 3 + [groups[3]] * 3 != [groups[0]] * 6


@pytest.mark.quick
@settings(max_examples=25)
@given(st.lists(st.text(min_size=1), min_size=2, max_size=12), st.integers(1, 40))
def test_blocks_find_what_all_pairs_would(texts, scores_at_once):
    vectors = np.random.default_rng(len(texts)).normal(size=(len(texts), 4)).astype("f4")
    features = Features(vectors / np.linalg.norm(vectors, axis=1, keepdims=True), trigrams_of(texts))
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(candidates, "_SCORES_AT_ONCE", scores_at_once)
        found = [[link.similarity for link in links] for links in closest(features, features, 2)]
    every = [similarities(features[[row] * len(texts)], features) for row in range(len(texts))]
    np.testing.assert_allclose(found, [np.sort(row)[::-1][:2] for row in every], atol=1e-4)


def test_a_code_is_found_among_more_texts_than_the_shortlist_holds():
    texts = [f"part {number * 7919:07d}" for number in range(300)]
    vectors = np.random.default_rng(0).normal(size=(301, 64)).astype("f4") / 8
    features = Features(vectors, trigrams_of([texts[123].replace("part ", "#"), *texts]))
    assert next(closest(features[:1], features[1:], 1))[0].right == 123


def test_a_row_that_was_only_truncated_and_has_no_partner_is_dropped(frame, embedder):
    left = frame({"name": ["Garden hose. " * 200, "Violin" + " ." * 300]})
    with pytest.warns(LLMWarning, match="cut at 256 tokens"):
        joined = left.llm.join(frame(MAKER), "name", model=embedder)
    assert (column(joined, "name_right"), column(joined, "similarity_error")) == (["Violin"], [None])
    assert column(joined, "similarity_warning")[0].startswith("truncated")
