"""The panel's HTML. Nothing sanitizes it later, so all text goes through here."""

import html
import json
from collections.abc import Iterable

from pygments import highlight
from pygments.formatters import HtmlFormatter
from pygments.lexers import get_lexer_by_name
from pygments.util import ClassNotFound

from jupyter_llm.common.terminal import printable
from jupyter_llm.notebook.render.markdown import as_inert_html

# Only a script in the page can reach the clipboard. `navigator.clipboard` is missing where the page is plain HTTP.
_COPY = (
    "const put = (copy) => { copy.clipboardData.setData('text/plain', this.dataset.text); copy.preventDefault();"
    " copy.stopImmediatePropagation() }; window.addEventListener('copy', put, true);"
    " this.textContent = document.execCommand('copy') ? 'Copied' : 'The browser refused';"
    " window.removeEventListener('copy', put, true);"
    " setTimeout(() => { this.textContent = this.dataset.label }, 2000)"
)
# Our JupyterLab extension listens for this. Elsewhere the button is hidden.
_INSERT = "this.dispatchEvent(new CustomEvent('jupyter-llm:insert', {bubbles: true, detail: this.dataset.cells}))"
_LONGEST_COLOURED = 20_000


def escaped(text: str) -> str:
    return html.escape(printable(text))


def note(text: str, css_class: str = "llm-note") -> str:
    return text and f'<div class="{css_class}">{escaped(text)}</div>'


def error_note(text: str) -> str:
    return text and f'<div class="llm-error" role="alert">{escaped(text)}</div>'


def meter(share: float | None, label: str) -> str:
    value = "" if share is None else f' value="{share:.3f}"'
    return f'<progress{value} aria-label="{escaped(label)}"></progress>'


def copy_button(text: str, label: str = "Copy") -> str:
    data = f'data-text="{html.escape(text)}" data-label="{escaped(label)}"'
    return f'<button class="llm-link" aria-live="polite" {data} onclick="{_COPY}">{escaped(label)}</button>'


def insert_button(cells: list[str], label: str, tooltip: str) -> str:
    data = f'data-cells="{html.escape(json.dumps(cells))}" title="{escaped(tooltip)}"'
    return f'<button class="llm-link llm-insert" {data} onclick="{_INSERT}">{escaped(label)}</button>'


def question(text: str, attachments: Iterable[tuple[str, str]] = ()) -> str:
    """Each attachment is a label and a text."""
    folded = "".join(folded_text(*each) for each in attachments)
    return f'<article class="llm-user" aria-label="You">{folded}{note(text, "llm-question")}</article>'


def answer(text: str, thoughts: str = "", footer: str = "", notices: Iterable[str] = ()) -> str:
    above = "".join(note(each, "llm-notice") for each in notices)
    folded = folded_text("Reasoning", thoughts, is_open=not text and not footer)
    body = as_inert_html(text, _code_block)
    return f'<article class="llm-answer" aria-label="The model">{above}{folded}{body}{note(footer)}</article>'


def computed_answer(escaped_html: str, code: str) -> str:
    return f'<article class="llm-answer" aria-label="Computed">{escaped_html}{_code_buttons(code)}</article>'


def folded_text(summary: str, text: str, is_open: bool = False) -> str:
    return text and f"<details{' open' * is_open}><summary>{escaped(summary)}</summary>{note(text.strip())}</details>"


def _code_buttons(code: str) -> str:
    return copy_button(code) + insert_button([code], "Insert", "Put this code in a new cell, without running it")


def _code_block(code: str, language: str) -> str:
    code = code.rstrip("\n")
    heading = f"<header><span>{escaped(language)}</span>{_code_buttons(code)}</header>"
    return f'<div class="llm-code">{heading}<pre tabindex="0">{_coloured(code, language)}</pre></div>'


def _coloured(code: str, language: str) -> str:
    try:
        lexer = get_lexer_by_name(language if len(code) < _LONGEST_COLOURED else "text", stripnl=False, ensurenl=False)
    except ClassNotFound:
        return escaped(code)
    return str(highlight(code, lexer, HtmlFormatter(nowrap=True))).removesuffix("\n")
