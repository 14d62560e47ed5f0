"""Rows that go to a spreadsheet, and the verdicts that come back."""

import collections
import re
from collections.abc import Hashable, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from jupyter_llm.common import disk
from jupyter_llm.common.reporting import counted, listed, reporter
from jupyter_llm.common.texts import is_null, shortened
from jupyter_llm.errors import SettingError, did_you_mean
from jupyter_llm.labelling.labels import Labels, as_labels, plain_label
from jupyter_llm.labelling.reviews.picking import Row
from jupyter_llm.labelling.spelling import LabelColumn, read_label_column, spelt_alike

if TYPE_CHECKING:
    import pandas

_MIDNIGHT = re.compile(r"(?<=\d{4}-\d\d-\d\d)[ T]00:00:00(\.0+)?$")
_TRUTH_VALUES = {"true": "1", "yes": "1", "false": "0", "no": "0"}


def as_written(value: Any) -> str:
    """The same text before and after a CSV file or a spreadsheet, which turn 7 into 7.0 and a date into its text."""
    return "" if is_null(value) else _MIDNIGHT.sub("", str(plain_label(value)))


def write(rows: "pandas.DataFrame", path: Path) -> None:
    """The byte order mark makes Excel read UTF-8."""
    if path.exists():
        reporter().notice(f"{path} is left as it is, as it may hold verdicts. To write it anew, delete it.")
        return
    if "verdict" in rows.columns:
        raise SettingError("The table has a column named verdict, and the sheet needs that name. Rename it.")
    names = [_as_text(name or "row") for name in rows.index.names]
    sheet = rows.astype(object).map(_as_text).rename(index=_as_text, columns=_as_text).assign(verdict="")
    with disk.explaining(path.parent), disk.replacing(path, private=True) as draft:
        sheet.to_csv(draft, index_label=names, encoding="utf-8-sig", errors="backslashreplace")


def read_verdicts(given: Any, index: Sequence[Any], labels: Labels, picked: Sequence[int]) -> dict[int, Any]:
    """The label of each position in the table that has one. `picked` are the positions of the rows that were asked."""
    pairs = _pairs(given, len(index))
    _check_index([_name(key) for key, _ in pairs], [_name(index[at]) for at in picked], len(index))
    positions, verdicts, read = _positions(index), {}, dict[str, Any]()
    for key, cell in pairs:
        if (written := repr(cell)) not in read:
            read[written] = _read_cell(cell, labels, key)
        if read[written] is None:
            continue
        found = positions.get(_name(key), [])
        if not found:
            raise SettingError(f"The table has no row {key!r}. Give the labels under the index of review.rows.")
        if len(found) > 1:
            raise SettingError(f"The table's index has {key!r} more than once. Call reset_index before review.")
        if found[0] in verdicts:
            raise SettingError(f"Row {key!r} has more than one verdict. Keep one.")
        verdicts[found[0]] = read[written]
    if pairs and not verdicts:
        reporter().notice("All of these labels are blank, so nothing was stored. Check that the sheet was saved.")
    return verdicts


def verdicts_by_text(verdicts: Mapping[int, Any], picked: Sequence[Row], rows: Sequence[Row]) -> dict[str, Any]:
    """The label of each text of the pick. Where the picked row has none, another row with its text will do."""
    own, copies = collections.defaultdict(list), dict[str, Any]()
    for row in picked:
        if row.position in verdicts:
            own[row.key].append(verdicts[row.position])
    keys, used = dict.fromkeys(row.key for row in picked), 0
    for row in rows:
        if row.position in verdicts and row.key in keys:
            copies.setdefault(row.key, verdicts[row.position])
            used += 1
    if used < len(verdicts):
        reporter().notice(
            f"The verdicts on {counted(len(verdicts) - used, 'row')} were not stored, as they are not in review.rows. "
            "To use them, raise n or choose another pick."
        )
    if differing := sum(any(label != given[0] for label in given) for given in own.values()):
        reporter().notice(f"The copies of {counted(differing, 'text')} got different labels. The first one counts.")
    return {key: own[key][0] if key in own else copies[key] for key in keys if key in copies}


