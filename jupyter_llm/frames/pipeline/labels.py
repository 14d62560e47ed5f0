"""The plans of the verbs that give each row a label: by a classifier, or by a student that has been taught."""

from collections.abc import Mapping
from typing import Any

from jupyter_llm.api.model import Model
from jupyter_llm.common.row_results import RowResult
from jupyter_llm.common.texts import Texts
from jupyter_llm.frames.pipeline.call import Call
from jupyter_llm.frames.pipeline.plan import Outputs, Plan
from jupyter_llm.labelling.distillation.student import Embedded, Student, StudentScorer
from jupyter_llm.labelling.few_shot import FewShotClassifier, report_collapse
from jupyter_llm.labelling.hashes import describe_examples
from jupyter_llm.labelling.labels import Labels
from jupyter_llm.labelling.scorers.base import LabelScores
from jupyter_llm.labelling.scorers.embedding import EmbeddingScorer
from jupyter_llm.labelling.vectors import Vectorizer


def classifier_plan(call: Call, classifier: FewShotClassifier, probabilities: bool = False) -> Plan:
    labels, scorer = classifier.labels, classifier.scorer_

    def compute(rows: list[Texts]) -> list[RowResult]:
        scores = classifier.score_rows(rows)
        # Equal rows with the same label share one result, which saves memory in a large table.
        keys = [(row, score.choice) for row, score in zip(rows, scores, strict=True)]
        different = dict(zip(keys, scores, strict=True))
        report_collapse(labels, list(different.values()))
        results = {key: _result(labels, score, probabilities) for key, score in different.items()}
        return [results[key] for key in keys]

    examples = describe_examples([(text, labels.chosen(probs)) for text, probs in classifier.examples_])
    arguments = _arguments(labels) | examples | {"calibrate": classifier.calibrate}
    if len(scorer.models) > 1:
        arguments["shortlisted_by"] = scorer.models[1].info.source
    prompt_fields: dict[str, Any]
    if isinstance(scorer, EmbeddingScorer):
        prompt_fields = {"settings": scorer.vectorizer.options}
    else:
        recorded = scorer.prompt(call.reader.fields, hide_examples=True)
        prompt_fields = {"settings": call.settings, "prompt": scorer.prompt, "recorded_prompt": recorded}
    outputs = label_outputs(call.into, labels, probabilities)
    return Plan(call, outputs, compute, models=scorer.models, arguments=arguments, **prompt_fields)


def student_plan(
    call: Call, student: Student, embedder: Model, probabilities: bool = False, embedded: Embedded | None = None
) -> Plan:
    """Of the call's settings, only `cache` applies."""
    vectorizer = Vectorizer.from_options(embedder, {**student.embed_options, "cache": call.settings.get("cache")})
    scorer = StudentScorer(student, vectorizer, embedded)

    def compute(rows: list[Texts]) -> list[RowResult]:
        different, results = list(dict.fromkeys(rows)), {}
        for row, score in zip(different, scorer.score_rows(different), strict=True):
            results[row] = _result(
                student.labels, score, probabilities, "teacher" if student.was_given(row) else "student"
            )
        return [results[row] for row in rows]

    arguments = _arguments(student.labels) | {"report": vars(student.report), "teacher": student.teacher_provenance}
    outputs = student_outputs(call.into, student.labels, probabilities)
    return Plan(call, outputs, compute, models=[embedder], settings=student.embed_options, arguments=arguments)


def label_outputs(into: str, labels: Labels, probabilities: bool) -> Outputs:
    kind = {str: "string", int: "int", bool: "bool"}[type(labels.values[0])]
    numbers = [f"{into}_confidence", *(f"{into}_{name}" for name in labels.names if probabilities)]
    return [(into, [kind] if labels.multi else kind), *((name, "float") for name in numbers)]


def student_outputs(into: str, labels: Labels, probabilities: bool) -> Outputs:
    return [*label_outputs(into, labels, probabilities), (f"{into}_by", "string")]


def _result(labels: Labels, score: LabelScores, probabilities: bool, *more: Any) -> RowResult:
    if (probs := score.probs) is None:
        return RowResult(error=score.error)
    if labels.multi:
        label, confidence = labels.chosen(probs), labels.confidence(probs)
    else:
        label, confidence = labels.values[score.choice], probs[score.choice]
    return RowResult([label, float(confidence), *(probs.tolist() if probabilities else ()), *more], score.warnings)


def _arguments(labels: Labels) -> dict[str, Any]:
    kind: Mapping[str, Any] = (
        {"multi": True} if labels.multi else {"other": labels.values[-1]} if labels.has_other else {}
    )
    return {"labels": dict(zip(labels.names, labels.descriptions, strict=True)), **kind}
