"""What release 0.1.0 left on users' disks. Presets are opened in test_magic_flags.py, as only magics read them."""

import hashlib
import json
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import gguf
import numpy as np
import onnx
import pandas as pd
import pytest

import jupyter_llm.frames
from jupyter_llm import Index, LLMWarning, PromptError
from support import tiny
from support.hub import COMMIT
from support.released import ENGINES

FORMATS = Path(__file__).parents[1] / "formats"
RECIPE_KEY = "jupyter_llm.recipe"

# answers-1-engines.sqlite holds what release 0.1.0 stored for CALLS and `classify`, with OPTIONS, on each engine.
# A key has a fingerprint of the converted files, and f32 converts to the same bytes on any machine.
OPTIONS = {"quant": "f32", "n_ctx": 2048, "device": "cpu"}
CALLS = {
    "greedy": ("What is the capital of France?", {"temperature": 0, "max_tokens": 20}),
    "seeded": ("Name a river.", {"seed": 7, "temperature": 0.9, "top_k": 20, "max_tokens": 6, "logprobs": 2}),
    "choices": ("What colour is grass?", {"temperature": 0, "choices": ["red", "green", "blue"]}),
    "schema": ("Ada is 36.", {"temperature": 0, "schema": "name, age int", "system": "Be exact."}),
}


def classify(model):
    df = pd.DataFrame({"text": ["My card was stolen.", "I want my money back."]})
    return df.llm.classify("text", ["lost card", "refund"], probabilities=True, model=model)


def stamps(folder):
    return {file: file.stat().st_mtime_ns for file in folder.rglob("*") if file.is_file()}


@pytest.mark.parametrize("engine", ENGINES)
def test_stored_answers_are_served(engine, home, empty_home):
    # The other tests' downloads and conversions, beside the released answers.
    empty_home.mkdir()
    for name in ("hub", "converted"):
        (home / name).mkdir(exist_ok=True)
        (empty_home / name).symlink_to(home / name)
    (empty_home / "answers").mkdir()
    file = shutil.copy(FORMATS / "answers-1-engines.sqlite", empty_home / "answers/answers.sqlite")
    # A table does not say what was stored. So the two labels' scores change places in this copy, which shows.
    with closing(sqlite3.connect(file)) as connection, connection:
        for key, text in connection.execute("SELECT key, answer FROM answers").fetchall():
            answer = json.loads(text)
            if len(answer["scores"] or ()) == 2:
                answer["scores"].reverse()
                connection.execute("UPDATE answers SET answer = ? WHERE key = ?", [json.dumps(answer), key])

    with jupyter_llm.load("smollm2-135m", engine=engine, **OPTIONS) as model:
        for _ in range(2):  # Opening the file may upgrade it, which must lose nothing.
            found = {name: model.generate(prompt, cache=True, **settings) for name, (prompt, settings) in CALLS.items()}
            assert {name: each.stored for name, each in found.items()} == dict.fromkeys(CALLS, True)
            greedy, seeded, choices, schema = found.values()
            assert (greedy.text, greedy.finish_reason) == ("The capital of France is Paris.", "stop")
            assert greedy.token_ids == model.tokenize(greedy.text)
            assert (seeded.text, seeded.settings["seed"]) == ("The River of Shadows is", 7)
            assert (len(seeded.logprobs), [len(top) for top in seeded.top_logprobs]) == (6, [2] * 6)
            assert (choices.value, choices.probabilities["green"]) == ("red", pytest.approx(0.4537, abs=1e-3))
            assert schema.value == {"name": "Ada", "age": 36}
            # These rows' prompt has been corrected, so their old answers, here reversed, must not be served.
            assert classify(model)["label"].tolist() == ["lost card", "refund"]


@pytest.mark.parametrize("engine", ENGINES)
def test_a_download_and_its_conversion_are_used_as_they_are(engine, checkpoint, hub, empty_home, tmp_path):
    """The fixture has the layout and the records. It has no safetensors, so nothing could be converted again."""
    shutil.copytree(FORMATS / "home-1", empty_home)
    folder = empty_home / f"converted/acme--tiny--c0ffee000000/{engine}-int8"
    made = jupyter_llm.convert(checkpoint, tmp_path / "made", engine=engine)
    shutil.copytree(made, folder, ignore=shutil.ignore_patterns("conversion.json"), dirs_exist_ok=True)
    before = stamps(folder)
    with jupyter_llm.load("acme/tiny", engine=engine, device="cpu") as model:
        assert model.info.path == (folder if engine == "onnx" else folder / "model.gguf")
        assert (model.info.revision, model.info.quant) == (COMMIT, "int8")
        assert model.generate("Hi", regex="ok").text == "ok"
    assert (hub.requests, stamps(folder).items() >= before.items()) == ([], True)


