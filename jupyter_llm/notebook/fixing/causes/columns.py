"""Columns, rows and keys that are not there."""

import ast
import re
from collections.abc import Iterator, Mapping
from dataclasses import replace
from itertools import islice

from jupyter_llm.common.objects import is_a
from jupyter_llm.common.reporting import listed
from jupyter_llm.notebook.fixing.failure import Cause, Failure
from jupyter_llm.notebook.fixing.lookup import columns_of, index_names
from jupyter_llm.notebook.fixing.source import called_name, literal_like, literals_in, text_of
from jupyter_llm.notebook.fixing.spelling import nearest
from jupyter_llm.templating.samples import FIRST_VALUES, brief
from jupyter_llm.templating.tables import is_frame, table_kind

_NOT_FOUND = re.compile(r"KeyError|ColumnNotFound|UNRESOLVED_COLUMN|Could not interpret|not the name of a column")
_MOST_KEYS = 10_000


def several_in_single_brackets(failure: Failure) -> Iterator[Cause]:
    match failure.node:
        case ast.Subscript(_, ast.Tuple(items) as key) if isinstance(failure.error, KeyError | ValueError):
            if items and {text_of(item) for item in items} <= set(columns_of(failure.receiver) or ()):
                fix = failure.rewritten({key: f"[{', '.join(map(failure.source_of, items))}]"})
                yield Cause("Several columns are selected with a list, so with double brackets.", fix=fix)


def missing_columns(failure: Failure) -> Iterator[Cause]:
    if not _NOT_FOUND.search(failure.message):
        return
    is_merge = called_name(failure.node) in ("merge", "merge_asof", "join")
    tables = {name: columns for name, table in failure.tables.items() if (columns := columns_of(table)) is not None}
    if is_a(failure.receiver, "pandas", "Series"):
        # In apply with axis=1, a row is a Series whose labels are the columns.
        labels = [label for label in failure.receiver.index[:_MOST_KEYS] if isinstance(label, str)]
        tables = {"The Series": labels} if labels else {}
    elif not is_merge and is_frame(failure.receiver):
        tables = dict(islice(tables.items(), 1))
    causes: list[Cause] = []
    meant: dict[str, str] = {}
    for word in _missing_words(failure):
        if not (lacking := [name for name, columns in tables.items() if word not in columns]):
            continue
        name, near = lacking[0], nearest(word, tables[lacking[0]])
        lacks = f"{name} has no {'column' if name in failure.tables else 'label'} {word!r}."
        if word in index_names(failure.tables.get(name)):
            causes.append(in_the_index(word, name))
        elif near is None:
            causes.append(Cause(f"{lacks} It has {listed([brief(each) for each in tables[name]])}."))
        elif len(lacking) < len(tables):
            advice = "The tables name the key differently, so give left_on and right_on." * is_merge
            causes.append(Cause(f"{lacks} The nearest is {near.name!r}.", advice))
        else:
            causes.append(Cause(f"{lacks} The nearest is {near.name!r}.", f"Write {near.name!r} in its place."))
            meant |= {word: near.name} if near.is_plain else {}
    fix = respelt(failure, meant) if meant and len(meant) == len(causes) else None
    yield from (replace(cause, fix=fix) for cause in causes)


def missing_in_query(failure: Failure) -> Iterator[Cause]:
    found = re.search(r"UndefinedVariableError: name '(\w+)'", failure.message)
    if not found or not (near := nearest(word := found[1], columns_of(failure.receiver) or ())):
        return
    meant = near.name if near.name.isidentifier() else f"`{near.name}`"
    queries = [str(each.value) for each in literals_in(failure.node) if word in str(each.value)]
    fixed = {query: re.sub(rf"""(?<![\w'"@]){word}\b""", lambda _: meant, query) for query in queries}
    fix = respelt(failure, fixed) if near.is_plain and fixed else None
    yield Cause(f"The table has no column {word!r}. The nearest is {near.name!r}.", fix=fix)


def missing_key(failure: Failure) -> Iterator[Cause]:
    if not isinstance(failure.error, KeyError) or not isinstance(failure.node, ast.Subscript):
        return
    if type(owner := failure.look_up(failure.node.value)) is not dict:
        return
    (key,), keys = failure.error.args, list(islice(owner, _MOST_KEYS))
    lacks = f"The dict has no key {brief(key)}."
    if isinstance(key, str) and (near := nearest(key, (each for each in keys if isinstance(each, str)))):
        fix = respelt(failure, {key: near.name}) if near.is_plain else None
        yield Cause(f"{lacks} The nearest is {near.name!r}.", fix=fix)
    else:
        yield Cause(f"{lacks} Its keys are {brief(keys)}.")


def missing_row(failure: Failure) -> Iterator[Cause]:
    """A column's name or a position was taken for a row's label."""
    table, is_look_up = failure.receiver, isinstance(failure.node, ast.Subscript)
    if not isinstance(failure.error, KeyError) or not str(table_kind(table)).startswith("pandas"):
        return
    word = next((word for word in _missing_words(failure) if word in failure.all_columns), None)
    if word and is_a(table, "pandas", "Series") and ".apply(" in failure.code:
        yield Cause("apply gave the function each column, and it needs each row.", "Add axis=1 to the call of apply.")
    elif word and (is_look_up or "found in axis" in failure.message):
        advice = f"Select it with [{word!r}]." if is_look_up else f"Write columns={word!r}."
        yield Cause(f"{word!r} is a column, but was looked for among the rows.", advice)
    elif is_look_up:
        key, rows = failure.error.args[0], f"The rows' labels are {brief(list(table.index[: FIRST_VALUES + 1]))}."
        advice = "For a position, use .iloc[] in place of plain brackets or .loc[]." * isinstance(key, int)
        yield Cause(f"There is no label {brief(key)}. {rows}", advice)


def in_the_index(name: str, table: str) -> Cause:
    return Cause(f"{table} has {name!r} as its index, not as a column.", "Call .reset_index() on that table first.")


def respelt(failure: Failure, words: Mapping[str, str]) -> str | None:
    """The cell with other strings. Where one is right for another table, only the failing statement changes."""
    everywhere = [] if failure.all_columns & words.keys() else [failure.tree]
    for place in (*everywhere, failure.statement):
        found = [literal for literal in literals_in(place) if literal.value in words]
        # Python 3.11 does not always know where a literal stands inside an f-string.
        if found and all(failure.source_of(each)[1:-1] == each.value for each in found):
            edits = {each: literal_like(failure.source_of(each), words[str(each.value)]) for each in found}
            if fix := failure.rewritten(edits):
                return fix
    return None


def _missing_words(failure: Failure) -> list[str]:
    """The strings that the error quotes first. Later ones are the library's list of what there is."""
    first_line = re.split(r"\n|; valid|Did you mean|Expected one of", failure.message)[0]
    typed = [str(each.value) for each in literals_in(failure.statement)]
    for value in failure.values.values():
        typed += [each for each in (value[:100] if type(value) is list else [value]) if type(each) is str]
    quoted = (word for word in typed if re.search(rf"""(['"`]|: ){re.escape(word)}(['"`]|$)""", first_line))
    return list(dict.fromkeys(filter(None, quoted)))


FINDERS = (several_in_single_brackets, missing_key, missing_columns, missing_in_query, missing_row)
