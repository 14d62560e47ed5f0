"""Telling labels of tone from labels of topic. Vectors say much about a text's topic, and little about its tone."""

import numpy as np

from jupyter_llm.labelling.labels import Labels
from jupyter_llm.labelling.vectors import Vectorizer

_TONES = [
    "positive",
    "negative",
    "neutral",
    "good",
    "bad",
    "happy",
    "angry",
    "sad",
    "afraid",
    "surprised",
    "satisfied",
    "disappointed",
    "complaint",
    "praise",
    "love",
    "hate",
    "rude",
    "polite",
    "hopeful",
    "sarcastic",
    "in favour",
    "against",
    "recommends it",
    "five stars",
]
_TOPICS = [
    "money",
    "travel",
    "food",
    "sport",
    "health",
    "science",
    "politics",
    "software",
    "account",
    "delivery",
    "music",
    "animals",
    "question",
    "work",
    "home",
    "price",
    "service",
    "other",
    "weather",
    "request",
    "payment",
    "failure",
    "error",
    "security",
]
# A label is one of tone if it is nearer to a tone than to any topic by this share of its distance.
_LEAD = 0.06


def is_about_tone(vectorizer: Vectorizer, labels: Labels) -> bool:
    """Whether at least half of the labels are, by their names or with their descriptions."""
    count = len(labels.named)
    vectors = vectorizer.quietly([*_TONES, *_TOPICS, *labels.named, *labels.described[:count]])
    cosines = vectors[len(_TONES) + len(_TOPICS) :] @ vectors[: len(_TONES) + len(_TOPICS)].T
    to_tone, to_topic = 1 - cosines[:, : len(_TONES)].max(axis=1), 1 - cosines[:, len(_TONES) :].max(axis=1)
    return bool(np.reshape(to_tone < (1 - _LEAD) * to_topic, (2, count)).any(axis=0).mean() >= 0.5)
