"""What an encoder computes from its hidden states. Conversion, the engines and the error messages all read `HEADS`."""

import json
import re
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, NamedTuple, Self

_NLI_LABELS = (
    ("entailment", "neutral", "contradiction"),
    ("entailment", "notentailment"),
    ("entailment", "nonentailment"),
)


class Dense(NamedTuple):
    """One linear layer of a head."""

    name: str
    checkpoint_name: str
    size: int
    activation: str | None = None
    """An ONNX operator."""


@dataclass(frozen=True)
class Head(ABC):
    kind: ClassVar[str]
    """What `model.info.kind` says."""
    noun: ClassVar[str]
    job: ClassVar[str]
    example: ClassVar[str]
    """These three fill in messages, such as "This needs a model that finds names, such as bert-ner"."""
    metadata_key: ClassVar[str]
    """A converted graph with this head has this key. Stored conversions depend on it, and on the next."""
    folder_suffix: ClassVar[str]
    """It tells the conversion from one that an earlier release made of the same checkpoint, without the head."""
    per_token: ClassVar[bool] = True
    """If false, the layers read only the first token, and give one result for the whole input."""
    reads_pairs: ClassVar[bool] = False
    output: ClassVar[str] = "logits"

    labels: tuple[str, ...] = ()
    """The name of each output, if they have names."""
    activation: str = "Identity"
    """The ONNX operator that a result for the whole input goes through last."""
    is_multi_label: bool = False
    """Whether each label has a probability of its own. If not, a text's probabilities add up to 1."""

    @staticmethod
    @abstractmethod
    def matches(config: Mapping[str, Any]) -> bool:
        """Whether the checkpoint with this `config.json` has this head."""

    @abstractmethod
    def layers(self, family: str, width: int) -> list[Dense]: ...

    @classmethod
    def from_config(cls, config: Mapping[str, Any]) -> Self:
        return cls(_labels_in(config))

    @classmethod
    def from_metadata(cls, metadata: Mapping[str, str]) -> Self:
        return cls(tuple(json.loads(metadata[cls.metadata_key])))

    def to_metadata(self) -> dict[str, str]:
        return {self.metadata_key: json.dumps(self.labels)}


class Embedding(Head):
    """The hidden states as they are. It is the head of any encoder that has no other, and the only one in GGUF."""

    kind, noun, job, example = "embedding", "an embedding model", "embeds", "minilm"
    metadata_key, folder_suffix, output = "", "", "last_hidden_state"

    @staticmethod
    def matches(config: Mapping[str, Any]) -> bool:
        return True

    def layers(self, family: str, width: int) -> list[Dense]:
        return []

    @classmethod
    def from_config(cls, config: Mapping[str, Any]) -> Self:
        return cls()

    def to_metadata(self) -> dict[str, str]:
        return {}


class Tagger(Head):
    """A token classifier: a logit for each label, such as "B-PER", at each token."""

    kind, noun, job, example = "tagger", "a tagger", "finds names", "bert-ner"
    metadata_key, folder_suffix = "jupyter_llm.tags", ""

    @staticmethod
    def matches(config: Mapping[str, Any]) -> bool:
        return "ForTokenClassification" in str(config.get("architectures"))

    def layers(self, family: str, width: int) -> list[Dense]:
        return [Dense("tags", "classifier", len(self.labels))]


class QuestionAnswering(Head):
    """An extractive reader: at each token, a logit that the answer to a question starts there, and one that it ends."""

    kind, noun, job, example = "qa", "a question-answering model", "finds answers in texts", "roberta-qa"
    metadata_key, folder_suffix = "jupyter_llm.qa", "qa"
    reads_pairs = True

    @staticmethod
    def matches(config: Mapping[str, Any]) -> bool:
        return "ForQuestionAnswering" in str(config.get("architectures"))

    def layers(self, family: str, width: int) -> list[Dense]:
        return [Dense("span", "qa_outputs", 2)]

    @classmethod
    def from_config(cls, config: Mapping[str, Any]) -> Self:
        return cls()


