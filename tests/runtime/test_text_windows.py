"""Cutting a long text into windows at the ends of its sentences."""

from itertools import accumulate, pairwise

from hypothesis import given
from hypothesis import strategies as st

from jupyter_llm.runtime.text_windows import sentence_ends, spans


@given(st.lists(st.integers(1, 60), min_size=1, max_size=20), st.integers(1, 20), st.integers(0, 20))
def test_windows_cover_the_text_and_keep_whole_each_sentence_that_fits(lengths, size, slack):
    ends, longest = list(accumulate(lengths)), size + slack
    windows = list(spans(ends, size, longest, size // 2))
    assert (windows[0][0], windows[-1][1]) == (0, ends[-1])
    assert all(0 < stop - start <= longest for start, stop in windows)
    assert all(first[0] < second[0] <= first[1] <= second[1] for first, second in pairwise(windows))
    assert sum(stop - start for start, stop in windows) <= 3 * ends[-1]
    for first, last in pairwise([0, *ends]):
        assert last - first > longest or any(start <= first and last <= stop for start, stop in windows)


def test_windows_overlap_by_sentences_or_else_by_half():
    assert list(spans([10, 20, 25, 30], 20, 40, 8)) == [(0, 20), (10, 30), (20, 30)]
    assert list(spans([40], 20, 20, 5)) == [(0, 20), (10, 30), (20, 40), (30, 40)]


def test_a_sentence_ends_at_a_stop_or_a_line_but_not_inside_a_number():
    pieces = ["It", " costs", " 3", ".", "5", '."', " Why", "\n", "寒い", "。", "Yes"]
    assert sentence_ends(list(range(len(pieces))), lambda token: pieces[token].encode()) == [6, 8, 10, 11]
