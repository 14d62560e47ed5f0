"""Redacting texts: finding their details, and putting placeholders in their place."""

from dataclasses import dataclass

from jupyter_llm.api.model import Model
from jupyter_llm.common import interrupts
from jupyter_llm.common.reporting import progress_of_rows
from jupyter_llm.common.row_results import RowError, RowResult
from jupyter_llm.redaction.finding import Finder
from jupyter_llm.redaction.names import Reading, check_tags, read_names, read_without_tagger
from jupyter_llm.redaction.normalising import Normalised
from jupyter_llm.redaction.patterns import PatternTimeout
from jupyter_llm.redaction.pseudonyms import Counting, Keyed, identities
from jupyter_llm.redaction.spans import replaced

_UNREADABLE = RowError(
    "unreadable",
    "The tagger has no tokens for much of this text, so names may be left. Give a model that knows its script.",
)


@dataclass(frozen=True, repr=False)
class Redactor:
    finder: Finder
    tagger: Model | None
    keyed: Keyed | None
    counts_across_texts: bool

    def redact(self, texts: list[str]) -> list[RowResult]:
        """Each result has the redacted text and its spans. A text that could not be searched whole has neither."""
        copies = list(map(Normalised, texts))
        shared = self.keyed or (Counting(texts) if self.counts_across_texts else None)
        readings, results = self._read([copy.text for copy in copies]), []
        with progress_of_rows("Redacting", len(texts)) as advance:
            for text, copy, reading in zip(texts, copies, readings, strict=True):
                interrupts.check()
                results.append(self._redacted(text, copy, reading, shared or Counting([text])))
                advance(1)
        return results

    def _read(self, texts: list[str]) -> list[Reading]:
        if self.tagger is None:
            return list(map(read_without_tagger, texts))
        check_tags(self.tagger, self.finder.kinds)
        return read_names(self.tagger, texts, self.finder.kinds)

    def _redacted(self, text: str, copy: Normalised, reading: Reading, numbering: Counting | Keyed) -> RowResult:
        if reading.is_unread:
            return RowResult(error=_UNREADABLE)
        try:
            spans = self.finder.find(text, copy, reading)
        except PatternTimeout as error:
            return RowResult(error=RowError("too long", str(error)))
        kinds = [span.kind for span in spans]
        placeholders = map(numbering.placeholder, kinds, identities(text, spans))
        return RowResult([replaced(text, spans, placeholders), [span._asdict() for span in spans]])
