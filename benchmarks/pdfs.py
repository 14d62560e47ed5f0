"""Whether the time and the memory to read a PDF grow in step with its pages."""

import argparse
import sys
import tempfile
import textwrap
import threading
from pathlib import Path

import pandas as pd
import psutil
from figures import machine_line, table

import jupyter_llm

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))

from support import pdfs


def page(number, texts):
    """A heading, thirty lines of text and a table."""
    prose = textwrap.wrap(" ".join(texts[(number + each) % len(texts)] for each in range(9)), 110)[:30]
    ledger = [["Item", "Debit", "Credit"], *([f"Entry {row}", str(number), ""] for row in range(8))]
    return pdfs.at(50, 60, f"Section {number}", 16) + pdfs.lines(prose) + pdfs.rows(ledger, y=600)


def measured(file):
    """The processor's seconds in both processes, and the most memory that the reading one held."""
    own, done, most = psutil.Process(), threading.Event(), [0]

    def watch():
        while not done.wait(0.2):
            most.extend(child.memory_info().rss for child in own.children())

    threading.Thread(target=watch, daemon=True).start()
    start = sum(own.cpu_times()[:4])
    jupyter_llm.read(file)
    done.set()
    return sum(own.cpu_times()[:4]) - start, max(most)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("texts", type=Path, help="a CSV file with a column called text")
    given = pd.read_csv(parser.parse_args().texts).text.dropna().tolist()
    rows = []
    with tempfile.TemporaryDirectory() as folder:
        for count in (20, 200, 2000):
            seconds, memory = measured(pdfs.write(Path(folder, "a.pdf"), *(page(each, given) for each in range(count))))
            rows.append([f"{count:,}", f"{seconds:.1f}", f"{seconds / count * 1e3:.0f}", f"{memory / 1e6:.0f}"])
    print(f"{machine_line()}\n{table(['pages', 's', 'ms a page', 'MB'], rows)}")
