"""Tiny random-weight checkpoints, made and judged by transformers."""

import json
import runpy
import warnings
from functools import cache
from pathlib import Path
from unittest import mock

import gguf
import numpy as np
from tokenizers import AddedToken, Regex, Tokenizer, decoders, models, normalizers, pre_tokenizers, processors, trainers

CHATML = (
    "{% for m in messages %}<|im_start|>{{ m.role }}\n{{ m.content }}<|im_end|>\n{% endfor %}"
    "{% if add_generation_prompt %}<|im_start|>assistant\n{% endif %}"
)
SPECIAL = ["<unk>", "<s>", "</s>", "<|im_start|>", "<|im_end|>"]
PHI3_SPECIAL = [
    *("<|endoftext|>", "<|assistant|>", "<|placeholder1|>", "<|placeholder2|>", "<|placeholder3|>"),
    *("<|placeholder4|>", "<|system|>", "<|end|>", "<|placeholder5|>", "<|placeholder6|>", "<|user|>"),
]
# The first release's template has no place for a system message; the later one has.
PHI3_TEMPLATES = {
    "april": "{{ bos_token }}{% for m in messages %}{% if m.role == 'user' %}"
    "{{ '<|user|>\n' + m.content + '<|end|>\n<|assistant|>\n' }}"
    "{% elif m.role == 'assistant' %}{{ m.content + '<|end|>\n' }}{% endif %}{% endfor %}",
    "june": "{% for m in messages %}{{ '<|' + m.role + '|>\n' + m.content + '<|end|>\n' }}{% endfor %}"
    "{% if add_generation_prompt %}{{ '<|assistant|>\n' }}{% endif %}",
}
AWKWARD = [
    "Hello, world!",
    "  two  spaces,\ta tab and\n\n\nblank lines \n",
    "It's 12345.678, they'll say: DON'T",
    "señor Müller 鬱蒼とした森 🦩",
    "def f(x):\r\n    return {'a': x ** 2}  # note",
    "a\0b \ufeffc",
]
_WORDS = r"(?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{L}\p{N}]?\p{L}+|\p{N}DIGITS| ?[^\s\p{L}\p{N}]+[\r\n]*"
_SPLITS = {"llama3": _WORDS.replace("DIGITS", "{1,3}"), "qwen": _WORDS.replace("DIGITS", "")}
_CORPUS = [Path(__file__).parents[2].joinpath("LICENSE").read_text().lower(), *AWKWARD[:3] * 5]


@cache
def _tokenizer_json(kind):
    tokenizer = Tokenizer(models.BPE())
    if kind in ("sentencepiece", "mistral", "phi3"):
        tokenizer.pre_tokenizer = pre_tokenizers.Metaspace()
        words = [word for line in _CORPUS for word in line.split()]
        tokenizer.train_from_iterator(words, trainers.BpeTrainer(vocab_size=230, show_progress=False))
        learnt = json.loads(tokenizer.to_str())["model"]
        special = SPECIAL[:3] if kind == "phi3" else SPECIAL
        texts = [*special, *(f"<0x{byte:02X}>" for byte in range(256)), *learnt["vocab"]]
        texts += [f"unused{id_}" for id_ in range(len(texts), 32000 if kind == "phi3" else 0)]
        vocabulary, merges = {text: id_ for id_, text in enumerate(texts)}, list(map(tuple, learnt["merges"]))
        tokenizer = Tokenizer(models.BPE(vocabulary, merges, unk_token="<unk>", byte_fallback=True))
        tokenizer.normalizer = normalizers.Sequence([normalizers.Prepend("▁"), normalizers.Replace(" ", "▁")])
        steps = [decoders.Replace("▁", " "), decoders.ByteFallback(), decoders.Fuse(), decoders.Strip(" ", 1, 0)]
        tokenizer.decoder = decoders.Sequence(steps)
        tokenizer.add_special_tokens([AddedToken(text, normalized=False) for text in special])
    else:
        as_bytes = pre_tokenizers.ByteLevel(add_prefix_space=False, use_regex=kind == "gpt2")
        pattern = _SPLITS.get(kind, "") + r"|\s*[\r\n]+|\s+(?!\S)|\s+"
        split = [] if kind == "gpt2" else [pre_tokenizers.Split(Regex(pattern), "isolated")]
        tokenizer.pre_tokenizer, tokenizer.decoder = pre_tokenizers.Sequence([*split, as_bytes]), decoders.ByteLevel()
        alphabet = pre_tokenizers.ByteLevel.alphabet()
        trainer = trainers.BpeTrainer(
            vocab_size=490, special_tokens=SPECIAL, initial_alphabet=alphabet, show_progress=False
        )
        tokenizer.train_from_iterator(_CORPUS, trainer)
    if kind == "qwen":
        tokenizer.normalizer = normalizers.NFC()
    if kind == "mistral":
        tokenizer.normalizer = None
        tokenizer.pre_tokenizer = pre_tokenizers.Metaspace(prepend_scheme="first", split=False)
    if kind == "phi3":
        tokenizer.add_special_tokens(
            [AddedToken(text, normalized=False, rstrip="text" not in text) for text in PHI3_SPECIAL]
        )
    if kind in ("sentencepiece", "mistral", "llama3"):
        tokenizer.post_processor = processors.TemplateProcessing("<s> $A", special_tokens=[("<s>", 1)])
    return tokenizer.to_str()


