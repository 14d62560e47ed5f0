"""What is found about a failed cell without a model."""

import linecache

import pytest
from hypothesis import given
from hypothesis import strategies as st

from jupyter_llm.notebook.fixing.causes import causes_of
from jupyter_llm.notebook.fixing.failure import Failure
from jupyter_llm.notebook.fixing.prompt import fix_prompt
from jupyter_llm.notebook.fixing.spelling import nearest

SETUP = """
import numpy as np, pandas as pd, polars as pl
rows = {
    "id": [1, 2, 3], "city": ["Rome", "Oslo", "Rome"], "Unit Price": ["$1,200", "$5", "n/a"], "units": [2, None, 4],
    "day": ["2024-01-05", "2024-02-01", "soon"], "sales_2023": [1, 2, 3], "größe": [1, 2, 3], "sum": ["2k", "3", "4"],
}
df, pf, shops = pd.DataFrame(rows), pl.DataFrame(rows), pd.DataFrame({"id": ["1"], "City": ["Rome"]})
"""


def run(code, namespace):
    name = f"<cell {hash(code)}>"
    linecache.cache[name] = len(code), None, code.splitlines(keepends=True), name
    exec(compile(code, name, "exec"), namespace)


def failure_of(cell, earlier=""):
    run(SETUP + earlier, namespace := {})
    with pytest.raises(Exception) as raised:  # noqa: PT011
        run(cell, namespace)
    return Failure(cell, raised.value, namespace)


@pytest.mark.parametrize(
    ("cell", "fix"),
    [
        ('df["untis"].sum()  # é', 'df["units"].sum()  # é'),
        ("df['größe'] + df['unit_price'].str.len()", "df['größe'] + df['Unit Price'].str.len()"),
        ("df[['cty', 'Units']]", "df[['city', 'units']]"),
        ("(df\n  .dropna()\n  .groupby('citty')\n  .size())", "(df\n  .dropna()\n  .groupby('city')\n  .size())"),
        ("a = df['unit']\nb = df.loc[0, 'unit']", "a = df['units']\nb = df.loc[0, 'units']"),
        ("a = shops['City']\nb = df['City']", "a = shops['City']\nb = df['city']"),
        ("key = 'ctiy'\ndf.sort_values(key)", "key = 'city'\ndf.sort_values(key)"),
        ("df.apply(lambda row: row['unts'], axis=1)", "df.apply(lambda row: row['units'], axis=1)"),
        ("df.query('unts > 1')", "df.query('units > 1')"),
        ("df.unit_price", "df['Unit Price']"),
        ("df['id', 'city']", "df[['id', 'city']]"),
        ("pf.lazy().select(pl.col('unts')).collect()", "pf.lazy().select(pl.col('units')).collect()"),
        ("pf.city", "pf['city']"),
        ("rows['citi']", "rows['city']"),
        ("len(shosp) + shosp.size", "len(shops) + shops.size"),
        ("math.sqrt(2)", "import math\nmath.sqrt(2)"),
        ("df.city.value_count()", "df.city.value_counts()"),
        ("df.city.lower()", "df.city.str.lower()"),
        ("df.shape()", "df.shape"),
        ("df.head().sort_values('id', assending=False)", "df.head().sort_values('id', ascending=False)"),
    ],
)
def test_a_plain_cause_is_fixed(cell, fix):
    failure = failure_of(cell)
    assert {cause.fix for cause in causes_of(failure)} == {fix}
    run(fix, failure.namespace)


def test_a_function_from_an_earlier_cell_is_defined_again():
    (cause,) = causes_of(failure_of("total(df)", "def total(table):\n    return table['Units'].sum()"))
    assert cause.fix == "def total(table):\n    return table['units'].sum()\n\ntotal(df)"


def test_a_misspelt_file_is_found(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "sales.csv").touch()
    assert causes_of(failure_of("pd.read_csv('slaes.csv')"))[0].fix == "pd.read_csv('sales.csv')"


