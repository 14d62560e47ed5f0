"""A notebook puts a marker into each kind of text and runs every feature. Then all that it left behind is searched."""

import base64
import io
import json
import os
import re
import sqlite3
import stat
import sys
import zipfile
from contextlib import closing

import nbformat
import pandas as pd
import pyarrow.parquet
import pytest
from nbclient import NotebookClient

import jupyter_llm
from support.paths import DOCS, TESTS

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="It names the folders that Linux has")

KINDS = {
    "row": "A table's rows",
    "example": "A table's examples",
    "instruction": "A table method's instructions, system prompt, claims and descriptions",
    "label": "A label's name",
    "private": "The names, patterns, kept words and key of redact",
    "variable": "A variable in a prompt",
    "setting": "A variable in a flag",
    "attachment": "A file in a prompt",
    "document": "An indexed file",
    "preset": "A preset's system prompt",
    "request": "What a client sends to the server, or a user to the command",
    "answer": "What the model says",
    "shown": "Text that an output or a widget shows",
}
# Plain letters, which JSON, HTML and Markdown do not escape.
MARKERS = {kind: f"zq{kind}qz" for kind in KINDS}

SETUP = """
%load_ext jupyter_llm
import io, os, sys
from pathlib import Path
from types import SimpleNamespace
from unittest import mock
import ipywidgets, pandas, polars
import jupyter_llm
from jupyter_llm import cli
from support.panel import *
from support.scripted import says, scripted
from support.serving import post

os.umask(0o022)
hosts = set()
sys.addaudithook(lambda event, given: hosts.add(given[1][0]) if event == "socket.connect" else None)
mark = SimpleNamespace(**{kind: f"zq{kind}qz" for kind in os.environ["KINDS"].split()})
new_model = lambda: scripted(says(mark.answer), n_ctx=4000, batch_tokens=512)[0]
model, embedder, nli, qa = new_model(), *(os.environ[name] for name in ("EMBEDDER", "NLI", "QA"))
with mock.patch("jupyter_llm.api.loading.load", return_value=model):
    %llm_load scripted
%llm_load {embedder} --as minilm
%llm_load {nli} --as minilm-nli
%llm_load {qa} --as roberta-qa
"""
TABLES = """
labels = {mark.label: mark.instruction, "other": "Anything else"}
texts = [f"{mark.row} {thing} {number} a@example.org" for thing in ("tea", "train") for number in range(15)]
own = {"instructions": mark.instruction}
writing = {**own, "system": mark.instruction, "max_tokens": 12}
private = {"names": [mark.private], "keep": [mark.private * 2], "patterns": {"case": mark.private}, "key": mark.private}
results = {}
for library in (pandas, polars):
    big = library.DataFrame({"text": texts, "truth": [mark.label] * 15 + ["other"] * 15})
    df = big[14:16]
    examples = library.DataFrame(
        {"text": [f"{mark.example} {each}" for each in "ab"], "label": [*labels], "found": [True, False]}
    )
    checked = library.DataFrame({"text": [f"{mark.shown} {each}" for each in "abcd"]}).llm.classify("text", [*labels])
    review = checked.llm.review("text", "label", n=4, pick="unsure")
    display(review)
    for _ in range(2 * (library is pandas)):
        buttons = [each for each in ipywidgets.widget._instances.values() if isinstance(each, ipywidgets.Button)]
        [each for each in buttons if each.description == mark.label][-1].click()
    classifier = big.llm.teach("text", labels, examples=examples, budget=20, **own)
    classifier.save(f"{library.__name__}.clf")
    opened = jupyter_llm.Classifier.open(f"{library.__name__}.clf")
    claim = "{text} is " + mark.instruction
    results[library] = {
        "generate": df.llm.generate(claim, **writing),
        "summarize": df.llm.summarize("text", **writing),
        "a row fails": library.DataFrame({"text": [texts[0], texts[1] * 200]}).llm.summarize("text", **writing),
        "translate": df.llm.translate("text", "French", **writing),
        "fix_grammar": df.llm.fix_grammar("text", **writing),
        "extract": df.llm.extract("text", "found bool", examples=examples, **own),
        "extract words": df.llm.extract("text", "count int?"),
        "embed": df.llm.embed("text"),
        "similarity": df.llm.similarity("text", "truth"),
        "search": df.llm.search("text", mark.instruction),
        "redact": df.llm.classify("text", labels, examples=review).llm.redact("text", ["email"]),
        "redact with lists": df.llm.redact("text", ["email"], **private),
        "redact to share": df.llm.redact("text", ["email"], share=True, **private),
        "classify": df.llm.classify("text", labels, examples=examples, **own),
        "classify by vectors": df.llm.classify("text", labels, examples=examples, model="minilm"),
        "classify on a budget": big.llm.classify("text", labels, examples=examples, budget=20),
        "teach": df.llm.classify("text", opened),
        "sentiment": df.llm.sentiment("text", **own),
        "filter": df.llm.filter(claim),
        "verify": df.llm.verify(claim, examples=library.DataFrame({"text": examples["text"][:1], "label": [True]})),
        "join": df.llm.join(df, "text", condition="{left} is {right}"),
        "dedupe": df.llm.dedupe("text", condition="{left} is {right}"),
        "top": df.llm.top(claim, k=1),
        "aggregate": df.llm.aggregate("text", mark.instruction, max_tokens=12),
        "topics": big.llm.topics("text", k=2),
        "cluster": big.llm.cluster("text", k=2),
    }
    display(results[library]["classify on a budget"].llm.evaluate("label", truth="truth"), opened, opened.report)
    repr(results[library]["extract"].llm.highlight("text"))
    checked = results[library]["classify on a budget"].llm
    display(checked.estimate("label", "truth"), checked.compare(["label", "truth"], "truth"))
    # A report may hold what provenance does, such as the codebook.
    Path(f"{library.__name__} report.json").write_text(checked.report("label", "truth"))
    repr(checked.agreement(["label", "truth"]))
    for name, out in results[library].items():
        # What a user shares: the results, and no column that is the text or is made of it.
        kept = out[[each for each in out.columns if not each.startswith(("text", "redacted", "cluster_name"))]]
        (kept.to_parquet if library is pandas else kept.write_parquet)(f"{library.__name__} {name}.parquet")
        Path(f"{library.__name__} {name}.json").write_text(repr(out.llm.provenance))
    assert big.llm.ask(f"How many rows have the text '{texts[0]}'?").value == 1
    others = {"agreement", "ask", "compare", "estimate", "evaluate", "highlight", "provenance", "report", "review"}
    assert {each for each in dir(df.llm) if each[0] != "_"} <= {*results[library], *others}
"""
PYTHON = """
(inputs := Path("inputs")).mkdir()
(attachment := inputs / "attached.txt").write_text(mark.attachment)
(document := inputs / "indexed.txt").write_text(mark.document)
index = jupyter_llm.Index([document, *(f"Note {number}" for number in range(260))])
index.refresh()
index.ask(mark.variable, cache=True)
index.save("notes.index")
chat = model.chat(system=mark.setting, cache=True)
chat.send(mark.variable)
chat.save("python.llm")
model.restore("python.llm").send(mark.variable)
public, rows, endings = jupyter_llm.Index(mark.shown), [mark.shown], [mark.setting]
"""
MAGICS = [
    "%%llm --system {mark.setting} --stop {endings} --cache -c\n{mark.variable} {attachment}",
    "%llm -c -f tokens --background {mark.variable}",
    "%llm_save cells.llm\n%llm_restore cells.llm --chat again\n%llm --chat again -q {mark.variable}",
    "%llm -n 2 --regex {mark.answer}|{mark.setting} --temperature 0 {mark.variable}",
    "%llm --each rows --system {mark.setting} {item} {mark.variable}",
    "%llm --each texts[:2] -q {item}",
    "%llm --table big -q How many rows have the text '{texts[0]}'?",
    "%llm --with public --system {mark.setting} {mark.variable}",
    "%llm_embed texts -o vectors\n%llm_embed rows --plot\n%llm_tokens {mark.shown}",
    "%llm_set --system {mark.setting}\n%llm_panel",
    "big.missing_attribute",
    "%llm_fix {mark.variable}",
    "%llm_models\n%llm_info\n%llm_cache",
]
PANEL = """
attach = next(each for each in walk(panel().widget) if "llm-attach" in each._dom_classes)
attach.value = "rows"; press("Attach"); press("Send")
find("Texts").value = "texts"; find("Into the variable").value = "clicked"; press("Embed")
box("system").value = mark.preset; find("Save as").value = "mine"; press("Save")
%llm_set --system {mark.setting}
%llm --preset mine {mark.variable}
"""
SERVING = """
%llm_serve -o server
asked = {"model": "scripted", "messages": [{"role": "user", "content": mark.request}], "temperature": 0}
assert post(server, asked)[0] == post(server, {"model": "minilm", "input": mark.request}, "/embeddings")[0] == 200
assert state().serving.key_file.parent.stat().st_mode & 0o777 == 0o700
%llm_serve --stop
for words in (["ask", "any", mark.request, "--cache"], ["chat", "any", "--system", mark.request]):
    typed = io.TextIOWrapper(io.BytesIO(mark.request.encode()))
    with mock.patch("jupyter_llm.cli.load", return_value=new_model()), mock.patch("sys.stdin", typed):
        with mock.patch("builtins.input", side_effect=[mark.request, "/exit"]):
            assert cli.main(words) == 0
Path("hosts.txt").write_text(" ".join(hosts));
"""

