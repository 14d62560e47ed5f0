"""Searching documents: how well it ranks and knows that nothing is close, and how fast it indexes and searches."""

import argparse
import statistics
import sys
import tempfile
import textwrap
import time
from dataclasses import replace
from pathlib import Path

import bm25s
import numpy as np
import pandas as pd
import Stemmer
from figures import machine_line, spread, table

import jupyter_llm
from jupyter_llm.common.reporting import BufferedReporter, reporting_to
from jupyter_llm.retrieval.index import passages_for
from jupyter_llm.retrieval.passages import Passage
from jupyter_llm.retrieval.ranking import RERANKED

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))

from support.documents import write_pdf


def seconds(work, *arguments):
    start = time.perf_counter()
    work(*arguments)
    return time.perf_counter() - start


def cranfield(arguments):
    abstracts = pd.read_csv(arguments.data / "cranfield.csv", index_col="id").text.dropna()
    return abstracts, pd.read_csv(arguments.data / "cranfield_queries.csv", dtype=str)


def ndcg(ids, relevant):
    """At 10, with an abstract ranked by its best passage."""
    gains, relevant = 1 / np.log2(np.arange(2, 12)), set(map(int, relevant.split()))
    hits = [each in relevant for each in list(dict.fromkeys(ids))[:10]]
    return gains[: len(hits)] @ hits / gains[: len(relevant)].sum()


def ranking(arguments, embedder):
    from sentence_transformers import SentenceTransformer

    abstracts, queries = cranfield(arguments)
    index = jupyter_llm.Index(abstracts, embedder, cache=False)

    def row(name, search, some=queries):
        start = time.perf_counter()
        gains = [ndcg(search(query), relevant) for query, relevant in some.itertuples(index=False)]
        return name, str(len(some)), f"{np.mean(gains):.3f}", f"{(time.perf_counter() - start) / len(some) * 1e3:,.0f}"

    def ours(mode, rerank=None):
        return lambda query: index.search(query, RERANKED, mode, rerank).source

    def terms(texts):
        return bm25s.tokenize(texts, stopwords="en", stemmer=Stemmer.Stemmer("english"), show_progress=False)

    yield "way", "queries", "nDCG@10", "ms a query"
    for mode in ("keyword", "vector", "hybrid"):
        yield row(f"`{mode}`", ours(mode))
    yield row("`hybrid`", ours("hybrid"), queries[:: arguments.rerank_every])
    yield row("`hybrid`, reranked", ours("hybrid", True), queries[:: arguments.rerank_every])
    peer = bm25s.BM25()
    peer.index(terms(abstracts.tolist()), show_progress=False)
    yield row("`bm25s`", lambda query: abstracts.index[peer.retrieve(terms([query]), show_progress=False)[0][0]])
    encoder = SentenceTransformer("sentence-transformers/all-MiniLM-L6-v2")
    vectors = encoder.encode(abstracts.tolist())
    yield row("sentence-transformers", lambda query: abstracts.index[np.argsort(-vectors @ encoder.encode(query))[:10]])
    others = pd.read_csv(arguments.data / "banking.csv").text
    for name, questions in (("its own queries", queries["query"]), ("banking questions", others)):
        told = np.mean(
            [not any(hit["is_close"] for hit in passages_for(index, q, 4, "hybrid", None)) for q in questions]
        )
        print(f"Nothing is close, for {told:.1%} of {len(questions)} of {name}.")


def indexing(arguments, embedder):
    """Each batch of 100 one-page files is indexed and embedded in turn, as the host's speed drifts."""
    abstracts = cranfield(arguments)[0].tolist()
    indexed = embedded = 0
    with tempfile.TemporaryDirectory() as folder:
        index = jupyter_llm.Index(model=embedder, cache=False)
        for first in range(0, 1000, 100):
            (batch := Path(folder, str(first))).mkdir()
            for page in range(first, first + 100):
                write_pdf(batch / f"{page}.pdf", [textwrap.fill(f"{abstracts[page]} {abstracts[page + 1]}", 110)])
            before = len(index)
            indexed += seconds(index.add, batch)
            embedded += seconds(embedder.embed, [each.searched for each in index._contents.passages[before:]])
        write_pdf(batch / "999.pdf", ["This page has changed."])
        refresh = seconds(lambda: print(index.refresh()))
    yield "pages", "passages", "indexing, s", "embedding, s", "ratio", "refresh of one file, s"
    yield "1,000", f"{len(index):,}", f"{indexed:.0f}", f"{embedded:.0f}", f"{indexed / embedded:.2f}", f"{refresh:.2f}"


def searching(arguments, embedder):
    """The vectors are random, which takes as long to search, and saves an hour of embedding."""
    abstracts, queries = cranfield(arguments)
    random, sentences = np.random.default_rng(0), " ".join(abstracts).split(" . ")
    texts = (" . ".join(sentences[each] for each in row) for row in random.integers(len(sentences), size=(100_000, 6)))
    index = jupyter_llm.Index(model=embedder)
    index._contents = replace(
        index._contents,
        passages=[Passage(text, row, None, None) for row, text in enumerate(texts)],
        vectors=random.standard_normal((100_000, embedder.info.n_embd), np.float32),
    )
    first = seconds(index.search, "wing", 5, "hybrid")
    times = [[seconds(index.search, query, 5, mode) for mode in ("vector", "hybrid")] for query in queries["query"]]
    medians = (f"{statistics.median(each) * 1e3:.0f}" for each in zip(*times, strict=True))
    yield "passages", "vector, ms", "hybrid, ms", "ratio", "the first hybrid search, s"
    yield "100,000", *medians, spread([hybrid / vector for vector, hybrid in times]), f"{first:.0f}"


PARTS = {part.__name__: part for part in (ranking, indexing, searching)}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder of the labelled sets")
    parser.add_argument("--parts", nargs="+", choices=PARTS, default=list(PARTS))
    parser.add_argument("--rerank-every", type=int, default=1, help="rerank only every so many queries")
    given = parser.parse_args()
    print(f"minilm, on {machine_line()}")
    model = jupyter_llm.load("minilm")
    for part in given.parts:
        with reporting_to(BufferedReporter()):
            heads, *lines = PARTS[part](given, model)
        print(f"\n{table(heads, lines)}", flush=True)
