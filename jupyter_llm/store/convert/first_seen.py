"""Which weights inherit what releases before 0.3 stored under a hash of their samples.

Several files can have the same samples, and the old keys do not say which of them was loaded. So the first file to
be seen with those samples inherits, and no other ever does.
"""

from contextlib import suppress

from jupyter_llm.common import disk, hashes
from jupyter_llm.errors import ModelError
from jupyter_llm.store.convert import record

_NOBODY = ""


def is_first_seen(weights: hashes.WeightFile) -> bool:
    sha256, file = weights.sha256(), disk.home() / "first-seen" / f"{weights.samples}.json"
    if weights.is_known and not file.exists():
        hashes.write_record(file, _NOBODY if _has_lookalike(weights.samples, sha256) else sha256, overwrite=False)
    return hashes.read_record(file) == sha256


def _has_lookalike(samples: str, sha256: str) -> bool:
    """Whether a conversion has the same samples and other content. The old results could then be either's."""
    for folder in record.converted_folders():
        with suppress(ModelError):
            if any(each.samples == samples and each.sha256 != sha256 for each in record.checksums(folder).values()):
                return True
    return False
