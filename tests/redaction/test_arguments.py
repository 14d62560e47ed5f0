"""`redact`'s own patterns and lists, its pseudonyms, and the frame that it gives for sharing."""

import hashlib
import hmac
import re
import traceback
from pathlib import Path

import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import jupyter_llm.frames  # noqa: F401
from jupyter_llm import LLMError, LLMWarning
from jupyter_llm.redaction import patterns
from jupyter_llm.redaction.spans import Span, replaced, without_overlaps
from support.frames import column

SECRET = "Zanzibar"


def redact(*texts, kinds="email", **keywords):
    return pd.DataFrame({"text": texts}, dtype=object).llm.redact("text", kinds, **keywords)


def redacted(*texts, **keywords):
    return list(redact(*texts, **keywords).redacted)


def test_a_users_pattern_is_a_kind_of_its_own():
    own = {"case": r"C-\d{6}", "ward code": re.compile("w[0-9]", re.IGNORECASE), "nothing": "z*"}
    result = redact("C-123456, C–123456 and C-654321 in W4, a@example.org", kinds=[], patterns=own)
    assert result.redacted[0] == "[CASE_1], [CASE_1] and [CASE_2] in [WARD_CODE_1], a@example.org"
    assert result.redacted_spans[0][0] == {"start": 0, "end": 8, "kind": "case"}
    assert redacted("No–7 and 12345678", kinds="id", patterns={"case": r"No–\d|\d{8}"}) == ["[CASE_1] and [CASE_2]"]


def test_a_row_on_which_a_pattern_does_not_end_has_no_text(monkeypatch):
    monkeypatch.setattr(patterns, "_SECONDS", 0.05)
    with pytest.warns(LLMWarning, match="The pattern for case took too long"):
        result = redact("a" * 80 + "!", "aa", patterns={"case": "^(a|aa)+$"})
    assert pd.isna(result.redacted[0])
    assert result.redacted_spans[0] is None
    assert result.redacted[1] == "[CASE_1]"


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("JOSÉ LOPEZ, jose\nlopez; Lopez, José", "[PERSON_1], [PERSON_1]; [PERSON_1]"),
        ("Jose\u0301 Lopez's page is /jose_lopez, or JoseLopez99", "[PERSON_1]'s page is /[PERSON_1], or [PERSON_1]99"),
        ("José Lopez came. Mr Lopez left.", "[PERSON_1] came. Mr [PERSON_1] left."),
        ("Theo and the o, Theodore, O’Neill, oneill", "[PERSON_1] and the o, Theodore, [PERSON_2], [PERSON_2]"),
        ("我是王伟。", "我是[PERSON_1]。"),
        ("jose lopez came, and lopez left", "[PERSON_1] came, and [PERSON_1] left"),
        ("JOSE LOPEZ CAME, AND LOPEZ LEFT", "[PERSON_1] CAME, AND [PERSON_1] LEFT"),
        ("Ada Byron", "[PERSON_1]"),
    ],
)
def test_listed_names_are_hidden_however_they_are_written(text, expected):
    names = pd.Series(["José Lopez", None, "Theo", "O'Neill", "王伟", " ", "Byron, Ada"])
    assert redacted(text, names=names) == [expected]


def test_a_kept_word_makes_no_hole_in_a_longer_detail():
    assert redacted("HELP@acme.com, bob@acme.com, help@acme.com.au", keep=["help@acme.com", "Acme"]) == [
        "HELP@acme.com, [EMAIL_1], [EMAIL_2]"
    ]


def test_a_short_name_that_fits_two_people_is_given_to_neither():
    assert redacted("Ana Lopez, Bob Lopez, Lopez and Bob", names=["Ana Lopez", "Bob Lopez"]) == [
        "[PERSON_1], [PERSON_2], [PERSON_3] and [PERSON_2]"
    ]


ROWS = ("Ada Byron met Bob Stone.", "BOB STONE wrote. Stone is at b@example.org.")
NAMES = ["Ada Byron", "Bob Stone"]


def test_numbers_start_anew_in_each_row_or_hold_for_the_table():
    assert redacted(*ROWS, names=NAMES)[1] == "[PERSON_1] wrote. [PERSON_1] is at [EMAIL_1]."
    assert redacted(*ROWS, "[PERSON_2]", names=NAMES, pseudonyms="table") == [
        "[PERSON_1] met [PERSON_3].",
        "[PERSON_3] wrote. [PERSON_3] is at [EMAIL_1].",
        "[PERSON_2]",
    ]
    with pytest.raises(LLMError, match="none can be retried"):
        redact(*ROWS, pseudonyms="table").llm.redact("text", "email", pseudonyms="table", existing="retry")


