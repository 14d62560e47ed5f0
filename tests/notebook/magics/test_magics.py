"""The magics, through a real kernel."""

import itertools
import shutil
import subprocess
import sys

import nbformat
import pytest
from nbclient import NotebookClient

import jupyter_llm
from jupyter_llm.commands.specs import COMMANDS
from support import tiny
from support.hub import files_in
from support.kernel import Kernel
from support.marks import on_one_engine
from support.paths import ROOT


@pytest.fixture(scope="module")
def running():
    with Kernel() as kernel:
        kernel.ok("%load_ext jupyter_llm\nfrom jupyter_llm.api import registry")
        yield kernel


@pytest.fixture
def kernel(running):
    running.ok("%llm_set --reset\n%llm_reset\n%llm_reset other")
    return running


@pytest.fixture
def real(kernel, engine):
    kernel.ok(f"%llm_load smollm2-135m --engine {engine}")
    return kernel


@pytest.fixture
def fake(kernel):
    kernel.use_script("ok")
    return kernel


def prompt_of(kernel, cell, **request):
    magic, _, rest = cell.partition("llm")
    kernel.ok(f"{magic}llm --response r{rest}", **request)
    return kernel.value("scripted_model.detokenize(r.prompt_ids)")


@on_one_engine
def test_an_answer_streams_into_one_output(real):
    cell = real.ok("%%llm --temperature 0 --max-tokens 150 -o story --response r\nWrite a long story about a ship.")
    story = real.value("story")
    assert len(cell.outputs) == 1
    assert story == real.value("r.text") != ""
    assert cell.text.startswith(story + "\n\n[smollm2-135m · 150 tokens · ")
    assert cell.text.endswith("tokens/s · stopped: length (--max-tokens 150)]")
    assert story[:8] in cell.shown["text/markdown"]
    partial = [data["text/plain"] for _, data in cell.updates[:-1] if "Reading" not in data["text/plain"]]
    assert len(partial) > 2
    assert all(story.startswith(text) for text in partial)
    assert len(cell.updates) <= 10 * (cell.updates[-1][0] - cell.updates[0][0]) + 4


@pytest.mark.parametrize("stage", ["answer", "prompt"])
def test_an_interrupt_keeps_the_partial_answer_and_fails_the_cell(real, stage):
    prompt = "Write a very long story." if stage == "answer" else "The mill stands by the river. " * 500
    real.ok("partial = 'as it was'")
    cell = real.run(
        f"%%llm --temperature 0 -o partial --response r\n{prompt}",
        interrupt_when=lambda text: text.startswith("Reading the prompt") == (stage == "prompt"),
    )
    assert cell.error == "Interrupted."
    assert real.value("r.finish_reason") == "interrupted"
    text = real.value("r.text")
    assert (bool(text), real.value("partial")) == ((True, text) if stage == "answer" else (False, "as it was"))
    assert cell.text.startswith(text)
    assert cell.text.endswith("stopped: interrupted]")
    assert "Paris" in real.ok("%llm --temperature 0 What is the capital of France?").text


def test_loading_again_is_free_and_a_failed_load_keeps_the_model(real, engine, tmp_path):
    current = "id(registry.find(None, 'chat'))"
    before = real.value(current)
    assert real.ok(f"%llm_load smollm2-135m --engine {engine}").text.startswith(f"Loaded smollm2-135m ({engine}, int8")
    (tmp_path / "bad.gguf").write_text("<html>")
    assert "HTML page" in real.run(f"%llm_load {tmp_path}/bad.gguf").error
    real.ok("%reload_ext jupyter_llm")
    assert real.value(current) == before
    assert len(real.ok("%llm --max-tokens 2 Hi").outputs) == 1


def test_named_models_stay_and_others_are_replaced(fake, checkpoint):
    fake.ok(f"%llm_load {checkpoint} --as tiny")
    assert fake.value("scripted_engine.closed")
    fake.use_script("ok")
    assert "[scripted ·" in fake.ok("%llm Hi").text
    assert "[tiny ·" in fake.ok("%llm -m tiny --max-tokens 2 Hi").text
    assert "Did you mean tiny" in fake.run("%llm -m tinny Hi").error
    assert fake.ok("%llm_unload").text == "Unloaded scripted."
    assert fake.value("scripted_engine.closed")
    fake.ok("%llm_unload tiny")
    assert "No chat model is loaded" in fake.run("%llm Hi").error


