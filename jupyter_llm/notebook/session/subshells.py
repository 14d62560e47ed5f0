"""Letting clicks through while a cell runs.

JupyterLab sends them to a subshell, which has a thread of its own. ipykernel 7.4 passes each on to whichever shell
last wrote to its comm, so a button that a cell has made or changed would wait for the main one.
"""

from typing import Any


def keep_on_subshell(comm: Any) -> None:
    if hasattr(comm, "_reply_subshell_for"):
        comm._reply_subshell_for = lambda _data, addressed_to: addressed_to


def keep_widgets_on_subshell(widget: Any) -> None:
    keep_on_subshell(widget.comm)
    for child in getattr(widget, "children", ()):
        keep_widgets_on_subshell(child)
