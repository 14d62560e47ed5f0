"""An encoder head is one class and one entry in `HEADS`."""

import shutil
from unittest import mock

import numpy as np
import pytest

import jupyter_llm
from jupyter_llm import ModelError
from jupyter_llm.api import registry
from jupyter_llm.runtime.embedding import encode
from jupyter_llm.settings.declared import EmbedOptions
from jupyter_llm.store.formats.heads import HEADS, Dense, Embedding, Head, Reranker, Tagger, head_of_graph
from support import tiny


class Judge(Head):
    kind, noun, job, example = "judge", "a judge", "judges texts", "tiny-judge"
    metadata_key, folder_suffix = "jupyter_llm.judge", "judge"
    per_token = False

    @staticmethod
    def matches(config):
        return config["architectures"] == ["BertForSequenceClassification"]

    def layers(self, family, width):
        return [Dense("pooler", "bert.pooler.dense", width, "Tanh"), Dense("judge", "classifier", len(self.labels))]


def test_a_new_head_converts_loads_and_is_named_in_errors(tmp_path):
    import torch
    import transformers

    body, folder = tiny.bert(tmp_path / "body"), tmp_path / "judge"
    config = transformers.BertConfig.from_pretrained(body, id2label={0: "no", 1: "maybe", 2: "yes"})
    torch.manual_seed(0)
    (theirs := transformers.BertForSequenceClassification(config).eval()).save_pretrained(folder)
    shutil.copy(body / "tokenizer.json", folder)
    with mock.patch.dict(HEADS, {"judge": Judge, **HEADS}, clear=True):
        with pytest.raises(ModelError, match=r"No judge model is loaded\. Run %llm_load tiny-judge"):
            registry.find(None, "judge")
        with jupyter_llm.load(folder) as model:
            assert registry.find(None, "judge") is model
            assert (model.info.path.name, model._runner.engine.info.labels) == (
                "onnx-f32-judge",
                ("no", "maybe", "yes"),
            )
            (logits,) = encode(model._runner, ["the tea"], EmbedOptions(pooling="cls", normalize=False)).vectors
            opening, closing = model._runner.engine.vocabulary.frame()
            expected = theirs(torch.tensor([[*opening, *model.tokenize("the tea"), *closing]])).logits[0].detach()
            np.testing.assert_allclose(logits, expected, atol=1e-5)
            for call in (model.embed, model.generate, lambda text: model.rerank(text, [text])):
                with pytest.raises(ModelError, match="is a judge"):
                    call("the tea")


@pytest.mark.parametrize(
    ("stored", "head"),
    [
        ({}, Embedding()),
        ({"jupyter_llm.tags": '["O", "B-PER"]'}, Tagger(("O", "B-PER"))),
        ({"jupyter_llm.reranker": "sigmoid"}, Reranker(activation="Sigmoid")),
        ({"jupyter_llm.reranker": "logit"}, Reranker()),
    ],
)
def test_heads_are_stored_as_release_0_2_stored_them(stored, head):
    assert head_of_graph({"quant": "f32", **stored}) == head
    assert head.to_metadata() == stored
