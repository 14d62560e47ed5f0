"""`aggregate`, and `summarize` and `extract` of texts that are longer than the context."""

import re

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import jupyter_llm.frames  # noqa: F401
from jupyter_llm import LLMError, LLMWarning
from jupyter_llm.retrieval.map_reduce import parts_of
from support.frames import column
from support.scripted import END, SIZE, scripted

pytestmark = [pytest.mark.quick, pytest.mark.usefixtures("empty_home")]


def answering(answer_to, n_ctx=400):
    def script(tokens):
        question, _, said = bytes(token % 256 for token in tokens).decode(errors="replace").rpartition("assistant\n")
        return np.eye(SIZE, dtype="f4")[[*answer_to(question).encode(), *[END] * 60][len(said)]] * 1000

    return scripted(script, n_ctx=n_ctx, batch_tokens=n_ctx)


def adder():
    """Its answer is right only if every number reaches it exactly once."""
    return answering(lambda question: f"#{sum(map(int, re.findall(r'#([0-9]+)', question)))} is their sum, I think")


def test_each_row_of_a_group_of_any_size_counts_once(frame):
    table = frame({"text": [f"Row #{n % 50}." for n in range(600)], "side": [None, "b", "b"] * 200})
    result = table.llm.aggregate("text", "Add them.", by="side", model=adder()[0])
    assert list(result.columns) == ["side", "summary", "rows", "summary_error"]
    assert [column(result, name) for name in ("side", "rows")] == [[None, "b"], [200, 400]]
    sums = [sum(n % 50 for n in range(600) if (n % 3 == 0) == is_null) for is_null in (True, False)]
    assert column(result, "summary") == [f"#{total} is their sum, I think" for total in sums]


def test_it_resumes_from_its_stored_answers():
    table, (model, engine) = pd.DataFrame({"text": [f"Row #{n}." for n in range(100)]}), adder()
    first = table.llm.aggregate("text", "Add them.", model=model)
    engine.batches.clear()
    assert (table.llm.aggregate("text", "Add them.", model=model).equals(first), engine.batches) == (True, [])


def test_rows_that_are_left_out_are_counted(frame):
    table = frame({"text": ["#1", None, None], "side": [1, 1, 2], "summary": [0] * 3})
    with pytest.warns(LLMWarning, match="1 of 2"):
        result = table.llm.aggregate("text", "Add them.", by=["side"], model=adder()[0])
    assert (column(result, "rows"), column(result, "summary")) == ([1, 0], ["#1 is their sum, I think", None])
    assert column(result, "summary_warning") == ["incomplete: It leaves out 1 of its 2 rows: text is null.", None]
    assert column(result, "summary_error") == [None, "It leaves out 1 of its 1 rows: text is null."]
    assert len(table[:0].llm.aggregate("text", "Add them.", model=adder()[0])) == 0


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"by": "sid"}, "Did you mean side"),
        ({"by": "tags"}, "Explode"),
        ({"instruction": " "}, "instruction is a text"),
        ({"max_tokens": 150}, "too little room"),
        ({"schema": "a"}, "does not apply"),
    ],
)
def test_a_wrong_argument_is_refused_before_any_work(arguments, message):
    model, engine = adder()
    table = pd.DataFrame({"text": ["Row #1."] * 99, "side": 1, "tags": [[1]] * 99})
    with pytest.raises(LLMError, match=message):
        table.llm.aggregate(**{"column": "text", "instruction": "Add them.", "model": model} | arguments)
    assert engine.batches == []


def test_a_long_text_is_summarized_only_when_asked():
    table = pd.DataFrame({"text": [" ".join(f"Item #{n}." for n in range(300)), "#5"]})
    with pytest.warns(LLMWarning, match='1 of 2.*long="fold"'):
        table.llm.summarize("text", model=adder()[0])
    assert table.llm.summarize("text", long="fold", model=adder()[0]).summary.str[:6].tolist() == ["#44850", "#5 is "]


def test_a_long_text_gives_each_field_from_the_part_that_has_it(frame):
    def answer_to(question):
        text = question.rpartition("Text: ")[2]
        city, codes = "Oslo" if "Oslo" in text else "Rome", re.findall(r"#([0-9]+)", text) or ["0"]
        return f'{{"city": "{city}", "codes": [{", ".join(codes)}]}}'

    filler = "Nothing happens here. " * 60
    table = frame({"text": [f"#7 {filler} In Oslo. {filler} #9", "Short."]})
    how = {"long": "fold", "model": answering(answer_to, 900)[0]}
    result = table.llm.extract("text", "city?, codes list[int]?", **how)
    assert (column(result, "city"), column(result, "codes")) == (["Oslo", None], [[7, 9], None])
    result = table.llm.extract("text", "city, codes list[int]", infer=True, **how)
    assert (column(result, "city"), column(result, "codes")[1]) == (["Oslo", "Rome"], [0])


@settings(max_examples=60)
@given(st.lists(st.text(min_size=1).filter(str.strip), max_size=8), st.integers(16, 40))
def test_parts_fit_and_hold_all_of_the_texts_in_order(texts, room):
    parts = parts_of(adder()[0], texts, room)
    assert "".join("".join(parts).split()) == "".join("".join(texts).split())
    assert all(len(part.encode()) <= room for part in parts)


def test_summaries_can_be_aggregated_under_their_own_name():
    result = pd.DataFrame({"summary": ["#1", "#2"]}).llm.aggregate("summary", "Add them.", model=adder()[0])
    assert result.summary.tolist() == ["#3 is their sum, I think"]
