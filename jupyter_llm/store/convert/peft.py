"""A PEFT LoRA folder, as changes to add to a checkpoint's matrices."""

import hashlib
import math
import re
from collections.abc import Mapping
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from jupyter_llm.common import disk
from jupyter_llm.common.hashes import WeightFile
from jupyter_llm.errors import ModelError
from jupyter_llm.store.convert.checkpoint import Checkpoint

_WEIGHTS = "adapter_model.safetensors"
_HALF = re.compile(r"base_model\.model\.(.+)\.lora_[AB]\.weight")


class PeftAdapter:
    def __init__(self, folder: Path, scale: float) -> None:
        if not (folder / _WEIGHTS).is_file():
            raise ModelError(f"{folder} has no {_WEIGHTS}. A pickled adapter is never opened: save it as safetensors.")
        config = disk.read_json(folder / "adapter_config.json")
        for key in ("use_dora", "rank_pattern", "alpha_pattern", "fan_in_fan_out", "alora_invocation_tokens"):
            if config.get(key):
                raise _unsupported(folder, key)
        rank, alpha = config.get("r"), config.get("lora_alpha")
        if not isinstance(rank, int) or rank < 1 or not isinstance(alpha, int | float):
            raise _unsupported(folder, "no LoRA rank or alpha")
        self._folder = folder
        self._factor = scale * alpha / (math.sqrt(rank) if config.get("use_rslora") else rank)
        self._tensors = Checkpoint(folder, [_WEIGHTS])
        self._shapes = self._tensors.shapes
        self.weights = WeightFile(folder / _WEIGHTS)

    def identity(self, is_sampled: bool = False) -> str:
        """Part of a conversion's name. Releases before 0.3 used the sampled one."""
        content = self.weights.samples if is_sampled else self.weights.sha256()
        return hashlib.sha256(f"{content} {self._factor}".encode()).hexdigest()[:12]

    def check(self, base: Mapping[str, tuple[int, ...]]) -> None:
        """Every tensor must be half of a change to a matrix that the model uses."""
        for name in self._shapes:
            half = _HALF.fullmatch(name)
            if half is None:
                raise _unsupported(self._folder, name)
            down, up = (self._shapes.get(each, ()) for each in _halves(f"{half[1]}.weight"))
            if len(down) != 2 or len(up) != 2 or up[1] != down[0] or base.get(f"{half[1]}.weight") != (up[0], down[1]):
                raise ModelError(
                    f"{self._folder} changes {half[1]}, which does not fit this model. Use its base model."
                )

    def change(self, tensor: str, start: int, stop: int) -> NDArray[np.float32] | None:
        down, up = _halves(tensor)
        if down not in self._shapes:
            return None
        product = self._tensors.rows(up, start, stop) @ self._tensors.rows(down, 0, self._shapes[down][0])
        return product * np.float32(self._factor)


def _halves(tensor: str) -> list[str]:
    return [f"base_model.model.{tensor.removesuffix('weight')}lora_{half}.weight" for half in "AB"]


def _unsupported(folder: Path, what: str) -> ModelError:
    return ModelError(f"The adapter in {folder} has {what}, which cannot be merged. Merge it with PEFT first.")
