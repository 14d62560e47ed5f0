"""Every flag of every magic, in each of its spellings, and `%config LLM`, through a real kernel."""

import contextlib
import json
import re
import shutil

import pytest

import jupyter_llm
from support import tiny
from support.hub import COMMIT, FakeHub, files_in
from support.kernel import Kernel
from support.paths import FORMATS
from support.released import ALIASES, DEFAULTS, LLAMACPP_OPTIONS, SETTINGS, adapter, short_and_seeded, thinker

MAGICS = [
    *("llm", "llm_load", "llm_set", "llm_unload", "llm_models", "llm_info", "llm_tokens", "llm_embed", "llm_fix"),
    *("llm_cache", "llm_panel", "llm_save", "llm_restore", "llm_history", "llm_reset"),
]
CELL_SETTINGS = SETTINGS | {"--logprobs 2": {"logprobs": 2}, "--tool-rounds 2": {"tool_rounds": 2}}
# The settings that have a --no- form.
CAN_BE_OFF = {
    *("system", "raw", "context", "prefix", "suffix", "think", "stop", "seed", "top_k", "top_p", "min_p", "typical_p"),
    *("tfs_z", "repeat_penalty", "frequency_penalty", "presence_penalty", "mirostat", "logit_bias", "choices"),
    *("regex", "schema", "grammar", "logprobs", "cache"),
}
WIDGET = "application/vnd.jupyter.widget-view+json"
PLOT = "application/vnd.plotly.v1+json"


@pytest.fixture(scope="module")
def place(tmp_path_factory):
    """The kernel's models, and a home of its own."""
    place = tmp_path_factory.mktemp("magics")
    thinker(place / "chat")
    tiny.bert(place / "bert", query="q:")
    (place / "home/config").mkdir(parents=True)
    shutil.copy(FORMATS / "presets-1.json", place / "home/config/presets.json")
    return place


@pytest.fixture(scope="module")
def running(place):
    with FakeHub() as hub, contextlib.ExitStack() as stack:
        built = jupyter_llm.convert(place / "chat", place / "built")
        hub.repositories["acme/built"] = files_in(built, "one/") | files_in(built, "two/")
        with pytest.MonkeyPatch.context() as environment:
            environment.setenv("JUPYTER_LLM_HOME", str(place / "home"))
            environment.setenv("HF_ENDPOINT", hub.url)
            kernel = stack.enter_context(Kernel())
        kernel.ok("%load_ext jupyter_llm")
        kernel.ok("import jupyter_llm, numpy, pandas, time\ninf = float('inf')")
        kernel.ok(f"mine = jupyter_llm.load({str(place / 'chat')!r}, quant='f32')")
        kernel.ok(f"%llm_load {place}/chat --as second --quant f16\n%llm_load {place}/bert --as vectors")
        yield kernel


@pytest.fixture
def kernel(running, place):
    running.ok(f"%llm_load {place}/chat --quant f32\n%llm_set --reset\n%llm_reset\n%llm_reset other\nr = None")
    return running


def record(cell):
    shown, *_proposal = cell.of_kind("display_data")
    return shown["metadata"]["jupyter_llm"]


def prompt(kernel, line, body=None):
    start = "%llm" if body is None else "%%llm"
    kernel.ok(f"{start} --response r --max-tokens 1 {line}\n{body or ''}")
    return kernel.value("mine.detokenize(r.prompt_ids)")


def check_settings(kernel, settings):
    kernel.ok(f"found = {{name: r.settings[name] for name in {list(settings)}}}\nassert found == {settings}, found")


def test_the_extension_is_light_brings_df_llm_and_can_be_unloaded(checkpoint):
    with Kernel() as kernel:
        kernel.ok("import sys; before = set(sys.modules)\n%load_ext jupyter_llm")
        imported = {name.partition(".")[0] for name in kernel.value("set(sys.modules) - before")}
        assert not imported & {"numpy", "pandas", "onnxruntime_genai", "llama_cpp", "huggingface_hub", "tokenizers"}
        assert kernel.run("%%llm\nHi").error.startswith("ModelError: No chat model is loaded. Run %llm_load smollm2")
        kernel.ok(f"%llm_load {checkpoint}\n%reload_ext jupyter_llm\nimport pandas")
        assert kernel.value("pandas.DataFrame({'a': ['Hi']}).llm.generate('{a}', regex='ok').answer[0]") == "ok"
        kernel.ok("%llm --regex ok Hi\n%unload_ext jupyter_llm")
        assert kernel.value("get_ipython().find_line_magic('llm') is None")


