"""What `%llm_fix` tells the model, in a real kernel."""

import pytest

from support.kernel import Kernel

TOTAL = "def total(table):\n    kept = table[table['units'] > 0]\n    return kept['price'].sum()"


@pytest.fixture(scope="module")
def kernel():
    with Kernel() as kernel:
        kernel.ok("%load_ext jupyter_llm\nimport pandas as pd, polars as pl")
        kernel.use_script("```python\nfixed = True\n```", n_ctx=8192)
        kernel.ok("sales = pd.DataFrame({'Price ': [31337.5], 'units': [2]}); unrelated = pd.DataFrame({'secret': []})")
        yield kernel


def prompt_for(kernel, cell, fix="%llm_fix --show-prompt"):
    assert kernel.run(cell).status == "error"
    return kernel.ok(fix).text


def test_the_line_in_the_users_function_and_the_columns_are_sent(kernel):
    kernel.ok(TOTAL)
    prompt = prompt_for(kernel, "x = 1\ntotal(sales)")
    assert "It failed at: total(sales)\nInside total, it failed at: return kept['price'].sum()\nThe error was" in prompt
    assert TOTAL in prompt
    for name in ("kept", "sales"):
        assert f"{name} is a pandas DataFrame with 1 row and 2 columns: 'Price ' (float64), 'units' (int64)." in prompt
    assert "kept has no column 'price'. The nearest is 'Price '." in prompt
    assert not any(text in prompt for text in ("secret", "get_loc"))


def test_a_function_of_the_cell_is_sent_once(kernel):
    prompt = prompt_for(kernel, "def cost(row):\n    return row['price'] * 2\n\n(sales\n  .apply(cost, axis=1))")
    assert (prompt.count("def cost"), "Inside cost, it failed at: return row['price'] * 2" in prompt) == (1, True)
    assert "sales is a pandas DataFrame" in prompt


def test_the_users_own_module_counts(kernel, tmp_path):
    (tmp_path / "shop_tools.py").write_text(TOTAL)
    kernel.ok(f"import sys; sys.path.append({str(tmp_path)!r}); import shop_tools")
    prompt = prompt_for(kernel, "shop_tools.total(sales)")
    assert (TOTAL in prompt, "Inside total, it failed at" in prompt) == (True, True)


def test_a_table_in_an_attribute_is_found_and_no_property_runs(kernel):
    kernel.ok(
        "class Shop:\n    reads = 0\n    def __init__(self): self.rows = pl.DataFrame({'sku': ['a']})\n"
        "    @property\n    def costly(self): Shop.reads += 1\n"
        "    def first(self):\n        return self.rows['id'], self.costly"
    )
    prompt = prompt_for(kernel, "Shop().first()")
    assert "self.rows is a Polars DataFrame with 1 row and 1 column: 'sku' (String)." in prompt
    assert kernel.value("Shop.reads") == 0


def test_lazy_tables_are_described_unless_their_plan_is_the_fault(kernel):
    prompt = prompt_for(kernel, "lazy = pl.LazyFrame({'n': [1]})\nbroken = lazy.select('m')\nbroken.collect()")
    assert "broken is a Polars LazyFrame.\nlazy is a Polars LazyFrame with 1 column: 'n' (Int64)." in prompt


def test_a_wide_table_keeps_the_column_that_was_meant(kernel):
    kernel.ok("wide = pd.DataFrame(columns=[*(f'c{n}' for n in range(500)), 'Revenue'])")
    prompt = prompt_for(kernel, "wide['revenue']")
    assert ("501 columns, among" in prompt, "'Revenue' (object)" in prompt, "'c99'" in prompt) == (True, True, False)


def test_a_wrapped_error_and_a_recursion_give_each_line_once(kernel):
    kernel.ok("def down(n):\n    if n:\n        return down(n - 1)\n    return 1 / n")
    prompt = prompt_for(kernel, "try:\n    down(50)\nexcept Exception as error:\n    raise ValueError('No') from error")
    assert (prompt.count("failed at: return down(n - 1)"), prompt.count("failed at: return 1 / n")) == (1, 1)


@pytest.mark.parametrize("cell", ["sales[", "%time sales['x']", "%%time\nsales['x']", "sales['x']  # %llm_fix next"])
def test_cells_that_are_no_plain_python(kernel, cell):
    prompt = prompt_for(kernel, cell)
    assert (cell in prompt, "sales is a pandas" in prompt, "get_ipython" in prompt) == (True, True, False)


@pytest.mark.parametrize(
    ("fix", "hint"),
    [
        ("%llm_fix --show-prompt Isn't it 'Price ', in $?", "Isn't it 'Price ', in $?"),
        ("%llm_fix --show-prompt It has {sales.shape[0]} row", "It has 1 row"),
        ("%llm_fix --show-prompt --literal Keep {sales}", "Keep {sales}"),
        ("%%llm_fix --show-prompt\nOne.\n# Two.", "One.\n# Two."),
        ("%llm_fix --show-prompt  # a comment", None),
        ("%%llm_fix --show-prompt", None),
    ],
)
def test_a_hint(kernel, fix, hint):
    prompt = prompt_for(kernel, "sales['price']", fix)
    assert f"\nA hint: {hint}\n" in prompt if hint else "hint" not in prompt


def test_a_failed_fix_does_not_take_the_cells_place(kernel):
    kernel.run("sales['price']")
    assert "no flag --hnit" in kernel.run("%llm_fix --hnit x").error
    assert "goes below" in kernel.run("%%llm_fix a hint").error
    assert kernel.ok("%llm_fix --response r Use Price").proposed == "fixed = True"
    assert "sales['price']" in kernel.value("scripted_model.detokenize(r.prompt_ids)")


def test_an_expression_in_a_prompt_stays_with_a_notice(kernel):
    cell = kernel.ok("%%llm --show-prompt\n{len(sales)} rows: {sales.head(2)} {sales.pop('units')}")
    assert "{len(sales)} rows: {sales.head(2)}" in cell.text
    assert "run `value = len(sales)` first, and write {value}." in cell.notices
    assert (cell.notices.count("\n"), kernel.value("sales.shape")) == (1, (1, 2))
