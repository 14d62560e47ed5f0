"""What becomes of a request: which are stored and under what key, and how many are held at once."""

import numpy as np
import pytest

from jupyter_llm import AnswerError, ModelError
from jupyter_llm.api.batch import generate_each, score_choices
from jupyter_llm.decoding.scheduler import Priority
from jupyter_llm.prompts.messages import Message
from jupyter_llm.runtime import answer_cache
from jupyter_llm.runtime.scoring import ScoringPrompt
from support.scripted import END, says, scripted
from support.tiny import CHATML

pytestmark = pytest.mark.usefixtures("empty_home")
STORED = {"temperature": 0, "cache": True}


def test_an_answer_that_failed_is_not_stored():
    model, _ = scripted(says("<think>Hm"), template="{{ '<think>' if false }}" + CHATML)
    with pytest.raises(AnswerError, match="still thinking"):
        model.generate("Hi", regex="[0-9]", think=True, **STORED)
    assert answer_cache.count() == 0


def test_an_answer_that_was_left_is_not_stored():
    model, _ = scripted(says("Yes"))
    stream = model.stream("Hi", **STORED)
    next(stream)
    stream.close()
    assert answer_cache.count() == 0


def test_a_stored_answer_comes_back_whole():
    first, second = (scripted(says("<think>Hm</think>Yes"))[0].generate("Hi", logprobs=2, **STORED) for _ in range(2))
    assert (first.stored, second.stored, second.reasoning, second.text) == (False, True, "Hm", "Yes")
    for name in ("token_ids", "logprobs", "top_logprobs", "finish_reason", "settings"):
        assert getattr(second, name) == getattr(first, name), name


def test_scores_are_stored_for_their_own_endings():
    def scores(endings, cache):
        found = {}
        prompt = ScoringPrompt([Message.of("user", "Hi")], "It is ")
        score_choices(scripted()[0], [prompt], endings, {**STORED, "cache": cache}, found.__setitem__)
        return found[0].logprobs.tolist()

    assert scores(["a", "b"], cache=True) != scores(["c", "d"], cache=True) == scores(["c", "d"], cache=False)


def test_a_tables_prompts_are_taken_only_as_the_batches_have_room():
    model, _ = scripted(says("ok"), rows=4)
    answered, held = {}, []

    def prompts():
        for number in range(30):
            held.append(number - len(answered))
            yield str(number)

    generate_each(model, prompts(), {}, answered.__setitem__)
    assert (len(answered), max(held)) == (30, 4)


def test_a_step_that_fails_ends_only_the_rows_in_it():
    model, engine = scripted(rows=2, batch_tokens=200)

    def fail():
        raise ModelError("The engine failed.")

    requests = [model.stream(letter, max_tokens=3, logit_bias={END: -np.inf})._request for letter in "abc"]
    for request in requests:
        model._runner.loop.start(request.sequence, Priority.INTERACTIVE)
    engine.before_forward = fail
    with pytest.raises(ModelError, match="engine failed"):
        requests[0].wait()
    engine.before_forward = lambda: None
    assert len(requests[2].wait().response.text) == 3