def test_every_released_magic_has_its_own_help(kernel):
    for magic in [*(f"%{name}" for name in MAGICS), "%%llm", "%%llm_tokens", "%%llm_embed"]:
        assert magic[1:] in kernel.ok(f"{magic} -h").text


def test_a_setting_is_a_flag_of_llm_and_does_what_its_keyword_does(kernel):
    for entry in CELL_SETTINGS.items():
        flags, settings = short_and_seeded(*entry)
        kernel.ok(f"%%llm --response r {flags}\nHi")
        check_settings(kernel, settings)
        assert kernel.value("r.token_ids") == kernel.value(f"mine.generate('Hi', **{settings}).token_ids"), flags


def test_a_setting_is_a_flag_of_llm_fix(kernel):
    kernel.run("1 / 0")
    for entry in CELL_SETTINGS.items():
        flags, settings = short_and_seeded(*entry)
        kernel.ok(f"%llm_fix --response r {flags}")
        check_settings(kernel, settings)


@pytest.mark.parametrize("way", ["llm_set", "config"])
def test_a_setting_can_be_a_default_and_a_cell_can_turn_it_off(kernel, way):
    for entry in CELL_SETTINGS.items():
        flags, settings = short_and_seeded(*entry)
        configs = "\n".join(f"%config LLM.{name} = {value!r}" for name, value in settings.items())
        lines = f"%llm_set {flags}" if way == "llm_set" else configs.replace("-inf", "float('-inf')")
        kernel.ok(f"%llm_set --reset\n{lines}\n%llm -q --response r Hi")
        check_settings(kernel, settings)
        names = sorted(CAN_BE_OFF & set(entry[1]))
        off = " ".join(f"--no-{name.replace('_', '-')}" for name in names)
        kernel.ok(f"%llm -q --response r {off} Hi")
        if names == ["seed"]:
            assert kernel.value("r.settings['seed']") != 7
        elif names:
            check_settings(kernel, {name: False if name == "think" else DEFAULTS[name] for name in names})


def test_llm_set_and_config_share_one_state_that_python_does_not_see(kernel):
    kernel.ok("%config LLM.top_p = 0.875\n%llm_set --no-reset --top-k 4 --no-draft --system S\n%llm_set --no-system")
    assert "0.875" in kernel.ok("%llm_set").text
    assert kernel.ok("%config LLM.top_k").of_kind("execute_result")[0]["data"]["text/plain"] == "4"
    kernel.ok("%llm --response r --top-k 5 --draft --max-tokens 1 Hi")
    check_settings(kernel, {"top_p": 0.875, "top_k": 5, "draft": True, "system": None})
    assert kernel.value("mine.generate('Hi', max_tokens=1).settings['top_p']") is None
    kernel.ok("%llm_set --reset\n%llm --response r --max-tokens 1 Hi")
    check_settings(kernel, {"top_p": None, "top_k": None})


def test_tools_and_classes_go_by_their_names(kernel):
    kernel.ok("import dataclasses\n@dataclasses.dataclass\nclass Reply:\n    ok: bool")
    kernel.ok("def clock():\n    'The time.'\n    return 'noon'\ndef coin():\n    'A toss.'\n    return 'heads'")
    ask = "--response r --max-tokens 1"
    for lines in (
        f"%llm {ask} --tools clock,coin Hi",
        f"%llm_fix {ask} --tools clock,coin",
        f"%llm_set --tools clock,coin\n%llm {ask} Hi",
        f"%llm_set --reset\n%config LLM.tools = [clock, coin]\n%llm {ask} Hi",
    ):
        kernel.run("r = None; 1 / 0")
        kernel.ok(lines)
        assert kernel.value("r.settings['tools'] == [clock, coin]")
    kernel.ok("%llm --no-tools --schema Reply --response r -o reply Hi")
    assert kernel.value("r.settings['tools'], isinstance(reply, Reply)") == (None, True)


