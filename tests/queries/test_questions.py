"""Questions with one reading need no choice of the model, so a scripted one serves."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import jupyter_llm.frames  # noqa: F401
from jupyter_llm import PromptError
from jupyter_llm.queries.asking import is_query
from jupyter_llm.queries.plan import Declined
from jupyter_llm.queries.reading.linking import link
from jupyter_llm.queries.reading.readings import readings_of
from jupyter_llm.queries.reading.vocabulary import PHRASES
from jupyter_llm.queries.sql import OPENING
from support.queries import plain, profiled, run
from support.scripted import says, scripted

SHOP = pd.DataFrame(
    {
        "order_id": [101, 102, 103, 104, 105, 106],
        "orderDate": ["2023-12-31", "2024-01-15", "2024-01-31", "2024-02-01", "2024-03-10", "2024-03-11"],
        "Country": ["Ireland", "Germany", "Germany", "United Kingdom", None, "Ireland"],
        "team": ["IT", "Sales", "IT", "IT", "Sales", "Sales"],
        "Unit Price ($)": [10.0, 20.0, 30.0, np.nan, 50.0, 1200.0],
        "quantity": [1, 2, 3, 4, 5, 7],
        "discount": [0, 0.1, 0, 0.25, 0, 0],
        "is_paid": [True, False, True, True, False, True],
        "wait_minutes": [5, 10, 15, 20, 25, 130],
        "note": ["late Refund", "ok", "refunded", "ok then", "fine", "good"],
    }
)
MODEL = scripted(n_ctx=2000, batch_tokens=512)[0]
COLUMNS = profiled(SHOP)[1]
VALUES = {
    "How many orders are there?": 6,
    "how many orders came from germany or the UK": 3,
    "I'd like to know how many orders aren't from Germny": 4,
    "How many orders are from neither Ireland nor Germany?": 2,
    "How many units did IT sell?": 8,
    "What is it, the total quantity?": 22,
    "Median unit price": 30,
    "How many different countries?": 3,
    "How many orders have no country?": 1,
    "How many orders had a discount?": 2,
    "How many orders have a discount of at least 20%?": 1,
    "How many orders are unpaid?": 2,
    "How many orders cost more than $1,000?": 1,
    "Count the rows with quantity between 2 and 4, inclusive": 3,
    "Count the rows with quantity over 1 and not over 3": 2,
    "Count the rows where quantity < 2 or wait >= 25": 3,
    "How many notes contain 'refund'?": 2,
    "Total quantity in 2024": 21,
    "Total quantity from January to February 2024": 9,
    "Total quantity after January 2024": 16,
    "Total quantity since 31 January 2024": 19,
    "Total quantity before Q1 2024": 1,
    "Total quantity on weekends": 6,
    "What share of the Sales orders are paid?": 1 / 3,
    "What share of the paid orders are in Sales?": 1 / 4,
    "What share of the orders were paid in Germany?": 1 / 2,
    "What share of the paid orders comes from each team?": [["team", "share"], ["IT", 0.75], ["Sales", 0.25]],
    "Longest wait time": 130,
    "How many were sold in Germany?": 5,
    "Total unpaid": 2,
    "Total quantity and wait": [["sum quantity", "sum wait_minutes"], [22, 205]],
    "Typical wait in IT, on average": 40 / 3,
    "What percentage of the quantity comes from IT?": 8 / 22,
    "Which team has the highest paid rate?": "IT",
    "Which month had the highest total quantity?": "2024-03",
    "Which order has the longest wait?": 106,
    "What is the country of the cheapest order?": "Ireland",
    "When was the first order from Germany?": pd.Timestamp("2024-01-15"),
    "What is the quantity of order 104?": 4,
    "Which teams are there?": [["team"], ["IT"], ["Sales"]],
    "Orders per year": [["year of orderDate", "count"], [2023, 1], [2024, 5]],
    "Quantity by team, sorted": [["team", "sum quantity"], ["Sales", 14], ["IT", 8]],
    "Top 2 countries by quantity": [["Country", "sum quantity"], ["Ireland", 8], ["Germany", 5]],
    "Min and max wait": [["min wait_minutes", "max wait_minutes"], [5, 130]],
}
DECLINED = {
    "Why did the quantity fall?": "cannot tell why",
    "Is quantity correlated with discount?": "how columns relate",
    "How many orders will come in 2025?": "forecast",
    "How many urgent orders are there?": "“urgent”",
    "How many orders have a coupon?": "“coupon”",
    "How many orders have a quantity above average?": "into account",
    "How many orders had a wait over 2 hours?": "is in minutes",
    "How many orders last month?": "Dates must be named",
    "How many orders on 02/03/2024?": "day or the month",
    "How many orders on 30 February 2024?": "does not exist",
    "What is the mean of wait_2?": "“wait_2”",
    "Total quantity of the 3 cheapest orders": "then compute more",
    "What is the mean note?": "does not hold numbers",
    "What is the second highest quantity?": "“second”",
    "Which teams have a total quantity over 10?": "cannot pick groups",
    "Which teams have more than 2 orders?": "cannot pick groups",
    "Which teams never sold to Germany?": "all their rows at once",
    "Which teams sold to both Germany and Ireland?": "all their rows at once",
    "Total quantity in IT and mean discount in Germany": "which conditions go with",
    "What is the mean number of orders per month?": "what it computes",
    "What is the top country in each team?": "within each group",
    "Total wait per quantity and discount per wait": "arithmetic",
    "Count the rows in IT and paid or from Germany": "binds first",
    "Hello": "asks for no count",
}


def writer(choice, without_wait):
    """A model that writes one query if it is shown `wait_minutes`, and another if it is not."""
    first, second = (says(f"{OPENING}SELECT {each};") for each in (choice, without_wait))

    def script(tokens):
        return (first if "wait_minutes INTEGER" in "".join(map(chr, tokens)) else second)(tokens)

    return scripted(script, n_ctx=2000, batch_tokens=512)[0]


@pytest.mark.parametrize("question", VALUES)
def test_a_question_gets_its_value_and_code_that_gives_it(question):
    answer = SHOP.llm.ask(question, model=MODEL)
    assert answer.answered, answer.description
    assert plain(answer.value) == plain(VALUES[question]) == plain(run(answer.code, SHOP)), answer.description


@pytest.mark.parametrize("question", DECLINED)
def test_a_question_is_declined_with_its_reason(question):
    answer = SHOP.llm.ask(question, model=MODEL)
    assert (answer.answered, answer.value, answer.code) == (False, None, None), answer.description
    assert DECLINED[question] in answer.description


@pytest.mark.parametrize(
    ("question", "choice", "value"),
    [
        ("What is the mean delay?", "AVG(wait_minutes) FROM data", 205 / 6),
        ("What is the mean delay?", "AVG(quantity * discount) FROM data", None),
        ("How many Irish orders?", "COUNT(*) FROM data WHERE country = 'Ireland'", 2),
        ("How many orders from Iceland?", "COUNT(*) FROM data WHERE country = 'Iceland'", None),
        ("How many orders shipped in 2023?", "COUNT(*) FROM data WHERE YEAR(order_date) = 2023", 1),
        ("How many orders failed in 2023?", "COUNT(*) FROM data WHERE YEAR(order_date) = 2023 AND failed = 1", None),
    ],
)
def test_the_model_links_a_word_to_the_table_or_shows_that_the_table_lacks_it(question, choice, value):
    answer = SHOP.llm.ask(question, model=writer(choice, "AVG(delay) FROM data"))
    assert (answer.answered, answer.value) == (value is not None, value)
    assert "“" in answer.description


def test_a_guess_is_declined_if_any_other_column_would_do_as_well():
    model = writer("AVG(wait_minutes) FROM data", "AVG(quantity) FROM data")
    assert not SHOP.llm.ask("What is the mean profit?", model=model).answered


def test_the_description_says_all_that_was_done():
    answer = pl.from_pandas(SHOP).llm.ask("Mean cost by country outside the UK in 2024", model=MODEL)
    assert isinstance(answer.value, pl.DataFrame)
    assert answer.description == (
        'The mean of Unit Price ($) for each Country, from the 4 rows where Country is not "United Kingdom" (or is '
        "missing) and year of orderDate is 2024. Missing values of Country and Unit Price ($) are left out. "
        '“cost” is read as Unit Price ($). “UK” is read as "United Kingdom".'
    )


@pytest.mark.parametrize(
    ("question", "value"),
    [
        ("How many were sold?", 2),
        ("How many are published?", 1),
        ("Total amount on Thursdays", 4),
        ("Total amount in February 2024", 6),
        ("Which day had the biggest sale?", "Thur"),
    ],
)
def test_a_common_word_is_first_looked_for_in_the_table(question, value):
    columns = {"state": ["Sold", "Open", "Sold"], "is_published": [0, 1, 0], "day": ["Sun", "Sun", "Thur"]}
    frame = pd.DataFrame(columns | {"month": ["Jan", "Feb", "Feb"], "year": 2024, "amount": [1, 2, 4]})
    assert frame.llm.ask(question, model=MODEL).value == value


def test_a_part_of_a_name_is_not_counted_as_rows_after_total():
    frame = pd.DataFrame({"fine_eur": [0, 2.5, 4], "ticket_price": [1, 2, 6], "member_age": [30, 70, 9]})
    assert frame.llm.ask("Total fines", model=MODEL).value == 6.5
    assert frame.llm.ask("How old is the oldest member?", model=MODEL).value == 70
    assert "sum of ticket_price" in frame.llm.ask("Total tickets", model=MODEL).description
    assert not any(frame.llm.ask(each, model=MODEL).answered for each in ("Total tickets", "How many fines?"))


def test_names_and_values_stay_text():
    frame = pd.DataFrame({"<i>tag</i>": ["<img src=x>\x1b[2J", "$a$"]})
    for question in ("Count by <i>tag</i>", "Most common <i>tag</i>", "How many rows have '<img src=y>'?"):
        answer = frame.llm.ask(question, model=MODEL)
        assert "&lt;i" in answer._repr_html_()
        assert "<i" not in answer._repr_html_()
        assert "\x1b" not in repr(answer) + answer._repr_html_()


def test_a_wide_table_fits_a_small_context():
    frame = pd.DataFrame(np.arange(600).reshape(3, 200), columns=[f"sensor {number}" for number in range(200)])
    assert frame.llm.ask("Max sensor_17 where sensor 170 is under 400", model=scripted()[0]).value == 217


@pytest.mark.parametrize(
    ("question", "message"), [(None, "is a text"), (" ", "is a text"), ("a " * 300, "the most is")]
)
def test_a_bad_question_is_an_error(question, message):
    with pytest.raises(PromptError, match=message):
        SHOP.llm.ask(question, model=MODEL)


def test_only_a_question_for_a_figure_is_a_query():
    for question in ("Quantity by team", "How many urgent orders?", "Is quantity correlated with discount?"):
        assert is_query(SHOP, question)
    for question in ("Describe this table", "Plot the total quantity", "What is this about?", "Hello", ""):
        assert not is_query(SHOP, question)


WORDS = [
    *SHOP,
    "orders",
    "Germany",
    "IT",
    "3",
    "2024",
    "March",
    "10%",
    "2024-13-45",
    "zork",
    "Zorks",
    "'x'",
    "contains",
]
KINDS = sorted({kind: phrase for phrase, (kind, _) in PHRASES.items()}.values())


@settings(max_examples=80)
@given(
    st.lists(
        st.sampled_from(WORDS) | st.sampled_from(KINDS) | st.sampled_from([*PHRASES]) | st.text(max_size=4), max_size=7
    )
)
def test_any_words_are_declined_or_lose_no_value_and_no_number(words):
    try:
        question = link(" ".join(["how many", *words]), COLUMNS)
        literals = question.unused("value", "number", "period", "not")
        readings = readings_of(question)
    except Declined:
        return
    assert all(each.is_used for each in literals)
    assert not literals or readings.selections[0].limit or all(where or share for where, share in readings.conditions)
