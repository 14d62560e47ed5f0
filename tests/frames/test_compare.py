"""`compare` and `agreement`, which set columns of labels side by side."""

import numpy as np
import pandas as pd
import pytest

import jupyter_llm.frames  # noqa: F401
from jupyter_llm import LLMError
from jupyter_llm.common.row_results import EXAMPLE, warnings_as_cell
from support.frames import column, through_csv

pytestmark = [pytest.mark.quick, pytest.mark.usefixtures("empty_home")]


def test_a_small_gain_is_real_if_no_row_got_worse(frame):
    """The two accuracies' own intervals overlap widely."""
    labels = {"old": ["a"] * 50 + ["b"] * 50, "new": ["a"] * 58 + ["b"] * 42, "other": ["b"] * 42 + ["a"] * 58}
    result = frame(labels | {"truth": ["A"] * 100}).llm.compare(list(labels), "truth")
    assert (type(result), column(result, "column"), column(result, "rows")) == (frame, list(labels), [100] * 3)
    assert column(result, "accuracy") == [0.5, 0.58, 0.58]
    assert column(result, "difference") == pytest.approx([0, 0.08, 0.08])
    assert np.sign(column(result, "low")).tolist() == [0, 1, -1]


def test_a_row_that_one_column_learned_from_measures_none():
    marks = [warnings_as_cell((EXAMPLE,))] * 20 + [None] * 20
    table = pd.DataFrame({"old": ["b"] * 20 + ["a"] * 20, "new": "a", "new_warning": marks, "truth": "a"})
    result = table.llm.compare(["old", "new"], "truth")
    assert (result.rows.tolist(), result.accuracy.tolist(), result.high[1] > 0) == ([20, 20], [1, 1], True)


def test_coders_agree_however_they_spell_and_the_disagreements_are_the_tables_rows(frame):
    coded = {"id": [1, 2, 3, 4, 5], "ana": ["a", "a", "b c", "b c", "a"], "ben": ["A ", "b c", "B  c", "b c", ""]}
    found = frame(coded).llm.agreement(["ana", "ben"])
    assert (found.rows, found.kappa, found.coders) == (4, 0.5, ["ana", "ben"])
    assert (type(found.disagreements), column(found.disagreements, "id")) == (frame, [2])
    assert "75% of 4 rows" in found._repr_html_()


def test_lists_and_numbers_agree_after_csv():
    lists = pd.DataFrame({"ana": [["a", "b"], ["a"], []], "ben": ["b|a", "a", "[]"]})
    numbers = pd.DataFrame({"ana": [1, 2, None, 1], "ben": ["1", "2", "1", "1"]})
    for table in (lists, through_csv(lists), numbers, through_csv(numbers)):
        assert table.llm.agreement(["ana", "ben"]).alpha == 1


@pytest.mark.parametrize(
    ("columns", "message"),
    [
        ("ana", "two different"),
        (["ana", "ana"], "two different"),
        (["ana", "id"], "3,000"),
        (["ana", "code"], "Convert"),
    ],
)
def test_bad_columns_are_refused(columns, message):
    table = pd.DataFrame({"ana": "a", "code": 1, "id": [f"id {number}" for number in range(3000)]})
    for call in (lambda: table.llm.agreement(columns), lambda: table.llm.compare(columns, "ana")):
        with pytest.raises(LLMError, match=message):
            call()
