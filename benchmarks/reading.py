"""Reading documents: whether time and memory grow in step with the input, at ten times the usual size."""

import argparse
import csv
import multiprocessing
import random
import resource
import sys
import tempfile
import textwrap
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

from figures import machine_line, table

import jupyter_llm
from jupyter_llm.common.reporting import BufferedReporter, reporting_to

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))

from support.documents import write_pdf

WORDS = "the parcel was late and my card got charged twice please refund order café support never answered"
# Linux gives a process's peak memory in kilobytes, and macOS in bytes.
PEAK_UNIT = 1 if sys.platform == "darwin" else 1024


def sentences(count, words):
    rng = random.Random(0)
    return [" ".join(rng.choices(WORDS.split(), k=words)).capitalize() + "." for _ in range(count)]


def write_rows(file, megabytes, header, row_of):
    with file.open("w", newline="", encoding="utf-8") as stream:
        writer, number = csv.writer(stream), 0
        writer.writerow(header)
        while stream.tell() < megabytes * 1e6:
            writer.writerows(row_of(number + each) for each in range(200))
            number += 200
    return file


def tickets(folder, megabytes):
    texts = sentences(1000, 25)

    def row_of(number):
        return number, f"2024-03-{number % 28 + 1:02}", f"{number % 9973 / 4:.2f}", f"Hello, {texts[number % 1000]}"

    return write_rows(folder / "tickets.csv", megabytes, ["id", "date", "amount", "text"], row_of)


def survey(folder, megabytes):
    """100 questions of 240 characters, each answered with one digit."""
    questions = [f"Q{number}. {text:.235}" for number, text in enumerate(sentences(100, 50), 1)]
    answers = [random.Random(seed).choices("12345", k=100) for seed in range(1000)]
    return write_rows(folder / "survey.csv", megabytes, questions, lambda number: answers[number % 1000])


def small_files(folder, count):
    for number, text in enumerate(sentences(count, 150)):
        contents = {
            "txt": text,
            "md": f"# Ticket {number}\n\n{text}",
            "csv": f"id,text\n{number},{text}\n",
            "html": f"<h1>Ticket {number}</h1><p>{text}</p>",
        }
        suffix = list(contents)[number % len(contents)]
        (subfolder := folder / str(number // 500)).mkdir(exist_ok=True)
        (subfolder / f"{number}.{suffix}").write_text(contents[suffix], encoding="utf-8")
    return folder


def report(folder, pages):
    return write_pdf(folder / "a.pdf", [textwrap.fill(text.replace("é", "e"), 100) for text in sentences(pages, 450)])


def peak():
    """Of this process, and of the largest that it started, as the one that reads a PDF."""
    return sum(resource.getrusage(whose).ru_maxrss for whose in (resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN))


def cpu_seconds():
    children = resource.getrusage(resource.RUSAGE_CHILDREN)
    return time.process_time() + children.ru_utime + children.ru_stime


def measure(warm_up, path):
    """A small input comes first, so that imports count for neither time nor memory."""
    with reporting_to(BufferedReporter()):
        jupyter_llm.read(warm_up)
        memory, start = peak(), cpu_seconds()
        rows = len(jupyter_llm.read(path))
    return rows, cpu_seconds() - start, (peak() - memory) * PEAK_UNIT / 1e6


def lines(write, usual, unit):
    """Each size is read in a new process, as a peak never falls."""
    with tempfile.TemporaryDirectory() as small, tempfile.TemporaryDirectory() as large:
        warm_up, first = write(Path(small), usual / 200 if unit == "MB" else 4), None
        for size in (usual, 10 * usual):
            with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
                rows, seconds, memory = pool.submit(measure, warm_up, write(Path(large), size)).result()
            first = first or (seconds, max(memory, 1))
            ratios = f"{seconds / first[0]:.1f}", f"{max(memory, 1) / first[1]:.1f}"
            yield f"{size:,} {unit}", f"{rows:,}", f"{seconds:.1f}", ratios[0], f"{memory:,.0f}", ratios[1]


PARTS = {
    "csv": (tickets, 20, "MB"),
    "survey": (survey, 2, "MB"),
    "folder": (small_files, 2000, "files"),
    "pdf": (report, 200, "pages"),
}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--parts", nargs="+", choices=PARTS, default=list(PARTS))
    given = parser.parse_args()
    print(machine_line())
    for part in given.parts:
        heads = [part, "rows", "CPU time, s", "ratio", "added memory, MB", "ratio"]
        print(f"\n{table(heads, list(lines(*PARTS[part])))}", flush=True)
