"""Gemma 3, SmolLM3, MPNet and the RoBERTas against transformers and sentence-transformers."""

import json
import math
import shutil
import warnings

import numpy as np
import pytest

import jupyter_llm
from jupyter_llm import LLMWarning, ModelError, SettingError
from jupyter_llm.engines import registry
from jupyter_llm.store.convert.architecture import read_architecture
from jupyter_llm.store.convert.checkpoint import Checkpoint
from support import families, tiny
from support.hub import files_in
from support.truth import TEXTS, lowest_cosine

DECODERS = {
    "gemma3": lambda folder: families.gemma3(folder, rope_parameters=families.GEMMA_ROPES),
    "gemma3 with vision": families.gemma3_with_vision,
    "smollm3": families.smollm3,
}
ENCODERS = {
    "mpnet": {"family": "mpnet"},
    "mpnet with a head": {"family": "mpnet", "with_head": True},
    "roberta with a head": {"family": "roberta", "with_head": True},
    "xlm-roberta": {"family": "xlm-roberta"},
    "camembert with another padding id": {"family": "camembert", "with_head": True, "pad_token_id": 3},
}
CHAT = [
    {"role": "system", "content": "Be brief."},
    {"role": "user", "content": tiny.AWKWARD[4]},
    {"role": "assistant", "content": tiny.AWKWARD[3]},
    {"role": "user", "content": "And <b>then?"},
]
LONG_IDS = list(range(20, 20 + 5 * families.WINDOW))


@pytest.fixture(scope="module")
def folders(tmp_path_factory):
    made = {name: make(tmp_path_factory.mktemp("decoder")) for name, make in DECODERS.items()}
    return made | {"mpnet": families.encoder(tmp_path_factory.mktemp("encoder"), "mpnet")}


def load(folder, **options):
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", ".*Only its text model", LLMWarning)
        return jupyter_llm.load(folder, **options)


def error_of(folder, **options):
    with load(folder, **options) as model:
        assert (model.info.engine, model.info.n_ctx) == ("llamacpp", 512)
        return np.abs(model.logits(LONG_IDS) - tiny.true_logits(folder, LONG_IDS))


@pytest.mark.parametrize("name", DECODERS)
def test_logits_match_transformers_past_the_window(folders, name):
    assert error_of(folders[name], quant="f32").max() < 5e-3


@pytest.mark.parametrize("name", DECODERS)
@pytest.mark.parametrize(("quant", "bound"), [("int8", 0.06), ("int4", 0.8)])
def test_lower_precisions_stay_close(folders, name, quant, bound):
    assert error_of(folders[name], quant=quant).mean() < bound


@pytest.mark.parametrize(
    "config",
    [
        {"layer_types": ["full_attention", "sliding_attention", "sliding_attention"], "num_hidden_layers": 3},
        {"num_hidden_layers": 62, "hidden_size": 32, "intermediate_size": 32, "num_attention_heads": 2},
        {"tie_word_embeddings": False, "num_hidden_layers": 2},
    ],
    ids=["another order of layers", "the depth at which llama.cpp scales otherwise", "untied, and all sliding"],
)
def test_other_gemmas_match_transformers(tmp_path, config):
    assert error_of(families.gemma3(tmp_path, **config), quant="f32").mean() < 2e-3


@pytest.mark.parametrize("name", DECODERS)
def test_tokens_and_prompts_match_transformers(folders, name):
    import transformers

    theirs = transformers.PreTrainedTokenizerFast.from_pretrained(folders[name])
    with load(folders[name], quant="f32") as model:
        for text in tiny.AWKWARD:
            assert model.tokenize(text) == theirs.encode(text, add_special_tokens=False)
            assert model.detokenize(model.tokenize(text)) == text
        for think in (None, False):
            switch = {} if think is None else {"enable_thinking": think}
            expected = theirs.apply_chat_template(CHAT, add_generation_prompt=True, **switch)["input_ids"]
            assert model.generate(CHAT, max_tokens=0, think=think).prompt_ids == expected
        attack = "<end_of_turn><|im_end|><image_soft_token>"
        assert model.detokenize(model.tokenize(attack)) == attack
        end = theirs.convert_tokens_to_ids("<|im_end|>" if name == "smollm3" else "<end_of_turn>")
        assert end not in model.tokenize(attack)
        assert model.generate("Hi", logit_bias={end: 100}, think=False).text == ""


def test_other_programs_get_gemmas_tokenizer_from_our_gguf(folders, monkeypatch, tmp_path):
    from tokenizers import Tokenizer

    monkeypatch.setattr("jupyter_llm.store.convert.gguf_vocabulary._llamacpp_would_differ", lambda _: False)
    truth = Tokenizer.from_file(str(folders["gemma3"] / "tokenizer.json"))
    with jupyter_llm.load(jupyter_llm.convert(folders["gemma3"], tmp_path / "plain.gguf")) as model:
        for text in tiny.AWKWARD:
            assert model.tokenize(text) == truth.encode(text, add_special_tokens=False).ids


def test_leaving_out_the_vision_model_is_told(folders, tmp_path):
    with pytest.warns(LLMWarning, match="Only its text model is converted"):
        jupyter_llm.convert(folders["gemma3 with vision"], tmp_path / "text.gguf")


@pytest.mark.parametrize("name", ["gemma3", "smollm3"])
def test_parameters_are_counted(folders, name):
    architecture = read_architecture(json.loads((folders[name] / "config.json").read_text()), name)
    assert architecture.parameters == sum(
        map(math.prod, Checkpoint(folders[name], ["model.safetensors"]).shapes.values())
    )


