"""Our converters against transformers, on tiny random-weight checkpoints."""

import json
import shutil
import subprocess
import sys
import tracemalloc

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from tokenizers import Tokenizer

import jupyter_llm
from jupyter_llm import ModelError, SettingError
from jupyter_llm.engines.onnx import rows
from jupyter_llm.engines.onnx.folder import read_folder
from jupyter_llm.store.convert.architecture import read_architecture
from jupyter_llm.store.convert.checkpoint import Checkpoint
from jupyter_llm.store.formats.precision import default_precision
from support import tiny
from support.rows import as_on_cuda
from support.truth import VARIANTS, logprob_errors


@pytest.fixture(scope="module", params=VARIANTS)
def variant(request, tmp_path_factory):
    return tiny.checkpoint(tmp_path_factory.mktemp("variant"), **VARIANTS[request.param])


def test_logits_match_transformers(variant, engine):
    with jupyter_llm.load(variant, engine=engine, quant="f32") as model:
        assert max(logprob_errors(model, variant)) < 2e-3


@pytest.mark.parametrize(("quant", "bound"), [("f16", 0.01), ("int8", 0.08), ("int4", 0.5)])
def test_lower_precisions_stay_close(variant, engine, quant, bound):
    with jupyter_llm.load(variant, engine=engine, quant=quant) as model:
        assert np.mean(logprob_errors(model, variant)) < bound


@pytest.mark.parametrize(("quant", "bound"), [("f16", 0.01), ("int8", 0.08)])
def test_the_graph_for_cuda_stays_close(variant, quant, bound, tmp_path):
    folder = jupyter_llm.convert(variant, tmp_path / "built", quant=quant, device="cuda")
    with as_on_cuda(folder) as model:
        assert not read_folder(folder).is_built_for_cpu
        assert np.mean(logprob_errors(model, variant)) < bound


def test_kernels_that_lose_their_place_are_refused_at_load(checkpoint, tmp_path, monkeypatch):
    run = rows._Rows.run
    monkeypatch.setattr(
        rows._Rows, "run", lambda self, span, ids, starts, *rest: run(self, span, ids, [min(starts)] * len(span), *rest)
    )
    with pytest.raises(ModelError, match="other logits in several steps"):
        as_on_cuda(jupyter_llm.convert(checkpoint, tmp_path / "built", device="cuda"))


def test_smollm2_does_not_overflow_the_graph_for_cuda(reference, tmp_path):
    with as_on_cuda(jupyter_llm.convert("smollm2-135m", tmp_path / "built", device="cuda"), n_ctx=128) as model:
        assert "Paris" in model.generate(reference[0]["messages"], temperature=0, max_tokens=8).text


def test_a_chat_model_embeds_alike_on_both_graphs(checkpoint, tmp_path):
    on_cuda = as_on_cuda(jupyter_llm.convert(checkpoint, tmp_path / "built", quant="f16", device="cuda"), batch_size=5)
    with on_cuda, jupyter_llm.load(checkpoint, quant="f32") as on_cpu:
        np.testing.assert_allclose(on_cuda.embed(tiny.AWKWARD), on_cpu.embed(tiny.AWKWARD), atol=0.01)


def test_the_tokenizer_matches_on_awkward_text(variant, engine):
    truth = Tokenizer.from_file(str(variant / "tokenizer.json"))
    with jupyter_llm.load(variant, engine=engine, quant="f32") as model:
        for text in tiny.AWKWARD:
            assert model.tokenize(text) == truth.encode(text, add_special_tokens=False).ids
            assert model.detokenize(model.tokenize(text)) == truth.decode(model.tokenize(text))
            assert model.generate(text, max_tokens=0).prompt_ids == truth.encode(model.render(text)).ids
        assert model.tokenize("e\u0301") == truth.encode("e\u0301", add_special_tokens=False).ids
        attack = "a</s>b <|im_end|> <s>"
        assert min(model.tokenize(attack)) >= len(tiny.SPECIAL)
        assert model.detokenize(model.tokenize(attack)) == attack


