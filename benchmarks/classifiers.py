"""How close the NLI model and a classifier are to transformers, and whether a claim is found in a long text."""

import argparse
import random
import time
from pathlib import Path

import numpy as np
import pandas as pd
from figures import machine_line, table

import jupyter_llm
from jupyter_llm.runtime import classifying
from jupyter_llm.store.catalogue import catalogue

CLAIMS = {
    "This text complains about the service.": ("service", "negative"),
    "This text complains about the food.": ("food", "negative"),
    "This text praises the food.": ("food", "positive"),
}


def by_transformers(alias, *columns):
    import torch
    import transformers

    name = catalogue()[alias].repository
    tokenizer = transformers.AutoTokenizer.from_pretrained(name)
    model = transformers.AutoModelForSequenceClassification.from_pretrained(name)
    with torch.no_grad():
        rows = [model(**tokenizer(*row, return_tensors="pt")).logits[0] for row in zip(*columns, strict=True)]
    return torch.stack(rows).softmax(-1).numpy()


def parity(folder):
    """The probability of each model's second label, which is entailment or POSITIVE, for short sentences."""
    texts = pd.read_csv(folder / "aspects.csv").text
    texts = texts[texts.str.len() < 200].sample(300, random_state=0).tolist()
    claims, rows = list(CLAIMS) * 100, []
    for alias, columns, ours in (
        ("minilm-nli", [texts, claims], lambda model: model.entailment(texts, claims)),
        ("distilbert-sst2", [texts], lambda model: model.predict_proba(texts)[:, 1]),
    ):
        theirs = by_transformers(alias, *columns)[:, 1]
        for quant in ("f32", "int8"):
            with jupyter_llm.load(alias, quant=quant) as model:
                started = time.process_time()
                found = ours(model)
                milliseconds = (time.process_time() - started) * 1000 / len(texts)
            gaps, same = np.abs(found - theirs), np.mean((found > 0.5) == (theirs > 0.5))
            rows.append([alias, quant, f"{gaps.mean():.1g}", f"{gaps.max():.1g}", f"{same:.1%}", f"{milliseconds:.0f}"])
    return table(["model", "precision", "mean gap", "largest gap", "same side of 0.5", "CPU ms a row"], rows)


def supported_pairs(model, folder, count):
    """Sentences that support their claim, as both the data's labels and the model say."""
    aspects = pd.read_csv(folder / "aspects.csv").loc[lambda each: each.text.str.endswith(".")]
    pairs = [
        (text, claim)
        for claim, (column, tone) in CLAIMS.items()
        for text in aspects.text[aspects[column] == tone].sample(count, random_state=1)
    ]
    found = model.entailment(*zip(*pairs, strict=True))
    return random.Random(0).sample([pair for pair, each in zip(pairs, found, strict=True) if each > 0.5], count)


def long_texts(folder, lengths, windows, count):
    """Each sentence goes at the start, middle or end of some news. The news alone shows the false alarms."""
    news, rows = [text.rstrip(". ") + "." for text in pd.read_csv(folder / "news.csv").text], []
    with jupyter_llm.load("minilm-nli") as model:
        pairs = supported_pairs(model, folder, count)
        claims = [claim for _, claim in pairs]
        for length in lengths:
            holding, lacking = [], []
            for number, (sentence, _) in enumerate(pairs):
                items = random.Random(number).sample(news, round(length / 50))  # An item has about 50 tokens.
                place = len(items) * (number % 3) // 2
                holding.append(" ".join([*items[:place], sentence, *items[place:]]))
                lacking.append(" ".join(items))
            for window in windows:
                classifying._PREMISE = window
                found, alarms = (model.entailment(texts, claims) for texts in (holding, lacking))
                shares = [*(found[place::3] > 0.5 for place in range(3)), alarms > 0.5, found[:, None] > alarms]
                rows.append([f"{length:,}", str(window), *(f"{each.mean():.2f}" for each in shares)])
    return table(["tokens", "window", "found at the start", "middle", "end", "false alarms", "AUC"], rows)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=["parity", "long"])
    parser.add_argument("data", type=Path, help="a folder with aspects.csv and news.csv")
    parser.add_argument("--lengths", type=int, nargs="+", default=[100, 500, 3000])
    parser.add_argument("--windows", type=int, nargs="+", default=[classifying._PREMISE])
    parser.add_argument("--texts", type=int, default=30)
    given = parser.parse_args()
    print(machine_line())
    print(
        parity(given.data)
        if given.part == "parity"
        else long_texts(given.data, given.lengths, given.windows, given.texts)
    )