def test_presets_of_format_1(kernel):
    poet = {"system": "You are a poet.", "temperature": 0.9, "logit_bias": {42: -5}}
    kernel.ok("%llm --preset poet --response r --max-tokens 1 Hi")
    check_settings(kernel, poet)
    kernel.ok("%llm_set --top-k 3\n%llm_set --preset poet\n%llm --response r --max-tokens 1 Hi")
    check_settings(kernel, poet | {"top_k": None})


def test_the_answer_its_variables_and_its_metadata(kernel, place):
    cell = kernel.ok("%%llm --regex Hello --output a --response r --no-quiet\nHi")
    assert "Hello" in cell.shown["text/markdown"]
    assert kernel.value("a, isinstance(r, jupyter_llm.Response)") == ("Hello", True)
    found = record(cell)
    assert found["model"].items() >= {"source": f"{place}/chat", "revision": None, "quant": "f32"}.items()
    assert (found["engine"], found["settings"]["regex"]) == ("onnx", "Hello")
    assert found["seed"] == kernel.value("r.settings['seed']")
    for quiet, word in (("-q", "one"), ("--quiet", "two")):
        assert (kernel.ok(f"%llm {quiet} --regex {word} -o a Hi").outputs, kernel.value("a")) == ([], word)


def test_fields(kernel):
    kernel.ok("topic, row, heat = 'owls', {'n': 0.125}, 1.25")
    assert "\nowls 0.1 {topic}?<" in prompt(kernel, "--no-literal --temperature {heat} {topic} {row[n]:.1f} {{topic}}?")
    check_settings(kernel, {"temperature": 1.25})
    assert "\n{topic}<" in prompt(kernel, "--literal", "{topic}")
    assert "\n--raw<" in prompt(kernel, "-- --raw")


def test_formats(kernel):
    for flag in ("-f", "--format"):
        assert "text/markdown" in kernel.ok(f"%llm {flag} markdown --regex ok Hi").shown
        assert "text/markdown" not in kernel.ok(f"%llm {flag} text --regex ok Hi").shown
    assert "title=" in kernel.ok("%llm -f tokens --regex ok Hi").shown["text/html"]
    assert (kernel.ok("%llm -f code --regex made=1 Hi").proposed, kernel.value("'made' in dir()")) == ("made=1", False)
    # The bias closes the object at once.
    (brace,) = kernel.value("mine.tokenize('}')")
    kernel.ok(f"%llm -f json --logit-bias {brace}=100 -o parsed Hi")
    assert kernel.value("parsed") == {}


def test_several_models_and_samples(kernel, place):
    for flag in ("-m", "--model"):
        assert record(kernel.ok(f"%llm {flag} second --max-tokens 1 Hi"))["model"]["quant"] == "f16"
    kernel.ok(f"%llm -m second -m {place}/chat --regex ok -o both Hi")
    assert kernel.value("both") == ["ok", "ok"]
    for flag, count in (("-n", 2), ("--samples", 3)):
        kernel.ok(f"%llm {flag} {count} --seed 5 --max-tokens 1 --response r Hi")
        assert kernel.value("[each.settings['seed'] for each in r]") == [5, 6, 7][:count]


def test_each(kernel):
    kernel.ok("df = pandas.DataFrame({'text': ['tea', None, 'milk']})")
    cell = kernel.ok("%%llm --each df --regex ok -o replies --response r\nBuy {text}")
    assert (kernel.value("replies"), record(cell)["settings"]["regex"]) == (["ok", None, "ok"], "ok")
    assert "Buy milk" in kernel.value("mine.detokenize(r[2].prompt_ids)")
    kernel.ok("%llm --each ['a', 'b'] --max-tokens 1 --response r Say {item}")
    assert "Say b" in kernel.value("mine.detokenize(r[1].prompt_ids)")


def test_background(kernel):
    assert len(kernel.ok("%llm --no-background --regex ok Hi").outputs) == 1
    cell = kernel.ok("%llm --background --regex later -o slow Hi")
    assert any(WIDGET in data for _, data in cell.updates)
    kernel.ok("for _ in range(600):\n    if 'slow' in globals(): break\n    time.sleep(0.05)")
    assert kernel.value("slow") == "later"


def test_show_prompt(kernel):
    shown = kernel.ok("%llm --show-prompt --system S --response r Hi").text
    assert kernel.value("r") is None
    assert prompt(kernel, "--no-show-prompt --system S Hi") in shown


