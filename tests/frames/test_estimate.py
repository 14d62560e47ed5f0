"""`estimate`, as an analyst calls it."""

import copy
import pickle
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest

import jupyter_llm.frames  # noqa: F401
from jupyter_llm import LLMError, LLMWarning, PromptError
from jupyter_llm.common.row_results import EXAMPLE, warnings_as_cell
from jupyter_llm.frames.pipeline.carrying import KEY
from support.frames import column, through_csv
from support.studies import LABELS, as_pandas, in_library, reviewed, study, with_sample

quick = pytest.mark.quick
pytestmark = pytest.mark.usefixtures("empty_home")
TABLE = study()
SAMPLED = with_sample(TABLE, 100)
PROBABILITIES = [f"label_{name}" for name in LABELS]
HOSTILE = "<img src=x onerror=alert(1)> $a$"


def true_shares(table):
    return table.truth.value_counts(normalize=True).reindex(LABELS, fill_value=0).to_numpy()


def holds(result, table):
    return (result.low.to_numpy() <= true_shares(table)) & (true_shares(table) <= result.high.to_numpy())


def width(result):
    return (result.high - result.low).mean()


def recorded(table, method="classify", **arguments):
    table = table.copy()
    record = {"method": method, "columns": ["label"], "input": ["{text}"], "arguments": arguments, "counts": None}
    table.attrs[KEY] = [record]
    return table


def test_the_shares_are_those_of_ppi_python():
    from ppi_py import ppi_mean_pointestimate

    for seed in range(5):
        table = with_sample(TABLE, 300, seed)
        for by, groups in ((None, [table]), ("month", [rows for _, rows in table.groupby("month")])):
            expected = [
                ppi_mean_pointestimate(
                    (rows.checked.dropna() == name).to_numpy(float),
                    rows[f"label_{name}"][rows.checked.notna()].to_numpy(),
                    rows[f"label_{name}"][rows.checked.isna()].to_numpy(),
                ).item()
                for rows in groups
                for name in LABELS
            ]
            np.testing.assert_allclose(table.llm.estimate("label", "checked", by).share, expected, atol=1e-9)


@quick
def test_the_frame_is_the_callers_kind_with_the_same_figures(frame):
    result = in_library(frame, SAMPLED).llm.estimate("label", "checked", by="month")
    assert isinstance(result, frame)
    assert list(result.columns) == ["month", "label", "share", "low", "high", "model_share", "rows", "checked"]
    found, by_month = as_pandas(result).set_index(["month", "label"]), SAMPLED.groupby("month")
    pd.testing.assert_frame_equal(as_pandas(result), as_pandas(SAMPLED[::-1].llm.estimate("label", "checked", "month")))
    assert found.model_share.to_dict() == pytest.approx(by_month.label.value_counts(normalize=True).to_dict())
    assert found.groupby("month").rows.max().to_dict() == by_month.size().to_dict()
    assert found.groupby("month").checked.max().to_dict() == by_month.checked.count().to_dict()
    assert "taken as a random sample" in repr(result) == str(result)
    for same in (pickle.loads(pickle.dumps(result)), copy.deepcopy(result), result.head(9)):
        assert (as_pandas(same).equals(as_pandas(result)), "<svg" in same._repr_html_()) == (True, False)


@quick
def test_every_form_of_truth_gives_the_same_shares(tmp_path):
    review = reviewed(TABLE, tmp_path / "a.json")
    table, expected = TABLE.assign(checked=TABLE.truth[review.rows.index]), TABLE.llm.estimate("label", review)
    typed = table.checked.str.upper().fillna("")
    for truth in ("checked", table.checked.dropna(), table.checked.tolist(), typed, through_csv(review.sample)):
        pd.testing.assert_frame_equal(table.llm.estimate("label", truth), expected)
    assert expected.remarks[0] == "The checked rows were drawn at random."


@quick
def test_the_more_the_model_tells_the_narrower_the_interval():
    table = with_sample(TABLE, 400)
    fewer = [[], PROBABILITIES, [*PROBABILITIES, "label_confidence"]]
    results = [table.drop(columns=names).llm.estimate("label", "checked") for names in fewer]
    assert width(results[0]) < width(results[1]) < width(results[2])
    assert all(holds(each, table).all() for each in results)
    assert results[0].model_share[2] > results[0].high[2]


