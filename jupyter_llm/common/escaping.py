"""Writing text so that a Markdown renderer or a terminal shows it and does nothing else."""

import re

from jupyter_llm.common.terminal import printable

# MathJax searches the finished page, and only an element of its own keeps a sign from opening a formula.
_SPELLINGS = {"$": "<span>&#36;</span>", "\\": "<span>&#92;</span>", "<": "&lt;", ">": "&gt;", "&": "&amp;"}
_ACTIVE = re.compile(
    r"(?P<url>https?://[\w.-]+(?::\d+)?(?:[/?#][\w./?#=&%+~:-]*[\w/=])?)"
    r"|[$\\<>&`*#|~\[@]|(?<![A-Za-z0-9])_|_(?![A-Za-z0-9])"
    # A renderer's own link detection would swallow the escapes that follow it.
    r"|:(?=//)|(?<=[Ww]{3})\."
    # What would begin a list or underline a heading.
    r"|^[-+=:]|(?<=\d)[.)](?=\s|$)",
    re.ASCII,
)


def escape(line: str) -> str:
    """One line of text as Markdown. A web address becomes a link that shows where it leads."""
    return _ACTIVE.sub(lambda found: f"<{found[0]}>" if found["url"] else _spell(found[0]), line)


def escape_all(text: str) -> str:
    """Text for the inside of a `<code>` element, where Markdown would still be read."""
    return re.sub(r"[!-/:-@\[-`{-~\n]", lambda found: f"&#{ord(found[0])};", text)


def as_html(text: str) -> str:
    """Text for the inside of an HTML element, on one line, and safe from Markdown and MathJax."""
    spellings = {**_SPELLINGS, "\n": "<br>"}
    return re.sub(r"[<>&\"'$\\`@\n]", lambda found: spellings.get(found[0]) or _spell(found[0]), printable(text))


def small(content: str) -> str:
    """A line of small print, from content that is already escaped."""
    return content and f'<small style="opacity: 0.65">{content}</small>'


def folded(summary: str, content: str) -> str:
    """A line of text that opens on a click, to show content that is already escaped."""
    return f"<details><summary><small>{as_html(summary)}</small></summary><blockquote>{content}</blockquote></details>"


def _spell(character: str) -> str:
    return _SPELLINGS.get(character) or f"&#{ord(character)};"
