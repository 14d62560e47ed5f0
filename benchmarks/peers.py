"""The programs that we are measured against. Each answers a list of chats, and gives (text, tokens) for each."""

import json
import os
import socket
import subprocess
import tempfile
import time
import urllib.request
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from bare import genai_model

_DIRECT = urllib.request.build_opener(urllib.request.ProxyHandler({}))


@dataclass
class Ask:
    chats: list
    max_tokens: int
    labels: list | None = None
    schema: dict | None = None
    temperature: float = 0

    @property
    def gbnf(self):
        return "root ::= " + " | ".join(map(json.dumps, self.labels))


def post(url, body):
    request = urllib.request.Request(url, json.dumps(body).encode(), {"Content-Type": "application/json"})
    with _DIRECT.open(request, timeout=3600) as reply:
        return json.load(reply)


@contextmanager
def serving(command_for, health, **environment):
    """A server on loopback, with its log."""
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    environment = {**os.environ, **{name: str(value).format(port=port) for name, value in environment.items()}}
    with tempfile.TemporaryDirectory() as folder, Path(folder, "log").open("w") as log:
        process = subprocess.Popen(list(map(str, command_for(port))), stdout=log, stderr=log, env=environment)
        try:
            while not _answers(f"http://127.0.0.1:{port}{health}"):
                if process.poll() is not None:
                    raise RuntimeError(Path(log.name).read_text()[-2000:])
                time.sleep(0.1)
            yield f"http://127.0.0.1:{port}", Path(log.name)
        finally:
            process.terminate()
            process.wait()


def _answers(url):
    try:
        _DIRECT.open(url, timeout=5).close()
    except OSError:
        return False
    return True


def features_in(log):
    lines = [line for line in log.splitlines() if "AVX" in line or "SSE3" in line]
    known = ("SSE3", "AVX", "AVX2", "FMA", "F16C", "AVX512", "AVX_VNNI")
    return (
        " ".join(name for name in known if any(f"{name} = 1" in line or f"{name}=1" in line for line in lines))
        or "not logged"
    )


class Server:
    def __init__(self, url, log, slots):
        self.url, self.log, self.slots = url, log, slots

    def __call__(self, ask):
        with ThreadPoolExecutor(self.slots) as pool:
            return list(pool.map(lambda chat: self.answer(chat, ask), ask.chats))

    @property
    def features(self):
        return features_in(self.log.read_text(errors="replace"))


class LlamaServer(Server):
    @property
    def features(self):
        """It logs them only at a level that would slow it, so a second one is started, with no model to serve."""
        command = [
            self.program,
            "-m",
            self.log.with_name("none.gguf"),
            "--host",
            "127.0.0.1",
            "--port",
            "0",
            "-lv",
            "4",
            "--offline",
        ]
        return features_in(subprocess.run(command, capture_output=True, text=True).stderr)

    def answer(self, chat, ask):
        body = {"messages": chat, "max_tokens": ask.max_tokens, "temperature": ask.temperature, "cache_prompt": True}
        body |= {"grammar": ask.gbnf} if ask.labels else {"json_schema": ask.schema} if ask.schema else {}
        reply = post(f"{self.url}/v1/chat/completions", body)
        return reply["choices"][0]["message"]["content"], reply["usage"]["completion_tokens"]


@contextmanager
def llama_server(program, info, slots):
    def command(port):
        sizes = ["-t", info.threads, "-np", slots, "-c", max(info.n_ctx, 1024 * slots), "--no-kv-unified"]
        return [program, "-m", info.path, "--host", "127.0.0.1", "--port", port, "--offline", "--no-webui", *sizes]

    with serving(command, "/health") as (url, log):
        peer = LlamaServer(url, log, slots)
        peer.program = program
        yield peer


class Ollama(Server):
    def answer(self, chat, ask):
        options = {"num_predict": ask.max_tokens, "temperature": ask.temperature, "repeat_penalty": 1, **self.options}
        shape = {"type": "string", "enum": ask.labels} if ask.labels else ask.schema
        reply = post(
            f"{self.url}/api/chat",
            {"model": "bench", "messages": chat, "stream": False, "options": options, "format": shape},
        )
        return reply["message"]["content"].strip('" \n') if ask.labels else reply["message"]["content"], reply.get(
            "eval_count", 0
        )


