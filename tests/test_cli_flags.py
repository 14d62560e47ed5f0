"""Each flag of the `jupyter-llm` command does what its keyword does in Python."""

import io
import shlex
import subprocess
import sys
import tomllib
from importlib.metadata import EntryPoint

import pytest

import jupyter_llm
from support.hub import files_in
from support.paths import ROOT
from support.released import ALIASES, LLAMACPP_OPTIONS, SETTINGS, adapter, short_and_seeded, thinker

ENTRY_POINT = "jupyter_llm.cli:main"
ANSWER = "--temperature 0 --max-tokens 12"


@pytest.fixture
def run(monkeypatch, capfd):
    """Calls the entry point as an installed script does, but in this process, which saves a second each time."""
    main = EntryPoint("jupyter-llm", ENTRY_POINT, "console_scripts").load()

    def run(line, stdin="", fails=False):
        monkeypatch.setattr(sys, "argv", ["jupyter-llm", *shlex.split(line)])
        monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(stdin.encode()), encoding="utf-8"))
        capfd.readouterr()
        with pytest.raises(SystemExit) as ended:
            sys.exit(main())
        printed = capfd.readouterr()
        assert (ended.value.code or 0) == int(fails), printed.err
        return printed

    return run


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return thinker(tmp_path_factory.mktemp("thinker"))


@pytest.fixture(params=["ask", "chat"])
def answer(request, run):
    """The two commands take the same flags."""
    return lambda source, flags, **more: run(f"{request.param} {source} {flags}", stdin="Hi\n", **more)


def expected(source, prompt="Hi", settings=None, **options):
    with jupyter_llm.load(source, **options) as model:
        return model.generate(prompt, **settings or {"temperature": 0, "max_tokens": 12}).text + "\n"


def test_the_script_is_declared_and_the_module_runs():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text(encoding="utf-8"))["project"]
    assert project["scripts"]["jupyter-llm"] == ENTRY_POINT
    module = [sys.executable, "-m", "jupyter_llm", "--version"]
    assert subprocess.run(module, capture_output=True, text=True, check=True).stdout == f"{jupyter_llm.__version__}\n"


def test_help(run):
    for command in ("ask", "chat", "download", "convert", "quantize", "models", "doctor"):
        assert command in run("--help").out
        assert command in run(f"{command} -h").out


def test_ask_joins_its_words_and_the_piped_text(run, folder):
    assert run(f"ask {folder} Say this: {ANSWER}", stdin="notes\n").out == expected(folder, "Say this:\n\nnotes")


@pytest.mark.parametrize("flags", SETTINGS)
def test_a_setting_does_what_its_keyword_does(answer, folder, flags):
    flags, settings = short_and_seeded(flags, SETTINGS[flags])
    assert answer(folder, f"{flags} --quant f32").out == expected(folder, settings=settings, quant="f32")


def test_cache_stores_the_answer(answer, folder, empty_home):
    for flag, is_stored in (("--no-cache", False), ("--cache", True)):
        answer(folder, f"{ANSWER} {flag}")
        assert (empty_home / "answers/answers.sqlite").exists() == is_stored


def test_the_other_form_of_each_switch_is_the_default(answer, folder):
    flags = "--no-raw --draft --no-offline --no-mlock --mmap --no-vocab-only"
    assert answer(folder, f"{ANSWER} {flags}").out == expected(folder)


@pytest.mark.filterwarnings("ignore::jupyter_llm.LLMWarning")  # A system may refuse mlock.
@pytest.mark.parametrize("flags", LLAMACPP_OPTIONS)
def test_what_only_llamacpp_takes(answer, folder, flags):
    options = LLAMACPP_OPTIONS[flags]
    assert answer(folder, f"{ANSWER} --engine llamacpp {flags}").out == expected(folder, engine="llamacpp", **options)
    assert "llamacpp" in answer(folder, f"--engine onnx {flags}", fails=True).err


