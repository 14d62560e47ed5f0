"""Reading a size from a checkpoint's `config.json`."""

from typing import Any


def size_in(config: dict[str, Any], key: str, default: int | None = None) -> int:
    value = default if config.get(key) is None else config[key]
    if type(value) is not int or not 0 < value < (2**12 if key == "num_hidden_layers" else 2**24):
        raise ValueError(key)
    return value