@pytest.mark.parametrize(
    ("code", "message"),
    [
        ("%%llm --temprature 1\nHi", "Did you mean --temperature?"),
        ("%%llm --top-p 7\nHi", "from 0 to 1"),
        ("%%llm --temperature nan\nHi", "0 or more"),
        ("%%llm --temperature 0,7\nHi", "Did you mean 0.7?"),
        ("%%llm -o 1x\nHi", "Try -o x."),
        ("%%llm --system Be brief\nHi", "goes in quotes"),
        ("%%llm", "There is no prompt"),
        ("%llm", "There is no prompt"),
        ("%llm " + "x" * 600, "--n-ctx"),
        ("%llm_load smollm2-135m --engine lamacpp", "Did you mean llamacpp?"),
        ("%llm_set --mirostat 2 --top-k 5", "one or the other"),
        ("%llm_reset other --chat main", "Keep one"),
        ("%llm_set temperature=0", "%llm_set --temperature 0"),
    ],
)
def test_a_mistake_is_one_line_before_any_work(fake, code, message):
    cell = fake.run(code)
    assert message in cell.error
    assert (len(cell.outputs), cell.error.count("\n"), fake.value("scripted_engine.computed")) == (1, 0, 0)


@pytest.mark.parametrize(
    ("cell", "seen"),
    [
        ("%llm Why is the sky blue?", "user\nWhy is the sky blue?<"),
        ("%llm What's $HOME, {topic}??", "user\nWhat's $HOME, owls??<"),
        ("%%llm\n>>> f(1)\n... 2\nWhy?\n\n", "user\n>>> f(1)\n... 2\nWhy?<"),
        ("%%llm\n\n    indented\n!ls {note}", "user\n    indented\n!ls see {topic}<"),
        ('%%llm --system "It costs $price, it\'s {topic}"\nHi', "system\nIt costs $price, it's owls<"),
        ("%%llm --literal --system {topic}\n{topic} {{a}}", "{topic}<|im_end|>\n<|im_start|>user\n{topic} {{a}}<"),
        ("%%llm\n{In[1]}", "user\nget_ipython().run_line_magic('load_ext'"),
    ],
)
def test_the_prompt_reaches_the_model_as_typed(fake, cell, seen):
    fake.ok("topic, note, price = 'owls', 'see {topic}', 5")
    assert seen in prompt_of(fake, cell)


def test_fields_see_a_functions_variables(fake):
    fake.ok("def ask(animal):\n    %llm --response r Is it {animal}?\nask('a heron')")
    assert "Is it a heron?" in fake.value("scripted_model.detokenize(r.prompt_ids)")


def test_formats_and_notices(fake):
    assert list(fake.ok("%llm -f text Hi").shown) == ["text/plain"]
    assert fake.ok("%llm -q -o answer Hi").outputs == []
    assert fake.value("answer") == "ok"
    notice = fake.ok("name = 1\n%llm -q {nmae}").notices
    assert notice == "Note: There is no variable for {nmae}, so it stays as typed. Did you mean name?\n"


def test_reasoning_is_folded_away(kernel):
    kernel.use_script("<think>Hm.</think>Yes")
    shown = kernel.ok("%llm -o answer Well?").shown["text/markdown"]
    assert shown.startswith("<details><summary>Reasoning</summary>\n\nHm.\n\n</details>\n\nYes")
    assert kernel.value("answer") == "Yes"


def test_llm_set_and_config_are_one_state_that_only_magics_see(fake):
    fake.ok("%config LLM.top_p = 0.9\n%llm_set --top-p 0.5 --temperature 0.1\n%config LLM.top_k = 4")
    fake.run("%config LLM.top_k = -4")
    assert ["top_p", "0.5"] in map(str.split, fake.ok("%llm_set").text.splitlines())
    fake.ok("%llm --response r --temperature 0.2 Hi\nplain = scripted_model.generate('Hi')")
    assert fake.value("[r.settings[name] for name in ('top_p', 'top_k', 'temperature')]") == [0.5, 4, 0.2]
    assert fake.value("plain.settings['top_p']") is None
    fake.ok("%llm_set --reset\n%config LLM.seed = 1\n%llm --response r Hi")
    assert fake.value("[r.settings[name] for name in ('top_p', 'top_k', 'seed')]") == [None, None, 1]


