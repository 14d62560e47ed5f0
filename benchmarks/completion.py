"""How soon an inline completion starts, how long a cell waits for one, and what the model proposes.

python benchmarks/completion.py [--model smollm2-360m] [--engine ENGINE] [start] [cells] [lines]
"""

import argparse
import ast
import queue
import statistics
import time

from figures import SETTLING, machine_line, spread, table
from IPython.core.interactiveshell import InteractiveShell

import jupyter_llm
from jupyter_llm.api import registry
from jupyter_llm.notebook.inline.completer import Completer

RUNS = 5
OPENINGS = ["total = ", "import ", "result = pd.", "for ", "print(", "values = np.", "def "]
SETUP = """import numpy as np
import pandas as pd
import matplotlib.pyplot as plt
df = pd.DataFrame({
    "order_date": pd.date_range("2024-01-01", periods=120), "region": ["north", "south", "west"] * 40,
    "product": ["tea", "coffee"] * 60, "quantity": np.arange(120) % 7, "unit_price": np.linspace(2, 9, 120),
})"""
STEPS = [
    "{c}_by_{key} = df.groupby('{key}')['{c}'].sum()\n{c}_by_{key}.sort_values(ascending=False)",
    "df.pivot_table(index='{key}', values='{c}', aggfunc='median').round(2)",
    "high = df[df['{c}'] > df['{c}'].mean()]\nhigh['{key}'].value_counts(normalize=True)",
    "df['{c}_rank'] = df.groupby('{key}')['{c}'].rank()\ndf.nlargest(5, '{c}_rank')",
    "spread = df.groupby('{key}')['{c}'].agg(['min', 'max', 'std'])\nspread.head()",
]
PAIRS = [(column, key) for column in ("quantity", "unit_price") for key in ("region", "product", "order_date")]
THIRTY_CELLS = [SETUP, *(step.format(c=column, key=key) for column, key in PAIRS for step in STEPS)][:30]
# These are model-written. The cell above them only reads a file, so the columns are known from the variable alone.
LINES = [
    "df.he",
    "df.gro",
    "df['uni",
    "df['revenue'] = df['quantity'] * ",
    "# Total quantity for each region\ndf.",
    "# Rows of the north region\nnorth = df[",
    "# The mean price of each product\ndf.groupby(",
    "# Count the missing values in each column\ndf.",
    "# The five largest orders\ndf.sort_values(",
    "df['month'] = df['order_date'].",
    "df['product'].val",
    "# Remove duplicate rows\ndf = ",
    "df.to_c",
    "# Plot the prices\ndf['unit_price'].",
    "df[df['|'] > 3]",
    "df.groupby(|)['quantity'].sum()",
    "for region, rows in df.",
    "# The number of different products\nn = ",
    "df.rename(columns={'qu",
    "df['order_date'] = pd.",
]


class Typist:
    """Asks as JupyterLab does, in a shell that really runs cells."""

    def __init__(self):
        self.shell, self._news, self._count = InteractiveShell(ast_node_interactivity="none"), queue.SimpleQueue(), 0
        self._completer = Completer(self.shell, self._news.put)

    def run(self, code):
        """The seconds that a cell takes."""
        start = time.perf_counter()
        self.shell.run_cell(code, store_history=False).raise_error()
        return time.perf_counter() - start

    def ask(self, typed, above):
        before, _, after = typed.partition("|")
        self._count += 1
        cells = [{"type": "code", "source": source} for source in above]
        self._completer.ask({"number": self._count, "above": cells, "before": before, "after": after})

    def wait(self):
        """The whole suggestion."""
        while not (news := self._news.get())["isWhole"]:
            pass
        time.sleep(SETTLING)
        return news["text"]

    def first_text(self, typed, above):
        """The seconds until a suggestion starts. The rest of it is cancelled."""
        start = time.perf_counter()
        self.ask(typed, above)
        news = self._news.get()
        seconds = time.perf_counter() - start
        assert news["text"], f"Nothing was suggested for {typed!r}."
        self._completer.ask(None)
        if not news["isWhole"]:
            self.wait()
        return seconds


def mean_start(typist, above):
    """The seconds to the first text with nothing cached, and then their mean for new lines after the cached prefix."""
    cold = typist.first_text("x", above)
    return cold, statistics.mean(typist.first_text(typed, above) for typed in OPENINGS)


def time_the_start(typist):
    empty, full, cold = [], [], []
    for _ in range(RUNS):
        typist.shell.reset()
        empty.append(mean_start(typist, [])[1])
        for code in THIRTY_CELLS:
            typist.run(code)
        first, cached = mean_start(typist, THIRTY_CELLS)
        cold.append(first)
        full.append(cached)
    above, moved_on = list(THIRTY_CELLS), []
    for number in range(RUNS):
        above.append(f"top_{number} = df.nlargest({number + 1}, 'quantity')")
        typist.run(above[-1])
        moved_on.append(typist.first_text("total = ", above))
    rows = [
        ["An empty notebook", spread(empty), ""],
        ["30 cells, with the prefix cached", spread(full), spread([a / b for a, b in zip(full, empty, strict=True)])],
        ["The next cell, after running one that adds a variable", spread(moved_on), ""],
        ["30 cells, with nothing cached", spread(cold), ""],
    ]
    print(table(["seconds to the first text", "median (range)", "times the empty notebook's"], rows))


def time_the_cells(typist):
    """Each cell starts while a long prompt is being prefilled, which is when a step is longest."""
    cells = {
        "does nothing": "pass",
        "computes in Python": "sum(each * each for each in range(3_000_000))",
        "asks the model": "model.generate('Say hello.', max_tokens=4, temperature=0)",
    }
    rows = []
    typist.shell.push({"model": registry.find(None, "chat")}, interactive=False)
    for name, code in cells.items():
        typist.run(code)
        alone, beside = [], []
        for run in range(RUNS):
            alone.append(typist.run(code))
            typist.ask("df.", [f"# {name} {run}", *THIRTY_CELLS[:10]])
            time.sleep(0.2 + 0.043 * run)
            beside.append(typist.run(code))
            assert not typist.wait(), "The completion had ended before the cell began."
        usual = statistics.median(alone)
        rows.append([name, f"{1000 * usual:.3g}", spread([1000 * (each - usual) for each in beside])])
    print(table(["a cell that", "ms alone", "ms more, during a completion"], rows))


def show_lines(typist):
    typist.shell.reset()
    typist.run(SETUP)
    parsed = 0
    for typed in LINES:
        typist.ask(typed, ['import pandas as pd\ndf = pd.read_csv("orders.csv")'])
        text = typist.wait()
        before, _, after = typed.partition("|")
        parsed += bool(text) and parses(before + text + after)
        print(f"{before}⟦{text}⟧{after}".replace("\n", " ⏎ "))
    print(f"{parsed} of {len(LINES)} lines parse with their suggestion.")


def parses(code):
    try:
        return bool(ast.parse(f"{code} pass" if code.endswith(":") else code))
    except SyntaxError:
        return False


if __name__ == "__main__":
    parts = {"start": time_the_start, "cells": time_the_cells, "lines": show_lines}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", help=f"Of {', '.join(parts)}; by default all.")
    parser.add_argument("--model", default="smollm2-360m")
    parser.add_argument("--engine")
    arguments = parser.parse_args()
    with jupyter_llm.load(arguments.model, engine=arguments.engine) as model:
        print(f"{arguments.model} on {model.info.engine}, {model.info.quant}; {machine_line()}")
        typist = Typist()
        for part in arguments.parts or parts:
            print()
            parts[part](typist)
