"""Real PySpark, which needs Java 17."""

import os
import re
import shutil
import subprocess
import sys
import threading
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import pandas as pd
import pyspark
import pytest
from pyspark.errors import AnalysisException
from pyspark.sql import SparkSession

import jupyter_llm.frames
from jupyter_llm import LLMError, PromptError, SettingError
from jupyter_llm.common.row_results import RowResult
from jupyter_llm.frames.backends.spark import sample_inputs
from jupyter_llm.frames.pipeline.call import read_call
from jupyter_llm.frames.pipeline.inputs import reader_of
from jupyter_llm.frames.pipeline.plan import Plan
from jupyter_llm.frames.run import run
from support.queries import AMOUNT, DAY, FLAG, NAMES, TEXT, awkward, plain
from support.queries import run as run_code
from support.scripted import scripted
from support.studies import reviewed, study, with_sample
from support.tiny import checkpoint as tiny_checkpoint

pytestmark = [
    pytest.mark.skipif(not shutil.which("java") and not os.environ.get("CI"), reason="Java is not installed"),
    # PySpark's own: sockets that it leaves to the collector, and calls that pandas has deprecated.
    pytest.mark.filterwarnings(
        "ignore::ResourceWarning", "ignore:::pyspark", "ignore::pytest.PytestUnraisableExceptionWarning"
    ),
    pytest.mark.filterwarnings("ignore::jupyter_llm.LLMWarning"),
]
TEXTS = ["My card was stolen.", "Please refund my 3 orders.", None, "I lost my 2 cards.", "I want my money back.", ""]
ROWS = [(2**60 + number, text) for number, text in enumerate(TEXTS)]
LABELS = ["lost card", "refund"]


@contextmanager
def session(master, **config):
    os.environ["PYSPARK_PYTHON"] = sys.executable
    config |= {"spark.ui.enabled": "false", "spark.driver.host": "127.0.0.1", "spark.sql.shuffle.partitions": "2"}
    os.environ["SPARK_LOCAL_IP"] = "127.0.0.1"
    spark = SparkSession.builder.master(master).config(map=config).getOrCreate()
    try:
        yield spark, spark.createDataFrame(ROWS, "id long, text string").repartition(2)
    finally:
        spark.stop()


def assert_same_as_pandas(table, method, *arguments, **named):
    found = sorted(
        (row.asDict() for row in getattr(table.llm, method)(*arguments, **named).collect()), key=lambda row: row["id"]
    )
    expected = getattr(pd.DataFrame(ROWS, columns=["id", "text"]).llm, method)(*arguments, **named).sort_values("id")
    if not expected.columns[-1].endswith("_warning"):  # Spark has that column even if it is empty.
        expected[expected.columns[-1].replace("_error", "_warning")] = None
    assert [list(row) for row in found] == [list(expected.columns)] * len(expected)
    for ours, theirs in zip(found, expected.to_dict("records"), strict=True):
        for name, value in theirs.items():
            if np.ndim(value) == 0 and pd.isna(value):
                assert ours[name] is None
            else:
                assert ours[name] == (
                    pytest.approx(value, abs=1e-3) if isinstance(value, float | np.ndarray) else value
                )


@pytest.fixture(scope="module")
def chat():
    with jupyter_llm.load("smollm2-135m", quant="f32", n_ctx=1024) as model:
        yield model


@pytest.fixture(scope="module")
def tiny(tmp_path_factory):
    """For what does not depend on a model's sense. It loads at once in a worker."""
    folder = tiny_checkpoint(tmp_path_factory.mktemp("spark"), max_position_embeddings=2048)
    with jupyter_llm.load(folder, quant="f32") as model:
        yield model


def assert_same_findings(spark, table, verb, *arguments, **named):
    on_spark = spark.createDataFrame(table.astype(object).where(table.notna(), None)).coalesce(1)
    found, expected = (getattr(each.llm, verb)(*arguments, **named) for each in (on_spark, table))
    if isinstance(expected, pd.DataFrame):
        pd.testing.assert_frame_equal(found, expected)
    assert repr(found) == repr(expected)


