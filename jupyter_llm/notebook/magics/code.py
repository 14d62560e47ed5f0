"""`-f code`: checking an answer's code, asking again if it cannot work, and proposing it."""

import re

from jupyter_llm.common.reporting import listed, reporter
from jupyter_llm.notebook.fixing.checks import CodeCheck
from jupyter_llm.notebook.session.code_cells import code_in, is_other_language
from jupyter_llm.notebook.session.proposals import Proposals
from jupyter_llm.notebook.session.state import NotebookState
from jupyter_llm.runtime.response import Response

_MOST_ATTEMPTS, _MOST_PROBLEMS = 3, 3
_DESCRIBED = re.compile(r"^(?P<name>\w+) is a (?P<kind>\w+ \w+Frame) with ", re.MULTILINE)


def usual_check(state: NotebookState, prompt: str) -> CodeCheck:
    """The tables that the prompt describes are the ones to keep."""
    return CodeCheck(state.shell.user_ns, kept=[found["name"] for found in _DESCRIBED.finditer(prompt)])


def usual_example(prompt: str) -> list[dict[str, str]]:
    """Without one, a small model begins by typing a described table's rows out again. Its code suits any library."""
    if not (found := _DESCRIBED.search(prompt)):
        return []
    table = f"t is a {found['kind']} with 2 rows and 2 columns: 'k' (str), 'v' (int64).\nIts rows:\nk,v\na,1\nb,2"
    return [
        {"role": "user", "content": f"{table}\n\nWrite code that counts the columns of t."},
        {"role": "assistant", "content": "```python\nlen(t.columns)\n```"},
    ]


class CodeAttempts:
    def __init__(self, check: CodeCheck) -> None:
        self._check, self._is_repair = check, check.failed is not None
        self._count = 0
        self._told: list[str] = []

    @property
    def correction(self) -> str:
        """What to add to the question, once an attempt has failed."""
        return f"\n\nYour first code was wrong. {' '.join(self._told)} Write it differently." if self._told else ""

    def code_of(self, response: Response) -> str:
        return self._check.without_made_up_data(code_in(response.text, self._is_repair))[0]

    def asks_again(self, response: Response) -> bool:
        self._count += 1
        # An answer that was cut off would be cut off again, and tools would run a second time.
        if self._count == _MOST_ATTEMPTS or response.finish_reason != "stop" or response.error or response.tool_calls:
            return False
        problems = self._problems(response)
        new = [problem for problem in problems if problem not in self._told]
        if not problems or (not new and response.settings["temperature"] == 0):
            return False
        self._told += new
        reporter().notice(f"The model's code did not pass the check, so it was asked again. {' '.join(problems)}")
        return True

    def propose(self, response: Response, proposals: Proposals, is_shown: bool) -> None:
        code, replaced = self._check.without_made_up_data(code_in(response.text, self._is_repair))
        if replaced:
            reporter().notice(f"The model's code would replace your {listed(replaced)}, so that part is left out.")
        if not code:
            reporter().notice("The answer holds no code, so there is nothing to accept.")
        elif self._check.repeats_failure(code):
            reporter().notice(
                "The model's code is that of the failing cell, so there is nothing to accept. Give a hint."
            )
        else:
            if response.finish_reason == "length":
                reporter().notice("The answer was cut off, so its code may be incomplete. See --max-tokens.")
            if problems := self._problems(response):
                still = f"After {self._count} attempts, the code still does" if self._count > 1 else "The code does"
                reporter().notice(f"{still} not pass the check. {' '.join(problems)}")
            proposals.offer(code, is_shown=is_shown and code in response.text)

    def _problems(self, response: Response) -> list[str]:
        if not (code := self.code_of(response)) or is_other_language(response.text, self._is_repair):
            return []
        return self._check.problems(code)[:_MOST_PROBLEMS]
