"""`topics`: groups of similar texts, each named by the chat model."""

import re
from typing import Any

from jupyter_llm.api import registry
from jupyter_llm.api.rows import map_rows
from jupyter_llm.common.row_results import RowResult, RowWarning, Warnings
from jupyter_llm.common.texts import Texts
from jupyter_llm.errors import SettingError
from jupyter_llm.frames.pipeline.call import ModelOrName, read_call
from jupyter_llm.frames.pipeline.inputs import reader_of
from jupyter_llm.frames.pipeline.plan import Plan
from jupyter_llm.frames.pipeline.tables import whole_table
from jupyter_llm.frames.run import run
from jupyter_llm.labelling.vectors import Vectorizer, find_embedder
from jupyter_llm.prompts.messages import Message
from jupyter_llm.retrieval.clusters import clusters_of, most_typical_first
from jupyter_llm.retrieval.keywords import distinct, keywords_of, names_of
from jupyter_llm.runtime.response import Response
from jupyter_llm.runtime.scoring import ScoringPrompt
from jupyter_llm.settings.declared import STRUCTURED_OUTPUTS, TABLE_OPTIONS, TABLE_SETTINGS
from jupyter_llm.settings.options import check_count
from jupyter_llm.settings.signatures import takes

_TEXTS_SHOWN, _CHARACTERS_SHOWN = 6, 200
_TASK = "Name the topic that all these texts share, in two or three words."
# A small model sometimes copies the example. Its subject is a rare one, so that a copy can be told from a name.
_EXAMPLE = (
    "- My bees swarmed in May.\n- When do I open the hive?\n- The queen has stopped laying.\nKeywords: hive, bees",
    "Keeping bees",
)
_OF_THE_EXAMPLE = re.compile(r"\b(bees?\b|beekeep|beehive|hives?\b|swarm|honey|queen)", re.IGNORECASE)
_LONGEST_NAME = 24


@takes(TABLE_OPTIONS, TABLE_SETTINGS)
def topics(
    frame: Any,
    column: Any,
    k: int | None = None,
    *,
    into: str = "topic",
    model: ModelOrName = None,
    embedder: ModelOrName = None,
    **settings: Any,
) -> Any:
    """Group similar texts, and let the chat model name each group from its most typical rows.

    Args:
        column: A column of texts, a list of columns, or a template such as "{subject}: {body}".
        k: How many topics; by default, the best of 2 to 12.
        into: The result column's name.
        model: A model, or a loaded one's name; by default, the last chat model.
        embedder: The embedding model; by default, the last one, or else minilm is loaded.
        **settings: For the names.

    Example:
        >>> df.llm.topics("text", k=2, model=model, embedder=embedder).topic.nunique()
        2
    """
    whole_table(frame, "topics", "name a sample's topics, and classify by them")
    call = read_call("topics", frame, reader_of(frame, column), into, settings)
    k = k if k is None else check_count(k, "k")
    if wrong := [name for name in (*STRUCTURED_OUTPUTS, "tools") if settings.get(name)]:
        raise SettingError(f"{wrong[0]} does not apply here, as a topic's name is the answer. Leave it out.")
    naming = call.settings if settings.get("think") else {"max_tokens": _LONGEST_NAME, "stop": ["\n"], **call.settings}
    chat, task = registry.find(model, "chat"), call.with_instructions(_TASK)
    vectorizer = Vectorizer.beside_chat(find_embedder(embedder), naming)

    def prompt(row: Texts) -> ScoringPrompt:
        example = [Message.of("user", f"{_EXAMPLE[0]}\n\n{task}"), Message.of("assistant", _EXAMPLE[1])]
        return ScoringPrompt([*example, Message.of("user", f"{row[0]}\n\n{task}")], "")

    def compute(rows: list[Texts]) -> list[RowResult]:
        texts = [text for (text,) in rows]
        vectors, warnings = vectorizer.rows(texts)
        groups = clusters_of(vectors, k)
        keywords = keywords_of(texts, groups)
        typical = ([texts[row] for row in members] for members in most_typical_first(vectors, groups))
        shown = list(map(_described, typical, keywords))
        named = map_rows(chat, shown, lambda row: prompt(row).messages, naming, "Naming", _name_in)
        names = distinct([name or own for (name, _), own in zip(named, names_of(keywords), strict=True)], keywords)
        return [RowResult([names[group]], own + named[group][1]) for group, own in zip(groups, warnings, strict=True)]

    plan = Plan(
        call,
        [(into, "string")],
        compute,
        models=[chat, vectorizer.model],
        settings=naming,
        arguments={"k": k, "embedder": vectorizer.model.info.source},
        prompt=prompt,
        is_row_wise=False,
    )
    return run(frame, plan)


def _described(typical: list[str], keywords: list[str]) -> Texts:
    lines = [f"- {' '.join(text[:_CHARACTERS_SHOWN].split())}" for text in list(dict.fromkeys(typical))[:_TEXTS_SHOWN]]
    return ("\n".join([*lines, f"Keywords: {', '.join(keywords)}"]),)


def _name_in(row: Texts, response: Response) -> tuple[str | None, Warnings]:
    name = response.text.strip().partition("\n")[0].strip(' ."*')
    is_copied = _OF_THE_EXAMPLE.search(name) and not _OF_THE_EXAMPLE.search(row[0])
    if name and not is_copied and not response.error and response.finish_reason != "length":
        return name, ()
    cause = response.error or "The model gave no short name of its own."
    return None, (RowWarning("fallback", f"The topic is named by its keywords: {cause}"),)
