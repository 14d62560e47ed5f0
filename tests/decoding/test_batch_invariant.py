"""`reproducible`, mostly on a scripted engine whose logits show how each of the cells before them was computed."""

import threading
import time
import zlib

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from jupyter_llm import ModelError
from jupyter_llm.api.batch import generate_each, score_choices
from jupyter_llm.api.model import Model
from jupyter_llm.decoding.scheduler import Priority
from jupyter_llm.engines.decoder import Decoder, Limits, StepCost
from jupyter_llm.prompts.messages import Message
from jupyter_llm.runtime.scoring import ScoringPrompt
from support.scripted import END, ByteVocabulary, ScriptedEngine, babble, scripted
from support.tiny import CHATML

REPRODUCIBLE = {"reproducible": True, "temperature": 0, "max_tokens": 12, "logprobs": 0, "logit_bias": {END: -99}}
START = "Read this with care, and say what it is about: "
texts = st.text("ab 1", min_size=1, max_size=50).filter(str.strip)
engines = st.fixed_dictionaries(
    {
        "slots": st.integers(2, 6),
        "batch_tokens": st.integers(4, 70),
        "can_fork": st.booleans(),
        "step_cost": st.sampled_from([None, StepCost(1, 0.01)]),
        "is_recurrent": st.booleans(),
    }
).filter(lambda limits: not limits["is_recurrent"] or (limits["can_fork"] and not limits["step_cost"]))


class RoundingEngine(ScriptedEngine):
    """As real kernels do, it rounds by the shape of a step, and by all else that the cache holds."""

    def _make_own_cache(self):
        super()._make_own_cache()
        self.errors = [[] for _ in self.cache]

    def _forward(self, batch):
        shape = [(len(feed.tokens), feed.outputs) for feed in batch]
        error = zlib.crc32(repr([shape, sorted(filter(None, self.errors))]).encode())
        results = super()._forward(batch)
        for feed in batch:
            self.errors[feed.slot] += [error] * len(feed.tokens)
        return [rows + np.random.default_rng(error).normal(0, 1e-4, rows.shape).astype("f4") for rows in results]

    def _trim(self, slot, length):
        del self.errors[slot][(left := super()._trim(slot, length)) :]
        return left

    def _fork(self, source, target, length):
        super()._fork(source, target, length)
        self.errors[target] = self.errors[source][:length]


def rounding(**limits):
    usual = {"n_ctx": 512, "slots": 6, "rows": 2, "batch_tokens": 32, "can_fork": True, "repeats_cheaply": True}
    engine = RoundingEngine(babble, Limits(**usual | limits), ByteVocabulary(CHATML, False), 10**9, {}, True)
    engine._make_own_cache()
    return Model("scripted", engine), engine


def scores(model, rows, endings=("no", "not now", "yes"), start=START, **given):
    def template(text):
        return ScoringPrompt([Message.of("user", start + text)], "It is ")

    found = {}
    score_choices(model, map(template, rows), list(endings), given, found.__setitem__, template)
    return [found[position].logprobs.tolist() for position in range(len(rows))]


def answers(model, rows, **given):
    found = {}
    generate_each(model, map(START.__add__, rows), REPRODUCIBLE | given, found.__setitem__, START.__add__)
    return [found[position].logprobs for position in range(len(rows))]


def test_the_engine_does_round_otherwise_in_a_batch():
    model, _ = rounding()
    for ask in (scores, answers):
        assert ask(model, ["b"], reproducible=False)[0] != ask(model, ["a", "b"], reproducible=False)[1]


@settings(max_examples=40)
@given(st.lists(texts, min_size=2, max_size=3), st.sets(st.text("xy", min_size=1, max_size=7), min_size=2), engines)
def test_scores_are_right_and_depend_on_no_other_row(rows, endings, limits):
    model, endings = rounding(**limits)[0], sorted(endings)
    model.generate(START, max_tokens=2)
    scores(model, rows[:1], start=START[:30])
    found = scores(model, rows, endings)
    assert found[-1:] == scores(rounding(**limits)[0], rows[-1:], endings)
    np.testing.assert_allclose(found, scores(scripted()[0], rows, endings), atol=0.01)


