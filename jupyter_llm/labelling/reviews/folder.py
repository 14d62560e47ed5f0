"""The user's folder of reviews. It has one file for each question, so verdicts are found again in any table."""

import datetime
import itertools
import json
import os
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
        A row for each, latest first: its `file`, `labels`, `coders`, `count` of verdicts, and the `date` of the last.

    Example:
        >>> list(jupyter_llm.reviews())
        ['file', 'labels', 'coders', 'count', 'date']
    """
    import pandas

    rows = [
        (
            file,
            stored.question.labels,
            list[str](),
            len({each.digest for each in stored.verdicts if each.label is not None}),
            datetime.datetime.fromtimestamp(file.stat().st_mtime).replace(microsecond=0),
        )
        for file, stored in _stored_reviews().items()
    ]
    listed = pandas.DataFrame(rows, columns=["file", "labels", "coders", "count", "date"])
    return listed.sort_values("date", ascending=False, ignore_index=True)


def file_for(question: Question, digests: Collection[str]) -> Path:
    """The file that holds this question's verdicts on these rows, or else the one that will."""
    stored = _stored_reviews()
    overlaps = {file: _overlap(each, digests) for file, each in stored.items() if _answers(each, question, digests)}
    own_name = digest(json.dumps([question.column, sorted(question.names), question.multi, question.claim]))
    names = (_folder() / f"{own_name}{f'-{number}' if number else ''}.json" for number in itertools.count())
    own = next(name for name in names if name in overlaps or not name.exists())
    file = max([own, *overlaps], key=lambda each: overlaps.get(each, 0))
    for old, each in stored.items():
        if each.question.column is None and _overlap(each, digests) and each.question.has_labels_of(question):
            _take_over(old, each, file, question, digests)
    return file


def moved(file: Path) -> Path:
    """Where a file is now that an earlier release kept in the cache folder."""
    if file.parent == disk.home() / "reviews":
        _move_out_of_cache()
        return _folder() / file.name
    return file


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


def _is_mostly_about(stored: StoredReview, digests: Collection[str]) -> bool:
    return 2 * _overlap(stored, digests) > len({each.digest for each in stored.verdicts})


def _answers(stored: StoredReview, question: Question, digests: Collection[str]) -> bool:
    """A filter's claim is lost in CSV, and the rows must then show that it is the same one."""
    theirs = stored.question
    is_same_claim = theirs.claim == question.claim or (
        None in (theirs.claim, question.claim) and _is_mostly_about(stored, digests)
    )
    return theirs.column == question.column and theirs.has_labels_of(question) and is_same_claim


def _take_over(old: Path, stored: StoredReview, file: Path, question: Question, digests: Collection[str]) -> None:
    """Format 1 recorded no question, and began a new file whenever a row changed. Its name hashes the whole table."""
    is_this_table = old.name.startswith(digest(json.dumps([sorted(digests), question.column, sorted(question.names)])))
    if is_this_table or (_is_mostly_about(stored, digests) and {name.lower() for name in question.names} - _YES_OR_NO):
        with files.editing(file, question.completed_by(stored.question)) as new:
            new.verdicts[:0] = [each for each in stored.verdicts if each not in new.verdicts]
        old.unlink(missing_ok=True)
    else:
        reporter().notice(
            f"{old} has verdicts on {counted(_overlap(stored, digests), 'row')} of this table, and does not say to "
            "which question. If it is this one, give it as file=."
        )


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
