"""`fix_grammar`: each row's text with its spelling and grammar corrected."""

from typing import Any

from jupyter_llm.frames.pipeline.call import ModelOrName, read_call
from jupyter_llm.frames.pipeline.inputs import reader_of
from jupyter_llm.frames.pipeline.writing import writing_plan
from jupyter_llm.frames.run import run
from jupyter_llm.settings.declared import TABLE_OPTIONS, TABLE_SETTINGS
from jupyter_llm.settings.signatures import takes

_TASK = "Correct the spelling and grammar of this text. Answer with the corrected text alone."


@takes(TABLE_OPTIONS, TABLE_SETTINGS)
def fix_grammar(frame: Any, column: Any, *, into: str = "corrected", model: ModelOrName = None, **settings: Any) -> Any:
    """Correct each row's spelling and grammar.

    Args:
        column: A column of texts, a list of columns, or a template such as "{subject}: {body}".
        into: The result column's name.
        model: A model, or a loaded one's name; by default, the last chat model.
        **settings: The same for all rows.

    Example:
        >>> list(df.llm.fix_grammar("text", model=model))
        ['text', 'corrected', 'corrected_error']
    """
    call = read_call("fix_grammar", frame, reader_of(frame, column), into, settings)
    return run(frame, writing_plan(call, model, _TASK))
