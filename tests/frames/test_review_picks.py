"""Diverse rows, samples within groups, and verdicts that come from a spreadsheet."""

import collections
import io

import numpy as np
import pandas as pd
import polars as pl
import pytest

import jupyter_llm.frames  # noqa: F401
from jupyter_llm import LLMError, LLMWarning, SettingError
from jupyter_llm.frames.pipeline.confidences import claim_threshold
from jupyter_llm.frames.pipeline.tables import table_of
from support.frames import through_csv
from support.tickets import LABELS, teacher, tickets

pytestmark = pytest.mark.usefixtures("empty_home")
TICKETS = tickets()[:96].set_axis(range(1000, 1096))


def record_truth(review):
    review.record(review.rows.truth)
    return review


def test_diverse_rows_cover_the_table_in_any_order_and_go_on_from_their_verdicts(embedder):
    def diverse(table, n):
        return table.llm.review("text", labels=LABELS, pick="diverse", n=n, embedder=embedder)

    first = diverse(TICKETS, 3)
    assert sorted(first.rows.truth) == LABELS
    assert diverse(TICKETS[::-1], 3).rows.equals(first.rows)
    record_truth(first)
    more = diverse(TICKETS, 12)
    rows = more.rows
    assert (more.done, len(rows), list(rows.index[:3])) == (3, 12, list(first.rows.index))
    more.record(rows.truth[3:6])
    assert diverse(TICKETS, 12).rows.equals(rows)
    more.answer(None)
    assert (len(record_truth(more).examples), more.picks, len(more.sample)) == (12, ["diverse"] * 12, 0)
    assert sorted(more.pool) == sorted(TICKETS.text)


def test_no_row_of_the_sample_becomes_an_example(embedder):
    table = TICKETS.assign(label=TICKETS.truth, label_confidence=np.arange(96) / 96)
    review = table.llm.review("text", n=30, embedder=embedder)
    skipped = review.current().text
    review.answer(None)
    for pick in ("random", "diverse", "unsure"):
        review.choose_pick(pick)
        record_truth(review)
    assert (len({*review.sample.text, *review.examples.text, skipped}), review.skipped) == (91, 1)
    assert review.picks == ["diverse"] * 30 + ["unsure"] * 30


@pytest.mark.quick
@pytest.mark.parametrize("multi", [False, True])
def test_verdicts_from_before_any_model_are_found_after_classify(multi):
    table = TICKETS[:6]
    first = record_truth(table.llm.review("text", labels=dict.fromkeys(LABELS, "a topic"), multi=multi, n=4))
    out = table.llm.classify("text", LABELS, multi=multi, model=teacher()[0])
    assert (first.done, out.llm.review("text").sample.equals(first.sample)) == (4, True)
    with pytest.warns(LLMWarning, match="If they answer this question"):
        out.rename(columns={"label": "topic"}).llm.review("text", "topic")


@pytest.mark.quick
def test_the_least_sure_rows_of_a_claim_are_nearest_to_its_threshold():
    holds = np.array([0.02, 0.3, 0.48, 0.55, 0.99])
    table = pd.DataFrame({"text": [*"abcde"], "match": holds > 0.5, "match_confidence": holds})
    assert table.llm.review("text", "match", 3, pick="unsure").rows.text.tolist() == [*"cdb"]
    assert claim_threshold(table_of(table), "match", {"claim": "{text} is odd", "threshold": 0.8}) == 0.8
    labelled = table.assign(match_confidence=np.maximum(holds, 1 - holds))
    assert claim_threshold(table_of(labelled), "match", {}) is None


