"""What teaching cost, and how well the student learnt."""

from dataclasses import dataclass

from jupyter_llm.common import html_tables
from jupyter_llm.statistics.shares import percent

_CAUTION = "Agreeing with the teacher is not being right. To know that, check a random sample with review and evaluate."


@dataclass(frozen=True, kw_only=True, repr=False)
class Report:
    teacher: str
    embedder: str
    rows: int
    """Those that have a text. For a large table on Spark, it is estimated from the sample."""
    teacher_rows: int
    """The different texts that the teacher read, the audit's included."""
    examples: int
    audited: int
    """The size of the audit: a random sample of the rows that were left to the student."""
    agreement: float | None
    """The share of the audit that the student labels as its teacher does. None if nothing was audited."""
    interval: tuple[float, float]
    """The agreement's 95% interval."""
    agreement_on_new_rows: float | None
    """An estimate for other tables like this one, where no teacher takes the hardest rows."""
    seconds: float
    warning: str | None

    def __repr__(self) -> str:
        return "\n".join([html_tables.plain_facts(self._facts()), *self._remarks()])

    def _repr_html_(self) -> str:
        return html_tables.page(html_tables.facts(self._facts()), *map(html_tables.paragraph, self._remarks()))

    def _facts(self) -> list[tuple[str, str]]:
        low, high = map(percent, self.interval)
        facts = [
            ("rows", f"{self.rows:,}, in {self.seconds:,.0f} s"),
            ("teacher", f"{self.teacher} read {self.teacher_rows:,}"),
            ("student", f"{self.embedder}" + (f", with {self.examples:,} of your examples" if self.examples else "")),
        ]
        if self.agreement is None:
            return [*facts, ("agreement", "not measured, as no row was audited")]
        measured = f"{percent(self.agreement)} of {self.audited:,} audited rows; 95% interval {low} to {high}"
        return [*facts, ("agreement", measured), ("on new rows", f"about {self.agreement_on_new_rows:.0%}")]

    def _remarks(self) -> list[str]:
        return list(filter(None, [self.warning, _CAUTION]))
