"""`teach`, `budget=` and `Classifier`, with MiniLM as the student of a scripted teacher."""

import copy
import json
import zipfile
import zlib
from contextlib import contextmanager

import numpy as np
import pandas as pd
import pytest

import jupyter_llm.frames  # noqa: F401
from jupyter_llm import Classifier, LLMError, LLMWarning, SettingError
from jupyter_llm.common.reporting import BufferedReporter, reporting_to
from jupyter_llm.runtime import answer_cache, stored_vectors
from support.frames import column
from support.paths import FORMATS
from support.scripted import SIZE, scripted
from support.tickets import LABELS, teacher, tickets


@pytest.fixture(autouse=True)
def no_stored_answers():
    answer_cache.clear()
    yield
    answer_cache.cache_file().unlink(missing_ok=True)  # With any limit that a test has set.


def at_random(text):
    return [LABELS[zlib.crc32(text.encode()) % 3]]


def rows_in(read):
    """Leaves out the made-up texts that show the prior."""
    return [text for text in read if text in set(tickets().text)]


def test_a_budget_labels_every_row_and_says_by_whom(frame, embedder):
    model, read = teacher()
    result = tickets(frame).llm.classify("text", LABELS, budget=60, model=model, embedder=embedder)
    assert list(result.columns) == ["text", "truth", "label", "label_confidence", "label_by", "label_error"]
    assert result.llm.evaluate("label", "truth").accuracy > 0.98
    by_teacher = {text for text, by in zip(result["text"], result["label_by"], strict=True) if by == "teacher"}
    assert (sorted(by_teacher), len(by_teacher)) == (sorted(rows_in(read)), 60)
    arguments = result.llm.provenance["label"]["arguments"]
    assert (arguments["report"]["audited"], arguments["teacher"]["model"]) == (15, "scripted")


def test_the_seed_decides_the_rows_and_their_order_does_not(embedder):
    def read_with(table, seed):
        model, read = teacher()
        table.llm.teach("text", LABELS, budget=20, model=model, embedder=embedder, seed=seed, cache=False)
        return set(rows_in(read))

    assert read_with(tickets(), 1) == read_with(tickets()[::-1], 1) != read_with(tickets(), 2)


def test_there_is_one_bar_and_an_interrupt_loses_nothing(embedder, monkeypatch):
    bars = []

    class Interrupting(BufferedReporter):
        @contextmanager
        def progress(self, label, total, unit):
            bars.append([total, 0])

            def advance(count):
                bars[-1][1] += count
                if len(bars) == 1 and bars[-1][1] > total / 2:
                    raise KeyboardInterrupt

            yield advance

    model, read = teacher()
    with reporting_to(Interrupting()):
        with pytest.raises(KeyboardInterrupt):
            tickets().llm.classify("text", LABELS, budget=40, model=model, embedder=embedder)
        assert 0 < len(rows_in(read)) < 40
        monkeypatch.setattr(stored_vectors, "embed", None)
        tickets().llm.classify("text", LABELS, budget=40, model=model, embedder=embedder)
    assert (len(bars), bars[1][0], len(rows_in(read))) == (2, bars[1][1], 40)


def test_a_second_question_embeds_no_row_and_vectors_are_dropped_before_answers(embedder, monkeypatch):
    model, _ = teacher()
    tickets().llm.teach("text", LABELS, budget=8, model=model, embedder=embedder)
    embedded, embed = [], stored_vectors.embed
    monkeypatch.setattr(stored_vectors, "embed", lambda *given: embedded.extend(given[1]) or embed(*given))
    tickets().llm.classify("text", ["money", "nature"], model=embedder)
    assert ("money" in embedded, set(embedded) & set(tickets().text)) == (True, set())
    answers = answer_cache.count()
    with pytest.warns(LLMWarning, match=r"its \d+ oldest vectors were dropped"):
        answer_cache.set_limit(500_000)
    assert answer_cache.count() == answers > 0


