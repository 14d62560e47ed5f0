"""However the bytes of a turn are split into tokens, its thoughts and its answer come apart in the same place."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from jupyter_llm.decoding.detokenizer import TextAssembler
from jupyter_llm.prompts.thoughts import GEMMA, HARMONY, MISTRAL, TAGS, marks_of

# The marks are spelt out, so that a slip in the product's own table shows.
TURNS = [
    (TAGS, "<think>", "</think>\n\n"),
    (MISTRAL, "[THINK]", "[/THINK]"),
    (MISTRAL, "<think>", "</think>"),
    (GEMMA, "<|channel>thought\n", "<channel|>"),
    (HARMONY, "<|channel|>analysis<|message|>", "<|end|><|start|>assistant<|channel|>final<|message|>"),
]
turns = st.sampled_from(TURNS)
sizes = st.lists(st.integers(1, 12), min_size=1, max_size=5)
# Parts of marks, which never add up to a whole one.
texts = st.lists(st.sampled_from(["a", " ", "\n", ".", "🦩", "<", "<|", "</th", "[/", "<chan", "thought"])).map("".join)


def assemble(written, sizes=(1,), stops=(), **options):
    assembler, data, step = TextAssembler(stops, **options), written.encode(), 0
    while data and not assembler.stopped:
        size = sizes[step % len(sizes)]
        assembler.add(data[:size])
        data, step = data[size:], step + 1
    assembler.finish()
    return "".join(assembler.thoughts).strip(), "".join(assembler.pieces)


@given(turns, texts, texts, sizes, st.booleans(), st.booleans())
def test_any_split_gives_the_thoughts_and_the_answer(turn, thought, answer, sizes, template_opens, is_structured):
    (marks, opening, closing), answer = turn, answer.lstrip()
    prompt, written = (opening, "") if template_opens else ("", opening)
    found = assemble(
        written + thought + closing + answer, sizes, prompt=prompt, marks=marks, is_structured=is_structured
    )
    assert found == (thought.strip(), answer)


@given(turns, texts, texts, sizes)
def test_a_stop_string_ends_only_the_answer(turn, thought, answer, sizes):
    (marks, opening, closing), answer = turn, answer.lstrip()
    found = assemble(opening + thought + closing + answer, sizes, ["."], marks=marks)
    assert found == (thought.strip(), answer.partition(".")[0])


@settings(max_examples=50)
@given(turns, texts, sizes)
def test_a_turn_that_is_cut_off_anywhere_after_its_opening_shows_only_the_answers_start(turn, thought, sizes):
    marks, opening, closing = turn
    rest = thought + closing + "Yes"
    for length in range(len(rest)):
        assert "Yes".startswith(assemble(opening + rest[:length], sizes, marks=marks)[1])


@given(turns, texts, sizes)
def test_a_turn_with_no_thoughts_is_untouched(turn, text, sizes):
    assert assemble(text, sizes, marks=turn[0]) == ("", text)


@pytest.mark.parametrize("size", [1, 5, 999])
@pytest.mark.parametrize(
    ("marks", "written", "thoughts", "answer"),
    [
        (TAGS, "<think>a</think>\n<think>b</think>\nYes", "ab", "Yes"),
        (MISTRAL, "Write [THINK] first", "", "Write [THINK] first"),
        (GEMMA, "<|channel>thought<channel|>Yes", "", "Yes"),
        (GEMMA, "Yes,<|channel>thought\nhm<channel|> it is", "hm", "Yes, it is"),
        (HARMONY, "<|channel|>final <|constrain|>json<|message|>{}<|end|><|start|>assistant", "", "{}"),
        (
            HARMONY,
            "<|channel|>analysis<|message|>a<|end|><|start|>assistant<|channel|>commentary<|message|>b<|end|>"
            "<|start|>assistant<|channel|>final<|message|>Yes<|channel|>analysis<|message|>c",
            "a\nb",
            "Yes",
        ),
    ],
)
def test_unusual_turns(marks, written, thoughts, answer, size):
    assert assemble(written, [size], marks=marks) == (thoughts, answer)


def test_a_structured_answer_may_spell_a_mark():
    assert assemble("a<|channel>b", may_think=False, marks=GEMMA, is_structured=True) == ("", "a<|channel>b")


def test_the_template_tells_the_family_before_the_vocabulary_does():
    assert [marks_of(template, ["[THINK]"]) for template in ("<think>", "")] == [TAGS, MISTRAL]
