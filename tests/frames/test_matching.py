"""`join` and `dedupe`."""

from unittest import mock

import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import jupyter_llm.frames
from jupyter_llm import LLMError, LLMWarning
from jupyter_llm.labelling.scorers import continuations
from jupyter_llm.matching import candidates, features
from jupyter_llm.matching.candidates import Link, closest
from jupyter_llm.matching.conflicts import NoCheck
from jupyter_llm.matching.features import Features, similarities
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
    with pytest.warns(LLMWarning, match="1 of 4 rows have no partner"):
        inner = frame(SHOP).llm.join(frame(MAKER), "name", model=embedder)
    assert column(inner, "id") == [1, 2, 4]
    assert [each.llm.provenance["similarity"]["counts"]["unmatched"] for each in (joined, inner)] == [1, 1]
    assert joined.llm.provenance["similarity"]["method"] == "join"


def test_k_partners_come_best_first_under_their_rows_index(embedder):
    shop = pd.DataFrame(SHOP, index=pd.MultiIndex.from_tuples([("a", 1)] * 2 + [("b", 2)] * 2))
    joined = shop[:1].llm.join(pd.DataFrame(MAKER), "name", k=2, threshold=0, check_numbers=False, model=embedder)
    assert (joined.id_right.tolist(), joined.index.tolist()) == ([13, 2**60 + 1], [("a", 1)] * 2)


def test_a_row_with_no_text_is_kept_on_the_left_and_told_of_on_the_right(frame, embedder):
    with pytest.warns(LLMWarning) as notices:
        joined = frame({"a": [None, "Violin"]}).llm.join(frame({"b": [None, "Violin"]}), "a", "b", model=embedder)
    assert (column(joined, "b"), column(joined, "similarity_error")) == ([None, "Violin"], ["a is null.", None])
    assert "other frame's rows have no text" in str(notices[0].message)


def test_empty_frames_and_names_that_clash_twice(frame, embedder):
    left, right = frame({"a": ["x"], "a_right": [1]}), frame({"a": ["x"], "similarity": [2]})
    assert list(left.llm.join(right, "a", model=embedder).columns)[2:4] == ["a_right_right", "similarity_right"]
    assert (
        len(left[:0].llm.join(right, "a", by="a", model=embedder)) == len(left[:0].llm.dedupe("a", model=embedder)) == 0
    )
    with pytest.warns(LLMWarning, match="1 of 1 rows have no partner"):
        assert len(left.llm.join(right[:0], "a", model=embedder)) == 0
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
    with pytest.warns(LLMWarning, match="will judge 6 pairs|1 of 2 rows have no partner"):
        joined = frame(SHOP)[:2].llm.join(
            frame(MAKER), "name", condition="{left} is older than {right}", model=model, embedder=embedder
        )
    assert (column(joined, "name"), column(joined, "name_right")) == (["Kettle KT-200"], ["KT350 kettle"])
    assert column(joined, "match_confidence")[0] > 0.99


def test_a_script_that_the_model_lacks_is_matched_by_spelling(embedder):
    left, right = pd.DataFrame({"a": ["บริษัทสยามไฟฟ้า", "ร้านข้าวมันไก่"]}), pd.DataFrame({"a": ["บริษัทสยามไฟฟ้า จำกัด"]})
    with pytest.warns(LLMWarning, match="spelling alone"):
        assert left.llm.join(right, "a", how="left", model=embedder).a_right.notna().tolist() == [True, False]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"other": pl.DataFrame(MAKER)}, "must be a pandas DataFrame"),
        ({"right_on": "title"}, "no column named title"),
        ({"how": "outer"}, "swap"),
        ({"threshold": 80}, "from 0 to 1"),
        ({"k": 0}, "k"),
        ({"one_to_one": "yes"}, "True or False"),
        ({"by": "country"}, "no column named country"),
        ({"by": "id", "other": pd.DataFrame(MAKER).astype(str)}, "number in this frame, and str in the other"),
        ({"by": "id", "other": pd.DataFrame({"name": ["Violin"], "id": [[1]]})}, "plain values"),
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
        marked = table.llm.dedupe("name", condition="{left} resembles {right}", model=model, embedder=embedder)
    assert marked.duplicate_group.tolist() == [0, 0, 1, 2]


@pytest.mark.quick
def test_one_weak_link_does_not_chain_two_groups():
    angles = np.array([0, 0.1, 0.2, 0.75, 0.85, 0.95])
    both = Features(np.column_stack([np.cos(angles), np.sin(angles)]).astype("f4"), trigrams_of(["same"] * 6))
    links = [
        link for found in closest(both, [(np.arange(6), np.arange(6))], 6) for link in found if link.similarity >= 0.93
    ]
    assert Link(2, 3, pytest.approx(0.94, abs=0.01)) in links
    verdicts = {text: {link.right: True for link in links if link.left == text} for text in range(6)}
    for agree in (similar_on_average(both, 0.93), mostly_confirmed(verdicts)):
        groups = list(map(groups_of(links, agree, NoCheck([])).get, range(6)))
        assert groups == [groups[0]] * 3 + [groups[3]] * 3 != [groups[0]] * 6