@quick
def test_a_claims_confidence_is_the_probability_that_it_holds(frame):
    expected = SAMPLED.llm.estimate("label", "checked").iloc[2]
    claims = SAMPLED[["label_service"]].set_axis(["match_confidence"], axis=1)
    claims = claims.assign(match=SAMPLED.label_service > 0.5, checked=(SAMPLED.checked.dropna() == "service"))
    result = in_library(frame, claims).llm.estimate("match", "checked")
    assert column(result, "label") == [True, False]
    assert column(result, "share") == pytest.approx([expected.share, 1 - expected.share])
    assert column(result, "low") == pytest.approx([expected.low, 1 - expected.high])


@quick
def test_each_label_of_a_list_has_its_own_share(frame):
    table = pd.DataFrame({"label": [["a", "b"], ["a"], [], ["b"]] * 100, "label_confidence": 0.9})
    table["truth"] = [["a", "b"], ["a"], ["a"], []] * 25 + [None] * 300
    for each in (in_library(frame, table), through_csv(table)):
        result = each.llm.estimate("label", "truth")
        assert (column(result, "label"), column(result, "model_share")) == (["a", "b"], [0.5, 0.5])
        assert column(result, "share") == pytest.approx([0.75, 0.25])


@quick
def test_a_group_with_no_checked_row_gets_no_share_and_null_is_a_group(frame):
    table = SAMPLED.assign(
        checked=SAMPLED.checked.where(SAMPLED.month != "Mar"), month=SAMPLED.month.replace("Feb", None)
    )
    result = in_library(frame, table).llm.estimate("label", "checked", by="month")
    assert column(result, "month")[::3] == ["Jan", "Mar", None]
    for name in ("share", "low", "high"):
        assert [each is None for each in column(result, name)[::3]] == [False, True, False]
    assert (column(result, "checked")[3], column(result, "model_share")[3] > 0) == (0, True)


@quick
def test_groups_keep_their_type_and_order_and_differ_from_a_baseline():
    periods = pd.PeriodIndex(SAMPLED.month.map({"Jan": "2025-01", "Feb": "2025-02", "Mar": "2025-03"}), freq="M")
    table = SAMPLED.assign(when=periods, size=pd.Categorical(["small", "large"] * 1000, ["small", "large", "unused"]))
    result = table.llm.estimate("label", "checked", by="when", baseline="2025-01")
    assert result.when.dtype == table.when.dtype
    np.testing.assert_allclose(result.difference, result.share - np.tile(result.share[:3], 3))
    assert (result.difference_high - result.difference_low > result.high - result.low).tolist() == [False] * 3 + [
        True
    ] * 6
    both = table.llm.estimate("label", "checked", by=["size", "month"], baseline=("large", "Jan"))
    assert (both["size"].tolist(), both.difference[12:15].tolist()) == (["small"] * 9 + ["large"] * 9, [0] * 3)


@quick
def test_a_table_that_was_checked_whole_has_no_doubt():
    result = TABLE.llm.estimate("label", "truth")
    for name in ("share", "low", "high"):
        np.testing.assert_allclose(result[name], true_shares(TABLE))
    assert result.rows_to_halve is None


@quick
def test_examples_count_with_their_own_labels_and_not_as_a_sample():
    """They are most of the table's rows about service, so a sample that had them would find far too many."""
    is_example = (TABLE.truth == "service") & (TABLE.index < 1500)
    table = SAMPLED.assign(label=TABLE.truth.where(is_example, TABLE.label), label_error=None)
    table["label_warning"] = np.where(is_example, warnings_as_cell((EXAMPLE,)), None)
    others = table[~is_example].llm.estimate("label", "checked")
    expected = (others.share * others.rows + [0, 0, is_example.sum()]) / len(table)
    for truth in (table.checked, table.checked.mask(is_example, "service")):
        result = table.llm.estimate("label", truth)
        np.testing.assert_allclose(result.share, expected)
        assert (result.checked[0], result.rows[0]) == (others.checked[0], 2000)
    assert f"examples: {is_example.sum()}." in repr(result)


