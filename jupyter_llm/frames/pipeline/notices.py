"""Telling a user how many rows have an error or a warning, and of which kinds."""

import collections
from collections.abc import Iterable, Sequence

from jupyter_llm.common.reporting import reporter
from jupyter_llm.common.row_results import RowError, RowResult, RowWarning, first_caveats
from jupyter_llm.errors import LLMError

_KINDS_TOLD = 3


def report_errors(results: Sequence[RowResult], where: str, policy: str) -> None:
    """`policy` is the option `errors`: "keep" gives a notice, and "raise" an error."""
    if errors := [each.error for each in results if each.error]:
        heading = f"{len(errors):,} of {len(results):,} rows have an error"
        if policy == "raise":
            raise LLMError(f"{heading}. {_by_kind(errors)} To get the other rows, set errors to keep.")
        reporter().notice(f"{heading}; see {where}. {_by_kind(errors)}")


def report_warnings(results: Sequence[RowResult], where: str) -> None:
    if warnings := first_caveats(each.warnings for each in results):
        reporter().notice(
            f"{len(warnings):,} of {len(results):,} rows have a warning; see {where}. {_by_kind(warnings)}"
        )


def _by_kind(problems: Iterable[RowError | RowWarning]) -> str:
    """The count and the first message of each of the commonest kinds."""
    messages = collections.defaultdict[str, list[str]](list)
    for problem in problems:
        messages[problem.kind].append(problem.message)
    commonest = sorted(messages.values(), key=len, reverse=True)
    told = [f"{len(kind):,} of them: {kind[0]}" for kind in commonest[:_KINDS_TOLD]]
    rest = sum(map(len, commonest[_KINDS_TOLD:]))
    return " ".join([*told, f"{rest:,} of other kinds."] if rest else told)