CACHE = "home/.cache/jupyter-llm/answers/answers.sqlite"
PRESETS = "home/.config/jupyter-llm/presets.json"
REVIEWS = "home/.local/share/jupyter-llm/reviews/*"
# Each place that docs/privacy.md lists, with the kinds of text that it says are there.
STORED = {
    CACHE: {"answer", "label"},
    PRESETS: {"preset"},
    REVIEWS: {"label"},
    "work/*.clf": {"instruction", "label"},
    "work/*.index": {"document"},
    "work/*.llm": {"variable", "setting", "attachment", "answer"},
    "work/*.parquet": {"instruction", "label", "answer"},
    "work/*.json": {"instruction", "label"},
    "work/inputs/*": {"attachment", "document"},
}


@pytest.fixture(scope="module")
def run(tmp_path_factory, embedder, reader):
    """The folder that holds the kernel's home, temporary and working folders; and the notebook as it is saved."""
    root = tmp_path_factory.mktemp("privacy")
    for name in ("home", "tmp", "work"):
        (root / name).mkdir()
    with jupyter_llm.load("minilm-nli") as model:
        nli = model.info.path
    environment = {
        **{name: value for name, value in os.environ.items() if not name.startswith(("XDG_", "JUPYTER_LLM_"))},
        **{"HOME": str(root / "home"), "IPYTHONDIR": str(root / "home/.ipython"), "TMPDIR": str(root / "tmp")},
        **{"KINDS": " ".join(KINDS), "EMBEDDER": str(embedder.info.path), "NLI": str(nli)},
        "QA": str(reader.info.path),
        "PYTHONPATH": os.pathsep.join(map(str, [TESTS.parent, TESTS])),
    }
    cells = list(map(nbformat.v4.new_code_cell, [SETUP, TABLES, PYTHON, *MAGICS, PANEL, SERVING]))
    next(cell for cell in cells if "missing_attribute" in cell.source).metadata.tags = ["raises-exception"]
    # As with `jupyter nbconvert --execute`, the state of all widgets is saved.
    client = NotebookClient(nbformat.v4.new_notebook(cells=cells), kernel_name="python3", timeout=180)
    return root, client.execute(cwd=root / "work", env=environment)


