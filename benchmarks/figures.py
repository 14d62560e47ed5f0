"""How the benchmarks write a figure."""

import platform
import re
import statistics
from pathlib import Path

from jupyter_llm.common.machine import cpu_features, usable_cores

# An engine's threads spin for so many seconds after their work, which would slow whichever side runs next.
SETTLING = 0.2


def spread(values):
    return f"**{statistics.median(values):.3g}** ({min(values):.3g} to {max(values):.3g})"


def machine_line():
    listing = Path("/proc/cpuinfo")
    named = re.search(r"model name\s*: (.*)", listing.read_text()) if listing.exists() else None
    cpu = named[1] if named else platform.processor()
    return f"{usable_cores()} cores of {cpu} with {cpu_features()}, {platform.system()}"


def table(heads, rows):
    return "\n".join("| " + " | ".join(row) + " |" for row in [heads, ["---"] * len(heads), *rows])
