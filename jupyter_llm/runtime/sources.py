"""An answer's sources, as its reader sees them."""

from collections.abc import Mapping, Sequence
from typing import Any

from jupyter_llm.common import html_tables
from jupyter_llm.common.escaping import as_html, folded
from jupyter_llm.common.texts import shortened
from jupyter_llm.readers.kinds import kind_of

Sources = Sequence[Mapping[str, Any]]

NO_ANSWER = "The documents do not answer this question."


def source_line(number: int, source: Mapping[str, Any]) -> str:
    """It quotes the passage from the line that supports the answer, if one does."""
    place = f"text {source['source']}" if isinstance(source["source"], int) else source["source"]
    if source.get("page"):
        place += f", {kind_of(place).page_noun} {source['page']}"
    text, first = source["text"], min(source.get("support") or [(0, 0)])[0]
    start = max(text.rfind(end, 0, first) + len(end) if end in text[:first] else 0 for end in ("\n", ". "))
    return f"[{number}] {place} ({source['similarity']:.2f}): {'…' * bool(start)}{shortened(text[start:], 70)}"


def source_lines(sources: Sources, doubts: list[str]) -> str:
    return "\n".join([*doubts, *(source_line(number, source) for number, source in enumerate(sources, 1))])


def folded_sources(sources: Sources, doubts: list[str]) -> str:
    """HTML that is safe inside Markdown too. Each source opens on a click, with its supporting words marked."""
    blocks = [f"<p><b>{as_html(doubt)}</b></p>" for doubt in doubts]
    for number, source in enumerate(sources, 1):
        context = f"<i>{as_html(source['context'])}</i><br>" if source.get("context") else ""
        blocks.append(folded(source_line(number, source), context + _marked(source)))
    return "\n".join(blocks)


def answer_with_sources(text: str, sources: Sources, doubts: list[str]) -> str:
    return html_tables.page(html_tables.paragraph(text), folded_sources(sources, doubts))


def _marked(source: Mapping[str, Any]) -> str:
    text, pieces, done = source["text"], [], 0
    for start, end in source.get("support", ()):
        pieces += [as_html(text[done:start]), f"<mark>{as_html(text[start:end])}</mark>"]
        done = end
    return "".join([*pieces, as_html(text[done:])])
