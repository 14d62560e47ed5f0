"""What the answer cache's key holds, what an unusable file costs, and its limit."""

import contextlib
import dataclasses
import json
import shutil
import signal
import sqlite3
import threading

import pandas as pd
import pytest

import jupyter_llm
import jupyter_llm.frames
from jupyter_llm import LLMWarning, cli
from jupyter_llm.common.reporting import BufferedReporter, reporting_to
from jupyter_llm.runtime import answer_cache
from support.paths import FORMATS
from support.scripted import END, says, scripted

pytestmark = pytest.mark.usefixtures("empty_home")
STORED = {"temperature": 0, "cache": True}


def database():
    return contextlib.closing(sqlite3.connect(answer_cache.cache_file(), isolation_level=None))


def start_from(fixture):
    answer_cache.cache_file().parent.mkdir(parents=True)
    shutil.copy(FORMATS / fixture, answer_cache.cache_file())


def changed_model(change, monkeypatch):
    """The same weights, with one thing else."""
    model, engine = scripted(says("Computed."))
    if change == "device":
        engine.info = dataclasses.replace(engine.info, device="cuda", identity_lacks_device=True)
    elif change == "end ids":
        engine.vocabulary.end_ids = frozenset([END, ord("m")])
    elif change == "tokenizer":
        piece = engine.vocabulary.piece
        engine.vocabulary.piece = lambda token: b"0" if token == ord("o") else piece(token)
        model = jupyter_llm.Model("scripted", engine)
    elif change == "decoding":
        monkeypatch.setattr("jupyter_llm.runtime.answer_keys.DECODING_VERSION", 2)
    return model


@pytest.mark.parametrize("made_by", ["this version", "format 1"])
@pytest.mark.parametrize("change", [None, "device", "end ids", "tokenizer", "decoding"])
def test_an_answer_is_served_only_where_it_is_still_right(made_by, change, monkeypatch):
    if made_by == "format 1":
        start_from("answers-1.sqlite")
    else:
        scripted(says("From format 1."))[0].generate("Hi", **STORED)
    response = changed_model(change, monkeypatch).generate("Hi", **STORED)
    assert (response.stored, response.text == "From format 1.") == (change is None, change is None)


def test_a_change_to_our_own_grammar_is_a_miss(monkeypatch):
    model, structured = scripted()[0], {"schema": "a bool, b bool", **STORED}
    assert [model.generate("Hi", **structured).stored for _ in range(2)] == [False, True]
    monkeypatch.setitem(jupyter_llm.schemas.structured_output.SPACING, "item_separator", ",")
    assert not model.generate("Hi", **structured).stored


def test_the_context_counts_only_for_an_answer_that_can_reach_its_end():
    def is_stored(n_ctx, max_tokens):
        return scripted(n_ctx=n_ctx)[0].generate("Hi", max_tokens=max_tokens, **STORED).stored

    assert [is_stored(100, 9), is_stored(200, 9), is_stored(100, 150), is_stored(200, 150)] == [
        False,
        True,
        False,
        False,
    ]


def test_other_end_ids_beside_the_same_onnx_weights_are_a_miss(checkpoint, tmp_path):
    folder = jupyter_llm.convert(checkpoint, tmp_path / "model", quant="f32")
    with jupyter_llm.load(folder) as model:
        first = model.generate("Hi", max_tokens=4, **STORED)
    config = json.loads((folder / "genai_config.json").read_text())
    config["model"]["eos_token_id"] = [*model.info.eos_ids, first.token_ids[0]]
    (folder / "genai_config.json").write_text(json.dumps(config))
    with jupyter_llm.load(folder) as model:
        assert model.generate("Hi", max_tokens=4, **STORED).token_ids == []


@pytest.mark.parametrize(
    ("trouble", "told"),
    [("locked", "keeps .* locked"), ("newer", "format 99"), ("damaged", "--clear"), ("a bad record", "--clear")],
)
def test_an_unusable_file_costs_one_notice_and_no_row(trouble, told, monkeypatch):
    monkeypatch.setattr(answer_cache, "PATIENCE_SECONDS", 0.2, raising=False)
    model, table = scripted(says("ok"))[0], pd.DataFrame({"n": range(20)})
    table[:1].llm.generate("{n}", model=model)
    with database() as other:
        if trouble == "damaged":
            answer_cache.cache_file().write_bytes(b"not a database" * 100)
        else:
            harm = {"locked": "BEGIN IMMEDIATE", "newer": "PRAGMA user_version = 99"}
            other.execute(harm.get(trouble, "UPDATE answers SET answer = '[7]'"))
        with pytest.warns(LLMWarning, match=told) as notices:
            assert table.llm.generate("{n}", model=model).answer.tolist() == ["ok"] * 20
    assert len(notices) == 1


def test_a_wait_for_the_file_holds_up_neither_other_callers_nor_an_interrupt(monkeypatch):
    monkeypatch.setattr(answer_cache, "PATIENCE_SECONDS", 20, raising=False)
    model, _ = scripted(says("ok"))
    model.generate("first", **STORED)
    others, main = [], threading.get_ident()

    def ask_and_interrupt():
        others.append(model.generate("other").text)
        signal.pthread_kill(main, signal.SIGINT)

    timer = threading.Timer(0.5, ask_and_interrupt)
    with database() as other:
        other.execute("BEGIN IMMEDIATE")
        timer.start()
        with reporting_to(told := BufferedReporter()), pytest.raises(KeyboardInterrupt):
            model.generate_many(list("abcdef"), **STORED)
    timer.join()
    # Had either waited for the file, the call would have given up on it first, with a notice.
    assert (others, told.notices) == (["ok"], [])


def test_the_oldest_answers_go_when_the_limit_is_passed(capsys):
    assert cli.main(["cache", "--limit", "1"]) == 0
    assert "of at most 1 MB" in capsys.readouterr().out

    def fill():
        for number in range(150):
            answer_cache.write(str(number), "x" * 10_000)

    with pytest.warns(LLMWarning, match=r"limit of 1 MB, so its \d+ oldest answers were dropped"):
        fill()
    kept = [number for number in range(150) if answer_cache.read(str(number))]
    assert kept == list(range(150 - len(kept), 150))
    assert 75 < len(kept) < 100
    assert answer_cache.cache_file().stat().st_size < 1_050_000
    answer_cache.clear()
    assert (answer_cache.count(), answer_cache.limit()) == (0, 1_000_000)


def test_a_lower_limit_gives_the_disk_back():
    for number in range(30):
        answer_cache.write(str(number), "x" * 100_000)
    with pytest.warns(LLMWarning, match="oldest answers were dropped"):
        answer_cache.set_limit(1_000_000)
    assert answer_cache.cache_file().stat().st_size < 1_000_000
    assert answer_cache.read("29")


def test_an_upgrade_drops_nothing_from_a_file_beyond_the_default_limit(monkeypatch):
    monkeypatch.setattr(answer_cache, "DEFAULT_LIMIT", 50_000)
    start_from("answers-1.sqlite")
    with database() as old:
        old.executemany("INSERT INTO answers VALUES (?, ?)", [(str(n), json.dumps("x" * 10_000)) for n in range(20)])
    answer_cache.write("new", "x")
    assert answer_cache.count() == 22


def test_format_2_opens():
    start_from("answers-2.sqlite")
    response = scripted(says("Computed."))[0].generate("Hi", **STORED)
    assert (response.text, response.stored, answer_cache.limit()) == ("From format 2.", True, 5_000_000)