@pytest.mark.quick
def test_a_random_sample_goes_to_a_spreadsheet_without_the_models_labels_and_comes_back():
    table = TICKETS.assign(label="card", label_confidence=0.9, label_refund=0.1)
    review = table.llm.review("text", labels=LABELS, n=10)
    assert list(review.rows) == ["text", "truth"]
    written = review.rows.assign(verdict=" " + review.rows.truth.str.upper())[::-1].to_csv()
    with pytest.raises(SettingError, match="index_col=0"):
        review.record(pd.read_csv(io.StringIO(written)).verdict)
    review.record(pd.read_csv(io.StringIO(written), index_col=0).verdict)
    assert review.sample.to_numpy().tolist() == review.rows.to_numpy().tolist()


@pytest.mark.quick
def test_a_whole_column_of_truths_fills_only_the_current_pick(frame):
    table = frame({"text": list(TICKETS.text), "truth": list(TICKETS.truth)})
    review = table.llm.review("text", labels=LABELS, n=10)
    rows = review.rows
    with pytest.warns(LLMWarning, match="86 rows were not stored"):
        review.record(table["truth"])
    assert (review.sample.label.tolist(), len(review.examples)) == (TICKETS.truth.iloc[rows.index].tolist(), 0)
    assert table.llm.review("text", labels=LABELS, n=20).done == 10


@pytest.mark.quick
@pytest.mark.parametrize(
    ("labels", "multi", "cells", "expected"),
    [
        ([1, 2], False, ["1", 2.0, " 1.0", np.int8(2)], [1, 2, 1, 2]),
        (["1", "02"], False, [1, 2.0, "02", "1"], ["1", "02", "02", "1"]),
        ([True, False], False, ["TRUE", "false ", 1.0, np.False_], [True, False, True, False]),
        (["a b", "c, d"], False, ["A\xa0 B", "c, d", "C, D", ["a b"]], ["a b", "c, d", "c, d", "a b"]),
        (["a", "b"], True, ["B; a", "['b']", "[]", {"A"}], [["a", "b"], ["b"], [], ["a"]]),
        ([1, 2], True, ["1|2", "[2]", 1.0, np.array([2, 1])], [[1, 2], [2], [1], [1, 2]]),
        (["a", "b"], False, [None, np.nan, " ", pd.NA], []),
    ],
)
@pytest.mark.filterwarnings("ignore:All of these labels are blank")
def test_cells_are_read_as_the_labels_that_they_are(labels, multi, cells, expected):
    review = TICKETS.llm.review("text", labels=labels, multi=multi, n=4)
    review.record(dict(zip(map(str, review.rows.index), cells, strict=True)))
    assert repr(review.sample.label.tolist()) == repr(expected)


@pytest.mark.quick
@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({1000: "card", 1001: "refnud"}, "Row 1001 has 'refnud'.*Did you mean refund"),
        ({1000: "card", 7: "card"}, "no row 7"),
        ({1000: "card|refund"}, "has 2 labels"),
        ({1000: {"a": 1}}, "not one of the labels"),
        (pd.Series(["card", "refund"], index=[1000, 1000]), "more than one verdict"),
        (pl.Series(["card"]), "each of the table's 3 rows"),
        (["card"] * 3, "not a list"),
        (TICKETS, "give one column"),
    ],
)
def test_a_sheet_with_a_fault_stores_nothing(given, message):
    review = TICKETS[:3].llm.review("text", labels=LABELS)
    with pytest.raises(SettingError, match=message):
        review.record(given)
    assert not review.file.exists()


@pytest.mark.quick
def test_a_table_whose_index_repeats_cannot_take_a_sheet():
    with pytest.raises(SettingError, match="reset_index"):
        TICKETS[:2].set_axis([0, 0]).llm.review("text", labels=LABELS).record({0: "card"})


@pytest.mark.quick
def test_blanks_stay_open_and_a_correction_stays_in_its_pick():
    table = TICKETS[:5].assign(label="card", label_confidence=np.arange(5) / 5)
    table.llm.review("text", labels=LABELS, pick="unsure", n=1).answer("card")
    review = table.llm.review("text", labels=LABELS)
    blank = next(key for key in review.rows.index if key != 1000)
    review.record(dict.fromkeys(table.index, "refund") | {blank: ""})
    assert (review.gaps, review.current().text, review.examples.label.tolist()) == (1, table.text[blank], ["refund"])


