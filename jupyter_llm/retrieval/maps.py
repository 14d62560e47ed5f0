"""Vectors as a two-dimensional map."""

import html
import json
import numbers
import textwrap
from collections import Counter
from collections.abc import Sequence
from typing import Any

import numpy as np

from jupyter_llm.common.reporting import reporter
from jupyter_llm.common.texts import is_null
from jupyter_llm.engines.encoder import Vectors

# t-SNE takes seconds for this many. Any others are placed among their nearest.
_LAID_OUT = 1500
_FEWEST_FOR_TSNE = 30
_NEIGHBOURS = 4
_MOST_COLOURS = 20
_HOVER_LENGTH = 240


def coordinates(vectors: Vectors) -> Vectors:
    """Two numbers for each vector, such that close vectors stay close."""
    if len(vectors) < _FEWEST_FOR_TSNE or len(anchors := _anchors(vectors)) < _FEWEST_FOR_TSNE:
        centred = vectors - vectors.mean(axis=0)
        axes = np.linalg.eigh(centred.T @ centred)[1][:, ::-1]
        return np.asarray(centred @ axes[:, :2])
    from sklearn.manifold import TSNE

    perplexity = min(30, len(anchors) / 4)
    places = TSNE(perplexity=perplexity, max_iter=500, random_state=0).fit_transform(anchors)
    return np.concatenate(
        [_among(vectors[start : start + 2000], anchors, places) for start in range(0, len(vectors), 2000)]
    )


def _anchors(vectors: Vectors) -> Vectors:
    chosen = np.random.default_rng(0).permutation(len(vectors))[:_LAID_OUT]
    return np.unique(vectors[chosen], axis=0)


def _among(vectors: Vectors, anchors: Vectors, places: Vectors) -> Vectors:
    gaps = (vectors**2).sum(axis=1)[:, None] + (anchors**2).sum(axis=1) - 2 * vectors @ anchors.T
    nearest = np.argpartition(gaps, _NEIGHBOURS, axis=1)[:, :_NEIGHBOURS]
    gaps = np.maximum(np.take_along_axis(gaps, nearest, axis=1), 1e-6)
    around = places[nearest]
    best = around[np.arange(len(vectors)), gaps.argmin(axis=1)]
    # A neighbour that was laid out far away would pull the point into empty space.
    weights = gaps**-2 / (1 + ((around - best[:, None]) ** 2).sum(axis=2) / (0.1 * places.std()) ** 2)
    return np.asarray((around * weights[..., None]).sum(axis=1) / weights.sum(axis=1, keepdims=True), np.float32)


def figure(vectors: Vectors, texts: Sequence[str], colours: Sequence[Any] | None) -> Any:
    """A Plotly figure, with each text on hover."""
    from plotly import graph_objects
    from plotly.colors import qualitative

    with reporter().progress("Laying out the map", None, ""):
        points = coordinates(vectors)
    # WebGL keeps a large map quick, and a page can hold only a few such.
    trace = graph_objects.Scattergl if len(points) > 2000 else graph_objects.Scatter
    marker: dict[str, Any] = {"size": 9 if len(points) < 200 else 6 if len(points) < 5000 else 3, "opacity": 0.8}
    groups: dict[str, list[int]] = {"": list(range(len(points)))}
    if colours is not None and _is_scale(colours):
        scale = np.array([np.nan if is_null(each) else each for each in colours], np.float64)
        marker |= {"color": scale, "colorscale": "Viridis", "showscale": True}
    elif colours is not None:
        groups = _groups(colours)
    traces = [
        trace(
            x=points[rows, 0], y=points[rows, 1], text=[_hover(texts[row]) for row in rows], name=_as_text(name)
        ).update(mode="markers", marker=marker, hoverinfo="text+name" if name else "text")
        for name, rows in groups.items()
    ]
    hidden, clear = {"visible": False}, "rgba(0,0,0,0)"
    layout = {"xaxis": hidden, "yaxis": hidden, "height": 480, "margin": dict.fromkeys("lrtb", 24), "template": "none"}
    palette = [*qualitative.Plotly, *qualitative.D3, "#888"]
    # See-through, with grey lettering, so that it suits light and dark themes.
    theme = {"paper_bgcolor": clear, "plot_bgcolor": clear, "font": {"color": "#888"}, "colorway": palette}
    layout["hoverlabel"] = {"namelength": -1}
    return graph_objects.Figure(traces, {**layout, **theme, "legend": {"itemsizing": "constant"}})


def as_json(drawn: Any) -> Any:
    # Plotly's toolbar would offer to upload the chart, and with it the user's texts.
    config = {"showSendToCloud": False, "modeBarButtonsToRemove": ["sendChartToCloud"], "displaylogo": False}
    return {**json.loads(drawn.to_json()), "config": config}


def _is_scale(colours: Sequence[Any]) -> bool:
    known = [each for each in colours if not is_null(each)]
    if not all(isinstance(each, numbers.Real) for each in known):
        return False
    are_whole = all(float(each).is_integer() for each in known)  # Such as the numbers of clusters.
    return len(set(known)) > (_MOST_COLOURS if are_whole else _MOST_COLOURS // 2)


def _groups(colours: Sequence[Any]) -> dict[str, list[int]]:
    names = ["(null)" if is_null(each) else str(each) for each in colours]
    counts = Counter(names)
    commonest = sorted(dict(counts.most_common(_MOST_COLOURS)), key=lambda name: (name.isdigit() and len(name), name))
    groups: dict[str, list[int]] = {name: [] for name in commonest}
    if len(counts) > _MOST_COLOURS:
        reporter().notice(
            f"The {_MOST_COLOURS} commonest of {len(counts):,} values have colours, and the others share one."
        )
    for row, name in enumerate(names):
        groups.setdefault(name if name in groups else "(others)", []).append(row)
    return groups


def _hover(text: str) -> str:
    shown = text if len(text) <= _HOVER_LENGTH else text[:_HOVER_LENGTH] + "…"
    return "<br>".join(map(_as_text, textwrap.wrap(shown, 60) if len(shown) > 60 else [shown]))


def _as_text(text: str) -> str:
    """Plotly reads tags in any label, and TeX between dollar signs."""
    return html.escape(text.encode(errors="replace").decode(), quote=False).replace("$", "&#36;")
