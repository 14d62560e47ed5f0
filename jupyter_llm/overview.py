"""Plain-text reports on models, for the magics and the command alike."""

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


def table(rows: Sequence[Sequence[object]]) -> str:
    widths = [max(len(str(cell)) for cell in column) for column in zip(*rows, strict=True)]
    return "\n".join("  ".join(map(str.ljust, map(str, row), widths)).rstrip() for row in rows)


def catalogue_report() -> str:
    free, has_gguf = machine.available_memory(), find_spec("llama_cpp") is not None

    def obstacle(entry: Entry) -> str:
        if _memory(entry) > free:
            return "too large for this machine"
        return "needs the gguf extra" if entry.engine == "llamacpp" and not has_gguf else ""

    rows = [
        (
            alias,
            entry.kind,
            format_bytes(entry.gigabytes * 1e9),
            format_bytes(_memory(entry)),
            f"{entry.context:,}",
            entry.licence,
            obstacle(entry),
        )
        for alias, entry in catalogue().items()
    ]
    largest = min(machine.usable_cores() * _BILLIONS_FOR_A_CORE, _LARGEST_ADVISED)
    chat_models = {alias: entry for alias, entry in catalogue().items() if entry.kind == "chat"}
    best = next(
        (alias for alias, entry in chat_models.items() if entry.billions <= largest and not obstacle(entry)), None
    )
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


def _memory(entry: Entry) -> int:
    layers, heads, size = entry.cache
    kv_per_token = 2 * layers * heads * size * (4 if entry.engine == "onnx" else 2)
    return memory_needed(entry.gigabytes * 1e9, kv_per_token, context_size(None, entry.context))