@contextmanager
def ollama(program, info, slots):
    with tempfile.TemporaryDirectory() as home:
        environment = {
            "HOME": home,
            "OLLAMA_HOST": "127.0.0.1:{port}",
            "OLLAMA_NUM_PARALLEL": slots,
            "OLLAMA_NO_CLOUD": 1,
        }
        with serving(lambda _port: [program, "serve"], "/", **environment) as (url, log):
            Path(home, "Modelfile").write_text(f"FROM {info.path}\n")
            create = [program, "create", "bench", "-f", Path(home, "Modelfile")]
            subprocess.run(
                create, env={**os.environ, "HOME": home, "OLLAMA_HOST": url}, check=True, capture_output=True
            )
            peer = Ollama(url, log, slots)
            peer.options = {"num_thread": info.threads, "num_ctx": 1024}
            yield peer


class LlamaLoop:
    def __init__(self, info):
        import llama_cpp

        self.library, threads = llama_cpp, {"n_threads": info.threads, "n_threads_batch": info.threads}
        self.llama = llama_cpp.Llama(str(info.path), n_ctx=info.n_ctx, n_gpu_layers=-1, verbose=False, **threads)
        self.features = info.runtime.partition("CPU: ")[2]

    def __call__(self, ask):
        shape = {"grammar": self.library.LlamaGrammar.from_string(ask.gbnf, verbose=False)} if ask.labels else {}
        shape |= {"response_format": {"type": "json_object", "schema": ask.schema}} if ask.schema else {}
        replies = (
            self.llama.create_chat_completion(chat, max_tokens=ask.max_tokens, temperature=ask.temperature, **shape)
            for chat in ask.chats
        )
        return [(reply["choices"][0]["message"]["content"], reply["usage"]["completion_tokens"]) for reply in replies]


class TutorialLoop:
    """A new generator for each prompt, with no shape. It gets all cores, which the tutorial does not give it."""

    def __init__(self, ours):
        (self.genai, self.model), self.ours = genai_model(ours.info), ours
        self.features = ours.info.runtime.partition("CPU: ")[2]

    def __call__(self, ask):
        return [self.answer(self.ours.tokenize(self.ours.render(chat), special=True), ask) for chat in ask.chats]

    def answer(self, ids, ask):
        parameters = self.genai.GeneratorParams(self.model)
        sampling = {"do_sample": True, "temperature": ask.temperature} if ask.temperature else {"do_sample": False}
        parameters.set_search_options(max_length=len(ids) + ask.max_tokens, **sampling)
        generator = self.genai.Generator(self.model, parameters)
        generator.append_tokens(np.array(ids, np.int32))
        while not generator.is_done():
            generator.generate_next_token()
        answer = [id_ for id_ in generator.get_sequence(0)[len(ids) :].tolist() if id_ not in self.ours.info.eos_ids]
        return self.ours.detokenize(answer), len(answer)


class Transformers:
    """In float32, as it has no 8-bit kernels for a CPU, in padded batches and with no shape."""

    def __init__(self, folder, threads):
        import torch
        import transformers

        torch.set_num_threads(threads)
        self.model = transformers.AutoModelForCausalLM.from_pretrained(folder, dtype=torch.float32)
        self.tokenizer = transformers.AutoTokenizer.from_pretrained(folder, padding_side="left")
        self.features = torch.backends.cpu.get_cpu_capability()

    def __call__(self, ask):
        return [
            answer
            for start in range(0, len(ask.chats), 16)
            for answer in self.batch(ask.chats[start : start + 16], ask)
        ]

    def batch(self, chats, ask):
        inputs = self.tokenizer.apply_chat_template(
            chats, add_generation_prompt=True, padding=True, return_tensors="pt"
        )
        sampling = {"do_sample": True, "temperature": ask.temperature} if ask.temperature else {"do_sample": False}
        rows = self.model.generate(**inputs, max_new_tokens=ask.max_tokens, **sampling)[
            :, inputs["input_ids"].shape[1] :
        ]
        return [
            (self.tokenizer.decode(row, skip_special_tokens=True), int((row != self.tokenizer.pad_token_id).sum()))
            for row in rows
        ]