@settings(max_examples=30)
@given(st.lists(texts, min_size=2, max_size=3), engines)
def test_answers_are_right_and_depend_on_no_other_row(rows, limits):
    found = answers(rounding(**limits)[0], rows)
    assert found[-1:] == answers(rounding(**limits)[0], rows[-1:])
    np.testing.assert_allclose(found, answers(scripted()[0], rows, reproducible=False), atol=0.01)


@pytest.mark.parametrize("limits", [{}, {"can_fork": False}, {"is_recurrent": True}])
@pytest.mark.filterwarnings("ignore:The context of 100 tokens is full")
def test_a_shift_of_the_context_leaves_the_next_row_alone(limits):
    long = {"overflow": "shift", "max_tokens": 60}
    found = answers(rounding(n_ctx=100, **limits)[0], ["a", "b"], **long)
    assert len(found[1]) == 60
    assert found[1:] == answers(rounding(n_ctx=100, **limits)[0], ["b"], **long)


def test_the_prefix_is_prefilled_once_and_a_tree_takes_two_steps():
    model, engine = rounding(batch_tokens=128)
    scores(model, ["a"])
    engine.batches.clear()
    scores(model, ["b", "c"], ["card fee", "card lost", "cash in", "cash out", "top up", "top off"])
    assert len(engine.batches) <= 4
    assert engine.computed < 2 * 40


def test_a_row_pays_for_none_of_its_template_and_one_that_joins_it_changes_no_other(model, monkeypatch):
    def prompt(text):
        return ScoringPrompt([Message.of("user", START)], f"Label: tea\n\n{text}")

    def scores_of(rows):
        found = {}
        score_choices(model, map(prompt, rows), [" yes", " no"], {"cache": False}, found.__setitem__, prompt)
        return {row: list(found[position].logprobs) for position, row in enumerate(rows)}

    rows = ["river", "1 mill", "tea", " stone", "road"]
    assert scores_of(rows) == {row: scores_of([row])[row] for row in reversed(rows)}
    fed, forward = [], Decoder.forward
    monkeypatch.setattr(Decoder, "forward", lambda engine, batch: fed.extend(batch) or forward(engine, batch))
    scores_of(["tea", "road"])
    assert [model.detokenize(feed.tokens) for feed in fed] == ["tea", "road"]


def test_a_chat_reads_only_its_last_turns_and_equals_a_cold_one():
    model, _ = rounding()
    chat = model.chat(system=START * 3, **REPRODUCIBLE)
    chat.send("Hello")
    response = chat.send("And then?")
    assert response.usage.cached_tokens > 3 * len(START)
    assert rounding()[0].generate(chat.messages[:-1], **REPRODUCIBLE).logprobs == response.logprobs


@pytest.mark.parametrize("limits", [{"step_cost": StepCost(1, 0.01)}, {"can_fork": False}, {"is_recurrent": True}])
def test_streams_read_in_turns_equal_lone_ones_and_are_computed_at_most_twice(limits):
    model, engine = rounding(**limits)
    alone = [model.generate(prompt * 9, **REPRODUCIBLE).logprobs for prompt in ("ab", "cd")]
    steps = len(engine.batches)
    streams = [model.stream(prompt * 9, **REPRODUCIBLE) for prompt in ("ab", "cd")]
    for _ in range(13):
        for stream in streams:
            next(stream, "")
    assert [stream.response.logprobs for stream in streams] == alone
    assert len(engine.batches) <= 3 * steps


def test_a_stream_that_nobody_reads_keeps_no_other_waiting():
    model, engine = rounding()
    next(abandoned := model.stream("Go on", **REPRODUCIBLE | {"max_tokens": 300}))
    model.generate("Hello", **REPRODUCIBLE)
    assert len(engine.batches) < 20
    assert abandoned.response.finish_reason == "interrupted"


