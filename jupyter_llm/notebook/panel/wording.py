"""How the panel names and orders the settings."""

from typing import NamedTuple


class Wording(NamedTuple):
    label: str
    help: str = ""
    """By default, the setting's own."""
    slider: tuple[float, float, float] | None = None
    """Its range and step. A value beyond or between them can still be typed."""


COMMON = {
    "system": Wording("System prompt", "What the model is told before every question."),
    "temperature": Wording("Temperature", "Higher is more varied. At 0 the likeliest word always wins.", (0, 2, 0.05)),
    "max_tokens": Wording("Longest answer", "In tokens, each about ¾ of a word. -1 is no limit."),
    "top_p": Wording("Top p", "Lower keeps to the likelier words.", (0, 1, 0.01)),
    "repeat_penalty": Wording("Repetition penalty", "Raise it if answers go round in circles.", (1, 2, 0.01)),
    "seed": Wording("Seed", "With a number here, the same prompt gets the same answer."),
}
GROUPS = {
    "Shape of the answer": {
        "stop": "Stop at",
        "prefill": "Start of the answer",
        "think": "Think first",
        "choices": "Choices",
        "regex": "Pattern",
        "schema": "JSON schema",
        "grammar": "Grammar",
    },
    "More sampling": {
        "top_k": "Top k",
        "min_p": "Min p",
        "typical_p": "Typical p",
        "tfs_z": "Tail-free z",
        "frequency_penalty": "Frequency penalty",
        "presence_penalty": "Presence penalty",
        "repeat_last_n": "Penalty window",
        "mirostat": "Mirostat",
        "mirostat_tau": "Mirostat target",
        "mirostat_eta": "Mirostat rate",
        "logit_bias": "Token biases",
    },
    "Prompt and context": {
        "overflow": "When the context is full",
        "keep": "Tokens to keep",
        "raw": "No chat template",
        "context": "Opening text",
        "prefix": "Text before each turn",
        "suffix": "Text after each turn",
    },
    "Tools, cache and speed": {
        "tools": "Tools",
        "tool_rounds": "Tool rounds",
        "logprobs": "Log-probabilities",
        "cache": "Store answers",
        "reproducible": "Reproducible",
        "draft": "Drafts",
    },
}
