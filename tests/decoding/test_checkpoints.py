"""Prefix reuse on a scripted engine that cannot go back, judged by one that can."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from support.scripted import says, scripted
from support.state_kinds import TEMPLATE

SAMPLED = {"seed": 3, "temperature": 1, "max_tokens": 8}
SYSTEM = "s" * 600
SIZES = {"template": TEMPLATE, "n_ctx": 4000, "slots": 12, "rows": 4, "batch_tokens": 64}
LABELS = ["card fee", "card lost", "refund", "refund late"]


def recurrent(*script, **limits):
    return scripted(*script, can_trim=False, is_recurrent=True, **SIZES | limits)


def full(*script):
    return scripted(*script, **SIZES)


def computed(engine, call):
    before = engine.computed
    call()
    return engine.computed - before


prompts = st.lists(
    st.builds(str.__add__, st.sampled_from(["", "x" * 30, "x" * 90, "y" * 90]), st.text("ab", max_size=6)), max_size=7
)
engines = st.fixed_dictionaries(
    {
        "slots": st.sampled_from([3, 4, 6, 12]),
        "rows": st.integers(1, 3),
        "batch_tokens": st.integers(3, 70),
        "capacity": st.sampled_from([260, 500, 10_000]),
    }
)


@settings(max_examples=40)
@given(prompts, prompts, engines, st.sampled_from([SAMPLED, {"choices": ["aa", "ab", "b"], "logprobs": 0, "seed": 1}]))
def test_checkpoints_change_no_answer(before, batch, limits, options):
    model, engine = recurrent(**limits)
    for prompt in before:
        model.generate(prompt, **options)
    found, expected = model.generate_many(batch, **options), full()[0].generate_many(batch, **options)
    assert [(each.text, each.logprobs) for each in found] == [(each.text, each.logprobs) for each in expected]
    assert engine.slot_tokens == engine.cache


@pytest.mark.parametrize("options", [{"max_tokens": 4}, {"choices": LABELS}])
@pytest.mark.parametrize("first_rows_open", ["", "Dear sir or madam, "])
def test_a_table_reads_its_prefix_once(options, first_rows_open):
    rows = [f"{first_rows_open if number < 8 else ''}{number * 37 % 100} {'r' * 40}" for number in range(30)]
    model, engine = recurrent()
    responses = model.generate_many([SYSTEM + row for row in rows], **options)
    assert min(response.usage.cached_tokens for response in responses[1:]) > len(SYSTEM) - 40
    other, other_engine = full()
    other.generate_many([SYSTEM + row for row in rows], **options)
    assert engine.computed <= 1.3 * other_engine.computed
    assert max(map(len, engine.batches)) >= 3


def test_a_crowded_cache_keeps_the_tables_prefix():
    # The scripted engine counts a fork's tokens again, so this has room for the checkpoints and two rows.
    model, engine = recurrent(says("a long answer " * 5), capacity=2800)
    model.generate_many([f"{number} {'r' * 40}" for number in range(10)], system=SYSTEM)
    read = bytes(token for batch in engine.batches for feed in batch for token in feed.tokens if token == ord("s"))
    assert len(read) < 2 * len(SYSTEM)


def test_a_chat_reads_only_its_new_turn_whatever_runs_between():
    model, engine = recurrent(says("Fine."))
    chats = [model.chat(system=letter * 600) for letter in "st"]
    for chat in chats:
        chat.send("Hello")
    for turn in range(8):
        for chat in chats:
            assert computed(engine, lambda chat=chat, turn=turn: chat.send(f"Question {turn}")) < 90
        if turn == 4:
            model.generate_many([f"{'p' * 100} {number}" for number in range(30)], choices=LABELS)


def test_an_edited_or_repeated_question_is_prefilled_from_its_turn():
    model, engine = recurrent(says("Fine."))
    model.generate("q" * 100, system=SYSTEM)
    assert computed(engine, lambda: model.generate("q" * 100, system=SYSTEM)) < 35
    assert computed(engine, lambda: model.generate("Another", system=SYSTEM)) < 60


def test_single_prompts_learn_where_they_part():
    model, engine = recurrent(says("Fine."))
    counts = [computed(engine, lambda letter=letter: model.generate(SYSTEM + letter * 30)) for letter in "abcdefgh"]
    assert max(counts[2:]) < 80


def test_streams_read_in_turns_go_on_from_where_they_paused():
    model, engine = recurrent(says("a long answer " * 5))
    streams = [model.stream(letter * 100) for letter in "ab"]
    while [piece for stream in streams if (piece := next(stream, None))]:
        pass
    usages = [stream.response.usage for stream in streams]
    assert engine.computed <= sum(usage.prompt_tokens + usage.completion_tokens for usage in usages)


def test_a_shifted_context_gives_the_same_answer():
    options = {**SAMPLED, "max_tokens": 200, "overflow": "shift", "logit_bias": {258: -99}}
    with pytest.warns(match="forgets"):
        found = recurrent(n_ctx=128)[0].generate("q" * 30, **options)
    with pytest.warns(match="forgets"):
        expected = scripted(template=TEMPLATE, n_ctx=128)[0].generate("q" * 30, **options)
    assert found.text == expected.text
