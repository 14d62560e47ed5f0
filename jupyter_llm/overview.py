"""Plain-text reports on models, for the magics and the command alike."""

import collections
from collections.abc import Mapping, Sequence
from importlib.util import find_spec

from jupyter_llm import machine
from jupyter_llm.engines.budget import context_size, memory_needed
from jupyter_llm.model import Model
from jupyter_llm.reporting import format_bytes
from jupyter_llm.store import disk
from jupyter_llm.store.catalogue import Entry, catalogue
from jupyter_llm.store.inventory import stored_models

# About ten tokens a second on a CPU, which is as slow as a reader will bear.
_BILLIONS_FOR_A_CORE = 1.0
_LARGEST_ADVISED = 5
_TOO_LARGE = "too large for this machine"


def table(rows: Sequence[Sequence[object]]) -> str:
    widths = [max(len(str(cell)) for cell in column) for column in zip(*rows, strict=True)]
    return "\n".join("  ".join(map(str.ljust, map(str, row), widths)).rstrip() for row in rows)


def recommended() -> str | None:
    """The best chat model that this machine runs at a reader's pace."""
    largest, free = min(machine.usable_cores() * _BILLIONS_FOR_A_CORE, _LARGEST_ADVISED), machine.available_memory()
    suits = (
        alias
        for alias, entry in catalogue().items()
        if entry.kind == "chat" and entry.billions <= largest and not _obstacle(entry, free)
    )
    return next(suits, None)


def offers() -> list[tuple[str, str]]:
    """A label and a source for each model on disk, and then for the rest of the catalogue."""
    free, sizes = machine.available_memory(), collections.Counter[str]()
    for stored in stored_models():
        sizes[stored.source] = max(sizes[stored.source], stored.size)
    listed = []
    for alias, entry in catalogue().items():
        is_here = sizes.pop(entry.repository.replace("{device}", "cpu"), None) is not None
        facts = [format_bytes(entry.gigabytes * 1e9), "embeds" * (entry.kind == "embedding"), "on disk" * is_here]
        listed.append((not is_here, " · ".join(filter(None, [alias, *facts, _obstacle(entry, free) or "fits"])), alias))
    listed += [
        (False, f"{source} · {format_bytes(size)} · on disk · {'fits' if size < free else _TOO_LARGE}", source)
        for source, size in sizes.items()
    ]
    return [(label, source) for _, label, source in sorted(listed, key=lambda each: each[0])]


def one_line_report(model: Model) -> str:
    info = model.info
    size = f"vectors of {info.n_embd}" * (info.kind == "embedding")
    facts = [
        info.variant,
        info.engine,
        info.quant,
        info.device,
        f"{info.threads} threads",
        f"{info.n_ctx:,}-token context",
        size,
    ]
    return "vocabulary only" if info.kind == "vocabulary" else ", ".join(filter(None, facts))


def catalogue_report() -> str:
    free, best = machine.available_memory(), recommended()
    rows = [
        (
            alias,
            entry.kind,
            format_bytes(entry.gigabytes * 1e9),
            format_bytes(_memory(entry)),
            f"{entry.context:,}",
            entry.licence,
            _obstacle(entry, free),
        )
        for alias, entry in catalogue().items()
    ]
    here = f"{machine.usable_cores()} cores, {format_bytes(free)} free"
    advice = (
        f"For this machine ({here}), try: %llm_load {best}" if best else f"None of them fits this machine ({here})."
    )
    return f"{table([('alias', 'kind', 'download', 'memory', 'context', 'licence', ''), *rows])}\n\n{advice}"


def models_report(loaded: Mapping[str, Model] | None = None) -> str:
    parts = []
    if loaded is not None:
        infos = {name: model.info for name, model in loaded.items()}
        rows = [
            (name, info.engine, info.quant or "", info.device, format_bytes(info.memory))
            for name, info in infos.items()
        ]
        parts.append(f"Loaded\n{table(rows) or 'nothing'}")
    stored = [(each.source, each.what, format_bytes(each.size)) for each in stored_models()]
    parts.append(f"On disk, in {disk.home()}\n{table(stored) or 'nothing'}")
    return "\n\n".join([*parts, f"Catalogue\n{catalogue_report()}"])


def model_report(model: Model) -> str:
    info, last = model.info, model.last_response
    rows = [
        ("model", " ".join(filter(None, [info.source, info.variant and f"({info.variant})"]))),
        ("files", info.path),
        ("engine", f"{info.engine}, {info.quant or 'unknown precision'}"),
        ("runtime", info.runtime),
        ("device", f"{info.device}, {info.threads} threads"),
        ("vocabulary", f"{info.n_vocab:,} tokens of width {info.n_embd}; BOS {info.bos_id}, ends {info.eos_ids}"),
        (
            "memory",
            f"{format_bytes(info.memory)} of weights and cache; {format_bytes(machine.available_memory())} free",
        ),
    ]
    used = last.usage.prompt_tokens + last.usage.completion_tokens if last else 0
    rows.append(("context", f"{min(used, info.n_ctx):,} of {info.n_ctx:,} tokens used by the last answer"))
    if last is not None:
        read = f"{last.usage.prompt_tokens:,} prompt tokens ({last.usage.cached_tokens:,} cached)"
        speed = f"{last.usage.completion_tokens:,} tokens at {last.timings.tokens_per_second:.1f} a second"
        rows.append(("last answer", f"{read} in {last.timings.seconds_to_first_token:.2f} s, then {speed}"))
    return table(rows)


def _obstacle(entry: Entry, free: int) -> str:
    if _memory(entry) > free:
        return _TOO_LARGE
    return "needs the gguf extra" if entry.engine == "llamacpp" and find_spec("llama_cpp") is None else ""


def _memory(entry: Entry) -> int:
    layers, heads, size = entry.cache
    kv_per_token = 2 * layers * heads * size * (4 if entry.engine == "onnx" else 2)
    return memory_needed(entry.gigabytes * 1e9, kv_per_token, context_size(None, entry.context))
