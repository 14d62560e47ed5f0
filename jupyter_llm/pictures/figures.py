"""Matplotlib figures, from whatever a plotting call returned."""

import io
import sys
from typing import Any

from jupyter_llm.common.objects import is_a
from jupyter_llm.common.reporting import reporter
from jupyter_llm.pictures import pixels

_MOST_PARTS = 1000


def figure_of(value: Any, depth: int = 2) -> Any:
    """The one figure of some axes, lines or bars, of a collection of them, or of a seaborn grid. Otherwise None."""
    if "matplotlib" not in sys.modules:
        return None
    if is_a(value, "matplotlib.artist", "Artist") or is_a(value, "seaborn.axisgrid", "_BaseGrid"):
        # A subfigure's own figure is the whole one, and so is a figure's.
        return getattr(value.figure, "figure", None)
    if is_a(value, "numpy", "ndarray") and value.dtype == object:
        value = list(value.flat[: _MOST_PARTS + 1])
    if not depth or not isinstance(value, list | tuple | dict) or len(value) > _MOST_PARTS:
        return None
    figures = (figure_of(part, depth - 1) for part in (value.values() if isinstance(value, dict) else value))
    first = next(figures, None)
    return first if first is not None and all(each is first for each in figures) else None


def as_png(figure: Any, name: str) -> bytes:
    pixels.check_size(int(figure.bbox.width), int(figure.bbox.height), name)
    if _is_blank(figure):
        reporter().notice(
            f"{name} is an empty figure. A notebook closes a figure when its cell ends, so plt.gcf() then makes a "
            "new one. Keep it with fig = plt.gcf() in the cell that draws it, and give fig."
        )
    figure.savefig(stream := io.BytesIO(), format="png", dpi="figure", bbox_inches="tight")
    return stream.getvalue()


def _is_blank(figure: Any) -> bool:
    others = [each for each in figure.get_children() if each is not figure.patch and each not in figure.axes]
    return not others and not any(axes.has_data() or axes.texts or axes.tables or axes.artists for axes in figure.axes)
