"""The plans of the verbs that label rows or judge a claim: by an ensemble, or by a student that has been taught."""

import collections
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from jupyter_llm.api.model import Model
from jupyter_llm.common.row_results import RowResult
from jupyter_llm.common.texts import Texts
from jupyter_llm.frames.pipeline.call import Call
from jupyter_llm.frames.pipeline.plan import Outputs, Plan
from jupyter_llm.labelling.claims import TRUE
from jupyter_llm.labelling.distillation.student import Embedded, Student, StudentPredictor
from jupyter_llm.labelling.ensemble import Ensemble
from jupyter_llm.labelling.hashes import describe_examples
from jupyter_llm.labelling.labels import Examples, Labels
from jupyter_llm.labelling.predictions import Prediction, report_collapse
from jupyter_llm.labelling.scorers.chat import ChatScorer
from jupyter_llm.labelling.scorers.claim import ChatClaimScorer
from jupyter_llm.labelling.scorers.embedding import EmbeddingScorer


@dataclass(frozen=True)
class LabelColumns:
    """How a prediction is written as a label."""

    labels: Labels
    probabilities: bool = False

    @property
    def arguments(self) -> dict[str, Any]:
        labels = self.labels
        kind = {"multi": True} if labels.multi else {"other": labels.values[-1]} if labels.has_other else {}
        return {"labels": dict(zip(labels.names, labels.descriptions, strict=True)), **kind}

    def outputs(self, into: str) -> Outputs:
        kind = {str: "string", int: "int", bool: "bool"}[type(self.labels.values[0])]
        numbers = [f"{into}_confidence", *(f"{into}_{name}" for name in self.labels.names if self.probabilities)]
        return [(into, [kind] if self.labels.multi else kind), *((name, "float") for name in numbers)]

    def values(self, prediction: Prediction) -> list[Any]:
        labels, probs = self.labels, prediction.probs
        assert probs is not None
        if labels.multi:
            label, confidence = labels.chosen(probs), labels.confidence(probs)
        else:
            label, confidence = labels.values[prediction.choice], probs[prediction.choice]
        return [label, float(confidence), *(probs.tolist() if self.probabilities else ())]


@dataclass(frozen=True)
class ClaimColumns:
    """How a prediction is written as a verdict on a claim, with the probability that the claim holds."""

    threshold: float
    arguments: Mapping[str, Any]

    def outputs(self, into: str) -> Outputs:
        return [(into, "bool"), (f"{into}_confidence", "float")]

    def values(self, prediction: Prediction) -> list[Any]:
        assert prediction.probs is not None
        prob = float(prediction.probs[TRUE])
        return [prob >= self.threshold if prediction.sampled is None else prediction.sampled == TRUE, prob]


Columns = LabelColumns | ClaimColumns


def ensemble_plan(call: Call, ensemble: Ensemble, examples: Examples, columns: Columns, calibrate: bool) -> Plan:
    def compute(rows: list[Texts]) -> list[RowResult]:
        predictions = ensemble.predict_rows(rows)
        # Equal rows share one prediction, and so one result, which saves memory in a large table.
        different = {id(each): each for each in predictions}
        if isinstance(columns, LabelColumns):
            report_collapse(ensemble.labels, list(different.values()))
        results = {key: _result(columns, each) for key, each in different.items()}
        return [results[id(each)] for each in predictions]

    arguments = {**columns.arguments, **_of_examples(ensemble.labels, examples), "calibrate": calibrate}
    return plan_of(call, ensemble, columns.outputs(call.into), compute, arguments)


def plan_of(
    call: Call,
    ensemble: Ensemble,
    outputs: Outputs,
    compute: Callable[[list[Texts]], list[RowResult]],
    arguments: Mapping[str, Any],
) -> Plan:
    """With the ensemble's models and weights, and the prompt and settings of its chat model if it has one."""
    scorers = [member.scorer for member in ensemble.members]
    fields: dict[str, Any] = {"settings": {}}
    for scorer in scorers:
        if isinstance(scorer, EmbeddingScorer):
            fields = {"settings": scorer.vectorizer.options}
        elif isinstance(scorer, ChatScorer | ChatClaimScorer):
            recorded = scorer.prompt(call.reader.fields, hide_examples=True)
            fields = {"settings": ensemble.chat_settings, "prompt": scorer.prompt, "recorded_prompt": recorded}
    weights = zip(scorers, ensemble.correction_.weights.round(3).tolist(), strict=True)
    arguments = {**arguments, "weights": {scorer.model.info.source: weight for scorer, weight in weights}}
    return Plan(call, outputs, compute, models=ensemble.models, arguments=arguments, **fields)


def student_plan(
    call: Call, student: Student, embedder: Model, columns: Columns, embedded: Embedded | None = None
) -> Plan:
    """Of the call's settings, only `cache` applies."""
    predictor = StudentPredictor(
        student, vectorizer := student.vectorizer(embedder, call.settings.get("cache")), embedded
    )

    def compute(rows: list[Texts]) -> list[RowResult]:
        different = list(dict.fromkeys(rows))
        results = {
            row: _result(columns, prediction, ["teacher" if student.was_given(row) else "student"])
            for row, prediction in zip(different, predictor.predict_rows(different), strict=True)
        }
        return [results[row] for row in rows]

    arguments = {**columns.arguments, "report": vars(student.report), "teacher": student.teacher_provenance}
    outputs = student_outputs(call.into, columns)
    return Plan(call, outputs, compute, models=[embedder], settings=vectorizer.options, arguments=arguments)


def student_outputs(into: str, columns: Columns) -> Outputs:
    return [*columns.outputs(into), (f"{into}_by", "string")]


def _result(columns: Columns, prediction: Prediction, more: Sequence[Any] = ()) -> RowResult:
    if prediction.error:
        return RowResult(error=prediction.error)
    return RowResult([*columns.values(prediction), *more], prediction.warnings)


def _of_examples(labels: Labels, examples: Examples) -> dict[str, Any]:
    described = describe_examples([(each.text, labels.chosen(each.probs)) for each in examples.labelled])
    return described | ({"picks": dict(collections.Counter(examples.picks))} if examples.picks else {})
