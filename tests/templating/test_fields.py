import contextlib
import datetime
from types import SimpleNamespace

import polars as pl
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st

from jupyter_llm import LLMWarning, PromptError
from jupyter_llm.templating.fields import Fields
from jupyter_llm.templating.row_templates import RowTemplate


def double(x):
    return 2 * x


NAMES = {
    "a": "A",
    "b": "B",
    "i": 1,
    "x": 3.14159,
    "größe": 5,
    "note": "see {secret}",
    "secret": "hidden",
    "row": SimpleNamespace(title="T"),
    "d": {"first name": "Ada", "k": [7, 8]},
    "day": datetime.date(2020, 1, 2),
    "double": double,
}


def fill(text, **names):
    return Fields(NAMES | names).fill(text)


@pytest.mark.parametrize(
    ("text", "filled"),
    [
        ("{a}{b} {größe}", "AB 5"),
        ("{row.title} {d['first name']} {d[k][-1]} {d[k][i]}", "T Ada 8 8"),
        ("{x:.2f} {a!r} {i:>3} {day:%d %b}", "3.14 'A'   1 02 Jan"),
        ("{note}", "see {secret}"),
        (r"Context:\n{a}\t{b}", r"Context:\nA\tB"),
        ("{{a}} {{unknown}}", "{a} {unknown}"),
        ('{"name": "{a}", "o": {"k": {i}}}', '{"name": "A", "o": {"k": 1}}'),
        (r"file_{i} C:\data\{a} \alpha {a}", r"file_1 C:\data\A \alpha A"),
        ("{double}", "def double(x):\n    return 2 * x"),
    ],
)
def test_fields_are_filled_once(text, filled):
    assert fill(text) == filled


@pytest.mark.parametrize(
    "text",
    [
        'Return {"id": 7, "o": {"k": 1}}',
        r"\frac{a}{b} \sqrt[3]{x} e^{x} x_{i} \sum_{i}^{b} \hat{a}_{i} \frac{\bar{a} + {b}}{x} \begin{align}",
        "a lone { and a lone }, {} {1, 2} {a, b} {x: 1} {a:b c} { a } {0}",
        "{__import__('os')} {triple(2)} {a + c} {first-name} {len('abc')} {a + } {{len(a)}} {{ a + b }} { a + b }",
        '{"a":x} {"a": [i, x]} {a:b, x:i} {x for x in d} {a: double(a) for a in d} {**d}',
        r"\frac{a + b}{x - i} e^{x + i} \sqrt{1 + {a + b}} {a + b}^2 {a + b \over x}",
        "sapply(d, function(x) {sum(x)}); if (a) {double(x)} else {double(i)}; d.map(x => {double(x)})",
        """print(f"{len(d)} rows", f'and {x * 2:.1f}') or `${a + b} items`""",
        "Explain:\n```jsx\n<Row size={i + 1}>{a + b}</Row>\n```",
    ],
)
def test_other_braces_stay_as_typed(text):
    assert fill(text) == text


@pytest.mark.parametrize(
    ("text", "expression", "field"),
    [
        ("There are {len(d)} rows.", "len(d)", "{value}"),
        ("Rows (the first two): {row.head(2)}", "row.head(2)", "{value}"),
        ("n={len(d):,}, or ${x * 2:.2f}", "len(d)", "{value:,}"),
        ('{"n": {len(d)}}', "len(d)", "{value}"),
        ("Of 'these' {note[:3]!r}", "note[:3]", "{value!r}"),
        ("{', '.join(n.upper() for n in d)}", "', '.join(n.upper() for n in d)", "{value}"),
        ("{d['k'][i:]}", "d['k'][i:]", "{value}"),
        ("Read:\n```\n{note.strip()}\n```", "note.strip()", "{value}"),
        ("Read `{note.strip()}`.", "note.strip()", "{value}"),
        ("{boom()}", "boom()", "{value}"),
    ],
)
def test_an_expression_stays_with_a_notice_and_is_never_run(text, expression, field):
    with pytest.warns(LLMWarning) as notices:
        assert fill(text, boom=lambda: pytest.fail("It was run.")) == text
    (notice,) = notices
    assert str(notice.message).endswith(f"run `value = {expression}` first, and write {field}.")


