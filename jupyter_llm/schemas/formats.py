"""Times and decimals, for which JSON Schema's own formats make a model invent a zone or run on."""

from typing import Any

DECIMAL = "decimal"
TOLD_AS = "x-told-as"
"""A keyword of our own: what the model is told in the place of a long pattern."""

_DATE = r"[0-9]{4}-(0[1-9]|1[0-2])-(0[1-9]|[12][0-9]|3[01])"
_HOURS_AND_MINUTES = r"([01][0-9]|2[0-3]):[0-5][0-9]"
_TIME = rf"{_HOURS_AND_MINUTES}(:[0-5][0-9](\.[0-9]{{1,6}})?)?"
_OFFSET = f"[+-]{_HOURS_AND_MINUTES}"


def clock_schema(has_date: bool, zone: str | int | None) -> dict[str, Any]:
    """`zone` is Pydantic's constraint. Unless a zone is needed, UTC is +00:00, as a model adds a Z from habit."""
    pattern, told = (f"{_DATE}T{_TIME}", "YYYY-MM-DDTHH:MM:SS") if has_date else (_TIME, "HH:MM:SS")
    if zone is None:
        pattern += f"({_OFFSET})?"
    elif zone != "naive":
        pattern, told = f"{pattern}(Z|{_OFFSET})", f"{told}+HH:MM"
    return {"type": "string", "pattern": f"^{pattern}$", TOLD_AS: told}
