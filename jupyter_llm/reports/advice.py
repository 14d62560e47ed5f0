"""Which of the catalogue's models suit this machine."""

import collections
from importlib.util import find_spec
from typing import NamedTuple

from jupyter_llm.common import machine
from jupyter_llm.common.reporting import format_bytes
from jupyter_llm.engines.budget import context_size, memory_needed
from jupyter_llm.store.catalogue import Entry, catalogue
from jupyter_llm.store.formats.heads import HEADS
from jupyter_llm.store.sources.inventory import stored_models

# About ten tokens a second on a CPU, which is as slow as a reader will bear.
_BILLIONS_FOR_A_CORE = 1.0
_LARGEST_ADVISED = 5
_TOO_LARGE = "too large for this machine"


def recommended() -> str | None:
    """The best chat model that this machine runs at a reader's pace."""
    largest, free = min(machine.usable_cores() * _BILLIONS_FOR_A_CORE, _LARGEST_ADVISED), machine.available_memory()
    suits = (
        alias
        for alias, entry in catalogue().items()
        if entry.kind == "chat" and entry.billions <= largest and not obstacle(entry, free)
    )
    return next(suits, None)


class Offer(NamedTuple):
    source: str
    kind: str
    size: float
    is_on_disk: bool
    obstacle: str

    @property
    def facts(self) -> str:
        job = HEADS[self.kind].job if self.kind in HEADS else None
        size = f"{format_bytes(self.size)} {'on disk' if self.is_on_disk else 'to download'}"
        return " · ".join(filter(None, [job, size, self.obstacle]))


def offers() -> list[Offer]:
    """Each model on disk, and then the rest of the catalogue."""
    free, sizes = machine.available_memory(), collections.Counter[str]()
    for stored in stored_models():
        sizes[stored.source] = max(sizes[stored.source], stored.size)
    listed = []
    for alias, entry in catalogue().items():
        copies = [sizes.pop(name.replace("{device}", "cpu"), None) for name in entry.repositories]
        is_here = any(size is not None for size in copies)
        listed.append(Offer(alias, entry.kind, entry.gigabytes * 1e9, is_here, obstacle(entry, free)))
    listed += [Offer(source, "", size, True, "" if size < free else _TOO_LARGE) for source, size in sizes.items()]
    return sorted(listed, key=lambda offer: not offer.is_on_disk)


def obstacle(entry: Entry, free: int) -> str:
    if memory_of(entry) > free:
        return _TOO_LARGE
    return "needs the gguf extra" if entry.engine == "llamacpp" and find_spec("llama_cpp") is None else ""


def memory_of(entry: Entry) -> int:
    layers, heads, size = entry.cache
    kv_per_token = 2 * layers * heads * size * (4 if entry.engine == "onnx" else 2)
    return memory_needed((entry.gigabytes + entry.states) * 1e9, kv_per_token, context_size(None, entry.context))
