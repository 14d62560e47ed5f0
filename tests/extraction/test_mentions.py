"""Finding and reading numbers, dates and addresses, with no model."""

import datetime
from decimal import Decimal

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from jupyter_llm.extraction.conventions import Ambiguous, Conventions, Incomplete
from jupyter_llm.extraction.mentions import as_json_value, conventions_in, find_mentions

KINDS = ["integer", "number", "date", "time", "datetime", "duration", "email", "url"]


def values(text, kind, **conventions):
    found = (each.read(Conventions(**conventions)) for each in find_mentions(text, kind))
    return [as_json_value(each) for each in found if each is not None]


@pytest.mark.parametrize(
    ("text", "numbers"),
    {
        "12,50 EUR, EUR1.250,50 or 1 250,50 € or CHF 1'250.50": [12.5, 1250.5, 1250.5, 1250.5],
        "$2.5k, £3m, 1.2 million, 4bn, 2 lakh, 3万, 1e5": [2500, 3e6, 1.2e6, 4e9, 2e5, 3e4, 1e5],
        "5km, 3m long, 15%, the 3rd": [5, 3, 15, 3],
        "$1,250 and $3.499 and 0,125 and ₹1,25,000 and .5": [1250, 3.499, 0.125, 125000, 0.5],
        "Balance (300.00), total: ($1,200.00)": [-300, -1200],
        "Ada (36) bought a lamp ($30.00)": [36, 30],
        "-5, −7, -$4, $-3, minus two": [-5, -7, -4, -3, -2],
        "3-5 days, A-7": [3, 5, 7],
        "twenty-one, one hundred and five, a dozen, two and three": [21, 105, 12, 2, 3],
        "two point five, two and a half million, half a dozen, 2 1/2, 1½": [2.5, 2.5e6, 6, 2.5, 1.5],
        "one of your products, no one, the red one, someone": [],
        "a table for one": [1],
        "A12, version 1.2.3, at 10:30": [],
        "rated 4/5 on 03/04/2024": [4, 2024],
        "9" * 201: [],
        "codes 1,2,3": [1, 2, 3],
        "١٢٣ 36歳": [123, 36],
        "12345678901234567890.12": [Decimal("12345678901234567890.12")],
    }.items(),
)
def test_a_number_is_read_as_it_is_written(text, numbers):
    assert values(text, "number") == numbers


def test_a_mark_that_has_two_readings_needs_a_convention():
    with pytest.raises(Ambiguous, match="decimal="):
        values("1,250 kg", "number")
    assert [values("1,250 kg", "number", decimal=mark) for mark in ".,"] == [[1250], [1.25]]
    assert (values("1,250 kg", "integer"), values("2.5 kg", "integer")) == ([1250], [])


@given(st.decimals(-(10**12), 10**12, places=2), st.sampled_from([",.", ".,", " ,", "'.", "\u202f,"]))
def test_an_amount_survives_any_way_of_writing_it(amount, marks):
    written = f"{amount:,}".translate(str.maketrans(",.", marks))
    assert values(f"We paid {written} EUR.", "number") == [float(amount)]


@pytest.mark.parametrize(
    "text",
    [
        *("12 April 2024", "April 12th, 2024", "the 12th of Apr. 2024", "April twelfth, 2024", "12-Apr-24"),
        *("Friday, 12 April '24", "2024-04-12", "2024/4/12", "2024-04-12T10:00", "12. April 2024", "12 avril 2024"),
        *("12 de abril de 2024", "12 апреля 2024", "2024年4月12日"),
    ],
)
def test_a_date_is_read_as_it_is_written(text):
    assert values(f"It came on {text}.", "date") == ["2024-04-12"]


@pytest.mark.parametrize("text", ["I ordered 3 lamps and got 2.", "31/02/2024", "3 days 2024", "3 in 2024", "1.2.3"])
def test_other_digits_are_no_date(text):
    assert values(text, "date", year=2024) == []


def test_nothing_that_a_date_lacks_is_made_up():
    for text, error, message in (
        ("on 4 March", Ambiguous, "year="),
        ("03/04/2024", Ambiguous, "dayfirst="),
        ("in March 2024", Incomplete, "no day"),
        ("next Friday", Incomplete, "no day"),
    ):
        with pytest.raises(error, match=message):
            values(text, "date")
    assert values("4 March, 29 Feb, 04/04/55, 13/04/24", "date", year=2023) == [
        "2023-03-04",
        "1955-04-04",
        "2024-04-13",
    ]


@settings(max_examples=60)
@given(st.dates(datetime.date(1900, 1, 1), datetime.date(2100, 1, 1)), st.booleans(), st.sampled_from("/.-"))
def test_a_date_survives_any_way_of_writing_it(day, dayfirst, mark):
    for form in (mark.join(["%d", "%m", "%Y"] if dayfirst else ["%m", "%d", "%Y"]), "%Y-%m-%d", "%b %d, %Y"):
        assert values(f"Due {day:{form}}.", "date", dayfirst=dayfirst) == [day.isoformat()]


@pytest.mark.parametrize(
    ("text", "kind", "found"),
    [
        ("at 5 pm, 14:30, 9.15am or noon, not 25:61", "time", ["17:00:00", "14:30:00", "09:15:00", "12:00:00"]),
        ("open 09:00-17:00", "time", ["09:00:00", "17:00:00"]),
        ("4 March 2024 at 5pm", "datetime", ["2024-03-04T17:00:00"]),
        ("2024-03-04T10:00:00+02:00", "datetime", ["2024-03-04T10:00:00+02:00"]),
        ("1 hour and 5 minutes, then two days; 3 horses", "duration", ["PT3900S", "PT172800S"]),
        ("Write to 'o'neill@example.org'.", "email", ["o'neill@example.org"]),
        (
            "See https://example.org/a?b=1, or example.com. Not a@example.org",
            "url",
            ["https://example.org/a?b=1", "example.com"],
        ),
    ],
)
def test_other_kinds(text, kind, found):
    assert values(text, kind) == found


def test_a_column_shows_only_what_all_of_it_agrees_on():
    kinds = ["date", "number"]
    assert conventions_in(["13/04/2024", "12,50", "1,250"], kinds) == Conventions(True, ",", 2024)
    assert conventions_in(["13/04/2024", "04/13/2023", "12,50", "12.50"], kinds) == Conventions()
    assert conventions_in(["13.04.2024", "1,250", "at 10:30"], kinds).decimal is None


PIECES = [*"0123456789.,:/- ()$%k½年٣²İſ", "one", "May", "first", " and a half", "million", "pm", "e", "hour", "2024"]


@given(st.lists(st.sampled_from(PIECES), max_size=12).map("".join), st.sampled_from(KINDS))
def test_any_text_gives_mentions_in_order_or_none(text, kind):
    end = 0
    for mention in find_mentions(text, kind):
        assert end <= mention.start < mention.end <= len(text)
        end = mention.end
        try:
            as_json_value(mention.read(Conventions(True, ".", 2024)))
        except Incomplete:
            assert kind in ("date", "datetime")
