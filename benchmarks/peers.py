"""`llama-server`, and our own server, each in a process of its own on loopback."""

import json
import os
import secrets
import socket
import subprocess
import sys
import tempfile
import time
import urllib.request
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path

_DIRECT = urllib.request.build_opener(urllib.request.ProxyHandler({}))
_KEY = secrets.token_hex(16)
_MOST_SLOTS = 32


@dataclass(frozen=True)
class Options:
    slots: int = 1
    unified: bool = False
    flash: bool = True
    tokens_in_a_slot: int = 256
    keeps_evicted: bool = False
    """Its cache of evicted prompts. With a unified cache, that would empty every idle slot."""

    def flags(self):
        layout = ["--kv-unified" if self.unified else "--no-kv-unified", "-fa", "on" if self.flash else "off"]
        return ["-np", str(self.slots), *layout, *([] if self.keeps_evicted else ["--cache-ram", "0"])]


def post(url, body):
    headers = {"Content-Type": "application/json", "Authorization": f"Bearer {_KEY}"}
    with _DIRECT.open(urllib.request.Request(url, json.dumps(body).encode(), headers), timeout=3600) as reply:
        return json.load(reply)


def llama_server(program, info, options):
    """With the file, threads and device of our loaded model."""
    sizes = ["-t", info.threads, "-c", options.tokens_in_a_slot * options.slots, "-ngl", 999 * (info.device != "cpu")]
    command = [program, "-m", info.path, "--host", "127.0.0.1", "--offline", "--no-webui", *sizes, *options.flags()]
    return _serving(command, "/health")


def our_server(info):
    loading = [info.source, "--engine", info.engine, "--device", info.device]
    return _serving([sys.executable, "-m", "jupyter_llm", "serve", *loading], "/v1/models")


def best_options(rate_with, first, fixed_slots=False):
    """Change one option at a time, and keep what is faster. Slots are doubled, or halved, while that pays."""
    rates = {}

    def rate(options):
        if options not in rates:
            rates[options] = rate_with(options)
            print(" ".join(options.flags()), f"{rates[options]:.3g}", flush=True)
        return rates[options]

    best = max(first, replace(first, unified=not first.unified), key=rate)
    best = max(best, replace(best, flash=not best.flash), key=rate)
    for factor in () if fixed_slots else (2, 0.5):
        while 1 <= (slots := int(best.slots * factor)) <= _MOST_SLOTS and rate(replace(best, slots=slots)) > rate(best):
            best = replace(best, slots=slots)
    return best


@contextmanager
def _serving(command, health):
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    url, environment = f"http://127.0.0.1:{port}", {**os.environ, "JUPYTER_LLM_API_KEY": _KEY}
    with tempfile.TemporaryDirectory() as folder, Path(folder, "log").open("w") as log:
        process = subprocess.Popen([*map(str, command), "--port", str(port)], stdout=log, stderr=log, env=environment)
        try:
            while not _answers(url + health):
                if process.poll() is not None:
                    raise RuntimeError(Path(log.name).read_text()[-2000:])
                time.sleep(0.1)
            yield url
        finally:
            process.terminate()
            process.wait()


def _answers(url):
    try:
        _DIRECT.open(urllib.request.Request(url, headers={"Authorization": f"Bearer {_KEY}"}), timeout=5).close()
    except OSError:
        return False
    return True