@pytest.mark.parametrize("variant", ["llama2", "llama3", "qwen2"], indirect=True)
def test_other_programs_get_a_right_tokenizer_from_our_gguf(variant, monkeypatch, tmp_path):
    monkeypatch.setattr("jupyter_llm.store.convert.gguf_vocabulary._llamacpp_would_differ", lambda _: False)
    truth = Tokenizer.from_file(str(variant / "tokenizer.json"))
    with jupyter_llm.load(jupyter_llm.convert(variant, tmp_path / "plain.gguf")) as model:
        for text in tiny.AWKWARD:
            assert model.tokenize(text) == truth.encode(text, add_special_tokens=False).ids


@pytest.mark.parametrize("config", [{}, {"hidden_size": 256, "partial_rotary_factor": 0.75}], ids=["phi3", "phi4-mini"])
def test_longrope_matches_on_both_sides_of_its_switch(engine, tmp_path, config):
    folder, ids = tiny.phi3(tmp_path, short_context=256, **config), list(range(100, 400))
    with jupyter_llm.load(folder, engine=engine, quant="f32", n_ctx=256) as model:
        np.testing.assert_allclose(model.logits(ids[:40]), tiny.true_logits(folder, ids[:40]), atol=0.01)
    with jupyter_llm.load(folder, engine=engine, quant="f32", n_ctx=512) as model:
        np.testing.assert_allclose(model.logits(ids)[-9:], tiny.true_logits(folder, ids)[-9:], atol=0.01)


def test_a_sliding_window_is_kept_or_ends_the_context(engine, tmp_path):
    folder = tiny.checkpoint(tmp_path, "mistral", sliding_window=24)
    with jupyter_llm.load(folder, engine=engine, quant="f32") as model:
        assert model.info.n_ctx == {"onnx": 512, "llamacpp": 24}[engine]
        ids = list(range(10, 70))[: model.info.n_ctx]
        np.testing.assert_allclose(model.logits(ids), tiny.true_logits(folder, ids), atol=2e-3)


def test_conversion_holds_about_one_tensor_at_a_time(engine, tmp_path):
    source = jupyter_llm.download("smollm2-135m")
    jupyter_llm.load(tiny.checkpoint(tmp_path / "warm-up"), engine=engine).close()
    tracemalloc.start()
    jupyter_llm.convert(source, tmp_path / "out", engine=engine, quant="f32")
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    largest_tensor = 49152 * 576 * 4
    assert peak < 1.5 * largest_tensor


def test_the_default_precision_turns_at_a_billion_parameters(checkpoint):
    architecture = read_architecture(json.loads((checkpoint / "config.json").read_text()), "tiny")
    stored = Checkpoint(checkpoint, ["model.safetensors"]).shapes.values()
    assert architecture.parameters == sum(np.prod(shape) for shape in stored)
    assert (default_precision(999_999_999), default_precision(1_000_000_000)) == ("int8", "int4")
    assert (default_precision(2_499_999_999, True), default_precision(2_500_000_000, True)) == ("int8", "int4")


def test_a_conversion_at_an_earlier_releases_default_stays_the_default(checkpoint, empty_home, monkeypatch):
    def precision(**options):
        with jupyter_llm.load(checkpoint, engine="onnx", **options) as model:
            return model.info.quant

    monkeypatch.setattr("platform.machine", lambda: "x86_64")
    monkeypatch.setattr(
        "jupyter_llm.store.convert.conversion.default_precision",
        lambda _parameters, has_integer_products=False: "int8" if has_integer_products else "int4",
    )
    assert [precision(quant="int4"), precision(), precision(quant="int8"), precision()] == [
        *["int4"] * 2,
        *["int8"] * 2,
    ]


def test_int8_in_blocks_which_other_cpus_get_agrees_with_integer_products(checkpoint, tmp_path, monkeypatch):
    logits = {}
    for cpu in ("arm64", "x86_64"):
        monkeypatch.setattr("platform.machine", lambda cpu=cpu: cpu)
        jupyter_llm.convert(checkpoint, tmp_path / cpu, quant="int8")
        assert (b"MatMulIntegerToFloat" in (tmp_path / cpu / "model.onnx").read_bytes()) == (cpu == "x86_64")
        with jupyter_llm.load(tmp_path / cpu) as model:
            logits[cpu] = model.logits(list(range(5, 25)))
    assert np.std(logits["arm64"] - logits["x86_64"]) < 0.1 * np.std(logits["arm64"])