@pytest.mark.parametrize("limits", [{}, {"is_recurrent": True}])
def test_another_callers_interrupt_changes_no_bit(limits):
    model, engine = rounding(**limits)
    whole, steps = model.generate("Hello", **REPRODUCIBLE).logprobs, len(engine.batches)

    def interrupt_once():
        if len(engine.batches) == steps + 6 and not interrupted:
            interrupted.append(True)
            raise KeyboardInterrupt

    loop, interrupted = model._runner.loop, []
    loop.lanes.batch_invariant.engine.before_forward = interrupt_once
    stream = model.stream("Hello", **REPRODUCIBLE)
    next(stream)
    loop.start(stream._request.sequence, Priority.INTERACTIVE)
    with pytest.raises(KeyboardInterrupt):
        loop.wait(lambda: False)
    list(stream)
    assert stream.response.logprobs == whole


@pytest.mark.parametrize("question", [{}, {"reproducible": True}])
@pytest.mark.parametrize(("ask", "given"), [(scores, {}), (answers, {}), (answers, {"reproducible": None})])
def test_a_question_during_a_table_is_answered_soon_and_changes_no_row(ask, given, question):
    rows = [f"row {number}" for number in range(40)]
    quiet, found = ask(rounding()[0], rows, **given), []
    model, engine = rounding()
    engine.before_forward = lambda: time.sleep(0.0005)
    table = threading.Thread(target=lambda: found.extend(ask(model, rows, **given)))
    table.start()
    while len(engine.batches) < 8:
        time.sleep(0.001)
    before = len(engine.batches)
    assert len(model.generate(START, **REPRODUCIBLE | {"reproducible": None} | question).token_ids) == 12
    assert len(engine.batches) - before < 40
    table.join()
    assert found == quiet


def test_the_same_table_gives_the_same_answers_in_batches_and_leaves_a_chat_its_cache():
    model, engine = rounding()
    rows = ["a", "b b", "c"]
    first = answers(model, rows, reproducible=None)
    assert max(map(len, engine.batches)) > 1
    model.generate(START + "b", max_tokens=2)
    assert answers(model, rows, reproducible=None) == first
    assert model.generate(START + "b", max_tokens=2).usage.cached_tokens > len(START)
    assert len(model._runner.loop.lanes.all) == 2


def test_a_gpu_keeps_its_batches_unless_told():
    model, engine = rounding(repeats_cheaply=False, batch_tokens=128)
    scores(model, ["a", "b", "c"], ["x", "y"])
    assert max(map(len, engine.batches)) > 1
    assert scores(model, ["a", "b"], reproducible=True)[1:] == scores(model, ["b"], reproducible=True)


def test_only_what_was_computed_batch_invariantly_is_served_for_it(empty_home):
    def is_stored(model, **given):
        return model.generate("Hello", temperature=0, max_tokens=3, cache=True, **given).stored

    model, _ = rounding()
    assert [is_stored(model), is_stored(model, reproducible=False)] == [False, True]
    assert [is_stored(model, reproducible=True), is_stored(model, reproducible=True)] == [False, True]
    assert not is_stored(rounding(batch_tokens=8)[0], reproducible=True)


def test_draws_repeat_too_unless_only_the_labels_default_is_at_work():
    model, _ = rounding()
    seeds = [
        model.generate("Hi", max_tokens=1, reproducible=True, **given).settings["seed"] for given in ({}, {"seed": 5})
    ]
    assert seeds == [0, 5]
    found, prompts = {}, [ScoringPrompt([Message.of("user", "Hi")], "")] * 20
    score_choices(model, prompts, ["x", "y"], {"temperature": 1}, found.__setitem__)
    assert {each.sampler.choose(np.zeros(2, "f4")) for each in found.values()} == {0, 1}


@pytest.mark.parametrize("reproducible", [True, None])
def test_closing_the_model_ends_a_table_and_frees_its_cache(reproducible):
    model, _ = rounding()
    caches = []

    def close(_position, _response):
        caches.extend(lane.scheduler.engine for lane in model._runner.loop.lanes.all)
        model.close()

    with pytest.raises(ModelError, match="closed"):
        generate_each(model, list("abcdefg"), REPRODUCIBLE | {"reproducible": reproducible}, close)
    assert len(set(caches)) == 2
    assert all(each.cache is None for each in caches)
