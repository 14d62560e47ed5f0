"""What stands for a user's text in anything that is saved or passed on."""

import hashlib
import json
from collections.abc import Sequence
from typing import Any


def digest(text: str) -> str:
    return hashlib.sha256(text.encode(errors="surrogatepass")).hexdigest()[:24]


def describe_examples(examples: Sequence[tuple[str, Any]]) -> dict[str, Any]:
    """Their count, and one hash for all. A hash for each would let a reader confirm a guess at a redacted row."""
    return {"examples": len(examples)} | ({"examples_hash": digest(json.dumps(examples))} if examples else {})


def without_examples(record: dict[str, Any]) -> dict[str, Any]:
    """Take the examples out of a provenance record of format 1, which quoted them in its prompt."""
    if record.get("format") != 1:
        return record
    record = record | {"arguments": dict(record["arguments"])}
    arguments, prompt = record["arguments"], record.get("prompt")
    if arguments.get("examples"):
        record["prompt"] = None
    elif prompt and record["method"] == "extract":
        record["prompt"] = prompt | {"messages": prompt["messages"][-1:]}
    if "teacher" in arguments:
        arguments["teacher"] = without_examples(arguments["teacher"])
    if record.get("earlier"):
        record["earlier"] = without_examples(record["earlier"])
    return record
