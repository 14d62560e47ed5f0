import pandas as pd
import pytest

import jupyter_llm.frames  # noqa: F401
from jupyter_llm import SettingError
from support.scripted import BOS, END, says, scripted, tool_caller
from support.tiny import CHATML


def test_the_model_goes_on_from_the_prefill(exact):
    stream = exact.stream("What is the capital of France?", prefill="Sure! It is", temperature=0, max_tokens=1)
    assert list(stream) == ["Sure! It is", " Paris"]
    assert (stream.response.value, len(stream.response.token_ids)) == ("Sure! It is Paris", 1)
    assert exact.detokenize(stream.response.prompt_ids).endswith("assistant\nSure! It is")


def test_structured_output_holds_for_the_whole_answer(exact):
    assert exact.generate("Bob is 36.", schema="name, age int", prefill='{"name": "Ada"', temperature=0).value == {
        "name": "Ada",
        "age": 36,
    }
    assert exact.generate("Hi", regex="yes|no", prefill="no").text == "no"
    with pytest.raises(SettingError, match="can begin with 'maybe'"):
        exact.generate("Hi", regex="yes|no", prefill="maybe")


def test_it_is_text_in_the_prompt_the_turn_and_the_cache(empty_home):
    model, _ = scripted(says("Dear Ada"))
    chat = model.chat(prefill="Dear", temperature=0, cache=True)
    assert (chat.send("Hi").text, chat.messages[-1]["content"]) == ("Dear Ada", "Dear Ada")
    again = model.generate("Hi", prefill="Dear", temperature=0, cache=True)
    assert (again.text, again.stored) == ("Dear Ada", True)
    assert model.render("Hi", prefill="Dear") == model.preview("Hi", prefill="Dear").text


def test_it_is_never_a_control_token():
    def nothing():
        """Never called."""

    for tools in (None, [nothing]):
        ids = tool_caller("No.").generate("Hi", prefill="<s>", max_tokens=0, tools=tools).prompt_ids
        assert (BOS in ids, bytes(ids[-3:])) == (False, b"<s>")


def test_a_thinking_model_starts_with_it_at_once():
    model, _ = scripted(template=CHATML + "{{ '<think>' }}")
    response = model.generate("Hi", prefill="Dear", max_tokens=2, logit_bias={END: -99})
    assert (response.reasoning, len(response.text)) == ("", 6)
    assert model.detokenize(response.prompt_ids).endswith("</think>\n\nDear")


@pytest.mark.parametrize("rival", [{"choices": ["a", "b"]}, {"think": True}])
def test_what_also_decides_the_start_is_refused(rival):
    model, _ = scripted()
    with pytest.raises(SettingError, match="how the answer begins"):
        model.generate("Hi", prefill="a", **rival)
    with pytest.raises(SettingError, match="prefill does not apply"):
        pd.DataFrame({"text": ["Hi"]}).llm.classify("text", ["a", "b"], prefill="a", model=model)
