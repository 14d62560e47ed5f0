"""A chart of shares with their intervals, as SVG. Text takes the page's colour, so it suits light and dark themes."""

import html
import math
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from jupyter_llm.common.terminal import printable
from jupyter_llm.common.texts import shortened
from jupyter_llm.statistics.shares import percent

_MOST_ROWS, _MOST_PANELS, _PANELS_ACROSS = 60, 12, 4
_WIDTH, _GAP, _LINE, _LETTER = 680, 34, 20, 7
_LONGEST_NAME = 28
_BLUE, _ORANGE = "#1e88e5", "#ef6c00"


class Point(NamedTuple):
    """Any of them may be NaN."""

    share: float
    low: float
    high: float
    model_share: float


def chart(rows: Sequence[str], panels: Mapping[str, Sequence[Point]], level: float) -> str:
    """Each panel has a title, and a point for each of the rows. All have the same scale."""
    names = [shortened(name, _LONGEST_NAME) for name in rows[:_MOST_ROWS]]
    shown = [(title, points[:_MOST_ROWS]) for title, points in list(panels.items())[:_MOST_PANELS]]
    largest = max((each for _, points in shown for point in points for each in point if each > 0), default=1)
    step = next(step for step in (0.005, 0.01, 0.02, 0.05, 0.1, 0.2, 0.25) if 4 * step >= largest)
    ticks = [count * step for count in range(math.ceil(largest / step - 1e-9) + 1)]

    across = min(len(shown), _PANELS_ACROSS)
    left, width = _LETTER * max(map(len, names)) + 14, min(_WIDTH / across, 480)
    height = _LINE * (len(names) + 3)
    parts = []
    for number, (title, points) in enumerate(shown):
        down, place = divmod(number, across)
        drawn = _panel(title, names, points, ticks, width - _GAP)
        if not place:
            drawn += "".join(_text(-10, _y(row), name, "end") for row, name in enumerate(names))
        parts.append(f'<g transform="translate({left + place * width:.0f} {down * height})">{drawn}</g>')
    bottom = height * math.ceil(len(shown) / across)
    is_cut = len(rows) > _MOST_ROWS or len(panels) > _MOST_PANELS
    parts.append(f'<g transform="translate({left} {bottom})">{_legend(level, is_cut)}</g>')
    size = f"{left + max(width * across, 560 if is_cut else 400):.0f}", f"{bottom + _LINE}"
    return (
        f'<svg xmlns="http://www.w3.org/2000/svg" role="img" aria-label="Shares and intervals" width="{size[0]}" '
        f'viewBox="0 0 {" ".join(size)}" style="max-width: 100%" font-family="sans-serif" font-size="12" '
        f'fill="currentColor">{"".join(parts)}</svg>'
    )


def _panel(title: str, names: list[str], points: Sequence[Point], ticks: list[float], width: float) -> str:
    scale, bottom = width / ticks[-1], _y(len(names) - 0.5)
    parts = [f'<g font-weight="bold">{_text(0, _LINE / 2, shortened(title, int(width / _LETTER)))}</g>']
    for tick in ticks:
        parts.append(f'<path d="M{tick * scale:.1f} {_LINE}V{bottom}" stroke="currentColor" opacity="0.15"/>')
        parts.append(f'<g font-size="10">{_text(tick * scale, bottom + 10, f"{100 * tick:g}%", "middle")}</g>')
    for row, (name, point) in enumerate(zip(names, points, strict=True)):
        if not math.isnan(point.model_share):
            parts.append(_ring(point.model_share * scale, _y(row)))
        if not math.isnan(point.share):
            tip = "{}: {} ({} to {})".format(name, *map(percent, point[:3]))
            bar = _bar(*(each * scale for each in point[:3]), y=_y(row))
            parts.append(f"<g><title>{html.escape(printable(tip))}</title>{bar}</g>")
    return "".join(parts)


def _legend(level: float, is_cut: bool) -> str:
    estimate = _bar(12, 0, 24, y=6) + _text(32, 6, f"share, with its {100 * level:g}% interval")
    count = _ring(220, 6) + _text(232, 6, "plain count of labels")
    return estimate + count + (_text(380, 6, "Only the first ones are drawn.") if is_cut else "")


def _bar(share: float, low: float, high: float, *, y: float) -> str:
    line = f'<path d="M{low:.1f} {y - 4}v8m0 -4H{high:.1f}m0 -4v8" stroke="{_BLUE}" stroke-width="1.5" fill="none"/>'
    return f'{line}<circle cx="{share:.1f}" cy="{y}" r="3.5" fill="{_BLUE}"/>'


def _ring(x: float, y: float) -> str:
    return f'<circle cx="{x:.1f}" cy="{y}" r="4.5" stroke="{_ORANGE}" stroke-width="1.5" fill="none"/>'


def _text(x: float, y: float, text: str, anchor: str = "start") -> str:
    return f'<text x="{x:.1f}" y="{y + 4}" text-anchor="{anchor}">{html.escape(printable(text))}</text>'


def _y(row: float) -> float:
    return _LINE * (row + 1.5)
