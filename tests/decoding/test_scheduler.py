"""The decoding loop, on the scripted engine."""

import functools
import os
import signal

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from jupyter_llm import ModelError, PromptError
from jupyter_llm.decoding.sampled import SampledSequence
from jupyter_llm.decoding.sampling import Sampler
from jupyter_llm.decoding.scheduler import Priority, Scheduler
from jupyter_llm.decoding.slots import common_prefix
from jupyter_llm.engines.decoder import StepCost
from jupyter_llm.settings.declared import Settings
from support.scripted import END, SIZE, babble, says, scripted

SAMPLED = {"seed": 3, "temperature": 1, "max_tokens": 20}
prompt_texts = st.builds(str.__add__, st.sampled_from(["", "x" * 30, "y" * 90]), st.text("ab", max_size=6))
prompts = st.lists(prompt_texts, min_size=2, max_size=9)
engines = st.fixed_dictionaries(
    {
        "slots": st.integers(3, 5),
        "rows": st.integers(1, 3),
        "batch_tokens": st.integers(3, 70),
        "can_fork": st.booleans(),
        "can_trim": st.booleans(),
        "capacity": st.sampled_from([140, 200, 10_000]),
    }
)


@functools.cache
def alone(prompt):
    """The answer by a plain loop, with no scheduler, slot or engine that could share a fault with the real one."""
    ids, answer = scripted()[0].preview(prompt).ids, []
    sampler = Sampler(Settings(**SAMPLED), ids)
    while len(answer) < SAMPLED["max_tokens"] and (token := sampler.choose(babble(ids + answer))) != END:
        answer.append(token)
    return bytes(answer).decode()


@settings(max_examples=100)
@given(st.lists(prompt_texts, max_size=9), prompts, engines)
def test_an_answer_depends_on_neither_its_batch_nor_what_ran_before(before, batch, limits):
    model, _ = scripted(**limits)
    model.generate_many(before, max_tokens=5)
    assert [response.text for response in model.generate_many(batch, **SAMPLED)] == list(map(alone, batch))


@settings(max_examples=50)
@given(prompts, engines)
def test_streams_read_in_turns_are_right(batch, limits):
    model, _ = scripted(**limits)
    streams = [model.stream(prompt, **SAMPLED) for prompt in batch]
    turns = [[next(stream, "") for stream in streams] for _ in range(SAMPLED["max_tokens"] + 1)]
    assert ["".join(pieces) for pieces in zip(*turns, strict=True)] == list(map(alone, batch))
    assert [stream.response.text for stream in streams] == list(map(alone, batch))
    assert {stream.response.finish_reason for stream in streams} <= {"stop", "length"}


@given(st.lists(st.integers(0, 2)), st.lists(st.integers(0, 2)))
def test_common_prefix(first, second):
    assert common_prefix(first, second) == max(
        n for n in range(min(len(first), len(second)) + 1) if first[:n] == second[:n]
    )


@pytest.mark.parametrize("limits", [{"can_fork": True}, {"can_fork": False, "rows": 1}])
def test_a_shared_prefix_is_computed_once(limits):
    model, engine = scripted(says("ok"), **limits)
    responses = model.generate_many(list("abcdefghij"), system="s" * 300)
    assert engine.computed < 320 + 10 * 25
    assert all(response.usage.cached_tokens > 300 for response in responses[1:])


