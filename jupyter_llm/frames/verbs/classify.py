"""`classify`: a label for each row."""

from typing import Any

from jupyter_llm.api import registry
from jupyter_llm.errors import SettingError
from jupyter_llm.frames.pipeline.call import ModelOrName, read_call
from jupyter_llm.frames.pipeline.examples import read_labelled
from jupyter_llm.frames.pipeline.inputs import reader_of
from jupyter_llm.frames.pipeline.labels import classifier_plan, student_plan
from jupyter_llm.frames.run import run
from jupyter_llm.frames.teaching import distilled_plan, goal_of
from jupyter_llm.labelling.distillation.classifier import Classifier, embedder_of, student_of
from jupyter_llm.labelling.few_shot import FewShotClassifier
from jupyter_llm.labelling.labels import read_labels
from jupyter_llm.settings.declared import EMBED_OPTIONS, TABLE_OPTIONS, TABLE_SETTINGS
from jupyter_llm.settings.signatures import takes


@takes(TABLE_OPTIONS, TABLE_SETTINGS, EMBED_OPTIONS)
def classify(
    frame: Any,
    column: Any,
    labels: Any,
    examples: Any = None,
    calibrate: bool = True,
    *,
    probabilities: bool = False,
    into: str = "label",
    model: ModelOrName = None,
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
        labels: A list, a Series, an Enum, a Literal, a dict of each label to its description, or a `Classifier`.
        examples: A frame with the columns `text` and `label`, or a review.
        calibrate: Whether to correct for the model's label prior.
        probabilities: Whether to add a column for each label.
        into: The result column's name.
        model: A chat or embedding model, or a loaded one's name; by default, the last chat model.
        multi: Whether a row gets a list of labels, which may be empty.
        other: The label for a row that fits none of the others.
        budget: The most rows that the chat model reads. A student labels the rest, as with `teach`.
        agreement: In the place of a budget, how often the student must agree with the chat model, such as 0.95.
        embedder: The embedding model for a student, or for more labels or examples than a prompt holds.
        **settings: A chat model's, or an embedding model's `pooling`, `long`, `kind` and `normalize`.

    Example:
        >>> df.llm.classify("text", ["lost card", "refund"], model=model).label.tolist()
        ['lost card', 'refund']
    """
    call = read_call("classify", frame, reader_of(frame, column), into, settings)
    goal = goal_of(budget, agreement, settings)
    if isinstance(labels, Classifier):
        if examples is not None or other is not None or multi or not calibrate or goal:
            raise SettingError("A classifier has been taught already. Give that argument to teach.")
        if unused := [name for name in call.given_settings if name != "cache"]:
            raise SettingError(f"A classifier has been taught already, so {unused[0]} does not apply. Leave it out.")
        return run(frame, student_plan(call, student_of(labels), embedder_of(labels, model or embedder), probabilities))

    classifier = FewShotClassifier(
        read_labels(labels, multi, other),
        registry.find(model, "chat") if goal else registry.find(model, "chat", "embedding"),
        embedder=embedder,
        calibrate=calibrate,
        instructions=call.options.instructions,
        settings=call.settings,
    ).fit(*read_labelled(examples, call.reader))
    plan = classifier_plan(call, classifier, probabilities)
    if goal:  # The classifier then labels only a sample, and a student that learns from it labels every row.
        plan = distilled_plan(frame, plan, classifier, classifier.examples_, embedder, goal, probabilities)
    return run(frame, plan)
