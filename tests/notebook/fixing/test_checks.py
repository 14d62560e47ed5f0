"""Checking proposed code without running it."""

import pandas as pd
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from jupyter_llm.notebook.fixing.checks import CodeCheck

ROWS = {"city": ["Rome"], "price": [1.5]}
VARIABLES = {
    **{"pd": pd, "pl": pl, "df": pd.DataFrame(ROWS), "pf": pl.DataFrame(ROWS), "lazy": pl.LazyFrame(ROWS)},
    **{"by_city": pd.DataFrame(ROWS).set_index("city"), "boom": lambda *_: pytest.fail("It was run.")},
}


def problems(code, **options):
    return " ".join(CodeCheck(VARIABLES, **options).problems(code))


@pytest.mark.parametrize(
    ("code", "says"),
    [
        ("df[", "not valid Python"),
        ("return 1", "not valid Python"),
        ("np.mean(df.price)", "np is not defined."),
        ("sales = sales.dropna()", "sales is not defined."),
        ("total += 1", "total is not defined."),
        ("print(x)\nx = 1", "x is not defined."),
        ("def f():\n    return by_cty", "by_cty is not defined. The nearest is by_city."),
        ("%time df['Price']", "df has no column 'Price'. The nearest is 'price'."),
        ("df[['city', 'year']]", "df has no column 'year'. Its columns are 'city', 'price'."),
        ("df['year'] = df['year'] + 1", "'year'"),
        ("df.prices.mean()", "no column or method 'prices'"),
        ("df.sortvalues('city')", "The nearest is 'sort_values'."),
        ("df.loc[df.price > 1, 'year']", "'year'"),
        ("kept = df[df.price > 1].dropna()\nkept.groupby('city')['year'].sum()", "'year'"),
        ("df.groupby(['city', 'year']).size()", "'year'"),
        ("df.nlargest(3, 'year')", "'year'"),
        ("df.pivot_table(index='city', values='year')", "'year'"),
        ("df.plot(x='year')", "'year'"),
        ("for each in df['year']:\n    print(each)", "'year'"),
        ("pf.filter(pl.col('year') > 1)", "pf has no column 'year'"),
        ("lazy.group_by('city').agg(pl.col('year').sum())", "lazy has no column 'year'"),
    ],
)
def test_what_cannot_work_is_named(code, says):
    assert says in problems(code)


@pytest.mark.parametrize(
    "code",
    [
        "import numpy as np, os.path\nfrom math import pi as half\nnp.sin(half), os, display",
        "from pylab import *\nplot(df.price)",
        "def f(a, *b):\n    return g(a, b)\ndef g(*_): ...\n[n for n in range(3) if (m := n)], m",
        "try:\n    df['year']\nexcept KeyError as error:\n    print(error)",
        "if 'year' in df:\n    df['year']",
        "%matplotlib inline\nfiles = !ls\nawait boom(files)",
        "df['tax'] = df.price * 0.2\ndf.loc[0, 'net'] = 1\ndf[['tax', 'net']], df.tax",
        "same = df\nsame['tax'] = 1\ndf['tax']",
        "for name in ['a']:\n    df[name] = 1\ndf['a']",
        "df.rename(columns={'price': 'cost'}, inplace=True)\ndf['cost']",
        "df.columns = ['a', 'b']\ndf['a']",
        "df = df.assign(tax=1)\ndf['tax']",
        "df.groupby('city').agg(total=('price', 'sum')).sort_values('total')",
        "boom(df)\ndf['added']",
        "[df['other'] for df in []], (lambda pf: pf['other'])",
        "by_city.groupby('city').sum(), df.drop(columns='year', errors='ignore'), df.loc['label']",
        "pf.with_columns(tax=pl.col('price')).select('tax', pl.col('*')), pf.select(pl.col('^p.*$'))",
        "df.merge(by_city, left_on='city', right_on='other')['price_x']",
    ],
)
def test_what_the_code_makes_or_may_make_is_allowed(code):
    assert problems(code) == ""


def test_made_up_rows_do_not_replace_the_users():
    code = "# Sample data\ndf = pd.DataFrame(\n    {'city': ['Oslo']})\npf = pl.read_csv('a.csv')\ndf.head()"
    assert CodeCheck(VARIABLES).without_made_up_data(code) == (code, [])
    assert CodeCheck(VARIABLES, ["df", "pf"]).without_made_up_data(code) == ("df.head()", ["df", "pf"])
    for failed, replaced in (("df = pd.DataFrame(1, 2)", []), ("df = df.dropna(2)", ["df"])):
        assert CodeCheck(VARIABLES, ["df"], failed).without_made_up_data(code)[1] == replaced
    assert CodeCheck(VARIABLES, ["df"]).without_made_up_data("df = pd.DataFrame(df.values)")[1] == []


def test_a_fix_differs_from_the_cell_and_sets_its_result():
    failed = "n = df.price / 'a'"
    assert "same as the cell" in problems('import pandas as pd\nn = df.price/"a"  # Fixed\nprint(n)', failed=failed)
    assert problems("df.price / 2", failed=failed) == "It does not set n, as the cell did."
    assert problems("import math\nmath.pi", failed="math.pi") == ""


PIECES = [
    "df",
    "pf",
    "boom",
    ".loc",
    ".groupby",
    ".x",
    "['a']",
    "[:, 'a']",
    "[()]",
    "()",
    "('a')",
    " = ",
    "\n",
    "%",
    ", ",
]


@given(st.lists(st.sampled_from([*PIECES, "lambda: ", "*", "\0", "del "]), max_size=8).map("".join))
def test_any_text_is_checked_and_nothing_is_called(code):
    assert all(problem.endswith(".") for problem in CodeCheck(VARIABLES, ["df"], "df.y").problems(code))