def test_a_key_gives_the_same_numbers_in_any_table_and_any_release():
    stretched = hashlib.pbkdf2_hmac("sha256", SECRET.encode(), b"jupyter-llm pseudonyms 1", 200_000)
    bob, mail = (
        f"{int.from_bytes(hmac.digest(stretched, each, 'sha256')) % 10**15:015}"
        for each in (b"name\0bobstone", b"email\0b@example.org")
    )
    first, second = redacted(*ROWS, names=NAMES, pseudonyms="table", key=SECRET)
    assert first.endswith(f" met [PERSON_{bob}].")
    assert second == f"[PERSON_{bob}] wrote. [PERSON_{bob}] is at [EMAIL_{mail}]."
    assert redacted(ROWS[1], names=NAMES[1:], key=SECRET.encode()) == [second]
    assert bob not in redacted(ROWS[1], names=NAMES, key="another")[0]


def test_provenance_has_only_counts_of_the_lists_and_nothing_of_the_key():
    def record(word):
        result = redact("Hi", names=[word], keep=[f"{word}s", "b"], patterns={"case": word}, key=word)
        return result.llm.provenance["redacted"] | {"date": None}

    assert record(SECRET) == record("Timbuktu")
    assert record(SECRET)["arguments"].items() >= {"names": 1, "keep": 2, "patterns": 1, "key": True}.items()


@pytest.mark.parametrize(
    "arguments",
    [
        *({"kinds": ["persons"]}, {"kinds": []}, {"regions": "XX"}, {"temperature": 0}, {"colour": 1}),
        *({"patterns": SECRET}, {"patterns": {"case": f"({SECRET}"}}, {"patterns": {"case": [SECRET]}}),
        *({"patterns": {f"{SECRET}|x": "case"}}, {"patterns": {"case": f"(({SECRET}){{9999}}){{9999}}"}}),
        *({"names": [[SECRET]]}, {"names": {SECRET: 1}}, {"names": 3}, {"keep": [SECRET.encode()]}, {"keep": ["?"]}),
        *({"names": [SECRET], "keep": [SECRET.upper()]}, {"pseudonyms": SECRET}, {"key": [SECRET]}, {"key": ""}),
        *({"key": SECRET, "pseudonyms": "row"}, {"share": ["text"]}),
    ],
)
def test_a_wrong_argument_is_named_but_not_quoted_before_any_model_is_loaded(arguments, monkeypatch):
    monkeypatch.setattr("jupyter_llm.frames.verbs.redact.find_or_load", lambda *_: pytest.fail("It loaded a model."))
    with pytest.raises(LLMError, match=next(iter(arguments))) as caught:
        redact("Hi", **{"kinds": None} | arguments)
    assert SECRET.lower() not in "".join(traceback.format_exception(caught.value)).lower()


def test_a_shared_frame_has_only_what_was_asked_for(frame):
    rows = frame({"text": ["a@example.org"], "name": [SECRET], "stars": [5]})
    assert list(rows.llm.redact("text", "email", share=True).columns) == ["redacted", "redacted_error"]
    result = rows.llm.redact("text", "email", share=["stars"], into="safe")
    assert {name: column(result, name) for name in result.columns} == {
        "stars": [5],
        "safe": ["[EMAIL_1]"],
        "safe_error": [None],
    }
    assert list(result.llm.provenance) == ["safe", "safe_error"]


def test_a_shared_file_has_no_index_no_notes_and_no_quoted_cell(tmp_path):
    rows = pd.DataFrame({"text": ["a@example.org", Path(f"{SECRET}.txt")]}, index=pd.Index([SECRET, "b"], name=SECRET))
    rows.attrs["source"] = SECRET
    with pytest.warns(LLMWarning, match="1 of 2 rows") as caught:
        result = rows.llm.redact("Note: {text}", "email", share=True)
    result.to_parquet(tmp_path / "shared.parquet", compression=None)
    assert SECRET.encode() not in (tmp_path / "shared.parquet").read_bytes() + str(caught[0].message).encode()
    assert result.redacted[0] == "Note: [EMAIL_1]"
    assert rows.attrs == {"source": SECRET}


@given(st.text("ab é\n", min_size=20, max_size=20), st.lists(st.tuples(st.integers(0, 15), st.integers(1, 5))))
def test_exactly_the_characters_outside_the_spans_are_left(text, places):
    spans = [Span(start, start + length, "person") for start, length in places]
    left = "".join(each for at, each in enumerate(text) if not any(span.start <= at < span.end for span in spans))
    joined = without_overlaps(spans)
    assert replaced(text, joined, [""] * len(joined)) == left
