"""No example's or row's text travels with a result."""

import json
import shutil
import zipfile

import pandas as pd
import pytest

import jupyter_llm.frames  # noqa: F401
from jupyter_llm import Classifier, LLMWarning
from support.paths import FORMATS
from support.scripted import says, scripted
from support.tickets import LABELS, teacher, tickets

pytestmark = pytest.mark.usefixtures("empty_home")
SECRET = "Zanzibar"
ROWS = pd.DataFrame({"text": ["my card"]})


def shared(result, folder):
    """All that a Parquet file of the redacted column holds."""
    result.llm.redact("text", ["email"])[["redacted"]].to_parquet(folder / "shared.parquet")
    return (folder / "shared.parquet").read_bytes().decode("latin-1")


@pytest.mark.parametrize("words", [1, 40], ids=["short", "long"])
def test_a_count_and_a_hash_stand_for_the_examples_of_classify(words, tmp_path):
    def classified(text):
        examples = pd.DataFrame({"text": [f"{text} " * words], "label": ["card"]})
        return ROWS.llm.classify("text", LABELS, examples, model=teacher()[0])

    assert SECRET not in shared(classified(SECRET), tmp_path)
    first, again, other = (classified(text).llm.provenance["label"] for text in (SECRET, SECRET, "Other"))
    assert (first["arguments"]["examples"], "{example}" in first["prompt"]["prefill"]) == (1, True)
    assert first["arguments"] == again["arguments"] != other["arguments"]


@pytest.mark.parametrize("how", [{}, {"quotes": True}, {"long": "fold"}])
def test_neither_the_texts_nor_the_values_of_extracts_examples_are_recorded(how, tmp_path):
    model = scripted(says('{"city": null, "city_quote": null}' if "quotes" in how else '{"city": "a"}'), n_ctx=2000)[0]
    examples = pd.DataFrame({"text": [f"In {SECRET}"], "city": [SECRET]})
    result = ROWS.llm.extract("text", "city?", examples=examples, model=model, **how)
    assert SECRET not in shared(result, tmp_path)
    assert result.llm.provenance["city"]["arguments"]["examples"] == 1


@pytest.mark.parametrize("count", [1, 70], ids=["in the prompt", "picked for each row"])
@pytest.mark.filterwarnings("ignore:There are too many labels or examples")
def test_a_classifier_and_its_later_output_hold_no_example(count, embedder, tmp_path):
    examples = pd.DataFrame({"text": [f"{SECRET} {number}" for number in range(count)], "label": "card"})
    taught = tickets()[:9].llm.teach("text", LABELS, examples, model=teacher()[0], embedder=embedder)
    taught.save(tmp_path / "a.clf")
    assert SECRET.encode() not in (tmp_path / "a.clf").read_bytes()
    assert SECRET not in shared(ROWS.llm.classify("text", taught), tmp_path)


def test_the_examples_in_a_classifier_of_format_1_go_no_further(embedder, tmp_path):
    file = shutil.copy(FORMATS / "classifier-1-examples.clf", tmp_path)
    with zipfile.ZipFile(file) as archive:
        assert SECRET in archive.read("classifier.json").decode()
    opened = Classifier.open(file, embedder)
    assert opened.predict([f"Greetings from {SECRET}"]) == ["weather"]
    opened.save(tmp_path / "again.clf")
    assert SECRET.encode() not in (tmp_path / "again.clf").read_bytes()
    assert SECRET not in shared(ROWS.llm.classify("text", opened), tmp_path)


def test_the_examples_in_provenance_of_format_1_go_no_further(tmp_path):
    old = pd.read_parquet(FORMATS / "provenance-1-examples.parquet")
    assert [SECRET in json.dumps(old.llm.provenance[name]) for name in ("label", "city", "taught")] == [True] * 3
    assert SECRET not in shared(old, tmp_path)
    assert old.llm.redact("text", ["email"]).llm.provenance["label"]["arguments"]["examples"] == 1


def test_an_error_does_not_quote_the_cell_that_could_not_be_redacted():
    with pytest.warns(LLMWarning, match="not text") as caught:
        result = pd.DataFrame({"text": [4111111111111111, [SECRET]]}).llm.redact("text", ["card"])
    told = " ".join([*result.redacted_error, str(caught[0].message)])
    assert ("4111" in told, SECRET in told) == (False, False)
