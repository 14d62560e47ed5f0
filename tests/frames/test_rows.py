"""The label prior, equal rows, and the rows that a verb keeps, on the scripted engine."""

import dataclasses
import re

import numpy as np
import pandas as pd
import pytest

from jupyter_llm import LLMWarning, SettingError
from jupyter_llm.common.row_results import RowResult
from jupyter_llm.frames import accessor
from jupyter_llm.frames.pipeline.call import read_call
from jupyter_llm.frames.pipeline.inputs import reader_of
from jupyter_llm.frames.pipeline.plan import KeepTop, Plan
from jupyter_llm.frames.run import run
from support.frames import column
from support.paths import ROOT
from support.scripted import SIZE, scripted

pytestmark = pytest.mark.usefixtures("empty_home")


def leaning(first, second, evidence=2):
    """A model that gives the first letter a logit of 4, and the second one of `evidence` if the prompt has a "§"."""

    def script(tokens):
        logits = np.zeros(SIZE, np.float32)
        logits[ord(first)], logits[ord(second)] = 4, evidence if "§".encode()[1] in tokens else 0
        return logits

    return scripted(script, n_ctx=1000, batch_tokens=500)[0]


@pytest.mark.parametrize(
    ("how", "log_odds"),
    [
        ({}, [0, -1.5]),
        ({"calibrate": False}, [4, 2]),
        ({"examples": pd.DataFrame({"text": ["x"], "label": ["a"]})}, [1, -1]),
        ({"examples": pd.DataFrame({"text": ["x " * 30], "label": ["a"]})}, [2, 0]),
    ],
    ids=["all of it, and a quarter of the rest", "none", "three quarters after short examples", "half after long ones"],
)
def test_the_label_prior_is_taken_off(how, log_odds):
    table = pd.DataFrame({"text": ["plain", "§"]})
    result = table.llm.classify("text", ["a", "b"], probabilities=True, model=leaning("a", "b"), **how)
    assert np.log(result.label_a / result.label_b).tolist() == pytest.approx(log_odds, abs=1e-3)


def test_equal_rows_share_an_answer_unless_each_is_sampled():
    def answers(**settings):
        model, engine = scripted()
        table = pd.DataFrame({"text": ["a", "b", "a"]})
        first, _, third = table.llm.generate("{text}", model=model, regex="[a-z]{12}", cache=False, **settings).answer
        return first == third, sum(feed.outputs for batch in engine.batches for feed in batch) // 12

    assert [answers(), answers(temperature=1, seed=1), answers(temperature=1)] == [(True, 2), (True, 2), (False, 3)]


def test_filter_drops_only_the_rows_that_it_judged_false():
    table = pd.DataFrame({"text": ["§", None, "plain"]})
    with pytest.warns(LLMWarning, match="1 of 3"):
        kept = table.llm.filter("{text} is odd", calibrate=False, model=leaning("t", "f", evidence=6))
    assert kept.index.tolist() == [1, 2]


def as_number(frame, column):
    """A verb of the fewest parts."""
    call = read_call("as_number", frame, reader_of(frame, column), "score", {})
    plan = Plan(call, [("score", "float")], lambda rows: [RowResult([float(text)]) for (text,) in rows])
    return run(frame, dataclasses.replace(plan, keep=KeepTop("score", 3)))


def test_the_top_rows_come_highest_first_and_a_row_with_no_score_is_not_one():
    with pytest.warns(LLMWarning, match="1 of 5"):
        kept = as_number(pd.DataFrame({"text": ["-0.9", "0.2", None, "0", "0.5"]}), "text")
    assert kept.score.tolist() == [0.5, 0.2, 0]


def test_the_verb_in_the_contributing_guide_works(frame, monkeypatch):
    source = re.search(r"```python\n(.*?)```", (ROOT / "CONTRIBUTING.md").read_text(encoding="utf-8"), re.DOTALL)[1]
    exec(source, module := {})
    monkeypatch.setattr(accessor.Methods, "perplexity", accessor._method(module["perplexity"]), raising=False)
    table, model = frame({"text": ["some text", None, "x" * 600]}), scripted()[0]
    with pytest.warns(LLMWarning, match="2 of 3 rows"):
        result = table.llm.perplexity("text", model=model)
    assert column(result, "perplexity") == [pytest.approx(model.score("some text").perplexity), None, None]
    assert result.llm.provenance["perplexity"]["model"] == "scripted"
    with pytest.raises(SettingError, match="no argument temperature"):
        table.llm.perplexity("text", model=model, temperature=1)
