"""What every engine promises, whoever built its model."""

import os
import random
import signal
import threading
import time

import numpy as np
import pytest

import jupyter_llm
from jupyter_llm import ModelError
from jupyter_llm.engines.decoder import CacheFull, Feed
from jupyter_llm.engines.onnx.folder import read_folder
from jupyter_llm.engines.onnx.generators import ForcingEngine, GeneratorEngine
from jupyter_llm.engines.onnx.load_plan import OnnxLoadPlan
from jupyter_llm.engines.onnx.rows import RowsEngine
from jupyter_llm.settings.declared import LoadOptions
from support import state_kinds, tiny
from support.rows import as_on_cuda

N_CTX = 256
# `make check-model MODEL=…` runs this file on that model alone.
OWN_MODEL = os.environ.get("CHECK_MODEL")
FOR_GPUS = ["rows", "generators", "growing-cache", "forced-tokens"]
MODELS = ["onnx", "llamacpp", "built-by-onnx-runtime", *state_kinds.KINDS, *FOR_GPUS]


@pytest.fixture(scope="module", params=[OWN_MODEL] if OWN_MODEL else MODELS)
def open_engine(request, tmp_path_factory):
    source, options, out = request.param, {}, tmp_path_factory.mktemp("contract") / "model"
    if OWN_MODEL:
        options = {"engine": os.environ.get("CHECK_ENGINE") or None}
    elif source in ("onnx", "llamacpp"):
        source, options = "smollm2-135m", {"engine": source, "quant": "f32"}
    elif source == "built-by-onnx-runtime":
        source = tiny.built_by_onnx_runtime(request.getfixturevalue("checkpoint"), out)
    elif source in state_kinds.KINDS:  # A window so narrow that every test passes its end.
        source, options = state_kinds.write(source, out.with_suffix(".gguf"), window=4), {"threads": 1}
    elif source in FOR_GPUS:
        source = jupyter_llm.convert(request.getfixturevalue("checkpoint"), out, quant="f32")
        tiny.edit_json(
            out / "genai_config.json", search={"past_present_share_buffer": request.param != "growing-cache"}
        )
    if request.param == "rows":
        return lambda: as_on_cuda(out, n_ctx=N_CTX)._runner.engine
    if request.param in FOR_GPUS:  # What they need, run on the CPU.
        kind = ForcingEngine if request.param == "forced-tokens" else GeneratorEngine
        return lambda: kind(OnnxLoadPlan(read_folder(out), LoadOptions(n_ctx=N_CTX)))
    return lambda: jupyter_llm.load(source, n_ctx=N_CTX, **options)._runner.engine


@pytest.fixture(scope="module")
def shared_engine(open_engine):
    engine = open_engine()
    yield engine
    engine.close()


@pytest.fixture
def subject(shared_engine):
    for slot in range(shared_engine.limits.slots):
        shared_engine.release(slot)
    return shared_engine


@pytest.fixture
def tokens(subject):
    text = "The river runs past the old mill, and on to the sea, where boats wait for the morning tide. "
    return subject.vocabulary.encode(text * 20)[:N_CTX]


def read(engine, slot, tokens, chunk=None):
    chunk = min(chunk or N_CTX, engine.limits.batch_tokens)
    for start in range(0, len(tokens), chunk):
        (logits,) = engine.forward([Feed(slot, tokens[start : start + chunk], int(start + chunk >= len(tokens)))])
    return logits[0]


def cold(engine, tokens):
    engine.release(0)
    return read(engine, 0, tokens)


def assert_same(engine, first, second):
    if not OWN_MODEL or (engine.info.quant, engine.info.device) == ("f32", "cpu"):
        np.testing.assert_allclose(first, second, atol=2e-3)
    else:  # Quantized kernels round differently with the batch's shape.
        assert np.corrcoef(first, second)[0, 1] > 0.98


def test_logits_cover_the_vocabulary_and_outlive_the_next_call(subject, tokens):
    logits = read(subject, 0, tokens[:4])
    copy = logits.copy()
    assert not np.allclose(read(subject, 0, tokens[4:8]), copy, atol=0.1)
    assert (logits.shape, logits.dtype) == ((subject.info.n_vocab,), np.float32)
    np.testing.assert_array_equal(logits, copy)
    assert subject.slot_tokens[0] == tokens[:8]


@pytest.mark.parametrize("chunk", [1, 3, 16])
def test_chunks_do_not_change_the_logits(subject, tokens, chunk):
    assert_same(subject, read(subject, 0, tokens[:20], chunk), cold(subject, tokens[:20]))


