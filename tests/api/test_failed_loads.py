"""What a load that does not end leaves in memory."""

import gc
import weakref

import pytest

import jupyter_llm
from jupyter_llm.engines.decoder import Decoder


@pytest.mark.parametrize("failure", [KeyboardInterrupt, MemoryError])
def test_its_traceback_does_not_keep_the_engine(engine, monkeypatch, failure):
    made = []

    def fail(decoder, *_arguments, **_options):
        made.append(weakref.ref(decoder))
        raise failure

    monkeypatch.setattr(Decoder, "__init__", fail)
    with pytest.raises(failure) as kept:
        jupyter_llm.load("smollm2-135m", engine=engine, n_ctx=256)
    gc.collect()
    assert kept.value.__traceback__ is not None
    assert [each() for each in made] == [None]
