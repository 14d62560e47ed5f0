"""How a column was made, in words, from its provenance. The result is Markdown, in which the user's words stay text."""

import re
from collections.abc import Iterable, Sequence
from typing import Any

from jupyter_llm.common.escaping import escape
from jupyter_llm.common.reporting import counted
from jupyter_llm.common.terminal import printable
from jupyter_llm.frames.pipeline.carrying import Record, runs_of
from jupyter_llm.statistics.shares import percent

NOT_CHECKED = (
    "**Missing: a check.** No sample of true labels was given, so the accuracy is unknown, and a count of this column "
    "may be biased. Check a random sample with `review`, and give it as `truth=`."
)
_HOW_TO_KEEP = (
    "A CSV file, a Polars file, a new name for the column and some other steps drop it. Call `report` on the frame "
    "that the method returned, save that with pandas or Spark as Parquet, or run the method again with "
    '`existing="replace"`.'
)
_KINDS = {
    "chat": "chat",
    "embedding": "embedding",
    "nli": "entailment",
    "qa": "question-answering",
    "classifier": "classification",
}


def how_made(column: Any, record: Record | None) -> list[str]:
    name = plain(column)
    if not record:
        missing = "the models and their revisions, the codebook and the date are unknown"
        return [f"**Missing: provenance.** This frame has no record of what made {name}, so {missing}. {_HOW_TO_KEEP}"]
    paragraphs, codebook = [], None
    for number, (subject, run) in enumerate(_runs(name, record)):
        if not run:
            paragraphs.append(f"**Missing: provenance.** Nothing records what made some rows of {name}. {_HOW_TO_KEEP}")
            continue
        paragraphs.append(" ".join(_sentences(subject, run)))
        if (labels := run["arguments"].get("labels")) and (labels != codebook or not number):
            paragraphs += _codebook(codebook := labels, run["arguments"])
    return paragraphs


def plain(value: Any) -> str:
    return escape(" ".join(printable(str(value)).split()))


def in_words(items: Sequence[str]) -> str:
    return " and ".join(filter(None, [", ".join(items[:-1]), *items[-1:]]))


def table(heads: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    return "\n".join(f"| {' | '.join(row)} |" for row in [heads, ["---"] * len(heads), *rows])


def _runs(name: str, record: Record) -> list[tuple[str, Record]]:
    """Each run that has rows in the column, after the words that its paragraph begins with."""
    found: list[tuple[str, Record]] = []
    for run in runs_of(record):
        found.append((f"Other rows of {name} were" if found else f"The column {name} was", run))
        while run := run.get("earlier") or {}:
            found.append(("That run did only the rows that had no result. The others were", run))
    return found


def _sentences(subject: str, run: Record) -> list[str]:
    arguments, version = run["arguments"], run.get("versions", {}).get("jupyter-llm", "")
    fields = [name for field in run["input"] for name in re.findall(r"\{([^{}]+)\}", field)]
    source = f" from {in_words(list(map(plain, dict.fromkeys(fields))))}" if fields else ""
    made = f"{subject} made{source} by the {plain(run['method'])} method of jupyter-llm {plain(version)}"
    sentences = [f"{made} on {plain(run['date'][:10])}, with {_models(run)}."]
    teacher = arguments.get("teacher")
    if teacher:
        read = counted(arguments.get("report", {}).get("teacher_rows", 0), "text")
        sentences.append(f"A classifier on its vectors was taught by {_models(teacher)}, which read {read}.")
        arguments = teacher["arguments"] | arguments
    if "claim" in arguments:
        evidence = f" against {plain(arguments['evidence'])}" if arguments.get("evidence") else ""
        threshold = (
            f", and taken to hold from a probability of {arguments['threshold']:g}" if "threshold" in arguments else ""
        )
        sentences.append(f"Each row was judged on the claim “{plain(arguments['claim'])}”{evidence}{threshold}.")
    if len(weights := arguments.get("weights") or {}) > 1:
        weighed = in_words([f"{weight:.2g} for {plain(scorer)}" for scorer, weight in weights.items()])
        sentences.append(f"The scores were combined with weights of {weighed}.")
    if count := arguments.get("examples"):
        parts = {
            pick: "all" if rows == count else f"{rows:,}" for pick, rows in arguments.get("picks", {}).items() if rows
        }
        picks = in_words([f"{part} picked as {plain(pick)}" for pick, part in parts.items()])
        sentences.append(f"It learned from {counted(count, 'labelled example')}{picks and ', '}{picks}.")
    elif count == 0:
        sentences.append("It was given no labelled examples.")
    if (agreement := arguments.get("report", {}).get("agreement")) is not None:
        audited = counted(arguments["report"]["audited"], "audited row")
        sentences.append(f"The classifier agreed with its teacher on {percent(agreement)} of {audited}.")
    if (teacher or run).get("prompt"):
        sentences.append("The prompt and the settings are in the column's provenance.")
    return sentences


def _models(run: Record) -> str:
    """An older record describes its first model alone, and has only the name of one that made a shortlist."""
    models = run.get("models") or [run] * bool(run.get("model"))
    if "models" not in run and (second := run["arguments"].get("shortlisted_by")):
        models.append({"model": second})
    return in_words(list(map(_model, models))) or "no model"


def _model(model: Record) -> str:
    identity = next((f"{name} {model[name]}" for name in ("revision", "fingerprint") if model.get(name)), None)
    details = ", ".join(filter(None, [identity, model.get("quant"), model.get("engine")]))
    kind = " ".join(filter(None, [_KINDS.get(model.get("kind", "")), "model"]))
    return f"the {kind} {plain(model['model'])}" + (f" ({plain(details)})" if details else "")


def _codebook(labels: Any, arguments: Record) -> list[str]:
    described = labels if isinstance(labels, dict) else dict.fromkeys(labels, "")
    rule = "a row could get any number of them" if arguments.get("multi") else "each row got one"
    if "other" in arguments:
        rule += f", and {plain(arguments['other'])} if no other fitted"
    opening = f"The codebook had {counted(len(described), 'label')}, and {rule}"
    if not any(described.values()):
        return [f"{opening}: {', '.join(map(plain, described))}."]
    return [
        f"{opening}:",
        "\n".join(f"- {plain(name)}{text and ': '}{plain(text)}" for name, text in described.items()),
    ]