def test_the_advice_overwrites_no_variable():
    with pytest.warns(LLMWarning, match=r"so \{value \+ 1\}, \{-i\} stay as typed.*`value1 = value \+ 1`"):
        assert fill("{a} {value + 1} {-i} {-i}", value=1) == "A {value + 1} {-i} {-i}"


@pytest.mark.filterwarnings("ignore:.*(computed|no variable):jupyter_llm.LLMWarning")
@given(st.lists(st.sampled_from([*"{{}}()+:!`\\'\" \n\0", "boom(", "boom()", "len", "lambda", "1"])).map("".join))
def test_no_text_calls_anything(text):
    assume("{{" not in text)
    assert Fields({"boom": lambda *_: pytest.fail("It was run.")}).fill(text) == text


def test_an_unknown_name_stays_with_one_notice():
    with pytest.warns(LLMWarning, match=r"\{noet\}.*Did you mean note") as notices:
        assert fill("{noet} and {noet}") == "{noet} and {noet}"
    assert len(notices) == 1


@pytest.mark.parametrize("field", ["{row.titel}", "{d[missing]}", "{a:.2f}", "{x:csv}"])
def test_a_failed_look_up_is_an_error(field):
    with pytest.raises(PromptError, match="Cannot fill"):
        fill(field)


def test_a_polars_table_may_have_nested_columns():
    assert fill("{df:csv}", df=pl.DataFrame({"tags": [["a", "b"], None]})).startswith("tags\n\"['a', 'b']\"")


def test_a_field_that_is_filled_once_cannot_take_its_key_from_a_row():
    names = {"notes": {"a": "first", "b": "second", "item": "third"}, "item": "b"}
    with pytest.raises(PromptError, match="cannot use each row's item"):
        RowTemplate("{item}: {notes[item]}", ["item"], names)
    assert RowTemplate('{item}: {notes["item"]}', ["item"], names).fill(["a"]) == "a: third"


@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "cp1252"])
def test_a_path_gives_its_text_however_it_was_saved(tmp_path, encoding, newline):
    text = "Café – “quoted”\nline two\n"
    (tmp_path / "note.txt").write_text(text, encoding=encoding, newline=newline)
    with pytest.warns(LLMWarning, match="Windows-1252") if encoding == "cp1252" else contextlib.nullcontext():
        assert fill("{p}", p=tmp_path / "note.txt") == text


def test_a_path_that_is_no_text_file_is_an_error(tmp_path):
    for name in ("image.png", "image.bin"):
        (tmp_path / name).write_bytes(b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR\xff")
    for name, message in {"image.png": "takes only text", "image.bin": "not text", "gone": "not a file"}.items():
        with pytest.raises(PromptError, match=message):
            fill("{p}", p=tmp_path / name)


@pytest.mark.filterwarnings("ignore::jupyter_llm.LLMWarning")
@given(st.lists(st.sampled_from([*"{{{}}}[].:!_^\\'\" 0²", "a", "x", "d", "k", "row", "r", ".2f", "csv"])).map("".join))
def test_any_text_is_whole_with_no_variables(text):
    assume("{{" not in text)
    assert Fields({}).fill(text) == text


def test_a_file_past_the_limit_is_refused_unread(tmp_path, monkeypatch):
    with (tmp_path / "large.txt").open("wb") as stream:
        stream.truncate(100_000_001)
    monkeypatch.setattr("pathlib.Path.read_bytes", lambda _: pytest.fail("It was read."))
    with pytest.raises(PromptError, match=r"large\.txt holds 100 MB"):
        fill("{p}", p=tmp_path / "large.txt")
