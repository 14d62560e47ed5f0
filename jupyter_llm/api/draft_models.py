"""Checking that one model can guess another's tokens, and what that costs."""

from pathlib import Path

from jupyter_llm.common.disk import size_of
from jupyter_llm.decoding.speculation.draft_model import DraftModel
from jupyter_llm.engines.base import Engine
from jupyter_llm.engines.decoder import Decoder
from jupyter_llm.errors import SettingError
from jupyter_llm.store.repos.selection import gguf_parts

# A step's time goes mostly to loading weights, and a small model has more overhead on top.
_OVERHEAD = 1.4
# One family's sizes pad their vocabularies differently, and name some spare tokens differently.
_MOST_DIFFERING = 0.01


def check_takes_drafts(name: str, engine: Engine) -> Decoder:
    if not isinstance(engine, Decoder) or engine.limits.step_cost is None or engine.vision is not None:
        raise SettingError(
            f"--draft-model needs two chat models that read no pictures and can take back tokens, and {name} as it is "
            "loaded is not one. Leave it out, or name another."
        )
    return engine


def as_draft_model(name: str, small: Engine, small_path: Path, large: Engine, large_path: Path) -> DraftModel:
    decoder, ours, theirs = check_takes_drafts(name, small), large.vocabulary, small.vocabulary
    alike = sum(ours.piece(token) == theirs.piece(token) for token in range(min(ours.size, theirs.size)))
    if alike < (1 - _MOST_DIFFERING) * max(ours.size, theirs.size):
        raise SettingError(f"The draft model {name} has another vocabulary. Name a smaller model of the same family.")
    cost = _OVERHEAD * _weight_bytes(small_path) / _weight_bytes(large_path)
    if cost >= 1:
        raise SettingError(f"The draft model {name} is too large to save any time. Name a far smaller one.")
    return DraftModel(decoder, cost, min(ours.size, theirs.size))


def _weight_bytes(path: Path) -> int:
    return (
        size_of(path) if path.is_dir() else sum(path.with_name(part).stat().st_size for part in gguf_parts(path.name))
    )
