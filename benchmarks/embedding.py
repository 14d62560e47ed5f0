"""Embedding speed beside sentence-transformers, in turn in one run, as Markdown tables."""

import argparse
import csv
import json
import statistics
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
from figures import machine_line, spread

import jupyter_llm
from jupyter_llm.common.machine import cpu_features

PEER = """
import json, sys, tempfile, time, sentence_transformers as library
model = library.SentenceTransformer(sys.argv[1], backend=sys.argv[2], device="cpu")
if sys.argv[3]:
    folder = tempfile.TemporaryDirectory()
    model.save(folder.name)
    library.export_dynamic_quantized_onnx_model(model, sys.argv[3], folder.name, file_suffix="int8")
    file = {"file_name": "onnx/model_int8.onnx"}
    model = library.SentenceTransformer(folder.name, backend="onnx", device="cpu", model_kwargs=file)
for line in sys.stdin:
    texts, batch_size = json.loads(line)
    start = time.perf_counter()
    vectors = model.encode(texts, batch_size=batch_size)
    print("result", json.dumps([time.perf_counter() - start, vectors.tolist()]), flush=True)
"""


class Peer:
    """In a process of its own, as its ONNX back end needs older libraries than ours."""

    def __init__(self, python, folder, backend, int8_for=""):
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
        self.process = subprocess.Popen([python, "-c", PEER, str(folder), backend, int8_for], text=True, **pipes)
        self.batch_size = 32

    def tune(self, texts):
        self.seconds(texts[:8])
        self.batch_size = min((4, 16, 32, 64), key=lambda size: self.seconds(texts, size))

    def seconds(self, texts, batch_size=None):
        print(json.dumps([texts, batch_size or self.batch_size]), file=self.process.stdin, flush=True)
        result = next(line for line in self.process.stdout if line.startswith("result "))
        seconds, self.vectors = json.loads(result.removeprefix("result "))
        return seconds


def timed(call, *arguments, **options):
    start = time.perf_counter()
    call(*arguments, **options)
    return time.perf_counter() - start


def rates(name, texts, ours, peers, runs):
    for peer in peers.values():
        peer.tune(texts[: len(texts) // 2])
    sides = {name: peer.seconds for name, peer in peers.items()}
    sides |= {name: lambda texts, model=model: timed(model.embed, texts) for name, model in ours.items()}
    seconds = {side: [] for side in sides}
    for _ in range(runs):
        for side, measure in sides.items():
            time.sleep(0.2)  # Threads spin for a while after their work.
            seconds[side].append(measure(texts))
    exact = ours["onnx f32"].embed(texts)
    for side, found in seconds.items():
        ratios = [theirs / own for theirs, own in zip(seconds["sentence-transformers"], found, strict=True)]
        cosines = ((ours[side].embed(texts) if side in ours else peers[side].vectors) * exact).sum(axis=1)
        agreement = f"{cosines.min():.4f}, {cosines.mean():.4f}"
        print(
            f"| {name} | {side} | {len(texts) / statistics.median(found):.0f} | {spread(ratios)} | {agreement} |",
            flush=True,
        )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="a folder with reviews.csv")
    parser.add_argument("--runs", type=int, default=5)
    parser.add_argument("--onnx-peer", metavar="PYTHON", help="a Python that has sentence-transformers[onnx]")
    arguments = parser.parse_args()
    with (arguments.data / "reviews.csv").open(encoding="utf-8") as file:
        reviews = list(dict.fromkeys(row["text"] for row in csv.DictReader(file)))
    folder = jupyter_llm.download("minilm")
    kinds = [("onnx", "f32"), ("onnx", "int8"), ("llamacpp", "int8")]
    ours = {f"{engine} {quant}": jupyter_llm.load("minilm", engine=engine, quant=quant) for engine, quant in kinds}
    ids = ours["onnx f32"].tokenize(" ".join(reviews))
    passages = [ours["onnx f32"].detokenize(ids[start : start + 198]) for start in np.arange(48) * 198]
    peers = {"sentence-transformers": Peer(sys.executable, folder, "torch")}
    if arguments.onnx_peer:
        peers["its ONNX back end"] = Peer(arguments.onnx_peer, folder, "onnx")
        kind = next((each for each in ("avx512_vnni", "avx512") if each.upper() in cpu_features()), "avx2")
        peers["its ONNX back end, int8"] = Peer(arguments.onnx_peer, folder, "onnx", kind)
    print(f"{machine_line()}. {'' if arguments.onnx_peer else 'Its ONNX back end: not run.'}\n")
    print(
        "| texts | side | texts/s | times sentence-transformers | lowest and mean cosine with f32 |\n"
        + "| --- " * 5
        + "|"
    )
    rates("reviews", reviews[:400], ours, peers, arguments.runs)
    rates("200 tokens", passages, ours, peers, arguments.runs)
    for peer in peers.values():
        peer.process.kill()


if __name__ == "__main__":
    main()