def test_examples_outrank_the_teacher_and_are_not_asked(embedder):
    model, read = teacher()
    mine = tickets()[:1].assign(label="weather")
    result = tickets().llm.classify("text", LABELS, mine, budget=480, model=model, embedder=embedder)
    assert (result.label[0], result.label_confidence[0], mine.text[0] in read) == ("weather", 1, False)


def test_a_task_that_cannot_be_learnt_is_told_and_an_agreement_says_its_cost(embedder):
    model, _ = teacher(at_random)
    with pytest.warns(LLMWarning, match="learns this task poorly"):
        classifier = tickets().llm.teach("text", LABELS, budget=120, model=model, embedder=embedder)
    assert "not being right" in repr(classifier.report)
    with pytest.warns(LLMWarning, match=r"the teacher will read \d+ more rows, in about"):
        result = tickets().llm.classify("text", LABELS, agreement=0.9, model=model, embedder=embedder)
    assert result.label.tolist() == [at_random(text)[0] for text in result.text]
    with pytest.warns(LLMWarning, match="The budget ended before"):
        tickets().llm.teach("text", LABELS, budget=100, agreement=0.9, model=model, embedder=embedder)


def test_filter_and_sentiment_take_a_budget(embedder):
    def script(tokens):
        claim = "".join(map(chr, tokens)).rpartition("\n\n")[2]
        return np.eye(SIZE, dtype="f4")[ord("t" if "card" in claim else "f")] * 8

    judge = scripted(script, n_ctx=2000, batch_tokens=512)[0]
    kept = tickets().llm.filter("{text} is about banking", budget=40, calibrate=False, model=judge, embedder=embedder)
    assert (set(kept.truth), len(kept), set(kept.match_by)) == ({"card"}, 160, {"teacher", "student"})
    model, _ = teacher(lambda text: ["negative" if "card" in text else "positive"])
    toned = tickets().llm.sentiment("text", budget=40, calibrate=False, model=model, embedder=embedder)
    assert ((toned.sentiment == "negative") == (toned.truth == "card")).all()


def test_a_saved_classifier_labels_new_rows_with_no_chat_model(frame, embedder, tmp_path):
    with teacher()[0] as model:
        taught = tickets()[:120].llm.teach("text", LABELS, budget=40, model=model, embedder=embedder)
    taught.save(tmp_path / "a.clf")
    assert b"stolen" not in (tmp_path / "a.clf").read_bytes()
    opened = Classifier.open(tmp_path / "a.clf", embedder)
    texts = ["Somebody took my card.", "Hail and thunder tonight", *tickets().text[:60]]
    np.testing.assert_array_equal(opened.predict_proba(texts), taught.predict_proba(texts))
    assert (opened.labels, opened.report, opened.predict([])) == (LABELS, taught.report, [])
    with pytest.warns(LLMWarning, match="1 of 3 rows"):
        result = frame({"text": [*texts[:2], None]}).llm.classify("text", opened, probabilities=True)
    assert (column(result, "label"), column(result, "label_by")) == (
        ["card", "weather", None],
        ["student"] * 2 + [None],
    )
    with pytest.raises(LLMError, match="cannot be copied"):
        copy.copy(opened)


def test_format_1_opens(embedder):
    classifier = Classifier.open(FORMATS / "classifier-1.clf", embedder)
    assert (classifier.predict(["Somebody took my card.", "Hail tonight"]), classifier.report.teacher_rows) == (
        ["card", "weather"],
        40,
    )


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"format": 3}, "Upgrade"),
        ({"labels": ["a"], "descriptions": [""]}, "damaged"),
        ({"labels": [None, 1, 2]}, "damaged"),
        ({"report": {"interval": []}}, "damaged"),
        ({"embed_options": {"pooling": 3}}, "damaged"),
        ({"probes": {"Hello": [0.05] * 384}}, "gives other vectors"),
    ],
)
def test_a_file_that_is_damaged_or_of_another_model_is_refused(embedder, tmp_path, change, message):
    with zipfile.ZipFile(FORMATS / "classifier-1.clf") as old, zipfile.ZipFile(tmp_path / "a.clf", "w") as new:
        for name in old.namelist():
            is_record = name.endswith(".json")
            new.writestr(name, json.dumps(json.loads(old.read(name)) | change) if is_record else old.read(name))
    with pytest.raises(LLMError, match=message):
        Classifier.open(tmp_path / "a.clf", embedder)