def kinds_in(data):
    """Whose markers are in some bytes: as text, as base64, or as the scripted model's token ids, which are bytes."""
    found = set()
    for kind, marker in MARKERS.items():
        plain = marker.encode()
        # The first and last characters of base64 depend on the bytes around it.
        shifted = [base64.b64encode(b"\0" * shift + plain)[2 * shift : -4] for shift in range(3)]
        forms = [plain, marker.encode("utf-16-le"), marker.encode("utf-32-le"), *shifted]
        if any(form in data for form in forms) or re.search(rb",\s*".join(b"%d" % each for each in plain), data):
            found.add(kind)
    return found


def unpacked(file):
    data = file.read_bytes()
    if data.startswith(b"PK"):
        with zipfile.ZipFile(io.BytesIO(data)) as archive:
            data += b"".join(map(archive.read, archive.namelist()))
    elif data.startswith(b"PAR1"):
        table = pyarrow.parquet.read_table(file)
        data += repr([table.to_pylist(), table.schema.metadata, [each.metadata for each in table.schema]]).encode()
    elif data.startswith(b"SQLite"):  # A long value is split over pages.
        with closing(sqlite3.connect(file)) as connection:
            data += "\n".join(connection.iterdump()).encode()
    return data


def test_files_hold_only_the_text_that_the_page_says(run):
    root, _ = run
    found, places = {}, {file: place for place in STORED for file in root.glob(place)}
    for file in filter(os.path.isfile, root.rglob("*")):
        name = str(file.relative_to(root))
        if kinds := kinds_in(name.encode() + unpacked(file)):
            found.setdefault(places.get(file, name), set()).update(kinds)
    assert found == STORED