@pytest.mark.parametrize("kept", [0, 1, 19])
def test_a_trimmed_slot_goes_on_as_a_cold_one(subject, tokens, kept):
    read(subject, 0, tokens[:30])
    subject.trim(0, kept)
    text = tokens[:kept] + tokens[40:45]
    assert_same(subject, read(subject, 0, text[len(subject.slot_tokens[0]) :]), cold(subject, text))


def test_an_end_token_is_read_like_any_other(subject, tokens):
    """It is also the pad id, which GenAI would skip at the end of a chunk."""
    text = [*tokens[:3], subject.vocabulary.eos_id, *tokens[3:6]]
    assert_same(subject, read(subject, 0, text[:4]), cold_one_by_one(subject, text[:4]))
    assert_same(subject, read(subject, 0, text[4:]), cold(subject, text))


def cold_one_by_one(engine, tokens):
    engine.release(0)
    return read(engine, 0, tokens, chunk=1)


def test_slots_do_not_see_each_other(subject, tokens):
    last = subject.limits.slots - 1
    read(subject, 0, tokens[:9])
    subject.release(last)
    other = read(subject, last, tokens[30:37])
    if last:
        assert_same(subject, read(subject, 0, tokens[9:11]), cold(subject, tokens[:11]))
    assert_same(subject, other, cold(subject, tokens[30:37]))


def test_a_full_batch_equals_single_rows(subject, tokens):
    rows = [tokens[row : 2 * row + 2] for row in range(min(subject.limits.rows, 4))]
    together = subject.forward([Feed(slot, row) for slot, row in enumerate(rows)])
    for row, (logits,) in zip(rows, together, strict=True):
        assert_same(subject, logits, cold(subject, row))


def forkable(engine, slot):
    return max(1, engine.shortest_prefix(slot)), len(engine.slot_tokens[slot])


def test_random_batches_forks_and_trims_equal_cold_reads(subject, tokens):
    draws, limits, seen = random.Random(0), subject.limits, []
    slots = range(min(limits.slots, 5))
    for _ in range(60):
        first, second = draws.choices(slots, k=2)
        if limits.can_fork and first != second and subject.slot_tokens[first] and draws.random() < 0.3:
            subject.fork(first, second, draws.randint(*forkable(subject, first)))
        if draws.random() < 0.4 or len(subject.slot_tokens[first]) > 30:
            subject.trim(first, draws.randint(0, 20))
        rows = draws.sample(slots, draws.randint(1, min(limits.rows, len(slots))))
        batch = [
            Feed(slot, draws.choices(tokens, k=draws.randint(1, 3)))
            for slot in rows
            if len(subject.slot_tokens[slot]) < 45
        ]
        if batch:
            seen.append((subject.forward(batch)[-1][0], list(subject.slot_tokens[batch[-1].slot])))
    for logits, text in seen[::4]:
        assert_same(subject, logits, cold(subject, text))


def test_a_step_leaves_the_slots_between_its_rows_alone(subject, tokens):
    slots = range(min(subject.limits.rows, 3))
    for between in (7, N_CTX if isinstance(subject, RowsEngine) else 9):
        for slot in slots:
            subject.release(slot)
            read(subject, slot, tokens[: between if slot == 1 else 3 + slot])
        *_, (last,) = subject.forward([Feed(slot, [tokens[3 + slot]]) for slot in slots[::2]])
        if len(slots) > 1:
            subject.trim(1, 6)
            assert_same(subject, read(subject, 1, tokens[len(subject.slot_tokens[1]) : 8]), cold(subject, tokens[:8]))
        assert_same(subject, last, cold(subject, tokens[: 4 + slots[::2][-1]]))


def test_a_fork_is_independent_or_refused(subject, tokens):
    read(subject, 0, tokens[:20])
    if not subject.limits.can_fork or subject.limits.is_recurrent:
        with pytest.raises(ValueError, match=r"cannot fork|slots run"):
            subject.fork(0, 1, 10)
    if not subject.limits.can_fork:
        return
    length = 20 if subject.limits.is_recurrent else 10
    subject.fork(0, 1, length)
    went_on = read(subject, 0, tokens[20:23])
    subject.release(0)
    assert_same(subject, read(subject, 1, tokens[50:53]), cold(subject, tokens[:length] + tokens[50:53]))
    assert_same(subject, went_on, cold(subject, tokens[:23]))


