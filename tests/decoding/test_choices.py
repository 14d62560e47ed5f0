import numpy as np
import pytest

from support.scripted import BOS, END, SIZE, scripted


def test_a_choice_is_as_likely_as_its_tokens_and_then_any_end():
    probs = {"": {"a": 0.6, "b": 0.4}, "a": {END: 0.2, BOS: 0.3, "b": 0.5}, "ab": {END: 0.5, "c": 0.5}, "b": {END: 1}}

    def script(tokens):
        logits = np.full(SIZE, -99, np.float32)
        for token, prob in probs["".join(map(chr, tokens)).rpartition("assistant\n")[2]].items():
            logits[ord(token) if isinstance(token, str) else token] = np.log(prob)
        return logits

    model, engine = scripted(script)
    engine.vocabulary.end_ids = frozenset([END, BOS])
    response = model.generate("Hi", choices=["a", "ab", "b"], temperature=0)
    weights = np.array([0.6 * (0.2 + 0.3), 0.6 * 0.5 * 0.5, 0.4])
    assert list(response.probabilities.values()) == pytest.approx(weights / weights.sum(), abs=1e-4)
    assert response.text == "b"
