"""Reading a codebook: a Series of labels to descriptions, or a frame with a row for each label."""

from typing import Any, NamedTuple

from jupyter_llm.common.reporting import listed
from jupyter_llm.common.texts import is_null
from jupyter_llm.errors import SettingError

_HEADINGS = {
    "label": ("label", "labels", "code", "codes"),
    "description": ("description", "descriptions", "definition", "definitions", "meaning"),
    "example": ("example", "examples"),
}
_WORDS_OF_A_DESCRIPTION = 3


class Code(NamedTuple):
    label: Any
    description: Any
    examples: list[Any]


def read_codebook(given: Any) -> list[Code] | None:
    """None for anything else, such as a column of labels."""
    if hasattr(given, "columns") and hasattr(given, "shape"):
        return _from_frame(given)
    if hasattr(given, "index") and hasattr(given, "iloc") and _is_codebook(given):
        return _merged(given.index.tolist(), given.tolist(), [None] * len(given))
    return None


def _is_codebook(series: Any) -> bool:
    """A table's column is a Series too. It has a name, its values repeat, and its index only numbers the rows."""
    values = [each for each in map(_cleaned, series.tolist()) if each is not None]
    if series.index.nlevels > 1 or not all(isinstance(each, str) for each in values):
        return False
    if _role_of(series.index.name) == "label":
        return True
    if _role_of(series.name) == "label" or len(set(values)) < len(values) or not series.index.is_unique:
        return False
    if series.index.inferred_type == "string":
        is_wordy = sum(len(each.split()) for each in values) >= _WORDS_OF_A_DESCRIPTION * len(values)
        return series.name is None or _role_of(series.name) == "description" or is_wordy
    is_numbered = sorted(series.index.tolist(), key=str) == sorted(range(len(series)), key=str)
    is_wordy = sum(len(each.split()) for each in values) > _WORDS_OF_A_DESCRIPTION * len(values)
    return not is_numbered and (_role_of(series.name) == "description" or (series.name is None and is_wordy))


def _from_frame(frame: Any) -> list[Code]:
    if hasattr(frame, "reset_index") and _role_of(frame.index.name) == "label" and frame.index.name not in frame:
        frame = frame.reset_index()
    # Beside a label, a code is only its number.
    by_role = {_role_of(name): name for name in sorted(frame.columns, key=lambda name: "label" in str(name).lower())}
    if "label" not in by_role or not {"description", "example"} & by_role.keys():
        raise SettingError(
            "A codebook has the columns label and description, and perhaps example, but this frame has "
            f"{listed(list(map(str, frame.columns)))}. {_advice(frame)}"
        )
    return _merged(*(frame[by_role[role]].to_list() if role in by_role else [None] * len(frame) for role in _HEADINGS))


def _advice(frame: Any) -> str:
    """Excel may save a CSV file with another separator, and a sheet may have a title above its headings."""
    for heading in map(str, frame.columns):
        for separator in ";\t|":
            if separator in heading and "label" in map(_role_of, heading.split(separator)):
                return f"Read its file with {separator!r} as the separator, as in pd.read_csv(file, sep={separator!r})."
    if any("label" in map(_role_of, row) for row in frame[:5].to_numpy()):
        return "Its headings seem to be in a later row. Skip the lines above them, as with skiprows= in pandas."
    return "Rename them, or give one column of labels, as in df['label']."


def _merged(labels: list[Any], descriptions: list[Any], examples: list[Any]) -> list[Code]:
    """A label may have several rows, one for each example."""
    codes: dict[Any, Code] = {}
    for position, cells in enumerate(zip(labels, descriptions, examples, strict=True)):
        label, description, example = map(_cleaned, cells)
        if label is None and description is None and example is None:
            continue
        if label is None:
            raise SettingError(f"The codebook's row at position {position} has no label. Give it one, or drop it.")
        code = codes.get(label, Code(label, None, []))
        if description is not None and code.description not in (None, description):
            raise SettingError(f"The codebook has two descriptions of {label!r}. Keep one.")
        own = [] if example is None else example if isinstance(example, list) else [example]
        codes[label] = Code(label, code.description or description, [*code.examples, *own])
    return list(codes.values())


def _role_of(heading: object) -> str | None:
    word = str(heading).strip("\ufeff \xa0").lower()
    return next((role for role, words in _HEADINGS.items() if word in words), None)


def _cleaned(cell: Any) -> Any:
    if isinstance(cell, str):
        return " ".join(cell.split()) or None
    cell = cell.tolist() if hasattr(cell, "tolist") else cell
    return None if is_null(cell) else cell
