"""`report`, and the provenance that it needs, through the steps of an analysis."""

import json

import pandas as pd
import polars as pl
import pytest
from markdown_it import MarkdownIt

import jupyter_llm.frames
from jupyter_llm import LLMWarning, SettingError
from jupyter_llm.frames.pipeline.carrying import KEY
from support.frames import through_csv
from support.paths import FORMATS
from support.scripted import says, scripted
from support.studies import reviewed, study, with_sample
from support.tickets import LABELS, teacher, tickets

quick = pytest.mark.quick
pytestmark = pytest.mark.usefixtures("empty_home")
HOSTILE = "<img src=x onerror=alert(1)> | [a](javascript:b) $a$\n# c"


def summarized(frame, ids=(1, 2), **options):
    table = frame({"id": list(ids), "text": [f"row {each}" for each in ids]})
    return table.llm.summarize("text", model=scripted(says("ok"))[0], **options)


def merged(left, right, on):
    return left.merge(right, on=on) if isinstance(left, pd.DataFrame) else left.join(right, on=on)


def stacked(*frames):
    return pd.concat(frames) if isinstance(frames[0], pd.DataFrame) else pl.concat(iter(frames), how="diagonal")


def with_record(table, **fields):
    record = {"format": 2, "method": "classify", "columns": ["label"], "input": ["{text}"], "counts": None}
    table.attrs[KEY] = [record | {"date": "2025-03-04T10:00:00+00:00", "versions": {"jupyter-llm": "1.0"}} | fields]
    return table


@quick
def test_provenance_survives_the_usual_steps(frame):
    result, shops = summarized(frame), frame({"id": [1, 2], "shop": ["a", "b"]})
    steps = [result[1:], result.head(1), result[["id", "summary", "summary_error"]], stacked(result[:1], result[1:])]
    steps += [
        merged(result, shops, "id"),
        merged(shops, result, "id"),
        merged(result, frame({"summary": ["ok"]}), "summary"),
    ]
    if frame is pd.DataFrame:
        steps += [
            result.assign(new=1).query("id > 1"),
            result.join(shops.shop),
            pd.concat([shops.shop, result], axis=1),
        ]
    else:
        steps += [result.with_columns(new=1).filter(pl.col("id") > 1).sort("id"), shops.join(other=result, on="id")]
    for each in steps:
        assert (type(each), each.llm.provenance) == (frame, result.llm.provenance)
    assert merged(shops, shops, "id").llm.provenance == shops.llm.provenance == {}


@quick
def test_a_merge_keeps_each_sides_records_and_gives_none_to_the_users_own_column(frame):
    first, second = summarized(frame), summarized(frame, into="short")
    assert merged(first, second, "id").llm.provenance == first.llm.provenance | second.llm.provenance
    assert "summary" not in merged(frame({"id": [1, 2], "summary": ["mine", "too"]}), first, "id").llm.provenance


@quick
def test_a_concat_of_different_runs_records_and_reports_each(frame):
    first, same, other = summarized(frame), summarized(frame, [3]), summarized(frame, [4], instructions="Be brief.")
    record = stacked(first, same).llm.provenance["summary"]
    assert record == first.llm.provenance["summary"] | {"counts": None}
    mixed = stacked(stacked(first, other), same, frame({"id": [5], "summary": ["typed in"]}))
    assert ["Be brief" in json.dumps(each) for each in mixed.llm.provenance["summary"]["others"]] == [True, False]
    beginnings = [each[:21] for each in mixed.llm.report("summary").split("\n\n")]
    assert beginnings[:3] == ["The column summary wa", "Other rows of summary", "**Missing: provenance"]


@quick
def test_a_merge_does_not_pass_on_the_examples_that_format_1_quoted():
    old = pd.read_parquet(FORMATS / "provenance-1-examples.parquet")
    both = old.merge(pd.DataFrame({"shop": ["a"]}), how="cross")
    assert (bool(old.llm.provenance["label"]["prompt"]), both.llm.provenance["label"]["prompt"]) == (True, None)
    assert "1 labelled example" in both.llm.report("label")


@quick
@pytest.mark.parametrize("fixture", sorted(FORMATS.glob("provenance-*.parquet")), ids=lambda path: path.stem)
def test_every_stored_record_has_a_report(fixture):
    table = pd.read_parquet(fixture)
    for name, record in table.llm.provenance.items():
        assert f"by the {record['method']} method" in table.llm.report(name)
        assert (record["model"] or "no model") in table.llm.report(name)


