import json
import shutil

import numpy as np
import pytest
import torch
import transformers
from hypothesis import given
from hypothesis import strategies as st
from sentence_transformers import CrossEncoder

import jupyter_llm
from jupyter_llm import Index, LLMWarning, ModelError, PromptError, SettingError
from jupyter_llm.common.terms import Analyzer
from jupyter_llm.retrieval.bm25 import KeywordIndex
from support.documents import write_pdf
from support.kernel import Kernel
from support.paths import FORMATS
from support.scripted import says, scripted

INVOICES = [f"Invoice INV-{year}-{number:04} is for lamps." for year in (2023, 2024) for number in range(150, 190)]
FACTS = ["Berlin is known for its museums.", "About 3.5 million people live there.", "Green tea is steeped briefly."]


@pytest.fixture(scope="module")
def reranker():
    with jupyter_llm.load("minilm-reranker") as model:
        yield model


@pytest.fixture(scope="module")
def invoices(embedder):
    return Index([*INVOICES, *FACTS], model=embedder)


@pytest.mark.parametrize("mode", ["keyword", "hybrid"])
@pytest.mark.parametrize("query", ["INV-2024-0173", "Was inv 2024/0173 paid?", "INV20240173", "ＩＮＶ‑2024‑0173"])
def test_a_code_is_found_among_its_like(invoices, mode, query):
    assert "INV-2024-0173" in invoices.search(query, 1, mode).text[0]


@pytest.mark.parametrize(
    ("query", "text"),
    [
        ("東京", "明日は東京で会議があります。"),
        ("猫", "我的猫很可爱"),
        ("กรุงเทพ", "ฉันอยู่ที่กรุงเทพมหานคร"),
        ("서울", "서울에서 만나요"),
        ("किताब", "यह किताब है"),
        ("CAFE strasse", "Ein Café an der Straße"),
        ("refunds", "It was refunded."),
        ("the who", "The Who played."),
        ("timeout", "Set read_timeout first."),
    ],
)
def test_words_are_found_in_any_script(query, text):
    assert (KeywordIndex(["Nothing here.", text, "大阪"]).scores(query) > 0).tolist() == [False, True, False]


@given(st.lists(st.text(max_size=20), max_size=4), st.text(max_size=20))
def test_a_text_scores_if_and_only_if_it_has_a_term_of_the_query(texts, other):
    analyzer, query = Analyzer(), " ".join([other, *texts[:1]])
    expected = [bool(set(analyzer.telling_terms(query)) & set(analyzer.terms(text))) for text in texts]
    assert (KeywordIndex(texts).scores(query) > 0).tolist() == expected


def test_keywords_find_nothing_where_hybrid_goes_by_meaning(invoices, embedder):
    assert invoices.search("beverage", mode="keyword").empty
    assert invoices.search("beverage", 1, "hybrid").text[0] == FACTS[2]
    assert Index(model=embedder).search("tea", mode="hybrid").empty
    with pytest.raises(PromptError, match="No passage has a word"):
        invoices.ask("beverage", model=scripted(says("No."))[0], mode="keyword")
    with pytest.raises(SettingError, match='mode is "vector"'):
        invoices.search("tea", mode="bm25")


def test_keywords_follow_each_change_and_come_to_format_1(embedder):
    index = Index.open(FORMATS / "index-1.zip", model=embedder)
    assert index.search("Vienna", mode="keyword").source.tolist() == [1]
    index.add("Vienna has a zoo.")
    index.remove(1)
    assert index.search("Vienna", mode="keyword").text.tolist() == ["Vienna has a zoo."]