@pytest.mark.parametrize(
    ("cell", "says"),
    [
        ("df['sales_2024']", "df has no column 'sales_2024'. The nearest is 'sales_2023'."),
        ("df['price']", "The nearest is 'Unit Price'."),
        ("df['weight']", "It has 'id', 'city',"),
        ("df.groupby('city').count()['city']", "'city' as its index"),
        ("df.merge(shops, on='city')", "shops has no column 'city'. The nearest is 'City'. The tables name the key"),
        ("df.merge(shops, on='id')", "df['id'] is int64 (1, 2, 3); shops['id'] is"),
        ("pd.merge(shops, df, on='id')", "Write shops.astype({'id': 'int64'}) in place of shops."),
        ("df['Unit Price'].astype(float)", "3 of its 3 values cannot be read as a number: '$1,200', '$5', 'n/a'."),
        ("df['Unit Price'].mean()", ".str.replace('$', '').str.replace(',', ''), errors='coerce')"),
        (
            "pf.select(pl.col('sum').cast(pl.Int64))",
            "In pf['sum'], 1 of its 3 values cannot be read as a number: '2k'.",
        ),
        ("pd.to_datetime(df.day)", "1 of its 3 values cannot be read as a date in the expected format: 'soon'."),
        ("df.day.dt.year", "its dates are still text"),
        ("df.id.str.len()", "df.id is int64 (1, 2, 3), not text."),
        ("df.city + df.id", "df.id.astype(str)"),
        ("df['units'].astype(int)", "missing values: 1 of 3."),
        ("df.mean()", "hold none: 'city', 'Unit Price', 'day', 'sum'."),
        ("new = [1, 2]\ndf['new'] = new", "df has 3 rows and 8 columns; new has 2 items."),
        ("a, b = np.ones((2, 3)), np.ones(2)\na + b", "a has the shape (2, 3); b has the shape (2,)."),
        ("df.apply(lambda row: row['id'])", "axis=1"),
        ("df.drop('city')", "columns='city'"),
        ("df[df.id > 1].city[0]", "There is no label 0. The rows' labels are [1, 2]."),
        ("df[df.id > 1 or df.id < 0]", "Write | in place of `or`"),
        ("df[df.city == 'Rome' & df.id > 1]", "its own parentheses"),
        ("df[city]", "Put it in quotes"),
        ("df.append(df)", "pd.concat"),
        ("df.assign(k=1).pivot(index='city', columns='k')", "pivot_table"),
    ],
)
def test_any_other_cause_is_stated_with_its_values_and_left_to_the_model(cell, says):
    causes = causes_of(failure := failure_of(cell))
    assert says in " ".join(f"{cause.fact} {cause.advice}" for cause in causes)
    assert says in fix_prompt(failure, causes)
    assert not any(cause.fix for cause in causes)


@pytest.mark.parametrize("cells", [["2k", "3"], ["(300)", "(5)"], ["5 km", "300 m"], ["12,50", "3"]])
def test_no_advice_takes_out_characters_that_change_a_value(cells):
    (cause,) = causes_of(failure_of("amounts.astype(float)", f"amounts = pd.Series({cells})"))
    assert (repr(cells[0]) in cause.fact, "str.replace" in cause.advice) == (True, False)


def test_none_of_the_users_code_is_run_again():
    earlier = (
        "calls = []\nclass Shop:\n    def __repr__(self): calls.append('repr')\n"
        "    def __dir__(self): calls.append('dir')\n"
        "    @property\n    def table(self): calls.append('table'); return df\n"
        "shop = Shop()\ndef load(): calls.append('load'); return df"
    )
    for cell in ("shop.table['cty']", "load()['cty']", "shop.tabel"):
        failure = failure_of(cell, earlier)
        before, causes = list(failure.namespace["calls"]), causes_of(failure)
        assert "The nearest is" in fix_prompt(failure, causes)
        assert failure.namespace["calls"] == before


@pytest.mark.parametrize(
    ("word", "known"),
    [
        ("pos_x", ["pos_y"]),
        ("rate", ["date"]),
        ("q1", ["q2"]),
        ("min_price", ["max_price"]),
        ("cost", ["costs", "cast"]),
    ],
)
def test_what_may_be_another_name_is_not_plain(word, known):
    assert not getattr(nearest(word, known), "is_plain", False)


@given(st.text(max_size=8), st.lists(st.text(max_size=8), max_size=4))
def test_the_nearest_is_another_name_that_exists(word, known):
    found = nearest(word, known)
    assert found is None or (found.name in known and found.name != word)
