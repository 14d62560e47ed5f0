"""`redact`: each row's text, with placeholders for its names, addresses and numbers."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any, Literal

from jupyter_llm.api.loading import find_or_load
from jupyter_llm.common.row_results import RowResult
from jupyter_llm.common.texts import Texts, is_null
from jupyter_llm.errors import SettingError, did_you_mean
from jupyter_llm.frames.pipeline.call import ModelOrName, read_call
from jupyter_llm.frames.pipeline.inputs import reader_of
from jupyter_llm.frames.pipeline.plan import Plan
from jupyter_llm.frames.pipeline.tables import whole_table
from jupyter_llm.frames.run import run
from jupyter_llm.frames.sharing import DiscreetReader, columns_to_share, shared
from jupyter_llm.settings.declared import TABLE_OPTIONS
from jupyter_llm.settings.signatures import takes

_DEFAULT_TAGGER = "bert-ner"
REGIONS = ("US", "GB", "DE", "FR", "IN")


@takes(TABLE_OPTIONS)
def redact(
    frame: Any,
    column: Any,
    kinds: Any = None,
    *,
    share: Any = False,
    patterns: Mapping[str, Any] | None = None,
    names: Iterable[str] = (),
    keep: Iterable[str] = (),
    pseudonyms: Literal["row", "table"] | None = None,
    key: str | bytes | None = None,
    regions: Any = REGIONS,
    into: str = "redacted",
    model: ModelOrName = None,
    **options: Any,
) -> Any:
    """Put placeholders in the place of names, addresses and numbers. It misses some, so it is no guarantee.

    Args:
        column: A column of texts, a list of columns, or a template such as "{subject}: {body}".
        kinds: Some of "person", "place", "organisation", "email", "phone", "card", "account", "date", "address",
            "postcode", "url", "handle", "ip" and "id"; by default, all.
        share: True gives only the redacted text and its error, under a new index. A list of columns keeps those too.
        patterns: Kinds of your own, each with its regular expression.
        names: Names to hide as people, in any letter case.
        keep: Words to leave, in any letter case.
        pseudonyms: "row" numbers each row's people anew, and "table" gives a person one number in all rows.
            By default it is "row", or "table" if there is a key.
        key: A secret from which the numbers are made, so that they are the same in other tables and on Spark.
        regions: The countries whose phone numbers are known even as one run of digits.
        into: The result column's name. `<into>_spans` has each `start`, `end` and `kind`, in the original text.
        model: A token classifier, for the first three kinds; by default, the last one, or else bert-ner is loaded.
        **options: Those of every table method.

    Example:
        >>> pd.DataFrame({"text": ["Write to ada@example.com."]}).llm.redact("text", ["email"], share=True).redacted[0]
        'Write to [EMAIL_1].'
    """
    # The rules take a while to compile, and most users of a table never need them.
    from phonenumbers import SUPPORTED_REGIONS

    from jupyter_llm.redaction.finding import KINDS, Finder
    from jupyter_llm.redaction.names import NAME_KINDS
    from jupyter_llm.redaction.patterns import Patterns
    from jupyter_llm.redaction.pseudonyms import Keyed
    from jupyter_llm.redaction.redacting import Redactor

    reader, is_shared = reader_of(frame, column), share is not False and share is not None
    call = read_call("redact", frame, DiscreetReader(reader) if is_shared else reader, into, options)
    outputs = [(into, "string"), (f"{into}_spans", [{"start": "int", "end": "int", "kind": "string"}])]
    Plan(call, outputs, lambda _: [])  # It refuses an unknown keyword, before a tagger is loaded for nothing.
    others = columns_to_share(frame, share, reader) if is_shared else []
    own, names, keep = Patterns({} if patterns is None else patterns), _words(names, "names"), _words(keep, "keep")
    if both := {each.casefold() for each in names} & {each.casefold() for each in keep}:
        raise SettingError(f"names and keep have {len(both):,} in common. Take them out of one of the two.")
    has_only_own = isinstance(kinds, list | tuple | set) and not kinds and bool(own.kinds or names)
    kinds = [] if has_only_own else _some_of(KINDS if kinds is None else kinds, [*KINDS, *own.kinds], "kinds")
    regions = _some_of(regions, sorted(SUPPORTED_REGIONS), "regions")
    scope = _scope(pseudonyms, key)
    counts_across_rows = scope == "table" and key is None
    if counts_across_rows:
        whole_table(frame, 'pseudonyms="table"', "give key=, a secret from which each executor makes the same numbers")
    tagger = find_or_load(model, "tagger", _DEFAULT_TAGGER) if set(kinds) & set(NAME_KINDS) else None
    redactor = Redactor(
        Finder(kinds, regions, own, names, keep), tagger, Keyed(key) if key else None, counts_across_rows
    )

    def compute(rows: list[Texts]) -> list[RowResult]:
        texts = list(dict.fromkeys(text for (text,) in rows))
        results = dict(zip(texts, redactor.redact(texts), strict=True))
        return [results[text] for (text,) in rows]

    # Even a hash of a name or of the key would let a reader confirm a guess.
    counts = {"patterns": len(own.kinds), "names": len(names), "keep": len(keep), "key": key is not None}
    arguments = {"kinds": kinds, "regions": regions, "pseudonyms": scope, **counts}
    models = [tagger] if tagger else []
    plan = Plan(call, outputs, compute, models=models, arguments=arguments, is_row_wise=not counts_across_rows)
    result = run(frame, plan)
    return shared(result, plan, others) if is_shared and not call.options.show_prompt else result


def _some_of(given: Any, known: Sequence[str], name: str) -> list[str]:
    listed = [given] if isinstance(given, str) else given
    if not isinstance(listed, list | tuple | set) or not listed:
        raise SettingError(f"{name} is a list such as {list(known[:2])}, not {given!r}.")
    spelt = {each.lower(): each for each in known} | {"organization": "organisation"}
    for each in listed:
        if spelt.get(str(each).lower()) not in known:
            hint = did_you_mean(str(each), known, f"Choose from: {', '.join(known)}.")
            raise SettingError(f"{name} cannot hold {each!r}. {hint}")
    return sorted({spelt[each.lower()] for each in listed})


def _words(given: Any, name: str) -> list[str]:
    """A column may be given, so nulls and blanks are passed over. No message quotes a word."""
    listed = [] if given is None else [given] if isinstance(given, str) else given
    if not isinstance(listed, Iterable) or isinstance(listed, Mapping) or hasattr(type(listed), "columns"):
        raise SettingError(f"{name} is a list or a column of texts, not a {type(given).__name__}.")
    words = []
    for position, each in enumerate(listed):
        if is_null(each) or (isinstance(each, str) and not each.strip()):
            continue
        if not isinstance(each, str) or not any(map(str.isalnum, each)):
            raise SettingError(f"In {name}, the item at position {position} is not a text with a letter or a digit.")
        words.append(each.strip())
    return list(dict.fromkeys(words))


def _scope(pseudonyms: object, key: object) -> str:
    if key is not None and not (isinstance(key, str | bytes) and key.strip()):
        raise SettingError("key is a secret text that is not empty. Make one with secrets.token_hex(16), and keep it.")
    if pseudonyms is None:
        return "row" if key is None else "table"
    if not isinstance(pseudonyms, str) or pseudonyms not in ("row", "table"):
        raise SettingError('pseudonyms is "row" or "table". A secret is given as key=.')
    if pseudonyms == "row" and key is not None:
        raise SettingError('A key makes the numbers the same in all rows. Leave out key, or pseudonyms="row".')
    return pseudonyms
