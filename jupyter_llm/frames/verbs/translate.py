"""`translate`: each row's text in another language."""

from typing import Any

from jupyter_llm.errors import SettingError
from jupyter_llm.frames.pipeline.call import ModelOrName, read_call
from jupyter_llm.frames.pipeline.inputs import reader_of
from jupyter_llm.frames.pipeline.writing import writing_plan
from jupyter_llm.frames.run import run
from jupyter_llm.settings.declared import TABLE_OPTIONS, TABLE_SETTINGS
from jupyter_llm.settings.signatures import takes


@takes(TABLE_OPTIONS, TABLE_SETTINGS)
def translate(
    frame: Any, column: Any, to: str, *, into: str = "translation", model: ModelOrName = None, **settings: Any
) -> Any:
    """Translate each row's text.

    Args:
        column: A column of texts, a list of columns, or a template such as "{subject}: {body}".
        to: A language's name.
        into: The result column's name.
        model: A model, or a loaded one's name; by default, the last chat model.
        **settings: The same for all rows.

    Example:
        >>> list(df.llm.translate("text", "French", model=model))
        ['text', 'translation', 'translation_error']
    """
    if not isinstance(to, str) or not to.strip():
        raise SettingError(f'to is a language\'s name, such as "French", not {to!r}.')
    call = read_call("translate", frame, reader_of(frame, column), into, settings)
    return run(frame, writing_plan(call, model, f"Translate this text into {to}. Answer with the translation alone."))