@quick
def test_rows_that_failed_are_estimated_too_and_rows_with_no_text_are_not(frame):
    table = with_sample(TABLE, 300)
    table.loc[(table.truth == "price") & (table.index < 1200), ["label", "label_confidence", *PROBABILITIES]] = None
    blank = pd.DataFrame({"text": [None, " "] * 250, "month": "Jan"})
    result = in_library(frame, pd.concat([table, blank])).llm.estimate("label", "checked")
    assert (holds(as_pandas(result), table).all(), column(result, "rows")) == (True, [2000] * 3)
    assert column(result, "model_share")[1] < column(result, "low")[1]
    assert f"could not label: {table.label.isna().sum()}." in repr(result)
    assert "left out: 500." in repr(result)


@quick
def test_the_interval_holds_whatever_the_skipped_rows_are(tmp_path):
    review, truth_of = TABLE.llm.review("text", n=80, file=tmp_path / "a.json", seed=1), TABLE.set_index("text").truth
    while row := review.current():
        review.answer(None if truth_of[row.text] == "price" else truth_of[row.text])
    result = TABLE.llm.estimate("label", review)
    assert (result.share[1], result.checked[1], holds(result, TABLE).all()) == (0, 80, True)
    assert f"skipped or disputed: {review.skipped}." in repr(result)
    assert TABLE.llm.evaluate("label", review).undecided == review.skipped > 20


@quick
def test_a_sample_within_groups_is_weighted(tmp_path, frame):
    """The small months are all about service, and the model gets none of them right."""
    table = TABLE.assign(truth=TABLE.truth.where(TABLE.month == "Jan", "service"), half=TABLE.index % 2)
    table = table.assign(label=table.label.where(table.month == "Jan", "food"), other=table.truth)
    table = table.drop(columns=PROBABILITIES)
    review, own = reviewed(table, tmp_path / "a.json", n=150, by="month"), in_library(frame, table)
    for truth in (review, review.sample):
        assert holds(as_pandas(own.llm.estimate("label", truth)), table).all()
    halves = as_pandas(own.llm.estimate("label", review, by="half"))
    assert all(holds(rows, table[table.half == half]).all() for half, rows in halves.groupby("half"))
    assert column(own.llm.estimate("label", review, by="month"), "checked") == [50] * 9

    sample = table.loc[review.rows.index]
    accuracy = (sample.label == sample.truth).groupby(sample.month).mean() @ table.month.value_counts(normalize=True)
    evaluation = own.llm.evaluate("label", review)
    assert (evaluation.accuracy, "weighted" in repr(evaluation)) == (pytest.approx(accuracy), True)
    assert column(own.llm.compare(["label", "other"], review), "difference") == pytest.approx([0, 1 - accuracy])
    with pytest.raises(PromptError, match="within groups of month"):
        table.drop(columns="month").llm.estimate("label", review)


@quick
def test_groups_that_a_sample_has_not_reached_could_have_any_label(tmp_path):
    table = TABLE.assign(truth=TABLE.truth.where(TABLE.month != "Feb", "service"))
    sample = reviewed(table, tmp_path / "a.json", n=600, by="month").sample
    result = table.llm.estimate("label", sample[sample.month != "Feb"])
    assert (holds(result, table).all(), "has not reached" in repr(result)) == (True, True)


def repeated():
    """One text is a third of the table."""
    return pd.concat([TABLE, TABLE[TABLE.truth == "service"].iloc[[0] * 1000]], ignore_index=True)


@quick
def test_a_share_is_of_rows_however_many_are_copies(tmp_path):
    table = repeated()
    review = reviewed(table, tmp_path / "a.json", n=150)
    for truth in (review, through_csv(review.sample)):
        result = table.llm.estimate("label", truth)
        assert (holds(result, table).all(), result.checked[0]) == (True, 150)
    part = table[:2100]  # It has a tenth of the copies, and so about a tenth of their draws.
    assert holds(part.llm.estimate("label", review), part).all()
    of_part = table.llm.estimate("label", reviewed(table.sample(600, random_state=0), tmp_path / "b.json", n=150))
    assert (holds(of_part, table).all(), of_part.checked[0], "600 of the 3,000" in repr(of_part)) == (True, 150, True)


