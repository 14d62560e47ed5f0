import zlib

import numpy as np
import pytest

import jupyter_llm
from jupyter_llm import SettingError
from jupyter_llm.common.reporting import BufferedReporter, reporting_to
from jupyter_llm.decoding.speculation.draft_model import DraftModel
from jupyter_llm.engines.decoder import StepCost
from support.scripted import END, SIZE, babble, says, scripted

COST = StepCost(1, 0.3)
TEXT = "The quick brown fox jumps over the lazy dog, and then it sleeps by the old mill until the morning comes."


def repetitive(tokens):
    """Mostly the next letter of a cycle, and it depends on every token so far."""
    logits = np.full(SIZE, -50, np.float32)
    logits[97:102] = np.random.default_rng(zlib.crc32(repr(tokens).encode())).normal(size=5)
    logits[97 + (tokens[-1] + 4) % 5] += 4
    return logits


def drafted(batches):
    """A feed gives one row of logits for its own token, and one for each guess."""
    return sum(feed.outputs - 1 for batch in batches for feed in batch if feed.outputs)


@pytest.mark.parametrize("batch_tokens", [2, 5, 32])
@pytest.mark.parametrize(
    "more",
    [{}, {"stop": "ba"}, {"overflow": "shift"}, {"regex": "([a-e]{3}ea)+"}, {"repeat_penalty": 1.1}, {"logprobs": 1}],
    ids=str,
)
def test_drafts_change_nothing_under_sampling(batch_tokens, more):
    shifts, sampled = "overflow" in more, {"temperature": 1, "max_tokens": 90, "errors": "keep", **more}

    def answers(draft):
        model, engine = scripted(repetitive, step_cost=COST, batch_tokens=batch_tokens, n_ctx=64 if shifts else 200)
        with reporting_to(told := BufferedReporter()):
            responses = [model.generate_many(["abcde"], seed=seed, draft=draft, **sampled)[0] for seed in range(4)]
        assert len(told.notices) == (4 if shifts else 0)
        return [(each.token_ids, each.text, each.finish_reason, each.logprobs) for each in responses], engine

    (found, drafting), (expected, plain) = answers(True), answers(False)
    assert found == expected
    assert drafted(drafting.batches) > drafted(plain.batches) == 0
    # A right guess saves a step, and a wrong one wastes a token. Both must have happened.
    assert len(drafting.batches) < len(plain.batches)
    assert drafting.computed > plain.computed


def test_an_answer_that_repeats_its_prompt_takes_few_steps():
    model, engine = scripted(says(TEXT), step_cost=COST, batch_tokens=500)
    assert model.generate(TEXT.replace("lazy", "lasy")).text == TEXT
    assert drafted(engine.batches) > len(TEXT) * 2 / 3
    assert len(engine.batches) < len(TEXT) / 3


def test_drafts_back_off_when_they_miss():
    def copies_then_babbles(tokens):
        return says(TEXT)(tokens) if len(tokens) < 180 else babble(tokens)

    model, engine = scripted(copies_then_babbles, step_cost=COST, n_ctx=2000)
    response = model.generate(TEXT, max_tokens=1000, logit_bias={END: -np.inf}, seed=0)
    assert (len(response.token_ids), response.text[:40]) == (1000, TEXT[:40])
    assert drafted(engine.batches[:50]) > 30
    assert drafted(engine.batches[-500:]) < 5


def test_rows_that_share_a_step_draft_too_but_a_guess_costs_each_of_them_more():
    model, engine = scripted(says(TEXT), step_cost=COST, batch_tokens=2000)
    assert [each.text for each in model.generate_many([f"{row} {TEXT}" for row in range(2)])] == [TEXT] * 2
    assert drafted(engine.batches) > len(TEXT) > 2 * len(engine.batches)
    assert COST.of(8) < COST.shared_by(2).of(8) < COST.shared_by(16).of(8) < 8