@pytest.mark.quick
@settings(max_examples=25)
@given(st.lists(st.text(min_size=1), min_size=2, max_size=12), st.integers(1, 40))
def test_blocks_find_what_all_pairs_would(texts, scores_at_once):
    vectors = np.random.default_rng(len(texts)).normal(size=(len(texts), 4)).astype("f4")
    both = Features(vectors / np.linalg.norm(vectors, axis=1, keepdims=True), trigrams_of(texts))
    rows = np.arange(len(texts))
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(candidates, "_SCORES_AT_ONCE", scores_at_once)
        patch.setattr(candidates, "_PAIRS_AT_ONCE", scores_at_once)
        found = [[link.similarity for link in links[:2]] for links in closest(both, [(rows, rows)], 2)]
    every = [similarities(both[[row] * len(texts)], both) for row in rows]
    np.testing.assert_allclose(found, [np.sort(row)[::-1][:2] for row in every], atol=1e-4)


def test_a_code_is_found_among_more_texts_than_the_shortlist_holds():
    texts = [f"part {number * 7919:07d}" for number in range(300)]
    vectors = np.random.default_rng(0).normal(size=(301, 64)).astype("f4") / 8
    both = Features(vectors, trigrams_of([*texts, texts[123].replace("part ", "#")]))
    assert next(closest(both, [(np.array([300]), np.arange(300))], 1))[0].right == 123


def test_a_row_that_was_only_truncated_and_has_no_partner_is_dropped(frame, embedder):
    left = frame({"name": ["Garden hose. " * 200, "Violin" + " ." * 300]})
    with pytest.warns(LLMWarning, match="cut at 256 tokens|1 of 2 rows have no partner"):
        joined = left.llm.join(frame(MAKER), "name", model=embedder)
    assert (column(joined, "name_right"), column(joined, "similarity_error")) == (["Violin"], [None])
    assert column(joined, "similarity_warning")[0].startswith("truncated")


def partners(left, right, on="a", **options):
    """For each left row, the position of its partner."""
    right = pd.DataFrame(right).assign(row=lambda each: range(len(each)))
    return column(pd.DataFrame(left).llm.join(right, on, how="left", **options), "row")


def test_numbers_that_differ_keep_rows_apart_at_any_threshold(embedder):
    left = {"a": ["Dose 2.5 mg", "Balance -100.00", "Invoice 2024-0137"]}
    right = {"a": ["Dose 25 mg", "Balance 100.00", "Invoice 2024-0138", "dose: 2.50 mg"]}
    assert partners(left, right, model=embedder) == [3, None, None]
    assert partners({"a": ["-100.00"]}, {"a": ["100.00"]}, threshold=0, model=embedder) == [None]
    assert partners(left, right, check_numbers=False, model=embedder) == [3, 1, 2]
    marked = pd.DataFrame({"a": left["a"] + right["a"]}).llm.dedupe("a", model=embedder)
    assert marked.duplicate_group.tolist() == [0, 1, 2, 3, 4, 5, 0]


def test_an_amount_in_another_unit_is_found_among_many_that_look_closer(embedder):
    right = {"a": [f"Flour {grams} g" for grams in range(1450, 1550)]}
    assert partners({"a": ["Flour 1,5 kg"]}, right, model=embedder) == [50]


def test_a_text_with_no_number_does_not_bring_two_numbers_together(embedder):
    table = pd.DataFrame({"a": ["Amoxicillin oral suspension" + dose for dose in (" 5 mg", "", " 50 mg")]})
    five, plain, fifty = table.llm.dedupe("a", model=embedder).duplicate_group
    assert five != fifty
    assert plain in (five, fifty)


def test_records_are_compared_column_by_column(embedder):
    left = {"item": ["Bolt"], "width": [10], "length": [40]}
    right = {"item": ["Bolt", "bolt"], "width": [40, 10.0], "length": [10, None]}
    assert partners(left, right, list(left), model=embedder) == [1]
    left, right = {"from": ["Leeds"], "to": ["York"]}, {"from": ["York", "Leeds"], "to": ["Leeds", "York stn"]}
    assert partners(left, right, list(left), model=embedder) == [1]


def test_a_person_with_a_mistyped_number_is_found_and_the_next_invoice_is_not(frame, embedder):
    people = {"name": ["Ada Okafor", "Ada Okafor"], "street": ["12 Mill Lane"] * 2, "postcode": [4814, 4184]}
    invoices = {"name": ["Blue Kiln Pottery"] * 2, "street": ["12 Mill Lane"] * 2, "no": ["2024-0137", "2024-0138"]}
    assert column(frame(people).llm.dedupe(list(people), model=embedder), "is_duplicate") == [False, True]
    assert column(frame(invoices).llm.dedupe(list(invoices), model=embedder), "is_duplicate") == [False, False]