def test_with_and_passages(kernel):
    kernel.ok("index = jupyter_llm.Index(['tea', 'milk', 'rice', 'salt', 'figs'], model='vectors')")
    for flags, count in (("", 4), ("--passages 2", 2)):
        seen = prompt(kernel, f"--with index {flags} Why?")
        sources = kernel.value("[each['text'] for each in r.sources]")
        assert (len(sources), all(text in seen for text in sources)) == (count, True)


def test_conversations(kernel):
    kernel.ok("%llm -c --system Brief --regex Aye One\n%llm --chat other --regex Nay Apart")
    assert re.search("Brief.*One.*Aye.*Two", prompt(kernel, "--continue Two"), re.DOTALL)
    assert "One" not in prompt(kernel, "--no-continue Three") + prompt(kernel, "--chat other Four")
    for words, said, unsaid in (("", "Aye", "Nay"), ("other", "Nay", "Aye"), ("--chat other", "Nay", "Aye")):
        history = kernel.ok(f"%llm_history {words}").text
        assert (said in history, unsaid in history) == (True, False)
    kernel.ok("%llm_reset --chat other")
    assert "Nay" not in kernel.ok("%llm_history other").text
    assert "Aye" in kernel.ok("%llm_history main").text
    kernel.ok("%llm_reset main")
    assert "One" not in prompt(kernel, "-c Five")


def test_save_and_restore(kernel, tmp_path):
    kernel.ok(f"%llm -c --regex Aye One\n%llm_save {tmp_path}/a.llm\n%llm_restore {tmp_path}/a.llm --chat other")
    assert "Aye" in prompt(kernel, "--chat other Two")
    for flag in ("-m", "--model"):
        kernel.ok(f"%llm_save {tmp_path}/b.llm --chat other {flag} second\n%llm_reset")
        # With any other model, a notice would say that the state does not fit.
        assert kernel.ok(f"%llm_restore {tmp_path}/b.llm {flag} second").notices == ""
        assert "Two" in kernel.ok("%llm_history").text
    assert kernel.ok(f"%llm_restore {tmp_path}/b.llm").notices != ""
    kernel.ok(f"%llm_restore {shutil.copy(FORMATS / 'conversation-1.llm', tmp_path)}")
    assert re.search("Be brief.*Héllo.*Hi.*Again", prompt(kernel, "-c Again"), re.DOTALL)


def test_llm_fix(kernel):
    kernel.run("total = 1 / 0")
    shown = kernel.ok("%llm_fix --show-prompt").text
    assert ("total = 1 / 0" in shown, "ZeroDivisionError" in shown) == (True, True)
    for flags, name in (("-m second -o", "fix"), ("--model second --no-show-prompt --output", "other_fix")):
        cell = kernel.ok(f"%llm_fix --regex total=1 {flags} {name}")
        assert (cell.proposed, kernel.value(name)) == ("total=1", "total=1")
        assert (record(cell)["model"]["quant"], kernel.value("'total' in dir()")) == ("f16", False)


def test_llm_tokens(kernel):
    def shows(code, text, special=False):
        ids = re.findall(r'title="(\d+)"', kernel.ok(code).shown["text/html"])
        return list(map(int, ids)) == kernel.value(f"mine.tokenize({text!r}, {special})")

    kernel.ok("topic = 'owls'")
    assert shows("%llm_tokens --no-literal {topic}", "owls")
    assert shows("%%llm_tokens --literal\n{topic}", "{topic}")
    assert shows("%llm_tokens --special <|im_end|>", "<|im_end|>", special=True)
    assert shows("%llm_tokens --no-special <|im_end|>", "<|im_end|>")
    for flag in ("-m", "--model"):
        assert shows(f"%llm_tokens {flag} second owls", "owls")
        assert not shows(f"%llm_tokens {flag} vectors owls", "owls")


