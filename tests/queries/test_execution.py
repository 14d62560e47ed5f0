"""The libraries agree with one another, and with the pandas code that an answer shows."""

from decimal import Decimal

import pandas as pd
import polars as pl
import pytest
from hypothesis import given, settings

import jupyter_llm.frames  # noqa: F401
from support.queries import awkward, plain, profiled, queries, run, value_and_code
from support.scripted import scripted

FRAME = awkward().set_axis([7] * 40)
SOURCES = [profiled(FRAME), profiled(pl.from_pandas(FRAME))]
MODEL = scripted(n_ctx=2000, batch_tokens=512)[0]


@settings(max_examples=40)
@given(queries())
def test_pandas_polars_and_the_code_agree(query_of):
    for source, columns in SOURCES:
        value, code = value_and_code(source, query_of(columns))
        assert plain(value) == plain(run(code, FRAME)), code


DAYS = pd.to_datetime(["2024-01-31 23:30", "2024-02-01 00:30", "2024-02-15 12:00"])


@pytest.mark.parametrize(
    "dates",
    [
        DAYS.tz_localize("Asia/Tokyo"),
        DAYS.date,
        DAYS.to_period("D"),
        DAYS.strftime("%Y-%m-%dT%H:%M:%SZ"),
        DAYS.strftime("%m/%d/%Y"),
        DAYS.strftime("%d %b %Y"),
        pd.Categorical(DAYS.strftime("%Y-%m")),
    ],
)
def test_dates_of_every_type_are_read_as_they_show(dates):
    frame = pd.DataFrame({"sent": dates, "fee": [Decimal("1.5"), Decimal(2), Decimal(4)]})
    answer = frame.llm.ask("Total fee by month", model=MODEL)
    assert plain(answer.value)[1:] == [["2024-01", 1.5], ["2024-02", 6.0]] == plain(run(answer.code, frame))[1:]


@pytest.mark.parametrize("texts", [["01/02/2024", "03/04/2024"], ["2024-01-02", "soon"]])
def test_texts_that_are_not_surely_dates_are_not_read_as_dates(texts):
    answer = pd.DataFrame({"sent": texts}).llm.ask("How many rows in January 2024?", model=MODEL)
    assert not answer.answered
    assert "pd.to_datetime" in answer.description


@pytest.mark.parametrize(
    ("question", "value"),
    [
        ("Which city has the highest 2020?", "Rome"),
        ("What is the sum of column 0 in Oslo?", 3),
        ("Mean 2020 by size", [["size", "mean 2020"], ["small", 20.0], ["large", 20.0]]),
        ("Show the rows where 2020 is over 25", [["city", 0, 2020, "size"], ["Rome", 4, 30, "small"]]),
    ],
)
def test_an_index_numbers_for_names_and_ordered_categories(question, value):
    sizes = pd.Categorical(["small", "large", "small"], ["small", "medium", "large"], ordered=True)
    frame = pd.DataFrame(
        {0: [3, 2, 4], 2020: [10, 20, 30], "size": sizes}, pd.Index(["Oslo", "Bern", "Rome"], name="city")
    )
    answer = frame.llm.ask(question, model=MODEL)
    assert plain(answer.value) == value == plain(run(answer.code, frame))


def test_a_value_is_found_among_many(frame):
    table = frame({"code": [f"K-{number}" for number in range(3000)], "mass": list(range(3000))})
    assert table.llm.ask("What is the mass of k-2999?", model=MODEL).value == 2999
    assert not table.llm.ask("What is the mass of K-3000?", model=MODEL).answered


def test_ties_are_kept_for_first_place_and_told_of_further_down(frame):
    table = frame({"team": ["a", "b", "c"], "goals": [5, 5, 5]})
    assert plain(table.llm.ask("Which team has the most goals?", model=MODEL).value) == [["team"], ["a"], ["b"], ["c"]]
    assert "tie with the last" in table.llm.ask("Top 2 teams by goals", model=MODEL).description


def test_no_rows_have_no_mean(frame):
    table = frame({"fee": [1.0, 2.0]})
    for rows, question in ((table, "Mean fee where fee is over 5"), (table.head(0), "Mean fee")):
        answer = rows.llm.ask(question, model=MODEL)
        assert (answer.answered, answer.value) == (True, None)
        assert " 0 rows" in answer.description
