"""What only an NVIDIA GPU can show. `make check-gpu` runs it, where both engines have their CUDA builds."""

import signal
import threading

import numpy as np
import pandas as pd
import pytest

import jupyter_llm
import jupyter_llm.frames
from jupyter_llm import LLMWarning, ModelError, SettingError
from jupyter_llm.decoding.sampling import log_softmax
from jupyter_llm.engines import hardware
from jupyter_llm.engines.onnx.rows import RowsEngine
from support import tiny
from support.kernel import Kernel
from support.truth import TEXTS, VARIANTS, assert_matches_reference, logprob_errors, lowest_cosine

CAPITAL = "What is the capital of France?"


def test_a_checkpoint_goes_to_the_gpu_unasked(model, minilm):
    assert model.info.device == minilm.info.device == "cuda"


@pytest.mark.parametrize(("quant", "mean_error"), [("f16", 0.03), ("int8", 0.25), ("int4", 1.0)])
def test_answers_stay_close_to_transformers(engine, reference, quant, mean_error):
    with jupyter_llm.load("smollm2-135m", engine=engine, quant=quant, device="cuda") as model:
        together = model.generate_many(
            [case["messages"] for case in reference], temperature=0, max_tokens=12, logprobs=200
        )
    errors = [
        abs(response.top_logprobs[0][int(token)] - logprob)
        for response, case in zip(together, reference, strict=True)
        for token, logprob in case["first_top5"].items()
    ]
    assert np.mean(errors) < mean_error
    assert "Paris" in together[0].text


@pytest.mark.parametrize("variant", VARIANTS)
def test_every_family_matches_transformers(engine, variant, tmp_path):
    folder = tiny.checkpoint(tmp_path, **VARIANTS[variant])
    for quant, bound in (("f16", 0.01), ("int8", 0.06), ("int4", 0.5)):
        with jupyter_llm.load(folder, engine=engine, quant=quant, device="cuda") as model:
            assert np.mean(logprob_errors(model, folder)) < bound


def test_a_sliding_window_is_kept(tmp_path):
    folder, ids = tiny.checkpoint(tmp_path, "mistral", sliding_window=24), list(range(10, 70))
    with jupyter_llm.load(folder, engine="onnx", quant="f16", device="cuda", batch_size=16) as model:
        np.testing.assert_allclose(model.logits(ids), tiny.true_logits(folder, ids), atol=0.05)


@pytest.mark.parametrize("n_ctx", [4096, 4200], ids=["rows", "generators"])
@pytest.mark.parametrize("maker", ["their builder", "our converter"])
def test_longrope_is_right_up_to_its_switch_and_across_it(maker, n_ctx, tmp_path):
    source = folder = tiny.phi3(tmp_path / "phi", short_context=4096, hidden_size=256)
    if maker == "their builder":
        source = tiny.built_by_onnx_runtime(folder, tmp_path / "built", "fp16", "cuda")
    with jupyter_llm.load(source, engine="onnx", quant="f16", device="cuda", n_ctx=n_ctx) as model:
        assert isinstance(model._runner.engine, RowsEngine) == (n_ctx == 4096)
        for words in (n_ctx - 110, n_ctx - 80, 50):
            response = model.generate("\N{SOH}" * words, raw=True, temperature=0, max_tokens=12, logprobs=0)
            ids = response.prompt_ids + response.token_ids
            truth = log_softmax(tiny.true_logits(folder, ids[:-1], last=1))[0]
            assert response.logprobs[-1] == pytest.approx(truth[ids[-1]], abs=0.1)


def test_smollm2_as_their_builder_makes_it_for_a_gpu(reference, tmp_path):
    folder = tiny.built_by_onnx_runtime(jupyter_llm.download("smollm2-135m"), tmp_path / "smol", "int4", "cuda")
    with jupyter_llm.load(folder) as model:
        assert isinstance(model._runner.engine, RowsEngine)
        answers = model.generate_many([case["messages"] for case in reference], temperature=0, max_tokens=12)
    assert "Paris" in answers[0].text


def test_batches_and_drafts_give_the_lone_answers(engine, reference):
    prompts = [case["messages"] for case in reference] * 8
    with jupyter_llm.load("smollm2-135m", engine=engine, quant="f16", device="cuda") as model:
        together = model.generate_many(prompts, temperature=0, max_tokens=24)
        drafted = [model.generate(prompt, temperature=0, max_tokens=24) for prompt in prompts[:6]]
    for response, case in zip(together + drafted, reference * 9, strict=True):
        sure = next((at for at, margin in enumerate(case["margin_over_runner_up"]) if margin < 0.2), 24)
        assert [*response.token_ids, 2][:sure] == case["greedy_ids"][:sure]