def test_one_to_one_gives_each_right_row_to_its_best_partner(embedder):
    left = {"a": ["Northwind Trader", "Northwind Traders", "Blue Kiln", "Blue Kiln", "Blue Kiln"]}
    right = {"a": ["Blue Kiln", "Northwind Traders", "Northwind Trading", "Blue Kiln"]}
    assert partners(left, right, model=embedder) == [1, 1, 0, 0, 0]
    assert partners(left, right, one_to_one=True, model=embedder) == [2, 1, 0, 3, None]
    assert partners({"a": ["Blue Kiln"] * 2}, right, one_to_one=True, k=2, model=embedder) == [0, 3, None]


@pytest.mark.parametrize("at_once", [1, 50_000])
def test_by_compares_only_rows_that_are_equal_in_it(at_once, frame, embedder, monkeypatch):
    monkeypatch.setattr(features, "_RECORDS_AT_ONCE", at_once)
    left = frame({"a": ["Blue Kiln"] * 4, "land": ["fr", "de", None, "it"], "year": [1, 1, 1, 1]})
    right = frame({"a": ["Blue Kiln", "BLUE KILN", "blue kiln"], "land": ["de", None, "fr"], "year": [1.0] * 3})
    joined = left.llm.join(right, "a", by=["land", "year"], how="left", model=embedder)
    assert column(joined, "a_right") == ["blue kiln", "Blue Kiln", "BLUE KILN", None]
    table = frame({"a": ["Blue Kiln", "Blue Kiln", "BLUE KILN", "blue kiln", "Blue kiln"], "land": list("ababb")})
    assert column(table.llm.dedupe("a", by="land", model=embedder), "duplicate_group") == [0, 1, 0, 1, 1]


def test_no_result_depends_on_the_rows_order(embedder):
    names = [
        f"{maker} {thing}" for maker in ("Acme", "ACME", "Acme Co") for thing in ("lamp", "Lamp", "lamp 5 W", "lamp 9W")
    ]
    table, results = pd.DataFrame({"a": names, "land": list("xy") * 6}), []
    for seed in range(3):
        left, right = (table.sample(frac=1, random_state=seed + side) for side in (0, 9))
        joined = left.llm.join(right.drop([0, 5]), "a", one_to_one=True, how="left", model=embedder)
        groups = left.llm.dedupe("a", by="land", model=embedder).groupby("duplicate_group").a
        results.append((set(zip(joined.a, joined.a_right.fillna(""), strict=True)), {frozenset(a) for _, a in groups}))
    assert results[0] == results[1] == results[2]


@pytest.fixture(scope="module")
def nli():
    with jupyter_llm.load("minilm-nli") as model:
        yield model


def test_a_claim_of_sameness_weighs_numbers_and_similarity_beside_its_judge(nli, embedder):
    left = {"a": ["Dose 2.5 mg", "Sony Lightweight Tripod - Black Finish - VCTR640", "fridge", "Garden hose"]}
    right = {"a": ["Dose 25 mg", "Sony VCT-R640 Tripod", "refrigerator"]}
    assert partners(left, right, model=embedder) == [None, 1, None, None]
    assert partners(left, right, condition=f"{SAME} product", model=nli, embedder=embedder) == [None, 1, 2, None]


@pytest.mark.parametrize(
    "condition", ["{left} is newer than {right}", f"{SAME} colour", "{left} is not the same as {right}"]
)
def test_numbers_do_not_veto_another_kind_of_condition(condition, embedder):
    model, _ = judge(lambda statement: "not" not in condition)
    left, right = {"a": ["Kettle KT-350"]}, {"a": ["Kettle KT-200"]}
    with pytest.warns(LLMWarning, match="will judge"):
        assert partners(left, right, condition=condition, model=model, embedder=embedder) == [0]


def test_a_candidate_that_the_judge_cannot_read_is_told_of(embedder):
    model, _ = judge(lambda statement: True)
    long = "Kettle " + "steel " * 200
    left, right, models = (
        pd.DataFrame({"a": [long]}),
        pd.DataFrame({"a": [long + "!"]}),
        {"model": model, "embedder": embedder},
    )
    with pytest.warns(LLMWarning):
        same, other = (left.llm.join(right, "a", condition=each, **models) for each in (SAME, "{left} fits {right}"))
    assert (same.a_right.notna().tolist(), other.similarity_error.notna().tolist()) == ([True], [True])
    with pytest.warns(LLMWarning):
        marked = pd.concat([left, right]).llm.dedupe("a", condition="{left} fits {right}", **models)
    assert all("could not be judged" in each for each in [*same.similarity_warning, *marked.duplicate_warning])


def test_a_long_run_advises_a_budget_only_where_there_is_one(embedder):
    table, model = pd.DataFrame({"name": ["Kettle", "Kettles"]}), judge(lambda statement: True)[0]
    with mock.patch.object(continuations, "progress_of_rows", wraps=continuations.progress_of_rows) as progress:
        with pytest.warns(LLMWarning, match="will judge"):
            table.llm.dedupe("name", condition="{left} resembles {right}", model=model, embedder=embedder)
        assert {call.args[2] for call in progress.call_args_list} == {""}
        table.llm.verify("{name} is a kettle", model=model)
        assert "budget=" in progress.call_args.args[2]
