"""`redact`: each row's text, with placeholders for its names, addresses and numbers."""

from collections.abc import Sequence
from typing import Any

from jupyter_llm.api.loading import find_or_load
from jupyter_llm.common.row_results import RowResult
from jupyter_llm.common.texts import Texts
from jupyter_llm.errors import SettingError, did_you_mean
from jupyter_llm.frames.pipeline.call import ModelOrName, read_call
from jupyter_llm.frames.pipeline.inputs import reader_of
from jupyter_llm.frames.pipeline.plan import Plan
from jupyter_llm.frames.run import run
from jupyter_llm.redaction.redacting import KINDS, NAMES, redact_texts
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
    regions: Any = REGIONS,
    into: str = "redacted",
    model: ModelOrName = None,
    **options: Any,
) -> Any:
    """Put placeholders in the place of names, addresses and numbers. It misses some, so it is no guarantee.

    Args:
        column: A column of texts, a list of columns, or a template such as "{subject}: {body}".
        kinds: Some of "person", "place", "organisation", "email", "phone", "card" and "account"; by default, all.
        regions: The countries whose phone numbers are known without their prefix.
        into: The result column's name. `<into>_spans` has each `start`, `end` and `kind`, in the original text.
        model: A token classifier, for the first three kinds; by default, the last one, or else bert-ner is loaded.
        **options: Those of every table method.

    Example:
        >>> pd.DataFrame({"text": ["Write to ada@example.com."]}).llm.redact("text", ["email"]).redacted[0]
        'Write to [EMAIL_1].'
    """
    from phonenumbers import SUPPORTED_REGIONS

    call = read_call("redact", frame, reader_of(frame, column), into, options)
    kinds = _some_of(KINDS if kinds is None else kinds, KINDS, "kinds")
    regions = _some_of(regions, sorted(SUPPORTED_REGIONS), "regions")
    tagger = find_or_load(model, "tagger", _DEFAULT_TAGGER) if set(kinds) & set(NAMES) else None

    def compute(rows: list[Texts]) -> list[RowResult]:
        texts = list(dict.fromkeys(text for (text,) in rows))
        results = dict(zip(texts, redact_texts(texts, kinds, regions, tagger), strict=True))
        return [results[text] for (text,) in rows]

    outputs = [(into, "string"), (f"{into}_spans", [{"start": "int", "end": "int", "kind": "string"}])]
    arguments = {"kinds": kinds, "regions": regions}
    return run(frame, Plan(call, outputs, compute, models=[tagger] if tagger else [], arguments=arguments))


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
