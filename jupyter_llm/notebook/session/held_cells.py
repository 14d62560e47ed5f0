"""Skipping a model's code in a notebook from an earlier release, which put it in a cell and marked that as held."""

from IPython.core.interactiveshell import InteractiveShell

from jupyter_llm.notebook.render.front_end import request_metadata

_NOTE = "Note: This cell was skipped, as nobody has accepted it.\nTo run it, copy its code into a new cell."


def skip_if_held(lines: list[str]) -> list[str]:
    """An input transformer, for front ends without our extension. That one comments such cells out."""
    metadata = request_metadata(InteractiveShell.instance())
    is_held = "jupyter_llm_from" in metadata and "skip-execution" in metadata.get("tags", ())
    return [f"print({_NOTE!r})\n"] if is_held else lines
