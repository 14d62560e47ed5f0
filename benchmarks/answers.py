"""Asking documents: how often it declines, and how often its answer is right.

`--parts answers` uses only the public API, so PYTHONPATH can point it at another checkout.
"""

import argparse
import json
import random
import tempfile
import tomllib
from pathlib import Path

from figures import machine_line, table

import jupyter_llm
from jupyter_llm.common.reporting import BufferedReporter, reporting_to
from jupyter_llm.retrieval.grounding import grounded
from jupyter_llm.retrieval.index import passages_for


def squad(arguments):
    """Every second article is held out. Each is one file, and all are in one index."""
    articles = json.loads(arguments.squad.read_text(encoding="utf-8"))["data"][arguments.split == "held_out" :: 2]
    files, questions = {}, []
    for article in articles:
        paragraphs = [each["context"] for each in article["paragraphs"]]
        files[f"{article['title']}.md"] = "\n\n".join([f"# {article['title'].replace('_', ' ')}", *paragraphs])
        questions += [each for paragraph in article["paragraphs"] for each in paragraph["qas"]]
    random.Random(0).shuffle(questions)
    asked = {each["question"].strip(): [answer["text"] for answer in each["answers"]] for each in questions}
    half = arguments.questions // 2
    answerable = [(question, truths) for question, truths in asked.items() if truths][:half]
    return files, dict(answerable), [question for question, truths in asked.items() if not truths][:half]


def office(arguments):
    made_up = tomllib.loads(Path(__file__).with_name("office_questions.toml").read_text(encoding="utf-8"))
    return (made_up[arguments.split][name] for name in ("files", "questions", "unanswerable"))


def declining(index, model, answerable, unanswerable, _arguments):
    def share(questions):
        prompts = (grounded(model, each, passages_for(index, each, 4, "hybrid", None), {}) for each in questions)
        declined = [each.grounding.question for each in prompts if not each.grounding.answered]
        return f"{len(declined)} of {len(questions)} ({len(declined) / len(questions):.0%})"

    return {"unanswerable, declined": share(unanswerable), "others, declined": share(answerable)}


def answers(index, model, answerable, _unanswerable, arguments):
    """An answer is right if it has one of the true texts."""
    right, flagged = [], []
    for question, truths in [each for each in answerable.items() if each[1]][: arguments.written]:
        response = index.ask(question, model=model, temperature=0, max_tokens=48, cache=True)
        has_truth = any(truth.lower() in response.text.lower() for truth in truths)
        right.append(has_truth and getattr(response, "answered", True))
        flagged += [has_truth] * bool(getattr(response, "unsupported", ()))
    return {"right": f"{sum(right)} of {len(right)}", "flagged (and right)": f"{len(flagged)} ({sum(flagged)})"}


SETS = {each.__name__: each for each in (squad, office)}
PARTS = {each.__name__: each for each in (declining, answers)}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("squad", type=Path, help="SQuAD 2.0's dev-v2.0.json")
    parser.add_argument("--sets", nargs="+", choices=SETS, default=list(SETS))
    parser.add_argument("--parts", nargs="+", choices=PARTS, default=list(PARTS))
    parser.add_argument("--split", choices=["tuning", "held_out"], default="held_out")
    parser.add_argument("--questions", type=int, default=300, help="how many of SQuAD's")
    parser.add_argument("--written", type=int, default=50, help="how many answers the chat model writes, at most")
    parser.add_argument("--model", default="smollm2-360m")
    given = parser.parse_args()
    print(f"{given.model} and minilm, on {machine_line()}")
    embedder, chat = jupyter_llm.load("minilm"), jupyter_llm.load(given.model, engine="onnx")
    for name in given.sets:
        texts, *asked = SETS[name](given)
        with tempfile.TemporaryDirectory() as folder, reporting_to(BufferedReporter()):
            for file, text in texts.items():
                Path(folder, file).write_text(text, encoding="utf-8")
            built = jupyter_llm.Index(Path(folder), embedder)
            for part in given.parts:
                figures = PARTS[part](built, chat, *asked, given)
                print(f"\n{table(['set', *figures], [[name, *figures.values()]])}", flush=True)
