"""Release 0.1.0's names, keywords, defaults and aliases still exist. What they do is tested beside their code."""

import inspect
import operator
import subprocess
import sys

import pytest

import jupyter_llm
from jupyter_llm import AnswerError, LLMError, LLMWarning, ModelError, PromptError, SettingError
from support.released import ALIASES, DEFAULTS, NAMES
from support.scripted import scripted

# The arguments that can be given by place or by name, in their order.
ARGUMENTS = {
    "load": "source",
    "download": "source dir",
    "convert": "source out",
    "quantize": "gguf out quant",
    "Model.generate": "self prompt",
    "Model.stream": "self prompt",
    "Model.generate_many": "self prompts",
    "Model.render": "self messages",
    "Model.restore": "self path",
    "Model.tokenize": "self text special",
    "Model.detokenize": "self ids",
    "Model.logits": "self text",
    "Model.score": "self text",
    "Model.embed": "self texts",
    "Chat.send": "self text",
    "Chat.stream": "self text",
    "Chat.save": "self path",
    "Index": "texts model passage_tokens",
    "Index.add": "self texts",
    "Index.search": "self query k",
    "Index.ask": "self question",
    "Index.save": "self path",
    "Index.open": "path model",
}


def test_every_name_resolves_and_only_when_it_is_used():
    code = f"""
import sys, jupyter_llm
assert set({NAMES}) <= set(jupyter_llm.__all__) & set(dir(jupyter_llm))
assert not {{"numpy", "pandas", "onnxruntime", "onnxruntime_genai", "llama_cpp", "IPython"}} & set(sys.modules)
for name in jupyter_llm.__all__:
    getattr(jupyter_llm, name)
# Twice, since importing a submodule of the same name would take a function's place.
for name in {NAMES} * 2:
    assert getattr(jupyter_llm, name).__name__ == name
    assert callable(getattr(jupyter_llm, name))
assert not hasattr(jupyter_llm, "no_such_name")
"""
    result = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert result.returncode == 0, result.stderr


@pytest.mark.parametrize(("name", "arguments"), ARGUMENTS.items())
def test_arguments_keep_their_names_and_places(name, arguments):
    parameters = inspect.signature(operator.attrgetter(name)(jupyter_llm)).parameters.values()
    found = [each.name for each in parameters if each.kind is each.POSITIONAL_OR_KEYWORD]
    assert found[: len(arguments.split())] == arguments.split()


def test_errors_and_warnings_keep_their_base_classes():
    assert all(issubclass(each, LLMError) for each in (AnswerError, ModelError, PromptError, SettingError))
    assert issubclass(LLMError, Exception)
    assert issubclass(LLMWarning, UserWarning)


def test_the_defaults():
    assert scripted()[0].generate("Hi", choices=["a"]).settings.items() >= (DEFAULTS | {"choices": ["a"]}).items()


def test_each_alias_asks_for_its_repository(hub):
    for alias, repository in ALIASES.items():
        hub.requests.clear()
        with pytest.raises(ModelError):  # This hub is empty.
            jupyter_llm.download(alias, device="cpu")
        assert f"/{repository}/" in hub.requests[0]
