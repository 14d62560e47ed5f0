"""Verdicts are a person's work: where they are kept, and what they outlive."""

import errno
import os
import shutil
import signal
import stat
import subprocess
import sys

import pandas as pd
import pytest

import jupyter_llm.frames
from jupyter_llm import LLMError, LLMWarning, SettingError
from support.frames import through_csv
from support.paths import FORMATS
from support.scripted import scripted

pytestmark = [pytest.mark.quick, pytest.mark.usefixtures("empty_home")]
TABLE = pd.DataFrame({"text": [f"Row {n}" for n in range(30)], "urgent": [True, False] * 15, "label": [*"abc"] * 10})


def answered(table, label="label", n=5, **options):
    review = table.llm.review("text", label, n, **options)
    while row := review.current():
        review.answer(row.given)
    return review


def mode(path):
    return stat.S_IMODE(path.stat().st_mode)


@pytest.fixture
def cache(tmp_path, monkeypatch):
    """The platform's own folders, in a new user's home."""
    monkeypatch.delenv("JUPYTER_LLM_HOME")
    for kind in ("cache", "data"):
        monkeypatch.setattr(f"platformdirs.user_{kind}_path", lambda *_, kind=kind, **__: tmp_path / kind)
    return tmp_path / "cache"


@pytest.mark.parametrize(
    "edit",
    [
        lambda table: pd.concat([table, pd.DataFrame({"text": ["New"], "label": ["a"]})]),
        lambda table: table[table.text != "Row 0"][::-1],
        through_csv,
    ],
    ids=["a row more", "a row less", "CSV"],
)
@pytest.mark.parametrize("labels", [["a", "b", "never given"], ["1", "2", "3"]], ids=["words", "digits"])
@pytest.mark.parametrize("multi", [False, True])
def test_verdicts_are_found_again_in_an_edited_table(edit, labels, multi):
    cells = [[label] if multi else label for label in labels[:2] * 15]
    table = TABLE.assign(label=cells)
    first = answered(table, labels=labels)
    edited = edit(table)
    edited["label"] = [cells[0] if cell == "a" else cell for cell in edited.label]
    again = edited.llm.review("text", n=5)
    assert set(again.sample.text) == set(first.sample.text) - {"Row 0"} or again.sample.text.equals(first.sample.text)
    assert (again.file, again.labels.names, edited.llm.evaluate("label", again).accuracy) == (first.file, labels, 1)


def test_another_column_or_claim_with_the_same_labels_is_another_question():
    answered(TABLE, "urgent")
    assert TABLE.rename(columns={"urgent": "spam"}).llm.review("text", "spam").done == 0
    model = scripted(n_ctx=1000, batch_tokens=500)[0]
    first, second = (TABLE.llm.filter(f"{{text}} is {word}", model=model) for word in ("odd", "even"))
    assert set(first.text) & set(second.text)
    count = answered(first, "match", 30).done
    assert second.llm.review("text", "match").done == 0
    with pytest.warns(LLMWarning, match="cannot tell whether"):
        assert through_csv(first).llm.review("text", "match").done == count


def test_they_are_private_listed_and_outlive_the_cache(cache):
    cache.mkdir()
    review = answered(TABLE)
    shutil.rmtree(cache)
    assert TABLE.llm.review("text").done == 5
    assert sys.platform == "win32" or (mode(review.file), mode(review.file.parent)) == (0o600, 0o700)
    assert "Row" not in review.file.read_text()
    (listed,) = jupyter_llm.reviews().to_dict("records")
    assert abs(listed.pop("date") - pd.Timestamp.now()) < pd.Timedelta(hours=1)
    assert listed == {"file": review.file, "labels": [*"abc"], "coders": [], "count": 5}


def test_files_of_format_1_are_moved_out_of_the_cache(cache):
    shutil.copytree(FORMATS / "reviews-1", cache / "reviews")
    listed = jupyter_llm.reviews()
    assert (listed["count"].tolist(), list((cache / "reviews").iterdir())) == ([5, 5], [])
    assert sys.platform == "win32" or set(map(mode, listed.file)) == {0o600}
    # Yes or no could answer anything, so only the very table and column take those over.
    with pytest.warns(LLMWarning, match="If they answer this question"):
        assert TABLE.rename(columns={"urgent": "spam"}).llm.review("text", "spam").done == 0
    for table, label in ((TABLE, "urgent"), (TABLE[1:], "label")):
        result = table.llm.evaluate(label, table.llm.review("text", label))
        assert (result.rows, result.accuracy) == (5, 1)
    assert jupyter_llm.reviews()["count"].tolist() == [5, 5]
    old_path = cache / "reviews" / listed.file[0].name
    assert TABLE.llm.review("text", file=old_path).done == 5


def test_format_2_opens():
    review = TABLE.llm.review("text", file=FORMATS / "review-2.json")
    assert (review.labels.names, TABLE.llm.evaluate("label", review).rows) == ([*"abcd"], 5)


def test_a_full_disk_loses_no_verdict_and_the_row_is_asked_again(monkeypatch):
    def full(_descriptor):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    answered(TABLE)
    review = TABLE.llm.review("text")
    row = review.current()
    monkeypatch.setattr(os, "fsync", full)
    with pytest.raises(LLMError, match="No space left"):
        review.answer("a")
    assert (review.current(), review.done, TABLE.llm.review("text").done) == (row, 5, 5)


