"""The checks that stand before every engine. The scripted one has none of its own, and would take anything."""

import pytest

from jupyter_llm import ModelError
from jupyter_llm.engines.decoder import Feed
from support.scripted import SIZE, scripted


@pytest.fixture
def decoder():
    _, engine = scripted(n_ctx=6, slots=3, rows=2, batch_tokens=4)
    engine.forward([Feed(0, [1, 2, 3])])
    return engine


@pytest.mark.parametrize(
    ("batch", "message"),
    [
        ([], "1 to 2 different slots"),
        ([Feed(0, [5]), Feed(1, [5]), Feed(2, [5])], "1 to 2 different slots"),
        ([Feed(1, [5]), Feed(1, [5])], "1 to 2 different slots"),
        ([Feed(3, [5])], "slots run from 0 to 2"),
        ([Feed(1, [5] * 3), Feed(2, [5] * 2)], "at most 4 tokens"),
        ([Feed(0, [5] * 4)], "holds at most 6"),
        ([Feed(1, [], outputs=0)], "not empty"),
        ([Feed(0, [5], outputs=2)], "one output for each token"),
        ([Feed(0, [5], outputs=-1)], "one output for each token"),
        ([Feed(1, [5]), Feed(2, [5, SIZE])], "ids run from"),
    ],
)
def test_a_bad_batch_never_reaches_the_engine(decoder, batch, message):
    with pytest.raises(ValueError, match=message):
        decoder.forward(batch)
    assert (len(decoder.batches), decoder.slot_tokens) == (1, [[1, 2, 3], [], []])


def test_a_batch_at_every_limit_is_taken(decoder):
    logits = decoder.forward([Feed(0, [4, 5, 6], outputs=3), Feed(2, [SIZE - 1], outputs=0)])
    assert [len(rows) for rows in logits] == [3, 0]
    assert decoder.slot_tokens == [[1, 2, 3, 4, 5, 6], [], [SIZE - 1]]


@pytest.mark.parametrize(("target", "length"), [(0, 1), (1, 0), (1, 4)])
def test_a_fork_copies_only_what_is_there_to_another_slot(decoder, target, length):
    with pytest.raises(ValueError, match="cannot fork"):
        decoder.fork(0, target, length)


def test_a_step_that_fails_half_way_leaves_nothing_in_the_cache(decoder):
    def fail(_tokens):
        raise ModelError("The engine failed.")

    decoder.script = fail
    with pytest.raises(ModelError):
        decoder.forward([Feed(0, [4]), Feed(1, [5])])
    assert decoder.cache == decoder.slot_tokens == [[1, 2, 3], [], []]