def test_llm_embed(kernel, place):
    kernel.ok(f"bert = jupyter_llm.load({str(place / 'bert')!r}); texts = ['tea', 'milk', 'a' * 20 + 'b' * 20]")
    for code, same in {
        "%llm_embed texts[:2] -o v --no-plot --normalize": "bert.embed(texts[:2])",
        "%%llm_embed --output v\ntea\nmilk": "bert.embed(texts[:2])",
        "%llm_embed texts -o v --long mean": "bert.embed(texts, long='mean')",
        "%llm_embed 'tea' -o v --pooling cls --no-normalize": "bert.embed('tea', pooling='cls', normalize=False)",
        "%llm_embed 'tea' -o v --kind query --model vectors": "bert.embed('q:tea')",
        f"%llm_embed 'tea' -o v -m {place}/chat": "mine.embed('tea')",
    }.items():
        kernel.ok(code)
        kernel.ok(f"numpy.testing.assert_allclose(v, {same}, atol=1e-5); del v")
    for flags, is_coloured in (("--plot", False), ("--plot --color ['hot', 'cold']", True)):
        shown = kernel.ok(f"%llm_embed texts[:2] {flags}").of_kind("display_data")
        (figure,) = [json.dumps(each["data"][PLOT]["data"]) for each in shown if PLOT in each["data"]]
        assert ("milk" in figure, "cold" in figure) == (True, is_coloured)


def test_llm_cache_and_stored_answers_of_format_1(kernel, place):
    def count():
        shown = kernel.ok("%llm_cache --no-clear").text
        assert str(file) in shown
        return int(re.search(r"\d+", shown.replace(str(file), ""))[0])

    file, ask = place / "home/answers/answers.sqlite", "%llm --cache --temperature 0 --max-tokens 2 --response r Hi"
    kernel.ok(f"{ask}\n%llm_cache --clear")
    assert count() == 0
    file.parent.mkdir(exist_ok=True)
    shutil.copy(FORMATS / "answers-1.sqlite", file)
    assert count() == 1
    for is_stored in (False, True):
        assert (kernel.ok(ask).notices, kernel.value("r.stored"), count()) == ("", is_stored, 2)


def test_llm_panel_and_the_sidebars_comm(kernel):
    assert WIDGET in kernel.ok("%llm_panel").shown
    kernel.ok("import comm", cell_id="a cell of JupyterLab's")
    assert "jupyter_llm" in kernel.value("[each.target_name for each in comm.get_comm_manager().comms.values()]")


def test_load_options(kernel, place, tmp_path):
    lora, template = adapter(tmp_path / "lora"), tmp_path / "own.jinja"
    template.write_text("[{{ messages[0].content }}]")
    cases = LLAMACPP_OPTIONS | {
        "--device cpu --n-ctx 64 --threads 1": {"device": "cpu", "n_ctx": 64, "threads": 1},
        "--batch-size 8 --log-level error --offline": {"batch_size": 8, "log_level": "error", "offline": True},
        f"--lora {lora} --chat-template {template}": {"lora": str(lora), "chat_template": str(template)},
        "--no-offline --no-mlock --mmap --no-vocab-only": {},
    }
    for flags, options in cases.items():
        kernel.ok(f"%llm_load {place}/chat --engine llamacpp --quant f16 {flags}")
        found = record(kernel.ok("%llm --max-tokens 1 Hi"))
        assert (found["engine"], found["model"]["quant"]) == ("llamacpp", "f16")
        assert found["load_options"].items() >= options.items()
    kernel.ok(f"%llm_load {place}/chat --vocab-only\n%llm_tokens Hi")
    assert "ModelError" in kernel.run("%llm Hi").error


def test_a_download_is_loaded_listed_described_unloaded_and_removed(kernel, place, tmp_path):
    assert set(ALIASES) <= set(kernel.ok("%llm_load").text.split())
    kernel.ok(f"%llm_load acme/built --variant two --revision v1 --dir {tmp_path} --as kept")
    assert record(kernel.ok("%llm --max-tokens 1 Hi"))["model"]["revision"] == COMMIT
    kernel.ok("%llm_load acme/built --variant one")
    assert str(tmp_path / "two") in kernel.ok("%llm_info kept").text
    assert str(place / "home/hub/acme--built/main/one") in kernel.ok("%llm_info").text
    assert {"kept", "second", "vectors", "acme/built", *ALIASES} <= set(kernel.ok("%llm_models").text.split())
    kernel.ok("%llm_unload\n%llm_unload kept\n%llm_models --remove acme/built")
    assert not {"kept", "acme/built"} & set(kernel.ok("%llm_models").text.split())
    assert ((place / "home/hub/acme--built/main").exists(), (tmp_path / "two").exists()) == (False, True)
