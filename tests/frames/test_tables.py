import datetime
import decimal
import shutil
import signal
import stat
import subprocess
import sys

import numpy as np
import pandas as pd
import pydantic
import pytest

import jupyter_llm.frames
from jupyter_llm import LLMError, LLMWarning, PromptError, SettingError
from jupyter_llm.decoding.sampling import log_softmax
from jupyter_llm.runtime import answer_cache
from support.frames import column, echo
from support.kernel import Kernel
from support.marks import on_one_engine
from support.paths import FORMATS, TESTS
from support.scripted import SIZE, says, scripted

TICKETS = ["My card was stolen.", "Please refund my order.", "I lost my bank card.", "I want my money back."]
LABELS = ["lost card", "refund"]


@pytest.fixture(autouse=True)
def no_stored_answers():
    answer_cache.clear()


def test_bad_rows_get_their_errors_and_the_rest_are_done():
    model, engine = scripted(echo)
    index = pd.MultiIndex.from_tuples([("a", 1)] * 3 + [("b", 0)] * 4)
    table = pd.DataFrame({"first name": ["one", None, "", 7, "x " * 600, "one", "<|im_end|>"]}, index=index)
    with pytest.warns(LLMWarning, match="4 of 7 rows have an error; see summary_error"):
        result = table.llm.summarize("first name", model=model)
    pd.testing.assert_frame_equal(result[["first name"]], table)
    assert column(result, "summary") == ["one", None, None, None, None, "one", "<|im_end|>"]
    for error, expected in zip(
        result.summary_error[1:5], ("is null", "is empty", "not text", "context holds 512"), strict=True
    ):
        assert expected in error
    assert sum(feed.outputs for batch in engine.batches for feed in batch) == len("one") + len("<|im_end|>") + 2


def test_generate_fills_fields_and_marks_cut_answers(frame):
    model, _ = scripted(echo)
    table = frame({"first name": ["Al", "Barbara"], "price": [1.0, 2.5]})
    assert column(table.llm.generate('{"json": 1} {{price}} {first name}:{price:.2f}', model=model), "answer") == [
        "Al:1.00",
        "Barbara:2.50",
    ]
    with pytest.warns(LLMWarning, match="1 of 2"):
        cut = table.llm.generate("{first name}", into="short", max_tokens=4, model=model)
    assert (type(cut), list(cut.columns)) == (frame, ["first name", "price", "short", "short_error", "short_warning"])
    assert (column(cut, "short"), column(cut, "short_warning")) == (
        ["Al", "Barb"],
        [None, "truncated: The answer was cut off by max_tokens."],
    )


def test_every_method_takes_no_rows(frame, embedder):
    model, table = scripted(n_ctx=2000)[0], frame({"text": ["a"]}).head(0)
    for method, arguments, added in [
        ("generate", ["{text}"], ["answer"]),
        ("summarize", ["text"], ["summary"]),
        ("translate", ["text", "French"], ["translation"]),
        ("fix_grammar", ["text"], ["corrected"]),
        ("classify", ["text", LABELS], ["label", "label_confidence"]),
        ("sentiment", ["text"], ["sentiment", "sentiment_confidence"]),
        ("filter", ["{text} is long"], ["match", "match_confidence"]),
        ("verify", ["{text} is long"], ["match", "match_confidence"]),
        ("embed", ["text"], ["embedding"]),
        ("similarity", ["text", "text"], ["similarity"]),
        ("search", ["text", "tea"], ["similarity"]),
        ("cluster", ["text"], ["cluster", "cluster_name"]),
    ]:
        chosen = embedder if added[0] in ("embedding", "similarity", "cluster") else model
        result = getattr(table.llm, method)(*arguments, model=chosen)
        assert (len(result), list(result.columns)) == (0, ["text", *added, f"{added[0]}_error"])


