"""A text as coloured tokens, and an answer coloured by its tokens' probabilities. Both are static HTML."""

import codecs
import html
import math
from collections.abc import Callable, Sequence

from jupyter_llm.common.escaping import as_html, small
from jupyter_llm.common.reporting import counted
from jupyter_llm.common.terminal import printable
from jupyter_llm.notebook.render.display import Bundle
from jupyter_llm.runtime.response import Response

# See-through, so that the theme's own text colour stays readable on them.
_COLOURS = ("66,133,244", "219,68,55", "244,180,0", "15,157,88", "171,71,188")
_DOUBT = "245,110,0"
_MOST_SHOWN = 5000


def token_bundle(ids: Sequence[int], pieces: Sequence[bytes]) -> Bundle:
    """A token that is part of a character shows its bytes."""
    texts = list(map(_text_of, pieces[:_MOST_SHOWN]))
    count = counted(len(ids), "token")
    if len(ids) > _MOST_SHOWN:
        count += f"; the first {_MOST_SHOWN:,} are shown"
    spans = "".join(
        f'<span title="{id_}" style="background-color: rgba({_COLOURS[position % len(_COLOURS)]},0.3)">'
        + html.escape(text).replace("\n", "↵\n")
        + "</span>"
        for position, (id_, text) in enumerate(zip(ids, texts, strict=False))
    )
    return {
        "text/plain": f"{'|'.join(texts)}\n[{count}]",
        "text/html": f'<pre style="white-space: pre-wrap; margin: 0 0 0.5em">{spans}</pre>{small(count)}',
    }


def coloured_by_probability(response: Response, piece: Callable[[int], bytes]) -> str:
    """The less likely a token was, the stronger its colour."""

    def chance(token: int, logprob: float) -> str:
        return f"{_text_of(piece(token))!r} {math.exp(logprob):.1%}"

    decoder = codecs.getincrementaldecoder("utf-8")(errors="replace")
    spans = [as_html(response.settings["prefill"] or "")]
    for token, logprob, others in zip(
        response.token_ids, response.logprobs or (), response.top_logprobs or (), strict=False
    ):
        alternatives = [chance(other, each) for other, each in others.items() if other != token]
        title = html.escape("\n".join([chance(token, logprob), *alternatives])).replace("\n", "&#10;")
        # A character of several tokens takes the colour of its last.
        text, strength = as_html(decoder.decode(piece(token))), 0.55 * (1 - math.exp(logprob))
        spans.append(f'<span title="{title}" style="background-color: rgba({_DOUBT},{strength:.2f})">{text}</span>')
    return f'<pre style="white-space: pre-wrap; margin: 0 0 0.5em">{"".join(spans)}</pre>'


def _text_of(piece: bytes) -> str:
    return printable(piece.decode(errors="backslashreplace").replace("\r", "␍"))
