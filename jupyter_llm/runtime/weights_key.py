"""Binding the key of a stored result to the whole content of the weights that computed it."""

import hashlib
from collections.abc import Sequence
from functools import cached_property

from jupyter_llm.common.hashes import WeightFile
from jupyter_llm.store.convert.first_seen import is_first_seen


class WeightsKey:
    """Making one may read large files, so do not hold a lock."""

    def __init__(self, files: Sequence[WeightFile]) -> None:
        self._files = files
        self._hashes = " ".join(file.sha256() for file in files)

    def bind(self, key: str) -> str:
        """The key to store a result under."""
        return hashlib.sha256(f"{key} {self._hashes}".encode()).hexdigest()

    def lookups(self, key: str) -> list[str]:
        """The keys to look for a result under, best first."""
        return [self.bind(key), key] if self.inherits else [self.bind(key)]

    @cached_property
    def inherits(self) -> bool:
        """Whether these weights may use the results of releases before 0.3, whose keys are not bound."""
        return all([is_first_seen(file) for file in self._files])  # noqa: C419  Every file is to be recorded.