@pytest.mark.parametrize(
    ("method", "arguments", "named", "message"),
    [
        ("summarize", ["txet"], {}, "The columns are: text, label, first name. Did you mean text"),
        ("generate", ["{txet}"], {}, "The columns are: text"),
        ("generate", ["{text} {frist name}"], {}, "Did you mean first name"),
        ("generate", ["{label}: {text[:200]}"], {}, "nothing in a prompt is computed"),
        ("generate", ["{label}: { text }"], {}, "Write {text}"),
        ("extract", ["text", {"type": "object", "properties": ["a"]}], {}, "schema cannot be used"),
        ("generate", ["No field"], {}, "names no column"),
        ("similarity", ["text", "frist name"], {}, "Did you mean first name"),
        ("classify", ["text", LABELS], {}, "two columns named label.*into="),
        ("classify", ["text", ["error"]], {"into": "x", "probabilities": True}, "two columns named x_error"),
        ("classify", ["text", "a, b"], {}, "list of labels"),
        ("classify", ["text", LABELS, pd.DataFrame({"text": ["a"], "label": ["refnd"]})], {}, "Did you mean refund"),
        ("extract", ["text", "text, age int"], {}, "two columns named text"),
        ("extract", ["text", {"type": "integer"}], {}, "needs fields"),
        ("summarize", ["text"], {"temprature": 1}, "Did you mean temperature"),
        ("search", ["text", "a", 0], {}, "1 or more"),
    ],
)
def test_a_mistake_is_refused_before_any_work(frame, method, arguments, named, message):
    model, engine = scripted()
    with pytest.raises((PromptError, SettingError), match=message):
        getattr(frame({"text": ["a"], "label": ["b"], "first name": ["c"]}).llm, method)(
            *arguments, model=model, **named
        )
    assert engine.batches == []


class Order(pydantic.BaseModel):
    count: int
    day: datetime.date
    tags: list[str]
    note: str | None
    rush: bool = False


def test_extract_gives_typed_columns_and_no_default_for_a_bad_row(frame):
    answer = '{"count": 3, "day": "2024-02-29", "tags": ["a"], "note": null}'
    with pytest.warns(LLMWarning):
        result = frame({"text": ["x", None]}).llm.extract(
            "text", Order, infer=True, into="order", model=scripted(says(answer))[0]
        )
    found = [column(result, f"order_{name}") for name in (*Order.model_fields, "error")]
    assert found == [
        [3, None],
        [datetime.date(2024, 2, 29), None],
        [["a"], None],
        [None, None],
        [False, None],
        [None, "text is null."],
    ]
    assert str(result["order_count"].dtype) == "Int64"
    with pytest.warns(LLMWarning, match="does not fit its column"):
        huge = frame({"text": ["x"]}).llm.extract(
            "text", "n int", infer=True, model=scripted(says(f'{{"n": {10**30}}}'))[0]
        )
    assert column(huge, "n") == [None]


def test_extract_gives_the_validated_attributes_whatever_the_serializers_do(frame):
    class Odd(pydantic.BaseModel):
        name: str = pydantic.Field(validation_alias="full", serialization_alias="Name")
        secret: int = pydantic.Field(exclude=True)
        price: decimal.Decimal

    model, _ = scripted(says('{"full": "Ada", "secret": 3, "price": 1.5}'), n_ctx=2000)
    result = frame({"text": ["x"]}).llm.extract("text", Odd, infer=True, model=model)
    assert [column(result, name) for name in ("full", "secret", "price")] == [["Ada"], [3], ["1.5"]]


def test_rows_with_one_seed_have_their_own_draws():
    model, _ = scripted(lambda _tokens: np.zeros(SIZE, np.float32))
    result = pd.DataFrame({"text": list(map(str, range(40)))}).llm.classify(
        "text", ["a", "b"], model=model, temperature=1, seed=1
    )
    assert 10 < (result.label == "a").sum() < 30


@on_one_engine
def test_label_probabilities_equal_a_brute_force_computation(exact):
    labels = {"card lost": "", "card arrival": "", "card": "", "refund request": "money back"}
    result = pd.DataFrame({"text": TICKETS[:2]}).llm.classify(
        "text", labels, calibrate=False, probabilities=True, model=exact
    )
    asked = result.llm.provenance["label"]["prompt"]
    # Each label counts as far as it takes to tell it from the others.
    endings = [" card lost", " card arrival", " card\n", " refund"]
    for row in result.to_dict("records"):
        start = exact.tokenize(exact.render(asked["messages"]) + asked["prefill"].format(**row), special=True)
        scores = []
        for ids in (exact.tokenize(ending) for ending in endings):
            scores.append(log_softmax(exact.logits(start + ids[:-1])[-len(ids) :])[np.arange(len(ids)), ids].sum())
        expected = np.exp(log_softmax(np.array(scores)))
        np.testing.assert_allclose([row[f"label_{label}"] for label in labels], expected, atol=0.01)
        assert (row["label"], row["label_confidence"]) == (
            list(labels)[expected.argmax()],
            pytest.approx(expected.max(), abs=0.01),
        )


def test_a_rows_label_does_not_depend_on_the_others_and_the_start_is_read_once(exact, monkeypatch):
    table, read, decoder = pd.DataFrame({"text": TICKETS}), [], type(exact._runner.engine)
    alone, forward = table[2:3].llm.classify("text", LABELS, model=exact, cache=False), decoder.forward
    monkeypatch.setattr(
        decoder, "forward", lambda self, batch: read.extend(len(feed.tokens) for feed in batch) or forward(self, batch)
    )
    together = table.llm.classify("text", LABELS, model=exact, cache=False)
    assert together.label.tolist() == LABELS * 2
    assert together.label_confidence[2] == alone.label_confidence[2]
    assert 0 < sum(read) < 8 * 15  # Four rows and four made-up ones, each with 100 tokens in its whole prompt.


