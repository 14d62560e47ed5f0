"""A saved notebook holds no variable's value that was not on the screen."""

import base64
import html
import json

import pytest
from PIL import ExifTags, Image, PngImagePlugin

from support.kernel import Kernel

SETUP = """
%load_ext jupyter_llm
import typing, pydantic
from support.panel import *
from jupyter_llm.api import presets
secret, number, rows = "quokka", 7654321, ["a", "b"]
words, biases, pattern, grammar = ["ok", secret], {101: -7654321.0}, f"ok|{secret}", f'start: "ok" | "{secret}"'
shape = {"enum": ["ok"], "description": secret}
Shape = pydantic.create_model("Shape", __doc__=secret)
"""


@pytest.fixture(scope="module")
def shared_kernel():
    with Kernel() as kernel:
        kernel.ok(SETUP)
        kernel.use_script("ok")
        yield kernel


@pytest.fixture
def kernel(shared_kernel):
    shared_kernel.ok("%llm_set --reset\n%llm_reset")
    return shared_kernel


def record_of(cell):
    """Every state that an output had is checked, as a notebook can be saved at any time."""
    assert "quokka" not in json.dumps(cell.metadata)
    assert "7654321" not in json.dumps(cell.metadata)
    record = cell.of_kind("display_data")[-1]["metadata"]["jupyter_llm"]
    return record.get("answers", [record])[-1]


@pytest.mark.parametrize(
    ("name", "word"),
    [
        *((name, "{secret}") for name in ("system", "prefill", "stop")),
        *((name, "{secret} --suffix assistant\\n") for name in ("context", "prefix")),
        ("suffix", '"{secret} assistant\\n"'),
        *[("stop", "end --stop {words}"), ("choices", "{words}"), ("choices", "ok,{secret}")],
        *[("regex", "{pattern}"), ("grammar", "{grammar}"), ("schema", "{shape}"), ("schema", "Shape")],
        *[("logit_bias", "{biases}"), ("seed", "{number}")],
    ],
)
def test_a_setting_from_a_variable_is_only_named(kernel, name, word):
    flag = f"--{name.replace('_', '-')} {word}"
    for line in (f"%llm {flag}", f"%llm -n 2 {flag}", f"%llm --each rows {flag}", f"%llm_set {flag}\n%llm"):
        record = record_of(kernel.ok(f"%llm_set --reset\n{line} --max-tokens 9 {{item}}"))
        assert (record["withheld"], name in record["settings"], record["settings"]["max_tokens"]) == ([name], False, 9)


@pytest.mark.parametrize(
    "code",
    [
        "%config LLM.system = secret\n%llm Hi",
        "%llm -q -c --system {secret} Hi\n%llm -c And?",
        "presets.save('mine', {'system': secret})\n%llm --preset mine Hi\npresets.delete('mine')",
        "get_ipython().run_line_magic('llm', f'--system {secret} Hi')",
        "%llm_set --system {secret}\n%llm_fix",
        "%llm --background --system {secret} Hi\nstate().background_runs[-1].work.wait()",
        "import jupyter_llm; chat = scripted_model.chat(system=secret); chat.send('Hi'); chat.save(file)\n"
        "%llm_restore {file}\n%llm -c And?",
    ],
)
def test_nor_does_it_get_in_by_another_way(kernel, code, tmp_path):
    kernel.run(f"file = {str(tmp_path / 'talk')!r}; 1 / 0")
    assert record_of(kernel.ok(code))["withheld"] == ["system"]


def test_what_was_typed_is_recorded(kernel):
    kernel.ok('%llm_set --system "Say {nothing}."\n%config LLM.prefill = "o"')
    record = record_of(kernel.ok('%llm --stop "a\\n" --stop b --logit-bias 5=-1 --seed 3 Hi'))
    typed = {"system": "Say {nothing}.", "stop": ["a\n", "b"], "logit_bias": {"5": -1}, "prefill": "o"}
    assert (record["settings"].items() >= typed.items(), record["seed"], record["withheld"]) == (True, 3, [])


