"""`review`, and `evaluate` on its verdicts."""

import shutil

import numpy as np
import pandas as pd
import pytest
from playwright.sync_api import expect

import jupyter_llm.frames  # noqa: F401
from jupyter_llm import LLMError, LLMWarning, PromptError
from jupyter_llm.notebook.review.widget import ReviewWidget
from support.lab import jupyter_lab, needs_browser, run_cell, run_command, value
from support.paths import FORMATS
from support.tickets import LABELS, teacher, tickets

pytestmark = pytest.mark.usefixtures("empty_home")
HOSTILE = "<img src=x onerror=alert(1)> $a$"


def labelled(frame=pd.DataFrame):
    table = tickets()[:40]
    return frame({"text": list(table.text), "label": list(table.truth), "label_confidence": np.arange(40) / 40})


def test_a_review_is_clicked_through_and_outlives_its_kernel(frame):
    review = labelled(frame).llm.review("text", "label", n=2)
    widget, seen = ReviewWidget(review), []
    for button in (0, "skip", 1, "undo", 2):
        seen.append(review.current() and review.current().text)
        (getattr(widget.card, button) if isinstance(button, str) else widget.card.labels[button]).click()
    assert seen[2] == seen[4]
    assert (widget.card.skip.disabled, "Done" in widget.card.text.value) == (True, True)
    again = labelled()[::-1].llm.review("text", "label", n=3)
    assert again.labelled.to_dict("list") == {"text": [seen[0], seen[2]], "label": ["card", "weather"]}
    assert again.current().text not in seen


def test_only_random_rows_measure_and_only_unsure_rows_are_examples(capsys):
    table = labelled()
    review = table.llm.review(["text"], "label", n=3, pick="unsure")
    with pytest.raises(PromptError, match="Only a random sample"):
        table.llm.evaluate("label", review)
    widget = ReviewWidget(review)
    for pick in ("unsure", "random"):
        widget.pick.value = pick
        assert ("the model said" in widget.card.text.value) == (pick == "unsure")
        while row := review.current():
            review.answer(row.given)
    assert review.examples.text.tolist() == table.text[:3].tolist()
    for truth in (review, review.labelled):
        assert (table.llm.evaluate("label", truth).rows, table.llm.evaluate("label", truth).accuracy) == (3, 1)
    tickets()[99:].llm.classify("text", LABELS, review, model=teacher()[0], show_prompt=True)
    shown = capsys.readouterr().out
    # All three have one label, and a prompt that showed more than one of them would favour it.
    assert [text for text in table.text if text in shown] == review.examples.text.tolist()[:1]


def test_a_review_of_lists_has_a_switch_for_each_label():
    review = pd.DataFrame({"text": ["x", "y"], "label": [["a"], ["b"]]}).llm.review("text")
    widget = ReviewWidget(review)
    for place in (0, 1, 0):
        widget.card.labels[place].click()
    widget.card.next.click()
    widget.card.next.click()
    assert review.labelled.label.tolist() == [["b"], []]


def test_format_1_opens_and_another_file_is_left_alone(tmp_path):
    file = shutil.copy(FORMATS / "review-1.json", tmp_path)
    review = labelled().llm.review("text", file=file)
    assert (review.sample.label.tolist(), review.examples.label.tolist()) == (["card"], ["refund"])
    (other := tmp_path / "other.json").write_text('{"format": 1, "name": "mine"}')
    with pytest.raises(LLMError, match="not a saved review"):
        labelled().llm.review("text", file=other)


def test_a_click_labels_the_row_that_its_button_was_drawn_for_and_only_once():
    review = labelled().llm.review("text")
    first, second = ReviewWidget(review), ReviewWidget(review)
    shown, late = review.current().text, [first.card.labels[0], first.card.labels[1], second.card.labels[2]]
    for button in late:
        button.click()
    assert review.sample.to_dict("list") == {"text": [shown], "label": ["card"]}
    assert review.current().text in second.card.text.value