class TestLocalMode:
    """They share one session, which ends before the next kind of session begins."""

    @pytest.fixture(scope="class")
    @classmethod
    def local(cls):
        with session("local[1]", **{"spark.task.cpus": "1"}) as both:
            yield both

    def test_a_question_gets_the_value_that_pandas_gives(self, local):
        frame, model = awkward(), scripted(n_ctx=2000, batch_tokens=512)[0]
        frame = frame[[NAMES[at] for at in (TEXT, AMOUNT, FLAG, DAY)]].set_axis(
            ["a.b", "net price", "`paid`", "sent"], axis=1
        )
        table = local[0].createDataFrame(frame)
        for question in ("Median net price by month, if not paid", "Show the 3 latest rows where a.b is missing"):
            ours, theirs = (each.llm.ask(question, model=model) for each in (table, frame))
            assert len(theirs.value) >= 3
            assert plain(ours.value) == plain(theirs.value) == plain(run_code(ours.code, frame))

    def test_the_default_models_and_what_they_learnt_reach_the_partitions(self, local, embedder):
        examples = pd.DataFrame({"text": ["Somebody took my Visa.", "Pay me back."], "label": LABELS})
        with jupyter_llm.load("minilm-nli") as nli:
            assert_same_as_pandas(local[1], "verify", "{text} is not about a card", model=[embedder, nli])
            assert_same_as_pandas(local[1], "classify", "text", LABELS, examples, model=[embedder, nli])

    def test_a_student_is_taught_on_a_sample_and_applied_in_the_partitions(self, local, tiny, embedder):
        many, models = [*LABELS, *(f"topic {number}" for number in range(30))], {"model": tiny, "embedder": embedder}
        spark, table = local
        table = table.coalesce(1)
        assert_same_as_pandas(table, "classify", "text", LABELS, budget=2, **models)
        assert_same_as_pandas(table, "classify", "text", many, **models)
        examples = pd.DataFrame({"text": TEXTS[:1], "label": LABELS[:1]})
        labelled = table.llm.classify("text", table.llm.teach("text", LABELS, examples, **models), probabilities=True)
        result = labelled.withColumn("truth", labelled.label).llm.evaluate("label", "truth")
        assert (result.rows, result.excluded, result.left_out, result.accuracy) == (3, 1, 2, 1)
        replaced = labelled.llm.classify("text", LABELS, model=embedder, existing="replace")
        assert replaced.columns == ["id", "text", "label", "label_confidence", "label_error", "label_warning"]

        lopsided = spark.range(0, 3000, numPartitions=2).selectExpr("string(if(id < 2000, -1, id)) AS text")
        (texts,), weights = sample_inputs(lopsided, ["text"], 100, seed=0)
        assert (len(texts), weights[texts.index("-1")], sum(weights)) == (100, 2000, pytest.approx(3000, rel=0.1))

    def test_findings_are_those_of_pandas_and_only_the_sample_is_collected(self, local, tmp_path, monkeypatch):
        spark, table = local[0], with_sample(study(600), 60)
        table.loc[:9, ["label", "label_confidence"]] = table.loc[:4, "text"] = None
        table = pd.concat([table, table[table.checked.isna()].iloc[[-1] * 300]], ignore_index=True)
        sizes, kind = [], type(local[1])
        collect = kind.toPandas
        monkeypatch.setattr(kind, "toPandas", lambda frame: sizes.append(len(found := collect(frame))) or found)
        review = reviewed(table, tmp_path / "a.json", by="month")
        assert_same_findings(spark, table, "estimate", "label", "checked", by="month", baseline="Jan")
        assert_same_findings(spark, table, "report", "label", review)
        assert_same_findings(spark, table, "compare", ["label", "truth"], "checked")
        assert_same_findings(spark, table, "agreement", ["label", "checked"])
        (joined := table.llm.review("{month}: {text}", n=20, file=tmp_path / "b.json")).record(
            table.truth[joined.rows.index]
        )
        assert_same_findings(spark, table, "estimate", "label", joined)
        lists = table.assign(label=[[each] if isinstance(each, str) else [] for each in table.label])
        assert_same_findings(spark, lists, "estimate", "label", "checked")
        assert max(sizes) == 60

    def test_local_mode_gives_what_pandas_does(self, local, chat, embedder):
        spark, table = local
        jobs = spark.sparkContext.statusTracker().getJobIdsForGroup()
        lazy = table.llm.extract("text", "count int, tags list", model=chat)
        assert "count:bigint,tags:array<string>,extract_error:string" in lazy.schema.simpleString()
        assert spark.sparkContext.statusTracker().getJobIdsForGroup() == jobs
        assert_same_as_pandas(table, "extract", "text", "count int, urgent bool", model=chat, max_tokens=20)
        assert_same_as_pandas(table, "generate", "Reply to {text}", model=chat, max_tokens=5)
        assert_same_as_pandas(table, "filter", "{text} mentions a refund", model=chat)
        assert_same_as_pandas(table, "search", "text", "reimbursement", 2, model=embedder)
        assert_same_as_pandas(table, "top", "{text} mentions a refund", 2, model=chat)
        assert_same_as_pandas(table, "extract", "text", "count int", quotes=True, model=chat, max_tokens=40)
        with jupyter_llm.load("roberta-qa") as reader:
            assert_same_as_pandas(table, "extract", "text", "cards int?", model=reader)
        personal = spark.createDataFrame([(0, "John Baker is at jb@example.org.")], "id long, text string")
        with jupyter_llm.load("bert-ner") as tagger:
            assert personal.llm.redact("text", model=tagger).first().redacted == "[PERSON_1] is at [EMAIL_1]."
        assert personal.llm.redact("text", "email").first().redacted_spans[0].start == 17
        own = {"names": ["John Baker"], "patterns": {"verb": " is "}, "key": "a secret", "share": ["id"]}
        keyed = personal.withMetadata("id", {"note": "John"}).llm.redact("text", "email", **own)
        assert keyed.first().redacted == personal.toPandas().llm.redact("text", "email", **own).redacted[0]
        assert (keyed.columns, keyed.schema["id"].metadata) == (["id", "redacted", "redacted_error"], {})
        with pytest.raises(LLMError, match="give key="):
            personal.llm.redact("text", "email", pseudonyms="table")
        for verb, arguments in {
            "join": [table, "text"],
            "dedupe": ["text"],
            "aggregate": ["text", "Why?"],
            "topics": ["text"],
        }.items():
            with pytest.raises(jupyter_llm.PromptError, match=f"{verb} needs .* in one place"):
                getattr(table.llm, verb)(*arguments)
        sampled = table.llm.summarize("text", model=chat, temperature=1, max_tokens=5)
        assert sorted(sampled.collect(), key=lambda row: row.id) == sorted(sampled.collect(), key=lambda row: row.id)
        with pytest.raises(PromptError, match="KMeans"):
            table.llm.cluster("text", model=embedder)
        with pytest.raises(SettingError, match="Did you mean temperature"):
            table.llm.summarize("text", model=chat, temprature=1)
        with pytest.raises(LLMError, match="two columns named TEXT"):
            table.llm.summarize("text", model=chat, into="TEXT")

    def test_options_and_provenance_work_as_on_pandas(self, local, checkpoint, capsys, tmp_path, request):
        spark, table = local
        table, tiny = table.coalesce(1), jupyter_llm.load(checkpoint)
        request.addfinalizer(tiny.close)
        request.addfinalizer(lambda: spark.conf.unset("spark.jupyter_llm.shared"))
        assert table.llm.summarize(["text", "id"], model=tiny, show_prompt=True) is table
        assert str(2**60)[:-1] in capsys.readouterr().out
        spark.conf.set("spark.jupyter_llm.shared", "true")
        table.llm.summarize("text", model=tiny, regex="a")
        assert spark.sparkContext.listFiles == []
        spark.conf.set("spark.jupyter_llm.shared", "false")
        first = table.llm.summarize("text", model=tiny, regex="a")
        assert spark.sparkContext.listFiles != []
        again = first.fillna({"text": "filled"}).llm.summarize("text", model=tiny, regex="b", existing="retry")
        again.write.parquet(str(tmp_path / "result"))
        opened = spark.read.parquet(str(tmp_path / "result"))
        assert opened.columns == first.columns
        assert [row.summary for row in opened.orderBy("id").collect()] == ["a", "a", "b", "a", "a", None]
        shops = spark.createDataFrame([(2**60, "a")], "id long, shop string")
        changed = opened.withColumn("new", opened.id).where("id > 0").join(shops, "id", "left")
        assert changed.unionByName(changed).llm.provenance == opened.llm.provenance
        record = opened.llm.provenance["summary"]
        assert (record["settings"]["regex"], record["earlier"]["settings"]["regex"]) == ("b", "a")
        with pytest.raises(Exception, match="rows have an error"):
            table.llm.summarize("text", model=tiny, regex="a", errors="raise").collect()


