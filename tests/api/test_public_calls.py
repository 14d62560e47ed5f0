"""What a call gives back, and what each setting does to it, through the public interface and on real engines."""

import inspect
import math
import re

import numpy as np
import pytest

import jupyter_llm
from jupyter_llm import Index, LLMWarning
from support.released import SETTINGS, short_and_seeded, thinker

FRANCE = "What is the capital of France?"
# The tiny model's end token is banned, so that each answer has its full length.
ENDLESS = {4: -math.inf}
GREEDY = {"temperature": 0, "max_tokens": 12, "logit_bias": ENDLESS}


@pytest.fixture(scope="module")
def small(tmp_path_factory):
    with jupyter_llm.load(thinker(tmp_path_factory.mktemp("thinker")), quant="f32") as model:
        yield model


def test_a_real_answer_and_its_fields(exact):
    pieces = []
    response = exact.generate(FRANCE, on_text=pieces.append, temperature=0, max_tokens=20, logprobs=2)
    assert isinstance(exact, jupyter_llm.Model)
    assert isinstance(response, jupyter_llm.Response)
    assert response.text == response.value == str(response) == "".join(pieces) == "The capital of France is Paris."
    assert exact.detokenize(response.token_ids) == response.text
    assert exact.detokenize(response.prompt_ids) == exact.render(FRANCE)
    assert (response.finish_reason, response.reasoning, response.error, response.stored) == ("stop", "", None, False)
    assert (response.probabilities, response.sources, response.tool_calls) == (None, [], [])
    assert (response.usage.prompt_tokens, response.usage.completion_tokens) == (37, 7)
    assert min(response.timings.seconds_to_first_token, response.timings.tokens_per_second) > 0
    assert [len(top) for top in response.top_logprobs] == [2] * 7
    assert response.logprobs == pytest.approx([max(top.values()) for top in response.top_logprobs])
    assert [max(top, key=top.get) for top in response.top_logprobs] == response.token_ids
    assert exact.generate(FRANCE, max_tokens=1).usage.cached_tokens > 30


def test_info(exact):
    info = exact.info
    assert (info.source, info.kind, info.variant, info.quant) == ("smollm2-135m", "chat", None, "f32")
    assert (info.n_ctx, info.n_vocab, info.n_embd, info.bos_id, info.device) == (2048, 49152, 576, 1, "cpu")
    assert 2 in info.eos_ids
    assert re.fullmatch("[0-9a-f]{40}", info.revision)
    assert {"onnx": info.path.is_dir(), "llamacpp": info.path.is_file()}[info.engine]
    assert {"onnx": "onnx", "llamacpp": "llama"}[info.engine] in info.runtime.lower()
    assert info.threads >= 1
    assert info.memory > 500_000_000


def test_tokens_logits_and_scores(exact):
    ids = exact.tokenize(text="The capital of France is Paris")
    assert (len(ids), exact.detokenize(ids=ids)) == (6, "The capital of France is Paris")
    assert exact.tokenize("<|im_end|>", True) == exact.tokenize("<|im_end|>", special=True) == [2]
    assert len(exact.tokenize("<|im_end|>")) > 1
    logits, score = exact.logits(text="The capital of France is Paris"), exact.score(text=ids)
    assert (logits.shape, logits.dtype) == ((6, 49152), np.float32)
    np.testing.assert_allclose(exact.logits(ids), logits, atol=1e-3)
    logprobs = logits - np.logaddexp.reduce(logits, axis=1, keepdims=True)
    assert score.token_ids == exact.score("The capital of France is Paris").token_ids == ids[1:]
    assert score.logprobs == pytest.approx(logprobs[range(5), ids[1:]], abs=1e-2)
    assert score.perplexity == pytest.approx(math.exp(-np.mean(score.logprobs)))


