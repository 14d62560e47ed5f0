"""Each engine's own greedy loop, with nothing around it: the speed to match."""

import json
import time

import numpy as np


def genai_model(info):
    """It gets all cores, which GenAI would not take."""
    from jupyter_llm.engines.onnx.runtime import genai

    config = genai.Config(str(info.path))
    config.overlay(json.dumps({"model": {"decoder": {"session_options": {"intra_op_num_threads": info.threads}}}}))
    if info.device != "cpu":
        config.append_provider(info.device)
    return genai, genai.Model(config)


class BareOnnx:
    def __init__(self, info):
        genai, self.model = genai_model(info)
        parameters = genai.GeneratorParams(self.model)
        parameters.set_search_options(max_length=info.n_ctx, do_sample=False)
        self.generator = genai.Generator(self.model, parameters)

    def rate(self, prompt_ids, count):
        """Tokens a second after the first one."""
        self.generator.rewind_to(0)
        self.generator.append_tokens(prompt_ids)
        self.generator.generate_next_token()
        start, made = time.perf_counter(), 0
        while made < count and not self.generator.is_done():
            self.generator.generate_next_token()
            made += 1
        return made / (time.perf_counter() - start)


class BareLlama:
    def __init__(self, info):
        import llama_cpp

        self.llama = llama_cpp
        self.model = llama_cpp.llama_model_load_from_file(bytes(info.path), llama_cpp.llama_model_default_params())
        parameters = llama_cpp.llama_context_default_params()
        parameters.n_ctx, parameters.n_threads, parameters.n_threads_batch = info.n_ctx, info.threads, info.threads
        self.context = llama_cpp.llama_init_from_model(self.model, parameters)
        self.n_vocab = llama_cpp.llama_vocab_n_tokens(llama_cpp.llama_model_get_vocab(self.model))

    def rate(self, prompt_ids, count):
        self.llama.llama_memory_clear(self.llama.llama_get_memory(self.context), False)
        token = self.next_token(prompt_ids)
        start = time.perf_counter()
        for _ in range(count):
            token = self.next_token([token])
        return count / (time.perf_counter() - start)

    def next_token(self, ids):
        tokens = (self.llama.llama_token * len(ids))(*ids)
        if self.llama.llama_decode(self.context, self.llama.llama_batch_get_one(tokens, len(ids))) != 0:
            raise RuntimeError("llama_decode failed")
        return int(np.ctypeslib.as_array(self.llama.llama_get_logits_ith(self.context, -1), (self.n_vocab,)).argmax())


def bare_twin(info):
    """A bare loop on the same file, threads and context as a loaded model."""
    return {"onnx": BareOnnx, "llamacpp": BareLlama}[info.engine](info)