def test_rows_answers_do_not_change_when_they_draft_together():
    def answers(draft):
        model, engine = scripted(repetitive, step_cost=COST, batch_tokens=12, n_ctx=200)
        found = model.generate_many(["abcde" * size for size in range(1, 8)], seed=0, max_tokens=60, draft=draft)
        return [each.token_ids for each in found], drafted(batch for batch in engine.batches if len(batch) > 1)

    (found, guessed), (expected, _) = answers(True), answers(False)
    assert (found, guessed > 0) == (expected, True)


def with_draft_model(large, small, **limits):
    (model, engine), (_, guesser) = (scripted(script, step_cost=COST, **limits) for script in (large, small))
    model._runner.draft_model = DraftModel(guesser, 0.1, SIZE)
    return model, engine, guesser


@pytest.mark.parametrize("more", [{}, {"stop": "ba"}, {"overflow": "shift"}, {"regex": "([a-e]{3}ea)+"}], ids=str)
def test_a_draft_model_changes_nothing_under_sampling(more):
    def answers(draft):
        model, _, guesser = with_draft_model(repetitive, repetitive, n_ctx=64 if "overflow" in more else 200)
        asked = {"temperature": 1, "max_tokens": 90, "errors": "keep", "draft": draft, **more}
        with reporting_to(BufferedReporter()):
            return [model.generate_many(["Hi"], seed=seed, **asked)[0].token_ids for seed in range(4)], guesser.computed

    (found, guessed), (expected, unused) = answers(True), answers(False)
    assert (found, guessed > 0, unused) == (expected, True, 0)


def test_a_draft_model_that_is_right_saves_most_steps():
    model, engine, guesser = with_draft_model(says(TEXT), says(TEXT))
    assert model.generate("Hi").text == TEXT
    assert len(engine.batches) < len(TEXT) / 3
    computed = guesser.computed
    assert (model.generate("Hi", reproducible=True).text, guesser.computed) == (TEXT, computed)
    model.close()
    assert guesser.closed


def test_a_draft_model_that_is_sure_and_wrong_costs_under_three_percent():
    model, engine, guesser = with_draft_model(babble, says("?" * 999), n_ctx=1000, batch_tokens=64)
    model.generate("Hi", max_tokens=400, logit_bias={END: -np.inf}, seed=0)
    assert guesser.batches
    assert 0.1 * len(guesser.batches) + 2 * COST.per_group * drafted(engine.batches) < 0.03 * 400


def test_a_draft_model_reads_a_long_prompt_only_for_a_long_answer():
    for answer, is_read in ((TEXT[:20], False), (TEXT, True)):
        model, _, guesser = with_draft_model(says(answer), says(answer), n_ctx=1000)
        assert (model.generate("7" * 400).text, guesser.computed > 400) == (answer, is_read)


def test_a_real_draft_model(engine, checkpoint):
    with jupyter_llm.load("smollm2-135m", engine=engine, quant="f32", draft_model="smollm2-135m") as model:
        asked = {"prompt": "Write a long story.", "temperature": 0, "max_tokens": 48}
        assert model.generate(**asked).token_ids == model.generate(**asked, draft=False).token_ids
        assert model._runner.draft_model.engine.slot_tokens[0]
        assert "draft_model='smollm2-135m'" in model.last_response.as_code()
    for name, cause in (
        (checkpoint, "another vocabulary"),
        ("minilm", "two chat models"),
        ("smollm2-135m", "too large"),
    ):
        with pytest.raises(SettingError, match=cause):
            jupyter_llm.load("smollm2-135m", engine=engine, draft_model=name)


def test_a_real_model_gives_the_same_text_with_drafts(exact, monkeypatch):
    engine, batches = exact._runner.engine, []
    forward = engine.forward

    def watched(batch):
        batches.append(batch)
        return forward(batch)

    monkeypatch.setattr(engine, "forward", watched)
    asked = f"Repeat this exactly: {TEXT}"
    without = exact.generate(asked, temperature=0, max_tokens=30, draft=False)
    assert "over the lazy dog" in without.text
    assert drafted(batches) == 0
    assert exact.generate(asked, temperature=0, max_tokens=30, draft=True).token_ids == without.token_ids
    assert drafted(batches) > 5