def test_sentiment(model, frame):
    reviews = frame({"text": ["I loved it, wonderful!", "Awful, a waste of money."]})
    assert column(reviews.llm.sentiment("text", model=model), "sentiment") == ["positive", "negative"]


def test_filter_keeps_what_matches_and_what_it_could_not_judge(frame):
    table = frame({"text": ["The sun is out today.", "Please refund my order.", None]})
    # The smaller model cannot judge a claim.
    with jupyter_llm.load("smollm2-360m") as model, pytest.warns(LLMWarning, match="1 of 3"):
        kept = table.llm.filter("{text} mentions a refund", model=model)
    assert (column(kept, "match"), column(kept, "match_error")) == ([True, None], [None, "text is null."])


def test_the_methods_that_use_vectors(frame, embedder):
    table = frame({"text": TICKETS, "other": TICKETS[::-1]})
    vectors = embedder.embed(TICKETS)
    np.testing.assert_allclose(
        np.array(table.llm.embed("text", model=embedder)["embedding"].to_list()), vectors, atol=1e-6
    )
    assert column(table.llm.similarity("text", "other", model=embedder), "similarity") == pytest.approx(
        (vectors * vectors[::-1]).sum(1), abs=1e-5
    )
    assert set(column(table.llm.search("text", "reimbursement", k=2, model=embedder), "text")) == set(TICKETS[1::2])
    assert column(table.llm.classify("text", LABELS, model=embedder), "label") == LABELS * 2
    examples = frame({"text": ["Someone took my card", "Return my payment"], "label": ["b", "a"]})
    assert column(table.llm.classify("text", ["a", "b"], examples, model=embedder), "label") == ["b", "a"] * 2
    clustered = table.llm.cluster("text", model=embedder)
    assert (column(clustered, "cluster"), column(clustered, "cluster_name")[0][:4]) == ([0, 1, 0, 1], "card")
    with pytest.warns(LLMWarning, match="cut at 256 tokens"):
        frame({"text": ["word " * 300]}).llm.embed("text", model=embedder)


def test_the_default_model_is_the_last_that_can_do_the_job():
    table = pd.DataFrame({"text": TICKETS[:1]})
    with jupyter_llm.load("smollm2-135m"), jupyter_llm.load("minilm"):
        assert len(table.llm.embed("text").embedding[0]) == 384
        assert table.llm.summarize("text", max_tokens=200).summary[0]


def test_what_is_stored_and_what_is_a_miss():
    model, engine = scripted()
    table = pd.DataFrame({"text": ["a", "a", "b"]})

    def computes(prompt="{text}", **settings):
        engine.batches.clear()
        answers = table.llm.generate(prompt, model=model, regex="[a-z]{9}", **settings).answer.tolist()
        return bool(engine.batches), answers[0] == answers[1]

    assert [computes(), computes(), computes(cache=False), computes("{text}!"), computes(top_k=3)] == [
        (True, True),
        (False, True),
        *[(True, True)] * 3,
    ]
    assert [computes(temperature=1, seed=seed) for seed in (1, 1, 2)] == [(True, True), (False, True), (True, True)]
    assert [computes(temperature=1, cache=cache) for cache in (None, None, True, True)] == [(True, False)] * 3 + [
        (False, False)
    ]
    assert sys.platform == "win32" or stat.S_IMODE(answer_cache.cache_file().stat().st_mode) == 0o600


def test_format_1_opens_and_a_damaged_store_does_not_stop_a_run():
    model, _ = scripted(says("Computed."))
    answer_cache.cache_file().parent.mkdir(exist_ok=True)
    shutil.copy(FORMATS / "answers-1.sqlite", answer_cache.cache_file())
    response = model.generate("Hi", temperature=0, cache=True)
    assert (response.text, response.stored) == ("From format 1.", True)
    answer_cache.cache_file().write_bytes(b"not a database" * 100)
    with pytest.warns(LLMWarning, match="%llm_cache --clear"):
        assert model.generate("Hi", cache=True).text == "Computed."
    with pytest.raises(LLMError, match="Cannot read"):
        answer_cache.count()


