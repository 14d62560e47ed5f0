"""Faults in showing an answer, and cells of a size that no model reads."""

import io
import sys
from types import SimpleNamespace

import pytest

from jupyter_llm.notebook.render.answer_view import TerminalView
from support.kernel import Kernel


@pytest.fixture(scope="module")
def kernel():
    with Kernel() as kernel:
        kernel.ok("%load_ext jupyter_llm")
        kernel.use_script("**ok**")
        yield kernel


def run_with_broken(kernel, name):
    kernel.ok(
        f"%llm_reset\nx = None\nbroken = mock.patch('jupyter_llm.notebook.render.{name}', side_effect=ValueError('no'))"
    )
    cell = kernel.ok("with broken:\n    %llm -c -o x Hi")
    assert kernel.value("x") == "**ok**"
    assert "Assistant: **ok**" in kernel.ok("%llm_history").text
    return cell


def test_an_answer_that_cannot_be_formatted_is_shown_as_plain_text(kernel):
    cell = run_with_broken(kernel, "markdown.GrowingMarkdown.render")
    assert list(cell.shown) == ["text/plain"]
    assert cell.text.startswith("**ok**")
    assert cell.notices.count("plain text, since formatting it failed: ValueError: no") == 1


def test_an_answer_that_cannot_be_shown_is_still_kept(kernel):
    assert run_with_broken(kernel, "display.LiveOutput.show").notices.count("could be shown (ValueError: no)") == 1


def test_a_console_shows_the_characters_that_it_lacks_as_escapes(monkeypatch):
    monkeypatch.setattr(sys, "stdout", io.TextIOWrapper(io.BytesIO(), encoding="ascii"))
    TerminalView(SimpleNamespace(display_pub=None)).add("café")
    assert sys.stdout.buffer.getvalue() == rb"caf\xe9"


@pytest.mark.parametrize("start", ["%%llm -o x\n", "\n%llm "])
def test_a_huge_prompt_is_refused_before_ipython_parses_it(kernel, start):
    error = kernel.run(start + "word " * 1_000_001).error
    assert error.startswith("PromptError: The prompt has 5,000,0")
    assert "at most 5,000,000" in error
    assert "\n" not in error
