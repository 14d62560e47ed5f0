"""What a Hugging Face folder says about its tokenizer, chat template and sampling."""

import shutil
from pathlib import Path
from typing import Any

from tokenizers import Tokenizer, processors

from jupyter_llm.common.disk import read_json
from jupyter_llm.errors import ModelError, one_line
from jupyter_llm.store.formats.filetypes import read_start

TOKENIZER_FILES = (
    "tokenizer.json",
    "tokenizer_config.json",
    "special_tokens_map.json",
    "chat_template.jinja",
    "generation_config.json",
)
WORD_LISTS = {"bert": ("vocab.txt",), "distilbert": ("vocab.txt",), "roberta": ("vocab.json", "merges.txt")}
"""What early checkpoints of each family have in place of a `tokenizer.json`."""
# Some configs name only the end of a document. llama.cpp knows these by their text too.
_TURN_ENDS = ("<|im_end|>", "<|end|>", "<|eot_id|>", "<|eom_id|>", "<end_of_turn>", "<|endoftext|>")


class TokenizerFiles:
    def __init__(self, folder: Path) -> None:
        file = folder / "tokenizer.json"
        if not file.is_file():
            raise ModelError(f"{folder} has no tokenizer.json. Copy it there from the model's repository.")
        read_start(file)
        try:
            self.tokenizer = Tokenizer.from_file(str(file))
        except Exception as error:  # tokenizers raises nothing narrower
            raise ModelError(f"Cannot read {file}: {one_line(error)}. Copy or fetch it again.") from error
        self.tokenizer.no_truncation()
        self.tokenizer.no_padding()
        self._folder = folder
        self._config = {
            **read_json(folder / "special_tokens_map.json", missing_ok=True),
            **read_json(folder / "tokenizer_config.json", missing_ok=True),
        }
        self._generation = read_json(folder / "generation_config.json", missing_ok=True)
        self.recommended = recommended_sampling(self._generation)

    def named_id(self, name: str) -> int | None:
        """The id of `bos_token`, `eos_token` or the like."""
        token = self._config.get(name)
        text = token.get("content") if isinstance(token, dict) else token
        return self.tokenizer.token_to_id(text) if isinstance(text, str) else None

    @property
    def adds_bos(self) -> bool:
        return self.tokenizer.encode("").ids[:1] == [self.named_id("bos_token")]

    def end_ids(self, from_model_config: object) -> list[int]:
        """Every token that ends an answer."""
        added = {token.content: id_ for id_, token in self.tokenizer.get_added_tokens_decoder().items()}
        ids: list[object] = [self.named_id("eos_token"), *(added.get(text) for text in _TURN_ENDS)]
        for given in (from_model_config, self._generation.get("eos_token_id")):
            ids += given if isinstance(given, list) else [given]
        return sorted({id_ for id_ in ids if isinstance(id_, int)})

    @property
    def chat_template(self) -> str | None:
        file = self._folder / "chat_template.jinja"
        if file.is_file():
            return file.read_text(encoding="utf-8-sig", errors="replace")
        template = self._config.get("chat_template")
        if isinstance(template, list):
            template = next((each["template"] for each in template if each["name"] == "default"), None)
        return template if isinstance(template, str) else None


def recommended_sampling(config: dict[str, Any]) -> dict[str, Any]:
    """The sampling values in a `generation_config.json`, or in a `genai_config.json`'s search section."""
    if not config.get("do_sample"):
        return {}
    names = {name: name for name in ("temperature", "top_k", "top_p", "min_p")}
    names["repeat_penalty"] = "repetition_penalty"
    return {ours: config[theirs] for ours, theirs in names.items() if config.get(theirs) is not None}


def copy_description(source: Path, target: Path) -> None:
    """The config and the tokenizer, which an ONNX graph needs beside it."""
    for name in ("config.json", *TOKENIZER_FILES):
        if (source / name).is_file():
            shutil.copyfile(source / name, target / name)


def write_tokenizer(source: Path, family: str, file: Path) -> None:
    """The `tokenizer.json` of a checkpoint that was published with only its `WORD_LISTS`."""
    lists = [str(source / name) for name in WORD_LISTS[family]]
    config = read_json(source / "tokenizer_config.json", missing_ok=True)
    try:
        tokenizer = (_byte_pairs if family == "roberta" else _word_pieces)(lists, config)
    except Exception as error:  # tokenizers raises nothing narrower
        raise ModelError(f"Cannot read {' and '.join(lists)}: {one_line(error)}. Copy or fetch it again.") from error
    tokenizer.save(str(file))


def _word_pieces(lists: list[str], config: dict[str, Any]) -> Any:
    from tokenizers.implementations.bert_wordpiece import BertWordPieceTokenizer

    return BertWordPieceTokenizer(
        lists[0],
        lowercase=config.get("do_lower_case", True),
        strip_accents=config.get("strip_accents"),
        handle_chinese_chars=config.get("tokenize_chinese_chars", True),
    )


def _byte_pairs(lists: list[str], config: dict[str, Any]) -> Any:
    from tokenizers.implementations.byte_level_bpe import ByteLevelBPETokenizer

    adds_space = bool(config.get("add_prefix_space"))
    tokenizer = ByteLevelBPETokenizer(lists[0], lists[1], add_prefix_space=adds_space)
    controls = ("<s>", "<pad>", "</s>", "<unk>", "<mask>")
    tokenizer.add_special_tokens([text for text in controls if tokenizer.token_to_id(text) is not None])
    closing, opening = ((text, tokenizer.get_vocab()[text]) for text in ("</s>", "<s>"))
    tokenizer.post_processor = processors.RobertaProcessing(closing, opening, add_prefix_space=adds_space)
    return tokenizer