def test_two_executors_get_the_model_from_spark_with_no_home_or_network(tiny, embedder, tmp_path):
    alone = {"spark.executorEnv.JUPYTER_LLM_HOME": str(tmp_path), "spark.executorEnv.HF_HUB_OFFLINE": "1"}
    alone["spark.task.cpus"] = "2"
    with session("local-cluster[2,2,1024]", **alone) as (spark, table):
        assert_same_as_pandas(table, "classify", "text", LABELS, model=tiny, probabilities=True)
        assert_same_as_pandas(table, "embed", "text", model=embedder)
        assert sum("jupyter-llm-" in name for name in spark.sparkContext.listFiles) > 4

        call = read_call("threads", table, reader_of(table, "text"), "threads", {})
        plan = Plan(call, [("threads", "int")], lambda rows: [RowResult([tiny.info.threads])] * len(rows))
        assert {row.threads for row in run(table, plan).collect()} == {2, None}


@pytest.fixture(scope="module")
def connected(tmp_path_factory):
    """A session of a Spark Connect server, which has its own process, no home folder and no network."""
    folder, spark_home = tmp_path_factory.mktemp("connect"), Path(pyspark.__file__).parent
    config = {"connect.grpc.binding.address": "127.0.0.1", "connect.grpc.binding.port": "0", "ui.enabled": "false"}
    config |= {"driver.host": "127.0.0.1", "sql.shuffle.partitions": "2"}
    command = [spark_home / "bin/spark-submit", "--master", "local[1]"]
    command += [f"--conf=spark.{name}={value}" for name, value in config.items()]
    command += ["--class", "org.apache.spark.sql.connect.service.SparkConnectServer", "spark-internal"]
    alone = {"JUPYTER_LLM_HOME": str(folder / "home"), "HF_HUB_OFFLINE": "1", "SPARK_LOCAL_IP": "127.0.0.1"}
    environment = {**os.environ, **alone, "SPARK_HOME": str(spark_home), "PYSPARK_PYTHON": sys.executable}
    piped = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
    with (
        subprocess.Popen(command, cwd=folder, env=environment, **piped) as server,
        pytest.MonkeyPatch.context() as patch,
    ):
        try:
            log = ""
            while not (started := re.search(r"Spark Connect server started at: \S+:(\d+)", log)):
                line = server.stdout.readline()
                assert line, log
                log += line
            threading.Thread(target=server.stdout.read, daemon=True).start()  # A full pipe would stop it.
            patch.setenv("SPARK_CONNECT_MODE_ENABLED", "1")
            spark = SparkSession.builder.remote(f"sc://127.0.0.1:{started[1]}").create()
            yield spark, spark.createDataFrame(ROWS, "id long, text string").coalesce(1)
            spark.stop()
        finally:
            server.terminate()