def test_a_load_option_from_a_variable_is_only_named(kernel, checkpoint):
    kernel.ok("template = '{# ' + secret + ' #}{{ messages[0].content }}'")
    kernel.ok(f"%llm_load {checkpoint} --as tiny --quant f32 --n-ctx 64 --chat-template {{template}}\n%llm_panel")
    record, code = record_of(kernel.ok("%llm --max-tokens 1 Hi")), kernel.value("copied()")
    kernel.ok("%llm_unload tiny")
    kernel.use_script("ok")
    assert (record["withheld"], record["load_options"]) == (["chat_template"], {"quant": "f32", "n_ctx": 64})
    assert ("--chat-template {template}" in code, "quokka" in code) == (True, False)


def test_a_template_that_was_given_in_python_is_only_named(kernel, checkpoint):
    kernel.ok("import jupyter_llm; template = '{# a quokka #}{{ messages[0].content }}'")
    kernel.ok(f"mine = jupyter_llm.load({str(checkpoint)!r}, quant='f32', chat_template=template)\n%llm_panel")
    code = kernel.value("copied()")
    kernel.ok("mine.close()")
    assert ("--chat-template {chat_template}" in code, "quokka" in code) == (True, False)


@pytest.mark.parametrize("line", ["%llm_set --system {secret}", "%config LLM.system = secret"])
def test_widgets_show_the_field_and_not_its_value(kernel, line):
    def widget_state():
        return html.unescape(kernel.value("repr(ipywidgets.Widget.get_manager_state())"))

    kernel.ok("import ipywidgets\n%llm_set --stop end --stop {words}\n%llm_panel")
    kernel.ok(f"secret = 'quokka {len(line)}'\n{line}")
    kernel.ok("find('Message').value = 'Hi'; press('Send')")
    assert kernel.value("scripted_model.last_response.settings['system'], box('system').value") == (
        f"quokka {len(line)}",
        "{secret}",
    )
    assert ("quokka" in widget_state(), "%%llm --chat talk" in widget_state()) == (False, True)

    chosen = kernel.value("state().defaults.chosen()")
    kernel.ok(kernel.value("copied()").split("\n")[-1])
    assert kernel.value("state().defaults.chosen()") == chosen
    # The sidebar asks for its code at a click, and keeps none.
    assert '--system "quokka' in kernel.value("chat_of(state()).as_cells()")[0]

    kernel.ok("press('New chat'); box('system').value = 'A quokka.'")
    assert "A quokka." in widget_state()
    kernel.ok("secret = 'quokka'")


@pytest.mark.parametrize("flags", ["--prefill {secret}", "--choices {words}", "-c"])
@pytest.mark.parametrize("style", ["markdown", "tokens"])
def test_an_answers_plain_text_holds_no_more_than_is_shown(kernel, style, flags):
    kernel.ok("%llm -q -c {secret}", cell_id="first")
    shown = kernel.ok(f"%llm -f {style} {flags} Hi", cell_id="second").shown
    assert ["quokka" in text for text in shown.values()] == [True, True]


def test_a_thumbnail_holds_neither_its_files_name_nor_its_notes(kernel, tmp_path):
    notes, exif = PngImagePlugin.PngInfo(), Image.Exif()
    notes.add_text("Comment", "quokka")
    exif[ExifTags.Base.Artist] = "quokka"
    Image.new("RGB", (20, 20)).save(tmp_path / "quokka.png", pnginfo=notes, exif=exif)
    kernel.ok(f"import pathlib; scan = pathlib.Path({str(tmp_path / 'quokka.png')!r})")
    shown = kernel.run("%llm What is in {scan}?").of_kind("display_data")[0]["data"]
    assert ("quokka" in shown["text/plain"], b"quokka" in base64.b64decode(shown["image/png"])) == (False, False)


def test_a_long_tool_call_is_shown_whole(kernel):
    call = '<call>\n{"name": "look_up", "arguments": {"name": "' + "x" * 100 + 'quokka"}}\n</call>'
    kernel.ok(f"def look_up(name: str): return 1\ncaller = tool_caller({call!r}, 'Done.')")
    kernel.ok("with mock.patch('jupyter_llm.api.loading.load', return_value=caller):\n    %llm_load caller")
    shown = kernel.ok("%llm --tools look_up Hi").shown
    kernel.use_script("ok")
    assert ["quokka" in text for text in shown.values()] == [True, True]