def test_a_second_review_of_the_table_labels_the_row_on_its_own_screen():
    first, second = (labelled().llm.review("text") for _ in range(2))
    widget, shown = ReviewWidget(second), second.current().text
    for _ in range(3):
        first.answer("card")
    widget.card.labels[1].click()
    assert second.sample.to_dict("list") == {"text": first.sample.text.tolist(), "label": ["refund", "card", "card"]}
    assert first.sample.text[0] == shown


@needs_browser
def test_a_review_and_its_evaluation_in_jupyterlab(tmp_path):
    cells = [
        "import ctypes, pandas as pd, jupyter_llm.frames\n"
        f"df = pd.DataFrame({{'text': [{HOSTILE!r} + end for end in '1234'], 'label': ['good', {HOSTILE!r}] * 2}})\n"
        "review = df.llm.review('text', n=4)\nreview",
        # It holds the GIL, as a widget's clicks would otherwise be handled beside the cell.
        "ctypes.PyDLL(None).system(b'touch busy; until [ -e go ]; do sleep 0.1; done')",
        "df.llm.evaluate('label', review)",
    ]
    with jupyter_lab(tmp_path, cells, (1100, 1100)) as page:
        run_cell(page, 0)
        good = page.get_by_role("button", name="good")
        good.hover()
        # The next row's half second stands still, so that a slow machine cannot make a double click into two clicks.
        page.locator(".llm-review-choices").evaluate("first => first.classList.add('first')")
        pause = page.add_style_tag(content=".llm-review-choices:not(.first) { animation-play-state: paused }")
        good.click()
        expect(page.locator(".llm-review-choices:not(.first)").get_by_role("button", name="good")).to_be_visible()
        good.click(force=True)
        pause.evaluate("style => style.remove()")
        good.hover()
        assert value(page, "review.done") == 1
        run_cell(page, 1)
        for _ in range(900):
            if (tmp_path / "busy").exists():
                break
            page.wait_for_timeout(100)
        for _ in range(3):
            good.click()
        (tmp_path / "go").touch()
        expect(page.get_by_text("2 of 4 labelled")).to_be_visible()
        assert value(page, "review.done") == 2
        for done in (3, 4):
            good.click()
            expect(page.get_by_text(f"{done} of 4 labelled")).to_be_visible()
        run_command(page, "notebook:run-all-cells")  # The review is made anew, and goes on from its file.
        expect(page.get_by_text("50% of 4 rows")).to_be_visible()
        expect(page.locator(".jp-OutputArea :is(img, mjx-container)")).to_have_count(0)


def checked(review, truth_of):
    """Answers every row that is asked, and gives their texts."""
    asked = []
    while row := review.current():
        review.answer(truth_of(row.text))
        asked.append(row.text)
    return asked


@pytest.mark.quick
def test_the_random_sample_is_the_same_whether_or_not_the_unsure_rows_came_first(tmp_path):
    table = pd.DataFrame({"text": [f"{n}" for n in range(200)], "label": "a", "label_confidence": np.arange(200) / 200})

    def truth_of(text):
        return "b" if int(text) < 50 else "a"

    fresh = table.llm.review("text", labels=["a", "b"], file=tmp_path / "fresh.json")
    checked(fresh, truth_of)
    unsure = checked(table.llm.review("text", labels=["a", "b"], pick="unsure"), truth_of)
    review = table.llm.review("text", labels=["a", "b"])
    assert review.done <= 2  # Until the sample reaches them, the unsure rows would be all of it.
    asked = checked(review, truth_of)
    assert (review.sample.equals(fresh.sample), len(asked) < 50, set(asked) & set(unsure)) == (True, True, set())
    low, high = table.llm.evaluate("label", review).interval
    assert low < 0.75 < high


@pytest.mark.quick
def test_a_row_that_was_skipped_as_unsure_can_still_be_drawn():
    table = labelled()[:3]
    checked(table.llm.review("text", pick="unsure"), lambda _text: None)
    assert len(checked(table.llm.review("text"), lambda _text: "card")) == 3


