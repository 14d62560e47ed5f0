"""Unit vectors of rows, labels and examples, and finding the model that makes them."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from jupyter_llm.api.batch import embed_column
from jupyter_llm.api.loading import find_or_load
from jupyter_llm.api.model import Model
from jupyter_llm.api.rows import table_settings
from jupyter_llm.common.reporting import BufferedReporter, reporting_to
from jupyter_llm.common.row_results import Warnings
from jupyter_llm.common.texts import Texts
from jupyter_llm.engines.encoder import Vectors
from jupyter_llm.settings.resolve import check_embed_options

DEFAULT_EMBEDDER = "minilm"


def find_embedder(given: Model | str | None, default: str = DEFAULT_EMBEDDER) -> Model:
    return find_or_load(given, "embedding", default)


def as_one_text(row: Texts) -> str:
    """A claim may have several fields, and they are embedded together."""
    return "\n".join(row)


@dataclass(frozen=True)
class Vectorizer:
    model: Model
    options: Mapping[str, Any] = field(default_factory=dict)
    cache: bool = False

    @classmethod
    def from_options(cls, model: Model, given: Mapping[str, Any]) -> "Vectorizer":
        """For a call that only embeds, whose keywords are embedding options and `cache`."""
        options = {name: value for name, value in given.items() if name != "cache"}
        check_embed_options(options)
        return cls(model, options, table_settings({"cache": given.get("cache")})["cache"])

    @classmethod
    def beside_chat(cls, model: Model, settings: Mapping[str, Any]) -> "Vectorizer":
        """For a call whose keywords are a chat model's. Vectors are cached if its answers are."""
        return cls(model, cache=table_settings(settings)["cache"])

    def rows(self, texts: list[str]) -> tuple[Vectors, list[Warnings]]:
        return embed_column(self.model, texts, {"kind": "query", **self.options, "normalize": True}, self.cache)

    def quietly(self, texts: list[str]) -> Vectors:
        """With no progress bar and no notices."""
        with reporting_to(BufferedReporter()):
            return self.rows(texts)[0]
