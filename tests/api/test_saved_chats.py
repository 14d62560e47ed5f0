"""Saved conversations, and a fixture of each format that users keep."""

import subprocess
import sys
import zipfile

import pytest

import jupyter_llm
from jupyter_llm import LLMError, LLMWarning
from support.paths import FORMATS
from support.scripted import says, scripted

GREEDY = {"temperature": 0, "max_tokens": 8}


@pytest.fixture
def saved(checkpoint, tmp_path):
    chat = jupyter_llm.load(checkpoint, engine="llamacpp", quant="f32").chat(system="Be brief.", **GREEDY)
    chat.send("One")
    chat.save(tmp_path / "talk.llm")
    return chat, tmp_path / "talk.llm"


def test_a_restored_chat_goes_on_as_the_first_would(exact, engine, tmp_path):
    chat = exact.chat(system="Be brief.", **GREEDY)
    chat.send("My name is Ada.")
    exact.generate("Something else " * 40, max_tokens=1)
    chat.save(tmp_path / "talk.llm")
    with jupyter_llm.load("smollm2-135m", engine=engine, quant="f32", n_ctx=256) as fresh:
        restored = fresh.restore(tmp_path / "talk.llm")
        assert restored.messages == chat.messages
        second = restored.send("What is my name?")
    assert second.token_ids == chat.send("What is my name?").token_ids
    if engine == "llamacpp":
        assert second.usage.prompt_tokens - second.usage.cached_tokens < 14
    assert (tmp_path / "talk.llm").stat().st_mode & 0o077 == 0


@pytest.mark.parametrize("options", [{"engine": "onnx"}, {"engine": "llamacpp", "quant": "int8", "kv_type": "f32"}])
def test_another_model_gets_the_messages_and_computes_again(saved, checkpoint, options):
    with pytest.warns(LLMWarning, match="computed again"):
        restored = jupyter_llm.load(checkpoint, **options).restore(saved[1])
    assert restored.messages == saved[0].messages
    assert restored.send("Two").usage.cached_tokens == 0


def test_damaged_state_loses_no_message(saved, checkpoint):
    data = bytearray(saved[1].read_bytes())
    data[len(data) // 2] ^= 1
    saved[1].write_bytes(data)
    with pytest.warns(LLMWarning, match="computed again"):
        restored = jupyter_llm.load(checkpoint, engine="llamacpp", quant="f32").restore(saved[1])
    assert restored.messages == saved[0].messages


def test_a_failed_save_leaves_the_earlier_file_whole(saved, monkeypatch):
    def full_disk(*_args):
        raise OSError(28, "No space left on device")

    chat, file = saved
    before = file.read_bytes()
    monkeypatch.setattr(zipfile.ZipFile, "writestr", full_disk)
    with pytest.raises(LLMError, match="No space"):
        chat.save(file)
    assert (file.read_bytes(), list(file.parent.iterdir())) == (before, [file])


def test_a_killed_save_leaves_the_earlier_file_whole_and_the_next_one_tidies_up(saved, checkpoint):
    chat, file = saved
    before = file.read_bytes()
    code = (
        "import os, zipfile, jupyter_llm; zipfile.ZipFile.writestr = lambda *_: os.kill(os.getpid(), 9)\n"
        f"jupyter_llm.load({str(checkpoint)!r}).chat().save({str(file)!r})"
    )
    assert subprocess.run([sys.executable, "-c", code]).returncode == -9
    assert (file.read_bytes(), len(list(file.parent.iterdir()))) == (before, 2)
    chat.save(file)
    assert list(file.parent.iterdir()) == [file]


def test_other_files_are_neither_read_nor_written_over(tmp_path):
    model, notes = scripted()[0], tmp_path / "notes.ipynb"
    notes.write_text("mine")
    with pytest.raises(LLMError, match="exists and is not a saved conversation"):
        model.chat().save(notes)
    with pytest.raises(LLMError, match="not a saved conversation"):
        model.restore(notes)
    with zipfile.ZipFile(tmp_path / "newer.llm", "w") as archive:
        archive.writestr("conversation.json", '{"format": 99}')
    with pytest.raises(LLMError, match=r"format 99.*Upgrade"):
        model.restore(tmp_path / "newer.llm")
    assert notes.read_text() == "mine"


def test_every_setting_survives(tmp_path):
    model = scripted(says("ok"))[0]
    chat = model.chat(seed=1, stop=["x"], logit_bias={5: float("-inf")}, think=False, top_k=None)
    first = chat.send("Hi \0 🦩")
    chat.save(tmp_path / "talk.llm")
    assert model.restore(tmp_path / "talk.llm").send("Again").settings == first.settings


def test_format_1_of_a_conversation_opens():
    with pytest.warns(LLMWarning, match="computed again"):
        chat = scripted(says("ok"))[0].restore(FORMATS / "conversation-1.llm")
    assert [message["content"] for message in chat.messages] == ["Be brief.", "Héllo", "Hi."]
    assert chat.send("Again").settings["top_k"] == 7
