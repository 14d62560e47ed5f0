"""A figure is never computed over rows that the model learned from."""

import io

import pandas as pd
import pytest

import jupyter_llm.frames  # noqa: F401
from jupyter_llm import Classifier, PromptError
from support.frames import column
from support.paths import FORMATS
from support.scripted import says, scripted
from support.tickets import LABELS, teacher, tickets

pytestmark = pytest.mark.usefixtures("empty_home")
# The first row stands twice, and the truth of the last six is one that no model will give.
TABLE = pd.concat([tickets()[:1], tickets()[:24]], ignore_index=True)
TABLE.loc[19:, "truth"] = "unheard of"
EXAMPLES = TABLE[1:10].rename(columns={"truth": "label"})


def figures(result, name="label"):
    found = result.llm.evaluate(name, "truth")
    return found.rows, found.excluded, found.left_out, found.accuracy


@pytest.mark.parametrize("way", ["chat", "embedding", "budget", "saved"])
def test_examples_are_left_out_and_counted(way, embedder, tmp_path):
    models = {"model": embedder} if way == "embedding" else {"model": teacher()[0], "embedder": embedder}
    if way == "saved":
        TABLE.llm.teach("text", LABELS, EXAMPLES, budget=4, **models).save(tmp_path / "a.clf")
        result = TABLE.llm.classify("text", Classifier.open(tmp_path / "a.clf", embedder))
    else:
        result = TABLE.llm.classify("text", LABELS, EXAMPLES, budget=4 if way == "budget" else None, **models)
    assert figures(result) == (15, 10, 0, (result.label == result.truth)[10:].mean())
    assert "10 rows that the model learned from" in repr(result.llm.evaluate("label", "truth"))
    with pytest.raises(PromptError, match=r"All 10 rows .* examples"):
        result.llm.evaluate("label", EXAMPLES)


@pytest.mark.quick
def test_the_mark_outlives_provenance_and_its_loss_is_refused(frame):
    result = frame(TABLE.to_dict("list")).llm.classify("text", LABELS, EXAMPLES, model=teacher()[0])
    assert [each is not None for each in column(result, "label_warning")] == [True] * 10 + [False] * 15
    plain = pd.DataFrame({name: result[name].to_list() for name in result.columns})
    saved = pd.read_csv(io.StringIO(plain.to_csv()))
    assert figures(saved) == figures(saved.rename(columns={"label": "mine"}), "mine") == (15, 10, 0, 0.6)
    assert figures(saved.assign(copied=saved.label), "copied") == (15, 10, 0, 0.6)
    assert figures(saved, "truth") == (25, 0, 0, 1)
    if frame is pd.DataFrame:
        for unmarked in (result[["label", "truth"]], result[["text", "label", "truth"]].llm.redact("text", "email")):
            with pytest.raises(PromptError, match="warning column"):
                figures(unmarked)


@pytest.mark.quick
def test_the_examples_of_extract_are_left_out_too():
    table, model = pd.DataFrame({"text": ["a", "b"], "truth": [3, 4]}), scripted(says('{"n": 3}'), n_ctx=1000)[0]
    result = table.llm.extract(
        "text", "n int", infer=True, examples=pd.DataFrame({"text": ["a"], "n": [3]}), model=model
    )
    assert figures(result, "n") == (1, 1, 0, 0)


@pytest.mark.parametrize("fixture", ["classifier-1-examples.clf", "classifier-2.clf"])
def test_a_saved_classifier_knows_its_examples_from_its_teachers_rows(fixture, embedder):
    table = pd.DataFrame({"text": ["Greetings from Zanzibar", tickets().text[0]], "truth": ["weather", "card"]})
    result = table.llm.classify("text", Classifier.open(FORMATS / fixture, embedder))
    assert (figures(result), result.label_by.tolist()) == ((1, 1, 0, 1), ["teacher"] * 2)


@pytest.mark.quick
def test_provenance_of_format_2_opens():
    record = pd.read_parquet(FORMATS / "provenance-2.parquet").llm.provenance["label"]
    assert (record["format"], record["arguments"]["examples"], record["counts"]["examples"]) == (2, 1, 1)
