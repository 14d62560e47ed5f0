"""`generate`: an answer to a prompt for each row."""

from typing import Any

from jupyter_llm.frames.pipeline.call import ModelOrName, read_call
from jupyter_llm.frames.pipeline.inputs import template_of
from jupyter_llm.frames.pipeline.writing import writing_plan
from jupyter_llm.frames.run import run
from jupyter_llm.settings.declared import TABLE_OPTIONS, TABLE_SETTINGS
from jupyter_llm.settings.signatures import takes


@takes(TABLE_OPTIONS, TABLE_SETTINGS)
def generate(frame: Any, prompt: str, *, into: str = "answer", model: ModelOrName = None, **settings: Any) -> Any:
    """Answer a prompt for each row.

    Args:
        prompt: A text with `{column}` fields.
        into: The result column's name.
        model: A model, or a loaded one's name; by default, the last chat model.
        **settings: The same for all rows.

    Example:
        >>> countries = pd.DataFrame({"name": ["France"]})
        >>> countries.llm.generate("What is the capital of {name}?", model=model).answer[0]
        'The capital of France is Paris.'
    """
    call = read_call("generate", frame, template_of(frame, prompt), into, settings)
    return run(frame, writing_plan(call, model))
