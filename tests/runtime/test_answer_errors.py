"""An `AnswerError` carries its own response, whatever else the model has answered since."""

import asyncio
import pickle
from typing import Annotated

import pydantic
import pytest

from jupyter_llm import AnswerError
from support.kernel import Kernel
from support.scripted import says, scripted, tool_caller

CUT_OFF = {"regex": "[a-z]{9}", "max_tokens": 2, "temperature": 0}


async def read_async(stream):
    return [piece async for piece in stream]


CALLS = {
    "generate": lambda model: model.generate("Mine", **CUT_OFF),
    "agenerate": lambda model: asyncio.run(model.agenerate("Mine", **CUT_OFF)),
    "stream": lambda model: list(model.stream("Mine", **CUT_OFF)),
    "async stream": lambda model: asyncio.run(read_async(model.stream("Mine", **CUT_OFF))),
    "chat": lambda model: model.chat().send("Mine", **CUT_OFF),
}


@pytest.mark.parametrize("way", CALLS)
def test_each_way_to_ask_gives_the_error_its_response(way):
    model, _ = scripted(says("abcdefghi"))
    with pytest.raises(AnswerError, match="cut off") as caught:
        CALLS[way](model)
    model.generate("Another's")
    response = caught.value.response
    assert (response.text, "Mine" in model.detokenize(response.prompt_ids)) == ("ab", True)
    assert caught.value.responses == [response]
    assert pickle.loads(pickle.dumps(caught.value)).response == response  # As a process pool does.


def test_of_two_concurrent_calls_the_error_has_its_own():
    model, _ = scripted(says("abcdefghi"))
    others = []

    async def ask_another(_piece):
        others.append(await model.agenerate("Another's"))

    with pytest.raises(AnswerError) as caught:
        asyncio.run(model.agenerate("Mine", on_text=ask_another, **CUT_OFF))
    assert (caught.value.response.text, others[-1].text, model.last_response.text) == ("ab", *["abcdefghi"] * 2)


def test_generate_many_gives_every_response():
    def refuse_the_second(value):
        seen.append(value)
        assert len(seen) != 2
        return value

    model, seen = scripted(says("7"))[0], []
    with pytest.raises(AnswerError, match="Prompt 1") as caught:
        model.generate_many(["a", "b", "c"], schema=Annotated[int, pydantic.AfterValidator(refuse_the_second)])
    error = caught.value
    assert ([each.value for each in error.responses], error.response) == ([7, None, 7], error.responses[1])
    assert "last_response" not in str(error)


@pytest.mark.parametrize("is_many", [False, True])
def test_a_tools_arguments_that_do_not_fit_are_the_response(is_many):
    def weather(city: str):
        """Today's weather in a city."""

    model = tool_caller('<call>\n{"name": "weather", "arguments": {"city": "' + "o" * 600)
    ask = (lambda prompt, **more: model.generate_many([prompt], **more)) if is_many else model.generate
    with pytest.raises(AnswerError, match="weather was not called") as caught:
        ask("Hi", tools=[weather], max_tokens=1, temperature=0)
    assert caught.value.response.text.startswith('{"city": "ooo')


def test_a_magics_error_has_all_its_samples():
    with Kernel() as kernel:
        kernel.ok("%load_ext jupyter_llm\nimport sys")
        kernel.use_script("abcdefghi")
        assert kernel.run("%%llm -n 2 --regex [a-z]+! --max-tokens 2\nHi").status == "error"
        assert (
            kernel.value("[each.text for each in [sys.last_value.response, *sys.last_value.responses]]") == ["ab"] * 3
        )
