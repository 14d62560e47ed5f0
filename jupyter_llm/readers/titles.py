"""The title in a file's properties, which is often one that a program put there."""

import re

_STOCK_TITLE = re.compile(
    r"^microsoft \w+ -|\.[a-z]\w{1,3}$|[\\_]|^(about|https?|file):|^[\W\d]*$|\btemplate\b"
    r"|^\W*(untitled|unknown|anonymous|unspecified|no title)\b"
    r"|^(title|(word |new )?do[ck]ument|slide|book|sheet|layout|print|scan\w*)[\W\d]*$"
    r"|^(powerpoint[ -])?pr[eéä]sentation( powerpoint)?[\W\d]*$",
    re.IGNORECASE,
)


def stated_title(title: str | None) -> str:
    """Empty unless a person seems to have written it."""
    title = " ".join((title or "").split())
    return "" if _STOCK_TITLE.search(title) else title
