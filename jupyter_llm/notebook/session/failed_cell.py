"""The last cell that failed."""

import traceback
from dataclasses import dataclass


@dataclass(frozen=True)
class FailedCell:
    code: str
    error: BaseException

    def as_text(self) -> str:
        cause = "".join(traceback.format_exception_only(self.error)).strip()
        return f"This cell failed:\n```python\n{self.code.strip()}\n```\nThe error was: {cause}"