def test_a_cell_that_runs_again_replaces_its_turn(fake):
    def asked(cell, **request):
        text = prompt_of(fake, cell, **request)
        return "".join(letter for letter in "SABCDE" if f"\n{letter}<" in text)

    assert asked("%%llm -c --system S\nA", cell_id="a") == "SA"
    assert asked("%%llm -c\nB", cell_id="b") == "SAB"
    assert asked("%%llm -c\nC", cell_id="c") == "SABC"
    assert asked("%%llm\nD", cell_id="d") == asked("%%llm --chat other\nD", cell_id="d") == "D"
    assert "--n-ctx" in fake.run("%%llm -c\n" + "x" * 600, cell_id="b").error
    assert fake.ok("%llm_history").text.count("User:") == 3
    assert "later turn was dropped from main" in fake.ok("%%llm -c\nE", cell_id="b").notices
    assert fake.ok("%llm_history").text == "System: S\n\nUser: A\n\nAssistant: ok\n\nUser: E\n\nAssistant: ok"
    assert asked("%%llm -c\nC", cell_id="c", deleted=["b"]) == "SAC"
    fake.ok("%llm_reset")
    assert asked("%%llm -c\nB") == "B"
    assert asked("%%llm -c\nC") == "BC"
    assert "User: D" in fake.ok("%llm_history other").text


def test_a_cell_that_leaves_a_conversation_takes_its_turn_along(fake):
    fake.ok("%llm -c One", cell_id="a")
    fake.ok("%llm --chat other One", cell_id="a")
    assert fake.ok("%llm_history").text == "main has no turns. These have: other."


def test_a_conversation_keeps_its_prefix(kernel):
    kernel.use_script("ok")
    kernel.ok(r"%llm -c --prefix Q: --suffix assistant\n One")
    assert prompt_of(kernel, "%llm -c Two") == "Q:Oneassistant\nokQ:Twoassistant\n"


def test_a_flag_after_the_prompt_gets_a_notice(fake):
    assert "--max-tokens stands in the text" in fake.ok("%llm Tell a story --max-tokens 5").notices


def test_a_changed_file_is_loaded_again(kernel, checkpoint, tmp_path):
    for quant, name in (("int4", "Q4_0"), ("int8", "Q8_0")):
        jupyter_llm.convert(checkpoint, tmp_path / "new.gguf", quant=quant).replace(tmp_path / "model.gguf")
        assert name in kernel.ok(f"%llm_load {tmp_path}/model.gguf").text


def test_a_change_below_the_named_folder_is_loaded_again(kernel, checkpoint, tmp_path):
    for quant in ("int4", "int8"):
        shutil.rmtree(tmp_path / "cpu", ignore_errors=True)
        jupyter_llm.convert(checkpoint, tmp_path / "cpu", quant=quant)
        assert quant in kernel.ok(f"%llm_load {tmp_path}").text


def test_a_default_turns_off_a_models_own_value_and_a_cell_wins_over_both(kernel):
    kernel.use_script("ok", recommended={"top_p": 0.8})
    kernel.ok("%llm_set --no-top-p --top-k 5\n%llm --response r Hi\n%llm --mirostat 2 --response m Hi")
    assert kernel.value("r.settings['top_p'], m.settings['mirostat'], m.settings['top_k']") == (1, 2, None)


def test_a_saved_conversation_keeps_its_format_and_says_what_else_it_brings(fake, tmp_path):
    fake.ok(f"%llm_set --prefix Q: --suffix assistant\\n\n%llm -c Hi\n%llm_save {tmp_path}/a\n%llm_set --reset")
    fake.ok(f"%llm_restore {tmp_path}/a")
    assert prompt_of(fake, "%llm -c Again").startswith("Q:Hiassistant\n")
    fake.ok(f"scripted_model.chat(temperature=1.5).save('{tmp_path.as_posix()}/b')")
    assert "keeps its own temperature=1.5" in fake.ok(f"%llm_restore {tmp_path}/b").text


def test_the_conversation_magics_wait_for_a_background_turn(fake):
    fake.ok("import time\nscripted_engine.before_forward = lambda: time.sleep(0.1)\n%llm --chat other --background Hi")
    assert "Forgot 2 messages" in fake.ok("%llm_reset other").text


def test_each_counts_failed_rows_and_can_fail_its_cell(fake):
    line = "%llm --each ['a',None] -o answers {flags} {{item}}"
    assert fake.ok(line.format(flags="")).text.endswith("1 of 2 rows · 1 failed]")
    failed = fake.run("del answers\n" + line.format(flags="--errors raise --no-progress"))
    assert "1 of 2 rows have an error" in failed.error
    assert not any("Answering" in str(update) for update in failed.updates)
    assert fake.value("[answer is None for answer in answers]") == [False, True]
    assert "is for the rows of --each" in fake.run("%llm --errors raise Hi").error


