"""Driving the sidebar, in JupyterLab or in Notebook 7."""

import re

from playwright.sync_api import expect

from support import lab
from support.lab import open_sidebar, press, run_cell, scripted_setup, sources, value

CODE = "ran = '<b>'"
ANSWER = f"Use **this**: <img src=x onerror=window.ran=1>\n\n```python\n{CODE}\n```\n\nDone."
CHAT_CELLS = (scripted_setup(f"says({ANSWER!r})", n_ctx=4000), "prices = [3, 4]\nprices['a']")


def enter(sidebar, label, text):
    sidebar.get_by_label(label, exact=True).fill(text)
    sidebar.get_by_label(label, exact=True).press("Enter" if label in ("Message", "Longest answer", "Seed") else "Tab")


def attach(sidebar, name):
    chips = sidebar.locator(".jp-LLM-chips pre")
    count = chips.count()
    sidebar.get_by_label("Attach").focus()
    sidebar.get_by_label("Attach").select_option(name)
    expect(chips).to_have_count(count + 1)


def chat_all_round(page):
    sidebar = open_sidebar(page, "Chat")
    log, message = sidebar.get_by_role("log"), sidebar.get_by_label("Message")
    enter(sidebar, "Message", "First {x}")
    expect(sidebar.get_by_role("alert")).to_have_text("No chat model is loaded yet. Press Load above.")
    expect(sidebar.get_by_role("button", name="Load", exact=True)).to_be_visible()
    expect(run_cell(page, 0)).to_contain_text("Loaded scripted")
    expect(sidebar.get_by_role("alert")).to_have_count(0)

    value(page, "globals().update(pause=0.05)")
    message.press("Enter")
    expect(log.locator("strong")).to_have_text("this")
    press(sidebar, "Stop")
    expect(log).to_contain_text("stopped: interrupted")
    expect(log).not_to_contain_text("Done.")
    value(page, "globals().update(pause=0)")
    press(sidebar, "Retry")
    expect(log).to_contain_text("end of answer")
    expect(log.get_by_role("article")).to_have_text(["First {x}", re.compile("<img src=x onerror")])
    assert (log.locator("img").count(), page.evaluate("window.ran")) == (0, None)

    press(log, "Copy")
    expect(log.get_by_role("button", name="Copied")).to_be_visible()
    assert lab.clipboard(page) == CODE

    expect(run_cell(page, 1)).to_contain_text("TypeError")
    for name in ("The active cell", "Its error", "prices"):
        attach(sidebar, name)
    press(sidebar, "Remove Cell: prices = [3, 4]")
    sent = "\n\n".join([*sidebar.locator(".jp-LLM-chips pre").all_text_contents(), "Why\nso?"])
    assert ("TypeError: list indices" in sent, "The variable prices:\n```\n[3, 4]" in sent) == (True, True)
    message.fill("Why")
    page.keyboard.press("Shift+Enter")
    page.keyboard.type("so?\n")
    expect(log.get_by_text("end of answer")).to_have_count(2)
    prompt = value(page, "model.detokenize(model.last_response.prompt_ids)")
    shown = "\n\n".join(log.get_by_label("You").last.locator("div").all_text_contents())
    assert (shown, f"user\n{sent}<|im_end|>" in prompt) == (sent, True)

    enter(sidebar, "Message", "long " * 1000)
    expect(sidebar.get_by_role("alert")).to_contain_text("the context holds 4,000")
    expect(message).to_have_value("long " * 1000)

    log.get_by_role("button", name="Insert").last.click()
    press(sidebar, "To cells")
    expect(page.locator(".jp-Cell")).to_have_count(6)
    inserted, setup, *turns = sources(page)[2:]
    assert (inserted, value(page, "'ran' in dir()"), setup.count("%llm_load scripted")) == (CODE, False, 1)
    for index in (3, 4, 5):
        output = run_cell(page, index)
    expect(output).to_contain_text("end of answer")
    assert ("--seed" in turns[0], value(page, "model.detokenize(model.last_response.prompt_ids)")) == (True, prompt)

    press(sidebar, "New chat")
    expect(log.get_by_role("article")).to_have_count(0)
    expect(message).to_be_focused()