@quick
def test_a_sample_of_texts_is_refused_if_a_few_texts_are_much_of_the_table(tmp_path):
    table = repeated()
    texts = table.drop_duplicates("text")
    listed = texts[:200][["text", "truth"]].set_axis(["text", "label"], axis=1)
    merged = table.text.map(listed.set_index("text").label)
    for truth in (reviewed(texts, tmp_path / "a.json"), listed, merged):
        with pytest.raises(PromptError, match="sample of different texts"):
            table.llm.estimate("label", truth)
    whole = table.llm.estimate("label", texts.assign(label=texts.truth))
    np.testing.assert_allclose(whole.high, true_shares(table))


@quick
def test_verdicts_that_were_merged_in_by_text_are_one_observation_each():
    once, five_times = (pd.concat([SAMPLED] * count).llm.estimate("label", "checked") for count in (1, 5))
    np.testing.assert_allclose(five_times[["share", "low", "high"]], once[["share", "low", "high"]], atol=1e-3)


@quick
def test_rows_that_were_picked_are_no_sample(tmp_path):
    unsure = reviewed(TABLE, tmp_path / "a.json", pick="unsure")
    for truth in (unsure, unsure.examples, unsure.labelled):
        for verb in (TABLE.llm.estimate, TABLE.llm.evaluate, TABLE.llm.report):
            with pytest.raises(PromptError, match=r"Only a random sample.*not typical"):
                verb("label", truth)
    least_sure = TABLE.nsmallest(100, "label_confidence")
    with pytest.raises(PromptError, match="100 of these 2,000 rows"):
        TABLE.llm.estimate("label", reviewed(least_sure, tmp_path / "b.json"))
    with pytest.warns(LLMWarning, match="do not look like a random sample"):
        assert "do not look random" in repr(TABLE.llm.estimate("label", least_sure.truth))


@quick
def test_a_label_of_the_codebook_has_a_share_even_if_no_row_has_it():
    table = recorded(SAMPLED, labels=dict.fromkeys(["service", "noise", "food", "price"], ""))
    result = table.llm.estimate("label", "checked")
    assert (result.label.tolist(), result.share[1]) == (["service", "noise", "food", "price"], 0)
    assert 0.03 < result.high[1] < 0.04
    unrecorded = SAMPLED.drop(columns=PROBABILITIES).replace({"label": {"price": "food"}})
    with pytest.warns(LLMWarning, match="never has: price"):
        assert holds(unrecorded.llm.estimate("label", "checked"), TABLE).all()


@quick
@pytest.mark.parametrize(
    ("table", "arguments", "message"),
    [
        (SAMPLED, {"truth": None}, "no truth"),
        (SAMPLED.assign(checked=None), {}, "No row has a truth"),
        (SAMPLED[:0], {}, "No row has a truth"),
        (SAMPLED, {"truth": pd.DataFrame({"text": ["new"], "label": ["food"]})}, "none of its 1 texts"),
        (with_sample(TABLE, 1), {}, "Only 1 checked row"),
        (SAMPLED.replace({"checked": {"price": "prize"}}), {}, "'prize', which the codebook lacks.*Did you mean price"),
        (
            recorded(SAMPLED[["label", "checked"]].replace({"checked": {"price": "x"}}), labels=dict.fromkeys(LABELS)),
            {},
            "'x'",
        ),
        (SAMPLED[["label", "text"]], {"truth": "text"}, "codebook lacks"),
        (pd.concat([SAMPLED] * 5).assign(id=range(10_000)), {"by": "id"}, "10,000 groups"),
        (SAMPLED.assign(tags=[["a"]] * 2000), {"by": "tags"}, "tags has lists"),
        (SAMPLED, {"by": "moth"}, "Did you mean month"),
        (SAMPLED, {"by": "label"}, "label of its own"),
        (SAMPLED, {"level": 95}, "such as 0.95"),
        (SAMPLED, {"baseline": "Jan"}, "needs by"),
        (SAMPLED, {"by": "month", "baseline": "May"}, "Feb, Jan, Mar"),
        (recorded(SAMPLED, "filter"), {}, "Use verify"),
        (pd.DataFrame({"label": True, "label_error": None, "checked": [True, False]}), {}, "Use verify"),
    ],
)
def test_bad_input_is_refused_with_its_cause(table, arguments, message):
    with pytest.raises(LLMError, match=message):
        table.llm.estimate("label", **{"truth": "checked", **arguments})


