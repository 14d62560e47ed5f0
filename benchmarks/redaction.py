"""`redact`: how much it hides of what it should and of what it should not, and how fast, beside Presidio."""

import argparse
import json
import subprocess
import time
from pathlib import Path
from typing import NamedTuple

import pandas as pd
import regex
from figures import machine_line, table

import jupyter_llm
import jupyter_llm.frames
from jupyter_llm.common.reporting import BufferedReporter, reporting_to

NOT_SOUGHT = {"title", "age", "nrp", "product", "creative-work", "group", "link"}
LINK = regex.compile(r"https?:\S+|@ ?\w+")
WORD = regex.compile(r"[\p{L}\p{N}]+")
# It runs in Presidio's own environment, as it is shipped: all of its recognizers, and no threshold.
PRESIDIO = """
import json, sys, time, tldextract
from presidio_analyzer import AnalyzerEngine, BatchAnalyzerEngine
tldextract.extract = tldextract.TLDExtract(suffix_list_urls=())  # Otherwise it fetches a list.
texts, engine = json.load(sys.stdin), BatchAnalyzerEngine(AnalyzerEngine())
engine.analyze_iterator(["Warm up at a@example.org."], "en")
start = time.process_time()
found = engine.analyze_iterator(texts, "en", batch_size=32)
json.dump([[[(each.start, each.end) for each in row] for row in found], time.process_time() - start], sys.stdout)
"""


class Row(NamedTuple):
    text: str
    spans: list


def personal_details(folder):
    rows = pd.read_csv(folder / "personal_details.csv")
    return [Row(text, json.loads(spans)) for text, spans in zip(rows.text, rows.spans, strict=True)]


def wnut(file):
    rows = []
    for sentence in file.read_text(encoding="utf-8").strip().split("\n\n"):
        text, spans = "", []
        for word, tag in (line.split("\t") for line in sentence.split("\n")):
            if tag.startswith("B-"):
                spans.append([len(text), None, tag[2:]])
            if tag != "O":
                spans[-1][1] = len(text) + len(word)
            text += f"{word} "
        # The set has no label for a link or a handle, and it is no mistake to hide one.
        rows.append(Row(text, spans + [[*found.span(), "link"] for found in LINK.finditer(text)]))
    return rows


def in_case(rows, change):
    """The rows that name a person. A letter that would change its length stays, so that the spans hold."""
    return [
        Row("".join(change(each) if len(change(each)) == 1 else each for each in row.text), row.spans)
        for row in rows
        if any(kind == "person" for _, _, kind in row.spans)
    ]


def ours(texts):
    """A row with an error has no text to share, so all of it counts as hidden: its details and its other words."""
    start = time.process_time()
    with reporting_to(BufferedReporter()):
        found = pd.DataFrame({"text": texts}).llm.redact("text").redacted_spans
    spans = [
        [(0, len(text))] if row is None else [(each["start"], each["end"]) for each in row]
        for text, row in zip(texts, found, strict=True)
    ]
    return spans, time.process_time() - start


def presidio(python, texts):
    done = subprocess.run([python, "-c", PRESIDIO], input=json.dumps(texts), capture_output=True, text=True, check=True)
    return json.loads(done.stdout)


def judged(rows, found):
    """Each true span and each other word, and whether it is hidden: every letter and digit of a span, any of a word."""
    for number, (row, spans) in enumerate(zip(rows, found, strict=True)):
        hidden = {at for start, end in spans for at in range(start, end)}
        labelled = {at for start, end, _ in row.spans for at in range(start, end)}
        for start, end, kind in row.spans:
            if kind not in NOT_SOUGHT:
                yield number, kind, all(at in hidden for at in range(start, end) if row.text[at].isalnum())
        for word in WORD.finditer(row.text):
            if labelled.isdisjoint(range(*word.span())):
                yield number, "other words", not hidden.isdisjoint(range(*word.span()))


def compare(title, rows, ways):
    columns, speeds = {}, []
    for name, way in ways.items():
        found, seconds = way([row.text for row in rows])
        items = pd.DataFrame(judged(rows, found), columns=["row", "kind", "is_hidden"])
        spans = items[items.kind != "other words"].assign(kind="all spans")
        items = pd.concat([spans, items])
        for part, some in {name: items, f"{name}, second half": items[items.row >= len(rows) // 2]}.items():
            columns[part] = some.groupby("kind").is_hidden.mean()
        speeds.append(f"{name} {len(rows) / seconds:.1f}")
    shares = pd.DataFrame(columns)
    lines = [
        [kind, f"{count:,}", *map("{:.3f}".format, shares.loc[kind])]
        for kind, count in items.kind.value_counts().items()
    ]
    print(f"\n{title}: {len(rows)} rows. Rows in a CPU second: {', '.join(speeds)}\n")
    print(table(["hidden", "count", *columns], lines), flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder of the labelled sets")
    parser.add_argument("--wnut", type=Path, help="emerging.test.annotated, of WNUT 2017; every third post is read")
    parser.add_argument("--presidio", help="the Python of an environment with presidio-analyzer and en_core_web_lg")
    given = parser.parse_args()
    print(machine_line())
    jupyter_llm.load("bert-ner")
    ours(["Warm up at a@example.org."])
    ways = {"redact": ours} | ({"Presidio": lambda texts: presidio(given.presidio, texts)} if given.presidio else {})
    details = personal_details(given.data)
    compare("As written", details, ways)
    compare("In lower case", in_case(details, str.lower), ways)
    compare("In upper case", in_case(details, str.upper), ways)
    if given.wnut:
        compare("WNUT 2017", wnut(given.wnut)[::3], ways)