def test_a_download_record_says_what_is_left_to_fetch(hub, empty_home, tmp_path):
    shutil.copytree(FORMATS / "home-1", empty_home)
    mine = shutil.copytree(empty_home / "hub/acme--tiny/main", tmp_path / "mine")
    hub.repositories["acme/tiny"] = {"tokenizer.json": b" " * 20000, "model.safetensors": b" " * 250000}
    for folder, options in ((empty_home / "hub/acme--tiny/main", {}), (mine, {"dir": mine})):
        hub.downloads.clear()
        assert jupyter_llm.download("acme/tiny", **options) == folder
        assert sorted(hub.downloads) == ["model.safetensors", "tokenizer.json"]
    assert all(COMMIT in request for request in hub.requests)


@pytest.mark.parametrize("engine", ENGINES)
def test_the_conversion_of_a_local_checkpoint_is_found(engine, checkpoint, empty_home):
    """Its folder's name depends on the checkpoint's path, so no fixture can hold it. 0.1.0 named it so."""
    files = sorted(checkpoint.iterdir())
    listing = [(file.name, file.stat().st_size, file.stat().st_mtime_ns) for file in files]
    digest = hashlib.sha256(ascii((str(checkpoint.resolve()), listing)).encode()).hexdigest()
    folder = empty_home / f"converted/local--{digest[:16]}/{engine}-int8"
    jupyter_llm.convert(checkpoint, folder, engine=engine)
    record = {"format": 1, "source": str(checkpoint), "engine": engine, "quant": "int8"}
    (folder / "conversion.json").write_text(json.dumps(record))
    before = stamps(folder)
    with jupyter_llm.load(checkpoint, engine=engine, device="cpu") as model:
        assert model.info.path.is_relative_to(folder)
    assert stamps(folder).items() >= before.items()


@pytest.mark.parametrize("engine", ENGINES)
def test_a_saved_conversation_goes_on(engine, checkpoint, tmp_path):
    with jupyter_llm.load(checkpoint, engine=engine) as model:
        with pytest.warns(LLMWarning):  # Its state is another model's.
            chat = model.restore(shutil.copy(FORMATS / "conversation-1.llm", tmp_path))
        assert [(each["role"], each["content"]) for each in chat.messages] == [
            ("system", "Be brief."),
            ("user", "Héllo"),
            ("assistant", "Hi."),
        ]
        response = chat.send("Again", max_tokens=1)
        assert (response.settings["top_k"], "Héllo" in model.detokenize(response.prompt_ids)) == (7, True)


def test_a_saved_index_is_searched_and_added_to(tmp_path):
    with jupyter_llm.load("minilm"):
        index = Index.open(shutil.copy(FORMATS / "index-1.zip", tmp_path))
        index.add("The office cat is named Miso.")
        best, added = (index.search(query).iloc[0] for query in ("Where does the train leave?", "Our pet"))
    assert (len(index), best["text"], best["source"]) == (4, "The night train to Vienna leaves from platform 4.", 1)
    assert added["source"] == 3


def with_recipe_in_onnx(checkpoint, out, recipe):
    file = jupyter_llm.convert(checkpoint, out) / "model.onnx"
    graph = onnx.load(file, load_external_data=False)
    (entry,) = [each for each in graph.metadata_props if each.key == RECIPE_KEY]
    entry.value = recipe
    file.write_bytes(graph.SerializeToString())
    return out


def with_recipe_in_gguf(checkpoint, out, recipe):
    source = gguf.GGUFReader(jupyter_llm.convert(checkpoint, out.with_suffix(".first.gguf")))
    assert RECIPE_KEY in source.fields
    writer = gguf.GGUFWriter(out, "bert")
    for name, field in source.fields.items():
        if not name.startswith("GGUF.") and name != "general.architecture":
            value = recipe if name == RECIPE_KEY else field.contents()
            writer.add_key_value(name, value, field.types[0], field.types[-1] if field.types[1:] else None)
    for tensor in source.tensors:
        writer.add_tensor(tensor.name, tensor.data)
    tiny.write_gguf(writer)
    return out


@pytest.mark.parametrize("with_recipe", [with_recipe_in_onnx, with_recipe_in_gguf])
def test_an_encoders_recipe_is_followed(with_recipe, tmp_path):
    """The checkpoint's own files say otherwise on each point: cls, no prefix, no scaling, and 32 tokens."""
    checkpoint, recipe = tiny.bert(tmp_path / "bert", pooling="cls"), (FORMATS / "recipe-1.json").read_text()
    with jupyter_llm.load(checkpoint) as plain:
        expected = plain.embed("query: tea", pooling="mean")
        with pytest.raises(PromptError):
            plain.embed("a" * 40, long="error")
    with jupyter_llm.load(with_recipe(checkpoint, tmp_path / "out", recipe)) as model:
        np.testing.assert_allclose(model.embed("tea", kind="query", normalize=False), expected, atol=2e-3)
        assert model.embed("a" * 40, long="error").shape == (64,)
