"""Models for the tests of inline completion."""

import json
from unittest import mock

import numpy as np
from tokenizers import AddedToken, Tokenizer

from jupyter_llm.engines.json_vocabulary import JsonVocabulary
from jupyter_llm.prompts.tokenizer import Tokenizer as PromptTokenizer
from jupyter_llm.store.formats.tokenizer_files import TokenizerFiles
from support import state_kinds, tiny
from support.scripted import BOS, SIZE


def knows(*lines):
    """A script that goes on with the first of these lines that begins as the current one does, and else ends it."""

    def next_logits(tokens):
        typed = bytes(token for token in tokens if token < BOS).rpartition(b"\n")[2]
        line = next((line for line in map(str.encode, lines) if line.startswith(typed)), typed)
        logits = np.zeros(SIZE, np.float32)
        logits[(line + b"\n")[len(typed)]] = 50
        return logits

    return next_logits


def cursor(typed, above=(), number=1):
    """The cursor stands at "‸", or at the end. A cell above is its code, or its type and its source."""
    before, _, after = typed.partition("‸")
    cells = [("code", cell) if isinstance(cell, str) else cell for cell in above]
    above = [{"type": kind, "source": source} for kind, source in cells]
    return {"number": number, "above": above, "before": before, "after": after}


def tokenizer_with(marks, kind, folder):
    """A real tokenizer with these added tokens. As in many models, they are not marked as special."""
    tokenizer = Tokenizer.from_str(tiny._tokenizer_json(kind))
    tokenizer.add_tokens([AddedToken(text, normalized=False) for text in marks])
    tokenizer.save(str(folder / "tokenizer.json"))
    (folder / "tokenizer_config.json").write_text('{"bos_token": "<s>"}')
    return PromptTokenizer(JsonVocabulary(TokenizerFiles(folder), tokenizer.get_vocab_size(), None))


def write_coder(kind, file, marks):
    """A tiny GGUF model with that kind of state, whose vocabulary has these control tokens."""
    spec = json.loads(tiny._tokenizer_json("qwen"))
    vocabulary = spec["model"]["vocab"]
    vocabulary |= {text: id_ for id_, text in enumerate(marks, len(vocabulary))}
    with mock.patch.multiple(tiny, SPECIAL=[*tiny.SPECIAL, *marks], _tokenizer_json=lambda _kind: json.dumps(spec)):
        return state_kinds.write(kind, file)