@pytest.mark.parametrize("query", ["How many people live in Berlin?", "Why is it so? " * 150])
def test_scores_equal_those_of_sentence_transformers(reranker, tmp_path, query):
    texts = [*FACTS, "Größe ≠ größer", FACTS[0], "It rains a lot. " * 200]
    folder = jupyter_llm.download("minilm-reranker", dir=tmp_path)
    with pytest.warns(LLMWarning, match="cut at this reranker's limit of 512"):
        scores = reranker.rerank(query, texts)
    assert (scores.dtype, reranker.info.kind, reranker.rerank(query, []).shape) == (np.float32, "reranker", (0,))
    assert scores == pytest.approx(CrossEncoder(str(folder)).predict([(query, text) for text in texts]), abs=0.001)


def test_a_roberta_reranker_has_its_own_head_separators_and_sigmoid(tmp_path):
    folder = jupyter_llm.download("minilm-multilingual", dir=tmp_path / "words")
    sizes = {"hidden_size": 32, "intermediate_size": 64, "num_hidden_layers": 1, "num_attention_heads": 2}
    config = transformers.XLMRobertaConfig(vocab_size=250037, num_labels=1, initializer_range=0.3, **sizes)
    torch.manual_seed(0)
    transformers.XLMRobertaForSequenceClassification(config).save_pretrained(tmp_path / "model")
    shutil.copy(folder / "tokenizer.json", tmp_path / "model")
    (tmp_path / "model/tokenizer_config.json").write_text(json.dumps({"tokenizer_class": "XLMRobertaTokenizer"}))
    theirs = CrossEncoder(str(tmp_path / "model")).predict([("Who?", text) for text in FACTS])
    with jupyter_llm.load(tmp_path / "model") as model:
        assert model.rerank("Who?", FACTS) == pytest.approx(theirs, abs=0.001)
    assert np.ptp(theirs) > 0.01


def test_each_kind_of_model_does_only_its_own_job(reranker, embedder):
    for call in (lambda: reranker.embed("a"), lambda: reranker.generate("a"), lambda: embedder.rerank("a", ["b"])):
        with pytest.raises(ModelError, match=r"reranker|scores pairs"):
            call()


def test_a_reranker_orders_the_candidates(invoices, reranker):
    query = "How many people live in Berlin?"
    found = invoices.search(query, 2, "hybrid", rerank=True)
    assert found.text.tolist() == [FACTS[1], FACTS[0]]
    assert found.score.tolist() == pytest.approx(reranker.rerank(query, found.text).tolist())


def test_an_answer_says_when_nothing_is_close(invoices, reader):
    model, _ = scripted(says("Yes."), n_ctx=1000)
    assert invoices.ask("0173?", model=model, max_tokens=9).sources[0]["is_close"]
    with pytest.warns(LLMWarning, match="Nothing in the index is close"):
        response = invoices.ask("How do volcanoes form?", model=model, max_tokens=9)
    assert "Nothing in the index is close" in response._repr_html_()


def test_a_cell_shows_each_sources_file_and_page(tmp_path):
    file = write_pdf(tmp_path / "<i>terms.pdf", [FACTS[2], "A <b>refund</b> takes five days."])
    with Kernel() as kernel:
        kernel.ok("%load_ext jupyter_llm\n%llm_load minilm\nimport jupyter_llm, pathlib")
        kernel.use_script("Five days.")
        kernel.ok(f"index = jupyter_llm.Index(pathlib.Path({str(file)!r}))")
        assert kernel.value("index.search('refund').page.tolist()") == [2, 1]
        assert "<i>terms.pdf, page 2" in kernel.ok("%%llm --with index --mode keyword --rerank\nMy refund?").text
        assert "Nothing in the index is close" in kernel.ok("%%llm --with index\nHow do volcanoes form?").text
        (shown,) = kernel.ok("index.ask('My refund?', k=1)").of_kind("execute_result")
        assert "Five days.\n\n[1] " in shown["data"]["text/plain"]
        assert "&lt;i&gt;terms.pdf, page 2" in shown["data"]["text/html"]
        assert "<b>refund" not in shown["data"]["text/html"]
        assert "Add --with" in kernel.run("%llm --rerank Hello").error