def test_a_damaged_file_is_left_as_it_is():
    file = answered(TABLE).file
    file.write_text('{"format": 2, "verd')
    with pytest.warns(LLMWarning, match="is damaged"):
        assert answered(TABLE).file != file
    assert file.read_text() == '{"format": 2, "verd'


WRITER = """
import os, sys, pandas, jupyter_llm.frames
name = sys.argv[1]
table = pandas.DataFrame({"text": [f"{name} {n}" for n in range(40)], "label": "a"})
review = table.llm.review("text", labels=["a", "b"])
print(flush=True)
input()
while review.current():
    if name == "killed" and review.done == 20:
        os.fsync = lambda _: os.kill(os.getpid(), 9)
    review.answer("b")
"""


def test_kernels_write_at_once_and_one_is_killed_as_it_writes():
    command, piped = [sys.executable, "-c", WRITER], {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    writers = [subprocess.Popen([*command, name], **piped) for name in ("one", "two", "killed")]
    for writer in writers:
        writer.stdout.readline()
    for writer in writers:
        writer.stdin.write(b"\n")
        writer.stdin.flush()
    for writer in writers:
        writer.communicate()
    assert [writer.returncode for writer in writers] == [0, 0, -getattr(signal, "SIGKILL", -9)]
    assert jupyter_llm.reviews()["count"].tolist() == [100]


@pytest.mark.parametrize("fixture", ["review-1.json", "review-2.json"])
def test_one_file_is_refused_for_a_second_question(fixture, tmp_path):
    file = shutil.copy(FORMATS / fixture, tmp_path / "mine.json")
    with pytest.raises(SettingError, match=r"labels (card, refund|a, b, c, d), and .* True, False"):
        TABLE.llm.review("text", "urgent", file=file)
    assert file.read_bytes() == (FORMATS / fixture).read_bytes()


def test_of_two_questions_that_begin_on_one_file_the_second_is_refused(tmp_path):
    first, second = (TABLE.llm.review("text", label, file=tmp_path / "mine.json") for label in ("label", "urgent"))
    first.answer("a")
    with pytest.raises(SettingError, match="another file="):
        second.answer(True)


def test_one_file_is_refused_for_a_second_claim(tmp_path):
    model = scripted(n_ctx=1000, batch_tokens=500)[0]
    first, second = (TABLE.llm.filter(f"{{text}} is {word}", model=model) for word in ("odd", "even"))
    answered(first, "match", file=tmp_path / "mine.json")
    with pytest.raises(SettingError, match="another claim"):
        second.llm.review("text", "match", file=tmp_path / "mine.json")


def test_the_verdicts_of_two_tables_come_together_when_their_rows_do():
    first, second = TABLE[:12], TABLE[12:].query("label != 'c'")
    assert answered(first, n=30).file != answered(second, n=30).file
    assert pd.concat([first, second]).llm.review("text").done == 24
    assert jupyter_llm.reviews()["count"].tolist() == [24]


def test_verdicts_that_were_given_with_another_button_are_pointed_out():
    answered(TABLE, labels=[*"abcd"])
    with pytest.warns(LLMWarning, match="5 rows of this table, with the labels a, b, c, d"):
        assert TABLE.llm.review("text", labels=[*"abc"]).done == 0


def test_a_review_sees_what_another_has_written():
    idle = TABLE.llm.review("text")
    answered(TABLE)
    assert TABLE.llm.evaluate("label", idle).rows == 5


def test_lists_that_were_joined_and_labels_that_were_recoded_can_be_reviewed():
    lists = TABLE.assign(label=[["a"], ["b"], ["a", "b"]] * 10)
    first = answered(lists)
    assert lists.assign(label=lists.label.str.join("|")).llm.review("text", n=5).sample.equals(first.sample)
    labelled = TABLE[["text"]][:4].llm.classify("text", ["x", "y"], model=scripted(n_ctx=1000, batch_tokens=500)[0])
    assert labelled.assign(label=[0, 1] * 2).llm.review("text").labels.values == (0, 1)


def test_a_sheet_under_another_numbering_stores_nothing():
    review = TABLE.llm.review("text", n=10)
    sheet = TABLE.label[review.rows.index]
    lost = sheet.reset_index(drop=True)
    for labels in (lost, lost.sort_values(), lost[:6]):
        with pytest.raises(SettingError, match="lost the index"):
            review.record(labels)
    with pytest.raises(SettingError, match=r"only . are in review\.rows"):
        TABLE.sample(frac=1, random_state=0, ignore_index=True).llm.review("text", n=10).record(sheet)
    with pytest.warns(LLMWarning, match="All of these labels are blank"):
        review.record(sheet.where(sheet == ""))
    assert not review.file.exists()


def test_yes_and_no_are_true_and_false_but_no_codes():
    review = TABLE[:2].llm.review("text", "urgent")
    review.record({0: "Yes", 1: "no "})
    assert dict(review.sample.to_numpy().tolist()) == {"Row 0": True, "Row 1": False}
    with pytest.raises(SettingError, match="not one of the labels"):
        TABLE[:2].llm.review("text", "code", labels=[1, 2]).record({0: "yes"})
