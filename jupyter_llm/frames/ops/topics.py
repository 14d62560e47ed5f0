"""`topics`: groups of similar texts, each named by the chat model."""

from collections.abc import Mapping
from typing import Any

from jupyter_llm.api import registry
from jupyter_llm.api.model import Model
from jupyter_llm.classifiers.vectors import Vectorizer, find_embedder
from jupyter_llm.errors import SettingError
from jupyter_llm.frames.inputs import RowReader, Texts
from jupyter_llm.frames.operation import Operation, RowResult
from jupyter_llm.frames.rows import generate_rows, table_settings
from jupyter_llm.prompts.messages import Message
from jupyter_llm.retrieval.clusters import clusters_of, most_typical_first
from jupyter_llm.retrieval.keywords import distinct, keywords_of, names_of
from jupyter_llm.runtime.response import Response
from jupyter_llm.runtime.scoring import ScoringPrompt
from jupyter_llm.settings.declared import STRUCTURED_OUTPUTS

_TEXTS_SHOWN, _CHARACTERS_SHOWN = 6, 200
_TASK = "Name the topic that all these texts share, in two or three words."
_EXAMPLE = (
    "- The soup was cold.\n- We waited an hour for a table.\n- Our waiter forgot the drinks.\nKeywords: waiter, table",
    "Restaurant service",
)
_LONGEST_NAME = 24


class Topics(Operation):
    needs_whole_table = (
        "topics needs the whole table in one place. On Spark, name a sample's topics, and classify by them."
    )

    def __init__(
        self, reader: RowReader, k: int | None, embedder: Model | str | None, into: str, keywords: Mapping[str, Any]
    ) -> None:
        super().__init__(reader, [(into, "string")], into, keywords)
        if wrong := [name for name in (*STRUCTURED_OUTPUTS, "tools") if self.settings.get(name)]:
            raise SettingError(f"{wrong[0]} does not apply here, as a topic's name is the answer. Leave it out.")
        if not self.settings.get("think"):
            self.settings = {"max_tokens": _LONGEST_NAME, "stop": ["\n"], **self.settings}
        self._k, self._embedder = k, embedder

    def arguments(self) -> dict[str, Any]:
        return {"k": self._k}

    def prompt(self, texts: Texts) -> ScoringPrompt:
        task = self.with_instructions(_TASK)
        example = [Message.of("user", f"{_EXAMPLE[0]}\n\n{task}"), Message.of("assistant", _EXAMPLE[1])]
        return ScoringPrompt([*example, Message.of("user", f"{texts[0]}\n\n{task}")], "")

    def process_rows(self, model: Model, rows: list[Texts]) -> list[RowResult]:
        texts, embedder = [text for (text,) in rows], find_embedder(self._embedder)
        with registry.in_use([embedder]):
            vectors, notes = Vectorizer(cache=table_settings(self.settings)["cache"]).rows(embedder, texts)
        groups = clusters_of(vectors, self._k)
        keywords = keywords_of(texts, groups)
        shown = [
            _described([texts[row] for row in members], own)
            for members, own in zip(most_typical_first(vectors, groups), keywords, strict=True)
        ]
        names, errors = names_of(keywords), dict[int, str]()

        def receive(numbers: list[int], response: Response) -> None:
            name = response.text.strip().partition("\n")[0].strip(' ."*')
            for group in numbers:
                if response.error or not name or response.finish_reason == "length":
                    cause = response.error or "The model gave no short name."
                    errors[group] = f"The topic is named by its keywords: {cause}"
                else:
                    names[group] = name

        generate_rows(model, shown, lambda each: self.prompt(each).messages, self.settings, "Naming", receive)
        names = distinct(names, keywords)
        return [RowResult([names[group]], note or errors.get(group)) for group, note in zip(groups, notes, strict=True)]


def _described(typical: list[str], keywords: list[str]) -> Texts:
    lines = [f"- {' '.join(text[:_CHARACTERS_SHOWN].split())}" for text in list(dict.fromkeys(typical))[:_TEXTS_SHOWN]]
    return ("\n".join([*lines, f"Keywords: {', '.join(keywords)}"]),)