@quick
def test_the_chart_has_a_bar_for_each_estimate_and_keeps_names_as_text():
    table = SAMPLED.replace({"food": HOSTILE, "Feb": HOSTILE})
    result = table.llm.estimate("label", "checked", by="month", level=0.9)
    tips = [each.text for each in ElementTree.fromstring(result.chart).iter("{http://www.w3.org/2000/svg}title")]
    assert (len(tips), f"Jan: {result.share[3]:.0%} ({result.low[3]:.0%} to {result.high[3]:.0%})" in tips) == (9, True)
    page = result._repr_html_()
    assert ("<img" in page, "90% interval" in page, "more checked rows would halve" in page) == (False, True, True)


@quick
@pytest.mark.parametrize(
    "as_group", [lambda days: days, lambda days: days.dt.to_period("M"), lambda days: days.dt.month]
)
def test_a_sample_within_dates_holds_after_csv(as_group, tmp_path):
    days = pd.to_datetime(TABLE.month.map({"Jan": "2025-01-01", "Feb": "2025-02-01"}))
    table = TABLE.assign(month=as_group(days), text=TABLE.text.where(TABLE.index % 2 == 0, "A copy"))
    table.loc[table.text == "A copy", "truth"] = "food"
    review, saved = reviewed(table, tmp_path / "r.json", by="month"), through_csv(table)
    for rows in (slice(None), slice(1500)):
        expected, found = (each[rows].llm.estimate("label", review, by="month") for each in (table, saved))
        assert found.checked.min() > 0
        pd.testing.assert_frame_equal(found.iloc[:, 1:], expected.iloc[:, 1:], check_frame_type=False)
    assert ".0 | food" not in table.llm.report("label", review, by="month")


@quick
def test_a_renamed_group_is_refused_and_a_part_of_the_table_is_not(tmp_path):
    review = reviewed(TABLE, tmp_path / "r.json", by="month")
    with pytest.raises(PromptError, match="rows of Mar are now in another"):
        pd.concat([TABLE, TABLE[:1]]).replace("Mar", "March").llm.estimate("label", review)
    with pytest.raises(PromptError, match="are now in another"):
        TABLE.replace({"Jan": "Feb", "Feb": "Jan"}).llm.estimate("label", review)
    assert TABLE[TABLE.month != "Mar"].llm.estimate("label", review).checked[0] == 40


@quick
@pytest.mark.parametrize("verb", ["estimate", "evaluate", "report"])
def test_the_column_of_texts_is_refused_as_the_labels(verb, tmp_path):
    with pytest.raises(LLMError, match="text holds the texts"):
        getattr(TABLE.llm, verb)("text", reviewed(TABLE, tmp_path / "r.json"))


@quick
def test_groups_are_given_by_name():
    import polars as pl

    for table, by in ((SAMPLED, SAMPLED.month), (in_library(pl.DataFrame, SAMPLED), pl.col("month"))):
        with pytest.raises(LLMError, match="Add it to the frame first"):
            table.llm.estimate("label", "checked", by=by)
        with pytest.raises(LLMError, match="Add it to the frame first"):
            table.llm.review("text", by=[by])


@quick
def test_a_bare_column_may_have_learned_from_the_reviews_examples(tmp_path):
    reviewed(TABLE[:50], tmp_path / "r.json", n=10, pick="unsure")
    review = reviewed(TABLE[:50], tmp_path / "r.json", n=50)
    with pytest.warns(LLMWarning, match="10 rows among the review's examples"):
        TABLE[:50].assign(label=TABLE.truth).llm.evaluate("label", review)
    assert TABLE[:50].llm.evaluate("label", review).rows == 50


@quick
def test_a_reviews_buttons_are_in_the_codebooks_order():
    codebook = dict.fromkeys(LABELS[::-1], "")
    assert recorded(TABLE, labels=codebook).llm.review("text").labels.names == list(codebook)


@quick
def test_texts_that_were_edited_after_the_review_do_not_leave_it_in_silence(tmp_path):
    review = reviewed(TABLE, tmp_path / "r.json")
    with pytest.raises(PromptError, match=r"lacks \d+ of the 60 checked texts"):
        TABLE.assign(text=TABLE.text.where(TABLE.truth == "food", TABLE.text.str.upper())).llm.estimate("label", review)
    with pytest.warns(LLMWarning, match="lacks 1 of the 60"):
        assert TABLE.replace(review.sample.text[0], "Edited").llm.estimate("label", review).checked[0] == 59
