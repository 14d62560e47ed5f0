"""Finding the rows that were checked, in whatever form their truth comes."""

import collections
import math
import zlib
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from jupyter_llm.common.reporting import listed, reporter
from jupyter_llm.common.texts import as_list, in_order_of
from jupyter_llm.errors import PromptError, SettingError
from jupyter_llm.frames.findings.sources import Key, LocalSource, Source, keys_of
from jupyter_llm.frames.pipeline.inputs import RowReader, check_is_column, reader_of
from jupyter_llm.frames.pipeline.rows import texts_of
from jupyter_llm.frames.pipeline.tables import Table, table_of
from jupyter_llm.labelling.reviews.review import COLUMN_NOTE, PICK_NOTE, Review
from jupyter_llm.labelling.reviews.sheets import as_written

# A text that is expected this often in a sample stands there just once in fewer than 1 of 1,000 samples.
_MANY_DRAWS = 10
_CLEAR_ODDS = math.log(20)
_ONLY_RANDOM = "Only a random sample can measure"


@dataclass(frozen=True)
class Sample:
    table: Table
    """The rows that were drawn."""
    truths: list[Any]
    """One for each of those rows. It is None for one that a review drew and has no verdict on."""
    shared_by: list[float]
    """For each row, how many of them have their truth from its verdict."""
    reader: RowReader | None
    """What reads a row's text, if that is known."""
    by: list[Any] = field(default_factory=list)
    """The columns of the groups that it was drawn within."""
    review: Review | None = None
    is_of_texts: bool = False
    """Whether each different text had the same chance, and not each row."""


def read_sample(source: Source, truth: Any, reader: RowReader | None) -> Sample:
    """From a column's name, a Series or list, a review, or a frame of `text` and `label`."""
    columns = list(source.frame.columns)
    if isinstance(truth, Review):
        return _of_review(source, truth)
    if labelled := table_of(truth.toPandas() if hasattr(truth, "toPandas") else truth):
        return _of_frame(source, labelled)
    if truth is None:
        raise PromptError(
            "There is no truth. Check a random sample, as with check = df.llm.review(...), and give truth=check."
        )
    if not hasattr(truth, "__len__") or isinstance(truth, str) or (isinstance(truth, tuple) and truth in columns):
        check_is_column(truth, columns)
        table = source.rows_with_value(truth)
        return _of_column(source, table, table.values(truth), reader)
    return _of_column(source, *_rows_with_values(source, truth), reader)


def _rows_with_values(source: Source, truth: Any) -> tuple[Table, list[Any]]:
    import pandas

    if not isinstance(source, LocalSource):
        raise SettingError("Spark's rows have no order. Give truth as a column's name, a review or a frame.")
    values = in_order_of(truth, source.frame, "truth")
    if not isinstance(values, pandas.Series):
        values = pandas.Series(as_list(values, "a column's name or values"), dtype=object)
    if len(values) != source.count():
        raise SettingError(f"truth has {len(values):,} values for {source.count():,} rows. Give one for each row.")
    rows = np.flatnonzero(values.notna())
    return source.table.taken(rows.tolist()), values.iloc[rows].tolist()


def _of_column(source: Source, table: Table, truths: list[Any], reader: RowReader | None) -> Sample:
    """Verdicts that were merged in by text stand in all rows with that text, which hardly happens by chance."""
    sample = Sample(table, truths, [1] * len(truths), reader)
    if reader is None or not truths or (share := len(truths) / source.count()) == 1:
        return sample
    texts = texts_of(reader, table)
    copies = collections.Counter(filter(None, texts))
    if share ** (copies.total() - len(copies)) > 1e-3:
        return sample
    if sum(source.matches(reader, copies, []).copies.values()) > copies.total():
        return sample
    return replace(sample, shared_by=[copies[text] if text else 1 for text in texts], is_of_texts=True)


