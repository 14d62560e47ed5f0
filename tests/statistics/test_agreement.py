"""Alpha against Krippendorff's worked examples, and kappa against scikit-learn."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.metrics import cohen_kappa_score

from jupyter_llm import PromptError
from jupyter_llm.statistics.agreement import agreement_of


def coded(**coders):
    return pd.DataFrame({name: [None if each == "." else each for each in labels] for name, labels in coders.items()})


def test_alpha_is_that_of_the_example_in_computing_krippendorffs_alpha_reliability():
    found = agreement_of(coded(a="123321412...", b="1233224125.3", c=".3332342251.", d="12332441251."))
    assert (round(found.alpha, 3), found.kappa, found.rows) == (0.743, None, 11)
    assert found.disagreements.index.tolist() == [1, 5, 7]


@given(st.lists(st.tuples(st.sampled_from("aaabc."), st.sampled_from("aaabd."))))
def test_kappa_is_scikit_learns_on_the_rows_that_both_labelled(rows):
    rows = [*rows, ("a", "b")]
    first, second = zip(*rows, strict=True)
    found, both = agreement_of(coded(first=first, second=second)), [row for row in rows if "." not in row]
    assert found.kappa == pytest.approx(cohen_kappa_score(*zip(*both, strict=True)))
    assert (found.rows, len(found.disagreements)) == (len(both), sum(a != b for a, b in both))
    assert found.interval[0] - 1e-9 <= found.alpha <= found.interval[1] + 1e-9 <= 1 + 1e-9


@pytest.mark.parametrize(
    ("shares", "alpha"), [([0.25] * 4, 0.7), ([0.9, 0.1], 0.7), ([0.5, 0.5], 0.97), ([0.97, 0.03], 0.9)]
)
def test_the_interval_holds(shares, alpha):
    random, held = np.random.default_rng(0), []
    for _ in range(300):
        labels = random.choice(len(shares), (50, 3), p=shares)
        table = pd.DataFrame(np.where(random.random((50, 2)) < alpha**0.5, labels[:, :1], labels[:, 1:]))
        low, high = agreement_of(table).interval
        held += [] if np.isnan(low) else [low <= alpha <= high]
    assert 0.93 <= np.mean(held) < 1


def test_lists_agree_in_any_order_and_labels_stay_text():
    found = agreement_of(pd.DataFrame({"a": [["x", "y"], [], ["<b>"]], "b": [["y", "x"], [], ["x"]]}))
    assert (found.disagreements.index.tolist(), "<b>" in found._repr_html_()) == ([2], False)


def test_one_label_alone_has_no_alpha():
    found = agreement_of(coded(a="xx", b="xx"))
    assert (np.isnan(found.alpha), np.isnan(found.kappa), "undefined" in repr(found)) == (True, True, True)


@pytest.mark.parametrize(("table", "message"), [(coded(a="xy"), "1 coder"), (coded(a="x.", b=".y"), "same rows")])
def test_two_coders_must_share_a_row(table, message):
    with pytest.raises(PromptError, match=message):
        agreement_of(table)
