"""`teach`: a fast classifier that learns from a chat model."""

from typing import Any

from jupyter_llm.api import registry
from jupyter_llm.errors import SettingError
from jupyter_llm.frames.pipeline.call import ModelOrName, read_call
from jupyter_llm.frames.pipeline.examples import read_labelled
from jupyter_llm.frames.pipeline.inputs import reader_of
from jupyter_llm.frames.pipeline.labels import classifier_plan
from jupyter_llm.frames.teaching import teach_student
from jupyter_llm.labelling.distillation.classifier import Classifier
from jupyter_llm.labelling.distillation.distil import Goal
from jupyter_llm.labelling.few_shot import FewShotClassifier
from jupyter_llm.labelling.labels import read_labels
from jupyter_llm.settings.declared import TABLE_OPTIONS, TABLE_SETTINGS
from jupyter_llm.settings.signatures import takes

_OF_TEACHING = {name: TABLE_OPTIONS[name] for name in ("instructions", "progress")}


@takes(_OF_TEACHING, TABLE_SETTINGS)
def teach(
    frame: Any,
    column: Any,
    labels: Any,
    examples: Any = None,
    budget: int | None = None,
    agreement: float | None = None,
    model: ModelOrName = None,
    embedder: ModelOrName = None,
    seed: int = 0,
    *,
    multi: bool = False,
    other: Any = None,
    calibrate: bool = True,
    **settings: Any,
) -> Classifier:
    """Let a chat model label some rows, and an embedding model learn from them to label all.

    Args:
        column: A column of texts, a list of columns, or a template such as "{subject}: {body}".
        labels: A list, a Series, an Enum, a Literal, or a dict of each label to its description.
        examples: A frame with the columns `text` and `label`, or a review. They outrank the teacher.
        budget: The most rows that the chat model reads, the audit included: 400, unless `agreement` is given.
        agreement: A share, such as 0.95. The teacher gets rows until the audit shows at least that.
        model: The teacher, or a loaded model's name; by default, the last chat model.
        embedder: The student's model; by default, the last embedding model, or else minilm is loaded.
        seed: Decides which rows are drawn.
        multi: Whether a row gets a list of labels.
        other: The label for a row that fits none of the others.
        calibrate: Whether to correct for the teacher's label prior.
        **settings: The teacher's.

    Returns:
        The classifier, with its `report`.

    Example:
        >>> df.llm.teach("text", ["lost card", "refund"], model=model, embedder=embedder).report.teacher_rows
        2
    """
    if wrong := sorted(settings.keys() & TABLE_OPTIONS.keys() - _OF_TEACHING.keys()):
        raise SettingError(f"teach adds no column, so {wrong[0]} does not apply. Give it to classify.")
    call, goal = read_call("teach", frame, reader_of(frame, column), "label", settings), Goal(budget, agreement, seed)
    teacher = FewShotClassifier(
        read_labels(labels, multi, other),
        registry.find(model, "chat"),
        embedder=embedder,
        calibrate=calibrate,
        instructions=call.options.instructions,
        settings=call.settings,
    ).fit(*read_labelled(examples, call.reader))
    student, its_model, _ = teach_student(
        frame, classifier_plan(call, teacher), teacher, teacher.examples_, embedder, goal
    )
    return Classifier(student, its_model)