def test_rows_join_as_others_leave():
    model, engine = scripted(batch_tokens=200)
    responses = model.generate_many([str(number) for number in range(40)], temperature=1, seed=1, max_tokens=60)
    assert len({len(response.token_ids) for response in responses}) > 5
    sizes = [len(batch) for batch in engine.batches]
    assert np.mean(sizes[: len(sizes) // 2]) > 3.8


def test_a_long_prompt_is_prefilled_in_chunks_with_logits_for_the_last_alone():
    model, engine = scripted(says(""))
    response = model.generate("x" * 200)
    assert max(len(feed.tokens) for (feed,) in engine.batches) == 32
    assert sum(feed.outputs for (feed,) in engine.batches) == 1
    assert engine.computed == response.usage.prompt_tokens


@pytest.mark.parametrize("failure", [ModelError, KeyboardInterrupt])
@pytest.mark.parametrize("step", [0, 2, 9])
def test_the_call_after_a_failure_is_right(failure, step):
    model, engine = scripted(slots=2, rows=2)
    batch = ["x" * 70, "y" * 50, "z"]

    def fail():
        if len(engine.batches) == step:
            engine.before_forward = lambda: None
            if failure is ModelError:
                raise ModelError("The engine failed.")
            os.kill(os.getpid(), signal.SIGINT)

    engine.before_forward = fail
    with pytest.raises(failure):
        model.generate_many(batch, **SAMPLED)
    for prompt, partial in zip(batch, model.last_responses, strict=True):
        assert alone(prompt).startswith(partial.text)
    # The prompts take the first few steps, and each later one has added to an answer.
    assert sum(len(partial.text) for partial in model.last_responses) >= step - 4
    assert engine.slot_tokens == engine.cache
    assert [response.text for response in model.generate_many(batch, **SAMPLED)] == list(map(alone, batch))


def test_a_callback_may_use_the_model():
    model, _ = scripted(slots=1, rows=1)
    inner = []
    outer = model.generate("a", on_text=lambda _: inner.append(model.generate("b", **SAMPLED).text), **SAMPLED)
    assert (outer.text, set(inner)) == (alone("a"), {alone("b")})


def test_a_bad_prompt_raises_before_any_work_or_is_kept():
    model, engine = scripted(says("ok"))
    batch = ["fine", "x" * 600, None, "fine too"]
    with pytest.raises(PromptError, match=r'Prompt 1: .*errors="keep"'):
        model.generate_many(batch)
    assert engine.computed == 0
    responses = model.generate_many(batch, errors="keep")
    assert [response.text for response in responses] == ["ok", "", "", "ok"]
    assert [bool(response.error) for response in responses] == [False, True, True, False]
    assert model.generate_many([]) == []
    with pytest.raises(PromptError, match="list of prompts, not one str"):
        model.generate_many("one prompt")


@pytest.mark.parametrize(
    ("max_tokens", "text", "reason"), [(0, "", "length"), (2, "ab", "length"), (4, "abc", "stop"), (-1, "abc", "stop")]
)
def test_max_tokens(max_tokens, text, reason):
    response = scripted(says("abc"))[0].generate("Hi", max_tokens=max_tokens)
    assert (response.text, response.finish_reason) == (text, reason)


def test_nan_logits_are_an_error():
    with pytest.raises(ModelError, match="NaN"):
        scripted(lambda _: np.full(SIZE, np.nan, np.float32))[0].generate("Hi")


class ByHand:
    """A scheduler that the test steps, so that no thread decides the order."""

    def __init__(self, **limits):
        self.model, self.engine = scripted(batch_tokens=200, **limits)
        self.scheduler, self.names = Scheduler(self.engine), {}

    def add(self, names, priority):
        endless = Settings(seed=0, max_tokens=-1, logit_bias={END: -np.inf})
        for name in names:
            sequence = SampledSequence(self.model.preview(name, raw=True), endless, self.model._runner.tokenizer, 512)
            self.names[sequence] = name
            self.scheduler.add(sequence, priority)

    def remove(self, name):
        (sequence,) = (sequence for sequence, its_name in self.names.items() if its_name == name)
        self.scheduler.remove(sequence)

    def step(self):
        """The names of the rows in the step."""
        batch = self.scheduler.plan()
        self.scheduler.record(batch, self.engine.forward([feed for _, feed in batch]))
        return "".join(self.names[sequence] for sequence, _ in batch)


def test_a_table_leaves_a_slot_for_a_question():
    loop = ByHand(slots=4, rows=4)
    loop.add("abcde", Priority.BULK)
    assert loop.step() == "abc"
    loop.add("Q", Priority.INTERACTIVE)
    assert loop.step() == "Q"
    loop.remove("Q")
    assert loop.step() == "abc"


def test_a_table_adds_no_row_while_a_question_waits():
    loop = ByHand(slots=4, rows=2, step_cost=StepCost(1, 0.01))
    loop.add("abc", Priority.BULK)
    loop.add("PQR", Priority.INTERACTIVE)
    assert loop.step() == "PQ"
    assert [name for sequence, name in loop.names.items() if sequence._started] == ["a", "P", "Q"]


def test_rows_that_are_preempted_keep_their_place_in_the_queue():
    loop = ByHand(slots=3, rows=2)
    loop.add("abcd", Priority.BULK)
    assert loop.step() == "ab"
    loop.scheduler.suspend()
    assert loop.step() == "ab"