def test_the_other_load_options(answer, hub, folder, tmp_path):
    hub.repositories["acme/tiny"] = files_in(jupyter_llm.convert(folder, tmp_path / "built", quant="f32"), "one/")
    hub.repositories["acme/tiny"] |= files_in(jupyter_llm.convert(folder, tmp_path / "other"), "two/")
    answer("acme/tiny", "--offline", fails=True)
    assert hub.requests == []
    flags = f"--variant one --revision v1 --dir {tmp_path}/mine --device cpu --threads 1 --batch-size 4"
    assert answer("acme/tiny", f"{ANSWER} {flags}").out == expected(folder, quant="f32")
    assert hub.requests[0].endswith("/v1")
    assert [each.parent.name for each in tmp_path.glob("mine/*/model.onnx")] == ["one"]
    lora, template = adapter(tmp_path / "lora"), "[{{ messages[0].content }}]"
    assert answer(folder, f"{ANSWER} --lora {lora}").out == expected(folder, lora=lora) != expected(folder)
    assert answer(folder, f"{ANSWER} --chat-template '{template}'").out == expected(folder, chat_template=template)
    # Token 70 is one letter, which is written until the context is full.
    assert 20 < len(answer(folder, "--n-ctx 32 --logit-bias 70=100 --raw").out) <= 33
    assert "llama_model_loader" in answer(folder, f"{ANSWER} --engine llamacpp --log-level info").err
    assert answer(folder, "--vocab-only", fails=True).out.strip() == ""


def test_download(run, hub, folder, empty_home, tmp_path):
    built = jupyter_llm.convert(folder, tmp_path / "built")
    hub.repositories["acme/onnx"] = files_in(built, "cpu/") | files_in(built, "cuda/")
    hub.repositories["acme/gguf"] = {"a-Q4_0.gguf": b"GGUF", "a-Q8_0.gguf": b"GGUF"}
    run("download acme/onnx --offline", fails=True)
    assert hub.requests == []
    for line, path in {
        f"acme/onnx --dir {tmp_path}/mine --device cuda --no-offline": tmp_path / "mine/cuda",
        "acme/onnx --variant cpu --revision v1": empty_home / "hub/acme--onnx/v1/cpu",
        "acme/gguf --engine llamacpp --quant Q4_0": empty_home / "hub/acme--gguf/main/a-Q4_0.gguf",
    }.items():
        assert (run(f"download {line}").out, path.exists()) == (f"{path}\n", True)


def test_convert_and_quantize(run, hub, folder, tmp_path):
    hub.repositories["acme/tiny"], lora = files_in(folder), adapter(tmp_path / "lora")
    run(f"convert acme/tiny {tmp_path}/none --offline", fails=True)
    assert hub.requests == []
    flags = f"--engine llamacpp --quant f16 --device cpu --revision v1 --lora {lora} --no-offline"
    assert run(f"convert acme/tiny {tmp_path}/a.gguf {flags}").out == f"{tmp_path / 'a.gguf'}\n"
    assert hub.requests[0].endswith("/v1")
    assert expected(tmp_path / "a.gguf") == expected(folder, engine="llamacpp", quant="f16", lora=lora)
    assert run(f"quantize {tmp_path}/a.gguf {tmp_path}/b.gguf Q4_0").out == f"{tmp_path / 'b.gguf'}\n"
    with jupyter_llm.load(tmp_path / "b.gguf") as model:
        assert model.info.quant == "Q4_0"


def test_models_lists_and_removes(run, hub, folder):
    hub.repositories["acme/tiny"] = files_in(folder)
    downloaded = jupyter_llm.download("acme/tiny")
    assert {"acme/tiny", *ALIASES} <= set(run("models").out.split())
    assert "acme/tiny  download (main)" in run("models").out
    assert run("models --remove acme/tiny").out.startswith("Freed")
    assert (downloaded.exists(), "acme/tiny" in run("models").out) == (False, False)