def checkpoint(folder, family="llama", tokenizer="gpt2", template=CHATML, dtype="bfloat16", shard="1GB", **config):
    import torch
    import transformers

    sizes = {
        "vocab_size": 512,
        "hidden_size": 64,
        "intermediate_size": 96,
        "num_hidden_layers": 2,
        "num_attention_heads": 4,
        "num_key_value_heads": 2,
        "max_position_embeddings": 512,
        "bos_token_id": 1,
        "eos_token_id": 4,
        "pad_token_id": 4,
    }
    torch.manual_seed(0)
    model = transformers.AutoModelForCausalLM.from_config(transformers.AutoConfig.for_model(family, **sizes | config))
    # The usual start has tiny weights, unit gains and no biases, which would hide a converter's mistakes.
    for name, parameter in model.named_parameters():
        parameter.data.normal_(1 if "norm" in name else 0, 0.15)
    model.to(getattr(torch, dtype)).save_pretrained(folder, max_shard_size=shard)
    (folder / "tokenizer.json").write_text(_tokenizer_json(tokenizer), encoding="utf-8")
    names = {"bos_token": "<s>", "eos_token": "<|im_end|>", "unk_token": "<unk>", "chat_template": template}
    names |= {"eos_token": "<|endoftext|>"} if tokenizer == "phi3" else {}
    (folder / "tokenizer_config.json").write_text(json.dumps({**names, "tokenizer_class": "PreTrainedTokenizerFast"}))
    return folder


def phi3(folder, template="june", short_context=None, **config):
    """With Phi-3's own end tokens, and with LongRoPE past `short_context` if that is given."""
    config |= {"vocab_size": 32064, "eos_token_id": [32000, 32001, 32007], "pad_token_id": 32000}
    config["max_position_embeddings"] = config["original_max_position_embeddings"] = 4096
    if short_context:
        pairs = int(config.get("hidden_size", 64) * config.get("partial_rotary_factor", 1)) // 8
        factors = {"short_factor": [1 + n / 10 for n in range(pairs)], "long_factor": [1.0 + n for n in range(pairs)]}
        config |= {"max_position_embeddings": 131072, "original_max_position_embeddings": short_context}
        config["rope_scaling"] = {"type": "longrope", **factors}
    return checkpoint(folder, "phi3", "phi3", PHI3_TEMPLATES[template], **config)


