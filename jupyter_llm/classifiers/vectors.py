"""The vectors that a student reads, and the model that makes them."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from jupyter_llm.api.batch import embed_column
from jupyter_llm.api.loading import find_or_load
from jupyter_llm.api.model import Model
from jupyter_llm.common.reporting import BufferedReporter, reporting_to
from jupyter_llm.engines.encoder import Vectors
from jupyter_llm.labelling.labels import Labels

DEFAULT_EMBEDDER = "minilm"


def find_embedder(given: Model | str | None, default: str = DEFAULT_EMBEDDER) -> Model:
    return find_or_load(given, "embedding", default)


@dataclass(frozen=True)
class Vectorizer:
    """It holds no model, so that it can be saved, or sent to Spark's workers."""

    options: Mapping[str, Any] = field(default_factory=dict)
    cache: bool = False

    def rows(self, model: Model, texts: list[str]) -> tuple[Vectors, list[str | None]]:
        """The vectors, and a note for each text that was too long for the model."""
        return embed_column(model, texts, {"kind": "query", **self.options, "normalize": True}, self.cache)

    def quietly(self, model: Model, texts: list[str]) -> Vectors:
        with reporting_to(BufferedReporter()):
            return self.rows(model, texts)[0]

    def labels(self, model: Model, labels: Labels) -> Vectors:
        """Zeros for the label of rows that fit no other, whose name says nothing of them."""
        vectors = self.quietly(model, labels.described)
        if labels.has_other:
            vectors[-1] = 0
        return vectors
