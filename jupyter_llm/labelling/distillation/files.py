"""The file of a saved classifier: a zip of `classifier.json` and two matrices as little-endian floats."""

import dataclasses
from pathlib import Path

import numpy as np

from jupyter_llm.common.archives import ArchiveKind, is_plain
from jupyter_llm.errors import PromptError, SettingError
from jupyter_llm.labelling.distillation.report import Report
from jupyter_llm.labelling.distillation.student import Student
from jupyter_llm.labelling.hashes import without_examples
from jupyter_llm.labelling.labels import Probs, read_labels
from jupyter_llm.labelling.linear import LinearHead
from jupyter_llm.settings.resolve import check_embed_options

_KIND = ArchiveKind("classifier", "classifier.json", format=2)
_HEAD, _ANSWERS = "student.f64", "answers.f64"


def write(path: Path, student: Student) -> None:
    labels = student.labels
    record = {
        "labels": list(labels.values),
        "descriptions": list(labels.descriptions),
        "multi": labels.multi,
        "has_other": labels.has_other,
        "answered": list(student.answers),
        "examples": sorted(student.example_digests),
        "embed_options": student.embed_options,
        "probes": student.probes,
        "report": dataclasses.asdict(student.report),
        "teacher": student.teacher_provenance,
    }
    with _KIND.writing(path, record) as archive:
        archive.writestr(_HEAD, student.head.matrix.astype("<f8").tobytes())
        archive.writestr(_ANSWERS, np.array(list(student.answers.values()), "<f8").tobytes())


def read(path: Path) -> Student:
    lists, dicts = ("labels", "descriptions", "answered"), ("embed_options", "probes", "report", "teacher")
    with _KIND.reading(path, **dict.fromkeys(lists, list), **dict.fromkeys(dicts, dict)) as (record, archive):
        try:
            labels = read_labels(dict(zip(record["labels"], record["descriptions"], strict=True)), record["multi"])
            check_embed_options(record["embed_options"])
        except (SettingError, PromptError) as error:
            raise ValueError(error) from error
        probes = np.array(list(record["probes"].values()), np.float32)
        if probes.ndim != 2 or not (is_plain(archive, _HEAD) and is_plain(archive, _ANSWERS)):
            raise ValueError("its parts are wrong")
        matrix = np.frombuffer(archive.read(_HEAD), "<f8").reshape(len(labels), probes.shape[1] + 1)
        answers = np.frombuffer(archive.read(_ANSWERS), "<f8").reshape(len(record["answered"]), len(labels))
        if not (np.isfinite(matrix).all() and np.isfinite(answers).all()):
            raise ValueError("its numbers are wrong")
        report = Report(**record["report"] | {"interval": tuple(record["report"]["interval"])})
        repr(report)  # A value of the wrong type fails here, and not when it is first shown.
        answered = dict(zip(record["answered"], answers, strict=True))
        return Student(
            dataclasses.replace(labels, has_other=bool(record["has_other"])),
            LinearHead(matrix, labels.multi),
            answered,
            frozenset(record["examples"] if record["format"] > 1 else _examples_of_format_1(answered, report.examples)),
            record["embed_options"],
            record["probes"],
            report,
            without_examples(record["teacher"]),
        )


def _examples_of_format_1(answers: dict[str, Probs], count: int) -> list[str]:
    """They came last and were certain. Their `count` included repeats, so it may reach the teacher's answers."""
    return [key for key in list(answers)[::-1][:count] if np.isin(answers[key], (0, 1)).all()]
