"""The reading of one file: how the user asked for it, and what was left out."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from numbers import Integral
from typing import Literal

from jupyter_llm.common.reporting import counted, listed
from jupyter_llm.common.textfiles import check_encoding
from jupyter_llm.errors import SettingError

Header = int | Literal[False] | None
"""A table's header row, counted from 0; False if it has none; None to find it."""

READ_HIDDEN = "Pass hidden=True to read what is hidden."


@dataclass
class Reading:
    encoding: str | None = None
    header: Header = None
    hidden: bool = False
    """Whether to read what the file's own program does not show."""
    _counts: dict[str, int] = field(default_factory=dict, init=False)
    _names: dict[str, list[str]] = field(default_factory=dict, init=False)
    _advice: list[str] = field(default_factory=list, init=False)

    def __post_init__(self) -> None:
        check_encoding(self.encoding)
        if self.header is not None and self.header is not False:
            if isinstance(self.header, bool) or not isinstance(self.header, Integral) or self.header < 0:
                raise SettingError(
                    f"header is the number of a row, counted from 0, or False for none, and not {self.header!r:.60}."
                )
            self.header = int(self.header)
        if not isinstance(self.hidden, bool):
            raise SettingError(f"hidden is True or False, not {self.hidden!r:.60}.")

    def leave_out(self, noun: str, which: int | Sequence[str] = 1, advice: str = "") -> None:
        """Record things that are not read, such as "hidden sheet", by their count or by their names."""
        names = [] if isinstance(which, int) else list(which)
        if count := which if isinstance(which, int) else len(names):
            self._counts[noun] = self._counts.get(noun, 0) + count
            self._names.setdefault(noun, []).extend(names)
            if advice and advice not in self._advice:
                self._advice.append(advice)

    def omissions(self, name: str) -> str:
        """The one notice of all that was left out, or "" if nothing was."""
        things = [
            counted(count, noun) + (f" ({listed(self._names[noun])})" if self._names[noun] else "")
            for noun, count in self._counts.items()
        ]
        return " ".join([f"Left out of {name}: {'; '.join(things)}.", *self._advice]) if things else ""