@quick
def test_the_report_has_the_models_codebook_sample_and_figures_and_no_text(tmp_path):
    models = [
        {"model": "minilm", "kind": "embedding", "revision": "abc123", "quant": "f32", "engine": "onnx"},
        {
            "model": "mine.gguf",
            "kind": "chat",
            "revision": None,
            "fingerprint": "f00d",
            "quant": "q4",
            "engine": "llamacpp",
        },
    ]
    arguments = {"labels": {"food": "about a dish", "price": HOSTILE, "service": ""}, "examples": 50}
    arguments |= {"picks": {"diverse": 30, "unsure": 20}, "weights": {"embedding": 1.0, "chat": 0.25}}
    table = with_record(study(), models=models, arguments=arguments)
    review = reviewed(table, tmp_path / "a.json", by="month", seed=7, coder="ana")
    second = table.llm.review("text", n=60, file=tmp_path / "a.json", by="month", seed=7, coder="ben")
    second.record(table.truth[second.rows.index[3:]].to_dict() | dict.fromkeys(second.rows.index[:3], "service"))
    with pytest.warns(jupyter_llm.LLMWarning, match="Coders disagree"):
        text, shares, accuracy = (
            verb("label", review) for verb in (table.llm.report, table.llm.estimate, table.llm.evaluate)
        )
    for expected in (
        "from text by the classify method of jupyter-llm 1",
        "on 2025-03-04, with the embedding model minilm (revision abc123, f32, onnx) and the chat model mine.gguf",
        "(fingerprint f00d, q4, llamacpp)",
        "1 for embedding and 0.25 for chat",
        "50 labelled examples, 30 picked as diverse and 20 picked as unsure",
        "- food: about a dish",
        f"{accuracy.rows} of the 2,000 rows",
        "(seed 7; groups by month)",
        f"skipped or disputed: {review.disputed}.",
        f"Krippendorff's alpha {review.agreement().alpha:.2f}",
        f"accuracy was {accuracy.accuracy:.0%}",
        f"| service | {shares.share[2]:.1%} | {shares.low[2]:.1%} to {shares.high[2]:.1%} |",
    ):
        assert expected in text
    assert not any(each in text for each in table.text)
    page = MarkdownIt("gfm-like", {"linkify": False}).render(text._repr_markdown_())
    assert [page.count(tag) for tag in ("<img", "<a ", "<h1", "<li>", "<tr>")] == [0, 0, 0, 3, 4]


@quick
def test_the_report_says_what_is_missing(frame):
    table = with_sample(study(), 100)
    text = table.llm.report("label", "checked", by="month")
    assert ("Missing: provenance" in text, "Parquet" in text, "taken as a random sample" in text) == (True, True, True)
    assert "| Mar | service |" in text
    assert "Missing: a check" in summarized(frame).llm.report("summary")
    assert "Missing: provenance" in through_csv(summarized(pd.DataFrame)).llm.report("summary")
    with pytest.raises(SettingError, match="quotes no row"):
        table[:900].llm.report("label", "checked", by="text")


@quick
def test_the_rows_that_filter_kept_have_an_accuracy_and_no_share():
    table = pd.DataFrame({"label": True, "truth": [True, True, False, True]})
    record = {"method": "filter", "model": "tiny", "arguments": {"claim": "{text} is rude", "threshold": 0.7}}
    text = with_record(table, **record).llm.report("label", "truth")
    for expected in ("“{text} is rude”", "probability of 0.7", "accuracy was 75%", "**Missing: shares.** filter kept"):
        assert expected in text


def test_the_report_of_a_student_names_its_teacher(embedder):
    model = teacher()[0]
    text = tickets().llm.classify("text", LABELS, model=model, embedder=embedder, budget=12).llm.report("label")
    assert (embedder.info.revision in text, "which read 12 texts" in text) == (True, True)
    assert model.info.source in text.partition("taught by")[2]


def test_the_whole_path_works_for_a_claim(embedder, tmp_path):
    table, claim = tickets()[:60], "{text} is about a card"
    table = table.assign(truth=table.truth == "card")
    checked = table.llm.verify(claim, model=embedder).merge(pd.DataFrame({"shop": ["a"]}), how="cross")
    review = reviewed(checked, tmp_path / "a.json", n=30, label="match")
    found, text = checked.llm.estimate("match", review), checked.llm.report("match", review)
    assert (found.label.tolist(), found.low[0] <= table.truth.mean() <= found.high[0]) == ([True, False], True)
    for expected in ("verify method", claim, "embedding model minilm", f"| True | {found.share[0]:.1%}"):
        assert expected in text


@pytest.mark.quick
def test_the_accuracy_says_that_it_leaves_out_disputed_rows(tmp_path):
    table = study(200)
    reviewed(table, tmp_path / "r.json", coder="ana")
    review = reviewed(table.assign(truth=table.label), tmp_path / "r.json", coder="ben")
    with pytest.warns(LLMWarning, match="Coders disagree"):
        text = table.llm.report("label", review)
    assert f"macro F1 1.00. That leaves out {review.disputed} skipped or disputed rows" in text


@pytest.mark.quick
def test_stored_provenance_of_two_runs_and_several_models_opens_whole():
    table = pd.read_parquet(FORMATS / "provenance-2-runs.parquet")
    record = table.llm.provenance["label"]
    runs = [record, *record["others"]]
    assert [[each["model"] for each in run["models"]] for run in runs] == [["minilm-nli", "minilm"], ["minilm"]]
    assert [(list(run["arguments"]["labels"]), run["counts"]["rows"]) for run in runs] == [
        (["lost card", "refund"], 2),
        (["refund", "software bug"], 1),
    ]
    text = table.llm.report("label")
    assert all(each["revision"] in text for run in runs for each in run["models"])
    assert ("Other rows of label were made" in text, "refund, software bug." in text) == (True, True)