def bert(folder, pooling="mean", modules=("Transformer", "Pooling"), **prompts):
    """A sentence-transformers folder with a cased WordPiece tokenizer."""
    import torch
    import transformers

    tokenizer = Tokenizer(models.WordPiece(unk_token="[UNK]"))
    tokenizer.normalizer, tokenizer.pre_tokenizer = (
        normalizers.BertNormalizer(lowercase=False),
        pre_tokenizers.BertPreTokenizer(),
    )
    letters = [chr(code) for code in range(33, 127)]
    tokenizer.model = models.WordPiece(
        {
            text: id_
            for id_, text in enumerate(
                ["[PAD]", "[UNK]", "[CLS]", "[SEP]", *letters, *(f"##{each}" for each in letters)]
            )
        },
        unk_token="[UNK]",
    )
    tokenizer.add_special_tokens(["[PAD]", "[UNK]", "[CLS]", "[SEP]"])
    tokenizer.post_processor = processors.BertProcessing(("[SEP]", 3), ("[CLS]", 2))
    torch.manual_seed(0)
    sizes = {
        "vocab_size": 200,
        "hidden_size": 64,
        "intermediate_size": 96,
        "num_hidden_layers": 2,
        "num_attention_heads": 4,
    }
    model = transformers.BertModel(transformers.BertConfig(**sizes, max_position_embeddings=64))
    for name, parameter in model.named_parameters():
        parameter.data.normal_(1 if "Norm.weight" in name else 0, 0.15)
    model.save_pretrained(folder)
    (folder / "1_Pooling").mkdir()
    paths = {name: f"{number}_{name}" if number else "" for number, name in enumerate(modules)}
    files = {
        "modules.json": [
            {"name": path or "0", "path": path, "type": f"sentence_transformers.models.{name}"}
            for name, path in paths.items()
        ],
        "1_Pooling/config.json": {"embedding_dimension": 64, "pooling_mode": pooling},
        "sentence_bert_config.json": {"max_seq_length": 32},
        "config_sentence_transformers.json": {"prompts": prompts},
        "tokenizer_config.json": {"tokenizer_class": "PreTrainedTokenizerFast", "pad_token": "[PAD]"},
        "tokenizer.json": json.loads(tokenizer.to_str()),
    }
    for name, content in files.items():
        (folder / name).write_text(json.dumps(content))
    return folder


def true_logits(folder, ids, last=0):
    import torch
    import transformers

    model = transformers.AutoModelForCausalLM.from_pretrained(folder, dtype=torch.float32)
    with torch.no_grad():
        return model(torch.tensor([ids]), logits_to_keep=last).logits[0].numpy()


def built_by_onnx_runtime(folder, out, precision="fp32", device="cpu"):
    """The checkpoint as ONNX Runtime's own builder converts it."""
    places = ["-i", str(folder), "-o", str(out), "-c", str(out.with_name(f"{out.name}-cache"))]
    # It runs in this process, as a new one would spend seconds on importing PyTorch.
    with mock.patch("sys.argv", ["builder", "-e", device, "-p", precision, *places]), warnings.catch_warnings():
        warnings.simplefilter("ignore")
        runpy.run_module("onnxruntime_genai.models.builder", run_name="__main__")
    return out


def write_gguf(writer):
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


def copy_fields(source, writer, prefixes):
    for name, field in gguf.GGUFReader(source).fields.items():
        if name.startswith(prefixes):
            writer.add_key_value(name, field.contents(), field.types[0], field.types[-1] if field.types[1:] else None)


def recurrent_gguf(tokenizer_from, file):
    """A one-layer Mamba, whose state cannot be rewound."""
    writer, random = gguf.GGUFWriter(file, "mamba"), np.random.default_rng(0)
    copy_fields(tokenizer_from, writer, "tokenizer.")
    sizes = {"context_length": 512, "embedding_length": 32, "block_count": 1, "feed_forward_length": 0}
    sizes |= {"ssm.conv_kernel": 4, "ssm.inner_size": 64, "ssm.state_size": 16, "ssm.time_step_rank": 2}
    for key, size in {**sizes, "attention.head_count": 0}.items():
        writer.add_uint32(f"mamba.{key}", size)
    writer.add_layer_norm_rms_eps(1e-5)
    layer = {"attn_norm.weight": 32, "ssm_in.weight": (128, 32), "ssm_conv1d.weight": (64, 4), "ssm_conv1d.bias": 64}
    layer |= {
        "ssm_x.weight": (34, 64),
        "ssm_dt.weight": (64, 2),
        "ssm_dt.bias": 64,
        "ssm_d": 64,
        "ssm_out.weight": (32, 64),
    }
    shapes = {"token_embd.weight": (512, 32), "output_norm.weight": 32} | {
        f"blk.0.{name}": shape for name, shape in layer.items()
    }
    for name, shape in shapes.items():
        writer.add_tensor(name, random.normal(0, 0.6, shape).astype(np.float32))
    writer.add_tensor("blk.0.ssm_a", np.full((64, 16), -0.05, np.float32))
    write_gguf(writer)
    return file


def edit_json(file, **changes):
    file.write_text(json.dumps(json.loads(file.read_text()) | changes))
