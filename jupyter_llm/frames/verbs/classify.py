"""`classify`: a label for each row."""

from dataclasses import replace
from typing import Any

from jupyter_llm.errors import SettingError
from jupyter_llm.frames.label_job import Job, goal_of
from jupyter_llm.frames.pipeline.call import ModelOrName, read_call
from jupyter_llm.frames.pipeline.examples import read_labelled
from jupyter_llm.frames.pipeline.inputs import reader_of
from jupyter_llm.frames.pipeline.labels import LabelColumns, student_plan
from jupyter_llm.frames.run import run
from jupyter_llm.labelling.assembly import Options, for_labels
from jupyter_llm.labelling.distillation.classifier import Classifier, embedder_of, student_of
from jupyter_llm.labelling.labels import read_labels
from jupyter_llm.labelling.model_choice import ModelsOrNames, given_models
from jupyter_llm.settings.declared import EMBED_OPTIONS, TABLE_OPTIONS, TABLE_SETTINGS
from jupyter_llm.settings.signatures import takes


@takes(TABLE_OPTIONS, TABLE_SETTINGS, EMBED_OPTIONS)
def classify(
    frame: Any,
    column: Any,
    labels: Any = None,
    examples: Any = None,
    calibrate: bool = True,
    *,
    probabilities: bool = False,
    into: str = "label",
    model: ModelsOrNames = None,
    multi: bool = False,
    other: Any = None,
    budget: int | None = None,
    agreement: float | None = None,
    embedder: ModelOrName = None,
    **settings: Any,
) -> Any:
    """Give each row one of the labels, with its confidence.

    Args:
        column: A column of texts, a list of columns, or a template such as "{subject}: {body}".
        labels: A list, a Series, an Enum, a Literal, a codebook, or a `Classifier`. A codebook is a dict or Series
            of each label to its description, or a frame with `label`, `description` and perhaps `example`.
            A sequence classifier has labels of its own.
        examples: A frame with the columns `text` and `label`, or a review.
        calibrate: Whether to correct for a chat model's label prior.
        probabilities: Whether to add a column for each label.
        into: The result column's name.
        model: One model to work alone, or a list of them. By default, embeddings, NLI and any chat model are combined.
        multi: Whether a row gets a list of labels, which may be empty.
        other: The label for a row that fits none of the others.
        budget: The most rows that the slow models read. A student labels the rest, as with `teach`.
        agreement: In the place of a budget, how often the student must agree with them, such as 0.95.
        embedder: The embedding model; by default, the last one, or else minilm is loaded.
        **settings: A chat model's, or an embedding model's `pooling`, `long`, `kind` and `normalize`.

    Example:
        >>> df.llm.classify("text", ["lost card", "refund"]).label.tolist()
        ['lost card', 'refund']
    """
    call = read_call("classify", frame, reader_of(frame, column), into, settings)
    goal = goal_of(budget, agreement, settings)
    if isinstance(labels, Classifier):
        if examples is not None or other is not None or multi or not calibrate or goal:
            raise SettingError("A classifier has been taught already. Give that argument to teach.")
        if unused := [name for name in call.given_settings if name not in ("cache", "long")]:
            raise SettingError(f"A classifier has been taught already, so {unused[0]} does not apply. Leave it out.")
        student, its_model = student_of(labels), embedder_of(labels, next(iter(given_models(model).values()), embedder))
        if "long" in call.given_settings:
            student = replace(student, embed_options={**student.embed_options, "long": call.given_settings["long"]})
        return run(frame, student_plan(call, student, its_model, LabelColumns(student.labels, probabilities)))

    if labels is None:
        if (trained := given_models(model).get("classifier")) is None:
            raise SettingError('classify needs labels, such as ["billing", "delivery"], unless model is a classifier.')
        labels, multi = list(trained.labels), multi or trained.info.multi_label
    columns = LabelColumns(read_labels(labels, multi, other), probabilities)
    labelled = read_labelled(examples, call.reader, columns.labels, into, codebook=labels)
    options = Options(
        model, embedder, calibrate, call.options.instructions, call.settings, has_student=goal is not None
    )
    job = Job(frame, call, options, for_labels(columns.labels, options, labelled), labelled, columns)
    return run(frame, job.plan(goal))
