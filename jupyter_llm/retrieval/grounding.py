"""Putting passages into a prompt."""

from collections.abc import Mapping, Sequence
from typing import Any

from jupyter_llm.api.model import Model
from jupyter_llm.common.reporting import BufferedReporter, reporter, reporting_to
from jupyter_llm.errors import PromptError
from jupyter_llm.pictures import marks
from jupyter_llm.prompts.messages import Grounding, Message
from jupyter_llm.retrieval.answerability import Lead, judge
from jupyter_llm.retrieval.ranking import Hit


def grounded(
    model: Model, question: str, passages: Sequence[Hit], settings: Mapping[str, Any], decline: bool = True
) -> Message:
    """The question after those of the passages, best first, that leave room for an answer."""
    with reporting_to(BufferedReporter()):
        model.preview(question, **settings)  # Whatever is wrong without the passages is not their fault.
    given = list(passages)
    while given and not _leaves_room(model, _prompt(question, given), settings):
        given.pop()
    if not given:
        raise PromptError(
            f"Not one passage fits beside the question in {model.info.n_ctx:,} tokens. "
            "Load the model with a larger --n-ctx, or make the index with fewer passage_tokens."
        )
    if len(given) < len(passages):
        reporter().notice(
            f"Only {len(given)} of the {len(passages)} closest passages fit. A larger --n-ctx takes more."
        )
    # A picture or a tool may hold what the passages lack.
    is_judged = decline and not marks.pictures_in(question) and not settings.get("tools")
    answered, leads = judge(question, given) if is_judged else (None, ())
    text = _prompt(question, given, leads)
    if leads and not _leaves_room(model, text, settings):
        text = _prompt(question, given)
    return Message.of("user", text, grounding=Grounding(question, tuple(given), answered))


def _prompt(question: str, passages: list[Hit], leads: Sequence[Lead] = ()) -> str:
    """A small model is right far more often if it is shown where to look."""
    numbered = (_quoted(number, passage) for number, passage in enumerate(passages, 1))
    pointers = (f"Most relevant, from [{rank + 1}]: {line}\nLikely answer: {words}" for rank, line, words in leads)
    return "\n\n".join(["Passages:", *numbered, *pointers, f"Answer from the passages above. {question}"])


def _quoted(number: int, passage: Hit) -> str:
    context = f"{passage['context']}\n" if "context" in passage else ""
    return f"[{number}] {context}{passage['text']}"


def _leaves_room(model: Model, prompt: str, settings: Mapping[str, Any]) -> bool:
    try:
        with reporting_to(BufferedReporter()):
            return model.preview(prompt, **settings).leaves_room
    except PromptError:
        return False