def test_with_no_embedding_model_the_default_one_is_loaded(monkeypatch):
    monkeypatch.setattr("jupyter_llm.api.registry.listed", list)
    with pytest.warns(LLMWarning, match="this loads minilm"):
        assert tickets()[:9].llm.teach("text", LABELS, model=teacher()[0]).report.embedder == "minilm"


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"budget": -1}, "whole number"),
        ({"budget": 0.5}, "whole number"),
        ({"agreement": 95}, "between 0 and 1"),
        ({"budget": 9, "into": "truth"}, "two columns named truth"),
        ({"budget": 9, "temprature": 1}, "Did you mean temperature"),
    ],
)
def test_a_mistake_is_refused_before_the_teacher_reads(embedder, given, message):
    model, read = teacher()
    with pytest.raises(SettingError, match=message):
        tickets().llm.classify("text", LABELS, model=model, embedder=embedder, **given)
    assert read == []


def test_lists_of_labels_can_be_taught(embedder):
    table = tickets()
    both = pd.DataFrame({"text": [f"{a} And {b}" for a, b in zip(table.text[:200], table.text[205:405], strict=True)]})
    model, _ = teacher()
    with reporting_to(BufferedReporter()):
        result = both.llm.classify("text", LABELS, multi=True, budget=100, model=model, embedder=embedder)
    truth = [[label for label in LABELS if label in text] for text in both.text]
    assert result.llm.evaluate("label", truth).micro_f1 > 0.9


def test_the_audit_is_of_rows_and_not_of_different_texts(embedder):
    """The teacher calls one text weather, against its words, and it is nine rows in ten."""
    common = "Hello, my card was stolen today."
    table = pd.concat([tickets()[1::2][:120], pd.DataFrame({"text": [common] * 1080})])
    model, read = teacher(lambda text: ["weather"] if text == common else [each for each in LABELS if each in text])
    report = table.llm.teach("text", LABELS, budget=32, model=model, embedder=embedder).report
    assert (report.rows, report.teacher_rows, report.audited, len(rows_in(read))) == (1200, 32, 8, 32)
    assert report.agreement < 0.3 > report.agreement_on_new_rows


def test_an_interrupt_while_the_student_is_fitted_is_one_line(embedder, monkeypatch):
    def interrupt(*_arguments):
        raise KeyboardInterrupt

    monkeypatch.setattr("jupyter_llm.labelling.distillation.active_learning.fit_head", interrupt)
    with pytest.raises(KeyboardInterrupt) as caught:
        tickets()[:9].llm.teach("text", LABELS, model=teacher()[0], embedder=embedder)
    assert caught.value._render_traceback_() == ["Interrupted."]


def test_a_taught_classifier_heeds_long_and_refuses_any_other_setting(embedder):
    taught = tickets()[:60].llm.teach("text", LABELS, budget=30, model=teacher()[0], embedder=embedder, long="cut")
    rows = tickets()[:1].assign(text=lambda rows: (rows.text + " ") * 99)
    with pytest.warns(LLMWarning, match="cut"):
        assert "label_warning" in rows.llm.classify("text", taught, embedder=embedder)
    assert "label_warning" not in rows.llm.classify("text", taught, embedder=embedder, long="mean")
    with pytest.raises(SettingError, match="pooling does not apply"):
        rows.llm.classify("text", taught, embedder=embedder, pooling="mean")
