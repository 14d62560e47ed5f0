"""Several people on one question: their names, bringing their files together, and how far they agree."""

import dataclasses
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from jupyter_llm.errors import PromptError, SettingError
from jupyter_llm.labelling.reviews.files import StoredReview, Verdict
from jupyter_llm.labelling.reviews.picking import Row
from jupyter_llm.labelling.reviews.tally import Tally
from jupyter_llm.statistics.agreement import Agreement, agreement_of

UNNAMED = "(unnamed)"


def read_coder(coder: object, known: Sequence[str]) -> str | None:
    """A name that differs from a `known` one only by case is that person's."""
    if coder is None:
        return None
    if not isinstance(coder, str) or coder.strip() in ("", UNNAMED, "text", "settled"):
        raise SettingError(f'coder is a name, such as "ana", and not {coder!r}.')
    return next((name for name in known if name.casefold() == coder.strip().casefold()), coder.strip())


def verdicts_to_merge(
    ours: StoredReview, us: str | None, theirs: StoredReview, them: str | None, file: Path
) -> list[Verdict]:
    """Verdicts with no name, or in a file that has only our own, could replace ours. So `them` must say whose."""
    known = {(each.digest, each.time) for each in ours.verdicts if each.time}
    new = [each for each in theirs.verdicts if (each.digest, each.time) not in known]
    unclear = {None, us} if theirs.coders == [us] else {None}
    if them is None and any(each.coder in unclear for each in ours.lacks(new)):
        raise SettingError(f'{file} has verdicts under no name, or under yours. Say whose they are, as in coder="ben".')
    return [each._replace(coder=them) if them and each.coder in unclear else each for each in new]


def agreement(tally: Tally, rows: Mapping[str, Row], index: Sequence[Any]) -> Agreement:
    """Each text is one unit, however many rows have it."""
    import pandas

    if len(tally.coders) < 2:
        raise PromptError("Agreement needs two coders. Have another label these rows with coder=, or merge their file.")
    labels = {coder or UNNAMED: [given.get(coder) for given in tally.opinions.values()] for coder in tally.coders}
    found = agreement_of(pandas.DataFrame(labels, index=list(tally.opinions), dtype=object))
    keys = list(found.disagreements.index)
    shown = found.disagreements.assign(settled=pandas.Series(map(tally.settled.get, keys), keys, dtype=object))
    shown.insert(0, "text", [rows[key].text for key in keys])
    return dataclasses.replace(found, disagreements=shown.set_axis([index[rows[key].position] for key in keys]))
