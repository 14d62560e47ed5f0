"""On a CPU with AMX, llama.cpp's own kernels for it would abort, or write nonsense after ONNX Runtime's."""

import logging

import jupyter_llm


def test_the_engines_take_turns_on_one_thread(caplog):
    caplog.set_level(logging.DEBUG, "jupyter_llm.llamacpp")
    with (
        jupyter_llm.load("smollm2-135m", engine="llamacpp", quant="int8") as llamacpp,
        jupyter_llm.load("smollm2-135m", engine="onnx", quant="int8") as onnx,
    ):
        for model, country, capital in [
            (llamacpp, "France", "Paris"),
            (onnx, "Italy", "Rome"),
            (llamacpp, "Spain", "Madrid"),
        ]:
            assert capital in model.generate(f"What is the capital of {country}?", temperature=0, max_tokens=10).text
    buffers = [line for line in caplog.messages if "model buffer size" in line]
    assert buffers
    assert not [line for line in buffers if "AMX" in line]