class Reranker(Head):
    """A cross-encoder: one score for a pair of texts."""

    kind, noun, job, example = "reranker", "a reranker", "reranks", "minilm-reranker"
    metadata_key, folder_suffix = "jupyter_llm.reranker", "reranker"
    per_token, reads_pairs = False, True

    @staticmethod
    def matches(config: Mapping[str, Any]) -> bool:
        return Classifier.matches(config) and len(_labels_in(config)) == 1

    def layers(self, family: str, width: int) -> list[Dense]:
        return _first_token_layers(family, width, 1)

    @classmethod
    def from_config(cls, config: Mapping[str, Any]) -> Self:
        """The activation is found as sentence-transformers finds it."""
        named = config.get("sentence_transformers", {}).get("activation_fn")
        activation = str(named or config.get("sbert_ce_default_activation_function") or "Sigmoid").rpartition(".")[2]
        if activation not in ("Identity", "Sigmoid"):
            raise NotImplementedError(f"the {activation} activation on its score")
        return cls(activation=activation)

    @classmethod
    def from_metadata(cls, metadata: Mapping[str, str]) -> Self:
        return cls(activation="Sigmoid" if metadata[cls.metadata_key] == "sigmoid" else "Identity")

    def to_metadata(self) -> dict[str, str]:
        return {self.metadata_key: "sigmoid" if self.activation == "Sigmoid" else "logit"}


class Classifier(Head):
    """A sequence classifier: a logit for each label, for a whole text."""

    kind, noun, job, example = "classifier", "a classifier", "has labels of its own", "distilbert-sst2"
    metadata_key, folder_suffix = "jupyter_llm.classifier", "classifier"
    per_token = False

    @staticmethod
    def matches(config: Mapping[str, Any]) -> bool:
        return "ForSequenceClassification" in str(config.get("architectures"))

    def layers(self, family: str, width: int) -> list[Dense]:
        return _first_token_layers(family, width, len(self.labels))

    @classmethod
    def from_config(cls, config: Mapping[str, Any]) -> Self:
        if config.get("problem_type") == "regression":
            raise NotImplementedError("a head for regression")
        return cls(_labels_in(config), is_multi_label=config.get("problem_type") == "multi_label_classification")

    @classmethod
    def from_metadata(cls, metadata: Mapping[str, str]) -> Self:
        record = json.loads(metadata[cls.metadata_key])
        return cls(tuple(record["labels"]), is_multi_label=record["multi_label"])

    def to_metadata(self) -> dict[str, str]:
        return {self.metadata_key: json.dumps({"labels": self.labels, "multi_label": self.is_multi_label})}


class Nli(Classifier):
    """A classifier of pairs, which says whether a text entails a claim."""

    kind, noun, job, example = "nli", "an NLI model", "checks claims", "minilm-nli"
    metadata_key, folder_suffix = "jupyter_llm.nli", "nli"
    reads_pairs = True

    @staticmethod
    def matches(config: Mapping[str, Any]) -> bool:
        return Classifier.matches(config) and nli_order(_labels_in(config)) is not None


def nli_order(labels: Sequence[str]) -> list[int] | None:
    """Where entailment, neutral and contradiction are among an NLI model's labels. A two-way model lacks the last."""
    names = [re.sub("[^a-z]", "", label.lower()) for label in labels]
    found = (order for order in _NLI_LABELS if sorted(order) == sorted(names))
    return next(([names.index(name) for name in order] for order in found), None)


def _labels_in(config: Mapping[str, Any]) -> tuple[str, ...]:
    """transformers leaves the names out of the file if they are its default for two labels."""
    names = config.get("id2label") or {number: name for name, number in (config.get("label2id") or {}).items()}
    by_number = {int(number): str(name) for number, name in names.items()}
    count = len(by_number) or config.get("num_labels", 2)
    return tuple(by_number[number] if by_number else f"LABEL_{number}" for number in range(count))


def _first_token_layers(family: str, width: int, size: int) -> list[Dense]:
    pooler, activation, last = {
        "bert": ("bert.pooler.dense", "Tanh", "classifier"),
        "distilbert": ("pre_classifier", "Relu", "classifier"),
    }.get(family, ("classifier.dense", "Tanh", "classifier.out_proj"))
    return [Dense("pooler", pooler, width, activation), Dense("score", last, size)]


# A checkpoint gets the first head that matches it.
HEADS: dict[str, type[Head]] = {
    head.kind: head for head in (Tagger, QuestionAnswering, Reranker, Nli, Classifier, Embedding)
}


def head_of_checkpoint(config: Mapping[str, Any]) -> type[Head]:
    return next(head for head in HEADS.values() if head.matches(config))


def head_of_graph(metadata: Mapping[str, str]) -> Head:
    found = (head.from_metadata(metadata) for head in HEADS.values() if head.metadata_key in metadata)
    return next(found, Embedding())