def _of_review(source: Source, review: Review) -> Sample:
    import pandas

    if not len(decided := review.sample):
        if review.pick == "random":
            raise PromptError(f"{_ONLY_RANDOM}, and this review has none yet. Label some rows in its widget first.")
        raise PromptError(
            f'{_ONLY_RANDOM}, and this review has none yet. Label some rows with pick="random". '
            "Diverse and unsure rows are not typical of the table."
        )
    if (gaps := review.gaps) > max(1, len(decided) // 10):
        reporter().notice(
            f"{gaps:,} rows of the sample have no verdict yet, as the table has changed or they were left blank. "
            "Until you label them, the figures are about the other rows."
        )
    undecided = review.undecided
    drawn = table_of(pandas.concat([decided.astype({"label": object}), undecided]) if len(undecided) else decided)
    assert drawn is not None
    return _by_text(source, drawn, reader_of(source.frame, review.column), review.by, review)


def _of_frame(source: Source, labelled: Table) -> Sample:
    pick = labelled.notes.get(PICK_NOTE, {"random": True, "by": []})
    if not pick["random"]:
        raise PromptError(
            f"{_ONLY_RANDOM}, and these rows were picked as diverse, unsure or disputed, so they are not typical of "
            'the table. Check others, with review(pick="random").'
        )
    if not {"text", "label", *pick["by"]} <= set(labelled.columns):
        names = " and ".join(map(str, ["text", "label", *pick["by"]]))
        raise SettingError(f"As a DataFrame, truth needs the columns {names}.")
    labelled_rows = labelled.taken(np.flatnonzero(labelled.is_filled("label")).tolist())
    reader = reader_of(source.frame, labelled.notes.get(COLUMN_NOTE, "text"))
    return _by_text(source, labelled_rows, reader, pick["by"], None, is_drawn=COLUMN_NOTE in labelled.notes)


def _by_text(
    source: Source, drawn: Table, reader: RowReader, by: list[Any], review: Review | None, is_drawn: bool = True
) -> Sample:
    """`is_drawn` is False for a frame of the user's own, which may be a sample of rows or a list of texts."""
    if missing := [name for name in by if name not in list(source.frame.columns)]:
        raise PromptError(f"The sample was drawn within groups of {missing[0]}, so keep that column to weigh it.")
    texts = {text for text in drawn.values("text") if isinstance(text, str)}
    matches, verdicts = source.matches(reader, texts, by), collections.defaultdict(list)
    drawn_keys = _spelt_as(matches.copies, keys_of(drawn, ["text", *by]))
    if by:
        _check_groups(drawn_keys, matches.copies, by, review is not None and len(review.task.table) == source.count())
    for key, label in zip(drawn_keys, drawn.values("label"), strict=True):
        if key[0] in texts:
            verdicts[key].append(label)
    copies = {key: count for key in verdicts if (count := matches.copies.get(key))}
    if not copies:
        raise PromptError(
            f"No row has a truth: none of its {len(texts):,} texts is in this table{' with its group' if by else ''}. "
            "Check that they are the same rows, unchanged."
        )
    draws, seed = {key: len(verdicts[key]) for key in copies}, zlib.crc32(ascii(sorted(texts)).encode())
    if review:
        _check_texts(source, review, len(texts - {key[0] for key in matches.copies}), len(texts))
        wanted, is_of_texts = _draws_here(source, reader, review, draws, matches.copies, seed)
    else:
        # In a sample of rows a verdict stands for one row, and otherwise for all rows with its text.
        odds = math.inf if is_drawn else _log_odds_of_rows(source, reader, draws, copies)
        wanted, is_of_texts = draws if odds > _CLEAR_ODDS else copies, odds < -_CLEAR_ODDS
    wanted = {key: min(count, copies[key]) for key, count in wanted.items()}
    table, keys = matches.take(wanted, seed)
    truths, used = [], collections.Counter[Key]()
    for key in keys:
        truths.append(verdicts[key][used[key] % draws[key]])
        used[key] += 1
    shared_by = [max(1, wanted[key] / draws[key]) for key in keys]
    return Sample(table, truths, shared_by, reader, list(by), review, is_of_texts)


def _spelt_as(here: Collection[Key], keys: Iterable[Key]) -> list[Key]:
    """A group is the same one after CSV, though a month or a date is then a text."""
    groups = {tuple(map(as_written, key[1:])): key[1:] for key in here}
    return [key if key in here else (key[0], *groups.get(tuple(map(as_written, key[1:])), key[1:])) for key in keys]


def _check_groups(drawn: list[Key], here: Collection[Key], by: list[Any], is_whole_table: bool) -> None:
    """A part of the table lacks some checked rows. But one whose group has changed would be lost in silence."""
    texts, groups, drawn_groups = {key[0] for key in here}, {key[1:] for key in here}, {key[1:] for key in drawn}
    in_new_groups = {key[0] for key in here if key[1:] not in drawn_groups}
    renamed = drawn_groups - groups - {key[1:] for key in drawn if key[0] not in in_new_groups}
    for key in drawn:
        if key[1:] in renamed or (is_whole_table and key[0] in texts and key not in here):
            raise PromptError(
                f"The sample was drawn within groups of {listed(list(map(str, by)))}, and rows of "
                f"{listed(list(map(as_written, key[1:])))} are now in another. Put the new groups in a column of "
                "their own, or call review again on this table, which reuses your verdicts."
            )


def _check_texts(source: Source, review: Review, missing: int, checked: int) -> None:
    """A table that is no smaller than the review's lacks a text only if it was edited. Edited rows are not typical."""
    if not missing or source.count() < len(review.task.table):
        return
    message = (
        f"This table lacks {missing:,} of the {checked:,} checked texts, so its texts have changed since the review. "
        "Use them as they were, or call review again on this table, which asks only for the new ones."
    )
    if missing > max(1, checked // 20):
        raise PromptError(message)
    reporter().notice(message)


def _draws_here(
    source: Source, reader: RowReader, review: Review, draws: dict[Key, int], copies: Mapping[Key, int], seed: int
) -> tuple[dict[Key, int], bool]:
    """How many of this table's rows each key's verdicts count for, and whether that makes it a sample of texts.

    The review may have been of another table: a larger one, a random part of this one, or its different texts.
    """
    here = collections.Counter[str]()
    for (text, *_), count in copies.items():
        here[text] += count
    rows_there = len(review.task.table)
    # A null is one of the different values here, and no text there.
    has_all_texts = rows_there < source.count() and len(review.copies) >= source.repeats(reader.columns)[0] - 1
    there = copies
    if any(review.copies[text] != count for text, count in here.items()):
        reviewed = table_of(review.task.table.at(list(range(rows_there))))
        assert reviewed is not None
        found = LocalSource(reviewed).matches(reader, here, review.by).copies
        there = dict(zip(_spelt_as(copies, found), found.values(), strict=True))
    random, wanted = np.random.default_rng(seed), {}
    for key, count in draws.items():
        if copies[key] < there[key]:  # Some of the copies that were drawn are not here.
            wanted[key] = int(random.hypergeometric(copies[key], there[key] - copies[key], count))
        else:
            wanted[key] = round(count * copies[key] / there[key]) if has_all_texts else count
    return wanted, has_all_texts and review.copies.total() == len(review.copies)


def _log_odds_of_rows(source: Source, reader: RowReader, draws: dict[Key, int], copies: dict[Key, int]) -> float:
    """How much likelier these verdicts are as a sample of rows than as a list of different texts.

    A sample favours the common texts, repeats them, and has no text just once that it should have many times.
    """
    if draws == copies:
        return 0
    rows, once = source.count(), [copies[key] for key, count in draws.items() if count == 1]
    if sum(draws.values()) / rows * max(once, default=0) >= _MANY_DRAWS:
        return -math.inf
    if len(once) < len(draws):
        return math.inf
    different, _ = source.repeats(reader.columns)
    return sum(math.log(count * different / rows) for count in once)