@pytest.mark.quick
def test_a_sample_keeps_its_verdicts_and_asks_for_the_new_rows_that_belong_in_it():
    table = tickets().rename(columns={"truth": "label"})
    first = checked(table[::2].llm.review("text", n=30), lambda _text: "card")
    assert table[::2].llm.review("text", n=10).sample.text.tolist() == first
    grown = table.llm.review("text", n=30)
    with pytest.warns(LLMWarning, match="have no verdict yet"):
        table.llm.evaluate("label", grown)
    asked = checked(grown, lambda _text: "card")
    assert (8 < len(asked) < 22, set(asked) <= set(table[1::2].text)) == (True, True)


def lopsided():
    """One text that is labelled wrongly 900 times, and 100 that are right."""
    return pd.DataFrame({"text": ["the same"] * 900 + [f"row {n}" for n in range(100)], "label": "a"})


def truth_in_lopsided(text):
    return "b" if text == "the same" else "a"


@pytest.mark.quick
def test_a_sample_is_of_rows_and_a_repeated_text_is_asked_once(tmp_path):
    table, held = lopsided(), 0
    for seed in range(20):
        review = table.llm.review("text", labels=["a", "b"], seed=seed, file=tmp_path / f"{seed}.json")
        asked = checked(review, truth_in_lopsided)
        result = table.llm.evaluate("label", review)
        assert (result.rows, len(asked), result.accuracy) == (50, len(set(asked)), (len(asked) - 1) / 50)
        assert table.llm.evaluate("label", review.sample).accuracy == result.accuracy
        held += result.interval[0] <= 0.1 <= result.interval[1]
    assert held >= 18


@pytest.mark.quick
def test_verdicts_on_different_texts_count_for_all_their_rows_and_widen_the_interval():
    table = lopsided()
    distinct = table.drop_duplicates()
    checked(review := distinct.llm.review("text", n=101, labels=["a", "b"]), truth_in_lopsided)
    for truth in (review, distinct.assign(label=distinct.text.map(truth_in_lopsided))):
        result = table.llm.evaluate("label", truth)
        assert (result.rows, result.accuracy, result.interval[1] < 0.13) == (1000, 0.1, True)
    some = table.llm.evaluate("label", distinct[:50].assign(label=distinct.text.map(truth_in_lopsided)))
    assert (some.rows, some.accuracy, some.interval[1] > 0.5) == (949, 49 / 949, True)


@pytest.mark.quick
def test_a_sample_of_rows_that_was_labelled_elsewhere_counts_each_row_once():
    sample = lopsided().sample(50, random_state=0)
    result = lopsided().llm.evaluate("label", sample.assign(label=sample.text.map(truth_in_lopsided)))
    assert (result.rows, result.accuracy) == (50, (sample.text != "the same").mean())


@pytest.mark.quick
def test_a_reviews_sample_gives_the_same_figures_as_a_plain_frame(tmp_path):
    table = pd.DataFrame({"text": [f"{n % 10}" for n in range(500)] + [f"row {n}" for n in range(500)], "label": "a"})
    for seed in range(3):
        review = table.llm.review("text", labels=["a", "b"], seed=seed, file=tmp_path / f"{seed}.json")
        checked(review, lambda text: "b" if text.isdigit() else "a")
        expected, found = (
            table.llm.evaluate("label", each) for each in (review, pd.DataFrame(review.sample.to_dict("list")))
        )
        assert (found.rows, found.accuracy, found.interval) == (50, expected.accuracy, expected.interval)


@pytest.mark.quick
def test_one_stray_repeat_does_not_make_a_list_of_texts_a_sample():
    listed = lopsided()[899:].iloc[[*range(101), 5]]
    assert lopsided().llm.evaluate("label", listed.assign(label=listed.text.map(truth_in_lopsided))).accuracy == 0.1
