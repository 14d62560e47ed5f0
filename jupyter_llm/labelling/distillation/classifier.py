"""The public `Classifier`: a distilled student with its embedding model."""

from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from jupyter_llm.api.model import Model
from jupyter_llm.api.probes import is_same
from jupyter_llm.common.paths import PathLike, user_path
from jupyter_llm.errors import LLMError, ModelError
from jupyter_llm.labelling.distillation import files
from jupyter_llm.labelling.distillation.report import Report
from jupyter_llm.labelling.distillation.student import Student, StudentPredictor
from jupyter_llm.labelling.labels import Label
from jupyter_llm.labelling.predictions import predict_proba
from jupyter_llm.labelling.vectors import DEFAULT_EMBEDDER, find_embedder
from jupyter_llm.store.catalogue import catalogue


class Classifier:
    """Made by `df.llm.teach`. It labels texts with an embedding model alone.

    A text that its teacher labelled, or that was an example, keeps that label.
    """

    def __init__(self, student: Student, model: Model) -> None:
        self._student, self._model = student, model

    @property
    def labels(self) -> list[Label]:
        """In the order of `predict_proba`'s columns."""
        return list(self._student.labels.values)

    @property
    def report(self) -> Report:
        """What teaching cost, and how often the student agrees with its teacher on rows that it never saw."""
        return self._student.report

    def predict(self, texts: Any) -> list[Any]:
        """Label some texts.

        Args:
            texts: A list or Series of texts.

        Returns:
            A label for each text, or a list of labels if it was taught with `multi=True`.

        Example:
            >>> classifier.predict(["Somebody took my card."])
            ['lost card']
        """
        return list(map(self._student.labels.chosen, self.predict_proba(texts)))

    def predict_proba(self, texts: Any) -> NDArray[np.float64]:
        """Give each label's probability.

        Args:
            texts: A list or Series of texts.

        Returns:
            A row for each text, and a column for each of `labels`.

        Example:
            >>> classifier.predict_proba(["Somebody took my card."]).shape
            (1, 2)
        """
        vectorizer = self._student.vectorizer(embedder_of(self))
        return predict_proba(StudentPredictor(self._student, vectorizer), texts)

    def save(self, path: PathLike) -> None:
        """Write one file, for `Classifier.open`. It holds the text of no row and of no example.

        Args:
            path: Where to write. An earlier classifier there is replaced; any other file is an error.

        Example:
            >>> classifier.save("tickets.clf")
        """
        files.write(user_path(path), self._student)

    @classmethod
    def open(cls, path: PathLike, model: Model | str | None = None) -> Self:
        """Open what `save` wrote.

        Args:
            path: The saved classifier.
            model: The embedding model that it was taught with, on either engine, or that model's name. By default it
                is the last embedding model; if none is loaded, one is loaded, with a notice.

        Returns:
            The classifier.

        Example:
            >>> classifier.save("tickets.clf")
            >>> jupyter_llm.Classifier.open("tickets.clf", model=embedder).labels
            ['lost card', 'refund']
        """
        student = files.read(user_path(path))
        return cls(student, _matching(student, model))

    def __repr__(self) -> str:
        return f"<Classifier of {len(self.labels):,} labels, on {self.report.embedder}; see its report>"

    def __reduce__(self) -> Any:
        raise LLMError("A classifier holds a model, so it cannot be copied or pickled. Use save and Classifier.open.")


def student_of(classifier: Classifier) -> Student:
    return classifier._student


def embedder_of(classifier: Classifier, given: Model | str | None = None) -> Model:
    """If the classifier's model has been unloaded, this finds or loads it again."""
    if given is not None:
        return _matching(classifier._student, given)
    if classifier._model.closed:
        classifier._model = _matching(classifier._student, None)
    return classifier._model


def _matching(student: Student, given: Model | str | None) -> Model:
    needed = student.report.embedder
    # A file can name any model, so it is fetched only if it is one of our aliases.
    model = find_embedder(given, needed if needed in catalogue() else DEFAULT_EMBEDDER)
    if not is_same(model, student.probes):
        raise ModelError(
            f"This classifier was taught with {needed}, and {model.info.source} gives other vectors. "
            f"Load {needed}, or teach it again."
        )
    return model