def test_spark_connect_gets_the_model_once_and_gives_what_pandas_does(connected, checkpoint, embedder, monkeypatch):
    spark, table = connected
    assert table.llm.ask("What share of the texts contain 'card'?", model=scripted()[0]).value == 2 / 6
    sent, send = [], spark.addArtifacts
    monkeypatch.setattr(spark, "addArtifacts", lambda path, file: sent.append(Path(path).name) or send(path, file=file))
    spark.conf.set("spark.jupyter_llm.shared", "true")
    table.llm.embed("text", model=embedder)
    spark.conf.unset("spark.jupyter_llm.shared")
    assert sent == []
    assert_same_as_pandas(table, "search", "text", "reimbursement", 2, model=embedder)
    with jupyter_llm.load(checkpoint, quant="f32") as tiny:
        assert_same_as_pandas(table, "generate", "Reply to {text}", model=tiny, max_tokens=3)
        assert_same_as_pandas(table, "filter", "{text} mentions a refund", model=tiny)
    assert len(sent) == len(set(sent)) > 4


def test_spark_connect_estimates_from_a_review_of_a_part(connected, tmp_path):
    table = study(600)
    review = reviewed(table.sample(200, random_state=0), tmp_path / "a.json")
    assert_same_findings(connected[0], table, "estimate", "label", review, by="month")


def test_a_platform_may_refuse_our_settings_and_our_files(connected, embedder, checkpoint, monkeypatch):
    """As Databricks serverless does."""

    def refuse(*_args, **_options):
        raise AnalysisException("[CONFIG_NOT_AVAILABLE] Not available.")

    spark, table = connected
    monkeypatch.setattr(type(spark.conf), "get", refuse)
    labelled = table.llm.classify("text", LABELS, model=embedder)
    monkeypatch.setattr(type(spark), "addArtifacts", refuse)
    with jupyter_llm.load(checkpoint) as other, pytest.raises(SettingError, match=r"Not available.*shared folder"):
        table.llm.summarize("text", model=other)
    monkeypatch.undo()
    assert labelled.where("label = 'refund'").count() > 0


def test_the_connect_frame_needs_no_base_class_for_its_methods():
    """In Spark 3.5 it has none."""
    from pyspark.sql.connect.dataframe import DataFrame

    assert "llm" in vars(DataFrame)