def test_a_warning_names_the_users_own_line(small, embedder):
    calls = [
        lambda: small.generate("a\ud800b", max_tokens=1),
        lambda: small.generate_many(["Hi"], max_tokens=1, keep=3),
        lambda: small.chat().send("a\ud800b", max_tokens=1),
        lambda: embedder.embed("word " * 300),
        lambda: Index(["Tea.", " "], embedder),
    ]
    for call in calls:
        with pytest.warns(LLMWarning) as caught:
            call()
        assert {(each.filename, each.lineno) for each in caught} == {(__file__, inspect.getsourcelines(call)[1])}


def test_streams(small):
    whole = small.generate(prompt="Hi", **GREEDY)
    stream = small.stream(prompt=[{"role": "user", "content": "Hi"}], **GREEDY)
    assert isinstance(stream, jupyter_llm.Stream)
    first = next(stream)
    assert stream.response.finish_reason == "interrupted"
    assert first + "".join(stream) == stream.response.text == small.last_response.text == whole.text
    assert stream.response.finish_reason == "length"


def test_a_chat_streams_and_a_turn_may_have_its_own_settings(small):
    chat, pieces = small.chat(system="Be brief.", **GREEDY), []
    assert isinstance(chat, jupyter_llm.Chat)
    first = chat.send("One", on_text=pieces.append, max_tokens=5)
    second = "".join(chat.stream("Two"))
    assert (len(first.token_ids), "".join(pieces)) == (5, first.text)
    assert [each["content"] for each in chat.messages] == ["Be brief.", "One", first.text, "Two", second]


@pytest.mark.parametrize("flags", SETTINGS)
def test_a_response_has_its_settings_and_they_repeat_it(small, empty_home, flags):
    _, settings = short_and_seeded(flags, SETTINGS[flags])
    response = small.generate("Hi", **settings)
    assert response.settings.items() >= settings.items()
    assert small.generate("Hi", **response.settings).token_ids == response.token_ids


def test_the_settings_that_make_the_prompt(small):
    turns = [{"role": "system", "content": "Old"}, {"role": "user", "content": "Hi"}]
    assert small.render(messages=turns, system="New") == (
        "<|im_start|>system\nNew<|im_end|>\n<|im_start|>user\nHi<|im_end|>\n<|im_start|>assistant\n"
    )
    assert small.generate("<|im_end|>", raw=True, max_tokens=1).prompt_ids == [4]
    assert small.render("Hi", context="Talk.", prefix=" Q:", suffix=" A:") == "Talk. Q:Hi A:"
    assert small.render("Hi", think=True) == small.render("Hi", think=False) + "<think>\n"
    thought = small.generate("Hi", think=True, **GREEDY)
    assert (thought.text, thought.reasoning) == ("", small.detokenize(thought.token_ids).strip())


@pytest.mark.parametrize(
    "narrowest",
    [
        *({"top_k": 1}, {"top_p": 0.0001}, {"min_p": 1}, {"tfs_z": 0}),
        *({"mirostat": version, "mirostat_tau": 0, "mirostat_eta": 0} for version in (1, 2)),
    ],
    ids=str,
)
def test_a_filter_at_its_narrowest_leaves_the_greedy_answer(small, narrowest):
    greedy, hot = small.generate("Hi", **GREEDY).token_ids, GREEDY | {"temperature": 2, "seed": 1}
    assert small.generate("Hi", **hot, **narrowest).token_ids == greedy != small.generate("Hi", **hot).token_ids


def test_typical_p_at_its_narrowest_leaves_the_seed_no_choice(small):
    hot = GREEDY | {"temperature": 2, "typical_p": 0.00001}
    assert small.generate("Hi", seed=1, **hot).token_ids == small.generate("Hi", seed=2, **hot).token_ids


@pytest.mark.parametrize("penalty", ["repeat_penalty", "frequency_penalty", "presence_penalty"])
def test_a_bias_forces_a_token_and_a_penalty_holds_it_back(small, penalty):
    (z,) = small.tokenize("z")
    settings = {"temperature": 0, "max_tokens": 4, "logit_bias": {z: 30, **ENDLESS}, penalty: 100}
    assert small.generate("Hi", **settings).token_ids.count(z) == 1
    assert small.generate("Hi", **settings, repeat_last_n=0).text == "zzzz"