def test_the_saved_notebook_holds_only_what_it_shows(run):
    _, notebook = run
    outputs = [output for cell in notebook.cells for output in cell.outputs]
    parts = {
        "outputs": [{**output, "metadata": None} for output in outputs],
        "widgets": notebook.metadata.widgets,
        "metadata": [each.get("metadata") for each in (*outputs, *notebook.cells)],
    }
    found = {name: kinds_in(json.dumps(part).encode()) for name, part in parts.items()}
    assert found == {
        "outputs": {"shown", "answer", "label"},
        "widgets": {"shown", "answer", "label"},
        "metadata": set(),
    }
    assert sum("jupyter_llm" in each for each in parts["metadata"] if each) >= 7


def test_only_their_owner_can_read_the_stores(run):
    root, _ = run
    for place in (CACHE, PRESETS, REVIEWS, "work/*.clf", "work/*.index", "work/*.llm"):
        files = [file for file in root.glob(place) if file.stat().st_size]
        assert {stat.S_IMODE(file.stat().st_mode) for file in files} == {0o600}, place
        assert place.startswith("work") or stat.S_IMODE(files[0].parent.stat().st_mode) == 0o700, place


def test_the_only_connection_is_the_notebooks_own_to_its_server(run):
    assert (run[0] / "work/hosts.txt").read_text() == "127.0.0.1"


def test_the_page_names_every_file_and_folder_of_ours(run):
    page = (DOCS / "privacy.md").read_text(encoding="utf-8")
    names = {each.name for each in run[0].glob("home/**/jupyter-llm/[!.]*")}
    assert {"answers", "presets.json", "reviews"} <= names
    assert [name for name in names if name not in page] == []


@pytest.mark.parametrize("form", ["base64", "token ids", "int32", "zip", "parquet", "attrs"])
def test_the_search_finds_each_form(tmp_path, form):
    file, text = tmp_path / "file", f"{'a' * 100} {MARKERS['row']} {'a' * 100}"
    if form == "base64":
        assert all(kinds_in(base64.b64encode(text[start:].encode())) == {"row"} for start in range(3))
        file.write_bytes(base64.b64encode(text.encode()))
    elif form == "token ids":
        file.write_text(json.dumps(list(text.encode()), indent=1))
    elif form == "int32":
        file.write_bytes(b"".join(each.to_bytes(4, "little") for each in text.encode()))
    elif form == "zip":
        with zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED) as archive:
            archive.writestr("inside", text)
    else:
        frame = pd.DataFrame({"text": [text * (form == "parquet")]})
        frame.attrs["note"] = text * (form == "attrs")
        frame.to_parquet(file, compression="gzip")
    assert kinds_in(unpacked(file)) == {"row"}
