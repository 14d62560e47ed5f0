"""Longer steps for the soak, which its kernel imports. Each checks its own result."""

import asyncio
import itertools
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np

import jupyter_llm
import jupyter_llm.frames
from jupyter_llm.api.registry import find
from support import serving, tickets
from support.documents import write_pdf

SHORT = {"max_tokens": 2, "temperature": 0}


def callers(number, _folder):
    model = find(None, "chat")

    async def gather():
        return await asyncio.gather(*(model.agenerate(f"Add {number} and {each}.", **SHORT) for each in range(2)))

    with ThreadPoolExecutor(3) as pool:
        together = pool.submit(asyncio.run, gather())
        answers = [*pool.map(lambda each: model.generate(f"Say {each}.", **SHORT), range(2)), *together.result()]
    assert all(each.token_ids for each in answers)


def teaching(number, _folder):
    rows = tickets.tickets().sample(60, random_state=number)
    assert set(rows.llm.classify("text", tickets.LABELS, budget=20).label) <= set(tickets.LABELS)


def documents(number, folder):
    write_pdf(file := folder / "bill.pdf", [f"Invoice {number} is for a lamp.", "The office cat is Miso."])
    jupyter_llm.Index(file).save(folder / "bills.index")
    index = jupyter_llm.Index.open(folder / "bills.index")
    assert index.ask("Who is the office cat?", k=1, **SHORT).sources[0]["page"] == 2


def pictures(number, folder):
    picture = np.random.default_rng(number).integers(0, 256, (64, 96, 3), np.uint8)
    with jupyter_llm.load(folder / "seeing") as model:
        assert model.generate("What is it?", images=[picture], **SHORT).usage.prompt_tokens > 256


def server(_number, _folder):
    with jupyter_llm.serve(model := find(None, "chat")) as running:
        body = {"model": model.info.source, "messages": serving.HELLO, **SHORT}
        serving.begun(running, body | {"max_tokens": 100}).close()
        assert serving.post(running, body)[0] == 200


def write_until_killed(folder):
    """Another notebook, which shares the answer cache."""
    model, _ = jupyter_llm.load("smollm2-135m", n_ctx=256), jupyter_llm.load("minilm")
    for number in itertools.count():
        model.generate(f"Count to {number}.", cache=True, **SHORT)
        jupyter_llm.Index(["Tea.", f"Number {number}."]).save(folder / "killed.index")
        print("saved", flush=True)


if __name__ == "__main__":
    write_until_killed(Path(sys.argv[1]))
