"""The panel's chat: questions about an attached table, and questions that get no answer."""

import pytest

from support.kernel import Kernel

SETUP = """
%load_ext jupyter_llm
import re, threading, pandas
from support.panel import *
chat = chat_of(state())
sales = pandas.DataFrame({'city': ['Oslo', '<b>Rome'] * 50, 'price': range(100)})
def send(question, *names):
    assert chat.send(question, [chat.attachment(name) for name in names]), chat.status_html
    settle()
    return chat.turns_html()[-1]
def prompt():
    return scripted_model.detokenize(scripted_model.last_response.prompt_ids)
"""


@pytest.fixture(scope="module")
def shared_kernel():
    with Kernel() as kernel:
        kernel.ok(SETUP)
        yield kernel


@pytest.fixture
def kernel(shared_kernel):
    shared_kernel.use_script("ok", n_ctx=8000, batch_tokens=512)
    shared_kernel.ok("chat.clear()")
    return shared_kernel


def test_a_question_about_a_table_is_computed_and_to_cells_repeats_the_talk(kernel):
    total = kernel.value("send('What is the total price?', 'sales')")
    assert [each in total for each in ("4950", "100 rows", "sales[", "sees only")] == [True, True, True, False]
    grouped = kernel.value("send('What is the mean price by city?', 'sales')")
    assert ("&lt;b&gt;Rome" in grouped, "<b>Rome" in grouped) == (True, False)
    told = kernel.value("send('Why is that?', 'sales')")
    assert ("the model sees only the first 10 of 100 rows.<" in told, "end of answer" in told) == (True, True)
    assert "sees only" in kernel.value("send('Describe it.', 'sales')")
    prompt = kernel.value("prompt()")
    assert (prompt.count("4950"), prompt.count("The variable sales")) == (1, 1)

    _setup, *cells = kernel.value("chat.as_cells()")
    assert cells[0] == "%%llm --table sales\nWhat is the total price?"
    assert ["4950" in kernel.ok(cell).text for cell in cells] == [True, False, False, False]
    assert kernel.value("prompt()") == prompt


def test_a_question_that_cannot_be_computed_says_so_and_a_retry_reads_the_table_again(kernel):
    declined = kernel.value("send('What is the mean weight?', 'sales')")
    assert ("not computed" in declined, "sees only the first 10" in declined) == (True, True)
    kernel.ok("sales['weight'] = 3\nchat.retry(); settle()\ndel sales['weight']")
    _question, answer = kernel.value("chat.turns_html()")
    assert ("<b>3</b>" in answer, kernel.value("state().conversations['panel'].messages")) == (True, [])


def test_the_panel_in_a_cell_computes_too_and_undoes_new_chat(kernel):
    kernel.ok("%llm_panel\nattach = next(each for each in walk(panel().widget) if 'llm-attach' in each._dom_classes)")
    kernel.ok("find('Message').value = 'What is the total price?'; attach.value = 'sales'; press('Attach')")
    shown = [kernel.value(f"press({label!r}) or '4950' in said()") for label in ("Send", "New chat", "Undo")]
    assert shown == [True, False, True]


def test_a_retry_that_is_stopped_before_its_first_word_leaves_the_answer(kernel):
    kernel.ok("send('One'); before = chat.turns_html()")
    kernel.use_script("ok", batch_tokens=4)  # It takes several steps to read the prompt.
    kernel.ok("gate = threading.Event(); scripted_engine.before_forward = gate.wait")
    kernel.ok("chat.retry(); chat.stop(); gate.set(); settle()")
    assert kernel.value("chat.turns_html() == before, len(state().conversations['panel'].messages)") == (True, 2)


def test_cells_add_to_the_chat_and_reset_it(kernel):
    kernel.ok("send('One')\n%llm --chat panel Two\nsend('Three')")
    assert kernel.value("re.findall('One|Two|Three', ''.join(chat.turns_html()))") == ["One", "Two", "Three"]
    assert [cell.split("\n")[1] for cell in kernel.value("chat.as_cells()[1:]")] == ["One", "Two", "Three"]
    kernel.ok("%llm_reset panel")
    assert kernel.value("chat.turns_html(), chat.can_undo") == ([], False)