def test_tables_and_structured_output(model):
    table = pd.DataFrame({"text": ["I loved it, it was wonderful!", "It was awful, and I hated it."] * 20})
    assert table.llm.sentiment("text", model=model, cache=False).sentiment.tolist() == ["positive", "negative"] * 20
    assert model.generate("Ada is 36.", schema="name, age int", temperature=0).value["age"] == 36


@pytest.mark.filterwarnings("ignore:This model has no tokens")
def test_minilm_matches_the_reference_alone_and_in_a_batch(minilm):
    assert_matches_reference(minilm, 0.9999)
    assert lowest_cosine(minilm.embed(TEXTS), [minilm.embed(text) for text in TEXTS]) > 0.9999


@pytest.mark.filterwarnings("ignore:This model has no tokens")
def test_a_chat_model_embeds_as_on_the_cpu(engine, model):
    with jupyter_llm.load("smollm2-135m", engine=engine, device="cpu") as on_cpu:
        assert lowest_cosine(model.embed(TEXTS), on_cpu.embed(TEXTS)) > 0.98


@pytest.mark.parametrize(
    "options", [{"kv_type": "q8_0"}, {"kv_type": "f32"}, {"gpu_layers": 10}, {"quant": "f32"}], ids=str
)
def test_llamacpp_options(options):
    with jupyter_llm.load("smollm2-135m", engine="llamacpp", device="cuda", **options) as model:
        assert "Paris" in model.generate(CAPITAL, temperature=0).text


def test_a_saved_conversation_goes_on(model, tmp_path):
    chat = model.chat(temperature=0, max_tokens=20)
    chat.send(CAPITAL)
    chat.save(tmp_path / "talk.llm")
    assert "Rome" in model.restore(tmp_path / "talk.llm").send("What is the capital of Italy?").text


def test_an_interrupt_leaves_the_model_right(model):
    threading.Timer(0.3, signal.raise_signal, [signal.SIGINT]).start()
    with pytest.raises(KeyboardInterrupt):
        model.generate_many(["Tell a story."] * 64, logit_bias={2: -np.inf}, max_tokens=2000)
    assert "Paris" in model.generate(CAPITAL, temperature=0).text


def test_another_thread_can_use_the_model(model):
    found = []
    thread = threading.Thread(target=lambda: found.append(model.generate(CAPITAL, temperature=0).text))
    thread.start()
    thread.join()
    assert "Paris" in found[0]


def test_closing_gives_the_memory_back(engine):
    free = []
    for _ in range(4):
        with jupyter_llm.load("smollm2-135m", engine=engine, device="cuda") as model:
            model.generate(CAPITAL, max_tokens=3)
            in_use = hardware.free_cuda_memory()
        free.append(hardware.free_cuda_memory())
    assert free[-1] - in_use > 150e6
    assert free[0] - free[-1] < 20e6


def test_a_full_gpu_gives_an_error_or_the_cpu(engine):
    import torch

    torch.zeros(1, device="cuda")
    filler = torch.empty(hardware.free_cuda_memory() - 120_000_000, dtype=torch.uint8, device="cuda")
    try:
        with pytest.raises(ModelError, match="free on the GPU"):
            jupyter_llm.load("smollm2-135m", engine=engine, device="cuda")
        with pytest.warns(LLMWarning, match="Using the CPU"):
            model = jupyter_llm.load("smollm2-135m", engine=engine)
        with model:
            assert "Paris" in model.generate(CAPITAL, temperature=0).text
    finally:
        del filler
        torch.cuda.empty_cache()


def test_what_cuda_cannot_run_stays_on_the_cpu(checkpoint, tmp_path):
    with pytest.raises(SettingError, match="f32 does not run on cuda"):
        jupyter_llm.load(checkpoint, engine="onnx", quant="f32", device="cuda")
    with pytest.warns(LLMWarning, match="32-bit attention"):
        model = jupyter_llm.load(jupyter_llm.convert(checkpoint, tmp_path / "built"))
    assert model.info.device == "cpu"


def test_a_cell_streams_and_no_native_line_shows(engine):
    with Kernel() as kernel:
        loaded = kernel.ok(f"%load_ext jupyter_llm\n%llm_load smollm2-135m --engine {engine}")
        answer = kernel.ok(f"%%llm --temperature 0\n{CAPITAL}")
    assert "cuda" in loaded.text
    assert "Paris" in answer.text
    assert loaded.notices == answer.notices == loaded.stderr == answer.stderr == ""