def test_a_slot_keeps_its_start_while_others_come_and_go(subject, tokens):
    """A cache with a sliding window would rather write over the tokens that have left it."""
    other = subject.limits.slots - 1
    read(subject, other, tokens[50:60])
    subject.release(0)
    read(subject, 0, tokens[:40])
    if other:  # It fills the gap that it leaves, and runs on into the cells of slot 0.
        subject.release(other)
        read(subject, other, tokens[60:100])
    subject.trim(0, 12)
    if subject.limits.step_cost:  # Drafts count on it.
        assert subject.slot_tokens[0] == tokens[:12]
    assert_same(subject, read(subject, 0, tokens[len(subject.slot_tokens[0]) : 14]), cold(subject, tokens[:14]))


def test_a_slot_holds_the_whole_context_and_no_more(subject, tokens):
    assert np.isfinite(read(subject, 0, tokens)).all()
    with pytest.raises(ValueError, match="at most 256"):
        read(subject, 0, tokens[:1])
    try:
        subject.release(subject.limits.slots - 1)
        read(subject, subject.limits.slots - 1, tokens[:2])
    except CacheFull:
        assert subject.slot_tokens[-1] == []
    subject.trim(0, 5)
    assert_same(subject, read(subject, 0, tokens[len(subject.slot_tokens[0]) : 7]), cold(subject, tokens[:7]))


def test_what_would_abort_the_process_is_refused(subject, tokens):
    limits = subject.limits
    bad_batches = [
        [],
        [Feed(0, [])],
        [Feed(0, [-1])],
        [Feed(0, [subject.info.n_vocab])],
        [Feed(-1, [5])],
        [Feed(limits.slots, [5])],
        [Feed(0, [5]), Feed(0, [5])],
        [Feed(0, [5] * (limits.batch_tokens + 1))],
    ]
    for batch in bad_batches:
        with pytest.raises(ValueError, match=r"batch|feed|run from"):
            subject.forward(batch)
    for call in (lambda: subject.trim(-1, 0), lambda: subject.trim(0, -1), lambda: subject.fork(0, 0, 1)):
        with pytest.raises(ValueError, match=r"cannot|run from"):
            call()
    assert_same(subject, read(subject, 0, tokens[:5]), cold(subject, tokens[:5]))


def test_an_interrupt_leaves_the_slot_as_held_says(subject, tokens):
    def read_for_a_while():
        threading.Timer(0.15, os.kill, (os.getpid(), signal.SIGINT)).start()
        deadline = time.monotonic() + 60
        while time.monotonic() < deadline:
            subject.trim(0, 10)
            read(subject, 0, tokens[len(subject.slot_tokens[0]) : 200])

    with pytest.raises(KeyboardInterrupt):
        read_for_a_while()
    held = len(subject.slot_tokens[0])
    assert subject.slot_tokens[0] == tokens[:held]
    assert_same(subject, read(subject, 0, tokens[held : held + 2]), cold(subject, tokens[: held + 2]))


def test_logits_for_each_token_are_those_of_each_prefix(subject, tokens):
    read(subject, 0, tokens[:2])
    (rows,) = subject.forward([Feed(0, tokens[2:5], outputs=3)])
    for length, logits in zip((3, 4, 5), rows, strict=True):
        assert_same(subject, logits, cold(subject, tokens[:length]))


def test_saved_state_goes_on_as_a_cold_slot_where_there_is_any(subject, tokens):
    read(subject, 0, tokens[:20])
    if subject.state_key() is None:
        with pytest.raises(NotImplementedError):
            subject.save(0)
        return
    state = subject.save(0)
    for wrong_tokens, wrong_state in ((tokens[:20], state[:-50]), (tokens[:19], state), (tokens[:20], b"")):
        subject.restore(1, wrong_tokens, wrong_state)
        assert subject.slot_tokens[1] == []
    subject.restore(1, tokens[:20], state)
    assert_same(subject, read(subject, 1, tokens[20:23]), cold(subject, tokens[:23]))
    for kept in (20, 19, 18, 5):
        subject.restore(1, tokens[:20], state)
        subject.fork(1, 2, forkable(subject, 1)[0])
        subject.trim(1, kept)
        for slot in (1, 2):
            assert_same(
                subject, read(subject, slot, tokens[len(subject.slot_tokens[slot]) : 21]), cold(subject, tokens[:21])
            )


def test_pieces_join_to_the_text(subject):
    for text in tiny.AWKWARD:
        pieces = b"".join(map(subject.vocabulary.piece, subject.vocabulary.encode(text)))
        assert pieces.decode() in (text, " " + text)


def test_a_closed_engine_refuses_work(open_engine):
    engine = open_engine()
    engine.close()
    engine.close()
    with pytest.raises(ModelError, match="closed"):
        engine.forward([Feed(0, [5])])
