"""`model.answer`, with roberta-qa."""

import pandas as pd
import pytest

from jupyter_llm import LLMWarning, ModelError, PromptError
from jupyter_llm.api.batch import answer_pairs
from jupyter_llm.engines.encoder import Encoder
from support.scripted import scripted

WHERE, FILLER = "Where does Omar live?", "The tea was hot, and it rained all day. "


def test_a_span_counts_characters_and_a_text_with_no_answer_has_none(reader):
    texts = ["🦩 Zoë said </s> that\ud800 Omar lives in  São Paulo.", "Ada is 36.", "", " \n"]
    span, *others = reader.answer(WHERE, pd.Series(texts, dtype=object))
    assert (span.text, texts[0][span.start : span.end], others) == ("São Paulo", "São Paulo", [None] * 3)
    assert 0.5 < span.score <= 1
    assert reader.answer(WHERE, texts[0]) == span
    assert reader.answer(WHERE, []) == []


def test_an_answer_is_found_beyond_the_context(reader):
    text = f"{FILLER * 50}Omar lives in Giza. {FILLER}"
    assert reader.answer(WHERE, text)[:2] == ("Giza", text.index("Giza"))


def test_a_result_has_the_same_bits_in_any_batch_and_from_the_cache(reader, empty_home, monkeypatch):
    texts = ["Omar lives in Cairo.", "Ada lives in Rome.", "Omar lives in Oslo.", "", "Omar lives in Cairo."]
    together = answer_pairs(reader, [WHERE] * 5, texts, cache=False)
    assert [each[0].margin > 0 for each in together[:3]] == [True, False, True]
    assert [answer_pairs(reader, [WHERE], [text], cache=True)[0] for text in texts] == together
    monkeypatch.setattr(Encoder, "encode", None)
    assert answer_pairs(reader, [WHERE] * 5, texts, cache=True) == together


def test_a_text_in_another_script_gets_no_answer(reader):
    with pytest.warns(LLMWarning, match="1 of 2 texts.* position 1"):
        found = reader.answer(WHERE, ["Omar lives in Cairo.", "Омар живёт в Каире."])
    assert (found[0].text, found[1]) == ("Cairo", None)


def test_what_cannot_be_asked_is_refused(reader):
    for question, message in ((" ", "one text"), (["Who?"], "one text"), (FILLER * 60, "Shorten it")):
        with pytest.raises(PromptError, match=message):
            reader.answer(question, ["Omar lives in Cairo."])
    with pytest.raises(ModelError, match="roberta-qa"):
        scripted()[0].answer(WHERE, ["Omar lives in Cairo."])
