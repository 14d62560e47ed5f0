"""Several people on one review."""

import random
import shutil

import pandas as pd
import pytest
from sklearn.metrics import cohen_kappa_score

import jupyter_llm.frames
from jupyter_llm import LLMWarning, PromptError, SettingError
from jupyter_llm.notebook.review.widget import ReviewWidget
from support.paths import FORMATS

pytestmark = [pytest.mark.quick, pytest.mark.usefixtures("empty_home")]
TABLE = pd.DataFrame(
    {"text": [f"Row {n}" for n in range(30)], "label": [*"abc"] * 10, "label_confidence": 0.5, "half": [0, 1] * 15}
).set_axis(range(100, 130))


def review_by(coder, n=6, **options):
    return TABLE.llm.review("text", n=n, coder=coder, **options)


def coded(coder, answers, **options):
    """A dash skips a row."""
    review = review_by(coder, **options)
    for label in answers:
        review.answer(None if label == "-" else label)
    return review


def test_a_coder_sees_nothing_of_the_other_until_they_have_labelled_the_row():
    ana, ben = coded("ana", "aabbcc"), review_by("ben")
    assert (ben.done, len(ben.labelled), len(ben.sample), ben.rows.equals(ana.rows)) == (0, 0, 0, True)
    ben.answer("b")
    assert "disputed" not in dict(ReviewWidget(ben).pick.options).values()
    ben.undo()
    assert (ben.last_verdict, len(ana.sample), review_by(" Ana").done) == (None, 6, 6)


@pytest.mark.parametrize("shared", [True, False])
@pytest.mark.parametrize("by", [None, "half"])
def test_coders_get_the_same_rows_whatever_they_did_before(shared, by, tmp_path):
    for seed in range(4):
        chance, reviews = random.Random(seed), []
        for coder in ("ana", "ben"):
            review = review_by(coder, by=by, seed=seed, file=tmp_path / f"{seed}{'' if shared else coder}.json")
            for _ in range(8):
                review.choose_pick(chance.choice(["random", "unsure"]))
                review.answer(chance.choice(["a", "b", None]))
            reviews.append(review)
        for pick in ("random", "unsure"):
            ana, ben = (set(each.choose_pick(pick) or each.rows.index) for each in reviews)
            assert (ana, len(ana)) == (ben, 6)


def test_disputes_are_counted_and_then_settled_in_the_widget():
    coded("ana", "aabbc-")
    ben = coded("ben", "abc-c-")
    with pytest.warns(LLMWarning, match="disagree on 2 rows"):
        assert ben.sample.label.tolist() == [*"abc"]
    assert (ben.disputed, ben.skipped, ben.gaps, ben.coders) == (2, 1, 0, ["ana", "ben"])
    before, rows, widget = ben.agreement(), ben.rows, ReviewWidget(ben)
    assert before.kappa == pytest.approx(cohen_kappa_score([*"aabc"], [*"abcc"]))
    assert before.disagreements.equals(
        rows[["text"]][1:3].assign(ana=[*"ab"], ben=[*"bc"], settled=None).astype(before.disagreements.dtypes)
    )
    widget.pick.value = "disputed"
    assert "ana said a · ben said b" in widget.card.text.value
    widget.card.skip.click()
    for place in (0, 2):
        widget.card.labels[place].click()
    anybody = review_by(None)
    assert (anybody.sample.label.tolist(), anybody.disputed) == ([*"acabc"], 0)
    assert (anybody.agreement().alpha, anybody.agreement().disagreements.settled.tolist()) == (before.alpha, [*"ca"])
    assert jupyter_llm.reviews().coders.tolist() == [["ana", "ben"]]


def test_a_disputed_example_waits_until_it_is_settled_and_lists_may_be_in_any_order():
    for coder, cells in (("ana", ["a, b", "a"]), ("ben", ["b|a", "[]"])):
        review = review_by(coder, 2, pick="unsure", multi=True)
        review.record(dict(zip(review.rows.index, cells, strict=True)))
    with pytest.warns(LLMWarning, match="left out of the examples"):
        assert (review.examples.label.tolist(), review.picks) == ([["a", "b"]], ["unsure"])
    review.choose_pick("disputed")
    review.record(dict.fromkeys(review.rows.index, "c"))
    assert review.examples.label.tolist() == [["a", "b"], ["c"]]


def test_a_row_that_a_coder_labelled_for_the_sample_is_no_example():
    ana = coded("ana", "a" * 30, n=30)
    ben = coded("ben", "aaa", pick="unsure")
    assert (len(ana.examples), len(ben.examples), ben.done) == (0, 0, 3)


@pytest.mark.parametrize("name", ["ben", None, "ana"])
def test_files_are_exchanged_back_and_forth(name, tmp_path):
    ana, ben = coded("ana", "aabb", file=tmp_path / "ana.json"), coded(name, "aabc", file=tmp_path / "ben.json")
    whose = {} if name == "ben" else {"coder": "ben"}
    if whose:
        with pytest.raises(SettingError, match="Say whose"):
            ana.merge(ben.file)
    ana.merge(ben.file, **whose)
    assert (ana.coders, ana.disputed) == (["ana", "ben"], 1)
    ben.record({ben.rows.index[3]: "b"})
    for _ in range(2):
        ana.merge(ben.file, **whose)
    assert (ana.disputed, ana.agreement().kappa, ana.labelled.label.tolist()) == (0, 1, [*"aabb"])
    ben.merge(ana.file)
    assert (ben.labelled.label.tolist(), len(ben.coders)) == ([*"aabb"], 1 if name == "ana" else 2)


def test_a_file_that_does_not_belong_is_refused_or_pointed_out(tmp_path):
    ana = coded("ana", "a", file=tmp_path / "ana.json")
    with pytest.raises(PromptError, match="needs two coders"):
        ana.agreement()
    other_table = TABLE.assign(text="Other").llm.review("text", coder="ben", file=tmp_path / "table.json")
    other_table.answer("a")
    other_labels = coded("ben", "x", labels=[*"xy"], file=tmp_path / "labels.json")
    for file, message in ((tmp_path / "no", "no file"), (other_table.file, "no verdict"), (other_labels.file, "x, y")):
        with pytest.raises(SettingError, match=message):
            ana.merge(file)
    with pytest.warns(LLMWarning, match="another seed or by"):
        ana.merge(coded("ben", "ab", seed=1, file=tmp_path / "seed.json").file)


def test_verdicts_of_format_2_become_a_coders(tmp_path):
    ana = review_by("ana", 5, labels=[*"abcd"], file=tmp_path / "ana.json")
    ana.record(TABLE.label[ana.rows.index])
    for _ in range(2):
        ana.merge(FORMATS / "review-2.json", coder="ben")
    assert (ana.coders, ana.agreement().rows, ana.agreement().alpha) == (["ana", "ben"], 5, 1)


def test_format_3_opens(tmp_path):
    review = review_by(None, by="half", seed=1, file=shutil.copy(FORMATS / "review-3.json", tmp_path))
    assert (review.sample.label.tolist(), review.sample.half.tolist()) == ([*"abc"], [0, 1, 0])
    assert (review.coders, review.skipped, review.picks) == (["ana", "ben"], 1, ["diverse", "unsure"])
    assert review.agreement().disagreements.to_numpy()[:, 1:].tolist() == [[*"acb"]]
