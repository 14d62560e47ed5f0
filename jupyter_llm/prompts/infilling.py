"""The control tokens with which code models fill in the middle of a text."""

from collections.abc import Container
from typing import NamedTuple


class InfillMarks(NamedTuple):
    prefix: str
    suffix: str
    middle: str | None
    """None where the suffix comes first, and the middle simply continues the prefix."""

    @property
    def texts(self) -> list[str]:
        return [text for text in self if text is not None]


_FAMILIES = (
    InfillMarks("<|fim_prefix|>", "<|fim_suffix|>", "<|fim_middle|>"),  # Qwen, CodeGemma
    InfillMarks("<fim_prefix>", "<fim_suffix>", "<fim_middle>"),  # StarCoder, Granite, Stable Code
    InfillMarks("<fim-prefix>", "<fim-suffix>", "<fim-middle>"),  # SantaCoder
    InfillMarks("<｜fim▁begin｜>", "<｜fim▁hole｜>", "<｜fim▁end｜>"),  # DeepSeek
    InfillMarks("<|code_prefix|>", "<|code_suffix|>", "<|code_middle|>"),  # GLM, CodeGeeX
    InfillMarks("▁<PRE>", "▁<SUF>", "▁<MID>"),  # Code Llama
    InfillMarks("[PREFIX]", "[SUFFIX]", None),  # Codestral
)


def infill_marks_of(added_tokens: Container[str]) -> InfillMarks | None:
    return next((marks for marks in _FAMILIES if all(text in added_tokens for text in marks.texts)), None)