def by_month(frame=pd.DataFrame):
    months = ["jan"] * 70 + ["feb"] * 20 + ["mar"] * 2 + [None] * 4
    return frame({"text": list(TICKETS.text), "truth": list(TICKETS.truth), "month": months})


@pytest.mark.quick
def test_groups_take_turns_and_a_skipped_row_is_replaced_from_its_own(frame):
    review = by_month(frame).llm.review("text", labels=LABELS, n=21, by="month")
    review.answer(None)
    for _ in range(4):
        review.answer("card")
    assert (review.by, list(review.sample), review.skipped) == (["month"], ["text", "label", "month"], 1)
    assert review.sample.month.fillna("none").tolist() == ["jan", "feb", "none", "mar"]
    counts = record_truth(review).sample.month.fillna("none").value_counts().to_dict()
    assert counts == {"jan": 8, "feb": 7, "none": 4, "mar": 2}
    assert through_csv(by_month()[::-1]).llm.review("text", labels=LABELS, n=21, by="month").done == 21


@pytest.mark.quick
def test_within_a_group_every_row_is_as_likely_to_be_drawn():
    table = pd.DataFrame({"text": [*"aaabcd", *"aab"], "group": [0] * 6 + [1] * 3})
    reviews = (table.llm.review("text", labels=LABELS, n=2, by="group", seed=seed) for seed in range(300))
    drawn = collections.Counter(key for review in reviews for key in review.rows.index)
    assert [drawn[key] / 300 for key in range(9)] == pytest.approx([1 / 6] * 6 + [1 / 3] * 3, abs=0.07)


@pytest.mark.quick
def test_a_sample_within_groups_is_not_taken_for_a_simple_one(tmp_path):
    grouped = record_truth(by_month().llm.review("text", labels=LABELS, n=20, by="month"))
    simple = by_month().llm.review("text", labels=LABELS, n=96)
    fresh = by_month().llm.review("text", labels=LABELS, n=96, file=tmp_path / "fresh.json")
    assert (simple.file, simple.gaps, simple.done < 15) == (grouped.file, 0, True)
    assert simple.sample.text.tolist() == fresh.rows.text.tolist()[: simple.done]


@pytest.mark.quick
@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"labels": None}, "give labels="),
        ({"by": "mnoth"}, "month"),
        ({"by": "text"}, "another name"),
        ({"by": "month", "n": 3}, "4 groups"),
        ({"pick": "best"}, "diverse"),
        ({"pick": "unsure"}, "confidence column"),
        ({"coder": " "}, "is a name"),
        ({"seed": "a"}, "whole number"),
        ({"multi": "yes"}, "True or False"),
    ],
)
def test_bad_arguments_are_refused(options, message):
    with pytest.raises(LLMError, match=message):
        by_month().llm.review("text", **{"labels": LABELS} | options)


@pytest.mark.quick
def test_a_sheet_holds_no_formula_and_is_not_written_over(tmp_path):
    table = pd.DataFrame({"text": ["=1+1", "@é"], "+id": [-(2**60) - 1, 2]}, index=["-a", "b"])
    review = table.llm.review("text", labels=["x", "y"])
    review.to_csv(file := tmp_path / "sheet.csv")
    assert sorted(file.read_text("utf-8-sig").splitlines()) == [
        f"'-a,'=1+1,{-(2**60) - 1},",
        "b,'@é,2,",
        "row,text,'+id,verdict",
    ]
    pd.read_csv(file, index_col=0).assign(verdict="x").to_csv(file)
    with pytest.warns(LLMWarning, match="left as it is"):
        review.to_csv(file)
    review.record(pd.read_csv(file, index_col=0).verdict)
    assert review.done == 2