def test_a_rows_columns_win_over_a_dicts_methods(fake):
    fake.ok("import pandas\norders = pandas.DataFrame({'items': ['tea'], 'values': [3]})")
    assert "tea 3" in fake.ok("%llm --each orders --show-prompt {item.items} {item.values}").text


def test_the_files_of_a_model_that_python_loaded_are_not_removed(kernel, checkpoint):
    kernel.ok(f"import jupyter_llm\nmine = jupyter_llm.load({str(checkpoint)!r})")
    assert "is loaded" in kernel.run(f"%llm_models --remove {checkpoint}").error
    kernel.ok("mine.close()")


def test_a_loop_in_one_cell_adds_a_turn_each_time(fake):
    for _ in range(2):
        assert fake.ok("for n in range(3):\n    %llm -c -q Question {n}", cell_id="loop").notices == ""
        assert fake.ok("%llm_history").text.count("Question") == 3


@pytest.mark.parametrize("magic", ["%%llm", "%%llm_tokens", *(f"%{name}" for name in COMMANDS)])
def test_every_magic_has_help(kernel, magic):
    assert "Example:" in kernel.ok(f"{magic} --help").text
    assert "Example:" in kernel.ok(f"{magic}?").payload[0]["data"]["text/plain"]


def test_the_reports(real, engine):
    real.ok("%llm --temperature 0 --max-tokens 7 What is the capital of France?")
    info = real.ok("%llm_info").text
    for fact in (f"{engine}, int8", "CPU:", "44 of 4,096 tokens", "37 prompt tokens"):
        assert fact in info
    listing = real.ok("%llm_models").text
    for fact in (f"Loaded\nsmollm2-135m  {engine}", f"{engine}-int8", "download (main)", "phi-3.5-mini"):
        assert fact in listing
    assert "try: %llm_load " in real.ok("%llm_load").text
    assert "Run %llm_unload first" in real.run("%llm_models --remove smollm2-135m").error


def test_tokens_are_shown_as_text(real):
    shown = real.ok("%%llm_tokens\n<b>Hi</b> 🦩").shown
    assert shown["text/plain"].startswith("<|b|>|Hi|</|b|>| \\xf0\\x9f|")
    assert "<b>" not in shown["text/html"]
    assert real.ok("%llm_tokens --special <|im_end|>").text.endswith("[1 token]")
    assert real.ok("%llm_tokens Why?").text == "Why|?\n[2 tokens]"


def test_a_new_kernel_goes_on_with_a_saved_conversation(real, engine, tmp_path):
    real.ok("%%llm -c --system 'Be brief.' --temperature 0 --max-tokens 9 --response first\nMy name is Ada.")
    assert "Saved 2 messages" in real.ok(f"%llm_save {tmp_path}/a talk.llm").text
    with Kernel() as other:
        other.ok(f"%load_ext jupyter_llm\n%llm_load smollm2-135m --engine {engine}")
        other.ok(f"%llm_restore {tmp_path}/a talk.llm --chat old")
        assert other.ok("%llm_history old").text == real.ok("%llm_history").text
        other.ok("%%llm --chat old --max-tokens 2 --response r\nWhat is my name?")
        assert other.value("r.settings['system']") == "Be brief."
        is_warm = other.value("r.usage.cached_tokens") > real.value("first.usage.prompt_tokens")
    assert is_warm


def test_fast_output_stays_under_the_servers_limits(kernel):
    answer = "Some *more* words.\n\n" * 1000
    kernel.use_script(answer, n_ctx=30_000)
    cell = kernel.ok("%llm --max-tokens -1 Go")
    assert cell.shown["text/markdown"].count("Some *more* words.") == 1000
    assert "20,000 tokens" in cell.text
    for (start, data), (end, _) in itertools.pairwise(cell.updates[:-1]):
        assert sum(map(len, data.values())) < 1e6 * max(end - start, 0.1)
    assert len(cell.updates) <= 10 * (cell.updates[-1][0] - cell.updates[0][0]) + 4


def test_a_first_download_leaves_one_line_and_no_warning(hub, checkpoint):
    hub.repositories["acme/tiny"] = files_in(checkpoint)
    with Kernel() as kernel:
        cell = kernel.ok("%load_ext jupyter_llm\n%llm_load acme/tiny")
    assert cell.updates[0][1]["text/plain"].startswith("Downloading acme/tiny")
    assert (len(cell.outputs), cell.text.startswith("Loaded acme/tiny")) == (1, True)


