"""The kinds of label sets that `classify` takes, and what it says of a run."""

import enum
import itertools
import typing
from contextlib import contextmanager

import numpy as np
import pandas as pd
import pytest

import jupyter_llm.frames  # noqa: F401
from jupyter_llm import LLMWarning, SettingError
from jupyter_llm.common import reporting
from support.frames import column
from support.tickets import LABELS, teacher, tickets

pytestmark = pytest.mark.usefixtures("empty_home")


class Topic(str, enum.Enum):  # noqa: UP042
    A = "refund"
    B = "card"


@pytest.mark.parametrize(
    "labels",
    [
        Topic,
        list(Topic),
        dict.fromkeys(Topic, "as it says"),
        typing.Literal["refund", "card"],
        pd.Series(["refund", "card", None, "card"], dtype="category"),
        np.array(["refund", "card"]),
    ],
)
def test_a_labels_value_is_shown_and_returned(frame, labels):
    result = frame({"text": ["my card", "a refund"]}).llm.classify("text", labels, model=teacher()[0])
    assert [(each, type(each)) for each in column(result, "label")] == [("card", str), ("refund", str)]
    assert "Topic" not in str(result.llm.provenance)


@pytest.mark.parametrize("labels", [[7, 2], [True, False]])
def test_numbers_and_booleans_keep_their_type(frame, labels):
    model, _ = teacher(lambda text: [str(labels["refund" in text])])
    examples = frame({"text": ["x"], "label": labels[:1]})
    result = frame({"text": ["my card", "a refund"]}).llm.classify("text", labels, examples, False, model=model)
    assert [(each, type(each)) for each in column(result, "label")] == [(each, type(each)) for each in labels]


@pytest.mark.parametrize(
    ("labels", "given", "message"),
    [
        (["a", 1], {}, "one type"),
        ([0.5, 1.5], {}, "whole number"),
        (["a"], {"multi": True, "other": "b"}, "empty list"),
    ],
)
def test_labels_that_fit_no_column_are_refused(labels, given, message):
    with pytest.raises(SettingError, match=message):
        tickets().llm.classify("text", labels, model=teacher()[0], **given)


def test_the_order_of_labels_and_rows_changes_no_bit(model):
    table = tickets()[:12]
    first, second = (
        rows.llm.classify("text", labels, model=model, cache=False).sort_index()
        for rows, labels in ((table, LABELS), (table[::-2], LABELS[::-1]))
    )
    assert first.label[second.index].tolist() == second.label.tolist()
    assert first.label_confidence[second.index].tolist() == pytest.approx(second.label_confidence.tolist(), abs=1e-9)


def test_a_row_may_have_several_labels_or_none(frame, embedder):
    table = frame({"text": ["Refund the fee for my card", "My card", "Who wrote Hamlet?"]})
    for model in (teacher()[0], embedder):
        lists = table.llm.classify("text", LABELS, multi=True, model=model)["label"].to_list()
        assert lists == [["card", "refund"], ["card"], []]
        assert column(table[1:].llm.classify("text", LABELS, other="none", model=model), "label") == ["card", "none"]


def test_too_many_labels_are_shortlisted_by_an_embedding_model(embedder):
    labels = [*LABELS, *map(" ".join, itertools.product(["big", "old", "tiny"], "abcdefghij"))]
    model, _ = teacher(n_ctx=600)
    examples = tickets()[:70].rename(columns={"truth": "label"})
    table = pd.DataFrame({"text": ["Somebody took my card.", "Foul weather ahead"]})
    with reporting.reporting_to(told := reporting.BufferedReporter()):
        for given in (None, examples):
            result = table.llm.classify("text", labels, given, model=model, embedder=embedder, probabilities=True)
            assert result.label.tolist() == ["card", "weather"]
            assert result[[f"label_{each}" for each in labels]].sum(axis=1).tolist() == pytest.approx([1, 1])
    assert set(result.llm.provenance["label"]["arguments"]["weights"]) == {model.info.source, "minilm"}
    assert "too many labels or examples" in told.notices[0]


def test_one_label_nearly_everywhere_gets_a_notice_only_if_it_is_unsure():
    with pytest.warns(LLMWarning, match="100% of the texts got the label 'card', at a mean confidence of only 0.33"):
        tickets()[:30].llm.classify("text", LABELS, model=teacher(lambda _text: [])[0], cache=False)
    cards = tickets().query("truth == 'card'")[:30]
    assert set(cards.llm.classify("text", LABELS, model=teacher()[0], cache=False).label) == {"card"}


@pytest.mark.parametrize(("seconds_for_a_row", "told"), [(0.5, []), (2, ["Classifying (about 16 minutes; budget=400"])])
def test_a_long_run_says_how_long_after_its_first_rows(monkeypatch, seconds_for_a_row, told):
    labels, (model, read) = [], teacher(rows=1)

    class Recorder(reporting.Reporter):
        @contextmanager
        def progress(self, label, total, unit):
            labels.append(label[:41])
            yield int

    monkeypatch.setattr(reporting, "monotonic", lambda: seconds_for_a_row * len(read))
    with reporting.reporting_to(Recorder()):
        tickets().llm.classify("text", LABELS, model=model, cache=False)
    assert labels == ["Classifying", *told]
