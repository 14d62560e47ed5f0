"""Redacting texts: the names that a tagger finds, and the identifiers that rules find."""

from collections.abc import Sequence

from jupyter_llm.api.batch import tag_texts, tags_of
from jupyter_llm.api.model import Model
from jupyter_llm.common import interrupts
from jupyter_llm.common.reporting import progress_of_rows
from jupyter_llm.common.row_results import RowError, RowResult
from jupyter_llm.errors import SettingError
from jupyter_llm.redaction import identifiers
from jupyter_llm.redaction.identifiers import Span, find_identifiers
from jupyter_llm.redaction.masking import masked, with_repeats, without_overlaps
from jupyter_llm.runtime.tagging import Tagged

NAMES = ("person", "place", "organisation")
KINDS = (*NAMES, *identifiers.KINDS)
_KIND_OF_TAG = {"PER": "person", "PERSON": "person", "LOC": "place", "GPE": "place", "ORG": "organisation"}
_UNREADABLE = RowError(
    "unreadable",
    "The tagger has no tokens for much of this text, so names may be left. Give a model that knows its script.",
)


def redact_texts(texts: list[str], kinds: Sequence[str], regions: list[str], tagger: Model | None) -> list[RowResult]:
    """Each result has the redacted text and its spans. A text that the tagger cannot read has neither."""
    tagged = [Tagged([], False)] * len(texts) if tagger is None else _tag(tagger, texts, kinds)
    results = []
    with progress_of_rows("Redacting", len(texts)) as advance:
        for text, found in zip(texts, tagged, strict=True):
            interrupts.check()
            results.append(RowResult(error=_UNREADABLE) if found.is_unread else _redacted(text, found, kinds, regions))
            advance(1)
    return results


def _tag(tagger: Model, texts: list[str], kinds: Sequence[str]) -> list[Tagged]:
    missing = set(kinds) & set(NAMES) - {_KIND_OF_TAG.get(tag) for tag in tags_of(tagger)}
    if missing and tagger.info.kind == "tagger":
        raise SettingError(f"{tagger.info.source} has no tag for a {min(missing)}. Leave that out of kinds.")
    return tag_texts(tagger, texts)


def _redacted(text: str, tagged: Tagged, kinds: Sequence[str], regions: list[str]) -> RowResult:
    names = [Span(start, end, _KIND_OF_TAG.get(tag, "")) for start, end, tag in tagged.entities]
    names = with_repeats(text, without_overlaps(span for span in names if span.kind in kinds))
    numbers = [span for span in find_identifiers(text, regions) if span.kind in kinds]
    spans = without_overlaps([*numbers, *names])
    return RowResult([masked(text, spans), [span._asdict() for span in spans]])