def _check_index(given: list[str], picked: list[str], height: int) -> None:
    """Under another numbering a few rows are in the pick by chance, and would get other rows' labels."""
    strays = set(given) - set(picked)
    if strays and 1 < len(given) <= len(picked) < height and set(given) == set(map(str, range(len(given)))):
        raise SettingError(
            "These labels are numbered from 0, and so have lost the index of review.rows. "
            "Read the sheet with index_col=0."
        )
    shared = len(set(given)) - len(strays)
    if 0 < 2 * shared < min(len(set(given)), len(set(picked))):
        raise SettingError(
            f"Of these {len(given):,} rows, only {shared:,} are in review.rows, so nothing was stored. "
            "Review the table with the index, pick, seed and by that the sheet was written with."
        )


def _as_text(cell: Any) -> Any:
    """A spreadsheet would run a text that begins like a formula."""
    return f"'{cell}" if isinstance(cell, str) and cell.lstrip().startswith(("=", "+", "-", "@")) else cell


def _pairs(given: Any, height: int) -> list[tuple[Any, Any]]:
    if hasattr(given, "items") and not hasattr(given, "columns"):
        return list(given.items())
    if not hasattr(given, "to_list"):
        raise SettingError(
            f"record takes a Series or a dict, from each row's index to its label, and not a {type(given).__name__}. "
            'Of a sheet, give one column, as in sheet["verdict"].'
        )
    if len(given) != height:
        raise SettingError(
            f"A Series with no index needs a value for each of the table's {height:,} rows, and this has "
            f'{len(given):,}. Give a dict from positions to labels, as in dict(zip(sheet["row"], sheet["verdict"])).'
        )
    return list(enumerate(given.to_list()))


def _positions(index: Sequence[Any]) -> dict[str, list[int]]:
    positions = collections.defaultdict(list)
    for position, key in enumerate(index):
        positions[_name(key)].append(position)
    return positions


def _name(key: Any) -> str:
    if isinstance(key, tuple):
        return str(tuple(map(_name, key)))
    return as_written(key).removeprefix("'")


def _read_cell(cell: Any, labels: Labels, key: Any) -> Any:
    """A label or a list of them, or None for a blank."""
    if is_null(cell := plain_label(cell)) or (isinstance(cell, str) and not cell.strip()):
        return None
    names = [str(each) for each in as_labels(cell)]
    if not set(names) <= set(labels.names):
        typed = read_label_column([cell if isinstance(cell, str) else names])
        as_text = LabelColumn([frozenset(map(str, typed.labels))], typed.multi)
        names = sorted(spelt_alike(LabelColumn([frozenset(labels.names)], labels.multi), as_text)[1].labels)
    places = sorted({_place(name, labels, key) for name in names})
    if not labels.multi and len(places) != 1:
        raise SettingError(
            f"Row {key!r} has {len(places)} labels, and this review takes one. For lists, give multi=True."
        )
    return [labels.values[place] for place in places] if labels.multi else labels.values[places[0]]


def _place(name: str, labels: Labels, key: Any) -> int:
    if name in labels.names:
        return labels.names.index(name)
    is_yes_or_no = set(map(_as_number, labels.names)) <= {0, 1}
    may_be_meant = is_yes_or_no or name.lower() not in _TRUTH_VALUES
    equal = [place for place, own in enumerate(labels.names) if may_be_meant and _as_number(own) == _as_number(name)]
    if len(equal) != 1:
        hint = did_you_mean(name, labels.names, f"They are {listed(labels.names)}.")
        raise SettingError(
            f"Row {key!r} has {shortened(name)!r}, which is not one of the labels, so nothing was stored. {hint}"
        )
    return equal[0]


def _as_number(name: str) -> Hashable:
    """A spreadsheet turns the label "01" into 1, and a person may write 1 or yes for True."""
    try:
        return float(_TRUTH_VALUES.get(name.lower(), name))
    except ValueError:
        return name
