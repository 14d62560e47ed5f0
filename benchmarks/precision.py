"""What each precision costs in quality, and saves in size and time, against the most exact one that is given."""

import argparse
import statistics
import time
from pathlib import Path

import numpy as np
import pandas as pd
from figures import machine_line, table

import jupyter_llm
from jupyter_llm.api.batch import forget_prefixes
from jupyter_llm.common.disk import size_of
from jupyter_llm.decoding.sampling import log_softmax

PASSAGE_TOKENS = 384


def passages(model, files):
    """One from the start of each file's column `text`."""
    texts = ["\n\n".join(pd.read_csv(file).text.dropna()[:100]) for file in files]
    return [model.tokenize(text)[:PASSAGE_TOKENS] for text in texts]


def read(model, all_ids):
    """The log-probabilities after each token but a passage's last."""
    return log_softmax(np.concatenate([model.logits(ids)[:-1] for ids in all_ids]))


def writing_rate(model):
    answer = model.generate("Write a long story about a lighthouse.", temperature=0, max_tokens=24, draft=False)
    return answer.timings.tokens_per_second


def reading_rate(model, ids):
    """As for a prompt, where only the last token's logits are wanted."""
    forget_prefixes(model)
    start = time.perf_counter()
    with model._runner.loop.locked_slots() as slots:
        list(slots.prefill(ids[:128]))
    return 128 / (time.perf_counter() - start)


def megabytes(path):
    return (size_of(path) if path.is_dir() else path.stat().st_size) / 1e6


def measure(sources, engine, files, runs):
    models = {name: jupyter_llm.load(source, engine=engine, **options) for name, (source, options) in sources.items()}
    all_ids = passages(next(iter(models.values())), files)
    following = np.concatenate([ids[1:] for ids in all_ids])
    rounds = [
        {name: (writing_rate(model), reading_rate(model, all_ids[0])) for name, model in models.items()}
        for _ in range(runs)
    ]
    exact = None
    for name, model in models.items():
        found = read(model, all_ids)
        exact = found if exact is None else exact
        divergence = (np.exp(exact) * (exact - found)).sum(axis=1).mean()
        agreement = (exact.argmax(axis=1) == found.argmax(axis=1)).mean()
        surprise = (exact - found)[np.arange(len(following)), following].mean()
        writing, reading = map(statistics.median, zip(*(each[name] for each in rounds), strict=True))
        quality = [f"{max(0, divergence):.3f}", f"{agreement:.1%}", f"{np.expm1(surprise):+.1%}"]
        yield engine, name, *quality, f"{megabytes(model.info.path):,.0f}", f"{writing:.1f}", f"{reading:.0f}"
        model.close()


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("files", nargs="+", type=Path, help="CSV files with a column of texts")
    parser.add_argument("--model", default="smollm2-360m")
    parser.add_argument("--engines", nargs="+", default=["onnx", "llamacpp"])
    parser.add_argument("--quants", nargs="+", default=["f32", "f16", "int8", "int4"], help="the most exact first")
    parser.add_argument("--also", nargs="*", default=[], help="converted models; {engine} stands for each engine")
    parser.add_argument("--runs", type=int, default=3)
    arguments = parser.parse_args()
    lines = []
    for engine in arguments.engines:
        sources = {f"`{quant}`": (arguments.model, {"quant": quant}) for quant in arguments.quants}
        sources |= {Path(path).parent.name: (path.format(engine=engine), {}) for path in arguments.also}
        lines += measure(sources, engine, arguments.files, arguments.runs)
    print(f"{arguments.model} on {machine_line()}\n")
    heads = ["engine", "precision", "KL", "same top token", "perplexity", "MB", "writes tokens/s", "reads tokens/s"]
    print(table(heads, lines))