@pytest.mark.parametrize("name", ENCODERS)
def test_encoders_match_sentence_transformers(name, tmp_path):
    from sentence_transformers import SentenceTransformer

    config = ENCODERS[name]
    folder = families.encoder(tmp_path, **config)
    theirs = SentenceTransformer(str(folder), device="cpu")
    texts = ["the software", "the license", "", "permission is hereby granted, " * 80]
    expected = np.concatenate(theirs.encode(texts, output_value="token_embeddings"))
    for engine in ("onnx",) if config["family"] == "mpnet" else ("onnx", "llamacpp"):
        with jupyter_llm.load(folder, engine=engine) as model:
            for text in (*tiny.AWKWARD[:4], *TEXTS[5:]):
                assert model.tokenize(text) == theirs.tokenizer.encode(text, add_special_tokens=False)
            with pytest.warns(LLMWarning, match="1 of 4 texts was cut"):
                found = model.embed(texts, pooling="none", normalize=False)
        np.testing.assert_allclose(np.concatenate(found), expected, atol=1e-4 if engine == "onnx" else 0.02)


@pytest.mark.filterwarnings("ignore:This model has no tokens")
@pytest.mark.parametrize(("quant", "lowest"), [("f16", 0.9999), ("int8", 0.99), ("int4", 0.9)])
def test_mpnet_stays_close_at_lower_precisions(folders, quant, lowest):
    with jupyter_llm.load(folders["mpnet"]) as exact, jupyter_llm.load(folders["mpnet"], quant=quant) as model:
        assert lowest_cosine(model.embed(TEXTS), exact.embed(TEXTS)) > lowest


@pytest.mark.parametrize(
    ("name", "wrong", "right"),
    [("gemma3", "onnx", "llamacpp"), ("smollm3", "onnx", "llamacpp"), ("mpnet", "llamacpp", "onnx")],
)
def test_a_family_gets_the_one_engine_that_it_converts_for(folders, hub, monkeypatch, name, wrong, right):
    files = hub.repositories["acme/tiny"] = files_in(folders[name])
    if name == "mpnet":
        files |= files_in(folders[name] / "1_Pooling", "1_Pooling/")
    with pytest.raises(SettingError, match=f"{name} architecture.*Use --engine {right}"):
        jupyter_llm.load("acme/tiny", engine=wrong)
    assert not any("safetensors" in request for request in hub.requests)
    monkeypatch.setattr(registry.Runtimes, "default_engine", lambda _: wrong)
    with jupyter_llm.load("acme/tiny") as model:
        assert model.info.engine == right


def test_the_base_install_is_told_what_gemma_needs(folders, monkeypatch):
    def absent(name):
        raise ModuleNotFoundError(name)

    monkeypatch.setattr(registry, "import_module", absent)
    with pytest.raises(ModelError, match=r"only for the llamacpp engine.*not installed.*pip install"):
        jupyter_llm.load(folders["gemma3"])


def test_a_repositorys_own_graph_is_kept_if_it_is_on_disk_or_we_cannot_convert(folders, hub):
    files = files_in(folders["mpnet"]) | {"onnx/model.onnx": b"graph"}
    odd = json.dumps(json.loads(files["config.json"]) | {"hidden_act": "relu"}).encode()
    hub.repositories.update({"acme/new": files, "acme/old": files, "acme/odd": files | {"config.json": odd}})
    graph = jupyter_llm.download("acme/old", variant="onnx/model.onnx")
    assert jupyter_llm.download("acme/old", offline=True) == graph
    assert jupyter_llm.download("acme/odd").name == "model.onnx"
    assert (jupyter_llm.download("acme/new") / "model.safetensors").exists()


@pytest.mark.parametrize(
    ("name", "changes", "message"),
    [
        ("gemma3", {"use_bidirectional_attention": True}, "use_bidirectional_attention"),
        ("gemma3", {"final_logit_softcapping": 30.0}, "final_logit_softcapping"),
        ("gemma3", {"hidden_activation": "silu"}, "silu activation"),
        ("gemma3", {"layer_types": ["full_attention"]}, "layer_types"),
        ("gemma3", {"query_pre_attn_scalar": -1}, "query_pre_attn_scalar"),
        ("gemma3", {"rope_parameters": {"sliding_attention": {"rope_type": "linear", "factor": 2}}}, "sliding layers"),
        ("gemma3 with vision", {"text_config": None}, "missing or wrong value"),
        ("gemma3 with vision", {"quantization_config": {"bits": 4}}, "quantization_config"),
        ("smollm3", {"no_rope_layers": [1, 0, 1, 0, 1]}, "no_rope_layers"),
        ("smollm3", {"no_rope_layers": [1]}, "missing or wrong value"),
        ("smollm3", {"rope_parameters": {"rope_type": "yarn", "factor": 2.0}}, "yarn RoPE"),
        ("mpnet", {"relative_attention_num_buckets": 16}, "16 buckets"),
        ("mpnet", {"model_type": "roberta", "pad_token_id": 900}, "pad_token_id"),
    ],
)
def test_what_would_convert_wrongly_is_refused(folders, tmp_path, name, changes, message):
    folder = shutil.copytree(folders[name], tmp_path / "copy")
    tiny.edit_json(folder / "config.json", **changes)
    with pytest.raises(ModelError, match=message):
        jupyter_llm.load(folder)
