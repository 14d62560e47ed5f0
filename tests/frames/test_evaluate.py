"""`evaluate`: each figure against a direct computation, and truths as people really keep them."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.stats import binomtest
from sklearn.metrics import cohen_kappa_score

import jupyter_llm.frames  # noqa: F401
from jupyter_llm import LLMWarning, SettingError
from support.frames import column, through_csv
from support.studies import study

pytestmark = [pytest.mark.quick, pytest.mark.usefixtures("empty_home")]
HOSTILE = "<img src=x onerror=alert(1)> $a$"
LISTS = [["a", "b c"], ["it's"], [], ["b c"]]


@settings(max_examples=60)
@given(st.lists(st.tuples(st.sampled_from([*"aaaaaabc", None]), st.sampled_from([*"aaaaaabd", None]))))
def test_the_figures_equal_a_direct_count(rows):
    rows = [*rows, ("a", "a")]
    result = pd.DataFrame(rows, columns=["label", "truth"]).llm.evaluate("label", "truth")
    pairs = [(given, true) for given, true in rows if true is not None]
    hits = sum(given == true for given, true in pairs)
    assert (result.rows, result.left_out, len(result.mistakes)) == (
        len(pairs),
        len(rows) - len(pairs),
        len(pairs) - hits,
    )
    assert result.accuracy == pytest.approx(hits / len(pairs))
    f1 = []
    for label in sorted({each for pair in pairs for each in pair} - {None}):
        right, (said, truly) = pairs.count((label, label)), (side.count(label) for side in zip(*pairs, strict=True))
        f1.append(2 * right / (said + truly))
        expected = [right / said if said else np.nan, right / truly if truly else np.nan, f1[-1], truly]
        np.testing.assert_allclose(result.per_label.loc[label, :"rows"], expected)
    assert result.macro_f1 == pytest.approx(np.mean(f1))
    assert result.micro_f1 == pytest.approx(2 * hits / (len(pairs) + sum(given is not None for given, _ in pairs)))
    for given_label, true in set(pairs):
        assert result.confusion.loc[true, given_label or "(no label)"] == pairs.count((given_label, true))


def test_a_row_with_no_truth_is_left_out_and_one_with_no_label_is_wrong(frame):
    table = frame(
        {
            "label": [HOSTILE, "b", None, "b", "b"],
            "label_confidence": [0.6, 0.9, None, 0.8, 0.7],
            "truth": ["b", HOSTILE, "b", None, "b"],
        }
    )
    result = table.llm.evaluate("label", "truth")
    assert (result.rows, result.left_out, result.accuracy) == (4, 1, 0.25)
    assert (type(result.mistakes), column(result.mistakes, "label")) == (frame, ["b", HOSTILE, None])
    assert result.calibration_error == pytest.approx((0.6 + 0.9 + 0.7 - 1) / 3)
    assert ("<img" in result._repr_html_(), "1 row with no truth" in repr(result)) == (False, True)


def test_a_series_is_matched_by_its_index_and_lists_by_their_labels():
    table = pd.DataFrame({"label": [1, 2, 3], "tags": [["a"], ["a", "b"], []]}, index=[10, 20, 30])
    assert table.llm.evaluate("label", pd.Series({30: 3.0, 10: 1.0})).accuracy == 1
    assert table.llm.evaluate("label", ["1", "2", " 3"]).accuracy == 1
    lists = table.llm.evaluate("tags", [["a"], ["b", "c"], []])
    assert (lists.accuracy, lists.micro_f1) == (pytest.approx(2 / 3), pytest.approx(2 / 3))
    for truth, message in ((pd.Series({99: 1}), "index"), ([1], "1 values for 3"), (["x", "y", "z"], "none could")):
        with pytest.raises(SettingError, match=message):
            table.llm.evaluate("label", truth)


def test_a_row_that_failed_is_wrong_even_where_the_truth_is_an_empty_list():
    assert pd.DataFrame({"label": [None, []], "truth": [[], []]}).llm.evaluate("label", "truth").accuracy == 0.5


def test_a_column_of_ids_or_texts_is_refused_as_the_truth():
    table = pd.DataFrame({"label": "a", "truth": [f"id {number}" for number in range(20_000)]})
    with pytest.raises(SettingError, match="20,000 different values"):
        table.llm.evaluate("label", "truth")


def test_case_and_spaces_do_not_make_a_truth_another_label():
    labels = ["lost card", "refund", "refund", "refund", "refund"]
    truths = ["Lost  Card", " refund\N{NO-BREAK SPACE}", "Other", "other ", " "]
    result = pd.DataFrame({"label": labels, "truth": truths}).llm.evaluate("label", "truth")
    assert (result.accuracy, result.left_out) == (0.5, 1)
    assert result.per_label.rows.to_dict() == {"Other": 2, "lost card": 1, "refund": 1}
    assert repr(result).splitlines()[-1].split() == ["never", "given", "Other"]


def test_an_accent_is_the_same_however_it_is_encoded():
    assert pd.DataFrame({"label": ["caf\xe9"], "truth": ["cafe\u0301"]}).llm.evaluate("label", "truth").accuracy == 1


def test_labels_that_differ_only_by_case_stay_apart():
    assert pd.DataFrame({"label": ["US", "us"], "truth": ["us", "us"]}).llm.evaluate("label", "truth").accuracy == 0.5


@pytest.mark.parametrize(
    "written",
    [
        str,
        lambda labels: str(np.array(labels)),
        lambda labels: "|".join(labels) or "[]",
        lambda each: ", ".join(each) or "[]",
    ],
    ids=["a list", "an array", "bars", "commas"],
)
def test_lists_of_labels_are_lists_after_csv(written):
    table = pd.DataFrame({"label": [["b c", "a"], ["it's"], [], ["a"]], "truth": LISTS})
    expected = table.llm.evaluate("label", "truth")
    found = through_csv(table.assign(truth=table.truth.map(written))).llm.evaluate("label", "truth")
    assert (found.accuracy, found.micro_f1) == (0.75, expected.micro_f1)
    pd.testing.assert_frame_equal(found.per_label, expected.per_label)


def test_joined_labels_are_a_list_only_if_their_parts_are_labels():
    table = pd.DataFrame({"label": ["b|a", "a", "b"], "truth": ["a|b", "a", "a|b"]})
    assert table.llm.evaluate("label", "truth").per_label.rows.to_dict() == {"a": 3, "b": 2}
    table = pd.DataFrame({"label": ["lost, stolen", "lost"], "truth": ["lost, stolen"] * 2})
    assert table.llm.evaluate("label", "truth").per_label.rows.to_dict() == {"lost": 0, "lost, stolen": 2}


def test_the_calibration_error_does_not_depend_on_the_order_of_the_rows():
    table = pd.DataFrame({"label": "a", "label_confidence": 0.9, "truth": ["a"] * 900 + ["b"] * 100})
    assert table.llm.evaluate("label", "truth").calibration_error == pytest.approx(0)


def test_a_share_is_shown_as_100_percent_only_if_it_is():
    table = pd.DataFrame({"label": "a", "truth": ["a"] * 999 + ["b"]})
    assert "99.9% of 1,000 rows; 95% interval 99% to 99.98%" in repr(table.llm.evaluate("label", "truth"))
    assert "99.5% of 200 rows" in repr(table[800:].llm.evaluate("label", "truth"))


def test_joined_labels_are_lists_even_if_a_part_never_stands_alone():
    table = pd.DataFrame({"label": ["a|b", "a|c", "a"], "truth": ["b|a", "c|a", "a"]})
    assert table.llm.evaluate("label", "truth").accuracy == 1


def test_an_empty_cell_among_joined_labels_is_told_to_be_ambiguous():
    table = pd.DataFrame({"label": ["a", "a|b", "b"], "truth": ["a", "a|b", None]})
    with pytest.warns(LLMWarning, match=r"1 row.*fillna"):
        table.llm.evaluate("label", "truth")
    assert table.fillna("[]").llm.evaluate("label", "truth").accuracy == 2 / 3


def test_a_confidence_that_is_no_number_is_not_ours():
    table = pd.DataFrame({"label": ["a", "b"], "label_confidence": ["high", "low"], "truth": "a"})
    assert table.llm.evaluate("label", "truth").calibration_error is None
    assert not table.llm.review("truth").has_confidences


def test_kappa_is_scikit_learns_and_each_labels_intervals_are_wilsons():
    table = study(200)
    result = table.llm.evaluate("label", "truth")
    assert result.kappa == pytest.approx(cohen_kappa_score(table.label, table.truth))
    for label, row in result.per_label.iterrows():
        said, truly = table.label == label, table.truth == label
        assert row.kappa == pytest.approx(cohen_kappa_score(said, truly))
        for name, among in (("precision", said), ("recall", truly)):
            expected = binomtest((said & truly).sum(), among.sum()).proportion_ci(method="wilson")
            assert (row[f"{name}_low"], row[f"{name}_high"]) == pytest.approx(expected)
        assert row.f1_low < row.f1 < row.f1_high
        assert f"{row.f1:.2f} ({row.f1_low:.2f} to {row.f1_high:.2f})" in result._repr_html_()


def test_a_claims_confidence_is_read_as_the_probability_that_it_holds():
    table = pd.DataFrame({"match": [True] * 10 + [False] * 10, "match_confidence": [0.8] * 10 + [0.1] * 10})
    result = table.llm.evaluate("match", [True] * 8 + [False] * 11 + [True])
    assert result.calibration_error == pytest.approx(0)
    assert result.mistakes.match.tolist() == [False, True, True]


def test_a_frame_with_no_repeat_is_a_sample_of_rows_if_it_favours_the_common_texts():
    """Counting all copies of its texts would favour those a second time."""
    texts = [f"common {number}" for number in range(2000)] * 10 + [f"rare {number}" for number in range(20_000)]
    table = pd.DataFrame({"text": texts, "label": ["a"] * 20_000 + ["b"] * 20_000})
    result = table.llm.evaluate("label", table[19_970:20_030].assign(label="a"))
    assert (result.rows, result.accuracy) == (60, 0.5)
