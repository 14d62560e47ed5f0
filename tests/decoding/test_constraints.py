import numpy as np

from support.scripted import BOS, SIZE, START, scripted


def test_structured_output_is_never_spelt_with_a_control_token():
    model, _ = scripted(lambda _tokens: np.isin(np.arange(SIZE), [BOS, START]).astype(np.float32) * 50)
    response = model.generate("Hi", regex="[ -~]{20}", seed=0)
    assert (len(response.token_ids), max(response.token_ids) < BOS) == (20, True)


def test_the_last_row_of_a_batch_does_not_go_on_with_the_batchs_mask():
    def script(tokens):
        return np.eye(SIZE, dtype=np.float32)[[ord("a"), ord("b")][ord("!") in tokens]] * 50

    model, _ = scripted(script, batch_tokens=200)
    short, long = model.generate_many(["?", "!"], regex="a|b[0-4][5-9][A-Z]", temperature=0)
    assert (short.text, long.text) == ("a", "b05A")
