"""The user's folder of reviews. It has one file for each question, so verdicts are found again in any table."""

import datetime
import itertools
import json
import os
import re
import shutil
from collections.abc import Collection
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

import platformdirs

from jupyter_llm.common import disk
from jupyter_llm.common.reporting import counted, reporter
from jupyter_llm.errors import LLMError
from jupyter_llm.labelling.hashes import digest
from jupyter_llm.labelling.reviews import files
from jupyter_llm.labelling.reviews.files import Question, StoredReview

if TYPE_CHECKING:
    import pandas

# Any number of questions have these labels.
_YES_OR_NO = {"true", "false", "yes", "no", "1", "0"}


def reviews() -> "pandas.DataFrame":
    """List the reviews that `df.llm.review` has stored, but for those that were given a `file=` elsewhere.

    Returns:
        A row for each, latest first: its `file`, `labels`, `coders`, `count` of labelled texts, and last `date`.

    Example:
        >>> list(jupyter_llm.reviews())
        ['file', 'labels', 'coders', 'count', 'date']
    """
    import pandas

    rows = [
        (
            file,
            stored.question.labels,
            stored.coders,
            len({each.digest for each in stored.verdicts if each.label is not None}),
            datetime.datetime.fromtimestamp(file.stat().st_mtime).replace(microsecond=0),
        )
        for file, stored in _stored_reviews().items()
    ]
    listed = pandas.DataFrame(rows, columns=["file", "labels", "coders", "count", "date"])
    return listed.sort_values("date", ascending=False, ignore_index=True)


def file_for(question: Question, digests: Collection[str]) -> Path:
    """The one file for this question and these rows. Verdicts on them that are in other files are moved into it."""
    stored = _stored_reviews()
    overlaps = {file: _overlap(review, digests) for file, review in stored.items()}
    related = sorted((file for file in stored if overlaps[file]), key=lambda file: -overlaps[file])
    found = [file for file in related if _is_same_question(file, stored[file], question, digests)]
    file = next((each for each in found if stored[each].question.column), None) or _own_file(question, stored)
    for other in related:
        theirs = stored[other].question
        if other in found and ((main := files.read(file)) is None or theirs.fits(main.question)):
            if theirs.column and theirs.claim != question.claim:
                reporter().notice(
                    f"This goes on from the verdicts in {other}, but cannot tell whether they are on the same claim. "
                    "If they are not, give a new file=."
                )
            if other != file:
                _move_verdicts(other, theirs, file, question)
        elif _may_be_same_question(theirs, question) or (not found and _may_be_renamed(theirs, question)):
            reporter().notice(
                f"{other} has verdicts on {counted(overlaps[other], 'row')} of this table, with "
                f"{theirs}. If they answer this question, give that file= and the same labels=."
            )
    return file


def moved(file: Path) -> Path | None:
    """Where a file of ours is now, if it was in the cache folder. None if its verdicts have joined another's."""
    if file.parent != disk.home() / "reviews" or not re.fullmatch(r"[0-9a-f]{24}\.json", file.name):
        return file
    _move_out_of_cache()
    return new if (new := _folder() / file.name).exists() else None


def _folder() -> Path:
    """It is not in the cache, which the system or the user may clear."""
    is_chosen = os.environ.get("JUPYTER_LLM_HOME")
    return (disk.home() if is_chosen else platformdirs.user_data_path("jupyter-llm", appauthor=False)) / "reviews"


def _stored_reviews() -> dict[Path, StoredReview]:
    _move_out_of_cache()
    found = {}
    for file in sorted(_folder().glob("*.json")):
        try:
            if stored := files.read(file):
                found[file] = stored
        except LLMError as error:
            reporter().notice(f"A stored review is left as it is, and not used. {error}")
    return found


def _overlap(stored: StoredReview, digests: Collection[str]) -> int:
    return len({each.digest for each in stored.verdicts if each.digest in digests})


def _own_file(question: Question, stored: dict[Path, StoredReview]) -> Path:
    """Its name follows from the question, so two kernels choose the same. A file that does not fit is passed over."""
    name = digest(json.dumps([question.column, sorted(question.names), question.multi, question.claim]))
    candidates = (_folder() / f"{name}{f'-{number}' if number else ''}.json" for number in itertools.count())
    return next(
        file for file in candidates if not file.exists() or (file in stored and stored[file].question.fits(question))
    )


def _is_same_question(file: Path, stored: StoredReview, question: Question, digests: Collection[str]) -> bool:
    """Where a part of the question is not known, most of the file's verdicts must be on these rows."""
    theirs = stored.question
    is_mostly_here = 2 * _overlap(stored, digests) > len({each.digest for each in stored.verdicts})
    if not theirs.fits(question):
        return False
    if theirs.column is not None:
        return theirs.column == question.column and (theirs.claim == question.claim or is_mostly_here)
    # Format 1 recorded no question. Its name was a hash of all the table's texts, the column and the labels.
    is_this_table = file.name.startswith(digest(json.dumps([sorted(digests), question.column, sorted(question.names)])))
    return is_this_table or (is_mostly_here and not _is_yes_or_no(question))


def _may_be_same_question(theirs: Question, ours: Question) -> bool:
    """Whether it is worth a notice: a file of format 1 that fits, or the same column with a label more or less."""
    if theirs.column is None:
        return theirs.fits(ours)
    return theirs.column == ours.column and (theirs.names < ours.names or ours.names < theirs.names)


def _may_be_renamed(theirs: Question, ours: Question) -> bool:
    """Verdicts from before any model ran are kept under the default name, and the column may have got another."""
    return theirs.column == "label" and theirs.fits(ours) and not _is_yes_or_no(ours)


def _is_yes_or_no(question: Question) -> bool:
    return {name.lower() for name in question.names} <= _YES_OR_NO


def _move_verdicts(source: Path, its_question: Question, target: Path, question: Question) -> None:
    """The target is written before the source is emptied, so a kill loses nothing."""
    with files.editing(source, its_question) as old, files.editing(target, question.completed_by(its_question)) as new:
        new.take_in(old.verdicts)
        old.verdicts = []


def _move_out_of_cache() -> None:
    """Format 1 was kept in the cache folder, where anybody could read it. Another user's files stay."""
    cache, folder = disk.home() / "reviews", _folder()
    for old in sorted(cache.glob("*.json")):
        with disk.explaining(folder), suppress(FileNotFoundError):  # Another kernel may be moving it too.
            facts, new = old.stat(), folder / old.name
            if hasattr(os, "getuid") and facts.st_uid != os.getuid():
                continue
            folder.mkdir(parents=True, exist_ok=True)
            folder.chmod(0o700)
            old.chmod(0o600)
            if new != old:
                with disk.replacing(new.with_stem(f"{old.stem}-{facts.st_mtime_ns}") if new.exists() else new) as draft:
                    shutil.copy2(old, draft)
                old.unlink()
