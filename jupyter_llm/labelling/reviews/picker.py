"""The rows of each pick, given the verdicts so far."""

from collections.abc import Sequence
from functools import cached_property

from jupyter_llm.api.model import Model
from jupyter_llm.errors import PromptError, SettingError
from jupyter_llm.labelling.reviews import picking
from jupyter_llm.labelling.reviews.files import Verdict
from jupyter_llm.labelling.reviews.picking import Progress, Row
from jupyter_llm.labelling.reviews.pool import Pool
from jupyter_llm.labelling.reviews.tally import Tally


class Picker:
    """A person who works alone gets another row for each that they skip. Coders do not, so that they keep in step."""

    def __init__(
        self,
        rows: Sequence[Row],
        n: int,
        seed: int,
        by: Sequence[object],
        threshold: float | None,
        embedder: Model | str | None,
    ) -> None:
        if not rows:
            raise PromptError("No row has a text, so there is nothing to review.")
        self.rows, self.n, self.seed, self.by = rows, n, seed, sorted(map(str, by)) or None
        self.by_key = {row.key: row for row in reversed(rows)}
        self._groups, self._threshold, self._embedder = picking.random_order(rows, seed), threshold, embedder
        if len(self._groups) > n:
            raise SettingError(
                f"by makes {len(self._groups):,} groups, and n is {n:,}, so some would get no row. "
                "Raise n, or make fewer groups."
            )

    @cached_property
    def pool(self) -> Pool:
        return Pool(self.by_key, self.n, self.seed, self._embedder)

    def progress(self, pick: str, tally: Tally, coder: str | None) -> Progress:
        """How far one person has come."""
        if pick == "disputed":
            return self._disputes(tally, coder)
        labelled = tally.labels_of(coder)
        asked = {each.digest for each in self.asked(pick, tally) if each.coder == coder}
        skipped, is_alone = asked - labelled.keys(), tally.is_alone(coder)
        if pick != "random":
            return picking.progress(self._example_rows(pick, tally, is_alone), labelled, skipped)
        replaced, earlier = (skipped, asked) if is_alone else (set(), set())
        order = picking.in_turn(self._groups, replaced)
        rows = picking.drawn_rows(order, self.n, replaced, labelled.keys() | earlier, earlier)
        return picking.sample_progress(rows, labelled, skipped, asked)

    def sample(self, tally: Tally, coder: str | None) -> Progress:
        """The random sample with everybody's verdicts. A coder gets it as far as they have come themselves."""
        verdicts, labelled = self.asked("random", tally), tally.opinions.keys() | tally.settled.keys()
        asked = {each.digest for each in verdicts}
        skipped = asked - labelled
        replaced = skipped if tally.is_alone(coder) else set()
        rows = picking.drawn_rows(picking.in_turn(self._groups, replaced), self.n, replaced, labelled | asked, asked)
        if coder is not None:
            asked, seen = {each.digest for each in verdicts if each.coder == coder}, tally.seen_by(coder)
            labelled, skipped = labelled & seen, skipped & seen
        return picking.sample_progress(rows, labelled, skipped, asked)

    def asked(self, pick: str, tally: Tally) -> list[Verdict]:
        """The verdicts of a pick. A random sample with another seed or other groups is another pick."""
        verdicts = [each for each in tally.verdicts if each.pick == pick]
        return list(filter(self.is_of_sample, verdicts)) if pick == "random" else verdicts

    def is_of_sample(self, verdict: Verdict) -> bool:
        return verdict.seed in (None, self.seed) and verdict.by == self.by

    def _example_rows(self, pick: str, tally: Tally, is_alone: bool) -> list[Row]:
        """Rows that are in another pick are passed over, unless that would part one coder's rows from another's."""
        asked = dict.fromkeys(each.digest for each in self.asked(pick, tally))
        counted, taken = list(asked), set[str]()
        if is_alone:
            counted = [key for key in asked if key in tally.opinions]
            taken = tally.opinions.keys() | {each.digest for each in tally.verdicts if each.pick == "random"}
        wanted = self.n - len(counted)
        order = [] if wanted <= 0 else self._least_sure if pick == "unsure" else self.pool.order(asked, taken)
        return picking.chosen_rows([self.by_key[key] for key in asked], order, wanted, taken | asked.keys())

    @cached_property
    def _least_sure(self) -> list[Row]:
        """Rows with no confidence come first. For a claim, the least sure are the nearest to the threshold."""
        rows = {row.key: row for row in picking.in_turn(self._groups, ())}.values()
        return sorted(
            rows, key=lambda row: -1 if row.confidence is None else abs(row.confidence - (self._threshold or 0))
        )

    def _disputes(self, tally: Tally, coder: str | None) -> Progress:
        """A dispute that is skipped goes to the end, as it still has to be settled."""
        put_off = {each.digest: place for place, each in enumerate(self.asked("disputed", tally))}
        seen = tally.seen_by(coder) if coder else tally.opinions
        found = picking.progress([self.by_key[key] for key in tally.contested if key in seen], tally.settled, ())
        waiting = (row for row in found.rows if row.key in tally.disputed)
        return found._replace(next=min(waiting, key=lambda row: put_off.get(row.key, -1), default=None))
