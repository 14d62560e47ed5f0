"""Intervals, percentages and the calibration error, against their formulas."""

import math

import pytest
from hypothesis import given
from hypothesis import strategies as st

from jupyter_llm.statistics.calibration import calibration_error
from jupyter_llm.statistics.shares import percent, wilson_interval

pytestmark = pytest.mark.quick


@given(st.integers(1, 500), st.floats(0, 1))
def test_the_interval_is_wilsons(count, share):
    hits, z = round(share * count), 1.959964
    middle, reach = hits + z**2 / 2, z * math.sqrt(hits * (count - hits) / count + z**2 / 4)
    expected = [(middle + sign * reach) / (count + z**2) for sign in (-1, 1)]
    assert wilson_interval(hits, count) == pytest.approx(expected, abs=1e-6)


@given(st.integers(1, 10**7), st.integers(0, 10**7))
def test_a_percentage_is_close_and_is_at_an_end_only_if_its_share_is(misses, hits):
    for share in (hits / (hits + misses), misses / (hits + misses)):
        shown = float(percent(share).removesuffix("%"))
        assert shown == pytest.approx(100 * share, abs=0.5001)
        assert (shown in (0, 100)) == (share in (0, 1))


def test_the_calibration_error_is_the_gap_within_each_group():
    assert calibration_error([0.6] * 20 + [1] * 20, [1] * 20 + [1, 0] * 10) == pytest.approx(0.45)
    assert calibration_error([0.5] * 40, [0, 1] * 20) == 0
