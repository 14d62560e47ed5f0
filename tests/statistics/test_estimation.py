"""The estimator's intervals, by simulation. Each of its columns is estimated alone, so here each is another sample."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import binomtest, chi2

from jupyter_llm.statistics.comparison import paired_difference
from jupyter_llm.statistics.estimation import Checked, Population, difference, estimate_shares, times_to_halve
from jupyter_llm.statistics.shares import Weights, wilson_interval

ROWS, DRAWS = 4000, 3000
PLACES = np.random.default_rng(0).permuted(np.tile(np.arange(ROWS, dtype=np.int16), (DRAWS, 1)), axis=1)[:, :200].T


def table(share, found, false, seed=1):
    """The truths, and a model that gives the label to so many of the rows that have it, and of the others."""
    random = np.random.default_rng(seed)
    truths = random.random(ROWS) < share
    says = random.random(ROWS) < np.where(truths, found, false)
    return truths.astype(float), np.abs(says - 0.1 * random.random(ROWS))


def parts(truths, predictions, n, draws=DRAWS):
    places = PLACES[:n, :draws]
    population = Population(ROWS, predictions.mean(), predictions.var(ddof=1))
    return population, Checked(truths[places], predictions[places], np.ones(n))


@pytest.mark.parametrize("n", [50, 100, 200])
@pytest.mark.parametrize(
    ("model", "widest"),
    {
        "good": ((0.25, 0.85, 0.06), 0.8),
        "a rare label that is counted three times too often": ((0.03, 0.8, 0.09), 1),
        "useless": ((0.3, 0.5, 0.5), 1.1),
        "always wrong": ((0.3, 0, 1), 1.1),
        "confidently wrong on a few rows": ((0.3, 0.88, 0), 0.7),
        "so good that most samples show no mistake": ((0.3, 0.985, 0), 0.6),
    }.values(),
)
def test_the_interval_holds_and_is_narrower_than_wilsons(model, widest, n):
    truths, predictions = table(*model)
    population, checked = parts(truths, predictions, n)
    found = estimate_shares(population, checked)
    wilson = np.diff([wilson_interval(hits, n) for hits in checked.truths.sum(axis=0)]).mean()
    assert np.mean((found.low <= truths.mean()) & (truths.mean() <= found.high)) >= 0.93
    assert np.mean(found.high - found.low) <= widest * wilson


@given(st.integers(1, 60), st.floats(0, 1), st.sampled_from([0.8, 0.95, 0.99]))
def test_with_no_model_and_a_vast_table_the_interval_spans_wilsons_and_the_exact_one(count, share, level):
    truths = (np.arange(count) < share * count)[:, None].astype(float)
    found = estimate_shares(Population(1e12, 0, 0), Checked(truths, 0 * truths, np.ones(count)), level)
    lows, highs = zip(
        *(binomtest(int(truths.sum()), count).proportion_ci(level, each) for each in ("wilson", "exact")), strict=True
    )
    assert (found.low[0], found.high[0]) == pytest.approx((min(lows), max(highs)), abs=1e-4)


@pytest.mark.parametrize("n", [1, 3, 5, 10, 20])
@pytest.mark.parametrize("model", [(0.03, 0.5, 0.5), (0.03, 0.8, 0.1), (0.3, 0.85, 0.06), (0.5, 0.6, 0.2)])
def test_the_interval_holds_in_a_group_with_few_checked_rows(model, n):
    truths, predictions = table(*model)
    found = estimate_shares(*parts(truths, predictions, n))
    assert np.mean((found.low <= truths.mean()) & (truths.mean() <= found.high)) >= 0.93


@given(
    st.lists(st.tuples(st.booleans(), st.floats(0, 1), st.floats(1, 50)), min_size=1, max_size=20), st.integers(1, 20)
)
def test_an_interval_holds_its_share_and_nothing_that_the_checked_rows_rule_out(rows, count):
    truths, predictions, weights = np.array(rows, float).T
    population = Population(len(rows), predictions.mean(), predictions.var())
    found = estimate_shares(population, Checked(truths[:count, None], predictions[:count, None], weights[:count]))
    fewest, most = truths[:count].sum() / len(rows), (truths[:count].sum() + len(truths[count:])) / len(rows)
    assert fewest - 1e-9 <= found.low <= found.share <= found.high <= most + 1e-9


def test_the_interval_of_a_difference_holds():
    first, second = table(0.14, 0.9, 0.1), table(0.03, 0.6, 0.02, seed=2)
    population, checked = parts(*second, 200)
    others = Checked(checked.truths[-30:], checked.predictions[-30:], np.ones(30))
    _, low, high = difference(estimate_shares(*parts(*first, 70)), estimate_shares(population, others))
    gap = first[0].mean() - second[0].mean()
    assert 0.93 <= np.mean((low <= gap) & (gap <= high)) < 0.995


def test_the_rows_that_should_halve_the_interval_do():
    model = table(0.25, 0.85, 0.06)
    small = estimate_shares(*parts(*model, 50))
    larger = estimate_shares(*parts(*model, round(50 * times_to_halve(*parts(*model, 50, draws=200), 0.95))))
    assert np.mean(larger.high - larger.low) / np.mean(small.high - small.low) == pytest.approx(0.5, abs=0.03)


@given(st.integers(0, 30), st.integers(0, 30), st.integers(1, 100))
def test_a_paired_difference_leaves_out_0_exactly_when_mcnemars_test_finds_one(gained, lost, same):
    is_right = np.repeat([True, False, True], [gained, lost, same])
    first_is_right = np.repeat([False, True, True], [gained, lost, same])
    found, low, high = paired_difference(is_right, first_is_right, Weights(*np.ones((2, len(is_right)))), 0.95)
    assert -1 <= low < found == pytest.approx((gained - lost) / len(is_right))
    assert found < high <= 1
    assert (not low <= 0 <= high) == ((gained - lost) ** 2 > chi2.ppf(0.95, 1) * (gained + lost))


@pytest.mark.parametrize(("gained", "lost"), [(0.15, 0.05), (0.03, 0), (0.3, 0.3)])
def test_the_interval_of_a_paired_difference_holds(gained, lost):
    draws = np.random.default_rng(0).random((600, 50))
    found = [paired_difference(each < gained, each > 1 - lost, Weights(*np.ones((2, 50))), 0.95) for each in draws]
    assert np.mean([low <= gained - lost <= high for _, low, high in found]) >= 0.93
