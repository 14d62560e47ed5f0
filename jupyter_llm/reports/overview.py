"""Plain-text reports on models, for the magics and the command alike."""

from collections.abc import Mapping, Sequence

from jupyter_llm.api.model import Model
from jupyter_llm.common import disk, machine
from jupyter_llm.common.reporting import counted, format_bytes
from jupyter_llm.reports.advice import memory_of, obstacle, recommended
from jupyter_llm.store.catalogue import catalogue
from jupyter_llm.store.sources.inventory import stored_models


def table(rows: Sequence[Sequence[object]]) -> str:
    widths = [max(len(str(cell)) for cell in column) for column in zip(*rows, strict=True)]
    return "\n".join("  ".join(map(str.ljust, map(str, row), widths)).rstrip() for row in rows)


def one_line_report(model: Model) -> str:
    info = model.info
    size = f"vectors of {info.n_embd}" if info.kind == "embedding" else None
    facts = [
        info.variant,
        info.engine,
        info.quant,
        info.device,
        counted(info.threads, "thread"),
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
            format_bytes(memory_of(entry)),
            f"{entry.context:,}",
            entry.licence,
            obstacle(entry, free),
        )
        for alias, entry in catalogue().items()
    ]
    here = f"{counted(machine.usable_cores(), 'core')}, {format_bytes(free)} free"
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


def context_used(model: Model) -> int:
    """By the last answer."""
    last = model.last_response
    return min(last.usage.prompt_tokens + last.usage.completion_tokens, model.info.n_ctx) if last else 0


def model_report(model: Model) -> str:
    info, last = model.info, model.last_response
    width = "" if model.labels else f" of width {info.n_embd}"  # With labels, n_embd is their number.
    rows = [
        ("model", " ".join(filter(None, [info.source, info.variant and f"({info.variant})"]))),
        ("files", info.path),
        ("engine", f"{info.engine}, {info.quant or 'unknown precision'}"),
        ("runtime", info.runtime),
        ("device", f"{info.device}, {info.threads} threads"),
        ("vocabulary", f"{info.n_vocab:,} tokens{width}; BOS {info.bos_id}, ends {info.eos_ids}"),
        (
            "memory",
            f"{format_bytes(info.memory)} of weights and cache; {format_bytes(machine.available_memory())} free",
        ),
    ]
    if model.labels:
        rows.append(("labels", ", ".join(model.labels)))
    rows.append(("context", f"{context_used(model):,} of {info.n_ctx:,} tokens used by the last answer"))
    if last is not None:
        read = f"{last.usage.prompt_tokens:,} prompt tokens ({last.usage.cached_tokens:,} cached)"
        speed = f"{last.usage.completion_tokens:,} tokens at {last.timings.tokens_per_second:.1f} a second"
        rows.append(("last answer", f"{read} in {last.timings.seconds_to_first_token:.2f} s, then {speed}"))
    return table(rows)
