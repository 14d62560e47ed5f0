"""`teach`: a fast classifier that learns from slower models."""

from typing import Any

from jupyter_llm.errors import SettingError
from jupyter_llm.frames.label_job import Job
from jupyter_llm.frames.pipeline.call import ModelOrName, read_call
from jupyter_llm.frames.pipeline.examples import read_labelled
from jupyter_llm.frames.pipeline.inputs import reader_of
from jupyter_llm.frames.pipeline.labels import LabelColumns
from jupyter_llm.labelling.assembly import Options, for_labels
from jupyter_llm.labelling.distillation.classifier import Classifier
from jupyter_llm.labelling.distillation.distil import Goal
from jupyter_llm.labelling.labels import read_labels
from jupyter_llm.labelling.model_choice import ModelsOrNames
from jupyter_llm.settings.declared import EMBED_OPTIONS, TABLE_OPTIONS, TABLE_SETTINGS
from jupyter_llm.settings.signatures import takes

_OF_TEACHING = {name: TABLE_OPTIONS[name] for name in ("instructions", "progress")}


@takes(_OF_TEACHING, TABLE_SETTINGS, EMBED_OPTIONS)
def teach(
    frame: Any,
    column: Any,
    labels: Any,
    examples: Any = None,
    budget: int | None = None,
    agreement: float | None = None,
    model: ModelsOrNames = None,
    embedder: ModelOrName = None,
    seed: int = 0,
    *,
    multi: bool = False,
    other: Any = None,
    calibrate: bool = True,
    **settings: Any,
) -> Classifier:
    """Label some rows as `classify` does, and let an embedding model learn from them to label all.

    Args:
        column: A column of texts, a list of columns, or a template such as "{subject}: {body}".
        labels: A list, a Series, an Enum, a Literal, or a codebook.
        examples: A frame with the columns `text` and `label`, or a review. They outrank the teacher.
        budget: The most rows that the teacher reads, the audit included: 400, unless `agreement` is given.
        agreement: A share, such as 0.95. The teacher gets rows until the audit shows at least that.
        model: The teacher: one model, or a list. By default, embeddings, NLI and any chat model are combined.
        embedder: The student's model; by default, the last embedding model, or else minilm is loaded.
        seed: Decides which rows are drawn.
        multi: Whether a row gets a list of labels.
        other: The label for a row that fits none of the others.
        calibrate: Whether to correct for a chat model's label prior.
        **settings: A chat model's, or an embedding model's.

    Returns:
        The classifier, with its `report`.

    Example:
        >>> df.llm.teach("text", ["lost card", "refund"], model=model, embedder=embedder).report.teacher_rows
        2
    """
    if wrong := sorted(settings.keys() & TABLE_OPTIONS.keys() - _OF_TEACHING.keys()):
        raise SettingError(f"teach adds no column, so {wrong[0]} does not apply. Give it to classify.")
    call, goal = read_call("teach", frame, reader_of(frame, column), "label", settings), Goal(budget, agreement, seed)
    columns = LabelColumns(read_labels(labels, multi, other))
    labelled = read_labelled(examples, call.reader, columns.labels, "label", codebook=labels)
    options = Options(model, embedder, calibrate, call.options.instructions, call.settings, has_student=True)
    job = Job(frame, call, options, for_labels(columns.labels, options, labelled), labelled, columns)
    student, its_model, _ = job.teach(goal)
    return Classifier(student, its_model)