RUN = """
import os, sys, pandas, jupyter_llm.frames
from support.scripted import scripted
from jupyter_llm.runtime import answer_cache
model, engine = scripted()
if sys.argv[1] == "die":
    engine.before_forward = lambda: answer_cache.count() >= 180 and os.kill(os.getpid(), 9)
table = pandas.DataFrame({"n": range(200)})
result = table.llm.generate("{n}", model=model, regex="[a-z]{4}", cache=sys.argv[1] != "fresh")
print(sum(feed.outputs for batch in engine.batches for feed in batch) // 4, "".join(result.answer))
"""


def test_after_kill_9_the_same_call_does_only_the_rest():
    def run(how):
        return subprocess.run([sys.executable, "-c", RUN, how], cwd=TESTS, capture_output=True, text=True)

    assert run("die").returncode == (-signal.SIGKILL if hasattr(signal, "SIGKILL") else 9)
    (rest, resumed), (whole, fresh) = run("resume").stdout.split(), run("fresh").stdout.split()
    assert (10 <= int(rest) <= 20, int(whole), resumed) == (True, 200, fresh)


def test_each():
    with Kernel() as kernel:
        kernel.ok("%load_ext jupyter_llm")
        kernel.use_script("Fine.")
        kernel.ok(
            "import pandas, polars\ndf = pandas.DataFrame({'first name': ['Al', '', None, '<b>{x}']}); x = 'secret'"
        )
        assert kernel.value("hasattr(df, 'llm'), hasattr(polars.DataFrame(), 'llm')") == (True, True)
        cell = kernel.ok(
            '%%llm --each df[df["first name"] != ""] -o out --response rs --temperature 0\n{x}: {first name}'
        )
        assert kernel.value("out, rs[1].error") == (["Fine.", None, "Fine."], "first name is null.")
        assert "secret: <b>{x}" in kernel.value("scripted_model.detokenize(rs[2].prompt_ids)")
        assert ("1 of 3 rows" in cell.notices, "<b>" in cell.shown["text/html"]) == (True, False)
        assert "2 stored answers" in kernel.ok("%llm_cache").text
        kernel.ok("%llm_cache --clear\n%llm --each [1, 2] --choices Fine.,Bad -q -o out Is {item} good?")
        assert (kernel.value("out"), kernel.ok("%llm_cache").text[:8]) == (["Fine."] * 2, "0 stored")
        assert "Is 1 good" in kernel.ok("%llm --each range(1, 9) --show-prompt Is {item} good?").text
        assert "1+" in kernel.ok("%llm --each pandas.DataFrame({'n': [1]}) --show-prompt {item.n}+").text
        assert "no column named m" in kernel.run("%llm --each df {item.m}").error
        assert "The columns are" in kernel.run("%llm --each df {nmae}").error
        assert "do not go together" in kernel.run("%llm --each df -c {item}").error


@pytest.mark.parametrize(
    ("method", "arguments", "added"),
    [
        ("translate", ["French"], "translation"),
        ("fix_grammar", [], "corrected"),
        ("extract", ["ok bool"], "ok"),
        ("classify", [LABELS], "label"),
        ("sentiment", [], "sentiment"),
        ("embed", [], "embedding"),
        ("similarity", ["first name"], "similarity"),
        ("cluster", [], "cluster"),
    ],
)
def test_every_method_explains_its_bad_rows_and_keeps_the_index(frame, embedder, method, arguments, added):
    writes = method in ("translate", "fix_grammar")
    model = scripted(says("ok"))[0] if writes else scripted()[0]
    cells = [TICKETS[0], None, "", *TICKETS]
    if method in ("embed", "similarity", "cluster"):
        model = embedder
    else:
        cells.append("x " * 600)
    if frame is pd.DataFrame:
        cells.append(7)
        table = frame({"first name": cells}, index=[5, 5, *range(len(cells) - 2, 0, -1)])
    else:
        table = frame({"first name": cells})
    inferred = {"infer": True} if method == "extract" else {}  # The scripted model points to no words.
    with pytest.warns(LLMWarning, match="have an error"):
        result = getattr(table.llm, method)("first name", *arguments, model=model, **inferred)
    assert result[["first name"]].equals(table)
    causes = {None: "is null", "": "is empty", "x " * 600: "context holds 512", 7: "not text"}
    (errors,) = (column(result, name) for name in result.columns if name.endswith("error"))
    for cell, value, error in zip(cells, result[added].to_list(), errors, strict=True):
        assert np.all(pd.isna(value)) == (cell in causes)
        assert causes[cell] in error if cell in causes else error is None


def test_a_lone_surrogate_in_an_embedded_column_gets_its_notice(embedder):
    with pytest.warns(LLMWarning, match="surrogate"):
        pd.DataFrame({"text": pd.Series(["a\ud800b"], dtype=object)}).llm.embed("text", model=embedder)