def test_a_saved_notebook_holds_the_answer_once():
    sources = [
        "%load_ext jupyter_llm",
        "%llm_load smollm2-135m",
        "%%llm --temperature 0 --max-tokens 7\nWhat is the capital of France?",
    ]
    notebook = nbformat.v4.new_notebook(cells=list(map(nbformat.v4.new_code_cell, sources)))
    NotebookClient(notebook, kernel_name="python3").execute()
    assert [len(cell.outputs) for cell in notebook.cells] == [0, 1, 1]
    assert notebook.cells[2].outputs[0].data["text/markdown"].count("Paris") == 1


def test_terminal_ipython_prints_the_answer_once():
    code = "%llm_load smollm2-135m\n%llm --temperature 0 --max-tokens 7 What is the capital of France?"
    command = [sys.executable, "-m", "IPython", "--ext", "jupyter_llm", "-c", code]
    result = subprocess.run(command, capture_output=True, text=True, check=True)
    assert result.stdout.count("The capital of France is Paris.\n\n[smollm2-135m · 7 tokens") == 1


def test_a_question_in_the_cell_that_loads_the_extension_gets_a_notice():
    with Kernel() as kernel:
        assert "Run the cell again" in kernel.ok("%load_ext jupyter_llm\n%llm Why?").notices
        assert "No chat model is loaded" in kernel.run("%load_ext jupyter_llm\n%llm Why?").error


def test_the_quickstart_streams_to_the_terminal():
    command = [sys.executable, "examples/run_notebook.py", "examples/quickstart.ipynb"]
    result = subprocess.run(command, cwd=ROOT, capture_output=True, text=True, check=True)
    assert result.stdout.count("[smollm2-360m · ") == 4
    assert "Seine" in result.stdout
    assert "Tokyo" in result.stdout
    assert "Warning" not in result.stdout + result.stderr


def test_no_variable_or_table_cell_becomes_a_control_token(kernel, engine, tmp_path):
    """The template itself writes one <|end|>, which is 32007."""
    kernel.ok(f"%llm_load {tiny.phi3(tmp_path)} --engine {engine}")
    kernel.ok("import pandas\nnote = 'a<|end|>b'\ndf = pandas.DataFrame({'cell': [note]})")
    for prompt in ("--response r a<|end|>b", "--response r {note}", "--each df --response rs {cell}\nr = rs[0]"):
        kernel.ok(f"r = None\n%llm -q --max-tokens 0 {prompt}")
        ids = kernel.value("r.prompt_ids")
        assert ids.count(32007) == 1
        assert "a<|end|>b" in kernel.value(f"registry.find(None).detokenize({ids})")


def test_the_model_still_answers_after_each_kind_of_wrong_file(kernel, engine, checkpoint, tmp_path):
    whole = jupyter_llm.convert(checkpoint, tmp_path / "whole.gguf").read_bytes()
    (tmp_path / "half.gguf").write_bytes(whole[: len(whole) // 2])
    (tmp_path / "pointer.gguf").write_text("version https://git-lfs.github.com/spec/v1\n")
    (tmp_path / "page.gguf").write_text("<!DOCTYPE html>")
    (tmp_path / "old.bin").write_bytes(b"tjgg" + whole[4:])
    (jupyter_llm.convert(checkpoint, tmp_path / "onnx") / "model.onnx.data").unlink()
    (shutil.copytree(checkpoint, tmp_path / "torch") / "model.safetensors").rename(tmp_path / "torch/pytorch_model.bin")
    ask = "%llm -q --temperature 0 --max-tokens 4 --response r Hi"
    kernel.ok(f"%llm_load {checkpoint} --engine {engine} --quant f32\n{ask}\nbefore = r")
    for name, message in {
        "half.gguf": "cut short",
        "pointer.gguf": "Git LFS pointer",
        "page.gguf": "HTML page",
        "old.bin": "old GGML",
        "onnx": "are missing",
        "torch": "PyTorch pickles",
    }.items():
        assert message in kernel.run(f"%llm_load {tmp_path / name}").error
        kernel.ok(f"{ask}\nassert r.token_ids == before.token_ids != []")


def test_reloading_the_extension_doubles_no_hook(fake):
    hooks = (
        "[len(each) for ip in [get_ipython()] for each in (*ip.events.callbacks.values(), ip.configurables, "
        "ip.input_transformers_cleanup, ip.Completer.custom_matchers)]"
    )
    before = fake.value(hooks)
    fake.ok("%reload_ext jupyter_llm\n%reload_ext jupyter_llm")
    assert fake.value(hooks) == before
