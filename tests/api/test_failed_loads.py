"""What a load or an unload that is cut short leaves in memory."""

import gc
import signal
import weakref

import pytest

import jupyter_llm
from jupyter_llm.api import registry
from jupyter_llm.engines.decoder import Decoder
from jupyter_llm.notebook.session.loading import load, unload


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


@pytest.mark.parametrize("leave", [lambda: unload("minilm"), lambda: load("minilm", None, {"n_ctx": 64})])
def test_an_interrupt_cannot_leave_a_model_open_with_no_name(embedder, monkeypatch, leave):
    def interrupted(model, successor, retire=registry.retire):
        signal.raise_signal(signal.SIGINT)
        return retire(model, successor)

    model = load("minilm", None, {})
    with monkeypatch.context() as patch:
        patch.setattr(registry, "retire", interrupted)
        with pytest.raises(KeyboardInterrupt):
            leave()
    assert model.closed
    if registry.get("minilm").entry.from_notebook:
        unload("minilm")
