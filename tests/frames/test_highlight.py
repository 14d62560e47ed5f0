"""`highlight`, of what `extract` and `redact` give."""

import io
import json

import pandas as pd
import pytest
from bs4 import BeautifulSoup

import jupyter_llm.frames  # noqa: F401
from jupyter_llm import PromptError, SettingError
from support.scripted import says, scripted

pytestmark = pytest.mark.quick
TEXT = "Ada paid $2.5k on 12 April 2024. She is no smoker. Mail a@example.org"
MARKED = "0: [Ada](name) paid [$2.5k](paid) on [12 April 2024](day). She is no smoker. Mail "


def extracted(table, column="text", **how):
    answer = {"name": "Ada", "paid": 2500, "day": "12 April 2024", "smoker": True}
    model = scripted(says(json.dumps(answer)), n_ctx=2000, batch_tokens=500)[0]
    return table.llm.extract(column, "name?, paid float?, day date?, smoker bool?", model=model, cache=False, **how)


def test_fields_and_kinds_are_marked_and_parsed_values_stand_beside_them(frame):
    result = extracted(frame({"text": [TEXT]})).llm.redact("text", ["email"])
    values = " | paid = 2500 | day = 2024-04-12 | smoker = False\nRows 1 to 1 of 1."
    assert repr(result.llm.highlight("text")) == f"{MARKED}[a@example.org](email){values}"
    assert repr(result.llm.highlight("paid")) == f"{MARKED}a@example.org{values}"
    assert repr(result.llm.highlight("redacted")).count("](") == 1


def test_a_judgement_is_marked_by_its_quote_and_several_columns_are_one_text():
    result = extracted(pd.DataFrame({"a": ["Ada"], "b": ["No smoker."]}), ["a", "b"], quotes=True)
    for column in (["a", "b"], "smoker"):
        assert repr(result.llm.highlight(column)).startswith("0: [Ada](name)\n[No smoker.](smoker) | smoker = False")


def test_a_frame_that_has_been_through_a_csv_file_is_marked_alike():
    saved = extracted(pd.DataFrame({"text": [TEXT]})).to_csv(index=False)
    assert repr(pd.read_csv(io.StringIO(saved)).llm.highlight("text")).startswith(MARKED)


def test_text_stays_text():
    text = '<img src=x onerror="alert(1)"> $x$ **a@example.org** \x1b[31m'
    shown = pd.DataFrame({"text": [text]}, index=["<b>"]).llm.redact("text", ["email"]).llm.highlight("text")
    page = BeautifulSoup(shown._repr_html_(), "lxml")
    assert not page.select("img, b")
    assert page.td.get_text().startswith('<img src=x onerror="alert(1)"> $x$ **')
    assert "\x1b" not in repr(shown) + shown._repr_html_()


def test_pages_keep_the_index_and_show_errors():
    table = pd.DataFrame({"text": ["a", "b", None]}, index=[7, 8, 9])
    with pytest.warns(UserWarning, match="1 of 3"):
        result = table.llm.redact("text", ["email"])
    assert repr(result.llm.highlight("text", n=2)) == "7: a\n8: b\nRows 1 to 2 of 3. The next are on page=2."
    assert repr(result.llm.highlight("text", 2, n=2)) == "9:  | text is null.\nRows 3 to 3 of 3."
    assert repr(result[:0].llm.highlight("text")) == "Rows 0 to 0 of 0."
    for call, error, message in (
        (lambda: result.llm.highlight("text", 3, n=2), SettingError, "the last is 2"),
        (lambda: result.llm.highlight("text", 0), SettingError, "from 1 up"),
        (lambda: table.llm.highlight("text"), SettingError, "extracted or redacted"),
        (lambda: result.drop(columns="text").llm.highlight("redacted"), PromptError, "original text"),
    ):
        with pytest.raises(error, match=message):
            call()