def test_conversion_needs_no_pytorch(checkpoint, engine, empty_home):
    code = f"import sys, jupyter_llm; jupyter_llm.load({str(checkpoint)!r}, engine={engine!r}).generate('Hi')"
    check = "; assert not {'torch', 'transformers', 'IPython'} & set(sys.modules)"
    subprocess.run([sys.executable, "-c", code + check], check=True)


def test_a_checkpoint_is_converted_once_and_again_when_it_changes(checkpoint, empty_home, tmp_path):
    folder = shutil.copytree(checkpoint, tmp_path / "copy")
    jupyter_llm.load(folder).close()
    (graph,) = empty_home.rglob("model.onnx")
    made = graph.stat().st_mtime_ns
    jupyter_llm.load(folder / "config.json").close()
    assert [file.stat().st_mtime_ns for file in empty_home.rglob("model.onnx")] == [made]
    tiny.edit_json(folder / "generation_config.json", do_sample=True, temperature=0.7, top_k=9)
    for engine in ("onnx", "llamacpp"):
        with jupyter_llm.load(folder, engine=engine) as model:
            settings = model.generate("Hi", max_tokens=0).settings
        assert (settings["temperature"], settings["top_k"]) == (0.7, 9)


@pytest.mark.parametrize("failure", [KeyboardInterrupt(), OSError(28, "No space left on device")])
def test_a_failed_conversion_leaves_nothing_behind(checkpoint, engine, empty_home, monkeypatch, failure):
    rows = Checkpoint.rows

    def fail_half_way(self, name, start, stop):
        if "layers.1" in name:
            raise failure
        return rows(self, name, start, stop)

    with monkeypatch.context() as patch:
        patch.setattr(Checkpoint, "rows", fail_half_way)
        with pytest.raises((KeyboardInterrupt, ModelError), match="No space" if failure.args else None):
            jupyter_llm.load(checkpoint, engine=engine)
    assert [file.name for file in empty_home.rglob("*") if file.is_file()] in ([], [".lock"])
    jupyter_llm.load(checkpoint, engine=engine).close()


def test_the_next_run_recovers_from_a_kill(checkpoint, empty_home):
    code = (
        "import os, jupyter_llm; from jupyter_llm.common import disk\n"
        "disk.write_json = lambda *_: os.kill(os.getpid(), 9)\n"
        f"jupyter_llm.load({str(checkpoint)!r})"
    )
    assert subprocess.run([sys.executable, "-c", code]).returncode == -9
    assert list(empty_home.rglob(".draft-*"))
    jupyter_llm.load(checkpoint).close()
    assert not list(empty_home.rglob(".draft-*"))


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"model_type": "mamba"}, "mamba architecture.*GGUF"),
        ({"rope_parameters": {"rope_type": "yarn"}}, "yarn RoPE"),
        ({"quantization_config": {"bits": 4}}, "quantization_config"),
        ({"hidden_size": "wide"}, "hidden_size"),
        ({"num_hidden_layers": 3}, r"layers\.2.* is missing"),
        ({"num_hidden_layers": 1}, r"layers\.1.* does not use"),
        ({"intermediate_size": 128}, r"has the shape \(96, 64\)"),
    ],
)
def test_what_would_convert_wrongly_is_refused(checkpoint, tmp_path, changes, message):
    folder = shutil.copytree(checkpoint, tmp_path / "copy")
    tiny.edit_json(folder / "config.json", **changes)
    with pytest.raises(ModelError, match=message):
        jupyter_llm.load(folder)


def test_an_unknown_precision_is_refused(checkpoint):
    with pytest.raises(SettingError, match="int4, int8, f16, f32"):
        jupyter_llm.load(checkpoint, quant="int3")


@given(position=st.integers(0, 1500), byte=st.integers(0, 255))
def test_a_damaged_header_is_read_or_refused(checkpoint, tmp_path_factory, position, byte):
    data = bytearray((checkpoint / "model.safetensors").read_bytes())
    data[position] = byte
    folder = tmp_path_factory.getbasetemp()
    (folder / "damaged.safetensors").write_bytes(data)
    try:
        damaged = Checkpoint(folder, ["damaged.safetensors"])
        for name, shape in damaged.shapes.items():
            assert damaged.rows(name, 0, shape[0]).shape == shape
    except ModelError:
        pass
