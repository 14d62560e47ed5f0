"""Which answers become turns, and which turns a cell that runs again takes back."""

import numpy as np
import pytest

from jupyter_llm import AnswerError, ModelError
from jupyter_llm.api.conversation import Conversation, Sender
from jupyter_llm.prompts.messages import Message
from support.scripted import SIZE, says, scripted


def ask(conversation, text, sender=None, lasting=None):
    """The prompt that the model got."""
    model, _ = scripted(says("ok"))
    stream = conversation.stream(model.stream, Message.of("user", text), {}, sender, lasting)
    assert "".join(stream) == "ok"
    return model.detokenize(stream.response.prompt_ids)


def questions(conversation):
    return [message["content"] for message in conversation.messages if message["role"] == "user"]


def test_a_cell_that_runs_again_takes_back_its_turn_and_the_later_ones():
    conversation = Conversation()
    for cell, text in enumerate(["First", "Second", "Third"]):
        ask(conversation, text, Sender(str(cell)))
    assert conversation.count_dropped_by(Sender("1")) == 1
    prompt = ask(conversation, "Again", Sender("1"))
    assert [text in prompt for text in ("First", "Second", "Third", "Again")] == [True, False, False, True]
    assert questions(conversation) == ["First", "Again"]


def test_a_turn_that_says_the_same_as_a_forgotten_one_stays():
    conversation = Conversation()
    for cell in "ab":
        ask(conversation, "Go on", Sender(cell))
    conversation.forget_senders(["b"])
    assert [message["content"] for message in conversation.messages] == ["Go on", "ok"]
    assert [turn.sender.id for turn in conversation.turns] == ["a"]


def test_the_nearer_setting_wins():
    conversation = Conversation(settings={"top_k": 2, "seed": 2, "max_tokens": 2})
    ask(conversation, "Hi", lasting={"seed": 3, "max_tokens": 3})
    defaults = {"temperature": 1, "top_k": 1, "seed": 1, "max_tokens": 1}
    merged = conversation.settings_over(defaults, {"max_tokens": 4})
    assert merged == {"temperature": 1, "top_k": 2, "seed": 3, "max_tokens": 4}


def test_an_answer_that_does_not_fit_its_schema_adds_no_turn():
    chat = scripted()[0].chat()
    with pytest.raises(AnswerError, match="cut off"):
        chat.send("Hi", regex="[a-z]{9}", max_tokens=2)
    assert chat.messages == []


def test_closing_a_stream_whose_model_failed_adds_no_turn():
    def fails_half_way(tokens):
        return np.full(SIZE, np.nan, np.float32) if tokens[-1] == ord("Y") else says("Yes")(tokens)

    chat = scripted(fails_half_way)[0].chat()
    stream = chat.stream("Hi")
    with pytest.raises(ModelError, match="NaN"):
        list(stream)
    stream.close()
    assert (stream.response.text, chat.messages) == ("Y", [])


@pytest.mark.parametrize(("read", "said"), [(0, []), (2, ["Hi", "Ye"])])
def test_a_closed_stream_adds_what_it_had_once(read, said):
    chat = scripted(says("Yes"))[0].chat()
    stream = chat.stream("Hi")
    for _ in range(read):
        next(stream)
    stream.close()
    stream.close()
    assert [message["content"] for message in chat.messages] == said


def test_turns_follow_their_cells_order_and_one_that_was_set_aside_comes_back():
    conversation = Conversation()
    for cell in ("a", None, "b", "c"):
        ask(conversation, cell or "No cell", Sender(cell))
    conversation.set_aside(["b"])
    conversation.arrange(["c", "a"])
    assert questions(conversation) == ["c", "No cell", "a"]
    conversation.arrange(["a", "b", "c"])
    assert questions(conversation) == ["a", "No cell", "b", "c"]
